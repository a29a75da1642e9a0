"""A few hundred features that describe the training rows and a new site's rows alike."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils.extmath import randomized_svd

from mvda._stored import stored
from mvda._types import Array, Matrix
from mvda.data import Views
from mvda.kernels import dense
from mvda.statistics import Correction, Moments, signed_root

#: Of a sparse view, only this many of the most frequent columns are looked at.
_SPARSE_COLUMNS = 2000
_MAX_FEATURES = 256
#: Each pattern of views costs a solve, so patterns × features³ is kept under this.
_SOLVE_BUDGET = 5e8
#: In standard deviations.
_CLIP = 10.0


def compared_columns(old: Matrix) -> Array:
    """The columns on which a view is judged: all, or the most frequent ones of a sparse view."""
    if not issparse(old):
        return np.arange(old.shape[1])
    counts = np.bincount(csr_array(old).indices, minlength=old.shape[1])
    return np.argsort(-counts, kind="stable")[:_SPARSE_COLUMNS]


def dense_columns(values: Matrix, columns: Array) -> Array:
    """A dense copy of some columns, in double precision."""
    return dense(values[:, columns]).astype(np.float64)


@stored("SiteFeatures")
@dataclass
class SiteFeatures:
    """One view's columns, standardised at one site. A gap is at the mean."""

    columns: Array
    #: Which of them get a signed square root first.
    rooted: Array
    mean: Array
    factor: Array
    #: For a wide view, the principal directions that take the place of its columns.
    directions: Array | None = None
    #: What is applied before all else.
    first: Correction | None = None

    @classmethod
    def of(cls, values: Matrix, columns: Array, rooted: Array) -> Self:
        moments = Moments.of(_with_roots(dense_columns(values, columns), rooted))
        return cls(columns, rooted, moments.mean, moments.inverse_std)

    @property
    def width(self) -> int:
        return len(self.columns) if self.directions is None else self.directions.shape[1]

    def apply(self, values: Matrix) -> Array:
        """The features of some rows of the view."""
        scores = self.scores(values)
        return scores if self.directions is None else scores @ self.directions

    def scores(self, values: Matrix) -> Array:
        """The standardised columns."""
        values = values if self.first is None else self.first.apply(values)
        scores = _with_roots(dense_columns(values, self.columns), self.rooted) - self.mean
        return np.clip(np.nan_to_num(scores * self.factor), -_CLIP, _CLIP)


def _with_roots(X: Array, rooted: Array) -> Array:
    return np.where(rooted, signed_root(X), X)


def side_by_side(maps: dict[str, SiteFeatures], views: Views) -> Array:
    """The features of all views; NaN where a row lacks the view."""
    blocks = [np.empty((len(views), 0))]
    for name, features in maps.items():
        rows, values = views.observed_rows(name)
        blocks.append(np.full((len(views), features.width), np.nan))
        blocks[-1][rows] = features.apply(values)
    return np.hstack(blocks)


@dataclass
class SharedFeatures:
    """The rows of training and of a new site, each standardised by its own statistics."""

    old: Array
    new: Array
    #: The new rows, standardised by the statistics of training.
    as_sent: Array
    #: What gives `new` from the new site's views.
    new_maps: dict[str, SiteFeatures]

    @classmethod
    def of(cls, old: Views, new: Views, names: list[str], *, roots: bool) -> Self:
        """From the views in `names`. With `roots`, all but indicators get a signed square root."""
        n_patterns = len(np.unique(np.vstack([_has(x, names) for x in (old, new)]), axis=0))
        total = min(_MAX_FEATURES, int(np.cbrt(_SOLVE_BUDGET / n_patterns)))
        old_maps, new_maps = {}, {}
        for done, name in enumerate(sorted(names, key=lambda name: old.table(name).width)):
            rank = max(total // (len(names) - done), 1)
            old_maps[name], new_maps[name] = _paired_maps(old, new, name, rank, roots)
            total -= new_maps[name].width
        pairs = (old_maps, old), (new_maps, new), (old_maps, new)
        before, now, as_sent = (side_by_side(*pair) for pair in pairs)
        return cls(before, now, as_sent, new_maps)


def _has(views: Views, names: list[str]) -> Array:
    return views.select(*names).observed if names else np.zeros((len(views), 1), bool)


def _paired_maps(
    old: Views, new: Views, name: str, rank: int, roots: bool
) -> tuple[SiteFeatures, SiteFeatures]:
    """The features of one view at both sites, on the columns that vary at both."""
    before, now = old.observed_rows(name)[1], new.observed_rows(name)[1]
    columns = compared_columns(before)
    rooted = ~old.table(name).indicators[columns] & roots
    pair = [SiteFeatures.of(x, columns, rooted) for x in (before, now)]
    shared = (pair[0].factor > 0) & (pair[1].factor > 0)
    pair = [replace(features, factor=features.factor * shared) for features in pair]
    if len(columns) > rank:
        both = np.vstack([pair[0].scores(before), pair[1].scores(now)])
        _, _, directions = randomized_svd(both, min(rank, len(both)), n_iter=2, random_state=0)
        pair = [replace(features, directions=directions.T) for features in pair]
    return pair[0], pair[1]
