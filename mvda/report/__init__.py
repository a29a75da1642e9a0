"""Self-contained HTML pages to hand over. Their figures need matplotlib, of the `plot` extra.

A result's `to_html` writes its page as it is. To add to one, get its `Page` from here.
"""

from mvda.drawing import Page
from mvda.inspection import evaluation_page
from mvda.multiview import clusters_page, factors_page
from mvda.shift import shift_page
from mvda.signature import signature_page

__all__ = [
    "Page",
    "clusters_page",
    "evaluation_page",
    "factors_page",
    "shift_page",
    "signature_page",
]
