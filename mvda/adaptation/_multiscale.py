"""Choosing the landmarks from which two domains look alike at some scale."""

import numpy as np

from mvda._types import Array
from mvda.landmarks import domain_overlap, probe_distances

_PERCENTILES = (1, 5, 10, 25, 50, 75, 90)


def distance_scales(source: Array, target: Array) -> Array:
    """Percentiles of the distances among the rows of both domains."""
    squares = probe_distances(source, target)
    return np.sqrt(np.percentile(squares[squares > 0] if squares.any() else 1.0, _PERCENTILES))


def best_overlaps(source: Array, target: Array, rows: Array) -> tuple[Array, Array]:
    """The highest overlap of each of `rows` of the stacked domains, and the scale that gives it."""
    scales = distance_scales(source, target)
    overlaps = domain_overlap(np.vstack([source, target])[rows], source, target, scales, rows)
    return overlaps.max(axis=1), scales[overlaps.argmax(axis=1)]


def above_threshold(overlaps: Array, threshold: float, most: int) -> Array:
    """The positions whose overlap reaches `threshold`, in order; the best, if there are many."""
    best = np.argsort(-overlaps, kind="stable")[:most]
    if overlaps[best[0]] < threshold:
        raise ValueError(
            f"No sample has an overlap of threshold={threshold}; the highest is "
            f"{overlaps[best[0]]:.3g}. Lower the threshold."
        )
    return np.sort(best[overlaps[best] >= threshold])
