"""Classify digits with 30 % of their views missing, and reconstruct those views."""

import matplotlib.pyplot as plt
from sklearn.model_selection import train_test_split

import mvda
from mvda.inspection import score_by_missing_rate

complete, y = mvda.datasets.load_digit_views()
X = complete.hide(0.3, random_state=0)
X_train, X_test, _, truth, y_train, y_test = train_test_split(X, complete, y, random_state=0)

model = mvda.MVLSVM(random_state=0).fit(X_train, y_train)
print(f"Accuracy with 30 % of the views missing: {model.score(X_test, y_test):.1%}")

imputer = mvda.LandmarkImputer(random_state=0).fit(X_train)
print(imputer.report_.round(2))

figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
mvda.plot.missing_pattern(X_test, ax=axes[0])
mvda.plot.reconstruction(truth, imputer.transform(X_test), "gradients", ax=axes[1])
mvda.plot.missing_rate(score_by_missing_rate(model, truth, y_test, random_state=0), ax=axes[2])
figure.savefig("reconstruction.png")
