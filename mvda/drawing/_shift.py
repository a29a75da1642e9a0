"""The plot of how far each view has moved at a new site."""

from typing import Any

import numpy as np
import pandas as pd

from mvda.drawing._axes import BLUE, GREY, ORANGE, RED, axes, height_for, name_rows, require_columns

_STATUS_COLOURS = {"stable": BLUE, "shifted": ORANGE, "partial": ORANGE, "broken": RED}


def shift_report(report: Any, *, ax: Any = None) -> Any:
    """For each view, how far its drift moves the predictions, its status, and its agreement.

    Parameters
    ----------
    report : ShiftReport
        From `mvda.shift_report`.
    ax : matplotlib Axes, optional
    """
    frame: Any = getattr(report, "views", None)
    columns = ("status", "effect", "change", "agreement", "agreement_in_training")
    require_columns(frame, (*columns, "missing", "missing_in_training"), "mvda.shift_report")
    ax, rows = axes(ax, 7.5, height_for(len(frame)) + 0.15 * len(frame)), np.arange(len(frame))
    effect = frame["effect"].astype(float).fillna(0)
    ax.barh(rows, effect, 0.6, color=[_STATUS_COLOURS.get(x, GREY) for x in frame["status"]])
    name_rows(ax, frame.index)
    ax.set_xlim(0, max(0.3, 1.05 * effect.max()))
    ax.set_xlabel("effect on the predictions, in SDs of the target")
    side = ax.secondary_yaxis("right")
    side.set_yticks(rows, [_verdict(row) for _, row in frame.iterrows()], size="small")
    side.tick_params(length=0, pad=8)
    for label, status in zip(side.get_yticklabels(), frame["status"], strict=True):
        label.set_color(RED if status == "broken" else "black")
    return ax


def _verdict(row: pd.Series) -> str:
    """A view's status, and what became of its agreement and coverage, as a few lines."""
    lines = [str(row["status"]).upper()]
    if row["status"] == "shifted":
        lines[0] += f" by {row['change']:.2g} SDs"
    for measure, form in (("agreement", "z.2f"), ("missing", ".0%")):
        before, now = row[f"{measure}_in_training"], row[measure]
        if pd.notna(before) and pd.notna(now) and (before or now):
            lines.append(f"{measure} {before:{form}} → {now:{form}}")
    if row.get("lost", 0):
        lines.append(f"lost {row['lost']:.0%} of its columns")
    return "\n".join(lines)
