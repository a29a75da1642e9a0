"""Scores of predicted classes. They take the classes' positions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mvda._types import Array
from mvda.targets._metric import Metric

_EPSILON = np.finfo(float).eps


def _by_class(score: Callable[[Array, Array, Array], Any]) -> Callable[[Array, Array], Any]:
    """A metric of how often each class that occurs is rightly predicted, true, and predicted."""

    def metric(true: Array, predicted: Array) -> Any:
        size = max(true.max(), predicted.max()) + 1
        parts = true[true == predicted], true, predicted
        counts = np.array([np.bincount(codes, minlength=size) for codes in parts])
        return score(*counts[:, counts.any(axis=0)])

    return metric


def _area_under_roc(true: Array, scores: Array) -> float:
    """The mean AUC of each class against the rest, by Mann and Whitney's count of pairs."""
    areas = []
    for code in np.unique(true) if scores.shape[1] > 2 else [1]:
        inside, outside = scores[true == code, code], np.sort(scores[true != code, code])
        if len(inside) == 0 or len(outside) == 0:
            return np.nan
        below = outside.searchsorted(inside, "left") + outside.searchsorted(inside, "right")
        areas.append(below.mean() / (2 * len(outside)))
    return float(np.mean(areas))


def log_loss(true: Array, probabilities: Array) -> float:
    return -np.log(np.maximum(probabilities[np.arange(len(true)), true], _EPSILON)).mean()


def _brier(true: Array, probabilities: Array) -> float:
    """The squared error of the probabilities; halved for two classes, as is usual."""
    n_classes = probabilities.shape[1]
    errors = probabilities - (true[:, None] == np.arange(n_classes))
    return np.mean(np.sum(errors**2, axis=1)) / (2 if n_classes == 2 else 1)


def recall(code: int, true: Array, predicted: Array) -> float:
    """The share of one class that is recognised."""
    return np.mean(predicted[true == code] == code) if code in true else np.nan


CLASS_METRICS = {
    "accuracy": Metric("accuracy", "codes", lambda a, b: np.mean(a == b), is_share=True),
    "balanced_accuracy": Metric(
        "balanced accuracy",
        "codes",
        _by_class(lambda hits, true, _: np.mean(hits[true > 0] / true[true > 0])),
    ),
    "roc_auc": Metric("AUC", "scores", _area_under_roc),
    "f1_macro": Metric(
        "macro F1",
        "codes",
        _by_class(lambda hits, true, said: np.mean(2 * hits / (true + said))),
    ),
    "f1_weighted": Metric(
        "weighted F1",
        "codes",
        _by_class(lambda hits, true, said: np.average(2 * hits / (true + said), weights=true)),
    ),
    "log_loss": Metric("log loss", "predict_proba", log_loss, lower_is_better=True),
    "brier": Metric("Brier score", "predict_proba", _brier, lower_is_better=True),
}
