"""Scores of predicted numbers. They take a column for each output, and average over them."""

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


NUMBER_METRICS = {
    "r2": Metric("R²", "columns", _r2),
    "rmse": Metric("root mean squared error", "columns", _rmse, lower_is_better=True),
    "mae": Metric("mean absolute error", "columns", _mae, lower_is_better=True),
}
