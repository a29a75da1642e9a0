"""A summary of the training rows by which a batch of them is recognised, but no single one.

It is a count sketch (Charikar, Chen and Farach-Colton 2002): each row adds 1 or -1 to one of a few
counters, which it shares with about four others. So its own counter leans its way by half a
standard deviation. That says next to nothing of one row, and adds up over many.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from mvda._stored import stored
from mvda._types import Array, Matrix
from mvda.data import Views

#: A small study gets more counters, up to one a row, or not even all its rows would be recognised.
_ROWS_EACH, _LEAST_COUNTERS = 4, 48
#: In standard deviations: a false alarm in 30,000 batches.
_THRESHOLD = 4
#: A view identifies its rows if a new row equals an old one with less than this chance.
_MOST_CHANCE = 0.2
#: A dense row is known by this many of its columns.
_COLUMNS = 256


@stored("Sketch")
@dataclass(frozen=True)
class Sketch:
    """The counters, to which each row has added once for each of the sets of views."""

    counters: Array
    #: Each view that identifies its rows, since others may be left out; or else all together.
    sets: list[list[str]]
    #: For each set, an upper estimate of the chance that a new row equals a counted one.
    chances: list[float]

    @classmethod
    def of(cls, views: Views, names: Sequence[str]) -> Self:
        """Return the sketch of these views of features."""
        found = [([name], *_unique_rows(views, [name])) for name in names]
        if not (found := [x for x in found if x[2] < _MOST_CHANCE]) and names:
            found = [(list(names), *_unique_rows(views, names))]
        counters = np.zeros(
            max(len(views) // _ROWS_EACH, min(len(views), _LEAST_COUNTERS)), np.int32
        )
        for _, hashes, _ in found:
            np.add.at(counters, *_places_and_signs(hashes, len(counters)))
        return cls(counters, [x[0] for x in found], [x[2] for x in found])

    def recognises(self, views: Views) -> bool:
        """Return whether more of these rows were counted than chance explains."""
        own, by_chance = np.zeros(len(self.counters)), 0.0
        for names, chance in zip(self.sets, self.chances, strict=True):
            hashes = np.unique(_hashes(views, names))
            np.add.at(own, *_places_and_signs(hashes, len(own)))
            by_chance += chance * len(hashes)
        spread = np.linalg.norm(own) * np.sqrt(np.mean(self.counters**2.0))
        return bool(own @ self.counters - by_chance > _THRESHOLD * spread)


def _unique_rows(views: Views, names: Sequence[str]) -> tuple[Array, float]:
    """Return the hashes that occur once, and the chance that a new row has one of them.

    By Good and Turing that is 2 × (rows that occur twice) / rows. Where most rows recur it is 1.
    """
    hashes, counts = np.unique(_hashes(views, names), return_counts=True)
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    return hashes[counts == 1], 2 * (twice + 0.5) / counts.sum() if once else 1.0


def _hashes(views: Views, names: Sequence[str]) -> Array:
    """Return a number that equal rows share, for each row with any of these views."""
    hashes = np.zeros(len(views), np.uint64)
    for name in names:
        rows, values = views.observed_rows(name)
        hashes[rows] += pd.util.hash_array(
            _row_sums(values) + pd.util.hash_array(np.array([name], object))
        )
    return hashes[views.select(*names).observed.any(axis=1)]


def _row_sums(values: Matrix) -> Array:
    """Return the sum of each row's bits, with a factor for each column.

    Single precision lets a row be recognised after a trip through a text file.
    """
    columns = slice(None, None, -(-values.shape[1] // _COLUMNS))
    cells = csr_array(
        values if issparse(values) else np.nan_to_num(values[:, columns]), dtype=float
    )
    with np.errstate(over="ignore"):
        bits = cells.data.astype(np.float32).view(np.uint32).astype(np.uint64)
    factors = pd.util.hash_array(np.arange(1, cells.shape[1] + 1))
    return csr_array((bits, cells.indices, cells.indptr), cells.shape) @ factors


def _places_and_signs(hashes: Array, count: int) -> tuple[Array, Array]:
    return ((hashes >> 1) % count).astype(int), (hashes % 2).astype(int) * 2 - 1
