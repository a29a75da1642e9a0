"""Figures and tables as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from mvda._types import Array


@dataclass(frozen=True)
class Chart:
    """A figure as plain data. `mvda.plot.chart` draws it."""

    caption: str
    x_label: str
    y_label: str
    #: The x and y values of each series, by its name in the legend.
    series: Mapping[str, tuple[Array, Array]]
    style: Literal["line", "marked line", "points", "steps"] = "line"
    #: A line for comparison: y = x, or y = 0.
    reference: Literal["diagonal", "zero"] | None = None
    #: The lower and upper edge of a band about a series, at its x values.
    bands: Mapping[str, tuple[Array, Array]] = field(default_factory=dict)
    #: The lowest and highest y to show, if the series run beyond what matters.
    y_range: tuple[float, float] | None = None
    #: For survival curves: by series and time, the counts to write under the axes.
    at_risk: pd.DataFrame | None = None


@dataclass(frozen=True)
class Counts:
    """A table of counts, such as a confusion matrix."""

    caption: str
    table: pd.DataFrame
