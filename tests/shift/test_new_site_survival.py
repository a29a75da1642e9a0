"""A survival model at a new site."""

import numpy as np
import pandas as pd
import pytest

import mvda
from mvda.targets.survival._reading import event_records


def site(n, seed, hazard=1.0, sign=1):
    """Views, targets, and each sample's true survival at time 0.3."""
    rng, ids = np.random.default_rng(seed), [f"p{i}" for i in range(n)]
    hidden, age = rng.normal(size=(2, n))
    genes = hidden[:, None] * np.linspace(-1, 1, 12) + 0.5 * rng.normal(size=(n, 12))
    rates = hazard * np.exp(sign * hidden + 0.5 * age)
    due, lost = rng.exponential(1 / rates), rng.exponential(3, n)
    views = {"clinic": pd.DataFrame({"age": age}, ids), "genes": pd.DataFrame(genes, ids)}
    y = pd.DataFrame({"time": np.minimum(due, lost), "event": due < lost}, ids)
    return {k: v.rename(columns=str) for k, v in views.items()}, y, np.exp(-0.3 * rates)


@pytest.fixture(scope="module")
def model():
    return mvda.LandmarkSurvival(experts=["linear"], random_state=0).fit(*site(500, 0)[:2])


def test_a_shifted_view_is_reported_and_mended(model):
    X, _, _ = site(300, 1)
    assert mvda.adapt(model, X).adaptation_ == []
    moved = X | {"genes": 2 * X["genes"] + 4 * np.cos(np.arange(12))}
    assert "genes" in str(mvda.shift_report(model, moved))
    adapted = mvda.adapt(model, moved)
    assert np.abs(adapted.predict(moved) - model.predict(X)).mean() < 0.2
    with pytest.warns(UserWarning, match="baseline hazard is that of the training data"):
        adapted.predict_survival(moved, [1])


def test_some_events_recalibrate_the_curves(model, tmp_path):
    X, y, true = site(400, 2, hazard=3)
    adapted = mvda.adapt(model, X, y.loc[mvda.suggest_labels(model, X, 160)])
    assert model.predict_survival(X, 0.3).mean() > true.mean() + 0.2
    assert adapted.predict_survival(X, 0.3).mean() == pytest.approx(true.mean(), abs=0.06)
    explanation = mvda.explain(adapted, X)
    total = explanation.values.sum(axis=1) + explanation.base
    assert total.to_numpy() == pytest.approx(adapted.predict(X))
    mvda.save(adapted, tmp_path / "model.mvda")
    assert mvda.load(tmp_path / "model.mvda").predict(X) == pytest.approx(adapted.predict(X))


def test_many_events_show_a_changed_relation(model):
    X, y, _ = site(200, 3, sign=-1)
    adapted = mvda.adapt(model, X, event_records(y["event"], y["time"]))
    assert adapted.score(*site(500, 4, sign=-1)[:2]) > 0.7
    assert adapted.site_.validation.before < 0.5 < adapted.site_.validation.after


def test_labels_without_an_event_lower_the_hazard(model):
    X, y, _ = site(100, 5)
    adapted = mvda.adapt(model, X, y[:8].assign(event=False))
    assert adapted.predict(X).mean() < model.predict(X).mean()
    assert "nan" not in " ".join(adapted.adaptation_)


def test_labels_may_come_as_a_dict(model):
    X, y, _ = site(100, 2, hazard=3)
    known = y[["event", "time"]][:30]
    expected = mvda.adapt(model, X, known).predict(X)
    pairs = {name: (event, time) for name, event, time in known.itertuples()}
    for labels in (pairs, known.to_dict("index")):
        assert mvda.adapt(model, X, labels).predict(X) == pytest.approx(expected)


def test_labels_of_events_alone_do_not_raise_the_hazard(model):
    X, y, _ = site(400, 6)
    adapted = mvda.adapt(model, X, y[y["event"] & (y["time"] < 0.5)][:60])
    assert abs(adapted.predict(X).mean() - model.predict(X).mean()) < 0.3
    assert np.isnan(adapted.site_.validation.after)
