"""Kaplan-Meier curves."""

from typing import Any

import numpy as np
import pandas as pd

from mvda._types import PerSample
from mvda.data import Views, per_sample
from mvda.drawing import COLOURS, axes, chart
from mvda.targets.survival import (
    FollowUp,
    kaplan_meier_chart,
    life_tables,
    read_follow_up,
    risk_groups,
)

#: With more censored samples than this, their marks would only thicken the line.
_MOST_MARKS = 300


def kaplan_meier(
    y: PerSample, by: PerSample = None, *, risk: PerSample = None, ax: Any = None
) -> Any:
    """Survival curves with pointwise 95% bands, censored samples marked, and the numbers at risk.

    Parameters
    ----------
    y : events and times
        As `LandmarkSurvival.fit` takes them. A DataFrame may have further columns.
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
    if ids is not None and y.shape[1] > 2:
        y = y[[name for name in y if str(name).lower() in FollowUp._fields]]
    tables = life_tables(read_follow_up(samples, y), _groups(samples, by, risk))
    ax = chart(kaplan_meier_chart(tables, ""), ax=axes(ax, 6, 4 + 0.2 * len(tables)))
    for table, colour in zip(tables.values(), COLOURS, strict=False):
        censored = table.times[np.diff(table.at_risk, append=0) + table.events < 0]
        marks = censored if len(censored) <= _MOST_MARKS else censored[:0]
        ax.plot(marks, table.survival().at(marks), "|", color=colour, ms=5, mew=0.8)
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
