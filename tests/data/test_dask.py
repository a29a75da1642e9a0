import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone

from mvda import MVLSVM, LandmarkImputer, LandmarkProjection, Views
from mvda.data._labels import per_sample
from mvda.datasets import make_views

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

FULL, Y = make_views(120, (3, 4, 2), random_state=0)
X = FULL.hide(0.3, random_state=0)
LAZY = Views(
    {
        "view0": da.from_array(X["view0"], ((20, 0, 40, 10, 30, 20), (2, 1))),
        "view1": da.from_array(X["view1"], 50),
        "view2": X["view2"],
    }
)


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize(
    "options",
    [{}, {"selection": "stratified"}, {"selection": "k-means++"}, {"reconstruction": "published"}],
)
def test_the_projection_is_the_same_as_in_memory(options):
    model = LandmarkProjection(8, random_state=0, **options)
    features = clone(model).fit_transform(LAZY, da.from_array(Y, 70))
    assert isinstance(features, da.Array)
    assert_allclose(features.compute(), model.fit_transform(X, Y), atol=1e-8)


def test_the_imputer_is_the_same_as_in_memory():
    model = LandmarkImputer(8, random_state=0)
    lazy, eager = clone(model).fit(LAZY), model.fit(X)
    assert_allclose(lazy.report_, eager.report_)
    filled = lazy.transform(LAZY)
    assert isinstance(filled["view0"], da.Array)
    for name in X.names:
        assert_allclose(filled.compute()[name], eager.transform(X)[name], atol=1e-8)


def test_a_sparse_view_or_a_view_left_out_may_stand_beside_a_lazy_one():
    tables = {"a": FULL["view0"], "b": csr_array(FULL["view1"]), "c": FULL["view2"]}
    first = {"a": da.from_array(FULL["view0"], 50)}
    model = LandmarkImputer(8, random_state=0)
    lazy = clone(model).fit(tables | first).transform(first).compute()
    eager = model.fit(tables).transform({"a": FULL["view0"]})
    for name in "bc":
        assert_allclose(lazy.to_frame(name), eager.to_frame(name))


@pytest.mark.parametrize("model", [LandmarkProjection(8), LandmarkImputer(8)])
def test_a_lazy_result_is_not_changed_by_a_later_fit(model):
    def values(result):
        return np.asarray(result["view0"] if isinstance(result, Views) else result)

    result = model.fit(X).transform(LAZY)
    before = values(result)
    model.fit(FULL[:30])
    assert_array_equal(values(result), before)


def test_one_lazy_table_is_split_and_stays_single_precision():
    table = da.from_array(np.hstack([X["view0"], X["view1"], X["view2"]]).astype("f4"), 60)
    features = LandmarkProjection(5, views=[3, 4, 2]).fit_transform(table)
    assert features.dtype == features.compute().dtype == np.float32


def test_nothing_is_computed_to_describe_lazy_views():
    def fail(block):
        raise AssertionError

    broken = Views([da.ones((4, 2)).map_blocks(fail, dtype=float, meta=np.empty((0, 2)))])
    assert "dask" in repr(broken) and broken[1:].shape == (3, 2)
    assert_array_equal(LAZY.observed, X.observed)


def lazy(*rows):
    return {"a": da.from_array(np.array(rows, float), 1)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LandmarkProjection().fit(lazy([1], [np.inf])), "'a' .*infinity.* samples 1"),
        (lambda: LandmarkProjection().fit(lazy([1], [np.nan])), "Samples 1 have no view"),
        (lambda: MVLSVM().fit(LAZY, Y), "MVLSVM does not take Dask"),
        (lambda: LAZY.hide(0.1), "X.compute"),
        (lambda: Views([da.ones((4, 2))[da.ones(4) > 0]]), "known shape"),
        (lambda: per_sample(X, da.from_array(Y)), "need Dask arrays in X"),
        (lambda: per_sample(LAZY, da.full(120, np.nan)), "NaN or infinite"),
    ],
)
def test_bad_lazy_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
