"""Confounders as a basis, so that what they explain can be taken off any column."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import SplineTransformer

from mvda._types import Array
from mvda.data import Views
from mvda.inspection._arguments import side_table, view_names
from mvda.messages import Name, Note, warn

_NAME = Name("adjust_for")
#: A number's effect is a cubic spline with this many knots, as Harrell (2015) advises.
_KNOTS = 4
#: Curves need this many samples for each term. With fewer than the least, nothing can be adjusted.
_SAMPLES_A_TERM, _LEAST_SAMPLES_A_TERM = 10, 4


def confounder_basis(adjust_for: Any, views: Views) -> tuple[Array, list[str]]:
    """Return the confounders' terms, NaN for a sample with a gap, and the views among them."""
    if (names := view_names(adjust_for, views, _NAME)) is None:
        table = side_table(adjust_for, views, "confounder")
    else:
        table = pd.concat([views.to_frame(name) for name in names], axis=1, ignore_index=True)
    known = table.notna().all(axis=1).to_numpy()
    columns = [column for _, column in table[known].items()]
    count = sum(1 if _is_number(x) else x.nunique() - 1 for x in columns)
    if _LEAST_SAMPLES_A_TERM * (count + 1) > known.sum():
        raise ValueError(
            Note(
                "{name} has {count:,} terms, too many for the {n:,} samples that have them all. "
                "Name the few columns that matter, with few gaps.",
                name=_NAME,
                count=count,
                n=known.sum(),
            )
        )
    if not known.all():
        warn(
            "{count:,} samples have a gap in {name}, and do not count in the columns' importance.",
            count=(~known).sum(),
            name=_NAME,
        )
    terms = np.hstack([_terms(column, curved=True) for column in columns])
    if _SAMPLES_A_TERM * terms.shape[1] > len(terms):
        terms = np.hstack([_terms(column, curved=False) for column in columns])
    basis = np.full((len(views), terms.shape[1] + 1), np.nan)
    basis[known] = np.column_stack([np.ones(len(terms)), terms])
    return basis, names or []


def _is_number(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and column.nunique() > 2


def _terms(column: pd.Series, curved: bool) -> Array:
    if not _is_number(column):
        return pd.get_dummies(column, drop_first=True).to_numpy(float)
    values = column.to_numpy(float)[:, None]
    knots = np.unique(np.quantile(values, np.linspace(0, 1, _KNOTS)))[:, None]
    if curved:
        return SplineTransformer(knots=knots, include_bias=False).fit_transform(values)
    return (values - values.mean()) / values.std()
