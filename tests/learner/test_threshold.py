"""`sensitivity=` and `positive=`."""

from copy import copy

import numpy as np
import pytest

import mvda


def study(n, seed):
    """One in five is a case, which one view shows well and one poorly."""
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.2
    views = {
        name: rng.normal(size=(n, 2)) + effect * ill[:, None]
        for name, effect in (("good", 1.5), ("poor", 0.5))
    }
    return mvda.Views(views), np.where(ill, "case", "control")


def classifier(**parameters):
    return mvda.LandmarkClassifier(experts=["linear"], random_state=0, **parameters)


@pytest.fixture(scope="module")
def model():
    return classifier(sensitivity=0.9).fit(*study(1500, 0))


@pytest.mark.parametrize("as_signature", [False, True])
def test_it_holds_for_each_set_of_views(model, as_signature):
    if as_signature:
        model = mvda.Signature(model, 3).fit(*study(1500, 0))
    X, y = study(10_000, 1)
    for names in (["good", "poor"], ["good"], ["poor"]):
        found, proba = (
            model.predict(X.select(*names)) == "case",
            model.predict_proba(X.select(*names)),
        )
        assert found[y == "case"].mean() == pytest.approx(0.9, abs=0.045)
        np.testing.assert_array_equal(found, proba[:, 0] >= model.threshold(names))
        if as_signature:
            assert f"at least {model.threshold(names):.6g}" in str(model.equation(names))


def test_the_probabilities_are_left_alone(model):
    X = study(50, 1)[0]
    plain = classifier().fit(*study(1500, 0))
    np.testing.assert_allclose(model.predict_proba(X), plain.predict_proba(X))


def test_another_class_or_share_needs_no_new_fit(model):
    X, y = study(5000, 1)
    other = copy(model).set_params(positive="control", sensitivity=0.7)
    assert (model.positive_, other.positive_) == ("case", "control")
    assert (other.predict(X) == y)[y == "control"].mean() == pytest.approx(0.7, abs=0.04)


def test_of_three_classes_the_others_compete_as_usual():
    X, y = mvda.datasets.make_views(2000, random_state=0)
    model = classifier(sensitivity=0.8, positive=1).fit(X[:900], y[:900])
    new = X[900:].select("view0")
    said, proba = model.predict(new), model.predict_proba(new)
    assert (said[y[900:] == 1] == 1).mean() == pytest.approx(0.8, abs=0.07)
    np.testing.assert_array_equal(said[said != 1], 2 * (proba[:, 2] > proba[:, 0])[said != 1])


def test_it_holds_after_adapting_to_other_units(model):
    X, y = study(3000, 2)
    new = {"good": 3 * X["good"] + 10, "poor": X["poor"]}
    adapted = mvda.adapt(model, new)
    with pytest.warns(UserWarning, match="sensitivity=0.9 may not hold"):
        found = adapted.predict(new) == "case"
    assert found[y == "case"].mean() == pytest.approx(0.9, abs=0.05) and found.mean() < 0.5


@pytest.mark.filterwarnings("error:This model was adapted")
def test_a_sites_labels_set_it_where_cases_are_milder(model):
    X, y = study(3000, 2)
    new = mvda.Views({"good": X["good"] - 0.7 * (y == "case")[:, None], "poor": X["poor"]})
    adapted = mvda.adapt(model, new, dict(enumerate(y[:400])))
    before, after = (
        (m.predict(new) == y)[400:][y[400:] == "case"].mean() for m in (model, adapted)
    )
    assert before < 0.8 and after == pytest.approx(0.9, abs=0.07)


def test_too_few_cases_for_the_share_are_all_found():
    X, y = study(60, 0)
    with pytest.warns(UserWarning, match="Too few training samples are 'case'"):
        model = classifier(sensitivity=0.999).fit(X, y)
    assert set(model.predict(X)) == {"case"}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sensitivity": 90}, "sensitivity must be between 0 and 1, not 90"),
        ({"sensitivity": 1.0}, "sensitivity must be between 0 and 1"),
        ({"positive": "ill"}, "positive='ill' names no class. The classes are 'case'"),
    ],
)
def test_bad_values_are_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        classifier(**parameters).fit(*study(60, 0))
