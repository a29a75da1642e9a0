import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from mvda import adaptation as da
from mvda.adaptation import _weights

RNG = np.random.default_rng(0)
X, X_TARGET = RNG.normal(size=(300, 1)), RNG.normal(0.5, 0.7, (300, 1))
RATIO = np.exp(X**2 / 2 - (X - 0.5) ** 2 / (2 * 0.7**2)).ravel() / 0.7
each = pytest.mark.parametrize("method", [da.KernelMeanMatching, da.KLIEP, da.ULSIF])


@each
@pytest.mark.filterwarnings("error")
def test_weights_near_the_true_ratio_in_any_units(method):
    fitted = method(random_state=0).fit(X, X_target=X_TARGET)
    weights = fitted.weights_
    assert np.sqrt(np.mean((weights - RATIO) ** 2)) < RATIO.std() / 2
    assert weights.mean() == pytest.approx(1)
    assert fitted.effective_sample_size_ == pytest.approx(300 / np.mean(weights**2))
    moved = method(random_state=0).fit(1e3 * X + 1e6, X_target=1e3 * X_TARGET + 1e6)
    assert_allclose(moved.weights_, weights, atol=0.01)


@each
def test_weights_are_capped(method):
    weights = method(max_weight=1.2, bandwidth=1, random_state=0).fit(X, X_target=X_TARGET).weights_
    assert (weights.max(), weights.mean()) == pytest.approx((1.2, 1))


@each
def test_without_a_target_all_weights_are_one(method):
    assert_allclose(method(random_state=0).fit(X[:30]).weights_, 1)


@each
def test_disjoint_domains_are_warned_of(method):
    with pytest.warns(UserWarning, match="where the source has no samples"):
        weights = method(random_state=0).fit(X[:60], X_target=X_TARGET[:60] + 1000).weights_
    assert weights.mean() == pytest.approx(1)


@each
def test_views_with_holes(method, view_domains):
    X, y = view_domains[:2]
    weights = method(random_state=0).fit(X[::2], X_target=X[1::2][y[1::2] != 0]).weights_
    assert weights[y[::2] == 0].mean() < weights[y[::2] != 0].mean() / 2


@each
@pytest.mark.filterwarnings("ignore")
def test_the_mean_stays_one_when_few_rows_have_any_weight(method):
    fitted = method(max_weight=2, bandwidth=1e-3, random_state=0).fit(X, X_target=X_TARGET / 1e3)
    assert fitted.weights_.mean() == pytest.approx(1)
    assert fitted.weights_.max() <= 2


def test_a_collapse_is_warned_of():
    with pytest.warns(UserWarning, match="effective sample size"):
        da.KLIEP(random_state=0).fit(X, X_target=X_TARGET / 50)


def test_a_large_source_is_matched_in_parts(monkeypatch):
    monkeypatch.setattr(_weights, "_MATCHED_AT_ONCE", 100)
    order = X.ravel().argsort()
    weights = da.KernelMeanMatching(random_state=0).fit(X[order], X_target=X_TARGET).weights_
    assert np.sqrt(np.mean((weights - RATIO[order]) ** 2)) < RATIO.std() / 2


@pytest.mark.parametrize("method", [da.KernelMeanMatching, da.KLIEP])
def test_stopping_short_warns(method):
    with pytest.warns(ConvergenceWarning):
        method(max_iter=1, random_state=0).fit(X, X_target=X_TARGET)


@pytest.mark.parametrize("name, value", [("max_weight", 0.5), ("alpha", 0), ("bandwidth", -1)])
def test_bad_parameters(name, value):
    with pytest.raises(ValueError, match=name):
        da.ULSIF(**{name: value}).fit(X)
