"""What the projection, the SVM and the imputer all promise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from mvda import MVLSVM, LandmarkImputer, LandmarkProjection, PerView, Views
from mvda.datasets import make_views

FULL, Y = make_views(90, (4, 3, 5), class_sep=4, random_state=0)
X = FULL.hide(0.3, random_state=0)
A, B, C = (FULL[name] for name in FULL.names)
ROWS = np.arange(90)
MODELS = [kind(12, random_state=0) for kind in (LandmarkProjection, MVLSVM, LandmarkImputer)]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def output(model, X):
    result = model.decision_function(X) if isinstance(model, MVLSVM) else model.transform(X)
    if isinstance(result, Views):
        return np.hstack([result.to_frame(name) for name in sorted(result.names)])
    return result


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [*MODELS, PerView(StandardScaler(with_mean=False))], ids=str)
def test_check_estimator(model):
    reason = (
        "Weights scale the loss alone: a repeated row also moves the landmarks and the scaling."
    )
    exempt = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    check_estimator(model, expected_failed_checks=dict.fromkeys(exempt, reason))


def seen(**masks):
    return Views({"a": A, "b": B, "c": C}, observed=masks)


ORDINARY = {
    "no complete sample": seen(a=ROWS % 3 != 0, b=ROWS % 3 != 1, c=ROWS % 3 != 2),
    "two views never together": seen(a=ROWS < 45, b=ROWS >= 45),
    "no views ever together": seen(a=ROWS % 3 == 0, b=ROWS % 3 == 1, c=ROWS % 3 == 2),
    "a view of one sample": seen(b=ROWS == 7),
    "one column": Views([A, B[:, 0]]).hide(0.1, 0),
    "constant columns": Views([np.column_stack([A, np.full(90, 0.1)]), np.ones((90, 2))]),
    "duplicate rows": Views([A[[np.argmax(Y == y) for y in Y]], B]).hide(0.3, 0),
    "integers and booleans": Views([(9 * A).astype(int), C > 0]),
    "nullable types": Views([pd.DataFrame(X[name]).convert_dtypes() for name in X.names]),
    "gaps": Views([np.where(np.eye(90, 4, dtype=bool), np.nan, A), B]),
    "sparse": Views([csr_array(A), csr_array((9 * C).astype(int))]).hide(0.3, 0),
}


@pytest.mark.filterwarnings("error")
@each_model
@pytest.mark.parametrize("case", ORDINARY)
def test_ordinary_data_works(model, case):
    views = ORDINARY[case]
    model = clone(model).fit(views, Y)
    result = output(model, views)
    assert np.isfinite(result).all()
    assert_allclose(output(model, views[[5]]), result[[5]], atol=1e-8)
    if isinstance(model, MVLSVM):
        assert model.score(views, Y) > 0.85


@pytest.mark.filterwarnings("error", "ignore:.*wild cell")  # the first sample is far from the rest
@each_model
@pytest.mark.parametrize("shape", [(2, 3), (5, 1), (20, 20_000)])
def test_few_samples_and_more_landmarks_than_samples(model, shape):
    rng, y = np.random.default_rng(0), np.arange(shape[0]) == 0
    views = Views([rng.normal(size=shape) + 9 * y[:, None], rng.normal(size=(shape[0], 2))])
    model = clone(model).set_params(n_landmarks=200).fit(views, y)
    assert np.isfinite(output(model, views.drop("view0"))).all()
    if isinstance(model, MVLSVM):
        assert_array_equal(model.predict(views), y)


@each_model
def test_data_without_any_variation_gives_the_same_for_all(model):
    views = Views([np.ones((90, 2)), np.zeros((90, 1))]).hide(0.3, 0)
    assert np.ptp(output(clone(model).fit(views, Y), views), axis=0).max() == 0


@each_model
@pytest.mark.parametrize("scale", [True, False])
def test_single_precision_far_from_the_origin_loses_nothing(model, scale):
    single = {name: (X[name] + 1e4).astype(np.float32) for name in X.names}
    near = {name: values.astype(float) - 1e4 for name, values in single.items()}
    model = clone(model).set_params(scale=scale)
    result, expected = (output(model.fit(views, Y), views) for views in (single, near))
    assert_allclose(result - 1e4 * isinstance(model, LandmarkImputer), expected, atol=5e-3)


@each_model
@settings(max_examples=8)
@given(st.permutations(X.names), st.lists(st.integers(0, 89), min_size=1, max_size=9))
def test_a_row_depends_on_neither_the_other_rows_nor_the_order_of_views(model, names, rows):
    model = clone(model).fit(X, Y)
    assert_allclose(output(model, X.select(*names)[rows]), output(model, X)[rows], atol=1e-9)


@pytest.mark.parametrize("model", MODELS[1:], ids=["MVLSVM", "LandmarkImputer"])
@settings(max_examples=5)
@given(st.permutations(X.names), st.permutations(range(40)))
def test_the_order_of_training_views_and_rows_changes_nothing(model, names, rows):
    model = clone(model).set_params(n_landmarks=40)
    expected = output(model.fit(X[:40], Y[:40]), X)
    assert_allclose(output(model.fit(X.select(*names)[rows], Y[rows]), X), expected, atol=1e-4)


@each_model
def test_a_view_left_out_is_a_missing_view(model):
    model = clone(model).fit([A, B + 1e9, C], Y)
    expected = output(model, [A, B * np.nan, C])
    assert_allclose(output(model, {"view0": A, "view2": C}), expected, atol=1e-10)
    assert_allclose(output(model, [A, None, C]), expected, atol=1e-10)


@each_model
def test_blocks_progress_bars_and_pickling_change_nothing(model, capsys):
    expected = output(clone(model).fit(X, Y), X)
    assert capsys.readouterr() == ("", "")
    with config_context(working_memory=0.1):
        model = pickle.loads(pickle.dumps(clone(model).set_params(verbose=True).fit(X, Y)))
        assert_allclose(output(model, X), expected, atol=1e-7)
    printed = capsys.readouterr()
    assert not printed.out and "%|" in printed.err


@each_model
def test_inputs_are_never_written_to(model):
    tables = {"a": X["view0"].copy(), "b": np.asfortranarray(B, np.float32), "c": csr_array(C)}
    tables["a"][0, 0] = np.nan
    for values in (tables["a"], tables["b"], tables["c"].data, tables["c"].indices):
        values.flags.writeable = False
    assert np.isfinite(output(clone(model).fit(tables, Y), tables)).all()


@each_model
@pytest.mark.parametrize(
    ("views", "message"),
    [
        ({"a": A, "b": B * np.nan}, "'b'"),
        ({"a": A, "b": pd.DataFrame({"site": ["x", *range(89)]})}, "'site' of view 'b'"),
        (X.select("view0"), "no view at all"),
        (X[:0], "0 sample"),
    ],
)
def test_a_refused_fit_names_the_fault(model, views, message):
    with pytest.raises(ValueError, match=message):
        clone(model).fit(views, Y)


@each_model
def test_a_fit_that_fails_leaves_no_half_of_a_model(model):
    model = clone(model).fit(X, Y)
    with pytest.raises(ValueError, match="kernel of view 'view0'"):
        model.set_params(kernel="unknown").fit(X, Y)
    with pytest.raises(NotFittedError):
        output(model, X)


@each_model
def test_columns_picked_by_position_need_the_same_table(model):
    model = clone(model).set_params(views={"a": [0, 1], "b": [3]}).fit(C, Y)
    assert model.n_features_in_ == 5
    assert_allclose(output(model, C), output(model, {"a": C[:, :2], "b": C[:, 3]}), atol=1e-10)
    with pytest.raises(ValueError, match="X has 6 features"):
        output(model, np.column_stack([ROWS, C]))
