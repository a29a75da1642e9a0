"""One batch from a new site, examined, and the model mended as far as the diagnosis goes."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from mvda._types import Array, PerSample, ViewsLike
from mvda.data import Views, draw_rows, fetch, known_labels, map_blocks, sample_rows, sum_blocks
from mvda.landmarks import input_bytes
from mvda.learner import Learner, committee_evidence, corrected
from mvda.messages import counted, listed
from mvda.shift._diagnosis import Examination
from mvda.shift._entry import learner_and_input, with_ids_of
from mvda.shift._features import SharedFeatures
from mvda.shift._given_labels import Labels
from mvda.shift._lessons import Lessons
from mvda.shift._panel import blanking, with_model_columns
from mvda.shift._refit import Rows, can_refit, refitted
from mvda.shift._site import Site
from mvda.statistics import Correction, tame
from mvda.targets.numbers import in_fitted_order
from mvda.targets.survival import Survival, in_two_columns

#: More rows of each view than this add little: the model keeps at most 2,000 to compare with.
_BATCH_ROWS = 4000
_BATCH_BYTES = 2**27
#: At most this many times as many labelled rows are used.
_LABELLED_BATCHES = 5
#: Lost columns call for a refit if their loss changes this share of the evidence's variance.
_NOTICEABLE = 0.01
#: A view needs this many rows at each site to be standardised there.
_FEATURE_ROWS = 5


class Study:
    """A sample of a batch, what is wrong with it, and a copy of the model that allows for that.

    Attributes
    ----------
    original : the last step of the model that was given
    model : its copy, with column maps, ignored views and the panel of the site
    views : all the batch; `sent` is the sample of it at the positions `rows`
    labels : the labelled rows of the sample, with the user's labels
    notes : a sentence for each thing done
    verbose : whether work on it shows progress bars
    """

    def __init__(
        self,
        model: Any,
        X: ViewsLike,
        y: PerSample = None,
        least_rows: int = 0,
        verbose: bool = False,
    ) -> None:
        self.verbose = verbose
        self.original, given = learner_and_input(model, X)
        self.model: Any = _editable_copy(self.original)
        given, self.panel = with_model_columns(given, self.model.schema_, self.model.views)
        self.views = with_ids_of(X, self.model.match_views(given))
        if not len(self.views):
            raise ValueError("X has no samples.")
        self.counts = sum_blocks(_view_counts, self.views, row_bytes=2**9)
        self.rows, self.labels = self._draw(y, least_rows)
        (self.sent,) = fetch(self.views, self.rows)
        self.notes: list[str] = []
        self.site = Site(optional_columns=getattr(self.original.site_, "optional_columns", None))
        self._fit_to_panel()
        self.lessons = Lessons(self.model, verbose)
        #: The sample as the model saw it before this diagnosis.
        self.unmended = corrected(self.sent, self.model.corrections_)
        self.found = Examination(self.model, self.unmended, self.lessons, verbose).diagnose()
        self._mend_views()

    @cached_property
    def batch(self) -> Views:
        """The sample as the mended model's experts see it."""
        return tame(corrected(self.sent, self.model.corrections_), self.model.committee_.fences)[0]

    @property
    def in_use(self) -> Array:
        """For each view, whether the mended model uses it."""
        return ~np.isin(self.views.names, self.model.ignored_views_)

    def features(self, *, roots: bool) -> SharedFeatures:
        """The features of the kept training rows and of the sample, from the views in use.

        Those of a reshaped view undo its correction: an offset that is only a guess would move the
        zero of the square root.
        """
        undoing = {
            name: _inverse(fix)
            for name, fix in self.found.corrections.items()
            if name in self.found.unmended
        }
        old = self.model.record_.stand_ins.views(self.model.schema_)
        names = [
            name
            for name in old.names
            if name not in self.model.ignored_views_
            and min(x.table(name).observed.sum() for x in (old, self.batch)) >= _FEATURE_ROWS
        ]
        features = SharedFeatures.of(old, corrected(self.batch, undoing), names, roots=roots)
        for name, own in features.new_maps.items():
            own.first = undoing.get(name)
        return features

    def _draw(self, y: PerSample, least_rows: int) -> tuple[Array, Labels]:
        """The positions of the sample, which takes in the labelled rows, and their labels."""
        affordable = _BATCH_BYTES // (input_bytes(self.views) * len(self.views.names))
        size = int(np.clip(affordable, 300, _BATCH_ROWS))
        rows = draw_rows(self.views, max(size, least_rows), 0).rows
        if isinstance(y, Mapping) and any(map(pd.api.types.is_list_like, y.values())):
            y = pd.Series(y).apply(pd.Series)  # each sample's label is a row
        if y is not None and isinstance(self.model.target_, Survival):
            y = in_two_columns(y)
        y = in_fitted_order(self.model, y)
        labelled, values = (rows[:0], rows[:0]) if y is None else known_labels(self.views, y)
        used = sample_rows(len(labelled), _LABELLED_BATCHES * size, 0)
        rows = np.union1d(rows, labelled[used])
        return rows, Labels(rows.searchsorted(labelled[used]), values[used])

    def _fit_to_panel(self) -> None:
        """Blank the columns that are lost, and refit without them if they mattered."""
        model, panel, kept = self.model, self.panel, Rows.kept_by(self.model)
        unmended = corrected(self.sent, model.corrections_)
        panel.find_lost(kept.views, model.target_.strata(kept.y), unmended, model.corrections_)
        if panel.lost or panel.extra or panel.absent:
            optional = dict(self.site.optional_columns or {})
            for name, lost in panel.lost.items():
                optional[name] = [*optional.get(name, ()), *map(str, self.column_names(name, lost))]
            for name, absent in panel.absent.items():
                optional[name] = list(dict.fromkeys([*optional.get(name, ()), *absent]))
            self.site.optional_columns = optional
        if panel.extra:
            extra = [column for columns in panel.extra.values() for column in columns]
            self.notes.append(f"Left out {counted(len(extra), 'unknown column')}: {listed(extra)}.")
        if not panel.lost:
            return
        gaps = {
            name: blanking(lost, 0.0 if issparse(kept.views[name]) else np.nan)
            for name, lost in panel.lost.items()
        }
        _add_corrections(model, gaps)
        which = ", ".join(
            f"{counted(len(self.column_names(name, mask)), 'column')} of view {name!r}"
            for name, mask in panel.lost.items()
        )
        if can_refit(model) and _changes_evidence(model, kept.views, gaps):
            zeros = {name: blanking(mask, 0.0) for name, mask in panel.lost.items()}
            rows = replace(kept, views=corrected(kept.views, zeros))
            self.model = refitted(model, rows, self.verbose)
            self.notes.append(f"Refitted on {len(kept.y)} kept training samples, without {which}.")
        else:
            self.notes.append(f"Took {which} as gaps.")

    def column_names(self, name: str, mask: Array) -> list[Any]:
        """The user's columns behind those coded columns of a view that `mask` marks."""
        table = self.sent.table(name)
        return table.source_columns[np.unique(table.sources[mask])].tolist()

    def _mend_views(self) -> None:
        """Undo the gains and offsets that the diagnosis supports, and set broken views aside."""
        model, found = self.model, self.found
        _add_corrections(model, found.corrections)
        for name, fix in found.corrections.items():
            count = counted(int(np.sum((fix.gain != 1) | (fix.offset != 0))), "column")
            self.notes.append(f"Undid the gain and offset of {count} of view {name!r}.")
        for name, judged, broken in zip(
            model.view_names_, found.judged, found.ignored, strict=True
        ):
            if broken and name not in model.ignored_views_:
                model.ignored_views_.append(name)
                self.notes.append(f"Set aside the broken view {name!r}.")
            elif judged and not broken and name in model.ignored_views_:
                model.ignored_views_.remove(name)
                self.notes.append(f"Took view {name!r} back into use.")


def evidence_of(model: Learner, views: Views) -> Array:
    """The fused evidence of a model's committee, for corrected views in memory."""
    function = partial(committee_evidence, model)
    return map_blocks(function, views, row_bytes=model.committee_.row_bytes)


def _inverse(fix: Correction) -> Correction:
    """The correction that undoes another, where that has a gain."""
    gain = 1 / np.where(fix.gain != 0, fix.gain, 1)
    return Correction(gain, -fix.offset * gain)


def _view_counts(views: Views) -> Array:
    return views.observed.sum(axis=0)


def _editable_copy(model: Learner) -> Learner:
    """A copy that shares the committee but no list or dict, and has no `site_`."""
    twin = copy(model)
    twin.corrections_, twin.ignored_views_ = dict(model.corrections_), list(model.ignored_views_)
    twin.site_, twin.adaptation_ = None, list(model.adaptation_)
    return twin


def _add_corrections(model: Learner, fixes: dict[str, Correction]) -> None:
    for name, fix in fixes.items():
        earlier = model.corrections_.get(name)
        model.corrections_[name] = fix if earlier is None else earlier.then(fix)


def _changes_evidence(model: Learner, views: Views, fixes: dict[str, Correction]) -> bool:
    """Whether these corrections noticeably change what the model makes of the rows."""
    views = views[:500]
    before, after = (evidence_of(model, x) for x in (views, corrected(views, fixes)))
    return bool(np.mean((after - before) ** 2) > _NOTICEABLE * np.mean(np.var(before, axis=0)))
