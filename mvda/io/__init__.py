"""Reading views and labels from files. Import these from `mvda`."""

from mvda.io._anndata import merged_labels
from mvda.io._archives import ARCHIVES
from mvda.io._cells import guarded
from mvda.io._matching import warn_of_near_ids
from mvda.io._options import Column, Options, several
from mvda.io._read import (
    Reading,
    all_labels,
    known_labels,
    read_labels,
    read_named,
    read_views,
    view_name,
)
from mvda.io._view import NoSuchColumn

__all__ = [
    "ARCHIVES",
    "Column",
    "NoSuchColumn",
    "Options",
    "Reading",
    "all_labels",
    "guarded",
    "known_labels",
    "merged_labels",
    "read_labels",
    "read_named",
    "read_views",
    "several",
    "view_name",
    "warn_of_near_ids",
]
