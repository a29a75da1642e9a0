"""Each kind of expert against an independent answer, and the choice among them."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, MultiTaskLasso, PoissonRegressor, RidgeCV
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeRegressor

import mvda
from mvda import LandmarkClassifier, LandmarkRegressor, Views
from mvda.learner._labelled import Labelled
from mvda.learner.experts._lasso import Lasso, descend_together
from mvda.learner.experts._ridge import _held_out_errors
from mvda.learner.experts.trees import _loops
from mvda.learner.experts.trees._binned import Binned, split_targets
from mvda.targets.classes._kind import Classes
from mvda.targets.numbers._kind import Numbers

X3, Y3 = mvda.datasets.make_views(400, (4, 4), class_sep=1.5, random_state=0)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def labelled(X, Y, weights, groups):
    target = Numbers(np.zeros(Y.shape[1]), np.ones(Y.shape[1]), [])
    return Labelled(target, Y, weights, groups, None, Views([X]))


def heaviest(model):
    return model.experts_.nlargest(1, "weight").iloc[0]


@pytest.mark.parametrize("groups", [np.arange(30), np.arange(30) % 4], ids=["rows", "groups"])
def test_the_ridges_held_out_errors_are_those_of_refitting(groups):
    X, Y, weights = normal(30, 5), normal(30, 2, seed=1), 1 + np.arange(30) / 30
    _, ridges, errors, _ = _held_out_errors(X, Y, labelled(X, Y, weights, groups))
    options = {"groups": groups, "cv": LeaveOneGroupOut(), "params": {"sample_weight": weights}}
    assert_allclose(Y - errors[3], cross_val_predict(RidgeCV([ridges[3]]), X, Y, **options))


@pytest.mark.parametrize("storage", [np.asarray, csr_array])
def test_the_lasso_is_scikit_learns(storage):
    Z, weights = normal(80, 120) + 1, 1 + np.arange(80) / 40
    Y = Z[:, :4] @ normal(4, 2, seed=1) + normal(80, 2, seed=2)
    fit = Lasso(storage(Z), labelled(Z, Y, weights, np.arange(80)), weights)
    *_, penalty = islice(descend_together([fit]), 6)
    expected = MultiTaskLasso(penalty, tol=1e-10).fit(Z, Y, weights)
    assert_allclose(fit.plain.all_coef(120), expected.coef_.T, atol=2e-3)
    assert_allclose(fit.plain.intercept, expected.intercept_, atol=1e-2)
    sizes = np.linalg.norm(fit.plain.coef, axis=1)
    scales = np.zeros(120)  # a lighter penalty on a column is the same as stretching it
    scales[fit.plain.columns] = np.sqrt(sizes / sizes.max())
    adaptive = MultiTaskLasso(0.3 * penalty, tol=1e-10).fit(Z * scales, Y, weights)
    assert_allclose(fit.adaptive.all_coef(120), (adaptive.coef_ * scales).T, atol=2e-3)


def test_the_lasso_of_two_classes_is_a_sparse_svm():
    Z, ones = normal(200, 30), np.ones(200)
    y = (Z[:, :3].sum(axis=1) + 0.5 * normal(200, seed=1) > 0).astype(int)
    fit = Lasso(Z, Labelled(Classes(np.arange(2)), y, ones, np.arange(200), None, Views([Z])), ones)
    *_, penalty = islice(descend_together([fit]), 5)
    cost = 1 / (2 * 2**0.5 * 200 * penalty)  # for targets of -1 and 1, and a sum over the rows
    svm = LinearSVC("l1", C=cost, intercept_scaling=100, tol=1e-8, max_iter=10**5).fit(Z, y)
    assert_allclose(2 * fit.plain.all_coef(30)[:, 1], svm.coef_[0], atol=5e-3)


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_tree_is_scikit_learns(gaps):
    rng = np.random.default_rng(0)
    X, Y = rng.integers(12, size=(300, 4)).astype(float), normal(300, 2)
    X[rng.random(X.shape) < gaps] = np.nan
    Y[:, 0] += np.nan_to_num(X[:, 1], nan=20) > 7
    ones, rows = np.ones(300), np.arange(300)
    binned = Binned(X, labelled(X, Y, ones, rows), [rows < 0], 50)
    limits = 4, 3, 5.0, 0.0, 0.0
    targets = split_targets(Y, ones, np.eye(2))
    nodes = _loops.grow(binned.bins, binned.n_bins, rows, targets, np.arange(4), *limits, rng)
    values, leaves = _loops.node_means(binned.bins, nodes, Y, ones, 0.0)
    expected = DecisionTreeRegressor(max_depth=3, min_samples_leaf=5).fit(X, Y).predict(X)
    assert_allclose(values[leaves], expected, atol=1e-12)


def test_a_threshold_goes_to_the_trees():
    X = normal(1200, 30)
    y = np.abs(X[:, 0]) > 0.67
    model = LandmarkClassifier(100, scale=True, random_state=0).fit(X[:600], y[:600])
    assert heaviest(model)["kind"] == "trees" and model.score(X[600:], y[600:]) > 0.97


def test_trees_find_a_threshold_among_more_columns_than_they_bin():
    X = normal(600, 400)
    y = np.abs(X[:, 333]) > 0.67
    model = LandmarkClassifier(experts=["trees"], random_state=0).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.95


def test_a_signal_in_a_weak_direction_goes_to_the_ridge():
    latent = normal(120, 6)
    X, y = (latent * [1e3, 1e2, 1e2, 10, 1, 0.1]) @ normal(6, 200, seed=1), latent[:, 5]
    model = LandmarkRegressor(scale=True, random_state=0).fit(X[:60], y[:60])
    assert heaviest(model)["method"] == "ridge" and model.score(X[60:], y[60:]) > 0.999


def test_a_few_columns_go_to_the_lasso():
    X = normal(300, 1000)
    y = X[:, :5].sum(axis=1) + 0.3 * normal(300, seed=1)
    model = LandmarkRegressor(scale=True, random_state=0).fit(X[:100], y[:100])
    assert heaviest(model)["method"] == "lasso" and model.score(X[100:], y[100:]) > 0.95


@pytest.mark.parametrize("kind", ["linear", "trees", LogisticRegression()])
def test_which_view_is_missing_is_no_evidence_for_any_kind(kind):
    noise, y = normal(2, 600, 3), np.arange(600) % 2
    observed = np.column_stack([np.ones(600, bool), (y == 1) | (np.arange(600) % 10 == 0)])
    model = LandmarkClassifier(experts=[kind], random_state=0)
    model.fit(Views(list(noise), observed=observed), y)
    for new in (Views(list(noise)), {"view0": noise[0]}):
        assert model.predict_proba(new)[:, 1].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_sparse_and_dense_views_give_one_answer(kind):
    X = np.maximum(normal(300, 12), 0)
    y = X[:, 0] + (X[:, 1] > 0.5)
    first, second = (
        LandmarkRegressor(experts=[kind], random_state=0).fit(form(X), y)
        for form in (np.asarray, csr_array)
    )
    assert_allclose(first.predict(csr_array(X)), second.predict(X), atol=1e-4)


@pytest.mark.parametrize(
    "estimator",
    [KNeighborsClassifier(), LinearSVC(), SVR(), HistGradientBoostingClassifier(max_iter=10)],
)
def test_a_scikit_learn_estimator_gains_missing_views_and_calibration(estimator):
    model = LandmarkClassifier(experts=[estimator], random_state=0)
    model.fit(X3[:200].hide(0.3, random_state=0), Y3[:200], 1 + np.arange(200) % 2)
    assert set(model.experts_["kind"]) == {type(estimator).__name__}
    assert not hasattr(estimator, "n_features_in_")
    new = X3[200:].select("view1")
    accuracy = model.score(new, Y3[200:])
    assert accuracy > 0.7
    assert model.predict_proba(new).max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


def test_a_regressor_as_an_expert_gets_the_targets_in_their_own_units():
    X = normal(200, 2)
    y = np.exp(1 + 0.5 * X[:, 0])
    model = LandmarkRegressor(experts=[PoissonRegressor(alpha=0)]).fit(X, y)
    assert_allclose(model.predict(X), y, rtol=0.01)


class Centroids(mvda.ColumnExpert):
    def __init__(self, flat=False):
        self.flat = flat

    def fit(self, X, Y, weights):
        self.centre_ = np.average(X, axis=0, weights=weights)
        self.coef_ = (X - self.centre_).T @ (Y * weights[:, None]) / weights.sum() / X.var()
        return self

    def predict(self, X):
        outputs = (X - self.centre_) @ self.coef_ / X.shape[1]
        return outputs[:, 0] if self.flat else outputs


def test_an_own_expert_is_fused_explained_and_saved(tmp_path):
    model = LandmarkClassifier(experts=["linear", Centroids()], random_state=0).fit(X3, Y3 == 1)
    assert set(model.experts_["kind"]) == {"linear", "Centroids"}
    explanation = mvda.explain(model, X3)
    assert explanation.values["view0", "(whole view)"].any()
    assert_allclose(explanation.values.sum(axis=1) + explanation.base, model.decision_function(X3))
    mvda.save(model, tmp_path / "own.mvda", trusted=[Centroids])
    loaded = mvda.load(tmp_path / "own.mvda", trusted=[Centroids])
    assert_allclose(loaded.predict_proba(X3), model.predict_proba(X3))


@pytest.mark.parametrize(
    ("experts", "message"),
    [
        (["forest"], "cannot take 'forest'"),
        ([], "is empty"),
        ([SVR], "instances of"),
        ([LinearSVC()], "is a classifier"),
        ([Centroids(flat=True)], r"Centroids.*shape \(\d+, 1\)"),
    ],
)
def test_bad_experts(experts, message):
    with pytest.raises(ValueError, match=message):
        LandmarkRegressor(experts=experts).fit(X3[:40], Y3[:40])


@pytest.mark.parametrize("others", [{}, {"plain": normal(40, 2)}])
def test_a_precomputed_view_needs_a_kernel(others):
    views = {"given": mvda.Precomputed(np.eye(40))} | others
    with pytest.raises(ValueError, match="'given'. Add 'kernel'"):
        LandmarkClassifier(experts=["linear"]).fit(views, Y3[:40])


def test_a_clinical_sheet_needs_no_preprocessing():
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"age": rng.normal(60, 9, 400), "ward": rng.choice(list("abcd"), 400)})
    y = (sheet["ward"] == "b") ^ (sheet["age"] > 65)
    model = LandmarkClassifier(scale=True, random_state=0).fit(sheet[:300], y[:300])
    assert model.score(sheet[300:], y[300:]) > 0.93


def test_spectra_are_fitted_as_well_as_by_a_tuned_ridge(data_dir):
    with np.load(data_dir / "corn.npz") as file:
        X, y = file["spectra"][1].astype(float), file["y"]
    models = LandmarkRegressor(random_state=0), RidgeCV(np.logspace(-9, 2, 23))
    ours, ridge = (m.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for m in models)
    assert ours > ridge - 0.03


def test_an_estimator_on_several_views_credits_each_with_its_own_terms():
    views = {"signal": normal(200, 2), "noise": normal(200, 2, seed=1)}
    y = views["signal"].sum(axis=1)
    model = LandmarkRegressor(experts=[RidgeCV()], random_state=0).fit(views, y)
    assert "noise + signal" in set(model.experts_["views"])
    parts = mvda.explain(model, views).by_view
    assert_allclose(parts, np.column_stack([y - y.mean(), 0 * y]), atol=0.02)


def test_an_estimators_class_weights_are_by_label():
    expert = LogisticRegression(class_weight={"b": 9})
    model = LandmarkClassifier(experts=[expert]).fit(X3, np.array(list("cba"))[Y3])
    assert model.committee_.members[0].expert.estimator_.class_weight == {1: 9}


def test_a_failing_expert_is_named_with_its_views():
    with pytest.raises(ValueError, match=r"(?s)n_neighbors.*KNeighborsClassifier.*views 'view0'"):
        LandmarkClassifier(experts=[KNeighborsClassifier(50)]).fit(X3[:40], Y3[:40])


def test_an_own_expert_is_seeded_and_its_credit_is_checked():
    class Jittered(Centroids):
        def __init__(self, random_state=None):
            self.random_state = random_state

        def predict(self, X):
            return (
                (X - self.centre_) @ self.coef_ * np.random.default_rng(self.random_state).random()
            )

        def credit(self, X, direction):
            return X * (direction @ self.coef_.T)

    first, second = (
        LandmarkRegressor(experts=[Jittered()], random_state=0).fit(X3, Y3) for _ in range(2)
    )
    assert_allclose(first.predict(X3), second.predict(X3))
    with pytest.raises(ValueError, match="Jittered.credit do not add up"):
        mvda.explain(first, X3)
