"""What holds for every adapted model, of each kind of target, with labels and without."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

import mvda

KINDS = ["LandmarkClassifier", "LandmarkRegressor", "LandmarkSurvival"]
CASES = pytest.mark.parametrize(("kind", "n_labels"), [(k, n) for k in KINDS for n in (0, 12)])
SEEDS = st.integers(0, 2**31 - 1)


def draw(kind, seed, gain=1.0):
    """Three views of 120 samples, of which the first has drifted unless the gain is 1."""
    rng, ids = np.random.default_rng(seed), pd.Index([f"s{seed}-{i}" for i in range(120)])
    codes = np.arange(120) % 3
    rows = 4 * np.eye(3)[codes] @ np.random.default_rng(0).normal(size=(3, 12))
    table = pd.DataFrame(rows + rng.normal(size=(120, 12)), ids).add_prefix("c")
    views = {name: table.iloc[:, 4 * v : 4 * v + 4] for v, name in enumerate("uvw")}
    views["u"] = gain * views["u"] + 3 * (gain - 1)
    y = {
        "LandmarkClassifier": pd.Series(codes, ids),
        "LandmarkRegressor": pd.Series(codes + rng.normal(0, 0.3, 120), ids),
        "LandmarkSurvival": pd.DataFrame(
            {"event": rng.random(120) < 0.7, "time": rng.exponential(np.exp(-codes))}, ids
        ),
    }
    return views, y[kind]


@cache
def case(kind, n_labels):
    model = getattr(mvda, kind)(experts=["linear"], random_state=0).fit(*draw(kind, 1))
    X, y = draw(kind, 2, gain=1.5)
    labels = y[:n_labels] if n_labels else None
    return model, X, labels, mvda.adapt(model, X, labels)


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@CASES
@settings(max_examples=2)
@given(seed=SEEDS)
def test_the_order_of_views_columns_rows_and_labels_changes_nothing(kind, n_labels, seed):
    (model, X, labels, adapted), rng = case(kind, n_labels), np.random.default_rng(seed)
    rows = rng.permutation(120)
    sent = {str(name): X[name].iloc[rows, rng.permutation(4)] for name in rng.permutation(list(X))}
    other = mvda.adapt(
        model, sent, labels if labels is None else labels.sample(frac=1, random_state=rng)
    )
    assert_allclose(outputs(other, X), outputs(adapted, X), atol=1e-5)


@CASES
@settings(max_examples=3)
@given(seed=SEEDS)
def test_a_prediction_does_not_depend_on_the_batch(kind, n_labels, seed):
    _, X, _, adapted = case(kind, n_labels)
    X, rows = mvda.Views(X).hide(0.3, seed), np.random.default_rng(seed).permutation(120)[:3]
    assert_allclose(outputs(adapted, X[rows]), outputs(adapted, X)[rows], atol=1e-6)


@pytest.mark.parametrize("n_labels", [0, 12])
@settings(max_examples=5)
@given(seed=SEEDS, rate=st.floats(0, 0.9))
def test_probabilities_sum_to_one_for_any_pattern_of_views(n_labels, seed, rate):
    _, X, _, adapted = case("LandmarkClassifier", n_labels)
    proba = adapted.predict_proba(mvda.Views(X).hide(rate, seed))
    assert_allclose(proba.sum(axis=1), 1)
    assert np.mean(proba.argmax(axis=1) == np.arange(120) % 3) > 0.9


@CASES
def test_a_saved_model_predicts_the_same_and_keeps_its_notes(kind, n_labels, tmp_path):
    _, X, _, adapted = case(kind, n_labels)
    mvda.save(adapted, tmp_path / "site.mvda")
    loaded = mvda.load(tmp_path / "site.mvda")
    assert_allclose(outputs(loaded, X), outputs(adapted, X))
    assert loaded.adaptation_ == adapted.adaptation_ != []


@CASES
def test_adapting_again_to_the_same_batch_changes_nothing(kind, n_labels):
    _, X, _, adapted = case(kind, n_labels)
    again = mvda.adapt(adapted, X)
    assert_allclose(outputs(again, X), outputs(adapted, X), atol=1e-6)
    assert again.adaptation_ == adapted.adaptation_
    assert mvda.shift_report(adapted, X).decision == "keep"
