"""Weights on the source whose mean in a Gaussian kernel's space is the target's."""

import numpy as np

from mvda._types import Array
from mvda.adaptation._quadratic import QuadraticSolution, redistribute
from mvda.landmarks import similarities, weighted_similarities

_TIE_BREAK = 0.1


def match_means(
    source: Array,
    target: Array,
    bandwidth: float,
    *,
    codes: Array | None = None,
    ridge: float = 0.0,
    upper: float = np.inf,
    tol: float,
    max_iter: int,
) -> QuadraticSolution:
    """Minimise ½ wᵀ (K_SS + ridge n I) w - n wᵀ K_ST 1 / N, for 0 ≤ w ≤ upper.

    The n source weights have mean 1; with `codes`, they have it in each class.
    """
    n = len(source)
    codes = np.zeros(n, int) if codes is None else codes
    order = np.argsort(codes, kind="stable")
    rows, edges = source[order], np.append(0, np.bincount(codes).cumsum())
    gram = similarities(rows, rows, bandwidth)
    gram.flat[:: n + 1] += ridge * n
    linear = weighted_similarities(rows, target, bandwidth, np.full(len(target), n / len(target)))
    solution = redistribute(
        gram, linear, np.ones(n), edges, upper=upper, tol=tol, max_iter=max_iter
    )
    return solution._replace(x=solution.x[np.argsort(order)])


def target_like(
    source: Array, target: Array, bandwidth: float, codes: Array, *, tol: float, max_iter: int
) -> QuadraticSolution:
    """A mask of the source rows that mean matching weighs above 1, each class keeping its total.

    A wide kernel is nearly constant, and many weightings then match equally well. A small ridge,
    in proportion to how much the kernel varies, singles one out.
    """
    variation = min(1.0, source.var(axis=0).sum() / bandwidth**2)
    ridge = _TIE_BREAK * variation / len(source)
    solution = match_means(
        source, target, bandwidth, codes=codes, ridge=ridge, tol=tol, max_iter=max_iter
    )
    return solution._replace(x=solution.x > 1 + 1e-3)
