import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from mvda.solvers._cholesky import invert_cholesky, whiten
from mvda.solvers._kernel_ridge import exact_ridge, landmark_ridge
from mvda.solvers._ridge import RegressionSums


def problem(seed, n=24):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 5)), rng.normal(size=(n, 2)), rng.uniform(0.5, 2, n)


def refits(X, Y, weights, groups, ridge):
    """Each group's predictions from scikit-learn, and the mean of the other rows."""
    out = np.empty((2, *Y.shape))
    for group in np.unique(groups):
        rest = groups != group
        model = Ridge(ridge).fit(X[rest], Y[rest], weights[rest])
        out[0, ~rest] = model.predict(X[~rest])
        out[1, ~rest] = np.average(Y[rest], axis=0, weights=weights[rest])
    return out - np.average(Y, axis=0, weights=weights)


@pytest.mark.parametrize("size", [1, 128, 129, 401])
def test_inverse_cholesky_factor(size):
    A = rbf_kernel(np.random.default_rng(0).normal(size=(size, 4))) + 1e-3 * np.eye(size)
    assert_allclose(invert_cholesky(A.copy()), np.linalg.inv(np.linalg.cholesky(A)), atol=1e-7)


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, lambda A: A.repeat(2, 1)[:, ::2]])
def test_inverse_cholesky_factor_in_single_precision_and_any_layout(layout):
    A = rbf_kernel(np.random.default_rng(0).normal(size=(300, 4))) + np.eye(300)
    found = invert_cholesky(layout(A.astype(np.float32)))
    assert found.dtype == np.float32
    assert_allclose(found, np.linalg.inv(np.linalg.cholesky(A)), atol=1e-5)


def test_an_indefinite_matrix_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        invert_cholesky(np.diag([1.0] * 150 + [-1.0]))


@given(st.integers(0, 1000), st.sampled_from([2, 5, 10**6]))
def test_exact_ridge_equals_refitting(seed, n_groups):
    X, Y, weights = problem(seed)
    groups = np.random.default_rng(seed).integers(n_groups, size=len(X))
    fit = exact_ridge(X @ X.T, Y, weights, groups, 0.7)
    expected = Ridge(0.7).fit(X, Y, weights).predict(X)
    assert_allclose(X @ X.T @ fit.coef + fit.intercept + fit.mean, expected, atol=1e-9)
    assert_allclose([fit.held_out, fit.mean_shift], refits(X, Y, weights, groups, 0.7), atol=1e-8)


def test_a_model_that_learns_nothing_predicts_the_mean_of_the_rest():
    _, Y, weights = problem(0)
    fit = exact_ridge(np.ones((24, 24)), Y, weights, np.arange(24), 1.0)
    assert_allclose(fit.held_out, fit.mean_shift, atol=1e-10)


@pytest.mark.parametrize("n_folds", [1, 3])
def test_ridge_from_sums_equals_refitting(n_folds):
    X, Y, weights = problem(1)
    folds = np.arange(len(X)) % n_folds
    sums = [RegressionSums.of(*(a[folds == f] for a in (X, Y, weights))) for f in range(n_folds)]
    fit = landmark_ridge(sums, 0.7 * np.eye(5), X[:10], Y[:10], weights[:10], folds[:10])
    assert_allclose(fit.coef.T, Ridge(0.7).fit(X, Y, weights).coef_, atol=1e-10)
    groups = np.arange(len(X)) if n_folds == 1 else folds
    assert_allclose(
        [fit.held_out, fit.mean_shift], refits(X, Y, weights, groups, 0.7)[:, :10], atol=1e-9
    )


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (1, 5), (5, 1), (7, 150)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_whiten_equals_the_full_product(shape, dtype, order):
    rng = np.random.default_rng(0)
    X = np.array(rng.normal(size=shape), dtype, order=order)
    W, before = np.tril(rng.normal(size=(shape[1],) * 2)), X.copy()
    product = whiten(W, X)
    assert product.dtype == dtype and (before == X).all()
    assert_allclose(product, X @ W.T, atol=1e-4)
