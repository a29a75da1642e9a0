"""Axes to draw on, and users' names as labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mvda.data._messages import import_extra, listed

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#999999"


def axes(ax: Any, width: float = 6, height: float = 4, columns: int = 1) -> Any:
    """`ax`, or new axes of this size in inches."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(1, columns, figsize=(width, height), layout="constrained")[1]


def literal(text: Any) -> str:
    """Text that matplotlib shows as it is, where it would take dollars for a formula."""
    return str(text).replace("$", r"\$")


def name_rows(ax: Any, names: Iterable[Any]) -> None:
    """Name the rows 0, 1, 2 and so on, from the top down."""
    labels = [literal(name) for name in names]
    ax.set_yticks(np.arange(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def height_for(n_rows: int) -> float:
    return min(1.6 + 0.4 * n_rows, 20)


def require_columns(frame: Any, columns: Iterable[str], maker: str) -> None:
    given = frame.columns if isinstance(frame, pd.DataFrame) else ()
    if absent := [column for column in columns if column not in given]:
        raise ValueError(f"This plots the result of {maker}, with the columns {listed(absent)}.")
