"""The numerical parts, against independent answers."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, RidgeCV

import mvda
from mvda.signature import _choice, _likelihood
from mvda.signature._candidates import CandidateColumns
from mvda.signature._choice import ColumnChoice
from mvda.signature._ranges import ColumnRanges
from mvda.targets import TargetRows
from mvda.targets.classes import Classes
from mvda.targets.numbers import Numbers


def rows_of(kind, views, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    return TargetRows(*kind.read(views, y), weights, np.arange(len(y)), None)


def test_each_column_is_the_one_that_most_lowers_the_ridge_objective():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 25)), rng.uniform(0.5, 2, 60)
    X += rng.normal(size=X.shape)
    views = mvda.Views({"a": X[:, :10], "b": X[:, 10:]})
    data = rows_of(Numbers, views, X[:, :2] + X[:, 20:22] + rng.normal(size=(60, 2)), weights)
    choice = ColumnChoice(CandidateColumns.of(views, weights), np.ones(60, bool), data)

    def objective(columns):
        stacked = np.vstack([choice._Z[:, columns], choice.ridge**0.5 * np.eye(len(columns))])
        return np.linalg.lstsq(stacked, np.pad(choice._soft, [(0, len(columns)), (0, 0)]))[1].sum()

    naive = [7]
    for _ in range(5):
        naive.append(min(set(range(25)) - set(naive), key=lambda j: objective([*naive, j])))
    assert choice.order(6, [7]).tolist() == naive
    assert np.sum(choice.order(6, [], np.array([5, 1])) >= 10) == 1


@pytest.mark.parametrize("width", [8, 90])
def test_the_soft_targets_ridge_is_scikit_learns(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3)) @ rng.normal(size=(3, width)) + rng.normal(size=(40, width))
    X, y = X - X.mean(axis=0), X[:, :1] + 2 * rng.normal(size=(40, 1))
    fitted, error = _choice._ridge_fit(X, y - y.mean(), np.full(40, 1 / 40))
    peer = RidgeCV(_choice._SOFT_RIDGES * np.sum(X**2) / 40).fit(X, y[:, 0])
    np.testing.assert_allclose(fitted[:, 0] + y.mean(), peer.predict(X), atol=1e-6)
    assert error / 40 == pytest.approx(-peer.best_score_)


def test_the_evidence_for_two_classes_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(400, 2))
    y = scores @ [1.5, -0.5] - 1 > rng.logistic(size=400)
    data = rows_of(Classes, mvda.Views({"a": scores}), y)
    coef, intercept = _likelihood.fit_evidence(scores, data)
    peer = LogisticRegression(C=2 * _likelihood._PRIOR_SPREAD**2).fit(scores, y)
    np.testing.assert_allclose(coef @ [-1, 1], peer.coef_[0], atol=0.01)
    prior = np.log(y.mean() / (1 - y.mean()))
    assert intercept @ [-1, 1] + prior == pytest.approx(peer.intercept_[0], abs=0.01)
    calibration, gain = _likelihood.shrink_evidence(2 * (scores @ coef + intercept), data)
    np.testing.assert_allclose(calibration.slopes, 0.5, atol=0.01)
    assert gain > 0.1


def test_limits_hold_a_long_tail_and_spare_two_values():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    X[:, 1], X[:, 2], X[0] = np.exp(2 * X[:, 1]), X[:, 2] > 2, np.nan
    ranges = ColumnRanges.of(X, np.ones(2000))
    np.testing.assert_allclose([ranges.low[0], ranges.high[0]], [-3, 3], atol=0.15)
    assert ranges.high[1] < np.nanmax(X[:, 1]) / 5 and ranges.high[2] == np.inf
    assert not ranges.deviations(X)[0].any()
