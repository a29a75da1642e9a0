"""Which views does MVML use together? A strong sparse penalty all but drops a view of noise."""

import matplotlib.pyplot as plt
import numpy as np

import mvda

X, y = mvda.datasets.load_digit_views()
noise = np.random.default_rng(0).normal(size=(len(y), 10))
X = mvda.Views({name: X[name] for name in X.names} | {"noise": noise})

figure, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
for ax, metric, alpha in zip(axes, ("learned", "sparse"), (None, 1.0), strict=True):
    model = mvda.MVMLClassifier(metric, n_landmarks=100, alpha=alpha, random_state=0)
    model.fit(X[::2], y[::2])
    mvda.plot.view_interactions(model, ax=ax)
    ax.set_title(f"{metric} metric: {model.score(X[1::2], y[1::2]):.1%} accuracy")
figure.savefig("mvml.png", dpi=150)
