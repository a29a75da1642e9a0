"""Labels as clinics give them, on classes that overlap."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import mvda


def draw(seed, n=400, share=0.25):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < share
    return rng.normal(size=(n, 6)) + 0.6 * y[:, None], pd.Series(y)


@pytest.fixture(scope="module")
def model():
    return mvda.LandmarkClassifier(experts=["linear"], random_state=0).fit(*draw(0))


@pytest.mark.parametrize("picked", ["cases", "mistakes", "worst mistakes"])
def test_picked_labels_do_no_harm_and_give_no_figure(model, picked):
    (X, y), (test, truth) = draw(1), draw(2, 2000)
    wrong = model.predict(X) != y
    surest_first = np.argsort(-np.abs(model.decision_function(X)))
    labels = {"cases": y[y], "mistakes": y[wrong], "worst mistakes": y[surest_first][wrong]}
    adapted = mvda.adapt(model, X, labels[picked][:25])
    before, after = (roc_auc_score(truth, m.predict_proba(test)[:, 1]) for m in (model, adapted))
    assert after > before - 0.01 and adapted.score(test, truth) > model.score(test, truth) - 0.04
    assert np.isnan(adapted.site_.validation.after) and adapted.site_.labelled is None


def test_a_fair_sample_shows_classes_that_are_coded_the_other_way(model):
    X, y = draw(1)
    assert mvda.adapt(model, X, ~y[:60]).score(X, ~y) > model.score(X, y) - 0.03


def test_a_fair_sample_shows_a_class_that_is_more_common_for_no_visible_reason(model):
    X, y = draw(1)
    y |= np.random.default_rng(0).random(400) < 0.5
    adapted = mvda.adapt(model, X, y[:30])
    assert adapted.class_mix_[1] > 0.4 and adapted.score(X, y) > model.score(X, y) + 0.05


def test_the_validation_of_labels_that_are_noise_is_chance(model):
    X, _ = draw(1)
    noise = (pd.Series(np.random.default_rng(seed).random(30) < 0.5) for seed in range(6))
    assert np.nanmean([mvda.adapt(model, X, y).site_.validation.after for y in noise]) < 0.58


def test_the_report_and_the_adapted_model_give_one_class_mix(model):
    X, y = draw(4, share=0.7)
    report, adapted = mvda.shift_report(model, X), mvda.adapt(model, X)
    np.testing.assert_allclose(report.class_mix["estimated"], adapted.class_mix_)
    assert adapted.class_mix_[1] == pytest.approx(y.mean(), abs=0.15)
    said = f"to about {adapted.class_mix_[1]:.0%}"
    assert all(said in text for text in (str(report), report.to_html(), adapted.adaptation_[-1]))
    assert report.decision == "adapt" and str(report).splitlines()[-1].startswith("Decision")


def test_a_twentieth_of_the_batch_hardly_matters(model):
    X = 2 * draw(3, share=0.5)[0] + np.arange(6)
    whole, most = (mvda.adapt(model, rows).predict_proba(X) for rows in (X, X[20:]))
    assert np.abs(whole - most).mean() < 0.03


@pytest.mark.parametrize("noise", [0.2, 3.0])
def test_intervals_follow_the_errors_at_the_site(noise, recwarn):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 3))
    y = X @ [1, 2, 3] + rng.normal(size=1300) * np.where(np.arange(1300) < 300, 1, noise)
    model = mvda.LandmarkRegressor(experts=["linear"], random_state=0).fit(X[:300], y[:300])
    low, high = mvda.adapt(model, X[300:], pd.Series(y[300:360])).predict_interval(X[360:]).T
    assert 0.85 < np.mean((low <= y[360:]) & (y[360:] <= high)) < 0.995 and not recwarn
    assert np.mean(high - low) == pytest.approx(3.3 * noise, rel=0.6)


def test_no_row_of_the_site_shows_in_the_adapted_model(sites):
    def wide(seed, n):
        rng, y = np.random.default_rng(seed), np.append(np.arange(n - 1) % 2, 2 if seed else 0)
        return rng.normal(size=(n, 300)) + np.eye(3).repeat(100, axis=1)[y], y

    old, labels = wide(0, 90)
    labels[:15], old[:15] = (
        2,
        np.random.default_rng(5).normal(size=(15, 300)) + np.eye(3).repeat(100, axis=1)[2],
    )
    X, y = wide(1, 60)
    moves = 2 + np.random.default_rng(6).normal(size=(3, 300))[y]  # these call for self-training
    adapted, vectors = mvda.adapt(sites.fit(old, labels), X + moves, pd.Series(y)[-3:]), []

    class Collector(pickle.Pickler):
        def persistent_id(self, thing):
            if isinstance(thing, np.ndarray) and thing.dtype.kind == "f" and 300 in thing.shape:
                vectors.extend(np.moveaxis(thing, thing.shape.index(300), -1).reshape(-1, 300))

    Collector(type("Sink", (), {"write": len})()).dump(adapted)
    linear = adapted.site_.remedies[-1]
    vectors.extend(linear.linear.means @ linear.features["view0"].directions.T)
    vectors = [x for x in vectors if np.isfinite(x).all() and np.ptp(x)]
    own = X - np.eye(3).repeat(100, axis=1)[y]
    assert np.abs(np.corrcoef(own, vectors)[:60, 60:]).max() < 0.4
