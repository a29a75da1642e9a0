"""Drawing the curves and scatters of an evaluation."""

from itertools import cycle
from typing import Any

import pandas as pd

from mvda.data import sample_rows
from mvda.drawing._axes import COLOURS, GREY, axes, literal, short_names, shortened
from mvda.drawing._exhibits import Chart

_MOST_POINTS = 5000
#: In points: how far under the axes the numbers at risk start, and the height of their rows.
_TABLE_TOP, _TABLE_ROW = 42, 13
_STYLES: dict[str, dict[str, Any]] = {
    "line": {},
    "marked line": {"marker": "o"},
    "steps": {"drawstyle": "steps-post"},
    "points": {"ls": "", "marker": "o", "ms": 3.5, "mew": 0, "alpha": 0.5, "rasterized": True},
}


def chart(exhibit: Chart, *, ax: Any = None) -> Any:
    """One figure of an evaluation, such as its ROC curve. At most 5,000 points are drawn.

    Parameters
    ----------
    exhibit
        From `Evaluation.exhibits`, such as `"roc"`, `"calibration"`, `"net_benefit"`,
        `"residuals"` or `"kaplan_meier"`.
    ax : matplotlib Axes, optional
    """
    if not isinstance(exhibit, Chart):
        raise ValueError('This plots a curve of mvda.evaluate, such as result.exhibits["roc"].')
    ax, lines = axes(ax, 4.6, 4), []
    for (name, (x, y)), colour in zip(exhibit.series.items(), cycle(COLOURS)):
        shown = sample_rows(len(x), _MOST_POINTS if exhibit.style == "points" else len(x), 0)
        lines += ax.plot(x[shown], y[shown], color=colour, **_STYLES[exhibit.style])
        if name in exhibit.bands:
            step = "post" if exhibit.style == "steps" else None
            ax.fill_between(x, *exhibit.bands[name], step=step, color=colour, alpha=0.15, lw=0)
    if exhibit.reference == "diagonal":
        ends = min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim())
        ax.plot(ends, ends, color=GREY, lw=1, ls="--", zorder=0)
        ax.set(xlim=ends, ylim=ends)
    elif exhibit.reference == "zero":
        ax.axhline(0, color=GREY, lw=1, ls="--", zorder=0)
    if exhibit.y_range:
        ax.set_ylim(exhibit.y_range)
    ax.set_xlabel(literal(shortened(exhibit.x_label, 44)), wrap=True)
    ax.set_ylabel(literal(shortened(exhibit.y_label, 40)), wrap=True)
    for line, name in zip(lines, short_names(exhibit.series), strict=True):
        line.set_label(literal(name))
    if len(lines) > 1:
        ax.legend(lines, [line.get_label() for line in lines], frameon=False, fontsize="small")
    if exhibit.at_risk is not None:
        _write_at_risk(ax, exhibit.at_risk)
    return ax


def _write_at_risk(ax: Any, counts: pd.DataFrame) -> None:
    """Write a row of counts for each curve under the axes, at the ticks."""
    ax.set(ylim=(0, 1.03), xticks=counts.columns)
    names, colours = ["at risk", *short_names(counts.index, 20)], ["black", *COLOURS]
    for row, (name, colour) in enumerate(zip(names, colours, strict=False)):
        down = -_TABLE_TOP - _TABLE_ROW * row
        style = {"textcoords": "offset points", "va": "center", "color": colour, "size": "small"}
        ax.annotate(literal(name), (0, 0), (-8, down), "axes fraction", ha="right", **style)
        for time, count in counts.iloc[row - 1].items() if row else ():
            place = (time, 0), (0, down), ax.get_xaxis_transform()
            ax.annotate(f"{count:,}", *place, ha="center", **style)
