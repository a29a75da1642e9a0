"""Patterns of views: which samples have which."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_

import numpy as np

from mvda._types import Array
from mvda.data._views import Views


def patterns(observed: Array) -> Iterator[tuple[Array, Array]]:
    """Each distinct row of `observed`, with the positions at which it occurs."""
    order = np.lexsort(observed.T)
    changes = (observed[order[1:]] != observed[order[:-1]]).any(axis=1)
    for rows in np.split(order, np.flatnonzero(changes) + 1) if len(order) else ():
        yield observed[rows[0]], rows


def rows_with(views: Views, names: Sequence[str]) -> Array:
    """The positions of the samples that have all these views."""
    return reduce(and_, (views.table(name).observed for name in names)).nonzero()[0]
