"""The public kernels: checked arguments, any number of rows."""

import numpy as np
from scipy.sparse import csc_array, csr_array, issparse
from sklearn.utils import check_array

from mvda._types import Array, Matrix
from mvda.kernels._blocks import CACHE_BYTES, block_rows, row_blocks, run_threaded
from mvda.kernels._pairwise import (
    METRICS,
    STATIONARY,
    compare,
    fill_gaussian,
    safe_precision,
    squared_norms,
    to_similarities,
    unit_rows,
)


def gaussian(X: Matrix, Z: Matrix, bandwidth: float) -> Array:
    """exp(-|x - z|² / 2 bandwidth²), for each row x of `X` and z of `Z`.

    Like every kernel here, it takes dense or sparse rows and returns an array of shape
    `(len(X), len(Z))`, in single precision if both arguments are.

    Examples
    --------
    >>> gaussian([[0.0, 0.0]], [[0.0, 0.0], [3.0, 4.0]], bandwidth=5).round(4)
    array([[1.    , 0.6065]])
    """
    return _kernel_matrix(X, Z, "gaussian", bandwidth)


def exponential(X: Matrix, Z: Matrix, bandwidth: float) -> Array:
    """exp(-|x - z| / bandwidth), with the Euclidean distance."""
    return _kernel_matrix(X, Z, "exponential", bandwidth)


def laplacian(X: Matrix, Z: Matrix, bandwidth: float) -> Array:
    """exp(-Σ|x - z| / bandwidth), with the Manhattan distance."""
    return _kernel_matrix(X, Z, "laplacian", bandwidth)


def chi_squared(X: Matrix, Z: Matrix, bandwidth: float) -> Array:
    """exp(-Σ (x - z)² / (x + z) / bandwidth), for non-negative rows such as histograms."""
    return _kernel_matrix(X, Z, "chi_squared", bandwidth)


def linear(X: Matrix, Z: Matrix) -> Array:
    """The inner product x·z."""
    return _kernel_matrix(X, Z, "linear", 1.0)


def cosine(X: Matrix, Z: Matrix) -> Array:
    """x·z / |x||z|, and 0 for a row of zeros."""
    return _kernel_matrix(X, Z, "cosine", 1.0)


def _kernel_matrix(X: Matrix, Z: Matrix, kernel: str, bandwidth: float) -> Array:
    if not 0 < bandwidth < np.inf:
        raise ValueError(f"bandwidth must be a positive number, not {bandwidth}.")
    # X is checked for NaN block by block, while it is in the cache.
    X, Z = _checked(X, "X", kernel, finite=False), _checked(Z, "Z", kernel, finite=True)
    if X.shape[1] != Z.shape[1]:
        raise ValueError(f"X has {X.shape[1]} columns and Z has {Z.shape[1]}.")
    dtype = np.result_type(X.dtype, Z.dtype)
    if dtype == np.float32 and safe_precision(squared_norms(Z.astype(float)), np.float32) != dtype:
        return _kernel_matrix(X, Z.astype(float), kernel, bandwidth).astype(dtype)
    sparse = issparse(X) or issparse(Z)
    origin = Z.mean(axis=0, dtype=dtype) if kernel in STATIONARY and not sparse else 0

    def prepared(rows: Matrix) -> Matrix:
        rows = csr_array(rows, dtype=dtype) if sparse else np.subtract(rows, origin, dtype=dtype)
        return unit_rows(rows) if kernel == "cosine" else rows

    Z = (csc_array if sparse else np.asfortranarray)(prepared(Z))  # so that Z.T is by rows
    z_norms = squared_norms(Z)
    out = np.empty((X.shape[0], Z.shape[0]), dtype)
    step = max(256, block_rows(out.itemsize * out.shape[1], CACHE_BYTES))

    def fill(rows: slice) -> None:
        given, result = X[rows], out[rows]
        for part in row_blocks(len(result), step):
            block = prepared(given[part])
            if kernel == "gaussian" and fill_gaussian(block, Z, z_norms, bandwidth, result[part]):
                continue
            if not np.isfinite(block.data if sparse else block).all():
                raise ValueError("X contains NaN or infinity.")
            compare(block, Z, METRICS[kernel], z_norms, result[part])
            to_similarities(result[part], kernel, bandwidth)

    # Threads that write far apart do not wait for each other's page faults.
    run_threaded(fill, row_blocks(len(out), step * (1 + min(15, len(out) // (8 * step)))))
    return out


def _checked(X: Matrix, name: str, kernel: str, finite: bool) -> Matrix:
    return check_array(
        X,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=finite,
        ensure_non_negative=kernel == "chi_squared",
        input_name=name,
    )
