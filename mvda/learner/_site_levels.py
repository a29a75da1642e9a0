"""How far each site's numeric targets lie above or below what the views explain."""

import numpy as np

from mvda._types import Array
from mvda.data import Views, draw_rows, fetch
from mvda.kernels import compare
from mvda.solvers import exact_ridge
from mvda.statistics import fit_fences, standardising, tame
from mvda.targets import warn_if_confounded

#: Levels are estimated from this many rows, for the sites that have the least among them.
_LEVEL_ROWS, _LEAST_ROWS = 1000, 5
#: The prior variance of a site's level beside that of the views' effect: next to no limit.
_LEVEL_VARIANCE = 1e4


def site_levels(views: Views, y: Array, sites: Array, weights: Array | None) -> Array:
    """For each row, how far its site's numeric targets lie above what the views explain.

    They are the sites' intercepts in a ridge regression, whose slopes so come from the differences
    within sites. A site whose samples merely differ in their views has a level of zero.
    """
    rows = draw_rows(views, _LEVEL_ROWS, 0, weights=weights).rows[:_LEVEL_ROWS]
    sample, own = fetch(views, rows, np.ones(len(y)) if weights is None else weights)
    spread = y[rows].std(axis=0)
    Y, own = y[rows] / np.where(spread > 0, spread, 1), own / own.mean()
    large = np.flatnonzero(np.bincount(sites[rows]) >= _LEAST_ROWS)
    members = 1.0 * (sites[rows, None] == large)
    if len(large) < 2:
        return np.zeros_like(y)
    within = Y - members @ (members.T @ Y / members.sum(axis=0)[:, None])
    warn_if_confounded(within[members.any(axis=1)].var(axis=0).sum(), Y.var(axis=0).sum())
    gram, alone = _linear_kernel(sample) + _LEVEL_VARIANCE * members @ members.T, np.arange(len(Y))
    fits = (exact_ridge(gram.copy(), Y, own, alone, ridge) for ridge in np.logspace(-6, 3, 10))
    fit = min(fits, key=lambda fit: np.sum(own @ (Y - fit.mean - fit.held_out) ** 2))
    levels = np.zeros((sites.max() + 1, Y.shape[1]))
    levels[large] = _LEVEL_VARIANCE * members.T @ fit.coef * spread
    levels[large] -= np.average(levels[large], axis=0, weights=own @ members)
    return levels[sites]


def _linear_kernel(sample: Views) -> Array:
    """The sum of the views' inner products, each standardised and of mean square 1."""
    fences, gram = fit_fences(sample), np.zeros((len(sample),) * 2)
    sample = tame(sample, fences, far_rows=False)[0]
    for rows, values in map(sample.observed_rows, fences):
        scaling = standardising(values)
        products = compare(points := scaling.apply(values), points, "product")
        gram[np.ix_(rows, rows)] += products * (len(rows) / (products.trace() or 1))
    return gram
