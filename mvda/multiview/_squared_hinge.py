"""Newton's method for linear SVMs with the squared hinge, all classes together."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import cho_solve
from tqdm.auto import tqdm

from mvda._progress import progress_counter
from mvda._types import Array
from mvda.kernels import block_rows, row_blocks, run_threaded, threaded

_HESSIAN_BYTES = 2**28


@dataclass
class HingeFit:
    """The coefficients and intercept of each class, and how the solver ended."""

    coef: Array
    intercept: Array
    n_iter: int
    converged: bool


def squared_hinge(
    X: Array, signs: Array, costs: Array, *, tol: float, max_iter: int, verbose: bool = False
) -> HingeFit:
    """For each column y of `signs`, minimise over θ and b

        ½|θ|² + Σ_i costs_i max(0, 1 - y_i (θ·x_i + b))²

    Stops when a step lowers the objective by less than `tol` times its value, and leaves nearly
    the same rows inside the margin.
    """
    first = np.diag(np.append(np.ones(X.shape[1]), 1e-8))  # the intercept is all but free
    first += _curvature(X, np.arange(len(X)), costs)
    groups = row_blocks(signs.shape[1], max(1, _HESSIAN_BYTES // first.nbytes))
    with progress_counter("Newton steps", verbose) as bar:
        parts = [_newton(X, signs[:, g].T, costs, first, tol, max_iter, bar) for g in groups]
    theta = np.vstack([part[0] for part in parts])
    n_iter, converged = max(part[1] for part in parts), all(part[2] for part in parts)
    return HingeFit(theta[:, :-1], theta[:, -1], n_iter, converged)


def _newton(
    X: Array, signs: Array, costs: Array, first: Array, tol: float, max_iter: int, bar: tqdm
) -> tuple[Array, int, bool]:
    signs = np.ascontiguousarray(signs, np.float64)
    theta = np.zeros((len(signs), len(first)))
    slack = np.ones(signs.shape)  # 1 - margin
    hessians = np.repeat(first[None], len(signs), axis=0)
    counted = np.ones(signs.shape, bool)  # the rows that each Hessian holds
    steps, done = np.zeros_like(theta), np.zeros(len(signs), bool)

    def solve(gradients: Array, k: int) -> None:
        inside = slack[k] > 0
        entered, left = np.flatnonzero(inside & ~counted[k]), np.flatnonzero(counted[k] & ~inside)
        if len(entered) + len(left) > inside.sum():
            hessians[k] = np.diag(np.append(np.ones(X.shape[1]), 1e-8))
            entered, left = np.flatnonzero(inside), left[:0]
        hessians[k] += _curvature(X, entered, costs) - _curvature(X, left, costs)
        counted[k] = inside
        steps[k] = -_solve(hessians[k], gradients[k])

    def advance(gains: Array, k: int) -> None:
        before = _objective(theta[k], slack[k], costs)
        length = _line_search(theta[k, :-1], steps[k, :-1], slack[k], gains[k], costs)
        theta[k] += length * steps[k]
        slack[k] -= length * gains[k]
        # With a large C, a few rows that cross the margin can cut one step short.
        settled = np.sum(counted[k] != (slack[k] > 0)) <= counted[k].sum() // 200
        done[k] = settled and before - _objective(theta[k], slack[k], costs) <= tol * before

    for n_iter in range(1, max_iter + 1):
        unfinished = np.flatnonzero(~done).tolist()
        pulls = -2 * costs * signs * np.maximum(slack, 0)
        gradients = np.column_stack([theta[:, :-1] + _times(pulls, X), pulls.sum(axis=1)])
        run_threaded(partial(solve, gradients), unfinished)
        run_threaded(partial(advance, signs * _outputs(steps, X)), unfinished)
        bar.update()
        if done.all():
            return theta, n_iter, True
    return theta, max_iter, False


def _blocks(X: Array, n_rows: int) -> list[slice]:
    return row_blocks(n_rows, max(512, block_rows(X.itemsize * X.shape[1], 2**23)))


def _times(pulls: Array, X: Array) -> Array:
    """The product `pulls @ X`, multiplied in the precision of X and added up in double."""
    parts = threaded(lambda rows: pulls[:, rows].astype(X.dtype) @ X[rows], _blocks(X, len(X)))
    return sum(parts, np.zeros((len(pulls), X.shape[1])))


def _outputs(theta: Array, X: Array) -> Array:
    coef = theta[:, :-1].T.astype(X.dtype)
    return (
        np.vstack(list(threaded(lambda rows: X[rows] @ coef, _blocks(X, len(X))))).T + theta[:, -1:]
    )


def _curvature(X: Array, rows: Array, costs: Array) -> Array:
    """The Hessian of the loss over `rows`: 2 Σ cost [x 1]ᵀ [x 1]."""

    def block(part: slice) -> Array:
        roots = np.sqrt(2 * costs[rows[part]]).astype(X.dtype)[:, None]
        scaled = np.empty((len(roots), X.shape[1] + 1), X.dtype)
        np.multiply(X[rows[part]], roots, out=scaled[:, :-1])
        scaled[:, -1:] = roots
        return scaled.T @ scaled

    total = np.zeros((X.shape[1] + 1,) * 2)
    for gram in threaded(block, _blocks(X, len(rows)) if len(rows) else []):
        total += gram
    return total


def _solve(hessian: Array, gradient: Array) -> Array:
    try:
        return cho_solve((np.linalg.cholesky(hessian).T, False), gradient, check_finite=False)
    except np.linalg.LinAlgError:  # a huge C, whose rounding errors outweigh the identity
        values, vectors = np.linalg.eigh(hessian)
        return vectors @ (gradient @ vectors / np.maximum(np.abs(values), 1))


def _objective(theta: Array, slack: Array, costs: Array) -> float:
    return theta[:-1] @ theta[:-1] / 2 + costs @ np.maximum(slack, 0) ** 2


def _line_search(coef: Array, step: Array, slack: Array, gain: Array, costs: Array) -> float:
    """The best length of a step, by Newton's method on a piecewise quadratic in one variable."""
    length, low, high = 1.0, 0.0, np.inf
    weighted = 2 * costs * gain
    for _ in range(50):
        rest = slack - length * gain
        inside = weighted * (rest > 0)
        slope = (coef + length * step) @ step - inside @ rest
        move = slope / max(step @ step + inside @ gain, 1e-300)
        if abs(move) <= 1e-9 * length:
            break
        low, high = (low, length) if slope > 0 else (length, high)
        length = length - move if low < length - move < high else (low + high) / 2
    return length
