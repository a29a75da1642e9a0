"""What would flatter any model's held-out scores: repeated samples, and leaks of the target."""

import warnings
from contextlib import suppress

from mvda._types import Array
from mvda.data import Table, Views, encoded, id_order
from mvda.messages import Note, Option, warn
from mvda.statistics import near_copies, shared_view_groups
from mvda.targets import TargetKind

#: The search for near copies is quadratic. With this many samples it takes some seconds.
_MOST_COMPARED = 20_000
#: A smaller share of repeats cannot raise an accuracy by more than a point or two.
_LEAST_SHARE = 0.01
_REMEDY = Note("pass {groups}", groups=Option("groups"))


def searchable(views: Views) -> Views | None:
    """Return the views of features as numbers, without any of free text; None if none is left."""
    tables: dict[str, Table] = {}
    for name, table in views.tables.items():
        if table.kind == "features":
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                tables |= encoded(views.select(name)).tables
    return views.with_tables(tables) if tables else None


def repeated_samples(views: Views, target: TargetKind, y: Array) -> Array | None:
    """Return a group for each sample, with a warning, if some repeat others in a view or in all."""
    groups = shared_view_groups(views, _REMEDY, _LEAST_SHARE)
    if groups is not None or len(views) > _MOST_COMPARED:
        return groups
    order = id_order(views)
    first = near_copies(views[order], target.encode(y[order]), target.class_codes(y) is not None)
    if first is None:
        return None
    warn(
        "{share:.0%} of the samples nearly repeat another one, as replicates do. Such samples "
        "count as one group. To decide that yourself, {remedy}.",
        share=1 - len(set(first)) / len(first),
        remedy=_REMEDY,
    )
    return first[order.argsort()]
