"""Finding the parts of a model that hold training samples, before or after it is fitted.

Any object may say so by the attribute `holds_samples`. An estimator that has it is believed once it
is fitted; before that, it says what a fit will do.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from inspect import isclass, ismodule
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA

from mvda.adaptation import (
    DiscriminativeLandmarkClassifier,
    JointAlignmentClassifier,
    LandmarkAlignment,
)
from mvda.data import Views, ViewSchema
from mvda.messages import Note, Option

#: Their landmarks or support vectors are samples by definition.
_ADAPTERS = DiscriminativeLandmarkClassifier, JointAlignmentClassifier, LandmarkAlignment

#: The classes of scikit-learn that keep training rows, all their values column by column, or all
#: the distances between them. They are named, since importing them all would take a second.
_SCIKIT_LEARN = {
    *("KNeighborsClassifier", "KNeighborsRegressor", "KNeighborsTransformer", "NearestNeighbors"),
    *("RadiusNeighborsClassifier", "RadiusNeighborsRegressor", "RadiusNeighborsTransformer"),
    *("LocalOutlierFactor", "KernelDensity", "KDTree", "BallTree"),
    *("SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"),
    *("KernelRidge", "KernelPCA", "Nystroem"),
    *("GaussianProcessClassifier", "GaussianProcessRegressor"),
    *("KNNImputer", "QuantileTransformer", "LabelPropagation", "LabelSpreading"),
    *("Isomap", "LocallyLinearEmbedding", "MDS", "ClassicalMDS", "SpectralEmbedding"),
    *("AffinityPropagation", "Birch", "DBSCAN", "HDBSCAN", "SpectralClustering"),
}

_MOST_NAMED = 3


def refuse_samples(model: Any, X: Views | None = None) -> None:
    """Refuse a model that holds training samples, or that will once it is fitted on X."""
    parts = sample_holders(model, once_fitted=True)
    tables = {} if X is None else X.tables
    parts += [f"the precomputed view {n!r}" for n, t in tables.items() if t.kind != "features"]
    if parts:
        raise ValueError(Note("The saved model would hold {refusal}", refusal=refusal(parts)))


def refusal(parts: list[str]) -> Note:
    """Return the end of a sentence that names these holders of samples, and says how to go on."""
    more = f"; and {len(parts) - _MOST_NAMED} more" if len(parts) > _MOST_NAMED else ""
    return Note(
        "training samples, in {parts}. Whoever gets the file could read them. If they may, "
        "pass {option}.",
        parts="; ".join(parts[:_MOST_NAMED]) + more,
        option=Option("allow_samples", True),
    )


def sample_holders(model: Any, once_fitted: bool = False) -> list[str]:
    """Return where a model holds samples, as in "SVC of step 'svm' of Pipeline".

    With `once_fitted`, the estimators in it that have not been fitted count too.
    """
    seen: dict[int, Any] = {}  # holds the objects, or their ids could be reused

    def visit(value: Any, trail: tuple[str, ...]) -> Iterator[str]:
        if id(value) in seen:
            return
        seen[id(value)] = value
        is_estimator = isinstance(value, BaseEstimator)
        trail = (type(value).__name__, *trail) if is_estimator else trail
        if (once_fitted or not is_estimator or _is_fitted(value)) and _holds_samples(value):
            kind = ["a precomputed view"] if isinstance(value, ViewSchema) else []
            yield " of ".join([*kind, *trail])
            return
        for label, part in _parts(value):
            yield from visit(part, (label, *trail) if label else trail)

    return list(dict.fromkeys(visit(model, ())))


def _is_fitted(estimator: BaseEstimator) -> bool:
    return any(name.endswith("_") and not name.startswith("__") for name in vars(estimator))


def _holds_samples(value: Any) -> bool:
    """Return whether an object holds samples itself, whatever its parts do."""
    if isinstance(value, ViewSchema):  # its columns are the samples, and their names the ids
        return value.kind != "features"
    if isinstance(value, PCA) and _is_fitted(value):  # all the components span the samples
        return value.n_samples_ - 1 <= value.n_components_ < value.n_features_in_
    named = (k.__name__ for k in type(value).__mro__ if k.__module__.startswith("sklearn."))
    if isinstance(value, _ADAPTERS) or _SCIKIT_LEARN.intersection(named):
        return True
    return not isclass(value) and bool(getattr(value, "holds_samples", False))


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield what is saved with an object, each with its name if the user gave it one."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield repr(key) if isinstance(part, BaseEstimator) else "", part
    elif isinstance(value, list | tuple):
        is_step = len(value) > 1 and isinstance(value[0], str) and hasattr(value[1], "fit")
        yield from ((f"step {value[0]!r}" if is_step else "", part) for part in value)
    elif isinstance(value, np.ndarray):
        yield from (("", part) for part in (value.flat if value.dtype == object else ()))
    elif not (isclass(value) or ismodule(value)):
        # From the last, so that an ensemble's members are first met under their names.
        for name, part in reversed(getattr(value, "__dict__", {}).items()):
            if not isinstance(getattr(type(value), name, None), cached_property):
                yield "", part
