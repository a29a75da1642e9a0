import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.sparse import csr_array
from sklearn.preprocessing import FunctionTransformer

import mvda
from mvda.data._categories import decoded, encoded

RNG = np.random.default_rng(0)
N = 90
Y = np.arange(N) % 3
LAB = RNG.normal(size=(N, 4)) + 4 * np.eye(4)[Y]
CLINIC = pd.DataFrame(
    {
        "age": RNG.normal(60, 9, N),
        "ward": np.array(["east", "north", "west"])[Y],
        "sex": RNG.choice(["f", "m"], N),
        "grade": pd.Categorical(np.array([3, 1, 2])[Y], [3, 2, 1, 0], ordered=True),
        "smokes": Y == 1,
    }
)
BY_HAND = np.column_stack(
    [
        CLINIC["age"],
        pd.get_dummies(CLINIC["ward"]),
        CLINIC["sex"] == "m",
        pd.get_dummies(CLINIC["grade"])[[3, 2, 1]],
        CLINIC["smokes"],
    ]
).astype(float)
NOISY = np.where(RNG.random(N) < 0.3, RNG.integers(3, size=N), Y)


@pytest.fixture(scope="module")
def model():
    return mvda.LandmarkProjection(10, random_state=0).fit({"clinic": CLINIC, "lab": LAB})


def test_indicators_take_the_place_of_their_column(model):
    table = model.match_views({"clinic": CLINIC}).table("clinic")
    assert_array_equal(table.values, BY_HAND)
    assert list(table.columns[:5]) == ["age", "ward=east", "ward=north", "ward=west", "sex=m"]
    assert list(table.sources) == [0, 1, 1, 1, 2, 3, 3, 3, 4]
    assert list(table.source_columns) == list(CLINIC)
    assert list(table.indicators) == [False] + [True] * 8
    assert model.n_features_in_ == 9


@pytest.mark.parametrize("name", ["MVLSVM", "MVMLClassifier", "SVM2K"])
def test_estimators_do_as_with_indicators_made_by_hand(name):
    def scores(clinic):
        X = {"clinic": clinic, "lab": LAB}
        model = getattr(mvda, name)(scale=False, selection="random", random_state=0)
        return model.fit(X, NOISY).decision_function(X)

    assert_allclose(scores(CLINIC), scores(BY_HAND), atol=1e-8)


def test_a_column_of_categories_weighs_as_one_standardised_column(model):
    scaled = model.maps_["clinic"].landmarks.scaling.apply(BY_HAND)
    assert_allclose(np.bincount([0, 1, 1, 1, 2, 3, 3, 3, 4], scaled.var(axis=0)), 1)


def test_coded_views_can_be_matched_again_and_by_another_model(model):
    coded = model.match_views({"clinic": CLINIC, "lab": LAB})
    assert model.match_views(coded)["clinic"] is coded["clinic"]
    other = mvda.LandmarkProjection(5).fit({"clinic": CLINIC.iloc[:, ::-1], "lab": LAB})
    assert_array_equal(
        other.match_views(coded)["clinic"], other.match_views({"clinic": CLINIC})["clinic"]
    )
    back = decoded(coded).to_frame("clinic")
    assert_frame_equal(back.astype(object), CLINIC.astype(object))


def test_an_unseen_category_is_a_gap_with_a_warning(model):
    new = CLINIC[:3].assign(ward=["east", "south", None]).set_axis(["a", "b", "c"])
    with pytest.warns(UserWarning, match="'ward' of view 'clinic'.*'south', in samples 'b'"):
        values = model.match_views({"clinic": new})["clinic"]
    assert_array_equal(values[:, 1:4], [[1, 0, 0], [np.nan] * 3, [np.nan] * 3])


def test_a_sample_with_only_an_unseen_category_is_still_predicted():
    model = mvda.LandmarkProjection(5).fit(CLINIC[["ward"]])
    with pytest.warns(UserWarning, match="unseen"):
        assert np.isfinite(model.transform(pd.DataFrame({"ward": ["south"]}))).all()


def test_new_columns_may_come_in_another_type(model):
    new = CLINIC.assign(
        age=CLINIC["age"].map(repr),
        ward=np.nan,
        sex=(CLINIC["sex"] + " ").astype("category"),
        grade=CLINIC["grade"].astype(float),
        smokes=CLINIC["smokes"].astype(int),
    )
    expected = BY_HAND.copy()
    expected[:, 1:4] = np.nan
    assert_allclose(model.match_views({"clinic": new})["clinic"], expected)
    with pytest.raises(ValueError, match="'age' of view 'clinic' held numbers.*'old' in samples 0"):
        model.match_views({"clinic": CLINIC[:1].assign(age="old")})


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*range(N - 1), "1,5"], "numbers, but also '1,5'"),
        (["0", "1"] * 44 + ["?", "n/a"], "numbers, but also"),
        ([f"P{i}" for i in range(N)], "like ids"),
        (pd.date_range("2020", periods=N), "dates"),
        (pd.to_timedelta(range(N), "D"), "dates or times"),
    ],
)
def test_what_is_no_category_is_refused_unless_declared(cells, message):
    frame = pd.DataFrame({"c": cells})
    with pytest.raises(ValueError, match=f"Column 'c' of view 'a' .*{message}"):
        encoded(mvda.Views({"a": frame}))
    table = encoded(mvda.Views({"a": frame.astype("category")})).table("a")
    assert table.width == frame["c"].nunique()


def test_too_many_categories_are_refused():
    with pytest.raises(ValueError, match="1001 categories, past the limit of 1000"):
        encoded(mvda.Views({"a": pd.Series([f"c{i}" for i in range(1001)] * 2)}))


@pytest.mark.parametrize("store", [csr_array, lambda x: da.from_array(x, chunks=(40, 4))])
def test_categories_go_with_sparse_and_dask_views(store):
    def features(clinic):
        X = {"clinic": clinic, "lab": store(LAB)}
        model = mvda.LandmarkProjection(10, scale=False, selection="random", random_state=0)
        return np.asarray(model.fit(X).transform(X))

    assert_allclose(features(CLINIC), features(BY_HAND), atol=1e-8)


def test_one_table_is_split_and_an_array_of_objects_is_read():
    model = mvda.LandmarkProjection(5, views={"a": ["ward", "age"], "b": ["smokes"]}).fit(CLINIC)
    views = model.match_views(CLINIC)
    assert_array_equal(views["a"], BY_HAND[:, [1, 2, 3, 0]])
    assert views.table("b").indicators.all()
    cells = CLINIC[["age", "ward"]].to_numpy()
    assert_array_equal(encoded(mvda.Views([cells]))["view0"], BY_HAND[:, :4])


def test_the_imputer_gives_back_categories_and_booleans():
    imputer = mvda.LandmarkImputer(30, random_state=0).fit({"clinic": CLINIC, "lab": LAB})
    filled = imputer.transform({"clinic": CLINIC[10:], "lab": pd.DataFrame(LAB)})
    frame = filled.to_frame("clinic").sort_index()
    assert_frame_equal(frame[10:], CLINIC[10:], check_index_type=False)
    known = ["ward", "grade", "smokes"]
    assert_frame_equal(frame[known], CLINIC[known], check_index_type=False)
    absent = imputer.transform({"lab": LAB[:10]}).to_frame("clinic")
    assert_array_equal(absent[known], CLINIC[known][:10])
    with pytest.warns(UserWarning, match="unseen"):
        kept = imputer.transform({"clinic": CLINIC[:2].assign(ward=["south", ""]), "lab": LAB[:2]})
    assert list(kept["clinic"]["ward"]) == ["south", "north"]


def test_the_imputer_gives_back_booleans_among_numbers():
    frame = pd.DataFrame(LAB).assign(smokes=pd.array(CLINIC["smokes"], "boolean"))
    frame.loc[:5, "smokes"] = pd.NA
    imputer = mvda.LandmarkImputer(30, random_state=0).fit(frame)
    for given in (frame, frame.astype({0: str})):
        pd.testing.assert_series_equal(imputer.transform(given)["smokes"], CLINIC["smokes"])
    whole = np.column_stack([LAB, CLINIC["smokes"]])
    assert_array_equal(imputer.transform(csr_array(whole)).toarray(), whole)


def test_per_view_receives_the_text(model):
    seen = []
    steps = mvda.PerView({"clinic": FunctionTransformer(lambda x: seen.append(x) or x)})
    steps.fit(model.match_views({"clinic": CLINIC, "lab": LAB}))
    assert list(seen[0]["ward"]) == list(CLINIC["ward"])


def test_a_saved_model_keeps_its_categories(model, tmp_path):
    mvda.save(model, tmp_path / "m.mvda")
    X = {"clinic": CLINIC}
    assert_allclose(mvda.load(tmp_path / "m.mvda").transform(X), model.transform(X), atol=1e-10)


def test_the_imputer_keeps_the_categories_of_reordered_rows():
    clinic = pd.DataFrame({"age": np.arange(40.0), "ward": ["east"] * 20 + ["west"] * 20})
    X = mvda.Views({"clinic": clinic, "lab": clinic[["age"]] ** 2})
    for rows in (np.arange(40)[::-1], np.arange(10, 40)):
        filled = mvda.LandmarkImputer().fit_transform(X[rows]).to_frame("clinic")
        assert filled["ward"].tolist() == clinic["ward"][rows].tolist()
