"""LandmarkClassifier and LandmarkRegressor, with their defaults, against tuned baselines."""

import sys
import warnings
from functools import partial

import baselines
import numpy as np
from public_sets import digits, halves, multi_view_sets
from reporting import print_table, timed
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.metrics import accuracy_score, r2_score

import mvda

SEEDS = range(1 if "--quick" in sys.argv else 3)
CLASSIFIERS = {
    "mean fill": baselines.mean_fill,
    "KNN fill": baselines.knn_fill,
    "summed kernel": baselines.summed_kernel,
    "late fusion": baselines.late_fusion,
}
REGRESSORS = {
    "mean fill": partial(baselines.kernel_ridge, SimpleImputer()),
    "KNN fill": partial(baselines.kernel_ridge, KNNImputer()),
}


def ours(kind, views, y, train, test):
    X = mvda.Views(views)
    return kind(random_state=0).fit(X[train], y[train]).predict(X[test])


def compare(methods, metric, X, y, classes, rate):
    """Each method's mean score in % and mean time, with views hidden in both halves."""
    results = np.zeros((len(methods), 2))
    for seed in SEEDS:
        hidden, (train, test) = X.hide(rate, random_state=seed), halves(classes, seed)
        views = [hidden[name] for name in X.names]
        for i, method in enumerate(methods):
            seconds, predicted = timed(partial(method, views, y, train, test), repeats=1)
            results[i] += 100 * metric(y[test], predicted), seconds
    return results.T / len(SEEDS)


def table(title, kind, peers, metric, tasks, rates):
    methods, rows = [*peers.values(), partial(ours, kind)], []
    for rate in rates:
        margins, times = [], 0
        for name, (X, y, classes) in tasks.items():
            scores, seconds = compare(methods, metric, X, y, classes, rate)
            margins.append(scores[-1] - scores[:-1].max())
            times += seconds
            rows.append([name, f"{rate:.0%}", *(f"{s:.1f}" for s in scores), f"{margins[-1]:+.1f}"])
        mean_times = (f"{seconds / len(tasks):.1f} s" for seconds in times)
        rows.append(["*mean*", f"{rate:.0%}", *mean_times, f"**{np.mean(margins):+.1f}**"])
    print_table(title, ["data", "hidden", *peers, "mvda", "over the best"], rows)


def column_task(X, classes):
    """The most variable column of the first view, from the other views."""
    first = X[X.names[0]]
    return X.drop(X.names[0]), first[:, first.std(axis=0).argmax()], classes


def useless_views():
    X, y = digits()
    X, (train, test), rng = X.select("fou", "zer"), halves(y), np.random.default_rng(0)
    rows = []
    for count in (0, 1, 10):
        views = [X[name] for name in X.names] + list(rng.normal(size=(count, len(y), 50)))
        predicted = ours(mvda.LandmarkClassifier, views, y, train, test)
        rows.append([count, f"{100 * accuracy_score(y[test], predicted):.1f}"])
    print_table("Two digit views, and views of noise", ["views of noise", "accuracy, %"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    sets = multi_view_sets()
    tasks = {name: column_task(X, y) for name, (X, y) in sets.items()}
    table("R² in %", mvda.LandmarkRegressor, REGRESSORS, r2_score, tasks, (0, 0.3))
    useless_views()
    tasks = {name: (X, y, y) for name, (X, y) in sets.items()}
    table(
        "Accuracy in %", mvda.LandmarkClassifier, CLASSIFIERS, accuracy_score, tasks, (0, 0.3, 0.5)
    )
