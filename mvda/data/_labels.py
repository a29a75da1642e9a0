"""Labels, weights and groups: one value for each sample, matched by id where they have ids."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from mvda._types import Array, PerSample
from mvda.data._join import is_row_numbers
from mvda.data._messages import listed
from mvda.data._table import is_dask
from mvda.data._views import Views, refuse_unlabelled


def _carries_ids(views: Views, values: PerSample, what: str) -> bool:
    """Whether `values` are to be matched by id. Mere row numbers count only against numbers."""
    if not isinstance(values, pd.Series | pd.DataFrame):
        return False
    numbered = values.index.dtype.kind in "iu"
    if views._has_ids:
        return views.ids.dtype.kind in "iu" or not is_row_numbers(values.index)
    if not numbered:
        raise ValueError(
            f"The {what}s have ids ({listed(values.index, 3)}), but X has none to match them "
            "with. Give X ids, or pass the values with .to_numpy() if they are in X's order."
        )
    return False


def per_sample(views: Views, values: PerSample, what: str = "label") -> Array:
    """`values` in the order of the samples, with none missing. A Dask array stays lazy."""
    if values is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if is_dask(values):
        if not views._lazy or not hasattr(values, "chunks"):
            raise ValueError(f"Lazy {what}s must be a Dask array, and need Dask arrays in X.")
    else:
        if isinstance(values, Mapping) or _carries_ids(views, values, what):
            values = views.align(values)
        if isinstance(values, list | tuple) and pd.isna(np.array(values, object)).any():
            values = np.array(values, object)  # NumPy would turn a NaN among strings into "nan"
        values = np.asarray(values)
    if values.ndim == 0 or len(values) != len(views):
        count = len(values) if values.ndim else 1
        raise ValueError(f"X has {len(views)} samples, but there are {count} {what}s.")
    if not is_dask(values):
        numbers = values.dtype.kind == "f"
        refuse_unlabelled(views, ~np.isfinite(values) if numbers else pd.isna(values), what)
    elif values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError(f"Some {what}s are NaN or infinite. Remove their samples.")
    return values


def refuse_other_order(views: Views, y: PerSample) -> None:
    """A transformer cannot reorder the labels that the next step will take by position."""
    if views._has_ids and _carries_ids(views, y, "label") and not y.index.equals(views.ids):
        raise ValueError("The labels' ids are not those of X, in order. Pass X.align(labels).")


def class_codes(views: Views, y: PerSample) -> tuple[Array, Array]:
    """The sorted classes, and each sample's position among them."""
    y = per_sample(views, y)
    if is_dask(y):
        classes = np.unique(y := y.reshape(len(views))).compute()
        check_classification_targets(np.repeat(classes, 3))
        return classes, y.map_blocks(lambda part: np.searchsorted(classes, part), dtype=np.intp)
    y = column_or_1d(y, warn=True)
    if y.dtype == object:
        y = pd.Series(y, dtype=object).infer_objects().to_numpy()
        if y.dtype == object and len({isinstance(label, str) for label in pd.unique(y)}) > 1:
            raise ValueError(f"The labels mix text with other types: {listed(pd.unique(y))}.")
    classes = np.unique(y) if y.dtype != object else np.sort(pd.unique(y))
    check_classification_targets(np.repeat(classes, 3))  # repeated, or it suspects a regression
    return classes, np.searchsorted(classes, y)


def numeric_targets(views: Views, y: PerSample) -> Array:
    """Regression targets, of shape (n_samples,) or (n_samples, n_outputs)."""
    y = per_sample(views, y)
    if y.ndim > 2 or y.dtype.kind == "c":
        raise ValueError("The targets must be real numbers, in one or two dimensions.")
    try:
        return y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The targets of a regression must be numbers: {error}") from error


def sample_weights(views: Views, sample_weight: PerSample) -> Array | None:
    """Checked weights, or None if there are none."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(views), sample_weight)
    weights = per_sample(views, sample_weight, "sample weight").astype(np.float64)
    if weights.ndim != 1 or weights.min() < 0:
        raise ValueError("sample_weight must be one non-negative number for each sample.")
    if weights.max() == 0:
        raise ValueError("All sample weights are zero; at least one must be positive.")
    return weights


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Array:
    """One factor for each class, given each class's total sample weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        return totals.sum() / (totals > 0).sum() / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {listed(unknown)}; the classes are {listed(labels)}.")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], float)
    if not (np.isfinite(factors).all() and factors.min() >= 0 and factors @ totals > 0):
        raise ValueError("class_weight must hold non-negative numbers, not all zero.")
    return factors
