import numpy as np
import pytest
from mvda.shift._prior import estimate_mix
from mvda.shift._self_training import _towards
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from mvda.shift import _for_numbers
from mvda.shift._typicality import Cloud
from mvda.statistics._linear_models import Discriminant

RNG = np.random.default_rng(0)
CODES = np.arange(300) % 3
ROWS = (RNG.normal(size=(300, 4)) + 2 * np.eye(4)[CODES]) @ RNG.normal(size=(4, 4))


def test_the_class_mix_is_the_most_likely_one():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=1000) + np.where(rng.random(1000) < 0.8, -1, 1)
    evidence = np.column_stack([-scores, scores])
    found = estimate_mix(evidence, np.array([0.5, 0.5]), 1000, 1)
    best = minimize_scalar(lambda p: -np.log(np.exp(evidence) @ [p, 1 - p]).sum(), bounds=(0, 1))
    assert found.mix[0] == pytest.approx(best.x, abs=1e-3)
    assert found.p_value < 1e-10
    assert estimate_mix(evidence, np.array([0.8, 0.2]), 1000, 1).p_value > 0.05


@pytest.mark.parametrize("seen", [[0, 1, 2, 3], [0, 2]])
def test_the_discriminant_is_scikit_learns_on_the_features_that_a_row_has(seen):
    rows = np.where(np.isin(range(4), seen), ROWS, np.nan)
    evidence = Discriminant.fit(ROWS, np.eye(3)[CODES], 0).evidence(rows)
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(ROWS[:, seen], CODES)
    assert_allclose(softmax(evidence, axis=1), peer.predict_proba(ROWS[:, seen]), atol=1e-6)


def test_a_weight_counts_as_so_many_rows():
    repeats = RNG.integers(0, 3, 300)
    weighted = Discriminant.fit(ROWS, np.eye(3)[CODES] * repeats[:, None], 0.1)
    repeated = Discriminant.fit(ROWS.repeat(repeats, 0), np.eye(3)[CODES.repeat(repeats)], 0.1)
    assert_allclose(weighted.times(0.5).evidence(ROWS), 0.5 * repeated.evidence(ROWS))


def test_distances_are_mahalanobis_distances_to_the_nearest_class():
    means = np.array([ROWS[k == CODES].mean(axis=0) for k in range(3)])
    residuals = (ROWS - means[CODES]) / ROWS.std(axis=0)
    covariance = np.cov(residuals.T, bias=True) + 0.01 * residuals.var(axis=0).mean() * np.eye(4)
    standardised = (x / ROWS.std(axis=0) for x in (ROWS + 1, means))
    expected = cdist(*standardised, "mahalanobis", VI=np.linalg.inv(covariance)).min(axis=1) ** 2
    assert_allclose(Cloud(ROWS, CODES).distances(ROWS + 1), expected, rtol=1e-6)


def test_probabilities_are_rescaled_to_a_mix():
    proba, mix = RNG.dirichlet([1, 1, 1], 200), np.array([0.6, 0.3, 0.1])
    assert_allclose(_towards(proba, mix, 1).mean(axis=0), mix, atol=1e-4)
    assert_allclose(_towards(proba, mix, 0), proba, atol=1e-9)


@pytest.mark.parametrize("n_rows", [3, 40])
def test_the_averaged_regression_is_a_mixture_of_gaussian_processes(monkeypatch, n_rows):
    monkeypatch.setattr(_for_numbers, "_VARIANCES", ((0, 2), (0.5,)))
    terms, y = [np.ones((n_rows, 1)), ROWS[:n_rows]], ROWS[:n_rows, 0] + RNG.normal(1, 1, n_rows)
    design, logs, means = np.hstack(terms), [], []
    for offset in (0, 2):
        prior = np.diag([offset, *[0.5 / 4] * 4])
        for power in range(-1, 9):
            kernel = design @ prior @ design.T + 0.7 * 3.0**power * np.eye(n_rows)
            cost = 2 * (offset > 0) + 0.5 * abs(power)
            logs.append(multivariate_normal(cov=kernel).logpdf(y) - cost)
            means.append(prior @ design.T @ np.linalg.solve(kernel, y))
    found = _for_numbers.averaged_regression(terms, [1, 4], y[:, None], np.array([0.7]))
    assert_allclose(found[:, 0], softmax(logs) @ means, atol=1e-8)
