"""Prediction sets and intervals from the held-out evidence of the kept training rows.

That evidence can be fused for any set of views, also for rows that had more. So each set of views
gets its own conformal quantile (Vovk, Gammerman and Shafer 2005), from all rows that have it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from mvda._parameters import check_share
from mvda._types import Array
from mvda.data import patterns
from mvda.learner._learner import Learner
from mvda.messages import warn

#: A quantile should rest on about this many rows beyond it. If too few have all the views of a
#: set, those that lack the fewest join them; knowing less, they can only widen the answer.
_ROWS_BEYOND = 3


@dataclass
class Quantiles:
    """For each set of views, the error that a new sample stays within at the `confidence`."""

    model: Learner
    confidence: float
    #: From fused evidence and y to how wrong each row is, with a column for each quantile.
    errors: Callable[[Array, Array], Array]
    #: How much of the new samples each of the target kind's strata makes up, if that is known.
    mix: Array | None = None
    _known: dict[bytes, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_share("confidence", self.confidence)
        if self.model.site_ is not None:
            warn(
                "This model was adapted, but its errors are known from the training data only. "
                "The stated confidence may not hold at the new site."
            )

    def for_rows(self, observed: Array) -> Array:
        """The quantiles of each row, given which views it has."""
        quantiles = np.empty((len(observed), len(self._of(np.ones(observed.shape[1], bool)))))
        for pattern, rows in patterns(observed):
            quantiles[rows] = self._of(pattern)
        return quantiles

    def _of(self, pattern: Array) -> Array:
        if (key := pattern.tobytes()) not in self._known:
            enough = int(_ROWS_BEYOND / (1 - self.confidence))
            rows = self.model.record_.held_out.with_views(pattern, enough + 1)
            y, weights = rows.y, rows.weights
            if self.mix is not None:  # the rows that have a view may be a mix of their own
                strata = self.model.target_.strata(y)
                weights = weights * self.mix[strata] / np.bincount(strata, weights)[strata]
            errors = self.errors(rows.fused(), y)
            self._known[key] = np.array(
                [upper_quantile(e, weights, self.confidence) for e in errors.T]
            )
        return self._known[key]


def upper_quantile(errors: Array, weights: Array, confidence: float) -> float:
    """The quantile among these errors and a new one, which counts as infinite."""
    order = np.argsort(errors)
    below = np.cumsum(weights[order]) / (weights.sum() + weights @ weights / weights.sum())
    return float(np.append(errors[order], np.inf)[below.searchsorted(confidence - 1e-12)])
