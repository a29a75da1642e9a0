"""A bounded quadratic program in which groups of variables keep their sums."""

from typing import NamedTuple

import numpy as np

from mvda._types import Array
from mvda.kernels import compiled


class QuadraticSolution(NamedTuple):
    x: Array
    n_iter: int
    converged: bool


def redistribute(
    gram: Array,
    linear: Array,
    start: Array,
    edges: Array,
    *,
    upper: float = np.inf,
    tol: float,
    max_iter: int,
) -> QuadraticSolution:
    """Minimise ½ xᵀ gram x - linear·x, for 0 ≤ x ≤ upper, with the group sums of `start`.

    Group g is `edges[g]:edges[g + 1]`. Each step moves mass between two variables of a group,
    chosen by the second-order rule of Fan, Chen and Lin (2005). An iteration is about one step for
    each variable. It stops when no pair's gradients differ by `tol` times their first spread.
    """
    x, diagonal = start.astype(np.float64), gram.diagonal().copy()
    gradient = gram @ x - linear
    slack = max(tol * np.ptp(gradient), 1e-13 * np.abs(linear).max())
    for n_iter in range(1, max_iter + 1):
        if _sweep(gram, diagonal, gradient, x, edges, upper, slack) == 0:
            return QuadraticSolution(x, n_iter, True)
    return QuadraticSolution(x, max_iter, False)


@compiled()
def _sweep(
    gram: Array,
    diagonal: Array,
    gradient: Array,
    x: Array,
    edges: Array,
    upper: float,
    slack: float,
) -> int:
    """Step in the groups in turn, which solves their coupling faster than one after another.

    Returns the number of steps taken.
    """
    steps, n_groups = 0, len(edges) - 1
    for turn in range(max(len(x), n_groups)):
        first, last = edges[turn % n_groups], edges[turn % n_groups + 1]
        taker, lowest = -1, np.inf
        for k in range(first, last):
            if gradient[k] < lowest and x[k] < upper:
                taker, lowest = k, gradient[k]
        giver, gain, amount = -1, 0.0, 0.0
        for k in range(first, last):
            slope = gradient[k] - lowest
            if slope > slack and x[k] > 0:
                curvature = max(diagonal[taker] + diagonal[k] - 2 * gram[taker, k], 1e-14)
                if slope * slope > gain * curvature:
                    giver, gain, amount = k, slope * slope / curvature, slope / curvature
        if giver >= 0:
            amount = min(amount, x[giver], upper - x[taker])
            x[taker] = min(x[taker] + amount, upper)
            x[giver] -= amount
            for k in range(len(x)):
                gradient[k] += amount * (gram[taker, k] - gram[giver, k])
            steps += 1
        elif steps == 0 and turn >= n_groups - 1:
            break
    return steps
