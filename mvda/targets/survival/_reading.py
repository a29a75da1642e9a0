"""Survival targets: whether each sample's event was seen, and how long the sample was followed."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mvda._types import Array, PerSample
from mvda.data import Views, is_dask, per_sample, refuse_unlabelled
from mvda.messages import Name, listed, warn
from mvda.targets._codes import refuse_codes

#: With fewer events than the first nothing is fitted, and the second gets a warning.
_LEAST_EVENTS, _FEW_EVENTS = 3, 10
#: A column with such a name may well be True where there was no event.
NAMES_NO_EVENT = re.compile("cens|alive|living|surviv|free", re.IGNORECASE)
#: Names of columns that usually hold a follow-up time.
_FOLLOW_UP = re.compile(
    r"surviv|follow|futime|(days|months|years|time).?to|(\b|_)(time|os|pfs|dfs|dss|rfs|pfi)(\b|_)",
    re.IGNORECASE,
)
_FORMS = (
    "Pass a DataFrame with the columns 'event' and 'time', an array with these two columns in that "
    "order, or scikit-survival's structured array."
)


def events_and_times(views: Views, y: PerSample) -> tuple[Array, Array]:
    """Boolean events and non-negative times, in memory and in the order of the samples."""
    if y is None:
        raise ValueError(f"This estimator requires y to be passed, but it is None. {_FORMS}")
    event, time = (per_sample(views, column) for column in _two_columns(y))
    return _events(views, event, time), _times(views, time)


def event_records(event: Array, time: Array) -> Array:
    """Both in one structured array, as scikit-survival holds them."""
    records = np.empty(len(time), [("event", bool), ("time", float)])
    records["event"], records["time"] = event, time
    return records


def in_two_columns(y: PerSample) -> pd.DataFrame | Array:
    """The events and then the times, still unchecked, and with their ids if they have any."""
    columns = _two_columns(y)
    if isinstance(y, pd.DataFrame):
        return pd.concat(columns, axis=1, keys=["event", "time"])
    return np.column_stack([column.astype(object) for column in columns])


def check_event_count(event: Array, time: Array) -> None:
    """Refuse training targets that hardly order any samples; warn if they order few."""
    count = np.count_nonzero(event)
    if count < _LEAST_EVENTS:
        raise ValueError(
            f"Only {count} of the {len(event)} samples have an event; at least {_LEAST_EVENTS} are "
            "needed. True or 1 must mark the event."
        )
    if event[time >= time[event].min()].all() and np.ptp(time[event]) == 0:
        raise ValueError("All events are at one time, and no sample is known to outlast it.")
    if count < _FEW_EVENTS:
        warn(
            "Only {count} of the {total} samples have an event, so the risks and curves say "
            "little.",
            count=count,
            total=len(event),
        )


def _two_columns(y: Any) -> tuple[Any, Any]:
    """The column of events and that of times, with their ids if they have any."""
    if is_dask(y):
        y = y.compute()
    fields: Any = getattr(getattr(y, "dtype", None), "names", None) or ()
    if len(fields) == 2 and y.dtype[0].kind == "b":  # scikit-survival's rule, whatever the names
        return y[fields[0]], y[fields[1]]
    if not (names := list(y.columns if isinstance(y, pd.DataFrame) else fields)):
        y = y if isinstance(y, np.ndarray) else np.array(y, object)
        if y.ndim != 2 or y.shape[1] != 2:
            raise ValueError(f"y needs an event and a time for each sample. {_FORMS}")
        return y[:, 0], y[:, 1]
    by_word = {str(name).lower(): name for name in names}
    if {"event", "time"} <= set(by_word):
        return y[by_word["event"]], y[by_word["time"]]
    if len(names) == 2:
        for event, time in (names, names[::-1]):
            if y[event].dtype.kind == "b" and not NAMES_NO_EVENT.search(str(event)):
                return y[event], y[time]
    raise ValueError(f"Of y's columns {listed(names)}, which is the event is not clear. {_FORMS}")


def _events(views: Views, values: Array, time: Array) -> Array:
    if not len(odd := [value for value in pd.unique(values) if value not in (0, 1)]):
        return values.astype(bool)
    if len(odd) > 2 and all(value in (0, 1) for value in pd.unique(time)):
        raise ValueError("y's first column looks like the times. Pass the events first.")
    raise ValueError(
        f"The events must be True or 1 where the event happened, and False or 0 where it had not "
        f"yet, but they hold {listed(pd.unique(values))}, first at sample "
        f"{listed(views.ids[values == odd[0]][:1])}. Say which value is the event, as in "
        "y['event'] = status == 2, or status == 'Dead'."
    )


def _times(views: Views, values: Array) -> Array:
    if values.dtype.kind in "bcmM":
        raise ValueError(
            f"The times must be numbers, not {values.dtype}. For dates, pass (end - start).dt.days."
        )
    time = np.asarray(pd.to_numeric(values, errors="coerce"), float)
    if (odd := np.isnan(time)).any():
        raise ValueError(
            f"The times must be numbers, but those of samples {listed(views.ids[odd])} are "
            f"{listed(values[odd])}."
        )
    refuse_unlabelled(views, np.isinf(time), "time")
    if (negative := time < 0).any():
        raise ValueError(
            f"The times of samples {listed(views.ids[negative])} are negative. A time counts from "
            "the start of follow-up: correct them, or leave these samples out."
        )
    refuse_codes(time, "time")
    return time


def refuse_survival(y: PerSample) -> None:
    """Refuse events with their times, of which a classifier or regressor would ignore censoring."""
    fields = getattr(getattr(y, "dtype", None), "names", None) or ()
    columns = y.columns if isinstance(y, pd.DataFrame) else ()
    has_event = len(fields) == 2 and any(y.dtype[field].kind == "b" for field in fields)
    if has_event or {"event", "time"} <= {str(name).lower() for name in (*fields, *columns)}:
        raise ValueError(
            "y holds events and their times. Use mvda.LandmarkSurvival, which allows for the "
            "samples whose event has not happened yet."
        )


def warn_of_follow_up(names: Iterable[Any]) -> None:
    """Warn if a target of a regression is named like a follow-up time."""
    if times := [name for name in names if _FOLLOW_UP.search(str(name))]:
        warn(
            "{column!r} sounds like a follow-up time, and a regression ignores censoring. For "
            "times to an event, use {survival}.",
            column=times[0],
            survival=Name("mvda.LandmarkSurvival"),
        )
