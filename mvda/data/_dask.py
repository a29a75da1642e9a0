"""Turn a function on `Views` in memory into tasks on the partitions of lazy ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mvda._types import Array
from mvda.data._messages import import_extra
from mvda.data._table import Table, as_table, is_dask, scanned
from mvda.data._views import Views

_FAN_IN = 4


def gather(tables: dict[str, Table], ids: pd.Index) -> dict[str, Table]:
    """The tables in memory, checked as any others."""
    lazy = {name: table.values for name, table in tables.items() if is_dask(table.values)}
    return _filled(tables, import_extra("dask", "dask").compute(lazy)[0], ids)


def reduce_partitions(
    function: Callable[..., Any],
    combine: Callable[[Any, Any], Any],
    views: Views,
    aligned: Sequence[Any],
) -> Any:
    """Combine `function(partition, *aligned)` in a tree, so that only its root is sent back."""
    dask = import_extra("dask", "dask")
    results = [task for task, _ in _tasks(function, views, aligned)]
    while len(results) > 1:
        groups = (results[i : i + _FAN_IN] for i in range(0, len(results), _FAN_IN))
        results = [dask.delayed(reduce)(combine, group) for group in groups]
    return results[0].compute()


def map_partitions(function: Callable[[Views], Array], views: Views) -> Any:
    """A Dask array of `function(partition)`, stacked."""
    array = import_extra("dask.array", "dask")
    template = function(views[:0].compute())
    return array.concatenate(
        [
            array.from_delayed(task, (n_rows, *template.shape[1:]), template.dtype)
            for task, n_rows in _tasks(function, views, ())
        ]
    )


def _filled(tables: dict[str, Table], values: dict[str, Any], ids: pd.Index) -> dict[str, Table]:
    return tables | {
        name: scanned(name, replace(tables[name], values=as_table(name, x)[0].values), ids)
        for name, x in values.items()
    }


def _tasks(
    function: Callable[..., Any], views: Views, aligned: Sequence[Any]
) -> list[tuple[Any, int]]:
    """A delayed call for each partition, with its length. The finest chunking is used for all."""
    delayed = import_extra("dask", "dask").delayed
    lazy = {name: t.values for name, t in views._tables.items() if is_dask(t.values)}
    lengths = max((x.chunks[0] for x in lazy.values()), key=len)
    blocks = [slice(*edges) for edges in pairwise(np.cumsum([0, *lengths]).tolist())]

    def pieces(x: Any) -> Sequence[Any]:
        if is_dask(x):
            return x.rechunk((lengths, *x.shape[1:])).to_delayed().ravel()
        return [None if x is None else x[rows] for rows in blocks]

    values, extras = {name: pieces(x) for name, x in lazy.items()}, [pieces(x) for x in aligned]
    shared = delayed(function, traverse=False)  # a model is put in the graph once
    tasks = []
    for i, rows in enumerate(blocks):
        shell = {
            name: replace(table, values=None) if name in lazy else table.take(rows)
            for name, table in views._tables.items()
        }
        arguments = (
            Views._of(shell, views.ids[rows], views._has_ids),
            {k: x[i] for k, x in values.items()},
        )
        tasks.append((delayed(_call)(shared, *arguments, *(x[i] for x in extras)), lengths[i]))
    return tasks


def _call(function: Callable[..., Any], shell: Views, values: dict[str, Any], *aligned: Any) -> Any:
    views = shell._with(_filled(shell._tables, values, shell.ids))
    views._refuse_empty_samples()
    return function(views, *aligned)
