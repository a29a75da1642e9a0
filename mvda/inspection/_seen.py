"""Recognising the training samples of a fitted model among those that it is scored on."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.stats import poisson

from mvda._pipelines import steps_of
from mvda._types import Array
from mvda.data import Views
from mvda.learner import Learner
from mvda.messages import warn
from mvda.statistics import tame

#: The chance of a false warning, for each view.
_FALSE_ALARM = 1e-4


def warn_of_training_samples(estimator: Any, views: Views) -> None:
    """Warn if `views` holds rows that the model kept of its training data."""
    if count := _count_training_samples(estimator, views):
        warn(
            "At least {count} of these {total} samples were in the model's training data, so its "
            "scores are too good. Score it on other samples, or cross-validate with cv=5.",
            count=count,
            total=len(views),
        )


def _count_training_samples(estimator: Any, views: Views) -> int:
    """How many samples are recognised. Only the default models keep rows to know them by."""
    *transformers, model = steps_of(estimator)
    if not isinstance(model, Learner) or not model.__sklearn_is_fitted__():
        return 0
    with warnings.catch_warnings(action="ignore"):  # predicting will give them
        for transformer in transformers:
            views = transformer.transform(views)
        views, _ = tame(model.match_views(views), model.committee_.fences, far_rows=False)
    if not (kept := model.record_.stand_in_views).names:  # all views are precomputed
        return 0
    old, new = ([_hashes(data, name) for name in kept.names] for data in (kept, views))
    # One view may have been changed or left out, and one with few values identifies nobody.
    pairs = [*zip(old, new, strict=True), (np.sum(old, axis=0), np.sum(new, axis=0))]
    return max(_recognised(a[a != 0], b[b != 0]) for a, b in pairs)


def _hashes(views: Views, name: str) -> Array:
    """A number for each sample that equal rows share; 0 where the view is missing.

    Single precision lets a row be recognised after a trip through a text file.
    """
    hashes, (rows, values) = np.zeros(len(views), np.int64), views.observed_rows(name)
    for i, position in enumerate(rows):
        row = values[[i]].toarray() if issparse(values) else values[i]
        hashes[position] = hash(
            np.where(np.isnan(row), np.nan, row + 0.0).astype(np.float32).tobytes()
        )
    return hashes


def _recognised(old: Array, new: Array) -> int:
    """How many rows that are unique among the old ones recur, or 0 if chance explains them.

    By Good and Turing, a new row equals one of the unique old rows with probability
    2 × (rows that occur twice) / (all old rows). That estimate is doubled here, to be safe.
    """
    counts = Counter(old.tolist())
    recurring = sum(counts[row] == 1 for row in set(new.tolist()))
    twice = sum(count == 2 for count in counts.values())
    expected = len(new) * 4 * (twice + 0.25) / max(len(old), 1)
    by_chance = poisson.sf(recurring - 1, expected) > _FALSE_ALARM
    return 0 if by_chance else recurring
