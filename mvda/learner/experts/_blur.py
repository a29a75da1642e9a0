"""Keeping single samples out of linear coefficients.

On wide rows, the coefficients are a weighted sum of the samples. That hides a sample among many,
but not the only one of its class, nor the only one with some sparse column.
"""

import numpy as np
from scipy.sparse import csr_array, issparse

from mvda._types import Array, Matrix
from mvda.kernels import dense
from mvda.landmarks import FEWEST, subjects_of
from mvda.learner._labelled import Labelled

#: In fewer columns, coefficients point at some sample by chance, and noise would ruin them.
_LEAST_COLUMNS = 30


def is_exposed(X: Matrix, data: Labelled) -> bool:
    """Return whether `blurred` might change coefficients for these rows."""
    return issparse(X) or bool(_leading_rows(X.shape[1], data))


def blurred(coef: Array, points: Matrix, data: Labelled) -> Array:
    """Return coefficients for these scaled rows that are no more like a row than a mean of three.

    Sparse columns that under three rows have get none. Where an output rests on one or two
    subjects and points at them, noise is added.
    """
    if issparse(points):
        counts = np.bincount(csr_array(points != 0).indices, minlength=len(coef))
        coef = coef * (counts >= FEWEST)[:, None]
    Y = data.Y - data.mean
    for output, row in _leading_rows(len(coef), data):
        point, own = dense(points[[row]])[0], coef[:, output]
        excess = FEWEST * (own @ point) ** 2 / (point @ point or 1) - own @ own
        if excess > 0:
            # The same in all outputs, or their sum would undo it.
            coef = coef + np.outer(excess**0.5 * _secret_noise(points), Y[row] / Y[row, output])
    return coef


def _leading_rows(width: int, data: Labelled) -> list[tuple[int, int]]:
    """Return each output of which one subject makes up over a third, with that subject's row."""
    found, subjects = [], subjects_of(data.groups)
    for output, squares in enumerate(data.weights * (data.Y - data.mean).T ** 2):
        parts = np.bincount(subjects, squares)
        if width >= _LEAST_COLUMNS and parts.max() > parts.sum() / FEWEST:
            found.append((output, int(np.argmax(squares * (subjects == parts.argmax())))))
    return found


def _secret_noise(points: Matrix) -> Array:
    """Return a unit vector of noise that depends on the rows. A seed would be stored."""
    mixture = np.random.RandomState(0).standard_normal(points.shape[0]) @ points
    noise = np.sin(1e3 * mixture / (np.abs(mixture).max() or 1))
    return noise / (np.linalg.norm(noise) or 1)
