"""Checks of the parameters that users give."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from mvda.messages import Name, Note, listed


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    """Refuse a parameter that is not one of `options`."""
    if not np.isscalar(value) and value is not None or value not in options:
        raise _refusal(name, f"one of {listed(options, len(options))}", value)


def check_positive(name: str, value: Any, *, integer: bool = False, zero: bool = False) -> None:
    """Refuse a parameter that is not a finite number above zero, or with `zero` at least zero."""
    number: Any = value if isinstance(value, Integral if integer else Real) else np.nan
    if isinstance(value, bool) or not (0 < number < np.inf or (zero and number == 0)):
        kind = f"{'non-negative' if zero else 'positive'} {'integer' if integer else 'number'}"
        raise _refusal(name, f"a {kind}", value)


def check_count(name: str, value: Any) -> None:
    """Refuse a parameter that is neither "auto" nor a positive integer."""
    is_count = isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0
    if not (is_count or isinstance(value, str) and value == "auto"):
        raise _refusal(name, "a positive integer or 'auto'", value)


def check_share(name: str, value: Any) -> None:
    """Refuse a parameter, such as a confidence, that is not strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise _refusal(name, "between 0 and 1", value)


def _refusal(name: str, wanted: str, value: Any) -> ValueError:
    template = "{name} must be {wanted}, not {value!r}."
    return ValueError(Note(template, name=Name(name), wanted=wanted, value=value))
