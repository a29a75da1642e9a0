"""Reading and checking labels that name classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from mvda._types import Array, PerSample
from mvda.data import Views, is_dask, per_sample, respellings, warn_of_near_labels
from mvda.messages import Name, Note, listed, warn
from mvda.targets.survival import refuse_survival

#: Each class costs a column of scores for every sample. This many scores take 8 GiB.
_MAX_SCORES = 2**30
#: What is left of an unknown label once it has been turned into text.
_BLANKS = ("", "nan", "<NA>")
_FOR_MEASUREMENTS = Note(
    "For measurements, use {regressor}; for times to an event, {survival}.",
    regressor=Name("mvda.LandmarkRegressor"),
    survival=Name("mvda.LandmarkSurvival"),
)
_USE_A_REGRESSOR = Note.joined(
    [_FOR_MEASUREMENTS, "If they are ids, pass the column that holds the labels."]
)


def review_classes(y: pd.Series | pd.DataFrame) -> str:
    """Refuse a sheet's labels unless they are one column of classes. Return the classes' sizes."""
    if isinstance(y, pd.DataFrame):
        template = "A classifier takes one column of labels, not {columns}. {advice}"
        raise ValueError(Note(template, columns=listed(y.columns), advice=_FOR_MEASUREMENTS))
    counts = y.value_counts()
    if y.dtype.kind == "f" or len(counts) > max(20, len(y) / 2):
        raise ValueError(
            Note(
                "The labels do not look like classes: {count} values among {samples} samples, "
                "such as {examples}. {advice}",
                count=len(counts),
                samples=len(y),
                examples=listed(counts.index, 3),
                advice=_FOR_MEASUREMENTS,
            )
        )
    sizes = [f"{label} ({count})" for label, count in counts.items()]
    return f"{len(counts)} classes: {', '.join(sizes[:10])}{', ...' * (len(sizes) > 10)}"


def class_codes(views: Views, y: PerSample) -> tuple[Array, Array]:
    """The sorted classes, and each sample's position among them."""
    refuse_survival(y)
    y = per_sample(views, y)
    if is_dask(y):
        classes = np.asarray(np.unique(y := y.reshape(len(views))))
        _check_classes(classes)
        return classes, y.map_blocks(lambda part: np.searchsorted(classes, part), dtype=np.intp)
    if y.ndim == 2 and y.shape[1] > 1:
        raise ValueError(
            f"y should be a 1d array: a classifier takes one label for each sample, not "
            f"{y.shape[1]}. For several numbers use mvda.LandmarkRegressor, and for events and "
            "their times mvda.LandmarkSurvival."
        )
    y = column_or_1d(y, warn=True)
    if y.dtype == object:
        y = pd.Series(y, dtype=object).infer_objects().to_numpy()
        if y.dtype == object and len({isinstance(label, str) for label in pd.unique(y)}) > 1:
            raise ValueError(f"The labels mix text with other types: {listed(pd.unique(y))}.")
    classes = np.unique(y) if y.dtype != object else np.sort(pd.unique(y))
    _check_classes(classes)
    return classes, np.searchsorted(classes, np.asarray(y))


def _check_classes(classes: Array) -> None:
    if classes.dtype.kind == "f" and len(fractions := classes[classes % 1 != 0]):
        raise ValueError(
            Note(
                "Unknown label type: continuous, such as {examples}. {advice} If the labels name "
                "classes, pass them as text.",
                examples=listed(fractions[:3]),
                advice=_FOR_MEASUREMENTS,
            )
        )
    check_classification_targets(np.repeat(classes, 3))  # repeated, or it suspects a regression
    if classes.dtype.kind in "OU":
        warn_of_near_labels(classes.astype(object), "The list of classes")
        if blanks := [label for label in classes if str(label).strip() in _BLANKS]:
            warn(
                "The label {blanks} counts as a class. If it stands for an unknown one, remove "
                "those samples.",
                blanks=listed(blanks),
            )


def warn_of_misspelt_classes(y: Array, classes: Array) -> None:
    """Warn of a label that is none of the `classes`, but one of them spelt in another way."""
    known = set(classes.tolist())
    unknown = [label for label in pd.unique(np.ravel(y)).tolist() if label not in known]
    for label, twin in respellings(unknown, known).items():
        if twin in known:
            warn(
                "The label {label!r} is not the model's class {twin!r}, so its samples count as "
                "wrong.",
                label=label,
                twin=twin,
            )
            return


def check_class_sizes(counts: Array) -> None:
    """Refuse classes so many and so small that they are measurements or ids; warn if in doubt."""
    n_samples, n_classes = int(counts.sum()), len(counts)
    lone = int((counts == 1).sum())
    note = Note(
        "The labels have {classes} classes among {samples} samples, and {lone} of them occur "
        "once. {advice}",
        classes=n_classes,
        samples=n_samples,
        lone=lone,
        advice=_USE_A_REGRESSOR,
    )
    if n_classes * n_samples > _MAX_SCORES and n_classes > 1000:
        limit = f"So many are past the limit of {_MAX_SCORES} scores."
        raise ValueError(Note.joined([note, limit]))
    mostly_lone = n_samples > 20 and n_classes > n_samples / 2
    if mostly_lone and n_classes > 100:
        raise ValueError(note)
    if mostly_lone or (n_classes >= 20 and lone >= n_classes / 10 and n_classes**2 > 2 * n_samples):
        warn(note)


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Array:
    """One factor for each class, given each class's total sample weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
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


def joined_classes(classes: Array, fitted: Array, y: Array) -> Array:
    """Return the `classes` of the labels `y` together with those that a model was `fitted` on."""
    known, seen = listed(fitted), set(fitted)
    unknown = [label for label in classes if label not in seen]
    if len(unknown) == len(classes):
        raise ValueError(
            f"The labels are {listed(unknown)}, but the model's classes are {known}. "
            "Give the labels the same type and spelling."
        )
    if unknown:
        warn(
            "The model knows no class {unknown}, only {known}, so it is wrong on all {count:,} "
            "such samples.",
            unknown=listed(unknown),
            known=known,
            count=np.isin(y, unknown).sum(),
        )
    # Repeated, or scikit-learn suspects a regression.
    return unique_labels(np.repeat(classes, 3), np.repeat(fitted, 3))
