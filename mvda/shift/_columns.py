"""One view of a new batch, beside the model's sample of training rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from mvda._types import Array, Matrix
from mvda.shift._drift import (
    ColumnComparison,
    effective_size,
    match_quantiles,
    mix_weights,
    moved_columns,
)
from mvda.shift._features import dense_columns
from mvda.shift._typicality import Typicality
from mvda.statistics import Correction, Moments

#: Rows are unlike the training rows when their median squared distance is this many times theirs,
_UNLIKE = 1.3
#: and at this many times the view has shifted, even if no single column shows it.
_FAR = 3.0
_STANDARD_ERRORS = 4.0


@dataclass
class Distances:
    """Median squared Mahalanobis distances to the nearest stratum of training."""

    #: Of held-out training rows, of the new rows as sent, and of those once corrected.
    usual: float
    sent: float
    corrected: float

    @property
    def left(self) -> float:
        """The distance of the corrected rows, as a multiple of the usual one."""
        return self.corrected / (self.usual + 1e-9)

    @property
    def removed(self) -> float:
        """How much nearer to the usual distance the correction brings the rows."""
        return abs(self.sent - self.usual) - abs(self.corrected - self.usual)


@dataclass
class Drift:
    """How a view's columns have moved, and the column map that would undo it."""

    #: For each column, how far it moved in training standard deviations; NaN if not compared.
    moves: Array
    #: The columns that moved beyond doubt; none if the view is stable.
    moved: Array
    #: The share of the rows that hold a wild value.
    wild: float
    distances: Distances
    correction: Correction | None = None
    #: Whether the rows are unlike those of training even once corrected.
    reshaped: bool = False
    #: Whether a category has become more or less common. That is no matter of calibration.
    categories_moved: bool = False

    @property
    def change(self) -> float:
        """The root mean square move."""
        return float(np.sqrt(np.nanmean(self.moves**2)))


class ViewCheck:
    """Tests a view's columns at the level `alpha`, under any class mix.

    `old` are the training rows that have the view, with their `strata`, `weights` and `groups`.
    """

    def __init__(
        self,
        old: Matrix,
        strata: Array,
        weights: Array,
        groups: Array,
        new: Matrix,
        indicators: Array,
        alpha: float,
    ) -> None:
        self.alpha, self.redundancy = alpha, len(groups) / len(np.unique(groups))
        self.width, self.sparse = old.shape[1], issparse(old)
        self.typicality = Typicality(old, strata, groups, blank=Moments.of(new).count == 0)
        self.columns = self.typicality.columns
        self.indicators = indicators[self.columns]
        old, self.new = self.typicality.old, dense_columns(new, self.columns)
        self.comparison = ColumnComparison(old, strata, weights, self.new)
        self.distances = self.typicality.distances(self.new)
        #: The new rows that hold a value far outside all others.
        self.wild = self.comparison.wild.any(axis=1)
        #: Of the new rows without those.
        self.moments = Moments.of(self.new, np.where(self.wild, 0.0, 1.0))
        varies = [(np.fmax.reduce(x) > np.fmin.reduce(x)).mean() for x in (self.new, old)]
        #: A sensor that sends one value for every sample.
        self.stuck = varies[0] == 0 < varies[1]

    def explained_by_some_mix(self, usual: Array) -> bool:
        """Whether the columns are as in training, under the `usual` class mix or another."""
        mixes = (usual, self.comparison.closest_mix(len(usual)))
        tests = (self.comparison.p_values(mix, slice(None), self.redundancy) for mix in mixes)
        return not all(self._significant(p_values) for p_values in tests)

    def drift(self, posterior: Array) -> Drift:
        """Compare with training rows in the mix that the new rows' `posterior` adds up to."""
        # A class that never had this view in training has nothing to be compared with.
        known = posterior[:, np.unique(self.comparison.strata)].sum(axis=1) > 0.5
        rows = np.flatnonzero(known | ~known.any())
        mix = posterior[rows].mean(axis=0)
        weights = mix_weights(self.comparison.strata, self.comparison.weights, mix)
        held_out = self.typicality.usual_distances
        usual = float(np.quantile(held_out, 0.5, weights=weights, method="inverted_cdf"))
        noise = np.sqrt(self.redundancy * (1 / len(rows) + 1 / effective_size(weights)))

        def beyond(distances: Array, factor: float) -> bool:
            surely = np.mean(distances > usual) - 0.5 > _STANDARD_ERRORS * noise / 2
            return bool(surely and np.median(distances) > factor * usual)

        p_values = self.comparison.p_values(mix, rows, self.redundancy)
        quantiles = self.comparison.quantiles(mix, rows)
        moves = self._widened(self.comparison.moves(*quantiles), np.nan)
        sent = float(np.median(self.distances[rows]))
        if not (self._significant(p_values) or beyond(self.distances[rows], _FAR)):
            unmoved = np.zeros(self.width, bool)
            return Drift(moves, unmoved, self.wild.mean(), Distances(usual, sent, sent))
        moved = moved_columns(p_values[:-1], self.indicators)
        if not self._significant(np.append(p_values[:-1], 1)):  # only all of them together
            moved[:] = True
        fix, after = self._best_map(quantiles, mix, rows, moved & ~self.indicators, noise)
        rest = float(np.median(fix.gain))
        return Drift(
            moves,
            self._widened(moved, False),
            self.wild.mean(),
            Distances(usual, sent, float(np.median(after))),
            Correction(self._widened(fix.gain, rest), self._widened(fix.offset, 0.0)),
            reshaped=beyond(after, _UNLIKE),
            categories_moved=bool(np.any(p_values[:-1][self.indicators] < self.alpha / len(moved))),
        )

    def _best_map(
        self, quantiles: tuple[Array, Array], mix: Array, rows: Array, moved: Array, noise: float
    ) -> tuple[Correction, Array]:
        """The map for the `moved` columns, and the distances of the rows under it.

        Errors in a map break the ties between columns, which is ruin for spectra. So gains are left
        out unless one differs from 1 beyond `noise`, and all columns are centred if that is better.
        """
        fixes = [match_quantiles(*quantiles, moved, keep_zero=self.sparse)]
        if not self.sparse:
            offsets, ones = self.comparison.offsets(mix, rows), np.ones(len(moved))
            if np.abs(np.log(fixes[0].gain + 1e-300)).max() < 0.75 * _STANDARD_ERRORS * noise:
                fixes = [Correction(ones, offsets * moved)]
            fixes.append(Correction(ones, offsets * ~self.indicators))
        distances = [self.typicality.distances(fix.apply(self.new[rows])) for fix in fixes]
        best = -1 if _UNLIKE * np.median(distances[-1]) < np.median(distances[0]) else 0
        return fixes[best], distances[best]

    def _significant(self, p_values: Array) -> bool:
        return bool(min(p_values[:-1].min() * len(self.columns), p_values[-1]) < self.alpha / 2)

    def _widened(self, values: Array, rest: float) -> Array:
        """Values for the compared columns, spread over all columns with `rest` for the others."""
        wide = np.full(self.width, rest)
        wide[self.columns] = values
        return wide
