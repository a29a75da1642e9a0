"""Ways to split samples into training and test rows."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    check_cv,
)

from mvda._parameters import check_positive
from mvda._types import Array
from mvda.statistics import splitter

Splits = list[tuple[Array, Array]]
#: Gives the splits for some targets and their strata. A permutation test asks for each shuffle.
Splitter = Callable[[Array, Array | None], Splits]


def splitter_for(
    cv: Any, n_repeats: int, groups: Array | None, sites: Array | None, rng: np.random.RandomState
) -> Splitter:
    """The splitter that a user's `cv` stands for: a number, `"sites"`, or scikit-learn's forms."""
    check_positive("n_repeats", n_repeats, integer=True)
    if isinstance(cv, Integral):
        if groups is not None and (n_groups := len(np.unique(groups))) < int(cv):
            raise ValueError(
                f"{n_groups} groups cannot fill {cv} folds: pass cv={n_groups}. A group is one "
                "subject's samples; labs or hospitals go in sites=."
            )
        seeds = [rng.randint(2**31 - 1) for _ in range(n_repeats)]
        return partial(_shuffled_folds, int(cv), seeds, groups)
    if n_repeats > 1:
        raise ValueError("n_repeats needs a number of folds, such as cv=5.")
    if not isinstance(cv, str) or cv != "sites":
        return partial(_given_splits, check_cv(cv), groups)
    if sites is None or len(np.unique(sites)) < 2:
        raise ValueError('cv="sites" holds out each site in turn: pass sites=, with two or more.')
    return lambda *_: _by_site(sites, groups)


def _shuffled_folds(
    n_folds: int, seeds: list[int], groups: Array | None, y: Array, strata: Array | None
) -> Splits:
    """Folds that keep strata even and groups whole. Files are often sorted by site or date."""
    kinds = {"stratified": strata is not None, "grouped": groups is not None}
    splitters = [splitter(n_folds, seed, **kinds) for seed in seeds]
    return [split for cv in splitters for split in cv.split(y, strata, groups)]


def _given_splits(cv: Any, groups: Array | None, y: Array, strata: Array | None) -> Splits:
    rows = np.arange(len(y))
    labels = y if strata is None else strata
    return [(rows[train], rows[test]) for train, test in cv.split(rows[:, None], labels, groups)]


def _by_site(sites: Array, groups: Array | None) -> Splits:
    """Each site in turn is tested. A group that was seen there is not trained on elsewhere."""
    units = sites if groups is None else groups
    tests = [np.flatnonzero(sites == site) for site in np.unique(sites)]
    return [(np.flatnonzero(~np.isin(units, units[test])), test) for test in tests]
