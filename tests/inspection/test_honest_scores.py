"""Scores that folds, repeated samples or the labels' order could make untrue."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.sparse import csr_array
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneGroupOut, LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import mvda
from mvda.inspection import feature_importance, score_by_pattern
from mvda.statistics import shared_view_groups, splitter
from mvda.targets._baselines import SideBySide
from mvda.targets.classes._positive import positive_class

pytestmark = pytest.mark.usefixtures("few_resamples")

RNG = np.random.default_rng(0)
IDS = pd.Index([f"s{i}" for i in range(90)])
A = pd.DataFrame(RNG.normal(size=(90, 2)), IDS, ["marker", "noise"])
B = pd.DataFrame(RNG.normal(size=(90, 2)), IDS, ["p", "q"])
RISK = A["marker"] + RNG.normal(size=90)
Y = pd.Series(np.where(RISK > 0.5, "case", "control"), IDS)
PATIENT = np.arange(90) // 2


def flat(estimator):
    return make_pipeline(SideBySide(), estimator)


def quick(X, y, estimator=None, **options):
    model = flat(estimator or LogisticRegression())
    return mvda.evaluate(model, X, y, **{"cv": 2, "baselines": False, "random_state": 0} | options)


@pytest.mark.parametrize(
    "how",
    [
        {"cv": LeaveOneOut()},
        {"cv": "sites", "sites": np.argsort(np.argsort(RISK.to_numpy() + A["noise"])) // 30},
        {"cv": LeaveOneGroupOut(), "groups": (Y == "case") * 10 + np.arange(90) % 4},
    ],
    ids=["one sample", "sites of unequal mix", "groups of one class"],
)
def test_a_model_of_the_prior_alone_ranks_as_a_guess_does(how):
    """Pooled, its outputs would give an AUC far under a half: 0 for leave-one-out."""
    result = quick({"a": A[["noise"]]}, Y, DummyClassifier(), **how)
    assert result.scores.loc["roc_auc", "score"] == pytest.approx(0.5)
    assert metrics.auc(*result.exhibits["roc"].series["case"]) == pytest.approx(0.5)
    assert len(result.exhibits["calibration"].series["“case”"][0]) == 1


def test_the_roc_curve_has_the_reported_area_also_with_ties():
    result = quick({"a": A}, Y, KNeighborsClassifier(), cv=KFold(4))
    area = metrics.auc(*result.exhibits["roc"].series["case"])
    assert area == pytest.approx(result.scores.loc["roc_auc", "score"])


@pytest.mark.parametrize(
    ("labels", "counts", "expected"),
    [
        (["case", "control"], [9, 1], "case"),
        (["AD", "Healthy"], [9, 1], "AD"),
        (["no relapse", "relapse"], [1, 9], "relapse"),
        (["Non-responder", "Responder"], [1, 9], "Responder"),
        (["ER+", "ER-"], [9, 1], "ER+"),
        ([0.0, 1.0], [1, 9], 1.0),
        ([False, True], [1, 9], True),
        (["left", "right"], [1, 9], "left"),
        (["left", "right"], [5, 5], "right"),
    ],
)
def test_the_positive_class_is_the_marked_one_or_else_the_rarer(labels, counts, expected):
    assert labels[positive_class(np.array(labels), np.array(counts))] == expected


@pytest.mark.parametrize(("positive", "label"), [(None, "case"), ("control", "control")])
def test_everything_is_about_the_positive_class(positive, label):
    result = quick({"a": A}, Y, positive=positive, scoring="f1")
    said, scores = result.predictions["predicted"], result.scores["score"]
    assert scores["f1"] == pytest.approx(metrics.f1_score(Y, said, pos_label=label))
    assert scores["sensitivity"] == pytest.approx(metrics.recall_score(Y, said, pos_label=label))
    assert result.positive == label and list(result.exhibits["roc"].series) == [label]
    model = flat(LogisticRegression())
    table = feature_importance(model, {"a": A}, Y, positive=positive, n_repeats=1)
    for columns in (table, result.columns):
        assert (columns.loc[("a", "marker"), "direction"] > 0) == (label == "case")


@pytest.mark.parametrize(
    "name",
    [
        "precision",
        "recall",
        "jaccard",
        "average_precision",
        "neg_brier_score",
        "roc_auc_ovo",
        "positive_likelihood_ratio",
        "neg_negative_likelihood_ratio",
    ],
)
def test_scikit_learns_scorings_of_two_classes_take_text_labels(name):
    X, flags = mvda.Views({"a": A}), Y == "case"
    model, twin = (flat(LogisticRegression()).fit(X, y) for y in (Y, flags))
    ours = score_by_pattern(model, X, Y, scoring=name).attrs["score"]
    assert ours == pytest.approx(metrics.get_scorer(name)(twin, X, flags))


def test_a_positive_class_is_refused_for_numbers():
    with pytest.raises(ValueError, match="positive= does not apply to what Ridge predicts"):
        quick({"a": A}, RISK, Ridge(), positive=1)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_samples_that_share_a_view_share_a_fold(form):
    exome = 1.0 * (np.random.default_rng(0).random((45, 60)) < 0.3)
    X = {"exome": form(exome[PATIENT]), "rna": B.to_numpy()}
    with pytest.warns(UserWarning, match="90 samples have the same values in 'exome'"):
        result = quick(X, PATIENT % 2, KNeighborsClassifier(1), cv=3)
    assert (result.predictions["fold"].groupby(PATIENT).nunique() == 1).all()
    assert quick(X, PATIENT % 2, groups=np.arange(90)).notes == []


def test_a_leak_is_noted_even_where_warnings_are_silenced():
    with warnings.catch_warnings(action="ignore"):
        notes = quick({"a": A.assign(days=RISK.where(Y == "case"))}, Y).notes
    assert "'days' of view 'a' gives the target away" in notes[0]


def test_replicates_share_a_fold():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(45, 20))[PATIENT] + rng.normal(0, 0.01, (90, 20))
    with pytest.warns(UserWarning, match="50% of the samples nearly repeat"):
        folds = quick({"a": values}, PATIENT % 2).predictions["fold"]
    assert (folds.groupby(PATIENT).nunique() == 1).all()


def test_rows_that_are_equal_by_chance_are_no_subject():
    rng = np.random.default_rng(0)
    views = {"sheet": rng.integers(3, size=(500, 6)), "rare": rng.random((500, 300)) < 0.004}
    with warnings.catch_warnings(action="error"):
        assert shared_view_groups(mvda.Views(views), "", 0) is None


def test_splits_that_cut_groups_are_mended_or_refused():
    X, y = {"a": np.random.default_rng(0).normal(size=(45, 2))[PATIENT]}, PATIENT % 2
    mixed = KFold(5, shuffle=True, random_state=0)
    with pytest.warns(UserWarning, match="one group on both sides"):
        result = quick(X, y, KNeighborsClassifier(1), cv=mixed, groups=PATIENT)
    assert result.scores.loc["accuracy", "score"] < 0.7
    with pytest.raises(ValueError, match="one group on both sides.*cv=5"):
        quick(X, y, cv=mixed, groups=PATIENT // 9)


def test_large_groups_fall_differently_under_each_seed_and_keep_the_classes_even():
    groups, seen = np.repeat(np.arange(24), np.arange(20, 92, 3)), set()
    for seed in range(3):
        splits = splitter(4, seed, stratified=True, grouped=True).split(groups, groups % 2, groups)
        tests = [groups[test] for _, test in splits]
        seen.add(frozenset(map(frozenset, tests)))
        assert sum(len(set(test)) for test in tests) == 24
        assert all(0.35 < np.mean(test % 2) < 0.65 for test in tests)
    assert len(seen) == 3


def test_the_page_shows_no_sample_unless_asked():
    sheet = A.assign(marker=A["marker"].mask(IDS == "s17", 98765.0))
    model = mvda.LandmarkRegressor(experts=["linear"], random_state=0)
    with pytest.warns(UserWarning, match="s17"):
        result = mvda.evaluate(model, {"a": sheet}, RISK, 2, baselines=False, random_state=0)
    plain, full = result.to_html(), result.to_html(show_samples=True)
    for sign in ("s17&#39;", "98765 in", "Residuals"):
        assert sign in full and sign not in plain
    assert "wild cell" in plain and "no ids, and no values of single samples" in plain
    assert "shows samples&#39; ids" in full


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.permutations(range(90)), st.booleans(), st.booleans())
def test_the_order_of_rows_views_and_columns_changes_nothing(rows, grouped, numbers):
    y, model = (RISK, Ridge()) if numbers else (Y, LogisticRegression())
    options = {"groups": pd.Series(PATIENT, IDS) if grouped else None, "n_permutations": 2}
    first = quick({"a": A, "b": B}, y, model, **options)
    other = quick({"b": B.iloc[rows], "a": A.iloc[rows, ::-1]}, y[::-1], model, **options)
    assert other.p_value == pytest.approx(first.p_value)
    for name in ("scores", "comparison", "predictions", "views", "columns"):
        tables = (getattr(result, name).sort_index() for result in (first, other))
        pd.testing.assert_frame_equal(*tables, atol=1e-6)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.floats(1e-3, 1e3), st.floats(-100, 100), st.floats(0.5, 0.9))
def test_units_change_no_r2_and_more_confidence_widens_every_interval(scale, offset, confidence):
    first, moved = (quick({"a": A}, y, Ridge()).scores for y in (RISK, scale * RISK + offset))
    pd.testing.assert_frame_equal(moved, first.mul([1, scale, scale, 1], axis=0), atol=1e-9)
    less = quick({"a": A}, RISK, Ridge(), confidence=confidence).scores
    bounds = [first["low"], less["low"], less["score"], less["high"], first["high"]]
    assert (np.diff(bounds, axis=0) > 0).all()
