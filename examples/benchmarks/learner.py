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


def score(method, metric, X, y, classes, rate):
    """The mean in %, with views hidden in both halves."""
    scores = []
    for seed in SEEDS:
        hidden, (train, test) = X.hide(rate, random_state=seed), halves(classes, seed)
        scores.append(metric(y[test], method([hidden[name] for name in X.names], y, train, test)))
    return 100 * np.mean(scores)


def table(title, kind, peers, metric, tasks, rates):
    methods, rows = [*peers.values(), partial(ours, kind)], []
    for rate in rates:
        scores = np.array(
            [[score(m, metric, *task, rate) for m in methods] for task in tasks.values()]
        )
        scores = np.column_stack([scores, scores[:, -1] - scores[:, :-1].max(axis=1)])
        for name, row in zip([*tasks, "**mean**"], [*scores, scores.mean(axis=0)], strict=True):
            rows.append([name, f"{rate:.0%}", *(f"{s:.1f}" for s in row[:-1]), f"{row[-1]:+.1f}"])
    print_table(title, ["data", "hidden", *peers, "mvda", "over the best"], rows)


def speed():
    X, y = digits()
    X, methods = (
        X.hide(0.3, random_state=0),
        CLASSIFIERS | {"mvda": partial(ours, mvda.LandmarkClassifier)},
    )
    arguments = [X[name] for name in X.names], y, *halves(y)
    times = [f"{timed(partial(method, *arguments), 1)[0]:.1f}" for method in methods.values()]
    print_table("Seconds to tune, fit and predict: Digits, 30 % hidden", list(methods), [times])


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


def few_useful_columns():
    rng, rows = np.random.default_rng(0), []
    y = rng.integers(3, size=300)
    signal = 0.7 * rng.normal(size=(3, 20))[y] + rng.normal(size=(300, 20))
    train, test = halves(y)
    for width in (10, 200, 2000):
        views = [np.c_[part, rng.normal(size=(300, width - 10))] for part in np.hsplit(signal, 2)]
        methods = [*CLASSIFIERS.values(), partial(ours, mvda.LandmarkClassifier)]
        scores = [100 * accuracy_score(y[test], m(views, y, train, test)) for m in methods]
        rows.append([f"{width:,}", f"{max(scores[:-1]):.1f}", f"{scores[-1]:.1f}"])
    header = ["columns in each view", "best baseline", "mvda"]
    print_table("Ten useful columns in each of two views: accuracy in %", header, rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The least populated class")
    sets = multi_view_sets()
    tasks = {name: column_task(X, y) for name, (X, y) in sets.items()}
    table("R² in %", mvda.LandmarkRegressor, REGRESSORS, r2_score, tasks, (0, 0.3))
    useless_views()
    few_useful_columns()
    tasks = {name: (X, y, y) for name, (X, y) in sets.items()}
    table(
        "Accuracy in %", mvda.LandmarkClassifier, CLASSIFIERS, accuracy_score, tasks, (0, 0.3, 0.5)
    )
    speed()
