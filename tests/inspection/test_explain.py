import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mvda
from mvda.landmarks._projection import Landmarks
from mvda.learner.experts.kernel._expert import ScaledView
from mvda.statistics._scaling import Scaling

RNG = np.random.default_rng(0)
SHEET = pd.DataFrame({"age": RNG.normal(60, 9, 150), "ward": RNG.choice(list("abc"), 150)})
SHEET.loc[::9, "age"] = np.nan
COUNTS, POINTS = RNG.poisson(1, (150, 12)).astype(float), RNG.normal(size=(150, 2))
RISK = (SHEET["ward"] == "b") * 2 + SHEET["age"].fillna(60) / 9 + COUNTS[:, 0] + POINTS[:, 0]
MIXED = mvda.Views(
    {
        "clinic": SHEET,
        "counts": csr_array(COUNTS),
        "near": mvda.Precomputed(cdist(POINTS, POINTS), "distance"),
    }
).hide(0.2, random_state=0)


def total(explanation):
    return explanation.values.sum(axis=1) + explanation.base


@pytest.fixture(scope="module")
def three_classes():
    model = mvda.LandmarkClassifier(experts=["kernel", "linear", "trees"], random_state=0)
    return model.fit(MIXED, pd.qcut(RISK, 3, list("xyz")).to_numpy())


def test_every_expert_divides_its_own_outputs_exactly(three_classes):
    views = three_classes.match_views(MIXED)
    for expert in (member.expert for member in three_classes.committee_.members):
        own = views.select(*expert.view_names)
        own = own[own.observed.all(axis=1)]
        direction = np.random.default_rng(0).normal(size=(len(own), 3))
        parts = expert.contributions(own, direction).values()
        steps = expert.outputs(own, np.arange(len(own)), {}) - expert.baseline
        found = sum(part.reshape(len(own), -1).sum(axis=1) for part in parts)
        assert_allclose(found, np.sum(steps * direction, axis=1), atol=1e-6)


@pytest.mark.parametrize("unit_length", [False, True])
def test_a_damped_view_credits_the_columns_and_not_their_mixtures(unit_length):
    damping = 0.6 * np.linalg.qr(RNG.normal(size=(5, 2)))[0]
    scaling = Scaling(False, np.zeros(5), True, np.ones(5), unit_length, False, damping)
    landmarks = Landmarks.of("view0", "squared_euclidean", scaling, RNG.normal(size=(7, 5)))
    rows, slopes = RNG.normal(size=(4, 5)) * [1, 1, 0, 1, 1], RNG.normal(size=(4, 7))
    parts = ScaledView(landmarks, 1.0).contributions(mvda.Views([rows]), np.arange(7), slopes, 0.0)
    changes = landmarks.compare(rows) - landmarks.norms
    assert_allclose(parts.sum(axis=1), np.sum(slopes * changes, axis=1))
    assert not parts[:, 2].any()


def test_the_parts_add_up_to_the_log_odds_of_the_class(three_classes):
    odds = logit(three_classes.predict_proba(MIXED))
    assert_allclose(total(mvda.explain(three_classes, MIXED, "y")), odds[:, 1], atol=1e-7)
    predicted = mvda.explain(three_classes, MIXED)
    assert_allclose(total(predicted), odds.max(axis=1), atol=1e-7)
    assert list(predicted.target) == list(three_classes.predict(MIXED))


def test_categories_gaps_and_missing_views(three_classes):
    explanation = mvda.explain(three_classes, MIXED, "z")
    values = explanation.values
    assert list(values["clinic"]) == ["age", "ward"] and list(values["near"]) == ["(whole view)"]
    assert not explanation.by_view.to_numpy()[~MIXED.observed].any()
    seen = MIXED.observed[:, 0]
    assert ((values["clinic", "ward"] > 0) == (SHEET["ward"] == "b"))[seen].mean() > 0.9


def test_a_linear_model_gives_its_terms():
    X = RNG.normal(5, 2, (200, 3))
    targets = np.column_stack([X[:, 0], X @ [3, -2, 0]])
    model = mvda.LandmarkRegressor(experts=["linear"]).fit(X, targets)
    explanation = mvda.explain(model, X, target=1)
    assert_allclose(explanation.values, (X - X.mean(axis=0)) * [3, -2, 0], atol=0.01)
    assert_allclose(explanation.base, targets[:, 1].mean(), atol=0.01)
    with pytest.raises(ValueError, match="target=, from 0 to 1"):
        mvda.explain(model, X)


def test_a_pipeline_is_explained_by_the_columns_that_reach_the_model():
    steps = mvda.PerView(StandardScaler()), mvda.LandmarkClassifier(experts=["linear"])
    pipeline = make_pipeline(*steps).fit({"a": COUNTS}, COUNTS[:, 0] + POINTS[:, 0] > 1)
    explanation = mvda.explain(pipeline, {"a": COUNTS})
    assert_allclose(total(explanation), pipeline.decision_function({"a": COUNTS}))
    assert explanation.values.abs().mean().idxmax() == ("a", 0)


def test_what_cannot_be_explained_is_refused(three_classes):
    with pytest.raises(TypeError, match="not a LogisticRegression"):
        mvda.explain(LogisticRegression(), COUNTS)
    with pytest.raises(ValueError, match="none of the classes 'x', 'y', 'z'"):
        mvda.explain(three_classes, MIXED, "w")


def test_repeated_column_names_stay_apart():
    genes = pd.DataFrame(COUNTS[:, :4], columns=list("aabb"))
    model = mvda.LandmarkRegressor(experts=["linear"]).fit({"rna": genes}, RISK)
    assert list(mvda.explain(model, {"rna": genes}).values["rna"]) == list("aabb")
