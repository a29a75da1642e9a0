"""Scores of predicted numbers. They take a column for each output, and average over them."""

from typing import Any

import numpy as np

from mvda._types import Array
from mvda.targets._metric import Metric


def _r2(true: Array, predicted: Array) -> float:
    """The mean R² of the outputs that vary."""
    varies = np.ptp(true, axis=0) > 0
    errors = np.mean((true - predicted) ** 2, axis=0)[varies]
    return 1 - np.mean(errors / true.var(axis=0)[varies]) if varies.any() else np.nan


def _rmse(true: Array, predicted: Array) -> float:
    return np.sqrt(np.mean((true - predicted) ** 2, axis=0)).mean()


def _mae(true: Array, predicted: Array) -> float:
    return np.abs(true - predicted).mean()


_LOSS: dict[str, Any] = {"lower_is_better": True, "bounds": (0, np.inf)}

NUMBER_METRICS = {
    "r2": Metric("R²", "columns", _r2, bounds=(-np.inf, 1)),
    "rmse": Metric("root mean squared error", "columns", _rmse, **_LOSS),
    "mae": Metric("mean absolute error", "columns", _mae, **_LOSS),
}
#: The scorings by which the best constant is the median, and not the mean.
ABSOLUTE_ERRORS = (
    "mae",
    "neg_mean_absolute_error",
    "neg_median_absolute_error",
    "d2_absolute_error_score",
)
