"""Finding a column that gives the target away, such as the label left in its sheet."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from mvda._types import Array
from mvda.data._sample import sample_rows
from mvda.data._table import Table, is_dask
from mvda.data._views import Views
from mvda.messages import listed, warn

#: All columns are tried on the first so many rows, and those that pass on the rest.
_SCREEN_ROWS, _ROWS = 64, 1000
_MIN_ROWS = 20
_MOST_SUSPECTS = 200
#: A copy may split the classes into this many more values, as grades of a disease do.
_MORE_VALUES = 8
#: How often chance alone may raise the warning.
_FALSE_ALARMS = 1e-6
#: Rounding leaves a copy of a numeric target at least this correlated with it.
_CORRELATION = 0.9999


def warn_of_leaks(views: Views, targets: Any, *, classes: bool) -> None:
    """Warn of columns that copy `targets`: class codes, or one or more columns of numbers.

    A column copies the classes if it has few values, each of which occurs in one class only. A
    measurement that merely separates them is not reported. Sparse, precomputed and Dask views
    are not searched.
    """
    names = [
        name
        for name, table in views.tables.items()
        if table.kind == "features" and isinstance(table.values, np.ndarray)
    ]
    if not names or is_dask(targets):
        return
    rng = np.random.RandomState(0)
    rows = rng.permutation(sample_rows(len(views), _ROWS, rng))
    targets, width = targets[rows], sum(views.table(name).width for name in names)
    for name in names:
        table = views.table(name)
        seen = table.observed[rows]
        found = (
            _copies_of_classes(table, rows[seen], targets[seen], width)
            if classes
            else _copies_of_numbers(table, rows[seen], targets[seen])
        )
        # If all of several columns do, the rows are copies of a few samples.
        if 0 < len(found) < max(3, len(table.source_columns)):
            warn(
                "Column {column} of view {view!r} gives the target away. Drop it, unless "
                "it will be known for new samples too.",
                column=listed(table.source_columns[found]),
                view=name,
            )


def _copies_of_classes(table: Table, rows: Array, codes: Array, n_columns: int) -> list[int]:
    """The positions of the user's columns whose few values each occur in one class only."""
    if len(rows) < _MIN_ROWS:
        return []
    most_values = len(np.unique(codes)) + _MORE_VALUES
    screen = table.values[rows[:_SCREEN_ROWS]].T
    order = np.argsort(screen, axis=1)
    screen, classes = np.take_along_axis(screen, order, axis=1), codes[order]
    mixed = ((screen[:, 1:] == screen[:, :-1]) & (classes[:, 1:] != classes[:, :-1])).any(axis=1)
    suspect = ~mixed & ((screen[:, 1:] > screen[:, :-1]).sum(axis=1) < most_values)
    sources, found = table.sources, []
    suspect |= np.bincount(sources)[sources] > 1  # one indicator says little of its column
    for source in np.unique(sources[suspect])[:_MOST_SUSPECTS]:
        cells = table.values[np.ix_(rows, np.flatnonzero(sources == source))]
        known = ~np.isnan(cells).any(axis=1)
        values = cells[known, 0] if cells.shape[1] == 1 else cells[known].argmax(axis=1)
        n_values, counts = len(np.unique(values)), np.unique(codes[known], return_counts=True)[1]
        n_pairs = len(set(zip(values.tolist(), codes[known].tolist(), strict=True)))
        if 1 < n_pairs == n_values <= most_values:
            # The ways to give each value a class, over the ways to shuffle the labels.
            shuffles = gammaln(counts.sum() + 1) - gammaln(counts + 1).sum()
            if n_values * np.log(len(counts)) - shuffles < np.log(_FALSE_ALARMS / n_columns):
                found.append(source)
    return found


def _copies_of_numbers(table: Table, rows: Array, targets: Array) -> list[int]:
    """The positions of the user's columns that are a target, in any units."""
    found: set[int] = set()
    for target in targets.reshape(len(rows), -1).T[:20] if len(rows) >= _MIN_ROWS else ():
        screen = _correlations(table.values[rows[:_SCREEN_ROWS]], target[:_SCREEN_ROWS])
        columns = np.flatnonzero(screen > _CORRELATION)[:_MOST_SUSPECTS]
        cells = table.values[np.ix_(rows, columns)].astype(float)
        # One extreme sample is enough for a correlation, so many must differ from the median.
        varied = (np.abs(cells - np.nanmedian(cells, axis=0)) > 0).sum(axis=0) >= _MIN_ROWS / 2
        copies = varied & (_correlations(cells, target) > _CORRELATION)
        found.update(table.sources[columns[copies]])
    return sorted(found)


def _correlations(cells: Array, target: Array) -> Array:
    """The absolute correlation of each column with the target, over its known cells."""
    known = ~np.isnan(cells)
    counts = np.maximum(known.sum(axis=0), 1)
    with np.errstate(all="ignore"):
        x, y = (np.where(known, z, 0.0) for z in (cells, target[:, None]))
        x, y = ((z - z.sum(axis=0) / counts) * known for z in (x, y))
        return np.abs((x * y).sum(axis=0)) / np.sqrt((x**2).sum(axis=0) * (y**2).sum(axis=0))
