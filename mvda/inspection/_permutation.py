"""Permutation tests of a held-out score (Ojala and Garriga 2010)."""

import warnings
from dataclasses import replace

import numpy as np

from mvda._progress import with_progress
from mvda._types import Array
from mvda.inspection._scores import HeldOut, Score


def permutation_p_value(score: Score, n_permutations: int, seed: int) -> float:
    """The share of shuffles of the targets, the real order among them, that score as well."""
    folds, as_good = replace(score.held_out.folds, with_halves=False), 1
    by_id = folds.order
    groups, sites = (None if x is None else x[by_id] for x in (folds.groups, folds.site_codes))
    rng = np.random.RandomState(seed)
    for _ in with_progress(range(n_permutations), "Permutations", folds.verbose):
        order = by_id[shuffled_rows(folds.y[by_id], groups, sites, rng)][by_id.argsort()]
        with warnings.catch_warnings(action="ignore"):  # of course these models learn nothing
            shuffled = Score(HeldOut(folds.refitted_to(folds.y[order])))
        as_good += not score.sign * (score.overall - shuffled.overall) > 1e-12
    return as_good / (n_permutations + 1)


def shuffled_rows(
    y: Array, groups: Array | None, sites: Array | None, rng: np.random.RandomState
) -> Array:
    """For each row, the row whose target it gets. Targets stay at their site.

    Groups that each have one target swap them whole. In any other group, they stay within it.
    """
    sites = np.zeros(len(y), int) if sites is None else sites
    if groups is None:
        return _shuffled_within(sites, rng)
    first = np.unique(groups, return_index=True)[1]
    differs = (y != y[first][groups]).reshape(len(y), -1).any(axis=1)
    is_mixed = np.bincount(groups, differs) > 0
    swapped = first[_shuffled_within(np.where(is_mixed, -1, sites[first]), rng)][groups]
    within = _shuffled_within(groups * (int(sites.max()) + 1) + sites, rng)
    return np.where(is_mixed[groups], within, swapped)


def _shuffled_within(blocks: Array, rng: np.random.RandomState) -> Array:
    """A random permutation that keeps each position in its block."""
    order = np.empty(len(blocks), int)
    order[np.argsort(blocks, kind="stable")] = np.lexsort([rng.random(len(blocks)), blocks])
    return order
