"""Whether a view's columns have moved since training, and the gain and offset that undo it.

Training rows are reweighted to the class mix of the new rows, so that another mix is no drift.
"""

import numpy as np
from scipy.optimize import nnls
from scipy.stats import false_discovery_control, t as student

from mvda._types import Array
from mvda.statistics import Correction, Moments

_LEVELS = np.linspace(0.01, 0.99, 50)
#: Smaller moves, in standard deviations, do not count however many rows show them.
_LEAST_MOVE = 0.1
#: When more of the columns than this have moved, all are taken to have.
_BROAD = 0.25
#: A wild value lies this many times as far out as any in training, and this many quartile ranges.
_WILD_REACH, _WILD_RANGES = 3, 6


def mix_weights(strata: Array, weights: Array, mix: Array) -> Array:
    """Row weights under which each stratum that occurs has its share of `mix`."""
    totals = np.bincount(strata, weights, minlength=len(mix))
    return weights * (mix[strata] + 1e-9) / totals[strata]


def effective_size(weights: Array) -> float:
    """How many rows of equal weight are worth as much (Kish)."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


class ColumnComparison:
    """New rows of one view against training rows. Both may have gaps.

    The tests use a squashed value and its square, which are bounded: heavy tails cannot upset them.
    """

    def __init__(self, old: Array, strata: Array, weights: Array, new: Array) -> None:
        self.old, self.strata, self.weights, self.new = old, strata, weights, new
        self.moments = Moments.of(old)
        spread = Moments.of(np.abs(old - self.moments.mean)).mean
        unit = 2.5 * np.maximum(spread, 1e-6 * np.abs(self.moments.mean) + 1e-30)
        squashed = (np.tanh((x - self.moments.mean) / unit) for x in (old, new))
        self.old_scores, self.new_scores = (_scores(x) for x in squashed)
        self.wild = _wild_cells(old, new)

    def closest_mix(self, n_strata: int) -> Array:
        """The class mix that best explains the new rows' columns."""
        present = np.unique(self.strata)
        means = [Moments.of(self.old_scores[self.strata == k]).mean for k in present]
        scale = Moments.of(self.old_scores).inverse_std
        gaps = (np.array(means) - Moments.of(self.new_scores).mean) * scale
        # The least |gapsᵀ mix| on the simplex is, once normalised, this non-negative fit.
        system = np.vstack([gaps.T / np.sqrt(gaps.shape[1]), np.ones(len(present))])
        mix = np.zeros(n_strata)
        target = np.append(np.zeros(gaps.shape[1]), 1)
        mix[present], _ = nnls(system, target, maxiter=100 * n_strata)
        return mix / mix.sum()

    def p_values(self, mix: Array, rows: Array | slice, redundancy: float) -> Array:
        """Against training rows in that mix, with `redundancy` rows counting as one.

        There is one for each column, and a last one for a slight move of all columns together.
        """
        weights = mix_weights(self.strata, self.weights, mix)
        old, new = Moments.of(self.old_scores, weights), Moments.of(self.new_scores[rows])
        n_old = np.maximum(effective_size(weights) * old.count / weights.sum() / redundancy, 1)
        n_new = np.maximum(new.count / redundancy, 1)
        pooled = Moments(n_old, old.mean, n_old * old.variance) + Moments(
            n_new, new.mean, n_new * new.variance
        )
        # Either estimate alone is too small when one side has no rare value and the other has one.
        variance = np.maximum(
            old.variance / n_old + new.variance / n_new, pooled.variance * (1 / n_old + 1 / n_new)
        )
        gap = np.abs(new.mean - old.mean)
        # Training rows lie closer to their own mean than new ones do, by about 1 / their number.
        # In a mean over thousands of columns, that alone would be significant.
        least = _LEAST_MOVE * np.sqrt(old.variance) + 1 / n_old
        counts = (gap > least) & (old.count * new.count > 0)
        freedom = np.maximum(np.minimum(n_old, n_new) - 1, 1) * 2
        p = np.where(counts, 2 * student.sf(gap / np.sqrt(variance + 1e-300), freedom), 1)
        return np.minimum(2 * p.reshape(2, -1).min(axis=0), 1)

    def explained_by(self, mix: Array, usual: Array, redundancy: float) -> float:
        """The share of the move in the columns' means that going from `usual` to `mix` explains.

        What sampling noise leaves unexplained does not count against it.
        """
        scores, new = (
            self.old_scores[:, : self.old.shape[1]],
            self.new_scores[:, : self.old.shape[1]],
        )
        weights = [mix_weights(self.strata, self.weights, shares) for shares in (usual, mix)]
        before, expected, now = *(Moments.of(scores, w) for w in weights), Moments.of(new)
        scale = before.inverse_std * (now.count > 0)
        moved, left = (np.sum(((now.mean - x.mean) * scale) ** 2) for x in (before, expected))
        n_old = effective_size(weights[1]) * expected.count / weights[1].sum()
        noise = redundancy * (scale > 0) @ (1 / np.maximum(now.count, 1) + 1 / np.maximum(n_old, 1))
        return float(np.clip((moved - left) / max(moved - noise, 1e-3 * noise + 1e-300), 0, 1))

    def offsets(self, mix: Array, rows: Array | slice) -> Array:
        """What takes the means of the new rows, without wild values, to those of that mix."""
        old = Moments.of(self.old, mix_weights(self.strata, self.weights, mix))
        new = Moments.of(np.where(self.wild[rows], np.nan, self.new[rows]))
        return np.where(old.count * new.count > 0, old.mean - new.mean, 0)

    def quantiles(self, mix: Array, rows: Array | slice) -> tuple[Array, Array]:
        """Those of the training rows in that mix and of the new rows; equal where one has none.

        Wild values are left out: a gain that tamed them would crush the others.
        """
        new = np.where(self.wild[rows], np.nan, self.new[rows])
        new = _quantiles(new, np.ones(len(new)))
        old = _quantiles(self.old, mix_weights(self.strata, self.weights, mix))
        unknown = np.isnan(old + new)
        return np.where(unknown, 0, old), np.where(unknown, 0, new)

    def moves(self, old: Array, new: Array) -> Array:
        """How far each column's quantiles moved, in training standard deviations.

        A column that was constant is measured by the typical one of the others.
        """
        inverse = self.moments.inverse_std
        typical = np.median(inverse[inverse > 0]) if inverse.any() else 1
        return np.sqrt(np.mean((new - old) ** 2, axis=0)) * np.where(inverse > 0, inverse, typical)


def _scores(squashed: Array) -> Array:
    """The columns of values and of their squares, each followed by their mean in the row."""
    parts = [(x, Moments.of(x.T).mean) for x in (squashed, squashed**2)]
    return np.column_stack([*parts[0], *parts[1]])


def _wild_cells(old: Array, new: Array) -> Array:
    """New values, such as a code for "missing", that are far out whatever the gain and offset."""
    (old_middle, old_range), (middle, spread) = _middle_and_range(old), _middle_and_range(new)
    reach = _WILD_REACH * np.fmax.reduce(np.abs(old - old_middle))
    ranges = np.maximum(reach / np.where(old_range * spread > 0, old_range, np.nan), _WILD_RANGES)
    return (np.abs(new - old_middle) > reach) & (np.abs(new - middle) > ranges * spread)


def _middle_and_range(X: Array) -> tuple[Array, Array]:
    """Each column's median and interquartile range, of its known cells."""
    places = np.outer([0.25, 0.5, 0.75], np.sum(~np.isnan(X), axis=0)).astype(int)
    low, middle, high = np.take_along_axis(np.sort(X, axis=0), places, axis=0)
    return middle, high - low


def _quantiles(X: Array, weights: Array) -> Array:
    """Of each column's known cells. NumPy's weighted ones take many times as long."""
    quantiles = np.empty((len(_LEVELS), X.shape[1]))
    for j, column in enumerate(X.T):
        order = column.argsort()  # gaps come last
        values = column[order]
        below = np.cumsum(weights[order] * ~np.isnan(values))
        quantiles[:, j] = values[below.searchsorted(_LEVELS * below[-1])]
    return quantiles


def moved_columns(p_values: Array, indicators: Array) -> Array:
    """The columns that have moved, in a view that has drifted."""
    rates = false_discovery_control(p_values)
    is_broad = np.sum(rates[~indicators] <= 0.1) > _BROAD * np.sum(~indicators)
    return (rates <= 0.01) | (is_broad & ~indicators)


def match_quantiles(old: Array, new: Array, moved: Array, keep_zero: bool) -> Correction:
    """The gain and offset that take the `new` quantiles of the `moved` columns to the `old`.

    A column that often sits on its floor, such as a count, is pinned there: under a square root,
    a small error at the floor is a large one. One that was constant gets its constant back.
    """
    pinned = ((old[2] == old[0]) & (new[2] == new[0])) | keep_zero
    origins = [np.where(pinned, 0 if keep_zero else q[0], q.mean(axis=0)) for q in (old, new)]
    spread_old, spread_new = (
        np.abs(q - origin).mean(axis=0) for q, origin in zip((old, new), origins, strict=True)
    )
    varied, varies = (np.ptp(q, axis=0) > 0 for q in (old, new))
    gain = np.divide(spread_old, spread_new, out=np.ones(len(moved)), where=moved & varied & varies)
    gain[moved & ~varied & (new[5] < new[-6])] = 0  # not for a rare value that training missed
    return Correction(gain, np.where(moved, origins[0] - gain * origins[1], 0))
