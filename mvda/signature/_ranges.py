"""The values that a column enters an equation with: held within limits, and with gaps filled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mvda._stored import stored
from mvda._types import Array
from mvda.statistics import Moments

#: The limits lie this many standard deviations from the mean. On twelve studies, 2.5 did as well.
_REACH = 3


@stored("ColumnRanges")
@dataclass
class ColumnRanges:
    """For each column its limits, and the mean within them, which stands for a gap.

    The limits keep a few extreme values from deciding a linear model. All three are rounded, so
    that the printed ones are those in use.
    """

    low: Array
    high: Array
    centre: Array

    @classmethod
    def of(cls, X: Array, weights: Array) -> Self:
        """Return the ranges of dense columns with gaps. One with two values has no limits."""
        has_more = ((X > np.fmin.reduce(X)) & (X < np.fmax.reduce(X))).any(axis=0)
        moments = Moments.of(X, weights)
        for _ in range(2):  # extreme values inflate the first standard deviation
            spread = np.sqrt(moments.variance)
            reach = np.where(has_more, _REACH * spread, np.inf)
            low, high = (_rounded(moments.mean + side * reach, spread) for side in (-1, 1))
            moments = Moments.of(np.clip(X, low, high), weights)
        return cls(low, high, _rounded(moments.mean, spread))

    def deviations(self, X: Array) -> Array:
        """Return the values within the limits, less the centre; 0 for a gap."""
        deviations = np.clip(X, self.low, self.high) - self.centre
        deviations[np.isnan(deviations)] = 0
        return deviations


def _rounded(values: Array, spread: Array) -> Array:
    """Return the values rounded at the third significant digit of their column's spread."""
    factor = 10.0 ** (2 - np.floor(np.log10(np.where(spread > 0, spread, 1))))
    return np.round(values * factor) / factor
