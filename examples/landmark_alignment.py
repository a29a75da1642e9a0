"""Digits from a scanner that blurs them: two domains before and after landmark alignment."""

from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import mvda
from mvda.adaptation import AdaptedClassifier, LandmarkAlignment

digits = load_digits()
X, y = digits.data[::2], digits.target[::2]
blurred = gaussian_filter(digits.images[1::2], sigma=1.2, axes=(1, 2))
X_new, y_new = blurred.reshape(-1, 64), digits.target[1::2]

adapter = LandmarkAlignment(n_landmarks=100, random_state=0)
model = AdaptedClassifier(adapter, SVC()).fit(X, y, X_target=X_new)
print(f"unadapted: {SVC().fit(X, y).score(X_new, y_new):.1%}")
print(f"adapted:   {model.score(X_new, y_new):.1%}")

before, after = mvda.plot.alignment(model.adapter_, X, X_new)
after.figure.savefig("landmark_alignment.png", dpi=120)
