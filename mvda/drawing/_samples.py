"""Samples as points, coloured by numbers or categories."""

from typing import Any

import numpy as np
import pandas as pd

from mvda._extras import import_extra
from mvda._types import Array
from mvda.drawing._axes import BLUE, COLOURS, axes, literal, short_names

_MOST_CATEGORIES = 24
_MARKS = "o^s"


def sample_points(points: pd.DataFrame, values: pd.Series | None, ax: Any = None) -> Any:
    """Draw the rows of two columns, coloured by the floats or categories of the same rows."""
    ax = axes(ax, 6, 4.5)
    style = {"s": np.clip(6000 / len(points), 6, 30), "linewidths": 0, "rasterized": True}
    if values is None:
        ax.scatter(*points.to_numpy().T, color=BLUE, **style)
    else:
        _scatter_coloured(ax, points.to_numpy(), values, style)
    ax.set(xlabel=literal(points.columns[0]), ylabel=literal(points.columns[1]))
    return ax


def _scatter_coloured(ax: Any, points: Array, values: pd.Series, style: dict[str, Any]) -> None:
    title, unknown = literal("" if values.name is None else values.name), values.isna().to_numpy()
    if unknown.any():
        ax.scatter(*points[unknown].T, color="#dddddd", **style)
    if values.dtype.kind == "f":
        dots = ax.scatter(*points[~unknown].T, c=values[~unknown], **style)
        ax.figure.colorbar(dots, ax=ax, label=title)
        return
    common = values.value_counts().index[:_MOST_CATEGORIES].sort_values()
    if (rare := ~values.isin(common).to_numpy() & ~unknown).any():
        ax.scatter(*points[rare].T, color="#bbbbbb", marker="P", **style)
    # Points of one mark are drawn together in random order, so that no category hides another.
    marks, shades = np.divmod(pd.Index(list(common)).get_indexer(list(values)), len(COLOURS))
    for mark in np.unique(marks[marks >= 0]):
        colours = np.array(COLOURS)[shades[marks == mark]]
        ax.scatter(*points[marks == mark].T, c=colours, marker=_MARKS[mark], **style)
    line = import_extra("matplotlib.lines", "plot").Line2D
    keys = [(_MARKS[i // len(COLOURS)], COLOURS[i % len(COLOURS)]) for i in range(len(common))]
    labels = [literal(name) for name in short_names(common, 18)]
    if rare.any():
        keys, labels = [*keys, ("P", "#bbbbbb")], [*labels, "others"]
    handles = [line([], [], marker=mark, color=colour, linestyle="") for mark, colour in keys]
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(keys) // 15}
    ax.legend(handles, labels, title=title, frameon=False, fontsize=8, handletextpad=0, **place)
