import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, cohen_kappa_score, log_loss

import mvda
from mvda.targets.classes._order import ranked_probability_score, weighted_kappa

GRADES = ["poor", "fair", "good", "fine", "best"]


def graded(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 12))
    score = X[:, :6].sum(axis=1) / 2 + rng.normal(size=n)
    return X, pd.Series(pd.cut(score, [-99, -1.5, -0.5, 0.5, 1.5, 99], labels=GRADES))


def quick(**options):
    return mvda.LandmarkClassifier(**{"experts": ["linear"], "random_state": 0} | options)


X, Y = graded(150)
X_NEW, Y_NEW = graded(1500, seed=1)
CODES = Y_NEW.cat.codes.to_numpy(int)


@pytest.fixture(scope="module")
def model():
    return quick().fit(X, Y)


@pytest.fixture(scope="module")
def unordered():
    return quick().fit(X, Y.astype(str))


def in_order(model):
    return pd.DataFrame(model.predict_proba(X_NEW), columns=model.classes_)[GRADES].to_numpy()


def test_the_order_is_kept_and_learnt_from(model, unordered):
    assert model.classes_.tolist() == GRADES
    ours, theirs = (ranked_probability_score(CODES, in_order(x)) for x in (model, unordered))
    assert ours < 0.995 * theirs
    assert in_order(model).mean(axis=0) == pytest.approx(np.bincount(CODES) / 1500, abs=0.07)


def test_a_wrong_order_does_not_hide_clear_classes():
    X, codes = mvda.datasets.make_views(300, random_state=0)
    y = pd.Categorical.from_codes(codes, GRADES[:3], ordered=True)
    assert quick().fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9


def test_sets_are_runs_of_neighbours(model):
    sets = model.predict_set(X_NEW, 0.8)
    assert (np.diff(1 * sets, prepend=0) > 0).sum(axis=1).tolist() == [1] * 1500
    assert sets[np.arange(1500), CODES].mean() > 0.77 and sets.sum(axis=1).mean() < 3.5


def test_the_scores_agree_with_scikit_learn(model):
    proba = in_order(model)
    said, below = proba.argmax(axis=1), proba.cumsum(axis=1)
    expected = cohen_kappa_score(CODES, said, weights="quadratic")
    assert weighted_kappa(CODES, said) == pytest.approx(expected)
    expected = np.mean([brier_score_loss(k >= CODES, below[:, k]) for k in range(4)])
    assert ranked_probability_score(CODES, proba) == pytest.approx(expected)


def test_the_order_of_the_labels_or_of_the_model_is_scored(model, unordered, few_resamples):
    for fitted, y in ((model, Y_NEW.astype(str)), (unordered, Y_NEW)):
        result = mvda.evaluate(fitted, X_NEW[:200], y[:200], scoring="neg_log_loss")
        scores, proba = result.scores["score"], in_order(fitted)[:200]
        expected = ranked_probability_score(CODES[:200], proba), -log_loss(CODES[:200], proba)
        assert list(scores[["ranked_probability_score", "neg_log_loss"]]) == pytest.approx(expected)
        assert result.exhibits["confusion"].table.index.tolist() == GRADES


def test_a_signature_and_an_adapted_model_keep_the_order(model):
    assert mvda.Signature(quick(), 3).fit(X, Y).classes_.tolist() == GRADES
    labels = Y_NEW[:60].astype(str)
    assert mvda.adapt(model, X_NEW[:100], labels).classes_.tolist() == GRADES
    with pytest.raises(ValueError, match="new class 'awful'"):
        mvda.adapt(model, X_NEW[:100], labels.replace("poor", "awful"))


def test_two_classes_stay_sorted():
    y = pd.Categorical.from_codes(1 * (Y > "fair"), ["low", "high"], ordered=True)
    assert quick().fit(X, y).classes_.tolist() == ["high", "low"]
