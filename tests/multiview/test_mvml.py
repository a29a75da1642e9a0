import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from mvda import MVMLClassifier, MVMLRegressor
from mvda.datasets import make_views

X, y, LATENT = make_views(80, (4, 3, 5), return_latent=True, random_state=0)
TRAIN, NEW, TARGETS = X[:40], X[40:], LATENT[:40, :2] + 5
METRICS = pytest.mark.parametrize("metric", ["learned", "sparse", "covariance", "identity"])


@parametrize_with_checks(
    [MVMLClassifier(n_landmarks=30), MVMLRegressor(n_landmarks=30, kernel="linear")],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "repeated samples change the "
        "landmarks, the scaling and cross-validation"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("metric", ["identity", "covariance"])
def test_fixed_metrics_are_kernel_ridge_regression(metric):
    w = [0.5, 0.3, 0.2]
    model = MVMLRegressor(
        metric,
        alpha=0.1,
        view_weights=[5, 3, 2],
        fit_intercept=False,
        bandwidth=2.0,
        scale=False,
        selection="random",
    ).fit(TRAIN, TARGETS)
    kernels = [rbf_kernel(X[name], TRAIN[name], gamma=1 / 8) for name in X.names]
    if metric == "identity":
        K = np.tensordot(np.square(w), kernels, 1)
    else:
        K = np.tensordot(w, kernels, 1)
        K = K @ K[:40]
    peer = KernelRidge(alpha=0.1, kernel="precomputed").fit(K[:40], TARGETS)
    assert_allclose(model.predict(NEW), peer.predict(K[40:]), atol=1e-5)
    assert model.objective_ == pytest.approx(0.1 * np.sum(peer.dual_coef_ * TARGETS))
    assert_allclose(model.view_weights_, w)


@pytest.mark.parametrize("metric", ["learned", "covariance", "identity"])
def test_predictions_are_ridge_regression_in_the_metric(metric):
    """With weights, an intercept, missing views and learned view weights."""
    hidden, weights = X.hide(0.3, random_state=0), np.arange(40) % 3
    model = MVMLRegressor(
        metric, 10, view_weights="learned", tol=1e-10, selection="random", random_state=0
    )
    model.fit(hidden[:40], TARGETS, weights)
    values, vectors = np.linalg.eigh(model.metric_)
    Z = model.projection_.transform(hidden) * model.view_weights_.repeat(10)
    Z = Z @ vectors * np.sqrt(np.maximum(values, 0))
    peer = Ridge(model.alpha_).fit(Z[:40], TARGETS, weights)
    assert_allclose(model.predict(hidden[40:]), peer.predict(Z[40:]), atol=1e-3)


@METRICS
def test_the_metric_is_positive_semi_definite_and_its_blocks_are_reported(metric):
    model = MVMLClassifier(metric, 10, random_state=0).fit(TRAIN, y[:40])
    values = np.linalg.eigvalsh(model.metric_)
    assert values[0] > -1e-12 * values[-1]
    blocks = model.metric_.reshape(3, 10, 3, 10)
    assert_allclose(model.view_interactions_, np.sqrt((blocks**2).sum(axis=(1, 3))))
    assert model.score(NEW, y[40:]) > 0.8


@METRICS
def test_the_default_alpha_does_not_depend_on_the_units_of_y(metric):
    model = MVMLRegressor(metric, 10, tol=1e-9, random_state=0)
    expected = 1e6 * clone(model).fit(TRAIN, TARGETS).predict(NEW) - 1e9
    assert_allclose(model.fit(TRAIN, 1e6 * TARGETS - 1e9).predict(NEW), expected, atol=1e2)


@METRICS
def test_passing_the_chosen_alpha_gives_the_same_model(metric):
    model = MVMLRegressor(metric, 10, eta=3.0, random_state=0).fit(TRAIN, TARGETS)
    again = clone(model).set_params(alpha=model.alpha_).fit(TRAIN, TARGETS)
    assert_allclose(again.predict(NEW), model.predict(NEW))


@METRICS
@pytest.mark.parametrize("view_weights", [None, "learned"])
def test_constant_targets_or_features_give_the_mean(metric, view_weights):
    model = MVMLRegressor(metric, 10, view_weights=view_weights)
    assert_allclose(model.fit(TRAIN, np.full(40, 3.0)).predict(NEW), np.full(40, 3.0))
    flat = [np.ones((40, 2)), np.ones((40, 1))]
    assert_allclose(model.fit(flat, np.arange(40)).predict(flat), 19.5)


def test_for_one_output_the_default_alpha_is_as_strong_as_the_best_ridge():
    learned, identity = (
        MVMLRegressor(metric, 10, eta=3.0, tol=1e-10, random_state=0).fit(TRAIN, TARGETS[:, 0])
        for metric in ("learned", "identity")
    )
    assert_allclose(learned.predict(NEW), identity.predict(NEW))


def test_the_classifier_is_the_regressor_on_signs():
    labels = y[:40] == 1
    model = MVMLClassifier(
        n_landmarks=10, class_weight={True: 3}, selection="random", random_state=0
    )
    peer = MVMLRegressor(n_landmarks=10, selection="random", random_state=0)
    peer.fit(TRAIN, 2 * labels - 1, 1 + 2 * labels)
    assert_allclose(model.fit(TRAIN, labels).decision_function(NEW), peer.predict(NEW))


@pytest.mark.parametrize(
    "parameters, message",
    [
        ({"metric": "cosine"}, "metric must be one of"),
        ({"alpha": 0}, "alpha"),
        ({"eta": -1}, "eta"),
        ({"view_weights": "equal"}, "'learned'"),
        ({"view_weights": {"view1": -1}}, "weight of view 'view1'"),
        ({"view_weights": [0, 0, 0]}, "all zero"),
        ({"view_weights": [1, 1]}, "2 entries for 3 views"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        MVMLRegressor(**parameters).fit(TRAIN, TARGETS)


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        MVMLRegressor(alpha=10.0, max_iter=1).fit(TRAIN, TARGETS)
