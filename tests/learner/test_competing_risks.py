import dask.array as da
import numpy as np
import pandas as pd
import pytest
from sksurv.nonparametric import cumulative_incidence_competing_risks

import mvda
from mvda.targets.competing_risks._incidence import aalen_johansen
from mvda.targets.competing_risks._kind import CompetingRisks
from mvda.targets.competing_risks._reading import Endings
from mvda.targets.survival import FollowUp

EVENTS = np.array(["lost", "cancer", "heart"])


def patients(n, seed=0):
    """Views that each decide one cause, the targets, and the constant hazards of the causes."""
    rng = np.random.default_rng(seed)
    views = {"genes": rng.normal(size=(n, 3)), "clinic": rng.normal(size=(n, 2))}
    hazards = np.exp(np.c_[views["genes"][:, 0], views["clinic"][:, 1] - 0.7])
    ends = np.c_[rng.exponential(2, n), rng.exponential(1 / hazards)]
    y = pd.DataFrame({"event": EVENTS[ends.argmin(axis=1)], "time": ends.min(axis=1)})
    return mvda.Views(views), y, hazards


def true_incidence(hazards, time):
    total = hazards.sum(axis=1, keepdims=True)
    return hazards / total * (1 - np.exp(-total * time))


def quick(**options):
    defaults = {"censored": "lost", "experts": ["linear"], "random_state": 0}
    return mvda.LandmarkCompetingRisks(**defaults | options)


X, Y, _ = patients(600)
X_NEW, Y_NEW, HAZARDS = patients(3000, seed=1)
CODES = pd.Index(EVENTS).get_indexer(Y["event"])
TRUTH = true_incidence(HAZARDS, 1)


@pytest.fixture(scope="module")
def model():
    return quick(experts="auto").fit(X, Y)


def test_risks_and_incidences_are_the_true_ones(model):
    assert model.causes_.tolist() == ["cancer", "heart"]
    for risk, hazard in zip(model.predict(X_NEW).T, HAZARDS.T, strict=True):
        assert np.corrcoef(risk, np.log(hazard))[0, 1] > 0.95
    assert np.abs(model.predict_incidence(X_NEW, 1)[..., 0] - TRUTH).mean() < 0.06
    assert model.score(X_NEW, Y_NEW) > 0.68


@pytest.mark.parametrize("names", [("genes", "clinic"), ("clinic",)])
def test_incidences_rise_and_add_up_with_survival(model, names):
    new, times = X_NEW.select(*names), [0, 0.2, 1, 2]
    curves = model.predict_incidence(new, times)
    np.testing.assert_allclose(curves.sum(axis=1) + model.predict_survival(new, times), 1)
    assert not curves[..., 0].any() and (np.diff(curves) > 0).all()
    steps, observed = cumulative_incidence_competing_risks(CODES, Y["time"].to_numpy())
    expected = observed[1:, steps <= 1][:, -1]
    assert model.predict_incidence(X.select(*names), 1).mean(axis=0)[:, 0] == pytest.approx(
        expected, abs=0.02
    )


def test_dask_stays_lazy(model):
    lazy = model.predict_incidence({n: da.from_array(X[n], 250) for n in X.names}, [0.5, 1])
    np.testing.assert_allclose(lazy.compute(), model.predict_incidence(X, [0.5, 1]), atol=1e-5)


def test_aalen_johansen_agrees_with_scikit_survival():
    codes, time = CODES, np.ceil(10 * Y["time"].to_numpy())
    times, expected = cumulative_incidence_competing_risks(codes, time)
    for code in (1, 2):
        found = aalen_johansen(Endings(codes, FollowUp(codes > 0, time)), code)
        assert found.at(times) == pytest.approx(expected[code])


def test_the_scores_are_those_without_censoring():
    views, y, hazards = patients(20_000)
    target, y = CompetingRisks.read(views, y, "lost")
    metrics = target.with_focus(None, y, horizon=1).metrics_by_target["heart"]
    curves = np.repeat(true_incidence(hazards, 1)[..., None], 22, axis=2)
    p = np.sort(curves[:, 1, -1])
    auc = p @ np.cumsum(1 - p) / (p.sum() * (1 - p).sum())
    assert metrics["brier"].function(y, curves) == pytest.approx(np.mean(p * (1 - p)), abs=0.005)
    assert metrics["time_auc"].function(y, curves, 0 * p) == pytest.approx(auc, abs=0.015)
    assert metrics["observed_expected"].function(y, curves) == pytest.approx(1, abs=0.04)


def test_late_entry_with_sites_and_groups():
    entry = np.random.default_rng(0).uniform(-0.2, 0.6, 3000).clip(0)
    rows = np.flatnonzero(entry < Y_NEW["time"])[:900]
    y = Y_NEW.assign(entry=entry).iloc[rows].reset_index(drop=True)
    model = quick().fit(X_NEW[rows], y, groups=rows // 2, sites=rows // 2 % 3)
    found = model.predict_incidence(X_NEW, 1)[..., 0].mean(axis=0)
    assert found == pytest.approx(TRUTH.mean(axis=0), abs=0.05)


def test_labels_give_each_cause_its_level_at_a_new_site(model):
    hazards = HAZARDS[:500] * [1, 4]
    due = np.random.default_rng(0).exponential(1 / hazards)
    event = np.where(due.min(axis=1) < 1, EVENTS[1 + due.argmin(axis=1)], "lost")
    y = pd.DataFrame({"event": event, "time": due.min(axis=1).clip(max=1)})
    found = mvda.adapt(model, X_NEW[:500], y).predict_incidence(X_NEW[:500], 1)[..., 0]
    assert found.mean(axis=0) == pytest.approx(true_incidence(hazards, 1).mean(axis=0), abs=0.06)


def test_evaluate(model, few_resamples):
    result = mvda.evaluate(quick(), X, Y, cv=2, horizon=1, random_state=0)
    scores = result.scores
    assert scores.loc["concordance_heart", "cox_clinic"] > 0.65
    assert scores.loc["concordance_heart", "cox_genes"] < 0.58
    assert scores.loc["observed_expected_cancer", "score"] == pytest.approx(1, abs=0.1)
    assert scores.loc["brier", "score"] < scores.loc["brier", "guess"]
    assert result.by_target.loc[("heart", "time_auc"), "score"] > 0.7
    assert result.predictions["event"].tolist() == Y["event"].tolist()
    assert "Aalen and Johansen" in result.to_html()
    rows = np.flatnonzero(Y_NEW["event"] == "heart")[:200]
    y = Y_NEW.iloc[rows].reset_index(drop=True)
    found = mvda.evaluate(model, X_NEW[rows], y, scoring="concordance_heart")
    assert found.scores.loc["concordance_heart", "score"] == pytest.approx(
        model.score(X_NEW[rows], y)
    )


def test_a_signature_has_an_equation_for_each_cause():
    signature = mvda.Signature(quick(), 2).fit(X, Y)
    assert set(signature.columns_) == {("genes", 0), ("clinic", 1)}
    assert "risk of 'heart' =" in str(signature) and signature.path_.notna().all(axis=None)
    assert np.abs(signature.predict_incidence(X_NEW, 1)[..., 0] - TRUTH).mean() < 0.06


@pytest.mark.parametrize(
    ("censored", "y", "message"),
    [
        ("alive", Y, "censored='alive' picks none"),
        ("auto", Y, "'lost'.* picks none"),
        ("lost", Y.assign(event=Y["event"].mask(Y.index < 2, "fall")), "2 of .* the cause 'fall'"),
        ("lost", Y.assign(entry=99.0 * (Y.index == 7)), "Samples 7 do not enter before"),
        ("lost", Y.assign(cause=1), "'cause' is not understood"),
    ],
)
def test_unclear_targets_are_refused(censored, y, message):
    with pytest.raises(ValueError, match=message):
        quick(censored=censored).fit(X, y)


def test_a_fitted_model_refuses_another_cause(model):
    y = Y.replace("heart", "Heart")
    for use in (model.score, lambda *data: mvda.adapt(model, *data)):
        with pytest.raises(ValueError, match="'Heart' of samples .* is none of the model's causes"):
            use(X, y)
    with pytest.raises(ValueError, match="none of the causes 'cancer', 'heart'"):
        mvda.explain(model, X, "lost")
