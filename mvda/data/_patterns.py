"""Patterns of views: which samples have which."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_

import numpy as np

from mvda._types import Array
from mvda.data._views import Views
from mvda.messages import listed


def patterns(observed: Array) -> Iterator[tuple[Array, Array]]:
    """Each distinct row of `observed`, with the positions at which it occurs."""
    order = np.lexsort(observed.T)
    changes = (observed[order[1:]] != observed[order[:-1]]).any(axis=1)
    for rows in np.split(order, np.flatnonzero(changes) + 1) if len(order) else ():
        yield observed[rows[0]], rows


def rows_with(views: Views, names: Sequence[str]) -> Array:
    """The positions of the samples that have all these views."""
    return reduce(and_, (views.table(name).observed for name in names)).nonzero()[0]


def view_pattern(names: Sequence[str], chosen: str | Sequence[str] | None) -> Array:
    """Return which of the views `names` a user has `chosen`: one, several, or with None all."""
    wanted = list(names if chosen is None else [chosen] if isinstance(chosen, str) else chosen)
    if unknown := [name for name in wanted if name not in names]:
        raise ValueError(f"No view {listed(unknown)}; the views are {listed(names, 20)}.")
    return np.array([name in wanted for name in names])
