"""Wild cells in views of any size, found and bounded without copying the views."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from mvda._types import Array, Matrix
from mvda.data import Views, draw_sample, fetch, float_type, is_dask, sum_blocks
from mvda.landmarks import input_bytes
from mvda.statistics import Fences, WildCells, fit_fences, tame

#: The usual range of each column is found among so many rows, or fewer wide ones.
_ROWS, _CELLS = 2000, 2**23


def sampled_fences(views: Views) -> dict[str, Fences]:
    """The usual range of each column, from a sample of each view's rows."""
    widest = max(table.width for table in views.tables.values())
    size = int(np.clip(_CELLS // widest, 200, _ROWS))
    return fit_fences(fetch(views, draw_sample(views, size, 0).rows)[0])


def wild_cells(views: Views, fences: dict[str, Fences], far_rows: bool) -> WildCells:
    """The cells to warn of, found in one pass."""
    function = partial(_block_wild_cells, fences, far_rows)
    return sum_blocks(function, views, row_bytes=input_bytes(views))


def _block_wild_cells(fences: dict[str, Fences], far_rows: bool, views: Views) -> WildCells:
    return tame(views, fences, far_rows)[1]


def tamed(views: Views, fences: dict[str, Fences]) -> Views:
    """Training views whose rows, when taken, have wild cells at the edge of the usual range.

    Read them with `sum_blocks` and `fetch` only.
    """
    tables = dict(views.tables)
    for name, fence in fences.items():
        values = views[name]
        if is_dask(values):
            values = values.astype(float_type(values)).rechunk({1: -1})
            meta = np.empty((0, 0), values.dtype)
            values = values.map_blocks(partial(_tamed_rows, fence), meta=meta)
        else:
            values = _tamed_rows(fence, values) if issparse(values) else _TamedArray(values, fence)
        tables[name] = replace(tables[name], values=values)
    return views.with_tables(tables)


def _tamed_rows(fences: Fences, rows: Matrix) -> Matrix:
    return fences.at_edge(rows, *fences.wild(rows, far_rows=False))


class _TamedArray:
    """An array, perhaps on disk, that tames its rows as they are taken."""

    def __init__(self, values: Array, fences: Fences) -> None:
        self.values, self.fences = values, fences
        self.shape, self.dtype = values.shape, values.dtype

    def __getitem__(self, rows: Any) -> Array:
        return _tamed_rows(self.fences, self.values[rows])
