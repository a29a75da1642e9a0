"""Reconstructing missing views in their original units."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from sklearn.utils import Tags, check_random_state

from mvda._stored import stored
from mvda._types import Array, PerSample, Seed, ViewsLike, ViewSpec
from mvda.base import ViewsTransformer
from mvda.data import (
    Table,
    Views,
    conform,
    draw_sample,
    fetch,
    float_type,
    map_blocks,
    refuse_other_order,
    restored,
    sum_blocks,
)
from mvda.kernels import dense, own_threads, run_threaded, threaded
from mvda.landmarks import (
    LandmarkMap,
    Reconstruction,
    column_moments,
    observed_features,
    widths_of,
)
from mvda.messages import listed
from mvda.multiview._directions import NARROW, cells_above, lone_columns, safe_rank, shared_axes
from mvda.multiview._gaps import GapModel
from mvda.multiview._maps import fit_maps, pair_sums
from mvda.multiview._neighbouring_columns import NeighbouringColumns, fit_gap_model
from mvda.multiview._projection import projection_like
from mvda.multiview._taming import sampled_fences, tamed, wild_cells
from mvda.solvers import RegressionSums, RidgePath, top_eigenpairs
from mvda.statistics import Fences, Moments, tame

_HELD_OUT_ROWS = 1000
_HELD_OUT_CELLS = 2**22
_RIDGES = np.logspace(-5, 2, 15)
#: The mean square to which a far row is drawn in; a typical one has 1.
_FARTHEST = 3
#: A reconstructed row of a sparse view is dense.
_MAX_SPARSE_FILL = 2**27
#: Each view has a model of all the others, so their size grows with the square of this.
_MAX_VIEWS = 50
#: Each column has up to 256 coefficients, even in a sparse view.
_MAX_COLUMNS = 500_000
#: More views than this share a fixed number of features.
_FEW_VIEWS, _SHARED_FEATURES = 8, 1600


@stored("ViewModel")
@dataclass
class ViewModel:
    """How one view follows from the others: a ridge regression on their factors."""

    #: The view's place, and the features of the other views.
    index: int
    others: Array
    #: Fitted without this view, so that held-out rows are truly held out. None for a lone view.
    reconstruction: Reconstruction | None
    moments: Moments
    coef: Array
    intercept: Array
    gaps: GapModel | NeighbouringColumns | None = None
    #: For each column, the lowest value to fill in: 0 if it was never negative.
    floor: Any = -np.inf
    r2: float = np.nan
    n_held_out: int = 0
    #: Beyond these a cell is wild.
    fences: Fences | None = None

    @property
    def is_wide(self) -> bool:
        """Whether the view has more columns than samples."""
        return bool(len(self.moments.count) > max(self.moments.count.max(), NARROW))

    def factors(self, features: Array, observed: Array) -> Array:
        """Principal components of the other views' features, as expected from those observed."""
        if self.reconstruction is None:
            return np.zeros((len(features), 0))
        seen = np.delete(observed, self.index, axis=1)
        factors = self.reconstruction.factors(features.take(self.others, axis=1), seen)
        return factors * np.sqrt(np.einsum("vii->i", self.reconstruction.grams))

    def standardised(self, values: Any) -> Array:
        """Rows of this view, dense, in training standard deviations from the training mean."""
        return (dense(values) - self.moments.mean) * self.moments.inverse_std

    def usable(self, observed: Array) -> Array:
        """The rows that have this view and another."""
        return np.flatnonzero(observed[:, self.index] & (observed.sum(axis=1) > 1))


@stored("LandmarkImputer")
class LandmarkImputer(ViewsTransformer):
    """Fill missing views, and gaps inside views, in the original units.

    Each view's columns are regressed on the landmark features of the other views, with the ridge
    chosen by leave-one-out. A view that the others cannot predict falls back to its mean, and
    `report_` says so. A gap also draws on the other cells of its own view. Observed values, ids
    and column names are kept, and a column that is never negative in training is not made so.
    Categories and booleans come back as such. A wild cell, such as a slipped decimal point, is
    kept too, but gets a warning, and counts as the edge of its column's usual range wherever
    something is learnt or filled from it. The imputer takes up to 50 views, and 500,000 columns.

    Parameters
    ----------
    n_landmarks : int, default=200
    kernel, bandwidth, scale, views, random_state, verbose
        As in `LandmarkProjection`.

    Attributes
    ----------
    report_ : DataFrame
        For each view, `r2`: the share of its standardised columns' variance that the other views
        explain on held-out rows, and `held_out`: how many rows that rests on. Near 0, a
        reconstruction is no better than the mean. NaN if the view is never seen with another.

    Examples
    --------
    >>> from mvda.datasets import make_views
    >>> X, y = make_views(random_state=0)
    >>> imputer = LandmarkImputer(random_state=0)
    >>> bool(imputer.fit_transform(X.hide(0.3, random_state=0)).observed.all())
    True
    >>> bool(imputer.report_["r2"].min() > 0.5)
    True
    """

    _state = ("maps_", "mean_", "models_")

    takes_dask = True

    def __init__(
        self,
        n_landmarks: int = 200,
        *,
        kernel: Any = "gaussian",
        bandwidth: Any = None,
        scale: bool = True,
        views: ViewSpec = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.scale = scale
        self.views = views
        self.random_state = random_state
        self.verbose = verbose

    @own_threads()
    def fit(self, X: ViewsLike, y: PerSample = None) -> Self:
        """Learn how each view follows from the others."""
        views, rng = self.fit_views(X), check_random_state(self.random_state)
        _check_size(views)
        refuse_other_order(views, y)
        fences = sampled_fences(views)
        wild_cells(views, fences, far_rows=False).warn()
        views = tamed(views, fences)
        moments, progress = column_moments(views), "Fitting" if self.verbose else None
        maps = fit_maps(projection_like(self, random_state=rng), views, None, moments)[0]
        if len(maps) > _FEW_VIEWS:
            maps = {name: m.leading(_SHARED_FEATURES // len(maps)) for name, m in maps.items()}
        widths, sums = widths_of(maps), pair_sums(views, maps, progress)
        mean, covariance = sums.mean(widths), sums.covariance(widths)
        names = [name for name, table in views.tables.items() if table.kind == "features"]
        start = partial(_unfitted_model, views, moments, covariance, widths)
        models = dict(zip(names, threaded(start, names), strict=True))
        function = partial(_block_sums, maps, mean, models)
        totals = sum_blocks(function, views, row_bytes=_row_bytes(views, maps), progress=progress)
        # Rows with several views are a class of their own, so that rare ones are not missed.
        paired = (views.observed.sum(axis=1) > 1).astype(int)
        sample = draw_sample(views, _HELD_OUT_ROWS, rng, paired, per_class=_HELD_OUT_ROWS)

        def finish(name: str) -> None:
            model, (regression, negatives, above) = models[name], totals[name]
            model.floor, model.fences = np.where(negatives, -np.inf, 0), fences[name]
            rows = model.usable(sample.observed)
            rows = rows if len(rows) else np.flatnonzero(sample.observed[:, model.index])
            most = np.clip(_HELD_OUT_CELLS // views.table(name).width, 50, _HELD_OUT_ROWS)
            (held,) = fetch(views, sample.rows[rows[:most]])
            lone = lone_columns(above, model.moments.count)
            _solve_model(model, regression, _features(maps, mean, held), held, name, lone)

        run_threaded(finish, names)
        self.maps_, self.mean_, self.models_ = maps, mean, models
        return self

    def transform(self, X: ViewsLike) -> Views:
        """Complete views; lazy if X holds Dask arrays. One unsplit table gives one table."""
        views = self.match_views(X)
        if not views.is_lazy:
            wild_cells(views, self._fences, far_rows=True).warn()
        given = conform(X, self.views, self.schema_, type(self).__name__, keep_text=True)
        tables = {n: restored(self._filled(views, n), given.table(n)) for n in views.names}
        return self.like_input(X, views.with_tables(tables))

    @property
    def report_(self) -> pd.DataFrame:
        rows = {name: (model.r2, model.n_held_out) for name, model in self.models_.items()}
        return pd.DataFrame.from_dict(rows, orient="index", columns=["r2", "held_out"])

    @property
    def _fences(self) -> dict[str, Fences]:
        return {name: model.fences for name, model in self.models_.items() if model.fences}

    def _filled(self, views: Views, name: str) -> Table:
        """One view with all its gaps and missing rows filled, still coded."""
        table = views.table(name)
        if name not in self.models_:
            if not table.observed.all():
                raise ValueError(f"View {name!r} is precomputed, and has no columns to fill.")
            return table
        fill = partial(
            map_blocks,
            partial(copy(self)._fill_block, name),  # a lazy result must outlive a new fit
            row_bytes=_row_bytes(views, self.maps_),
            progress=f"Filling {name}" if self.verbose else None,
        )
        if issparse(table.values):
            rows = np.flatnonzero(~table.observed)
            if len(rows) * table.width > _MAX_SPARSE_FILL:
                raise ValueError(
                    f"Filling {len(rows)} rows of the sparse view {name!r} would pass the limit of "
                    f"{_MAX_SPARSE_FILL} cells. Reduce it first, with PerView(TruncatedSVD())."
                )
            filled = Table(csr_array(fill(views[rows].compute()))).spread(rows, len(views))
            values = table.values + filled.values
        else:
            values = fill(views)
        observed = None if views.is_lazy and not issparse(values) else np.ones(len(views), bool)
        return replace(table, values=values, observed=observed)

    def _fill_block(self, name: str, views: Views) -> Array:
        model, seen = self.models_[name], views.table(name).observed
        values: Array = dense(views[name]).astype(float_type(views[name]))
        values[~seen] = np.nan
        rows = np.flatnonzero(np.isnan(values).any(axis=1))
        if len(rows) == 0:
            return values
        lacking, given = tame(views[rows], self._fences)[0], values[rows]
        factors = model.factors(_features(self.maps_, self.mean_, lacking), lacking.observed)
        guess = factors @ model.coef + model.intercept
        if model.gaps is not None and (partly := seen[rows]).any():
            known = model.standardised(lacking[name][partly])
            guess[partly] += model.gaps.filled(known - guess[partly])
        guess = np.maximum(
            model.moments.mean + guess * np.sqrt(model.moments.variance), model.floor
        )
        values[rows] = np.where(np.isnan(given), guess, given)
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _check_size(views: Views) -> None:
    if len(views.names) > _MAX_VIEWS:
        raise ValueError(
            f"{len(views.names)} views pass LandmarkImputer's limit of {_MAX_VIEWS}. "
            "Join those that go missing together into one."
        )
    width = sum(table.width for table in views.tables.values() if table.kind == "features")
    if width > _MAX_COLUMNS:
        raise ValueError(
            f"{width} columns pass LandmarkImputer's limit of {_MAX_COLUMNS}. "
            "Reduce the views first, with PerView(TruncatedSVD())."
        )


def _row_bytes(views: Views, maps: dict[str, LandmarkMap]) -> float:
    return 16 * (widths_of(maps).sum() + max(table.width for table in views.tables.values()))


def _features(maps: dict[str, LandmarkMap], mean: Array, views: Views) -> Array:
    """The centred landmark features. The blocks of missing views mean nothing."""
    features = observed_features(maps, np.float64, views)
    features -= mean
    return features


def _unfitted_model(
    views: Views, all_moments: dict[str, Moments], covariance: Array, widths: Array, name: str
) -> ViewModel:
    """A model that predicts a view's mean, with the factors of the other views in place."""
    moments = all_moments[name]
    if len(unseen := np.flatnonzero(moments.count == 0)):
        raise ValueError(
            f"View {name!r} has no value at all in columns "
            f"{listed(views.table(name).column_names(unseen))}, so they cannot be filled."
        )
    index = views.names.index(name)
    others = np.flatnonzero(np.repeat(np.arange(len(widths)) != index, widths))
    reconstruction, rank = None, 0
    if len(others):
        rest = covariance[np.ix_(others, others)]
        reconstruction = Reconstruction.from_covariance(rest, np.delete(widths, index))
        rank = reconstruction.basis.shape[1]
    intercept = np.zeros(len(moments.mean))
    return ViewModel(
        index, others, reconstruction, moments, np.zeros((rank, len(intercept))), intercept
    )


def _block_sums(
    maps: dict[str, LandmarkMap], mean: Array, models: dict[str, ViewModel], views: Views
) -> dict[str, tuple[RegressionSums, Array, Array]]:
    """Return each view's regression sums, and its counts of cells below zero and above the mean."""
    features, observed, sums = _features(maps, mean, views), views.observed, {}
    for name, model in models.items():
        rows = model.usable(observed)
        above = cells_above(views.observed_rows(name)[1], model.moments.mean)
        targets = _without_gaps(model, model.standardised(views[name][rows]))
        regression = RegressionSums.of(model.factors(features[rows], observed[rows]), targets)
        sums[name] = regression, (views[name] < 0).sum(axis=0), above
    return sums


def _without_gaps(model: ViewModel, targets: Array) -> Array:
    """The targets with zero for a gap, and the rest scaled up to keep the regression unbiased.

    A far row of a wide view is drawn in, or it would show in the coefficients.
    """
    targets[np.isnan(targets)] = 0
    if model.is_wide:
        targets /= np.sqrt(np.mean(targets**2, axis=1, keepdims=True) / _FARTHEST).clip(1)
    return targets * (model.moments.count.max() / model.moments.count)


def _solve_model(
    model: ViewModel, sums: RegressionSums, features: Array, held: Views, name: str, lone: Array
) -> None:
    """Choose the ridge on held-out rows, solve, and model what is left unexplained.

    The `lone` columns would give a sample's row away, so they are filled with their means.
    """
    residuals = truth = model.standardised(held[name])
    if sums.weight > 2 and len(model.coef) and len(model.usable(held.observed)):
        path, factors = RidgePath(sums), model.factors(features, held.observed)
        targets = _without_gaps(model, truth.copy())
        ridges = _RIDGES * (path.values.max() or 1)
        left_out = (truth - targets + r for r in path.left_out_residuals(factors, targets, ridges))
        ridge, residuals = min(
            zip(ridges, left_out, strict=True), key=lambda x: np.nansum(x[1] ** 2)
        )
        model.coef, model.intercept = path.solve(ridge)
        model.coef[:, lone], model.intercept[lone] = 0, 0
        residuals = np.where(lone, truth, residuals)
        if truth.shape[1] > sums.weight / 2:  # with more rows, their span is everything
            _keep_shared_directions(model, factors)
        if model.is_wide:  # the targets' mean is what was taken off the far rows, and shows them
            model.intercept = -sums.centred()[0] @ model.coef
        total = np.nansum(truth**2)
        model.r2 = float(1 - np.nansum(residuals**2) / total) if total else np.nan
        model.n_held_out = len(truth)
    if not issparse(held[name]):
        model.gaps = fit_gap_model(np.where(lone, 0, residuals))


def _keep_shared_directions(model: ViewModel, factors: Array) -> None:
    """Cut the regression to the leading directions of these rows' predictions.

    Among many columns, all its coefficients together would span the training rows.
    """
    values, vectors = top_eigenpairs(model.coef @ model.coef.T)
    predicted = (factors - factors.mean(axis=0)) @ (vectors * np.sqrt(values))
    scores = np.linalg.svd(predicted, full_matrices=False)[0]
    kept = shared_axes(predicted, scores[:, : safe_rank(len(scores), len(values))])
    axes = model.coef.T @ (vectors / np.sqrt(values) @ kept)
    model.coef, model.intercept = model.coef @ axes @ axes.T, model.intercept @ axes @ axes.T
