"""Reading numeric targets. Several are matched by name, as the views' columns are."""

from typing import Any

import pandas as pd

from mvda._types import Array, PerSample
from mvda.data import Views, as_numbers, per_sample
from mvda.messages import listed
from mvda.targets._codes import refuse_codes
from mvda.targets.survival import refuse_survival


def target_names(y: PerSample) -> list[str] | None:
    """The names of several targets, if each has one of its own."""
    names = list(y.columns) if isinstance(y, pd.DataFrame) else []
    return names if len({x for x in names if isinstance(x, str)}) == len(names) > 1 else None


def in_fitted_order(model: Any, y: PerSample) -> PerSample:
    """Named targets in the order in which the model learnt them. Others go by position."""
    fitted, given = getattr(model, "target_names_", None), target_names(y)
    if fitted is None or given is None:
        return y
    if set(given) == set(fitted):
        return y[fitted]
    if any(name in fitted and fitted.index(name) != k for k, name in enumerate(given)):
        raise ValueError(f"The model's targets are {listed(fitted)}, not {listed(given)}.")
    return y


def numeric_targets(views: Views, y: PerSample) -> Array:
    """Regression targets, of shape (n_samples,) or (n_samples, n_outputs)."""
    refuse_survival(y)
    y = per_sample(views, y)
    if y.ndim > 2 or y.dtype.kind == "c":
        raise ValueError("The targets must be real numbers, in one or two dimensions.")
    y = as_numbers(views, y, "target")
    refuse_codes(y, "target")
    return y
