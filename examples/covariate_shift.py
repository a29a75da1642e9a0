"""A straight line fitted to a curve: weights make it fit where the target's samples lie."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LinearRegression

from mvda.adaptation import ULSIF, AdaptedRegressor

rng = np.random.default_rng(0)
X, X_new = rng.normal(1.0, 0.5, (400, 1)), rng.normal(1.8, 0.2, (200, 1))
y, y_new = (np.sinc(x[:, 0]) + rng.normal(0, 0.1, len(x)) for x in (X, X_new))

weighted = AdaptedRegressor(ULSIF(random_state=0), LinearRegression()).fit(X, y, X_target=X_new)
models = {"unweighted": LinearRegression().fit(X, y), "weighted": weighted}

figure, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
ax.scatter(X, y, s=4 + 8 * weighted.adapter_.weights_, alpha=0.5, label="source, sized by weight")
ax.scatter(X_new, y_new, s=8, marker="x", label="target, y not used")
ends = np.array([[0.0], [2.5]])
for (name, model), style in zip(models.items(), ("k--", "k-"), strict=True):
    label = f"{name}: target error {np.sqrt(np.mean((model.predict(X_new) - y_new) ** 2)):.2f}"
    ax.plot(ends, model.predict(ends), style, label=label)
    print(label)
ax.set(xlabel="x", ylabel="y")
ax.legend()
figure.savefig("covariate_shift.png", dpi=120)
