"""Eigendecompositions of symmetric matrices."""

import numpy as np
from scipy.linalg import eigh
from sklearn.utils.extmath import randomized_range_finder

from mvda._types import Array

_EXACT_UP_TO = 1200


def top_eigenpairs(
    matrix: Array, rank: int | None = None, floor: float = 1e-8
) -> tuple[Array, Array]:
    """The largest eigenvalues and their vectors, without those below `floor` times the first.

    A few of a large matrix are found by subspace iteration.
    """
    if rank is not None and len(matrix) > max(_EXACT_UP_TO, 2 * rank):
        span = randomized_range_finder(matrix, size=rank + 32, n_iter=3, random_state=0)
        values, vectors = eigh(span.T @ matrix @ span, driver="evd")
        vectors = span @ vectors
    else:
        values, vectors = _exact_eigenpairs(matrix, rank)
    kept = np.flatnonzero(values > floor * values.max(initial=0))[::-1][:rank]
    return values[kept], vectors[:, kept]


def _exact_eigenpairs(matrix: Array, rank: int | None) -> tuple[Array, Array]:
    """All pairs, or only the top `rank` if they are few, which takes half the time."""
    if rank is not None and 6 * rank <= len(matrix):
        values, vectors = eigh(matrix, subset_by_index=[len(matrix) - rank, len(matrix) - 1])
        if len(values) == rank:  # LAPACK can return fewer from a cluster of equal values
            return values, vectors
    return np.linalg.eigh(matrix)


def whitener(gram: Array) -> Array:
    """W with Wᵀ K W = I on the range of K, so that k(x, landmarks) W are Nyström features."""
    values, vectors = top_eigenpairs(gram)
    if len(values) == 0:
        return np.zeros((len(gram), 1))
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))]
    return vectors * (np.sign(largest) / np.sqrt(values))
