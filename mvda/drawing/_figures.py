"""Figures as text that a page can hold."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import Any

_STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    # The browser sets the text, with fonts for every script.
    "svg.fonttype": "none",
    # The same figure gives the same bytes.
    "svg.hashsalt": "mvda",
}


def svg_address(draw: Callable[[Any], Any], size: tuple[float, float]) -> str | None:
    """A `data:` address of what `draw` puts on new axes, or None without matplotlib.

    The user's style and pyplot's open figures are neither used nor changed.
    """
    try:
        from matplotlib import style
        from matplotlib.figure import Figure
    except ImportError:
        return None
    svg = BytesIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(size, layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
