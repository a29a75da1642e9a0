"""scikit-learn's habits, and estimators of one's own."""

import os
import subprocess
import sys
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import mvda
from mvda import MVLSVM, LandmarkImputer, LandmarkProjection, PerView, Views
from mvda.base import ViewsRegressor
from mvda.datasets import make_views

X, Y = make_views(60, (3, 3), random_state=0)
IDS = [f"s{i:03}" for i in range(60)]
TABLE = pd.DataFrame(np.hstack([X["view0"], X["view1"]]), IDS, list("abcdef"))
SVM = MVLSVM(8, random_state=0)


class RidgeOnFirstView(ViewsRegressor):
    def __init__(self, views=None):
        self.views = views

    def fit(self, X, y):
        views = self.fit_views(X)
        self.ridge_ = Ridge().fit(views[views.names[0]], *self.fit_targets(views, y))
        return self

    def predict(self, X):
        return self.ridge_.predict(self.match_views(X)[self.view_names_[0]])


def test_an_own_regressor_gains_categories_and_matching_by_id():
    sheet = TABLE.assign(kind=np.array(["u", "v", "w"])[Y])
    y = pd.Series(2 * Y + TABLE["a"], IDS)[::-1]
    assert RidgeOnFirstView().fit(sheet, y).score(sheet.iloc[:, ::-1], y) > 0.99


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [LandmarkImputer(5, random_state=0), PerView(StandardScaler())])
@pytest.mark.parametrize(
    "check",
    [
        "set_output_transform",
        "transformer_get_feature_names_out",
        "transformer_get_feature_names_out_pandas",
    ],
)
def test_output_checks_of_scikit_learn(model, check):
    getattr(estimator_checks, f"check_{check}")(type(model).__name__, model)


@pytest.mark.parametrize("model", [LandmarkImputer(5), PerView(StandardScaler())])
def test_one_table_comes_out_as_a_frame_when_asked(model):
    frame = clone(model).set_output(transform="pandas").fit_transform(TABLE)
    assert frame.index.equals(TABLE.index) and frame.columns.equals(TABLE.columns)
    with config_context(transform_output="pandas"):
        assert list(clone(model).fit_transform(X["view0"])) == ["x0", "x1", "x2"]


def test_views_come_out_as_views_with_named_columns():
    steps = PerView({"view0": PCA(2)}).set_output(transform="pandas").fit(X)
    names = ["view0__pca0", "view0__pca1", "view1__x0", "view1__x1", "view1__x2"]
    assert list(steps.get_feature_names_out()) == names
    assert list(clone(steps).fit_transform(X).to_frame("view0")) == ["pca0", "pca1"]


@pytest.mark.parametrize("views", [2, {"u": [0, 1, 2], "v": [3, 4, 5]}])
@pytest.mark.parametrize("first", [[], [LandmarkImputer(5)], [PerView(StandardScaler())]])
def test_the_advice_about_set_output_works(first, views):
    pipeline = clone(make_pipeline(*first, StandardScaler(), clone(SVM).set_params(views=views)))
    labels = pd.Series(Y, IDS)
    with pytest.raises(ValueError, match=r"set_output\(transform='pandas'\)"):
        pipeline.fit(TABLE, labels)
    expected = pipeline.fit(TABLE, Y).decision_function(TABLE)
    pipeline.set_output(transform="pandas").fit(TABLE, labels)
    assert_allclose(pipeline.decision_function(TABLE), expected)


@pytest.mark.parametrize(
    ("name", "word", "other"), [("kernel", "gaussian", "rbf"), ("selection", "random", "uniform")]
)
def test_other_words_for_an_option(name, word, other):
    expected = clone(SVM).set_params(**{name: word}).fit(X, Y).coef_
    assert_allclose(clone(SVM).set_params(**{name: other}).fit(X, Y).coef_, expected, atol=1e-10)


def test_an_array_of_views():
    stack, cells = np.stack([X["view0"], X["view1"]]), np.empty(2, object)
    cells[:] = [X["view0"], X["view1"]]
    expected = clone(SVM).fit(X, Y).decision_function(X[:1])
    assert_allclose(clone(SVM).fit(stack, Y).decision_function(stack[:, :1]), expected)
    assert_allclose(clone(SVM).fit(cells, Y).decision_function(X[:1]), expected)
    with pytest.raises(ValueError, match="swapaxes"):
        Views(stack.swapaxes(0, 1))


def test_views_are_split_under_array_api_dispatch():
    code = """
import sklearn, mvda
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_predict, train_test_split
X, y = mvda.datasets.make_views(60, random_state=0)
svm = mvda.MVLSVM(5, random_state=0)
def results():
    return [
        *train_test_split(X, y, random_state=0, stratify=y)[0].ids,
        *cross_val_predict(svm, X, y, cv=2),
        GridSearchCV(svm, {"C": [1, 2]}, cv=2, error_score="raise").fit(X, y).best_score_,
        *CalibratedClassifierCV(svm, cv=2).fit(X, y).predict(X),
    ]
expected = results()
sklearn.set_config(array_api_dispatch=True)
assert results() == expected
"""
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


@pytest.mark.parametrize("chunks", [(7, 25), (None, 25), (7, None)])
def test_lazy_labels_and_weights_may_have_any_chunks(chunks):
    lazy = Views([da.from_array(X[name], (20, 3)) for name in X.names])
    plain = Y, 1.0 + np.arange(60) % 3
    given = [x if n is None else da.from_array(x, n) for x, n in zip(plain, chunks, strict=True)]
    codes, weights = clone(SVM).fit_labels(lazy, *given, "balanced")
    assert_array_equal(codes, Y)
    assert_allclose(weights, clone(SVM).fit_labels(X, *plain, "balanced")[1])
    projection = LandmarkProjection(5, selection="stratified", random_state=0)
    assert_allclose(
        clone(projection).fit_transform(lazy, given[0]), projection.fit_transform(X, Y), atol=1e-9
    )
    assert mvda.LandmarkClassifier(random_state=0).fit(lazy, *given).score(X, Y) > 0.6


def test_the_zeros_of_sparse_columns_stay_zeros_in_any_pandas():
    values = np.maximum(X["view0"], 0) + np.eye(3)[Y]
    frame = pd.DataFrame.sparse.from_spmatrix(csr_array(values))
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(Views([frame])["view0"].toarray(), values)
        assert_array_equal(Views([frame.assign(dense=1.0)])["view0"][:, :3], values)
    with warnings.catch_warnings(action="error"):
        assert_array_equal(Views([frame.fillna(0)])["view0"].toarray(), values)
        values[0, 0] = np.nan
        gaps = pd.DataFrame(values).astype(pd.SparseDtype(float, np.nan))
        assert_array_equal(Views([gaps])["view0"], values)
