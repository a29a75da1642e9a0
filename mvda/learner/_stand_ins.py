"""The rows that stand for the training data in a fitted model: as landmarks, and for a new site."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mvda._stored import stored
from mvda._types import Array, Matrix
from mvda.data import Schema, Table, Views


@stored("KeptRows")
@dataclass
class KeptRows:
    """Rows of one view in their own units, stored once for all who refer to them by number."""

    values: Matrix
    #: Rising.
    numbers: Array

    def take(self, numbers: Array) -> Matrix:
        if np.array_equal(numbers, self.numbers):
            return self.values
        return self.values[self.numbers.searchsorted(numbers)]

    def keep_only(self, numbers: Array) -> None:
        """Drop all other rows."""
        numbers = np.unique(numbers)
        self.values, self.numbers = self.take(numbers), numbers


@stored("StandIns")
@dataclass(frozen=True)
class StandIns:
    """Rows like those of training, each with a target. They need not be the held-out rows."""

    #: For each view of features, where its rows are, under these `numbers`.
    kept: dict[str, KeptRows]
    numbers: Array
    view_names: list[str]
    observed: Array
    #: In the plain form of their kind.
    y: Array
    weights: Array
    groups: Array
    sites: Array | None
    #: Whether they are training samples themselves.
    are_samples: bool

    @property
    def values(self) -> dict[str, Matrix]:
        """For each view of features, the values of the rows that have it."""
        return {name: self.kept[name].take(numbers) for name, numbers in self.kept_numbers()}

    def kept_numbers(self) -> Iterator[tuple[str, Array]]:
        """Each view of features, with the numbers of the rows that have it."""
        for name, seen in zip(self.view_names, self.observed.T, strict=True):
            if name in self.kept:
                yield name, self.numbers[seen]

    def views(self, schema: Schema) -> Views:
        """The rows as the model matches them, without precomputed views. Some may have no view."""
        seen: Mapping[str, Array] = dict(zip(self.view_names, self.observed.T, strict=True))
        tables = {}
        for name, values in self.values.items():
            coding, columns = schema[name].coding, schema[name].columns
            columns = (
                coding.coded_columns if coding else None if columns is None else pd.Index(columns)
            )
            table = Table(values, columns, coding=coding)
            tables[name] = table.spread(np.flatnonzero(seen[name]), len(self.y))
        return Views.from_tables(tables, pd.RangeIndex(len(self.y)), False)
