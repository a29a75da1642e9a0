"""A convex combination of linear kernels that suits given labels."""

import numpy as np
from scipy.optimize import nnls

from mvda._types import Array
from mvda.solvers import top_eigenpairs


def alignment_weights(features: list[Array], codes: Array) -> Array:
    """The weights whose sum of centred kernels Z Zᵀ has the highest cosine with the labels' kernel.

    After Cortes, Mohri and Rostamizadeh (2012), they are proportional to the non-negative
    least-squares fit of that kernel. They are equal if no kernel is aligned with it.
    """
    centred = [Z - Z.mean(axis=0) for Z in (*features, np.eye(codes.max() + 1)[codes])]
    products = np.array([[np.sum((A.T @ B) ** 2) for A in centred] for B in centred[:-1]])
    values, vectors = top_eigenpairs(products[:, :-1], floor=1e-12)
    weights = np.zeros(len(features))
    if len(values):
        roots = np.sqrt(values)
        weights = nnls((vectors * roots).T, products[:, -1] @ vectors / roots)[0]
    return weights / weights.sum() if weights.any() else np.full(len(features), 1 / len(features))
