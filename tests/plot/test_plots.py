from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.pipeline import make_pipeline

from mvda import MVLSVM, LandmarkImputer, MVMLClassifier, PerView, Views, inspection, plot
from mvda.adaptation import KernelMeanMatching, LandmarkAlignment, SubspaceAlignment
from mvda.datasets import make_views
from mvda.drawing._exhibits import Chart
from mvda.inspection import Explanation

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")

#: Drawing fails if this is parsed as a formula.
PRICE = r"from $1_ to $\2"
MADE, Y = make_views(80, (4, 3), random_state=0)
FULL = Views({"a": MADE["view0"], PRICE: MADE["view1"]}, ids=[f"s{i}" for i in range(80)])
X = FULL.hide(0.3, random_state=0)
SVM = MVLSVM(10, random_state=0)


@pytest.fixture(autouse=True)
def draw_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).draw_without_rendering()
    plt.close("all")


def texts(labels):
    return [label.get_text().replace(r"\$", "$") for label in labels]


def test_the_pattern_shows_every_sample_with_the_complete_ones_first():
    ax = plt.subplots()[1]
    assert plot.missing_pattern(X, ax=ax) is ax
    shown = ax.images[0].get_array()
    assert_array_equal(shown.sum(axis=1), X.observed.sum(axis=0))
    assert shown[:, : X.observed.all(axis=1).sum()].all()
    assert texts(ax.get_yticklabels())[1] == f"{PRICE} ({X.observed[:, 1].mean():.0%})"


def test_curves_of_several_models_share_axes():
    frame = inspection.score_by_missing_rate(SVM, X, Y, cv=2, rates=[0.5, 0])
    ax = plot.missing_rate(frame, label=PRICE, ax=plot.missing_rate(frame))
    assert_allclose(ax.lines[1].get_xydata(), frame[["missing", "score"]][::-1] * [100, 1])
    assert texts(ax.get_legend().get_texts()) == [PRICE] and ax.get_ylabel() == "accuracy"


@pytest.mark.parametrize("ways", [["hidden"], ["hidden", "refitted"]])
def test_each_bar_stands_beside_its_view(ways):
    frame = inspection.view_importance(SVM, X, Y, cv=2, refit=len(ways) == 2, random_state=0)
    ax = plot.view_importance(frame[::-1])
    names = texts(ax.get_yticklabels())
    assert frame.loc[names, "hidden"].is_monotonic_decreasing
    assert_allclose([bars.datavalues for bars in ax.containers], frame.loc[names, ways].T)


def test_only_reconstructed_cells_are_drawn_matched_by_id():
    filled, lost = LandmarkImputer(10).fit_transform(X), ~X.observed[:, 1]
    ax = plot.reconstruction(FULL[::-1], filled, PRICE)
    mean, spread = FULL[PRICE].mean(axis=0), FULL[PRICE].std(axis=0)
    x, y = (((views[PRICE][lost] - mean) / spread).ravel() for views in (FULL, filled))
    assert_allclose(
        sorted(ax.collections[0].get_offsets().tolist()), sorted(zip(x, y, strict=True))
    )
    assert ax.get_title().endswith(f"{1 - np.sum((x - y) ** 2) / np.sum(x**2):.2f}")


def test_categories_are_left_out_of_a_reconstruction():
    true = pd.DataFrame({"age": [1.0, 2, 3, 4], "ward": list("abca")})
    filled = true.assign(age=[1.0, 2, 3, 5], ward=list("abcb"))
    ax = plot.reconstruction({"clinic": true}, {"clinic": filled}, "clinic")
    assert_allclose(ax.collections[0].get_offsets(), np.array([[1.5, 2.5]]) / np.std([1, 2, 3, 4]))


def test_interactions_are_those_of_the_model():
    model = make_pipeline(PerView(None), MVMLClassifier(n_landmarks=10)).fit(X, Y)
    ax = plot.view_interactions(model)
    assert_array_equal(ax.images[0].get_array(), model[-1].view_interactions_)
    assert texts(ax.get_xticklabels()) == texts(ax.get_yticklabels()) == ["a", PRICE]


def gap(ax):
    source, target = (points.get_offsets() for points in ax.collections[:2])
    return np.linalg.norm(source.mean(axis=0) - target.mean(axis=0)) / source.std(axis=0).max()


def test_alignment_brings_the_domains_together():
    target = {name: X[name][:50] + 9 for name in X.names}
    before, after = plot.alignment(SubspaceAlignment(2).fit(X, X_target=target), X, target)
    assert gap(before) > 2 and gap(after) < 0.5
    assert [len(points.get_offsets()) for points in after.collections] == [80, 50]


@pytest.mark.parametrize("table", [MADE["view0"][:, :1], csr_array(np.tile(MADE["view0"], 4))])
def test_landmarks_are_ringed(table):
    source, target = table[:45], table[45:]
    adapter = LandmarkAlignment(1, n_landmarks=10, random_state=0).fit(source, X_target=target)
    for ax in plot.alignment(adapter, source, target, ax=plt.subplots(2)[1]):
        sources, targets, rings = (points.get_offsets().tolist() for points in ax.collections)
        expected = [sources[i] for i in adapter.source_landmarks_]
        assert sorted(rings) == sorted(expected + [targets[i] for i in adapter.target_landmarks_])
    with pytest.raises(ValueError, match="among whose rows"):
        plot.alignment(adapter, source[:1], target[:1])


def test_the_shift_report_gives_each_view_its_move_and_verdict():
    views = {
        "status": ["shifted", "absent"],
        "effect": [1.5, np.nan],
        "change": [2.0, np.nan],
        "agreement": [0.8, np.nan],
        "agreement_in_training": 0.9,
        "missing": [0, 1],
        "missing_in_training": 0,
    }
    ax = plot.shift_report(SimpleNamespace(views=pd.DataFrame(views, X.names)))
    assert ax.containers[0].datavalues.tolist() == [1.5, 0]
    assert texts(ax.get_yticklabels()) == ["a", PRICE]
    verdicts = ["SHIFTED by 2 SDs\nagreement 0.90 → 0.80", "ABSENT\nmissing 0% → 100%"]
    assert texts(ax.child_axes[0].get_yticklabels()) == verdicts


def test_each_score_stands_beside_its_pattern_within_its_interval():
    frame = inspection.score_by_pattern(SVM, X, Y, cv=2, random_state=0)
    ax = plot.scores(frame)
    assert_allclose(ax.lines[0].get_xdata(), frame["score"])
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], frame[["low", "high"]])
    assert texts(ax.get_yticklabels()) == [f"{x} ({n})" for x, n in frame["n_samples"].items()]


def test_a_chart_draws_and_names_each_series():
    series = {PRICE: (np.arange(3), np.arange(3) ** 2), "_hidden": (np.arange(2), np.ones(2))}
    ax = plot.chart(Chart("", PRICE, PRICE, series, "steps", "diagonal"))
    assert_array_equal(ax.lines[0].get_xydata().T, series[PRICE])
    assert texts(ax.get_legend().get_texts()) == list(series) and ax.get_xlim() == ax.get_ylim()


COLUMNS = pd.MultiIndex.from_product([["v"], ["w", PRICE, "y", "z"]])
EXPLAINED = Explanation(
    pd.DataFrame([[0.0] * 4, [0.5, -3, 2, 0.25]], ["ann", PRICE], COLUMNS),
    base=pd.Series([0.0, 10.0]),
    output="prediction",
    target=pd.Series([0, 0]),
)


def test_important_columns_come_first_with_their_direction_and_stability():
    frame = {
        "importance": [0, 4, 3, 2],
        "direction": [1, -1, np.nan, 1],
        "stability": [0, 1, 0.5, 0.7],
    }
    frame = pd.DataFrame(frame, COLUMNS).eval("stable = stability > 0.6")
    frame.attrs["target"] = "ill"
    ax = plot.feature_importance(frame)
    assert "“ill”" in ax.get_xlabel()
    assert texts(ax.get_yticklabels()) == [f"{PRICE} (v)", "y (v)", "z (v)"]
    assert texts(ax.child_axes[0].get_yticklabels()) == ["100%", "50%", "70%"]
    bars = {
        x.get_label(): (x[0].get_center()[1], x[0].get_width(), x[0].get_alpha())
        for x in ax.containers
    }
    assert bars == {"lowers": (0, 4, 1), "other": (1, 3, 0.3), "raises": (2, 2, 1)}


def test_a_waterfall_leads_from_the_base_to_the_output():
    ax = plot.explanation(EXPLAINED, PRICE, n_columns=2)
    assert texts(ax.get_yticklabels()) == [f"{PRICE} (v)", "y (v)", "2 more"]
    steps = [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches]
    assert steps[::-1] == [(10, 10.75), (10.75, 12.75), (12.75, 9.75)]
    assert not plot.explanation(EXPLAINED, "ann").patches


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.explanation(EXPLAINED), "one of the ids 'ann'"),
        (lambda: plot.explanation(EXPLAINED, "bo"), "not 'bo'"),
        (lambda: plot.explanation(EXPLAINED.values), "mvda.explain"),
        (lambda: plot.feature_importance(EXPLAINED), "feature_importance"),
        (lambda: plot.chart(X), "exhibits"),
        (lambda: plot.missing_pattern(X[:0]), "no sample"),
        (lambda: plot.missing_rate(pd.DataFrame({"score": [1]})), "score_by_missing_rate"),
        (lambda: plot.view_importance(X), "view_importance"),
        (lambda: plot.shift_report(X), "mvda.shift_report"),
        (lambda: plot.reconstruction(FULL, FULL, "a"), "No cell"),
        (lambda: plot.reconstruction(FULL[1:], FULL, "a"), "'s0' of `filled`"),
        (lambda: plot.reconstruction({"a": FULL["a"][1:]}, FULL, "a"), "79 samples"),
        (lambda: plot.view_interactions(MVLSVM(5).fit(X, Y)), "MVLSVM has no"),
        (lambda: plot.alignment(KernelMeanMatching(), X, X), "no transform"),
        (lambda: plot.alignment(SubspaceAlignment(), X, X, ax=plt.gca()), "pair of axes"),
    ],
)
def test_the_wrong_object_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
