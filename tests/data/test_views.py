import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array, csr_matrix, issparse

from mvda import Precomputed, Views

NAN = np.nan
A = np.arange(8.0).reshape(4, 2)


def frame(ids, **columns):
    return pd.DataFrame(columns or {"x": np.arange(len(ids), dtype=float)}, index=list(ids))


@given(st.lists(st.lists(st.sampled_from("abcdef"), unique=True), min_size=1, max_size=4))
def test_the_join_is_the_outer_join_of_pandas(indexes):
    frames = {f"v{i}": frame([*ids, "shared"]) for i, ids in enumerate(indexes)}
    X, expected = Views(frames), pd.concat(frames, axis=1, sort=False)
    assert list(X.ids) == list(expected.index)
    assert_array_equal(np.hstack([X[name] for name in X.names]), expected)
    assert_array_equal(X.observed, expected.notna())


def test_tables_may_be_linked_through_a_third_or_by_ids():
    apart = {"a": frame("xy"), "b": frame("zw")}
    assert len(Views(apart | {"c": frame("yz")})) == 4
    assert_array_equal(Views(apart, ids=list("wxyz"))["b"].ravel(), [1, NAN, NAN, 0])


def test_joining_on_row_numbers_of_unequal_length_warns():
    with pytest.warns(UserWarning, match="row number"):
        Views([pd.DataFrame(A), pd.DataFrame(A[:3])])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, bool])
def test_arrays_are_neither_copied_nor_converted(dtype):
    values = A.astype(dtype)
    assert Views([values])["view0"] is values


def test_single_precision_survives_a_join_and_hiding():
    X = Views({"a": frame("xyz").astype("float32"), "b": frame("zy").astype("Float32")})
    assert [X.hide(1, 0)[name].dtype for name in X.names] == [np.float32] * 2


@pytest.mark.parametrize(
    "given",
    [
        pd.DataFrame({"x": pd.array([1, None, 0], "Int64")}),
        pd.DataFrame({"x": pd.array([True, None, False], "boolean")}),
        pd.Series([1, pd.NA, 0.0], dtype=object),
        np.array([1, None, 0], object),
        np.ma.array([1, 5, 0], mask=[0, 1, 0]),
        [[1], [NAN], [0]],
    ],
)
def test_every_way_to_write_a_missing_value_is_a_missing_view(given):
    X = Views({"a": given, "b": np.ones(3), "left out": None})
    assert_array_equal(X["a"], [[1], [NAN], [0]])
    assert X.observed.tolist() == [[True, True], [False, True], [True, True]]


def test_a_gap_is_not_a_missing_view():
    assert Views([[[1, NAN]]]).observed.all()


def test_sparse_views_stay_sparse_with_narrow_indices():
    X = Views({"s": csr_matrix(A), "d": A}, observed={"s": [1, 0, 1, 1]})[[3, 1, 0]]
    assert issparse(X["s"]) and X["s"].indices.dtype == np.int32
    assert_array_equal(X.to_frame("s"), [A[3], [NAN, NAN], A[0]])
    table = pd.DataFrame(A, list("wxyz")).astype(pd.SparseDtype(float, 0))
    joined = Views({"d": frame("zyxwv"), "s": table})
    assert_array_equal(joined["s"].toarray(), [*A[::-1], [0, 0]])


def test_repeated_sparse_cells_are_added_in_a_copy():
    given = csr_array(([1.0, 2.0], [0, 0], [0, 2]), shape=(1, 2))
    assert Views([given])["view0"].data.tolist() == [3] and given.nnz == 2


def test_a_row_marked_as_missing_may_hold_anything():
    tables = {"s": csr_array([[NAN], [1]]), "d": [[1], [np.inf]]}
    assert Views(tables, observed=np.eye(2)[::-1]).observed.tolist() == [[0, 1], [1, 0]]


def test_observed_is_matched_by_name_and_id():
    mask = pd.DataFrame({"b": [True, False], "a": [True, True]}, index=["y", "x"])
    X = Views({"a": frame("xy"), "b": frame("xy")}, observed=mask)
    assert X.observed.tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize(
    ("key", "ids"),
    [
        ([2, 0], "yw"),
        (slice(1, 3), "xy"),
        (1, "x"),
        ([], ""),
        (np.array([True, False, False, True]), "wz"),
        ((np.array([3]), ...), "z"),
        (([3], slice(None)), "z"),
        (pd.Series([True, False, False, False], list("zyxw")), "z"),
    ],
)
def test_rows_keep_their_ids(key, ids):
    X = Views({"a": A}, ids=list("wxyz"))[key]
    assert "".join(X.ids) == ids
    assert_array_equal(X["a"], A[["wxyz".index(i) for i in ids]])


@pytest.mark.parametrize("key", [["a"], ("a", "b"), ([0], np.array([0, 1])), 0.5])
def test_other_keys_are_refused(key):
    with pytest.raises(TypeError, match="select"):
        Views({"a": A})[key]


def test_views_never_flatten():
    with pytest.raises(TypeError, match="LandmarkProjection"):
        np.asarray(Views([A]))


def test_select_drop_and_pickle():
    X = pickle.loads(pickle.dumps(Views({"a": A, "b": A[:, 0], "c": A})))
    assert X.select("c", "a").names == ("c", "a") and X.drop("a").names == ("b", "c")
    assert X.shape == (4, 5) and "a" in X and "z" not in X and X.compute() is X


@given(st.floats(0, 1), st.integers(0, 99))
def test_hiding_only_hides_and_leaves_each_sample_a_view(rate, seed):
    values = np.random.default_rng(seed).normal(size=(3, 30, 2))
    X = Views(list(values.copy())).hide(0.3, seed + 1)
    before = X.observed
    hidden = X.hide(rate, seed)
    assert hidden.observed.any(axis=1).all() and (hidden.observed <= before).all()
    assert_array_equal(X.observed, before)
    for name, x, seen in zip(X.names, values, hidden.observed.T, strict=True):
        assert_array_equal(hidden[name], np.where(seen[:, None], x, NAN))


def test_hiding_has_the_rate_asked_for():
    hidden = Views([np.ones(5000)] * 6).hide(0.3, 0)
    assert 1 - hidden.observed.mean() == pytest.approx(0.3, abs=0.01)


def test_align_orders_labels_by_id():
    X = Views({"a": frame("xy")})
    assert X.align({"y": 2, "unused": 3, "x": 1}).tolist() == [1, 2]


def test_the_summary_shows_width_coverage_and_storage():
    tables = {"<b>": frame("wxyz"), "text": frame("w", t=["hi"]), "k": Precomputed(frame("wx"))}
    X = Views(tables | {"s": csr_array(A)}, ids=list("wxyz"))
    assert X.summary().to_numpy().tolist() == [
        [1, 4, 1.0, "dense"],
        [1, 1, 0.25, "text"],
        [1, 2, 0.5, "kernel"],
        [2, 4, 1.0, "sparse"],
    ]
    assert "25%" in repr(X) and "&lt;b&gt;" in X._repr_html_()
    assert X.to_frame("text").loc["w", "t"] == "hi"
    assert repr(Precomputed(A)) == "Precomputed(shape=(4, 2), kind='kernel')"


class ForeignTable:
    columns = ["x"]


XY = Views({"a": frame("xy")})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Views({"a": A, "b": A[:3]}), "'a' has 4, view 'b' has 3"),
        (lambda: Views({"a": A}, ids=[1, 2]), "ids has 2"),
        (lambda: Views({"a": frame("xyx")}), "'a' has duplicate ids: 'x'"),
        (lambda: Views({"a": frame(["x", None])}), "'a' has rows without an id"),
        (lambda: Views({"a": frame([7]), "b": frame(["007"])}), "'a' has 7; 'b' has '007'"),
        (lambda: Views({"a": frame("xy")}, ids=["x"]), "'a' .* not among ids: 'y'"),
        (lambda: Views({"a": frame("xy"), "b": frame("yx"), "c": A[:2]}), "'c' have no ids"),
        (lambda: Views({"a": frame("xy", g=[1, np.inf])}), "'a' .*infinity.* 'g' of samples 'y'"),
        (lambda: Views({"a": csr_array([[0, NAN]])}), "'a' contains NaN.*observed="),
        (lambda: Views({"a": frame("xy", g=[1, NAN])}), "'y' have no view"),
        (lambda: Views({"a": A[:, :0]}), "'a' has 0 feature"),
        (lambda: Views({"a": A[None]}), "'a' must be a 2-D"),
        (lambda: Views({"a": A * 1j}), "'a' has complex"),
        (lambda: Views({"a": ForeignTable()}), "Convert it to pandas"),
        (lambda: Views(A), "dict or a list"),
        (lambda: Views({0: A}), "named by strings"),
        (lambda: Views({}), "at least one view"),
        (lambda: Views([A], observed=np.ones((4, 2))), "observed has shape"),
        (lambda: Views({"a": A}, observed={"a": [0, 1, 2, 3]}), "'a' must be 4 booleans"),
        (lambda: Views({"a": A}, observed={"b": [1] * 4}), "No view 'b'"),
        (lambda: Views({"k": Precomputed(csr_array(A))}), "'k' must be a dense"),
        (lambda: Views({"k": Precomputed(-A, "distance")}), "'k' has negative"),
        (lambda: Views({"k": Precomputed(pd.DataFrame(A, columns=[0, 0]))}), "'k' has duplicate"),
        (lambda: Precomputed(A, "gram"), "kind must be"),
        (lambda: XY["b"], "No view 'b'; the views are 'a'"),
        (lambda: XY.drop("a"), "At least one"),
        (lambda: XY.hide(30), "between 0 and 1"),
        (lambda: XY.align({"x": 1}), "'y' have no label"),
        (lambda: XY.align({"x": 1, "y": None}), "'y' have no label"),
        (lambda: XY.align(pd.Series([1, 2, 3], list("xyx"))), "duplicate ids: 'x'"),
        (lambda: XY.align([1, 2]), "indexed by id"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_parts_of_an_id_are_matched_by_name():
    ids = pd.MultiIndex.from_product([[1, 2], [1, 2]], names=["subject", "visit"])
    table = pd.DataFrame({"x": [11.0, 12, 21, 22]}, ids)
    swapped = table.swaplevel().sort_index()
    X = Views({"a": table, "b": swapped})
    np.testing.assert_array_equal(X["b"], table)
    assert X.align(swapped["x"]).tolist() == [11, 12, 21, 22]
