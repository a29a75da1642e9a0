"""Gaussian similarities between dense rows that are already centred and scaled."""

import numpy as np

from mvda._types import Array
from mvda.kernels import (
    block_rows,
    compare,
    median_distance,
    row_blocks,
    threaded,
    to_similarities,
    unit_rows,
)

_PROBES = 400


def squared_distances(rows: Array, landmarks: Array) -> Array:
    """The squared Euclidean distance from each row to each landmark."""
    return compare(rows, landmarks, "squared_euclidean")


def similarities(rows: Array, landmarks: Array, bandwidth: float) -> Array:
    """The Gaussian kernel between each row and each landmark."""
    return to_similarities(squared_distances(rows, landmarks), "gaussian", bandwidth)


def weighted_similarities(rows: Array, landmarks: Array, bandwidth: float, coef: Array) -> Array:
    """`similarities` times `coef`, in row blocks."""
    blocks = row_blocks(len(rows), block_rows(8 * len(landmarks), 2**22))
    parts = threaded(lambda part: similarities(rows[part], landmarks, bandwidth) @ coef, blocks)
    return np.concatenate(list(parts))


def probe_distances(*domains: Array) -> Array:
    """Squared distances among a few hundred rows, evenly spaced through all domains."""
    step = -(-sum(map(len, domains)) // _PROBES)
    probes = np.vstack([rows[::step] for rows in domains])
    return squared_distances(probes, probes)


def median_bandwidth(*domains: Array) -> float:
    """The median distance within and between the domains."""
    return median_distance(probe_distances(*domains))


def share_out_of_reach(source: Array, target: Array) -> float:
    """The share of target rows that are farther from the source than 99 % of its own rows are.

    The rows are in random order, and only the first few hundred are looked at.
    """
    probes, known = np.split(source[: 3 * _PROBES], [min(_PROBES, len(source) // 2)])
    if len(probes) < 20:
        return 0.0
    own, other = (squared_distances(x, known).min(axis=1) for x in (probes, target[:_PROBES]))
    return float(np.mean(other > np.quantile(own, 0.99)))


def sphere_height(rows: Array) -> float:
    """The `height` for `on_sphere`: the rows' typical length, times 4 / their width."""
    return 4 * float(np.sqrt(np.sum(rows**2) / len(rows))) / max(rows.shape[1], 1) or 1.0


def on_sphere(rows: Array, height: float) -> Array:
    """Rows of unit length, after a constant column is added.

    Among many columns a row's length is mostly noise, and would dominate its distances. Among
    few it matters, and the added column keeps it.
    """
    return unit_rows(np.column_stack([rows, np.full(len(rows), height)]))
