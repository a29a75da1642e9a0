"""What the estimators without labels share: sites, wild cells and precomputed views."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from sklearn.utils.validation import check_is_fitted

from mvda._progress import with_progress
from mvda._stored import state_of
from mvda._types import Array, PerSample, ViewsLike
from mvda.base import ViewsEstimator
from mvda.data import Views, draw_sample, refuse_other_order, site_values
from mvda.drawing import Page
from mvda.kernels import row_blocks, threaded
from mvda.landmarks import FIVE
from mvda.messages import Note, Option, listed, warn
from mvda.multiview._coordinates import Coordinates
from mvda.multiview._sample_map import ROW, id_keys
from mvda.statistics import fit_fences, tame

#: The mean of fewer samples than this is largely those samples' own.
_SMALL_SITE = 10
_FENCE_ROWS = 3000


class UnlabelledEstimator(ViewsEstimator):
    """An estimator that learns from a bounded sample of the rows, and then places all of them."""

    _state: tuple[str, ...] = ("fences_", "coordinates_", "sites_")
    #: Only a model from a file of format 2 has it.
    _optional_state: tuple[str, ...] = ("stored_embedding_",)

    #: How many samples of each view it learns from.
    sample_size: ClassVar[int]
    #: Makes its page, from the model and the colours.
    _page: ClassVar[Callable[[Any, Any], Page]]
    verbose: bool

    @cached_property
    def embedding_(self) -> pd.DataFrame:
        # `fit` sets it. As a cached property it is never saved.
        if hasattr(self, "stored_embedding_"):
            return self.stored_embedding_
        check_is_fitted(self)
        raise AttributeError(
            "A saved, pickled or copied model has no embedding_ and no map of its training "
            "samples, since their rows could be rebuilt from it. Take them from the model that "
            "you fitted, or place the samples again with transform or predict."
        )

    @cached_property
    def id_keys_(self) -> Array | None:
        """For each row of `embedding_`, a hash by which to match colours; None without ids."""
        ids = self.embedding_.index
        return None if ids.equals(pd.RangeIndex(len(ids))) else id_keys(ids)

    @property
    def holds_samples(self) -> bool:
        """Whether it came from a file that has the samples' coordinates and ids."""
        return hasattr(self, "stored_embedding_")

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: state[name] for name in state if name not in ("embedding_", "id_keys_")}

    def to_html(self, path: str | os.PathLike[str] | None = None, color: Any = None) -> str | None:
        """Write a report on the training samples to `path`, or return it if there is no path.

        `color`, a value for each training sample such as its site or diagnosis, adds a map.
        """
        check_is_fitted(self)
        return self._page(color).to_html(path)

    def _training_data(
        self, X: ViewsLike, sites: PerSample, rng: np.random.RandomState, y: PerSample = None
    ) -> tuple[Views, pd.Categorical, Array]:
        """Tamed views of features, each sample's site, and rows to learn from, in random order.

        `y` are the labels that a pipeline will hand to its next step.
        """
        views = self.fit_views(X)
        refuse_other_order(views, y)
        if len(views) < 3:
            raise ValueError(f"X has {len(views)} sample(s); at least 3 are required.")
        named = _site_names(views, sites, known=[])
        rows = _without_a_small_rest(views, draw_sample(views, self.sample_size, rng).rows)
        _warn_of_unlinked_views(views)
        large = named.categories[np.bincount(named.codes) >= FIVE]
        self.sites_ = None if sites is None else large.tolist()
        self.fences_ = fit_fences(views[rows[:_FENCE_ROWS]])
        self.coordinates_ = {
            name: Coordinates.fit(name, table.take(rows))
            for name, table in views.tables.items()
            if table.kind != "features"
        }
        return self._as_features(views, far_rows=False), named, rows

    def _keep_embedding(self, views: Views, places: Array, names: Any) -> None:
        """Set `embedding_`, whose rows are numbered, and the keys that stand for their ids."""
        self.embedding_ = pd.DataFrame(places, pd.RangeIndex(len(views), name=ROW), names)
        self.id_keys_ = id_keys(views.ids) if views.has_ids else None

    def _new_data(self, X: ViewsLike, sites: PerSample) -> tuple[Views, pd.Categorical]:
        """Tamed views of features, and each sample's site."""
        views = self.match_views(X)
        return self._as_features(views, far_rows=True), self._new_sites(views, sites)

    def _new_sites(self, views: Views, sites: PerSample) -> pd.Categorical:
        if sites is None and self.sites_ is not None:
            raise ValueError(
                Note(
                    "The model was fitted with sites{known}. Pass {option} here too, with a new "
                    "name for a new site.",
                    known=f" ({listed(self.sites_)})" if self.sites_ else "",
                    option=Option("sites"),
                )
            )
        if sites is not None and self.sites_ is None:
            raise ValueError(
                Note(
                    "The model was fitted without sites. Pass {option} to fit too.",
                    option=Option("sites"),
                )
            )
        return _site_names(views, sites, self.sites_ or [])

    def _as_features(self, views: Views, far_rows: bool) -> Views:
        views, wild = tame(views, self.fences_, far_rows)
        wild.warn()
        placed = {name: c.apply(views.table(name)) for name, c in self.coordinates_.items()}
        return views.with_tables({**views.tables, **placed})

    def _by_blocks(self, place: Callable[[slice], Array], n_rows: int, size: int) -> Array:
        """Stack what `place` gives for each block of at most `size` rows."""
        blocks = row_blocks(n_rows, size)
        placed = with_progress(threaded(place, blocks), "Placing", self.verbose, len(blocks))
        return np.vstack(list(placed))

    def _by_column(self, views: Views, values: dict[str, Array], columns: pd.Index) -> pd.DataFrame:
        """A row for each (view, column). Precomputed views have no columns, and are left out."""
        names = [name for name in views.names if name not in self.coordinates_]
        pairs = [
            (name, column)
            for name in names
            for column in views.table(name).column_names(np.arange(len(values[name])))
        ]
        return pd.DataFrame(
            np.vstack([np.empty((0, len(columns))), *(values[name] for name in names)]),
            pd.MultiIndex.from_tuples(pairs, names=["view", "column"]),
            columns,
        )

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in state_of(type(self)))


def _without_a_small_rest(views: Views, rows: Array) -> Array:
    """Return the drawn rows, and the rest of each view in which few are left.

    The sum of those few would be the difference between a mean of the drawn rows and one of all.
    """
    rest = views.observed.copy()
    rest[rows] = False
    return np.append(rows, np.flatnonzero(rest[:, rest.sum(axis=0) < _SMALL_SITE].any(axis=1)))


def _site_names(views: Views, sites: PerSample, known: list[str]) -> pd.Categorical:
    """Each sample's site as text. Without sites, all samples are at one that has no name."""
    if sites is None:
        return pd.Categorical.from_codes(np.zeros(len(views), int), [""])
    values = site_values(views, sites)
    if values.dtype.kind == "f" and (values == values.round()).all():
        values = values.astype(np.int64)  # site 1.0 is site 1
    named = pd.Categorical(values.astype(str))
    counts = named.value_counts().drop(known, errors="ignore")
    if len(alone := counts.index[counts == 1]):
        raise ValueError(
            f"Site {listed(alone)} has one sample, of which nothing is left once the site's mean "
            "is removed. Pass more of its samples together, or merge it with a similar site."
        )
    if len(small := counts.index[counts < _SMALL_SITE]):
        warn(
            "Site {sites} has fewer than {least} samples, so removing its mean also removes "
            "much of what sets them apart. Merge small sites that are alike.",
            sites=listed(small),
            least=_SMALL_SITE,
        )
    return named


def _warn_of_unlinked_views(views: Views) -> None:
    observed = views.observed
    count, group = connected_components(observed.T @ observed)
    if count > 1:
        names = np.array(views.names)
        warn(
            "No sample has both one of the views {names} and one of {others}, so their samples "
            "cannot be compared. Add samples that have both, or fit each group of views apart.",
            names=listed(names[group == 0]),
            others=listed(names[group > 0]),
        )
