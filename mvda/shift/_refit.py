"""Fitting a model's committee again, on the training rows that it kept and on new ones."""

import warnings
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from mvda._types import Array
from mvda.data import Views
from mvda.landmarks import stacked_tables
from mvda.learner import Learner


@dataclass
class Rows:
    """Labelled rows in the model's own form: matched views, and targets in their plain form."""

    views: Views
    y: Array
    weights: Array
    groups: Array
    sites: Array | None = None

    @classmethod
    def kept_by(cls, model: Learner) -> Self:
        """The model's sample of training rows."""
        kept = model.record_.stand_ins
        return cls(kept.views(model.schema_), kept.y, kept.weights, kept.groups, kept.sites)

    @classmethod
    def of(cls, views: Views, y: Array) -> Self:
        """Rows of equal weight, each its own group."""
        return cls(views, y, np.ones(len(y)), np.arange(len(y)))

    def then(self, other: Self) -> Self:
        """These rows followed by the `other` ones, without sites."""
        tables = {n: stacked_tables(t, other.views.table(n)) for n, t in self.views.tables.items()}
        return type(self)(
            Views.from_tables(tables, pd.RangeIndex(len(self.y) + len(other.y)), False),
            np.concatenate([self.y, other.y]),
            np.append(self.weights / self.weights.mean(), other.weights / other.weights.mean()),
            np.append(self.groups, other.groups + self.groups.max() + 1),
        )

    def relabelled(self, codes: Array) -> Self:
        """The same rows, with class k called `codes[k]`."""
        return replace(self, y=codes[self.y])


def can_refit(model: Learner) -> bool:
    """Whether the model kept rows of all its views. It keeps none of a precomputed one."""
    return all(fitted.kind == "features" for fitted in model.schema_.values())


def refitted(model: Any, rows: Rows, verbose: bool) -> Any:
    """A copy of the model whose committee is fitted on `rows`. All else is left as it was."""
    fresh = clone(model).set_params(verbose=verbose)
    if "class_weight" in fresh.get_params():  # it names labels, and these are codes
        fresh.set_params(class_weight=None)
    groups = rows.groups if np.ptp(rows.groups) else None
    y = rows.y if rows.y.ndim == 1 else model.target_.as_given(rows.y)
    with warnings.catch_warnings():  # they would name rows that the user has never seen
        warnings.simplefilter("ignore", UserWarning)
        fresh.fit(rows.views, y, sample_weight=rows.weights, groups=groups, sites=rows.sites)
    twin = copy(model)
    twin.target_, twin.committee_, twin.record_ = fresh.target_, fresh.committee_, fresh.record_
    return twin


def held_out_at(model: Learner, positions: Array, in_use: Array) -> Array:
    """The fused evidence of the training rows at these `positions`; NaN for any that was not kept.

    `in_use` says which views count.
    """
    held_out = model.record_.held_out
    return pd.DataFrame(held_out.fused(in_use), held_out.positions).reindex(positions).to_numpy()
