"""mvda's objects to plain dicts and back, so that a file names none of mvda's modules."""

import copy
import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from mvda.persistence._migrations import migrated
from mvda.persistence._types import STORED, stored_class, stored_names

#: The key that marks a dict as something else.
_TAG = "__mvda__"


class UnknownType(Exception):
    """A file names a class that this release does not store."""


def to_plain(model: Any) -> Any:
    """A copy in which each of mvda's objects is its stored name and its fields."""
    names = stored_names()

    def convert(value: Any, inner: Callable[[Any], Any]) -> Any:
        if type(value) in names:
            return {_TAG: names[type(value)], "fields": inner(vars(value))}
        # skops turns keys into text and back, which makes the label False into True.
        if type(value) is dict and (_TAG in value or any(type(key) is not str for key in value)):
            return {_TAG: "dict", "items": inner(list(value.items()))}
        # What `set_fit_request` leaves points back at its estimator, only to name it in errors.
        if type(value).__name__.endswith("MetadataRequest") and hasattr(value.owner, "get_params"):
            value = copy.copy(value)
            value.owner = type(value.owner).__name__
        return _with_parts(value, inner)

    return _rebuilt(model, convert)


def from_plain(plain: Any, file_format: int) -> Any:
    """The model of which `to_plain` made `plain`, in that format."""

    def convert(value: Any, inner: Callable[[Any], Any]) -> Any:
        if type(value) is not dict or _TAG not in value:
            return _with_parts(value, inner)
        name = value[_TAG]
        if name == "dict":
            return dict(inner(value["items"]))
        return _instance(name, migrated(name, inner(value["fields"]), file_format))

    return _rebuilt(plain, convert)


def _instance(name: str, fields: dict[str, Any]) -> Any:
    if name not in STORED:
        raise UnknownType(name)
    kind = stored_class(name)
    if dataclasses.is_dataclass(kind):
        needed = [field.name for field in dataclasses.fields(kind) if field.init]
    else:
        needed = list(inspect.signature(kind).parameters)
    if absent := [field for field in needed if field not in fields]:
        raise ValueError(f"its {name} lacks {', '.join(absent)}")
    instance: Any = object.__new__(kind)
    vars(instance).update(fields)
    return instance


def _rebuilt(root: Any, convert: Callable[[Any, Callable[[Any], Any]], Any]) -> Any:
    """Convert each object once, so that what was shared stays shared."""
    seen: dict[int, tuple[Any, Any]] = {}  # holds the originals, or their ids could be reused

    def visit(value: Any) -> Any:
        if id(value) not in seen:
            seen[id(value)] = value, convert(value, visit)
        return seen[id(value)][1]

    return visit(root)


def _with_parts(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A container or a scikit-learn object with its parts converted; anything else as it is."""
    if type(value) in (list, tuple):
        return type(value)(map(convert, value))
    if isinstance(value, dict):
        result = copy.copy(value)
        for key, part in value.items():
            result[key] = convert(part)
        return result
    if isinstance(value, np.ndarray) and value.dtype == object:
        array = value.copy()
        cells = np.ma.getdata(array)
        for index in np.ndindex(value.shape):
            cells[index] = convert(cells[index])
        return array
    holds_estimators = isinstance(value, BaseEstimator) or type(value).__module__.startswith(
        "sklearn."
    )
    if holds_estimators and type(getattr(value, "__dict__", None)) is dict and vars(value):
        parts = {name: convert(part) for name, part in vars(value).items()}
        result = copy.copy(value)
        vars(result).update(parts)
        return result
    return value
