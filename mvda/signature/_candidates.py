"""All columns that a signature may choose from, as one standardised matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mvda._types import Array
from mvda.data import Views
from mvda.kernels import block_rows, dense, row_blocks
from mvda.signature._ranges import ColumnRanges
from mvda.statistics import Moments


@dataclass
class CandidateColumns:
    """The coded columns of all views, side by side.

    The user's columns are numbered through all views too. Those numbers are the *sources*: the
    indicators of a column of categories share one.
    """

    #: Standardised deviations, in single precision; 0 for a gap or a missing view.
    Z: Array
    #: Whether each cell of it has a value.
    is_known: Array
    #: For each coded column: its range, what standardised its deviations, and its source.
    ranges: ColumnRanges
    factors: Array
    sources: Array
    #: For each source, its view's position and its own position in that view.
    views: Array
    positions: Array

    @classmethod
    def of(cls, views: Views, weights: Array) -> Self:
        Z, is_known = np.zeros(views.shape, np.float32), np.zeros(views.shape, bool)
        parts, start = [], 0
        for name in views.names:
            rows, values = views.observed_rows(name)
            for columns in row_blocks(values.shape[1], block_rows(32 * len(rows))):
                block = np.ascontiguousarray(dense(values[:, columns]), float)
                ranges = ColumnRanges.of(block, weights[rows])
                deviations = ranges.deviations(block)
                factors = Moments.of(deviations + 0 * block, weights[rows]).inverse_std
                factors *= np.fmin.reduce(block) < np.fmax.reduce(block)
                place = slice(start, start := start + len(factors))
                Z[rows, place], is_known[rows, place] = deviations * factors, ~np.isnan(block)
                parts.append([ranges.low, ranges.high, ranges.centre, factors])
        low, high, centre, factors = np.hstack(parts)
        index = source_index(views)
        starts = np.flatnonzero(index["position"] == 0)
        own = (table.sources for table in views.tables.values())
        sources = np.concatenate([a + b for a, b in zip(starts, own, strict=True)])
        ranges = ColumnRanges(low, high, centre)
        return cls(Z, is_known, ranges, factors, sources, *index.to_numpy().T)

    def coded(self, sources: Array | int) -> Array:
        """Return the positions in `Z` of these sources' columns, in order."""
        return np.flatnonzero(np.isin(self.sources, sources))

    def ranges_of(self, coded: Array) -> ColumnRanges:
        """Return the ranges of these columns of `Z`."""
        return ColumnRanges(*(values[coded] for values in vars(self.ranges).values()))


def source_index(views: Views) -> pd.DataFrame:
    """Return each source's `view` and `position` as numbers, indexed by (view, column)."""
    tables = {
        name: pd.DataFrame({"view": v, "position": range(len(columns))}, columns.astype(object))
        for v, name in enumerate(views.names)
        for columns in [views.table(name).source_columns.to_flat_index()]
    }
    return pd.concat(tables, names=["view", "column"])
