"""Several views of the same samples: the container and its validation."""

from mvda.data._read import read_labels, read_views
from mvda.data._table import Precomputed
from mvda.data._views import Views

__all__ = ["Precomputed", "Views", "read_labels", "read_views"]
