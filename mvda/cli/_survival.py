"""From `--time-column`, `--event-column` and `--event-value` to events and times."""

import pandas as pd

from mvda.cli._outputs import note
from mvda.cli._sample_sheet import SampleSheet
from mvda.messages import listed
from mvda.targets.survival import NAMES_NO_EVENT

_PLAIN_EVENTS = {"0": False, "1": True, "false": False, "true": True}


def events_and_times(sheet: SampleSheet, event_values: list[str]) -> pd.DataFrame:
    """The columns `event` and `time`, for the samples that have both."""
    status, time = sheet.known("event"), sheet.known("time")
    event = _events(status, event_values)
    note(
        f"In {status.name!r}, the event is {listed(status[event].unique()) or 'nowhere'}; "
        f"censored is {listed(status[~event].unique()) or 'nowhere'}."
    )
    return pd.concat({"event": event, "time": time}, axis=1, join="inner")


def _events(status: pd.Series, event_values: list[str]) -> pd.Series:
    """Whether each value is the event. Only 0 and 1, or false and true, speak for themselves."""
    words = status.astype(str).str.casefold()
    holds = f"Column {status.name!r} holds {listed(status.unique(), 10)}"
    if event_values:
        if absent := [value for value in event_values if not (words == value.casefold()).any()]:
            raise ValueError(f"{holds}, but not the --event-value {listed(absent)}.")
        return words.isin([value.casefold() for value in event_values])
    if not words.isin(_PLAIN_EVENTS).all():
        raise ValueError(f"{holds}. Say which means that the event happened, with --event-value.")
    if NAMES_NO_EVENT.search(str(status.name)):
        raise ValueError(
            f"{holds}, and by its name either could be the event. Say which, with --event-value."
        )
    return words.map(_PLAIN_EVENTS).astype(bool)
