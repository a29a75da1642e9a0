"""Confidence intervals that count each sample, or each group, once.

Repeated folds predict a sample several times. Those entries are alternatives and not further
evidence, so the intervals here are those of a single pass over the samples.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mvda._types import Array

_RESAMPLES = 300
#: With fewer independent units, a bootstrap interval is far too narrow.
_FEWEST_UNITS = 10


def repeat_numbers(rows: Array) -> Array:
    """For each entry, how many earlier entries are of the same row."""
    return pd.Series(rows).groupby(rows).cumcount().to_numpy()


@dataclass(frozen=True)
class Intervals:
    """Intervals at one level of confidence, all from the same resamples.

    Each entry is given with its row and its unit: the row's group, or else the row.
    """

    confidence: float
    seed: int

    @classmethod
    def drawn(cls, confidence: float, rng: np.random.RandomState) -> Self:
        """With a seed from `rng`."""
        return cls(confidence, rng.randint(2**31 - 1))

    def wilson(self, correct: Array, rows: Array, units: Array) -> tuple[float, float]:
        """Wilson's interval of a share, for as many independent trials as the rows are worth.

        Errors that go together within units lower that count by Kish's design effect.
        """
        share = correct.mean()
        errors = pd.Series(correct - share)
        together = (errors.groupby([units, repeat_numbers(rows)]).sum() ** 2).sum()
        if together > 1e-12:
            n = len(np.unique(rows)) * min((errors**2).sum() / together, 1)
        else:
            n = len(np.unique(units))
        z2 = ndtri((1 + self.confidence) / 2) ** 2
        centre, reach = n * share + z2 / 2, np.sqrt(z2 * (n * share * (1 - share) + z2 / 4))
        low, high = (centre - reach) / (n + z2), (centre + reach) / (n + z2)
        return float(np.clip(low, 0, share)), float(np.clip(high, share, 1))

    def bootstrap(
        self, statistic: Callable[[Array], float], rows: Array, units: Array
    ) -> tuple[float, float]:
        """The percentile interval of a statistic of entries' positions, resampling whole units."""
        if len(np.unique(units)) < _FEWEST_UNITS:
            return np.nan, np.nan
        values = np.array([statistic(drawn) for drawn in _resamples(rows, units, self.seed)])
        if np.isnan(values).mean() > 0.2:
            return np.nan, np.nan
        low, high = np.nanquantile(values, [(1 - self.confidence) / 2, (1 + self.confidence) / 2])
        return float(low), float(high)


def _resamples(rows: Array, units: Array, seed: int) -> Iterator[Array]:
    """Yield positions of entries: units drawn with replacement, each from one random repeat."""
    order = np.lexsort([rows, units])
    first_entry, n_entries = _runs(rows[order])
    first_row, n_rows = _runs(units[order[first_entry]])
    rng, count = np.random.default_rng(seed), len(n_rows)
    for _ in range(_RESAMPLES):
        drawn = rng.integers(count, size=count)
        sizes = n_rows[drawn]
        within = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        members = np.repeat(first_row[drawn], sizes) + within
        repeat = np.repeat(rng.random(count), sizes) * n_entries[members]
        yield order[first_entry[members] + repeat.astype(int)]


def _runs(values: Array) -> tuple[Array, Array]:
    """Where each run of equal values starts, and its length."""
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    return starts, np.diff(starts, append=len(values))
