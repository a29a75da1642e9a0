"""The class mix of a batch in which every column may have another gain and offset.

Each mix implies a column map, and under a wrong one the largest cluster of rows lands on the wrong
class and confirms it. So several starts are compared, under a model that is cheap to evaluate.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from mvda._types import Array
from mvda.shift._columns import ViewCheck
from mvda.shift._drift import mix_weights
from mvda.statistics import Moments

_MAX_STARTS = 8
_STEPS = 6
#: Rows are cut so that a view has this many cells, but not below 100.
_CELLS = 2**16
#: The degrees of freedom of the classes' Student distributions.
_FREEDOM = 30


@dataclass
class MixSearch:
    """The likelihood of mixes for the rows of a batch. `observed` has a column for each check."""

    checks: list[ViewCheck]
    observed: Array

    def likeliest(self, usual: Array) -> Array:
        """The best end of EM from the `usual` mix, and from mixes that one class dominates."""
        largest = np.argsort(-usual, kind="stable")[:_MAX_STARTS]
        ends = []
        for mix in (usual, *(0.3 * usual + 0.7 * np.eye(len(usual))[largest])):
            for _ in range(_STEPS):
                value, mix = self.step(mix)
            ends.append((value, mix))
        return max(ends, key=lambda end: end[0])[1]

    def step(self, mix: Array) -> tuple[float, Array]:
        """The log-likelihood of a mix with its column map, and the rows' mean posterior."""
        widest = max(len(check.columns) for check in self.checks)
        stride = -(-len(self.observed) // max(_CELLS // widest, 100))
        used = np.arange(len(self.observed)) % stride == 0
        logs, jacobian = np.tile(np.log(mix + 1e-9), (len(used), 1)), 0.0
        for check, seen in zip(self.checks, self.observed.T, strict=True):
            comparison, cloud = check.comparison, check.typicality.clouds[0]
            old = Moments.of(
                comparison.old, mix_weights(comparison.strata, comparison.weights, mix)
            )
            new, own = check.moments, used[seen] & ~check.wild
            varies = (old.inverse_std * new.inverse_std > 0) & ~check.indicators
            gain = np.where(varies, np.sqrt(old.variance) * new.inverse_std, 1)
            mapped = np.where(varies, (check.new[own] - new.mean) * gain + old.mean, check.new[own])
            distances = cloud.stratum_distances(mapped)
            by_class = np.tile(distances.max(axis=1, keepdims=True), len(mix))
            by_class[:, cloud.strata] = distances
            power = (len(gain) + _FREEDOM) / 2
            logs[np.flatnonzero(seen)[own]] -= power * np.log1p(by_class / _FREEDOM)
            jacobian += own.sum() * np.log(gain).sum()
        totals = logsumexp(logs[used], axis=1, keepdims=True)
        return float(totals.sum() + jacobian), np.exp(logs[used] - totals).mean(axis=0)
