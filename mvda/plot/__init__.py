"""Plots of data, models and reports. Each draws on `ax`, or on a new figure, and returns it.

They need matplotlib, which the `plot` extra installs.
"""

from mvda.plot._domains import alignment, shift_report
from mvda.plot._scores import missing_rate, view_importance
from mvda.plot._views import missing_pattern, reconstruction, view_interactions

__all__ = [
    "alignment",
    "missing_pattern",
    "missing_rate",
    "reconstruction",
    "shift_report",
    "view_importance",
    "view_interactions",
]
