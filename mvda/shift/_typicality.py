"""How far rows of one view lie from the training rows, beside held-out training rows."""

from functools import cached_property

import numpy as np
from sklearn.utils.extmath import randomized_svd

from mvda._types import Array, Matrix
from mvda.kernels import compare, row_blocks
from mvda.shift._features import compared_columns, dense_columns
from mvda.statistics import Moments

_FOLDS = 4
_RANK = 64
_NEIGHBOURS = 5
#: Every direction is given this share of the mean variance more, so that none is infinitely thin.
_FLOOR = 1e-2
#: In standard deviations. Squared, it stays finite.
_CLIP = 1e6


class Cloud:
    """Training rows, as strata with one covariance, which is even beyond its top directions."""

    def __init__(self, rows: Array, strata: Array) -> None:
        moments = Moments.of(rows)
        self.mean, inverse = moments.mean, moments.inverse_std
        # A column that was constant is measured by the typical one of the others.
        typical = np.median(inverse[inverse > 0]) if inverse.any() else 1
        self.factor = np.where(inverse > 0, inverse, typical)
        self.rows = self._standardised(rows)
        self.strata, codes = np.unique(strata, return_inverse=True)
        means = np.array([self.rows[codes == k].mean(axis=0) for k in range(len(self.strata))])
        residuals = (self.rows - means[codes]) / np.sqrt(len(rows))
        rank = min(_RANK, rows.shape[1], max(len(rows) // 2, 1))
        _, spreads, self.directions = randomized_svd(residuals, rank, n_iter=2, random_state=0)
        total, width = np.sum(residuals**2), rows.shape[1]
        floor = _FLOOR * total / width + 1e-12
        self.rest = np.sqrt(max(total - spreads @ spreads, 0) / max(width - rank, 1) + floor)
        self.spreads = np.sqrt(spreads**2 + floor)
        self.centres = self._whitened(means)

    def distances(self, X: Array) -> Array:
        """Each row's squared Mahalanobis distance to the nearest stratum's mean."""
        return self.stratum_distances(X).min(axis=1)

    def stratum_distances(self, X: Array) -> Array:
        """Each row's squared Mahalanobis distance to the mean of each of `strata`."""
        return compare(self._whitened(self._standardised(X)), self.centres, "squared_euclidean")

    def isolation(self, X: Array) -> Array:
        """The log of each row's distance to its neighbours, over theirs to their own.

        This is a local outlier factor (Breunig et al. 2000), averaged over the standardised and
        the whitened columns.
        """
        standardised, logs = self._standardised(X), []
        spaces = (standardised, self._whitened(standardised))
        for points, (rows, own) in zip(spaces, self._spaces, strict=True):
            distances, nearest = _neighbours(points, rows, 0)
            floor = 0.1 * own.mean() + 1e-6
            logs.append(np.log((distances + floor) / (own[nearest].mean(axis=1) + floor)) / 2)
        return np.mean(logs, axis=0)

    @cached_property
    def _spaces(self) -> list[tuple[Array, Array]]:
        """The rows in each space, with their mean squared distance to their neighbours."""
        return [(x, _neighbours(x, x, 1)[0]) for x in (self.rows, self._whitened(self.rows))]

    def _standardised(self, X: Array) -> Array:
        return np.clip(np.nan_to_num((X - self.mean) * self.factor), -_CLIP, _CLIP)

    def _whitened(self, X: Array) -> Array:
        along = X @ self.directions.T
        return X / self.rest + (along * (1 / self.spreads - 1 / self.rest)) @ self.directions


def _neighbours(points: Array, rows: Array, skipped: int) -> tuple[Array, Array]:
    """The mean squared distance to the nearest rows but `skipped`, and those rows."""
    count = min(_NEIGHBOURS + skipped, len(rows))
    means, nearest = np.empty(len(points)), np.empty((len(points), count), int)
    for block in row_blocks(len(points), 1000):
        distances = compare(points[block], rows, "squared_euclidean")
        nearest[block] = np.argpartition(distances, count - 1, axis=1)[:, :count]
        means[block] = np.take_along_axis(distances, nearest[block], axis=1).sum(axis=1)
    return means / max(count - skipped, 1), nearest


class Typicality:
    """A `Cloud` for new rows, and what clouds like it make of training rows that they lack.

    The `blank` columns, which the new rows do not have, are left out.
    """

    def __init__(self, values: Matrix, strata: Array, groups: Array, blank: Array) -> None:
        #: Those that it looks at, and that the rows given to its methods must have.
        columns = compared_columns(values)
        self.columns = columns[~blank[columns] | blank[columns].all()]
        self.old = old = dense_columns(values, self.columns)
        groups = np.unique(groups, return_inverse=True)[1]
        folds = (groups if groups.any() else np.arange(len(old))) % _FOLDS
        self.folds = [folds == fold for fold in np.unique(folds)]
        self.clouds = [Cloud(old[~out], strata[~out]) for out in self.folds]

    def distances(self, X: Array) -> Array:
        """`Cloud.distances`, from the first cloud."""
        return self.clouds[0].distances(X)

    def isolation(self, X: Array) -> Array:
        """`Cloud.isolation`, as the median of all clouds: one may lack a rare kind of row."""
        return np.median([cloud.isolation(X) for cloud in self.clouds], axis=0)

    @cached_property
    def usual_distances(self) -> Array:
        return self._held_out([c.distances(self.old[out]) for c, out in self._pairs()])

    @cached_property
    def usual_isolation(self) -> Array:
        return self._held_out([c.isolation(self.old[out]) for c, out in self._pairs()])

    def _pairs(self) -> list[tuple[Cloud, Array]]:
        return list(zip(self.clouds, self.folds, strict=True))

    def _held_out(self, parts: list[Array]) -> Array:
        values = np.empty(len(self.old))
        for part, out in zip(parts, self.folds, strict=True):
            values[out] = part
        return values
