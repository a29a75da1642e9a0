import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.class_weight import compute_class_weight

from mvda import MVLSVM, LandmarkRegressor, Views
from mvda.data._labels import per_sample, refuse_other_order, sample_weights
from mvda.targets.classes._reading import class_codes, class_weights
from mvda.targets.numbers._reading import numeric_targets

PLAIN = Views([np.ones(3)])
NAMED = Views([np.ones(3)], ids=list("abc"))
NUMBERED = Views([np.ones(3)], ids=[2, 0, 1])


@pytest.mark.parametrize(
    ("views", "labels", "expected"),
    [
        (NAMED, pd.Series([3, 1, 2], list("cab")), [1, 2, 3]),
        (NAMED, {"c": 3, "a": 1, "b": 2}, [1, 2, 3]),
        (NAMED, pd.Series([3, 1, 2]), [3, 1, 2]),
        (NUMBERED, pd.Series([0, 1, 2]), [2, 0, 1]),
        (PLAIN, pd.Series([3, 1, 2], [9, 4, 7]), [3, 1, 2]),
    ],
)
@pytest.mark.filterwarnings("ignore:X's index starts")
def test_labels_go_by_id_where_both_sides_have_ids(views, labels, expected):
    assert per_sample(views, labels).tolist() == expected


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a", "b"],
        [True, False, True],
        [2.0, -1.0, 2.0],
        np.array([2, 1, 2], object),
        pd.Series(["b", "a", "b"], dtype="category"),
        pd.Series(["b", "a", "b"], dtype="string"),
        pd.Series([2, 1, 2], dtype="Int64"),
    ],
)
def test_any_type_of_label_comes_back(labels):
    classes, codes = class_codes(PLAIN, labels)
    assert codes.tolist() == [1, 0, 1] and classes[codes].tolist() == list(labels)


@pytest.mark.parametrize("choice", [None, "balanced", {"b": 3}, {"a": 2, "b": 0, "unseen": 1}])
def test_class_weights_are_those_of_scikit_learn(choice):
    classes = np.array(["a", "b"])
    expected = compute_class_weight(choice, classes=classes, y=list("abb"))
    assert_allclose(class_weights(choice, classes, np.array([1, 2])), expected)


def test_one_number_weights_every_sample():
    assert sample_weights(PLAIN, 2).tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("function", "views", "values", "message"),
    [
        (per_sample, NAMED, None, "y is None"),
        (per_sample, NAMED, [1, 2], "3 samples, but there are 2 labels"),
        (per_sample, NAMED, ["x", np.nan, "y"], "'b' have no label"),
        (per_sample, NAMED, [1, 2, np.inf], "'c' have no label"),
        (per_sample, NAMED, pd.Series([1, 2, 3], [7, 8, 9]), "ids are 7, 8, 9"),
        (per_sample, PLAIN, pd.Series([1, 2, 3], list("abc")), "X has none"),
        (class_codes, PLAIN, np.array(["a", 1, 1], object), "mix text"),
        (class_codes, PLAIN, [0.5, 0.25, 1], "continuous"),
        (numeric_targets, NAMED, ["1", "x", "2"], "must be numbers"),
        (numeric_targets, NAMED, ["1", "nan", "2"], "'b' have no target"),
        (numeric_targets, NAMED, np.ones((3, 1, 1)), "two dimensions"),
        (sample_weights, NAMED, np.array([1, np.inf, 1], object), "'b' have no sample weight"),
        (sample_weights, NAMED, [1, -1, 1], "non-negative"),
        (sample_weights, NAMED, [0, 0, 0], "zero"),
        (refuse_other_order, NAMED, pd.Series([1, 2, 3], list("cab")), "X.align"),
        (refuse_other_order, NAMED, {"a": 1, "b": 2, "c": 3}, "X.align"),
    ],
)
def test_bad_values_are_named(function, views, values, message):
    with pytest.raises(ValueError, match=message):
        function(views, values)


@pytest.mark.parametrize("choice", ["even", np.ones(2), {"typo": 2}, {"a": -1}, {"a": 0, "b": 0}])
def test_bad_class_weights_are_refused(choice):
    with pytest.raises(ValueError, match="class_weight"):
        class_weights(choice, np.array(["a", "b"]), np.array([1, 2]))


@pytest.mark.parametrize("kind", [object, str])
@pytest.mark.parametrize(
    ("odd", "message"),
    [("Yes", "both 'Yes' and 'yes'"), (" ", "' ' counts as a class"), ("nan", "'nan' counts")],
)
def test_a_class_that_looks_like_a_slip_warns(odd, message, kind):
    with pytest.warns(UserWarning, match=message):
        classes, _ = class_codes(PLAIN, np.array(["yes", "no", odd], kind))
    assert len(classes) == 3


def test_a_name_in_the_place_of_values_points_to_the_readers():
    with pytest.raises(ValueError, match=r"a site for each sample, not the name 'lab'.*read_l"):
        per_sample(NAMED, "lab", "site")
    with pytest.raises(ValueError, match=r"'rna' is a file's name.*read_views"):
        Views({"rna": "rna.csv"})


@pytest.mark.parametrize("slip", ["luminal a", "Luminal_A", "LuminalA", "Luminal A. "])
def test_a_class_in_another_spelling_gets_a_warning_in_fit_and_in_score(slip):
    X, y = np.arange(12.0)[:, None], np.repeat(["Basal", "Luminal A"], 6).astype(object)
    model = MVLSVM(4, random_state=0).fit(X, y)
    slipped = np.where(np.arange(12) < 9, y, slip)
    with pytest.warns(UserWarning, match=f"{slip!r} is not the model's class 'Luminal A'"):
        assert model.score(X, slipped) == np.mean(model.predict(X) == slipped)
    with pytest.warns(UserWarning, match="has both .* which count as different"):
        class_codes(Views([X]), slipped)


def test_a_site_for_each_subject_is_refused():
    X, sites = np.random.default_rng(0).normal(size=(15_000, 2)), np.arange(15_000)
    with pytest.raises(ValueError, match="15,000 different values.*pass subjects as groups"):
        LandmarkRegressor().fit(X, X.sum(axis=1), sites=sites)
