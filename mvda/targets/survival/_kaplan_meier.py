"""Kaplan-Meier curves of groups of samples, as plain data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mvda._types import Array
from mvda.targets.survival._risk_sets import LifeTable

_THIRDS = ["high risk", "medium risk", "low risk"]
_ROUND_STEPS = np.array([1, 2, 5, 10])
_MOST_SPANS = 8


def risk_groups(risk: Array, folds: Array | None = None) -> pd.Categorical:
    """Each sample's third of the risks of its fold. Equal risks stay together."""
    by_fold = pd.Series(risk).groupby(np.zeros(len(risk)) if folds is None else folds)
    shares = ((by_fold.rank(ascending=False) - 0.5) / by_fold.transform("size")).to_numpy()
    return pd.Categorical.from_codes((3 * shares).astype(int), _THIRDS)


def life_tables(event: Array, time: Array, groups: pd.Categorical) -> dict[Any, LifeTable]:
    """That of each group that has samples."""
    names = groups.remove_unused_categories().categories
    return {name: LifeTable.of(event[groups == name], time[groups == name]) for name in names}


def survival_line(table: LifeTable) -> tuple[Array, Array]:
    """The corners of the Kaplan-Meier curve, from time 0 to the last sample."""
    corners = np.union1d(table.times[table.events > 0], table.times[-1])
    return np.append(0, corners), np.append(1, table.survival().at(corners))


def numbers_at_risk(tables: Mapping[Any, LifeTable]) -> pd.DataFrame:
    """By group and at a few round times, how many samples are followed and without the event."""
    longest = max(table.times[-1] for table in tables.values())
    wanted = (longest or 1) / _MOST_SPANS
    steps = _ROUND_STEPS * 10 ** np.floor(np.log10(wanted))
    step = steps[steps.searchsorted(wanted)]
    times = (step * np.arange(longest // step + 1)).round(12)
    counts = [table.at_risk_at(times).astype(int) for table in tables.values()]
    return pd.DataFrame(counts, list(tables), times if step % 1 else times.astype(int))
