"""Permutation tests of a held-out score (Ojala and Garriga 2010)."""

import numpy as np
import pandas as pd

from mvda._progress import with_progress
from mvda._types import Array
from mvda.inspection._scores import HeldOut, Score


def permutation_p_value(score: Score, n_permutations: int, seed: int) -> float:
    """The share of shuffles of the targets, the real order among them, that score as well."""
    folds, as_good = score.held_out.folds, 1
    rng = np.random.RandomState(seed)
    for _ in with_progress(range(n_permutations), "Permutations", folds.verbose):
        order = shuffled_rows(folds.y, folds.groups, folds.site_codes, rng)
        shuffled = Score(HeldOut(folds.refitted_to(folds.y[order])))
        as_good += not score.sign * (score.overall - shuffled.overall) > 1e-12
    return as_good / (n_permutations + 1)


def shuffled_rows(
    y: Array, groups: Array | None, sites: Array | None, rng: np.random.RandomState
) -> Array:
    """For each row, the row whose target it gets. Targets stay at their site.

    If each group has one target, whole groups swap them. Otherwise they stay in their group.
    """
    sites = np.zeros(len(y), int) if sites is None else sites
    if groups is None:
        return _shuffled_within(sites, rng)
    first = np.unique(groups, return_index=True)[1]
    if np.all(y == y[first][groups]):
        return first[_shuffled_within(sites[first], rng)][groups]
    return _shuffled_within(pd.MultiIndex.from_arrays([sites, groups]).factorize()[0], rng)


def _shuffled_within(blocks: Array, rng: np.random.RandomState) -> Array:
    """A random permutation that keeps each position in its block."""
    order = np.empty(len(blocks), int)
    order[np.argsort(blocks, kind="stable")] = np.lexsort([rng.random(len(blocks)), blocks])
    return order
