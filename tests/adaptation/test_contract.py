"""What all estimators of two domains have in common."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat
from scipy.sparse import csr_array, hstack
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import check_estimator

from mvda import MVLSVM, Precomputed, Views, adaptation as da
from mvda.adaptation import _columns

ADAPTERS = [
    da.SubspaceProjection(),
    da.SubspaceAlignment(),
    da.GeodesicFlowSubspaces(),
    da.GeodesicFlowKernel(),
    da.LandmarkAlignment(n_landmarks=30, random_state=0),
]
WEIGHTERS = [
    da.KernelMeanMatching(random_state=0),
    da.KLIEP(5, tol=1e-3, random_state=0),
    da.ULSIF(5, random_state=0),
]
CLASSIFIERS = [
    da.JointAlignmentClassifier(n_landmarks=30, n_rounds=2, random_state=0),
    da.DiscriminativeLandmarkClassifier(tol=0.1, random_state=0),
]
MODELS = [*(da.AdaptedClassifier(a, LogisticRegression()) for a in ADAPTERS), *CLASSIFIERS]


def name_of(model):
    return type(getattr(model, "adapter", None) or model).__name__


def each(models):
    return pytest.mark.parametrize("model", models, ids=name_of)


@pytest.mark.filterwarnings("ignore")
@each([*ADAPTERS, *WEIGHTERS, *CLASSIFIERS, da.AdaptedClassifier(), da.AdaptedRegressor()])
def test_check_estimator(model):
    reason = "neighbours, landmarks and the target's rows count once, whatever their weights"
    exempt = {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}
    check_estimator(model, expected_failed_checks=exempt)


@each([*ADAPTERS, *WEIGHTERS, *CLASSIFIERS, da.AdaptedRegressor()])
def test_progress_is_shown_only_if_asked_for(model, domains, capsys):
    X, y = domains[:2]
    for verbose in False, True:
        clone(model).set_params(verbose=verbose).fit(X, y)
        assert bool(capsys.readouterr().err) == verbose


@each(MODELS)
def test_a_shift_of_views_with_holes_is_undone(model, view_domains):
    X, y, X_target, y_target = view_domains
    model = clone(model).fit(X, y, X_target=X_target)
    assert model.score(X_target, y_target) > 0.85
    assert model.score(X, y, domain="source") > 0.9
    together = model.decision_function(X_target)
    assert_allclose(model.decision_function(X_target[3:4]), together[3:4], atol=1e-7)
    reordered = X_target.select(*X.names[::-1])
    assert_allclose(pickle.loads(pickle.dumps(model)).decision_function(reordered), together)


def test_the_shift_of_these_tests_defeats_an_unadapted_model(view_domains):
    X, y, X_target, y_target = view_domains
    assert MVLSVM(30, random_state=0).fit(X, y).score(X_target, y_target) < 0.7


@each(MODELS[-3:])
def test_labels_of_any_type_and_no_target_in_the_fitted_state(model, domains):
    X, y, X_target, y_target = domains
    for labels in np.array([-1, 0, 7]), np.array(["c", "a", "b"]):
        fitted = clone(model).fit(X, labels[y], X_target=da.Target(X_target))
        assert fitted.score(X_target, labels[y_target]) > 0.9
    assert b"\x06Target" not in pickle.dumps(fitted)
    assert not hasattr(clone(model), "classes_")


@each([MODELS[1], ADAPTERS[-1], WEIGHTERS[0], *CLASSIFIERS])
def test_a_target_that_does_not_fit_is_refused(model, view_domains):
    X, y, X_target, _ = view_domains
    tables = {name: X_target[name] for name in X.names}
    for bad, message in [
        (tables | {"view1": np.ones((80, 9))}, "X_target.*'view1' has 9 columns"),
        (tables | {"extra": np.ones((80, 2))}, "X_target.*Unknown view 'extra'"),
        (X_target[:0], "X_target is empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            clone(model).fit(X, y, X_target=bad)


@each([ADAPTERS[1], WEIGHTERS[0]])
def test_a_target_in_the_place_of_y_is_refused(model, domains, view_domains):
    X, y, X_target, _ = domains
    for pair in (X, X_target), (X, da.Target(X_target)), view_domains[::2], ({"a": X}, {"a": X}):
        with pytest.raises(ValueError, match="X_target="):
            clone(model).fit(*pair)
    clone(model).fit(X, y[:, None])


def test_precomputed_views_dask_and_unknown_domains_are_refused(domains):
    X = domains[0]
    with pytest.raises(ValueError, match="precomputed"):
        da.SubspaceAlignment().fit({"k": Precomputed(X @ X.T)})
    with pytest.raises(ValueError, match="domain must be one of"):
        da.SubspaceAlignment().fit(X).transform(X, domain="new")
    with pytest.raises(ValueError, match="Dask"):
        da.SubspaceAlignment().fit(X, X_target=pytest.importorskip("dask.array").from_array(X))


def test_named_columns_are_matched_and_inputs_left_alone(domains):
    X, X_target = (pd.DataFrame(x, columns=list("abcdef")) for x in domains[::2])
    before = X_target.copy()
    expected = da.SubspaceAlignment(2).fit(X, X_target=X_target).transform(X_target)
    backwards = X_target.iloc[:, ::-1]
    assert_allclose(
        da.SubspaceAlignment(2).fit(X, X_target=backwards).transform(backwards), expected
    )
    assert_array_equal(X_target, before)


@pytest.mark.parametrize("padding", [1, 3000])
def test_sparse_views_give_what_dense_ones_do(domains, padding):
    X, _, X_target, _ = domains
    wide, wide_target = (hstack([csr_array(x), csr_array((80, padding))]) for x in (X, X_target))
    expected = da.SubspaceAlignment(2).fit(X, X_target=X_target).transform(X_target)
    for target in wide_target, wide_target.toarray():
        features = da.SubspaceAlignment(2).fit(wide, X_target=target).transform(target)
        assert_allclose(np.abs(features), np.abs(expected), atol=1e-6)


def test_statistics_of_a_large_domain_come_from_a_sample(monkeypatch):
    monkeypatch.setattr(_columns, "_MAX_CELLS", 1)
    X = np.random.default_rng(0).normal(size=(3000, 2)) * [5, 1]
    adapter = da.SubspaceAlignment(1).fit(X, X_target=X + 50)
    assert adapter.columns_.moments["target"].count[0] == 2000
    assert_allclose(adapter.transform(X + 50)[:, 0], X[:, 0], atol=0.5)


@each([MODELS[3], CLASSIFIERS[0]])
def test_surf_and_decaf_views_of_office_with_holes(model, data_dir):
    def load(name, seed):
        surf = loadmat(data_dir / f"office_caltech_surf/{name}_SURF_L10.mat")
        decaf = loadmat(data_dir / f"office_caltech_decaf/{name}_decaf.mat")
        X = Views({"surf": normalize(surf["fts"].astype(float)), "decaf": decaf["feas"]})
        return X.hide(0.3, random_state=seed), surf["labels"].ravel()

    (X, y), (X_target, y_target) = load("webcam", 0), load("dslr", 1)
    assert clone(model).fit(X, y, X_target=X_target).score(X_target, y_target) > 0.8
