"""Giving a note as a warning, at the line of the user's program that led to it."""

import inspect
import warnings
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from mvda.messages._notes import Note

#: The libraries whose frames may lie between a user's call and a warning.
_BETWEEN = {"mvda", "sklearn", "joblib", "contextlib", "functools"}


def warn(template: str, category: type[Warning] = UserWarning, /, **fields: Any) -> None:
    """Warn with `Note(template, **fields)`, or with a note. `Note.of(warning)` gives it back."""
    _at_caller(category(template if isinstance(template, Note) else Note(template, **fields)))


@contextmanager
def each_warning_once() -> Iterator[list[Note]]:
    """Hold back the block's warnings, and then give the first on each `Note.topic`.

    After the block, the list holds the notes of those that are meant for users.
    """
    notes: list[Note] = []
    first: dict[Hashable, Any] = {}
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)  # a silenced warning is still a note
            yield notes
    finally:
        for warning in caught:
            first.setdefault(_topic(warning), warning.message)
        for message in first.values():
            _at_caller(message)
            if isinstance(message, UserWarning):
                notes.append(Note.of(message))


def _topic(warning: warnings.WarningMessage) -> Hashable:
    """Another library's warnings have no fields, and are told apart by where they were given."""
    note, *_ = getattr(warning.message, "args", ()) or (None,)
    return note.topic if isinstance(note, Note) else (warning.filename, warning.lineno)


def _at_caller(warning: Warning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _BETWEEN:
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
