"""The plot of how far each view has moved at a new site."""

from typing import Any

import numpy as np
import pandas as pd

from mvda.drawing._axes import BLUE, GREY, ORANGE, RED, axes, height_for, name_rows, require_columns

_STATUS_COLOURS = {"stable": BLUE, "shifted": ORANGE, "partial": ORANGE, "broken": RED}


def shift_report(report: Any, *, ax: Any = None) -> Any:
    """For each view, how far its columns moved, its status, and its agreement with the others.

    Parameters
    ----------
    report : ShiftReport
        From `mvda.shift_report`.
    ax : matplotlib Axes, optional
    """
    frame: Any = getattr(report, "views", None)
    columns = ("status", "change", "agreement", "agreement_in_training")
    require_columns(frame, (*columns, "missing", "missing_in_training"), "mvda.shift_report")
    ax, rows = axes(ax, 7.5, height_for(len(frame)) + 0.15 * len(frame)), np.arange(len(frame))
    change = frame["change"].astype(float).fillna(0)
    ax.barh(rows, change, 0.6, color=[_STATUS_COLOURS.get(x, GREY) for x in frame["status"]])
    name_rows(ax, frame.index)
    ax.set_xlim(0, max(1, 1.05 * change.max()))
    ax.set_xlabel("move of the columns, in training SDs")
    side = ax.secondary_yaxis("right")
    side.set_yticks(rows, [_verdict(row) for _, row in frame.iterrows()], size="small")
    side.tick_params(length=0, pad=8)
    for label, status in zip(side.get_yticklabels(), frame["status"], strict=True):
        label.set_color(RED if status == "broken" else "black")
    return ax


def _verdict(row: pd.Series) -> str:
    """A view's status, and what became of its agreement and coverage, as a few lines."""
    lines = [str(row["status"]).upper()]
    for measure, form in (("agreement", "z.2f"), ("missing", ".0%")):
        before, now = row[f"{measure}_in_training"], row[measure]
        if pd.notna(before) and pd.notna(now) and (before or now):
            lines.append(f"{measure} {before:{form}} → {now:{form}}")
    if row.get("lost", 0):
        lines.append(f"lost {row['lost']:.0%} of its columns")
    return "\n".join(lines)
