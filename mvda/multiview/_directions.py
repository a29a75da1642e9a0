"""Directions in a view's columns that describe its samples together, and none of them alone.

Principal axes and regression coefficients are weighted sums of the training rows. Many of them span
those rows, and an outlier gets one to itself. A model may keep only a few, and no such one.
"""

import numpy as np
from scipy.linalg import null_space

from mvda._types import Array
from mvda.landmarks import FIVE

#: A sample owns a direction if its leverage is above this: Huber's (1981) bound for "avoid".
_MOST_LEVERAGE = 0.5
#: A view with fewer columns than this is taken to mix units, as a clinical table does.
NARROW = 16


def is_narrow(n_rows: int, width: int) -> bool:
    """Return whether a view has so few columns that its directions say nothing of one row."""
    return width < min(NARROW, n_rows)


def safe_rank(n_rows: int, rank: int) -> int:
    """Return how many of `rank` directions may be kept: one for five rows, as of stand-ins."""
    return min(rank, max(n_rows // FIVE, 1))


def shared_scores(scores: Array) -> Array:
    """Return orthonormal scores for the same rows, without the directions that one row owns.

    Such a row then has scores of zero, and so no part in any axis that is made from them.
    """
    owners = np.sum(scores**2, axis=1) > _MOST_LEVERAGE
    return scores @ null_space(scores[owners]) if owners.any() else scores


def shared_axes(centred: Array, scores: Array) -> Array:
    """Return orthonormal axes for the rows' leading left singular vectors, the widest first."""
    axes, lengths, _ = np.linalg.svd(centred.T @ shared_scores(scores), full_matrices=False)
    return axes[:, lengths > 1e-8 * lengths.max(initial=0)]
