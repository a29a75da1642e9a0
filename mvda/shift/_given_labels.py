"""The labels that a user gives for some rows of a batch, in the form of a model's target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mvda._types import Array
from mvda.data import respellings
from mvda.messages import listed, warn

_FOLDS = 5
#: A new class with so many labels, and most of them, may be a code for "unknown".
_MANY_LABELS = 10


@dataclass
class Labels:
    """The known targets of some rows of a batch."""

    rows: Array
    y: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Array) -> "Labels":
        return Labels(self.rows[key], self.y[key])

    def folds(self, order: Array) -> list[Array]:
        """Masks of up to five folds, which take the labels in turn, sorted by `order`."""
        turns = np.argsort(np.argsort(order, kind="stable")) % _FOLDS
        return [turns == fold for fold in np.unique(turns)]


def label_codes(classes: Array, labels: Array) -> tuple[Array, Array, Array]:
    """All classes, sorted; the position of each of the model's `classes`; and of each label."""
    if labels.ndim == 2 and labels.shape[1] != 1:
        raise ValueError(f"A classifier takes one label for each sample, not {labels.shape[1]}.")
    known, given = classes.tolist(), labels.ravel().tolist()
    added = [label for label in dict.fromkeys(given) if label not in known]
    is_text = isinstance(known[0], str)
    strange = [x for x in added if isinstance(x, str) != is_text or not (is_text or x % 1 == 0)]
    if strange or -1 in added or len(added) == len(set(given)) > 1:
        raise ValueError(
            f"The labels {listed(strange or added)} do not fit the model's classes, "
            f"{listed(classes)}. Check their type and spelling; an unknown label is NaN or None."
        )
    if added:
        _warn_of_doubtful_classes(added, known, given)
        whole = classes.dtype.kind in "biu"
        everything = np.array(sorted(known + [int(x) if whole else x for x in added]))
        classes = everything.astype(object) if classes.dtype == object else everything
    places = {label: k for k, label in enumerate(classes.tolist())}
    return classes, np.array([places[x] for x in known]), np.array([places[x] for x in given])


def _warn_of_doubtful_classes(added: list[Any], known: list[Any], given: list[Any]) -> None:
    """Warn of a new class that looks like another one misspelt, or like a code for no label."""
    twins = respellings(added, known)
    for label in added:
        count = given.count(label)
        if label in twins:
            doubt = f"If it means {listed([twins[label]])}, spell it so."
        elif count >= _MANY_LABELS and count > len(given) / 2:
            doubt = f"It has {count} of the {len(given)} labels. If it means unknown, use None."
        else:
            continue
        warn("The label {label} becomes a new class. {doubt}", label=listed([label]), doubt=doubt)


def label_numbers(labels: Array, n_outputs: int) -> Array:
    """Targets as numbers, of shape (labels, outputs)."""
    try:
        numbers = labels.astype(float).reshape(len(labels), -1)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The targets must be numbers: {error}") from error
    if numbers.shape[1] != n_outputs or not np.isfinite(numbers).all():
        raise ValueError(
            f"The model needs {n_outputs} finite target(s) for each labelled sample; these have "
            f"{numbers.shape[1]}, of which {np.sum(~np.isfinite(numbers))} are infinite."
        )
    return numbers
