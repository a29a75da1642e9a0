"""Reading labels that only some samples have."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mvda._types import Array, PerSample
from mvda.data._join import check_ids, in_level_order
from mvda.data._labels import per_sample
from mvda.data._views import Views
from mvda.messages import listed, warn


def known_labels(views: Views, y: PerSample) -> tuple[Array, Array]:
    """The positions of the samples that have a label, rising, and those labels as objects.

    `y` has an entry for each sample, with NaN or None where it is unknown, or is indexed by the
    ids of some samples. A row of several targets counts only if all are known.
    """
    y = pd.Series(y) if isinstance(y, Mapping) else y
    by_id = isinstance(y, pd.Series | pd.DataFrame)
    values = np.asarray(y, dtype=object)
    if values.ndim not in (1, 2) or not (by_id or len(values) == len(views)):
        raise ValueError(
            f"X has {len(views)} samples, but the labels have the shape {values.shape}. Pass a "
            "Series indexed by id, or one label for each sample with NaN or None where unknown."
        )
    # NumPy writes a NaN among strings as "nan".
    blank = pd.DataFrame(values).pipe(lambda cells: cells.isna() | cells.isin(["", "nan"]))
    known = ~blank.to_numpy().any(axis=1)
    if (partly := ~known & ~blank.to_numpy().all(axis=1)).any():
        warn(
            "{count} samples have only some of their targets, and count as unlabelled.",
            count=partly.sum(),
        )
    rows = _positions(views, y.index, known) if by_id else np.arange(len(views))
    used = np.flatnonzero(known & (rows >= 0))
    used = used[np.argsort(rows[used])]
    return rows[used], values[used]


def _positions(views: Views, index: pd.Index, known: Array) -> Array:
    """Where the sample of each label is, or -1."""
    if len(index) == len(views) and (not views.has_ids or index.equals(views.ids)):
        return np.argsort(per_sample(views, pd.Series(np.arange(len(index)), index)))
    if index.equals(pd.RangeIndex(len(views))) and views.ids.dtype.kind not in "iu":
        return np.arange(len(views))
    check_ids("The labels' index", index)
    check_ids("X's index", views.ids)
    rows = views.ids.get_indexer(in_level_order(index, views.ids))
    if (strangers := known & (rows < 0)).any():
        message = (
            f"The labels of {listed(index[strangers])} belong to no sample of X, whose ids are "
            f"{listed(views.ids, 3)}."
        )
        if strangers.sum() == known.sum():
            raise ValueError(f"{message} Check the ids' type and spelling.")
        warn("{message} They are left out.", message=message)
    return rows
