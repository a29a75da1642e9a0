import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from mvda import MVLSVM, LandmarkImputer, LandmarkProjection, Views
from mvda.datasets import load_digit_views, make_views

FULL, Y = make_views(120, (4, 3), class_sep=3, random_state=0)
IDS = [f"s{i}" for i in range(120)]
X = Views([FULL[name] for name in FULL.names], ids=IDS).hide(0.3, random_state=0)
LABELS = pd.Series(np.array(["ant", "bee", "cat"])[Y], IDS)
MODEL = MVLSVM(15, random_state=0)


@pytest.mark.parametrize("y", [Y, Y == 0])
def test_it_is_liblinear_on_the_projection(y):
    model = clone(MODEL).set_params(C=0.5, tol=1e-10).fit(X, y)
    features = LandmarkProjection(15, random_state=0).fit_in_memory(X, y)
    peer = LinearSVC(C=0.5, intercept_scaling=100, tol=1e-10, dual=False).fit(features, y)
    assert_allclose(model.decision_function(X), peer.decision_function(features), atol=1e-3)


@pytest.mark.parametrize("reconstruction", ["covariance", "published"])
def test_digits_are_classified_with_views_missing(reconstruction):
    views, y = load_digit_views()
    views = views.hide(0.3, random_state=0)
    model = MVLSVM(60, reconstruction=reconstruction, random_state=0).fit(views[::2], y[::2])
    assert model.score(views[1::2], y[1::2]) > 0.92


def test_single_precision_training_agrees_with_double(monkeypatch):
    expected = clone(MODEL).fit(X, Y).decision_function(X)
    monkeypatch.setattr("mvda.multiview._projection.SINGLE_PRECISION_FROM", 1)
    assert_allclose(clone(MODEL).fit(X, Y).decision_function(X), expected, atol=1e-3)


def test_labels_and_weights_are_matched_by_id():
    weights = pd.Series(np.arange(120.0), IDS)
    model = clone(MODEL).fit(X, LABELS[::-1], weights[::-1])
    assert_allclose(model.coef_, clone(MODEL).fit(X, Y, weights.to_numpy()).coef_, atol=1e-10)
    assert model.score(X, LABELS[::-1]) == pytest.approx(np.mean(model.predict(X) == LABELS))
    with pytest.raises(ValueError, match="X.align"):
        make_pipeline(LandmarkProjection(5), LogisticRegression()).fit(X, LABELS[::-1])


@pytest.mark.parametrize("selection", ["auto", "random"])
def test_a_weight_of_zero_removes_the_row(selection):
    model = clone(MODEL).set_params(selection=selection)
    weighted, removed = clone(model).fit(X, Y, np.arange(120) >= 50), model.fit(X[50:], Y[50:])
    assert_allclose(weighted.decision_function(X), removed.decision_function(X), atol=1e-10)
    rows = [model.projection_.landmark_indices_ for model in (weighted, removed)]
    assert list(rows[0]) == ([] if selection == "auto" else list(X.names))
    assert all(np.array_equal(rows[0][name], rows[1][name] + 50) for name in rows[0])


def test_class_weights_sample_weights_and_c_multiply():
    by_class = clone(MODEL).set_params(class_weight={1: 3}).fit(X, Y, np.full(120, 2))
    by_row = clone(MODEL).set_params(C=2).fit(X, Y, np.where(Y == 1, 3, 1))
    assert_allclose(by_class.coef_, by_row.coef_)


def test_views_pass_through_the_tools_of_scikit_learn():
    train, test, y_train, y_test = train_test_split(X, LABELS, stratify=Y, random_state=0)
    assert list(test.ids) == list(y_test.index)
    for model in (
        GridSearchCV(MODEL, {"C": [1, 10]}, cv=2, n_jobs=2, error_score="raise"),
        CalibratedClassifierCV(MODEL, cv=2),
        make_pipeline(LandmarkImputer(10, random_state=0), MODEL),
        make_pipeline(LandmarkProjection(10, random_state=0), LogisticRegression()),
    ):
        assert clone(model).fit(train, y_train).score(test, y_test) > 0.75
    scores = cross_val_score(MODEL, X, LABELS, groups=np.arange(120) // 4, cv=GroupKFold(3))
    assert scores.min() > 0.75


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_value_too_large_to_square_is_merely_far_away():
    model = clone(MODEL).fit(X, Y)
    far, farthest = (model.decision_function({"view0": np.full((1, 4), x)}) for x in (1e9, 1e308))
    assert np.isfinite(far).all()
    assert_array_equal(farthest, far)


def test_stopping_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        clone(MODEL).set_params(max_iter=1).fit(X, Y)


def test_one_class_and_too_many_features_are_refused(monkeypatch):
    with pytest.raises(ValueError, match="only one class, 1"):
        clone(MODEL).fit(X, Y, Y == 1)
    monkeypatch.setattr("mvda.multiview._projection.MAX_FEATURE_BYTES", 100)
    with pytest.raises(ValueError, match="LandmarkClassifier"):
        clone(MODEL).fit(X, Y)
