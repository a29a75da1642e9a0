"""Evaluation, importance and Kaplan-Meier plots for survival."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator

import mvda
from mvda.targets._baselines import SideBySide

matplotlib.use("agg")
RNG = np.random.default_rng(0)
IDS = pd.Index([f"p{i}" for i in range(240)])
CLINIC = pd.DataFrame(RNG.normal(size=(240, 3)), IDS, ["stage", "height", "weight"])
DUE, LOST = RNG.exponential(np.exp(-1.2 * CLINIC["stage"])), RNG.exponential(3, 240)
Y = pd.DataFrame({"event": DUE <= LOST, "time": np.minimum(DUE, LOST)}, IDS)
X = mvda.Views({"clinic": CLINIC, "noise": pd.DataFrame(RNG.normal(size=(200, 5)), IDS[:200])})
MODEL = mvda.LandmarkSurvival(experts=["linear"], random_state=0)


pytestmark = pytest.mark.usefixtures("few_resamples")


@pytest.fixture(scope="module")
def result():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mvda.inspection._intervals._RESAMPLES", 30)
        return mvda.evaluate(MODEL, X, Y.iloc[::-1], cv=3, random_state=0)


def test_the_scores_show_that_only_one_view_counts(result):
    held_out, scores = result.predictions, result.scores
    right, wrong, tied = sum(
        np.array(concordance_index_censored(fold["event"], fold["time"], fold["risk"])[1:4])
        for _, fold in held_out.groupby("fold")
    )
    expected = (right + tied / 2) / (right + wrong + tied)
    concordance, brier = scores.loc["concordance"], scores.loc["integrated_brier"]
    assert concordance["score"] == pytest.approx(expected)
    assert concordance["guess"] == scores.loc["uno_concordance", "guess"] == 0.5
    assert concordance["low"] < concordance["cox_clinic"] < concordance["high"]
    assert concordance["cox_noise"] < 0.56 < concordance["low"]
    assert brier["high"] < brier["guess"] and brier["cox_clinic"] < brier["guess"]
    assert result.views["hidden"].idxmax() == "clinic"


def test_the_report_has_the_curves_of_the_risk_groups_and_their_numbers(result):
    high = result.predictions.query("risk_group == 'high risk'")
    times, survival = kaplan_meier_estimator(high["event"], high["time"])
    corners, values = result.exhibits["kaplan_meier"].series["high risk"]
    assert values[corners.searchsorted(times, "right") - 1] == pytest.approx(survival)
    counts = result.exhibits["at_risk"].table.loc["high risk"]
    assert counts.tolist() == [(high["time"] >= time).sum() for time in counts.index]
    page = result.to_html()
    assert all(text in page for text in ("Kaplan-Meier", "numbers at risk", "“noise” alone"))


def test_feature_importance_finds_the_column_and_its_direction():
    table = mvda.inspection.feature_importance(MODEL, X, Y, random_state=0)
    assert table.index[0] == ("clinic", "stage") and table["direction"].iloc[0] > 0.9
    assert table.index[table["stable"]].tolist() == [("clinic", "stage")]


def test_groups_sites_and_permutations():
    groups, sites = np.arange(240) // 2, np.arange(240) // 80
    clinic = X.select("clinic")
    result = mvda.evaluate(
        MODEL, clinic, Y, 2, groups, sites=sites, n_permutations=3, random_state=0
    )
    assert result.p_value == 0.25 and not result.notes
    assert (result.by_site["score"] > 0.65).all() and result.scores["site"].iloc[0] < 0.56


def test_a_model_of_scikit_survival_is_scored_by_its_risks():
    cox = make_pipeline(SideBySide(), CoxPHSurvivalAnalysis())
    scores = mvda.evaluate(cox, X.select("clinic"), Y, 2, baselines=False, random_state=0).scores
    assert scores.index.tolist()[:3] == ["concordance", "uno_concordance", "time_auc"]
    assert (scores["low"][:3] > 0.6).all() and scores.loc["hazard_ratio_high", "low"] > 2


def test_the_plot_draws_each_groups_curve_band_and_numbers():
    late = CLINIC["stage"] > 0
    ax = mvda.plot.kaplan_meier(Y, late.iloc[::-1].map({True: "late", False: "early"}))
    own = Y[late]
    times, survival, band = kaplan_meier_estimator(own["event"], own["time"], conf_type="log-log")
    corners, values = ax.lines[1].get_data()
    assert values[corners.searchsorted(times, "right") - 1] == pytest.approx(survival)
    assert sorted(ax.lines[3].get_xdata()) == sorted(own["time"][~own["event"]])
    drawn = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert np.abs(drawn - band[:, 30, None]).min(axis=1) == pytest.approx(0, abs=1e-4)
    assert {"late", str(len(own))} <= {text.get_text() for text in ax.texts}
    assert len(mvda.plot.kaplan_meier(Y.to_numpy(), risk=CLINIC["stage"].to_numpy()).lines) == 6
    with pytest.raises(ValueError, match="pass numbers as risk="):
        mvda.plot.kaplan_meier(Y, CLINIC["stage"])
    matplotlib.pyplot.close("all")


def test_a_scoring_for_numbers_points_to_those_for_survival():
    with pytest.raises(ValueError, match="built in: 'concordance'"):
        mvda.evaluate(MODEL, X, Y, cv=2, scoring="r2", baselines=False)
