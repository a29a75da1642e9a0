"""Calibration slopes: how far outcomes follow predictions, with an intercept for each fold."""

import numpy as np
from scipy.special import expit

from mvda._types import Array

#: Newton's method takes under ten steps, unless the predictions separate the outcomes.
_MOST_STEPS = 25


def linear_slope(x: Array, y: Array, folds: Array, weights: Array | float = 1.0) -> float:
    """Return the least-squares slope of y on x within the folds; NaN if x is constant in each."""
    centred = x - _fold_means(x, folds, weights)
    spread = np.sum(weights * centred**2)
    return np.sum(weights * centred * y) / spread if spread > 1e-20 * (x @ x) else np.nan


def logistic_slope(x: Array, members: Array, folds: Array) -> float:
    """Return the slope of a logistic regression within the folds; NaN if it has no finite one."""
    shares = _fold_means(members, folds, 1.0)
    x, members, folds, shares = (
        z[(shares > 0) & (shares < 1)] for z in (x, members, folds, shares)
    )
    odds, slope = np.log(shares / (1 - shares)), 0.0
    for _ in range(_MOST_STEPS if len(x) else 0):
        chances = expit(odds)
        weights = np.maximum(chances * (1 - chances), 1e-12)
        working = odds + (members - chances) / weights
        slope, last = linear_slope(x, working, folds, weights), slope
        if not abs(slope - last) > 1e-6:
            return slope
        odds = slope * x + _fold_means(working - slope * x, folds, weights)
    return np.nan


def _fold_means(values: Array, folds: Array, weights: Array | float) -> Array:
    """Return for each sample the weighted mean of its fold."""
    weights = np.broadcast_to(weights, values.shape)
    return np.bincount(folds, weights * values)[folds] / np.bincount(folds, weights)[folds]
