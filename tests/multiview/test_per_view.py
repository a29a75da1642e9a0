import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from mvda import MVLSVM, PerView, Precomputed, Views
from mvda.datasets import make_views

FULL, Y = make_views(60, (4, 3), random_state=0)
X = FULL.hide(0.3, random_state=0)


@pytest.mark.parametrize("transformer", [PCA(2), SelectKBest(k=2), StandardScaler(copy=False)])
def test_each_view_is_fitted_on_its_own_rows_and_labels(transformer):
    before = X["view0"].copy()
    model = PerView(transformer)
    for result in (model.fit_transform(X, Y), model.transform(X)):
        assert_array_equal(result.observed, X.observed)
        for name, seen in zip(X.names, X.observed.T, strict=True):
            assert_allclose(
                result[name][seen], clone(transformer).fit_transform(X[name][seen], Y[seen])
            )
    assert_array_equal(X["view0"], before)


def test_text_is_encoded_and_absent_ids_stay_missing():
    clinic = pd.DataFrame({"site": ["north", "south"], "note": ["no pain", "pain"]}, ["c", "a"])
    views = Views({"lab": pd.Series([1.0, 2.0, 3.0], list("abc")), "clinic": clinic})
    encoder = make_column_transformer((OneHotEncoder(), ["site"]), (CountVectorizer(), "note"))
    model = PerView({"clinic": encoder}).fit(views)
    expected = [[0, 1, 0, 1], [np.nan] * 4, [1, 0, 1, 1]]
    assert_array_equal(model.transform(views).to_frame("clinic"), expected)
    assert_array_equal(model.transform({"clinic": clinic.iloc[:1, ::-1]})["clinic"], expected[2:])
    assert model.transform(views.select("lab")).names == ("lab",)
    with pytest.raises(ValueError, match="2 rows of view 'clinic' into 1.*ColumnTransformer"):
        PerView({"clinic": CountVectorizer()}).fit({"clinic": clinic[["note"]]})


def test_precomputed_views_pass_through():
    views = Views({"k": Precomputed(np.eye(60)), "a": FULL["view0"]})
    for transformer in (PCA(2), {"k": "passthrough", "a": PCA(2)}):
        assert PerView(transformer).fit_transform(views).summary()["columns"].tolist() == [60, 2]
    alone = PerView(PCA(2)).fit_transform(Precomputed(np.eye(60)))
    assert alone.summary()["type"].tolist() == ["kernel"]
    with pytest.raises(ValueError, match="'k' is precomputed"):
        PerView({"k": PCA(2)}).fit(views)


def test_a_search_reaches_the_parameters_of_one_view():
    model = make_pipeline(PerView({"view0": PCA(), "view1": PCA()}), MVLSVM(10))
    grid = {"perview__transformer__view0__n_components": [2], "perview__transformer__view1": [None]}
    best = GridSearchCV(model, grid, cv=2, error_score="raise").fit(X, Y).best_estimator_[0]
    assert best.transform(X).summary()["columns"].tolist() == [2, 3]
    assert best.get_params()["transformer__view0__n_components"] == 2
    assert model[0].transformer["view0"].n_components is None
    with pytest.raises(ValueError, match="transformer__typo"):
        best.set_params(transformer__typo=None)


def test_labels_of_another_length_are_refused():
    with pytest.raises(ValueError, match="59 labels"):
        PerView(PCA(2)).fit(X, Y[1:])
