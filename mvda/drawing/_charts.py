"""Drawing the curves and scatters of an evaluation."""

from itertools import cycle
from typing import Any

from mvda.data import sample_rows
from mvda.drawing._axes import COLOURS, GREY, axes, literal, shortened
from mvda.drawing._exhibits import Chart

_MOST_POINTS = 5000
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
        From `Evaluation.exhibits`: `"roc"` or `"calibration"` for classes, `"fit"`, `"residuals"`
        or `"calibration"` for numbers, and
        `"kaplan_meier"` or `"calibration"` for survival.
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
    ax.set(xlabel=literal(exhibit.x_label), ylabel=literal(exhibit.y_label))
    if len(lines) > 1:
        names = [literal(shortened(name)) for name in exhibit.series]
        ax.legend(lines, names, frameon=False, fontsize="small")
    return ax
