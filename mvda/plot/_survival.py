"""Kaplan-Meier curves."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from mvda._types import Array, PerSample
from mvda.data import Views, per_sample
from mvda.drawing import COLOURS, axes, literal, shortened
from mvda.targets.survival import (
    LifeTable,
    events_and_times,
    life_tables,
    numbers_at_risk,
    risk_groups,
    survival_line,
)

#: With more censored samples than this, their marks would only thicken the line.
_MOST_MARKS = 300
#: In points: how far under the axes the numbers at risk start, and the height of their rows.
_TABLE_TOP, _TABLE_ROW = 42, 13


def kaplan_meier(
    y: PerSample, by: PerSample = None, *, risk: PerSample = None, ax: Any = None
) -> Any:
    """Survival curves with pointwise 95% bands, censored samples marked, and the numbers at risk.

    Parameters
    ----------
    y : events and times
        As `LandmarkSurvival.fit` takes them.
    by : one label for each sample, optional
        Each label gets a curve. A Series is matched by id with a DataFrame `y`, as `risk` is.
    risk : one number for each sample, optional
        Instead of `by`: each third of the risks gets a curve. Use held-out risks, as in
        `Evaluation.predictions`, since those of training samples part the curves too well.
    ax : matplotlib Axes, optional
    """
    ids = y.index if isinstance(y, pd.DataFrame) else None
    blank = np.zeros((len(y), 1))
    samples = Views({"y": blank if ids is None else pd.DataFrame(blank, ids)})
    tables = life_tables(*events_and_times(samples, y), _groups(samples, by, risk))
    counts = numbers_at_risk(tables)
    ax = axes(ax, 6, 4 + 0.2 * len(tables))
    _write_row(ax, 0, "at risk", {}, "black")
    for row, (name, colour) in enumerate(zip(tables, cycle(COLOURS)), 1):
        _draw_curve(ax, tables[name], colour)
        _write_row(ax, row, literal(shortened(name, 20)), counts.iloc[row - 1].to_dict(), colour)
    if len(tables) > 1:
        names = [literal(shortened(name)) for name in tables]
        ax.legend(ax.lines[-2 * len(tables) :: 2], names, frameon=False, fontsize="small")
    ax.set(xlabel="time", ylabel="share without the event", ylim=(0, 1.03), xticks=counts.columns)
    return ax


def _groups(samples: Views, by: PerSample, risk: PerSample) -> pd.Categorical:
    if risk is not None:
        if by is not None:
            raise ValueError("Pass either by or risk, not both.")
        return risk_groups(per_sample(samples, risk, "risk").astype(float))
    groups = pd.Categorical(["all"] * len(samples) if by is None else per_sample(samples, by))
    if len(groups.categories) > len(COLOURS):
        raise ValueError(
            f"by has {len(groups.categories)} values, and at most {len(COLOURS)} curves can be "
            "told apart. Merge some, or pass numbers as risk=."
        )
    return groups


def _draw_curve(ax: Any, table: LifeTable, colour: str) -> None:
    """Two lines, the curve and the marks, and the band."""
    times, survival = survival_line(table)
    ax.plot(times, survival, color=colour, drawstyle="steps-post")
    censored = table.times[np.diff(table.at_risk, append=0) + table.events < 0]
    marks = censored if len(censored) <= _MOST_MARKS else censored[:0]
    ax.plot(marks, table.survival().at(marks), "|", color=colour, ms=5, mew=0.8)
    band = [edge[table.times.searchsorted(times[1:])] for edge in _band(table)]
    ax.fill_between(times[1:], *band, step="post", color=colour, alpha=0.13, lw=0)


def _band(table: LifeTable) -> tuple[Array, Array]:
    """Greenwood's 95% interval at each of the table's times, on the log-log scale."""
    survival = table.survival().values
    with np.errstate(divide="ignore", invalid="ignore"):  # it is undefined at 1 and at 0
        variance = np.cumsum(table.hazards / (table.at_risk - table.events))
        power = np.exp(1.96 * np.sqrt(variance) / -np.log(survival))
    return survival**power, survival ** (1 / power)


def _write_row(ax: Any, row: int, name: str, counts: dict[Any, int], colour: str) -> None:
    """One line of the table under the axes."""
    down = -_TABLE_TOP - _TABLE_ROW * row
    style = {"textcoords": "offset points", "va": "center", "color": colour, "fontsize": "small"}
    ax.annotate(name, (0, 0), (-8, down), xycoords="axes fraction", ha="right", **style)
    for time, count in counts.items():
        ax.annotate(
            f"{count:,}", (time, 0), (0, down), ax.get_xaxis_transform(), ha="center", **style
        )
