"""A few columns of a view of counts, which mean nothing without their sample's total.

The default model thins each sample by a draw that depends on its whole row. A signature is fitted
on those draws too, so that depth is no evidence. But it predicts from the count that a cell expects
to keep, which needs only the total and can be worked by hand.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from mvda._types import Array
from mvda.data import Table, ViewSchema, as_names, with_count_columns
from mvda.messages import listed, warn

#: The column in which new data may give each sample's total, in the place of all other columns.
TOTAL = "(total)"


def with_absent_columns(table: Table, fitted: ViewSchema, names: pd.Index) -> Table:
    """Return a whole table of counts with zeros for those of the `names` that it leaves out."""
    if fitted.columns is None or table.columns is None or not _is_whole_view(table, fitted):
        return table
    given = as_names(table.columns) or []
    absent = pd.Index(as_names(names)).difference(given)
    return table if absent.empty else with_count_columns("", table, [*given, *absent])


def logs_at_depth(
    name: str, table: Table, fitted: ViewSchema, counts: Array, ids: pd.Index
) -> Array:
    """Return log(1 + count × depth / total) for some `counts` of a table; NaN if it is shallow."""
    coding: Any = fitted.coding
    totals, thinning = _totals(name, table, fitted), coding.thinning
    if (wrong := (counts < 0).any(axis=1) | (np.nansum(counts, axis=1) > totals * 1.001)).any():
        raise ValueError(
            f"View {name!r} holds counts, but in samples {listed(ids[wrong])} they are negative or "
            "add up to more than the total. Give the raw counts."
        )
    if thinning.whole and (counts % 1 > 0).any():
        warn(
            "View {view!r} held raw counts in training, but now has fractions. If these are "
            "logarithms or shares, the results are wrong: give the raw counts.",
            view=name,
        )
    is_deep = totals >= thinning.least_total
    if (lost := table.observed & ~is_deep).any():
        warn(
            "View {view!r} has no total, or one under {least:,.0f}, in samples {ids}. It counts as "
            "missing there.",
            view=name,
            least=np.ceil(thinning.least_total),
            ids=listed(ids[lost]),
        )
    return np.log1p(counts * thinning.depth / np.where(is_deep, totals, np.nan)[:, None])


def counts_note(name: str, fitted: ViewSchema) -> str:
    """Return the sentence that says how a view's counts enter an equation."""
    coding: Any = fitted.coding
    return (
        f"A value of {name!r} is ln(1 + count × {coding.thinning.depth:.7g} / total), where the "
        f"total is the sample's over all {fitted.width:,} columns of the view."
    )


def _is_whole_view(table: Table, fitted: ViewSchema) -> bool:
    """Return whether a table has most columns of training. It may leave out those that are zero."""
    if table.columns is None or fitted.columns is None:
        return table.width == fitted.width
    names = pd.Index(as_names(table.columns))
    return TOTAL not in names and names.isin(fitted.columns).sum() > fitted.width / 2


def _totals(name: str, table: Table, fitted: ViewSchema) -> Array:
    names = pd.Index(as_names(table.columns) or [])
    if TOTAL in names:
        counted = names == TOTAL
    elif _is_whole_view(table, fitted):
        counted = names.isin(fitted.columns) if len(names) and fitted.columns else slice(None)
    else:
        raise ValueError(
            f"View {name!r} holds counts, which the signature divides by each sample's total over "
            f"all {fitted.width:,} columns. Pass the whole view, or add the column {TOTAL!r}."
        )
    values = table.values[:, counted]
    return values.sum(axis=1, dtype=float) if issparse(values) else np.nansum(values, 1, float)
