import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

from mvda import kernels
from mvda.kernels._pairwise import median_distance, to_similarities

KERNELS = {
    "gaussian": lambda X, Z: np.exp(-cdist(X, Z, "sqeuclidean") / 8),
    "exponential": lambda X, Z: np.exp(-cdist(X, Z) / 2),
    "laplacian": lambda X, Z: np.exp(-cdist(X, Z, "cityblock") / 2),
    "chi_squared": lambda X, Z: pairwise.chi2_kernel(X, Z, gamma=0.5),
    "linear": pairwise.linear_kernel,
    "cosine": pairwise.cosine_similarity,
}
RNG = np.random.default_rng(0)
X = RNG.random((600, 7)) * (RNG.random((600, 7)) > 0.4)
X[0] = X[:9, 3] = 0


def kernel(name, X, Z, bandwidth=2):
    return getattr(kernels, name)(X, Z, *(() if name in ("linear", "cosine") else (bandwidth,)))


def wide_indices(X):
    X = csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("store", [np.asfortranarray, csr_array, wide_indices])
def test_kernels_match_their_definitions(name, dtype, error, store):
    result = kernel(name, store(X.astype(dtype)), store(X[:9].astype(dtype)))
    assert result.dtype == dtype
    assert_allclose(result, KERNELS[name](X, X[:9]), atol=error)


def test_many_blocks_and_mixed_storage_give_the_same(monkeypatch):
    monkeypatch.setattr("mvda.kernels._functions.CACHE_BYTES", 1)
    assert_allclose(kernels.gaussian(X, csr_array(X[:9]), 2), KERNELS["gaussian"](X, X[:9]))


@pytest.mark.parametrize("name", KERNELS)
@given(arrays(float, (6, 3), elements=st.integers(0, 40).map(lambda x: x / 4)))
def test_kernels_are_symmetric_and_positive_semi_definite(name, rows):
    gram = kernel(name, rows, rows)
    assert_allclose(gram, gram.T, atol=1e-12)
    assert np.linalg.eigvalsh(gram).min() > -1e-10


@pytest.mark.parametrize("name", ["gaussian", "exponential", "laplacian"])
@pytest.mark.parametrize(("offset", "unit"), [(1e4, 1), (0, 1e-25), (0, 1e25)])
def test_single_precision_holds_far_from_the_origin_and_in_any_unit(name, offset, unit):
    rows = (offset + unit * X[:50]).astype(np.float32)
    exact = rows.astype(float) / unit
    assert_allclose(kernel(name, rows, rows, 2 * unit), KERNELS[name](exact, exact), atol=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_extremes_reach_their_limits():
    rows = X[1:4].astype(np.float32)
    assert_array_equal(kernels.gaussian(rows, rows, 1e-200), np.eye(3))
    assert_array_equal(kernels.gaussian(rows, rows, 1e200), 1)
    assert_array_equal(kernels.gaussian(np.full((1, 7), 3e38, np.float32), 9 * rows, 1), 0)


def test_similarities_are_made_in_place_whatever_the_layout():
    values = X[:5].copy()
    to_similarities(values.T, "laplacian", 1)
    assert_allclose(values, np.exp(-X[:5]))


def test_the_median_distance_ignores_duplicates():
    assert median_distance(np.array([0, 0, 0, 0, 1, 4, 9.0])) == 2
    assert median_distance(np.zeros(3)) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("gaussian", X, X, 0), "bandwidth"),
        (("gaussian", X, X[:, :2]), "7 columns and Z has 2"),
        (("gaussian", X * np.nan, X[:2]), "X contains NaN"),
        (("linear", X, X * np.nan), "Z contains NaN"),
        (("chi_squared", -X, X), "Negative"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        kernel(*arguments)
