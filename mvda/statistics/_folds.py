"""Dividing rows into folds: in turn, for rows that come in random order, or by shuffling."""

from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from mvda._types import Array


def folds_in_turn(units: Array, count: int) -> list[Array]:
    """Return masks of up to `count` folds, which take the distinct `units` in turn, sorted.

    There is no fold if all rows are of one unit, since nothing would be left to learn from.
    """
    numbers = np.unique(units, return_inverse=True)[1] % count
    return [numbers == fold for fold in np.unique(numbers)] if numbers.any() else []


def splitter(count: int, seed: int | None, *, stratified: bool, grouped: bool) -> Any:
    """Return scikit-learn's splitter into `count` folds, which shuffles if there is a `seed`."""
    if grouped:
        kind = StratifiedGroupKFold if stratified else GroupKFold
    else:
        kind = StratifiedKFold if stratified else KFold
    return kind(count, shuffle=seed is not None, random_state=seed)
