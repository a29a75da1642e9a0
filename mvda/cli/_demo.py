"""`mvda demo`: the library at work on data that comes with scikit-learn."""

from argparse import Namespace

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mvda
from mvda._types import Array
from mvda.cli._outputs import show
from mvda.data import Views
from mvda.datasets import load_digit_views

_RATE = 0.3


def demo(args: Namespace) -> None:
    complete, y = load_digit_views()
    X = complete.hide(_RATE, random_state=0)
    train, test = train_test_split(np.arange(len(X)), test_size=0.5, stratify=y, random_state=0)
    print(
        f"{len(X)} handwritten digits, each described in {len(X.names)} ways. Each view is hidden "
        f"with probability {_RATE:.0%}.\nHalf of the digits are for training, half for testing.",
        flush=True,
    )
    show("Accuracy on the test half, by the number of views", _accuracies(X, y, train, test))
    show(
        "The hidden views of the test half, reconstructed (r2: 1 is exact, 0 is the mean)",
        _reconstructions(complete, X, train, test),
    )
    print("\nNow your own tables: mvda fit rna.csv protein.csv --labels labels.csv -o model.mvda")


def _accuracies(X: Views, y: Array, train: Array, test: Array) -> pd.DataFrame:
    model = mvda.LandmarkClassifier(random_state=0).fit(X[train], y[train])
    joined = np.hstack([X[name] for name in X.names])
    baseline = make_pipeline(SimpleImputer(), StandardScaler(), SVC(C=10))
    baseline.fit(joined[train], y[train])
    correct = pd.DataFrame(
        {
            "LandmarkClassifier": model.predict(X[test]) == y[test],
            "mean filling + SVC": baseline.predict(joined[test]) == y[test],
        }
    )
    by_count = correct.groupby(X[test].observed.sum(axis=1))
    table = by_count.mean()
    table.loc["all"] = correct.mean()
    table.insert(0, "samples", [*by_count.size(), len(test)])
    return table


def _reconstructions(complete: Views, X: Views, train: Array, test: Array) -> pd.DataFrame:
    filled = mvda.LandmarkImputer(random_state=0).fit(X[train]).transform(X[test])
    rows = {}
    for name, observed in zip(X.names, X[test].observed.T, strict=True):
        true, guess = complete[name][test][~observed], filled[name][~observed]
        by_mean = np.sum((true - np.nanmean(X[name][train], axis=0)) ** 2)
        rows[name] = len(true), 1 - np.sum((true - guess) ** 2) / by_mean
    return pd.DataFrame.from_dict(rows, orient="index", columns=["samples", "r2"])
