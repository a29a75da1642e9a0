"""Nodes for the values of Python, pandas and SciPy that skops would refuse, or would change."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mvda.messages import Note
from mvda.persistence._tree import TAG, Node

_FAMILIES = stats.rv_continuous, stats.rv_discrete


def as_node(value: Any) -> Node | None:
    """The node of such a value, with its parts not yet converted; None for any other value."""
    # skops turns keys into text and back, which makes the label False into True.
    if type(value) is dict and (TAG in value or any(type(key) is not str for key in value)):
        return {TAG: "dict", "items": list(value.items())}
    if isinstance(value, Note):
        return {TAG: "Note", "text": "".join(value)}
    if isinstance(getattr(value, "dist", None), _FAMILIES):
        name = value.dist.name
        if type(value.dist) is type(vars(stats).get(name)):  # else it is a user's own
            return {TAG: "distribution", "name": name, "args": value.args, "kwds": value.kwds}
    if isinstance(value, range):
        return {TAG: "range", "items": [value.start, value.stop, value.step]}
    if type(value) in (date, datetime, pd.Timestamp):
        return {TAG: type(value).__name__, "text": value.isoformat()}
    if isinstance(value, pd.Index):
        return {TAG: "Index", "items": value.tolist(), "names": list(value.names)}
    if isinstance(value, pd.Series):
        return {TAG: "Series", "index": value.index, "name": value.name} | _cells(value)
    if isinstance(value, pd.DataFrame):
        cells = [_cells(column) for _, column in value.items()]
        return {TAG: "DataFrame", "index": value.index, "columns": value.columns, "cells": cells}
    return None


def _cells(column: pd.Series) -> Node:
    """A column as a NumPy array or a list, with what it takes to restore its dtype."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        dtype = {"categories": column.cat.categories, "ordered": bool(column.cat.ordered)}
        return {"values": column.cat.codes.to_numpy(), "dtype": dtype}
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return {"values": column.to_numpy(), "dtype": str(column.dtype)}
    values = [None if value is pd.NA or value is pd.NaT else value for value in column.tolist()]
    return {"values": values, "dtype": str(column.dtype)}


def _series(parts: Node, index: pd.Index) -> pd.Series:
    if isinstance(parts["dtype"], dict):
        return pd.Series(pd.Categorical.from_codes(parts["values"], **parts["dtype"]), index)
    return pd.Series(parts["values"], index, parts["dtype"])


def _frame(parts: Node) -> pd.DataFrame:
    rows = pd.RangeIndex(len(parts["index"]))
    frame = pd.DataFrame({j: _series(cells, rows) for j, cells in enumerate(parts["cells"])}, rows)
    return frame.set_axis(parts["index"]).set_axis(parts["columns"], axis=1)


def _index(parts: Node) -> pd.Index:
    if len(parts["names"]) > 1:
        return pd.MultiIndex.from_tuples(parts["items"], names=parts["names"])
    return pd.Index(parts["items"], name=parts["names"][0], tupleize_cols=False)


def _distribution(parts: Node) -> Any:
    """One of SciPy's named distributions, as a randomised search holds them."""
    if not isinstance(family := getattr(stats, parts["name"], None), _FAMILIES):
        raise ValueError(f"SciPy has no distribution {parts['name']!r}.")
    return family(*parts["args"], **parts["kwds"])


#: By the name of a node, how its value is made from its converted parts.
BUILDERS: dict[str, Callable[[Node], Any]] = {
    "dict": lambda parts: dict(parts["items"]),
    "Note": lambda parts: Note.of(parts["text"]),
    "distribution": _distribution,
    "range": lambda parts: range(*parts["items"]),
    "date": lambda parts: date.fromisoformat(parts["text"]),
    "datetime": lambda parts: datetime.fromisoformat(parts["text"]),
    "Timestamp": lambda parts: pd.Timestamp(parts["text"]),
    "Index": _index,
    "Series": lambda parts: _series(parts, parts["index"]).rename(parts["name"]),
    "DataFrame": _frame,
}
