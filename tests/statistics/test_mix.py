import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from mvda.statistics._mix import (
    ColumnMeans,
    MixPrior,
    mix_from_evidence,
    mix_from_means,
    towards_mix,
)

USUAL, TRUE = np.full(3, 1 / 3), np.array([0.6, 0.3, 0.1])


def view(seed, drift=0.0, noise=0.01):
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(3, 12))
    batch = TRUE @ means + drift * rng.normal(size=12)
    return ColumnMeans(means, batch, 0 * means, np.full(12, noise), np.ones(12))


def test_without_drift_the_mix_from_means_is_the_gaussian_posterior_mean():
    given, prior = view(0, noise=0.2), MixPrior.about(USUAL, 10)
    design = given.by_stratum.T
    spread = design @ prior.covariance @ design.T + 0.2 * np.eye(12)
    step = prior.covariance @ design.T @ np.linalg.solve(spread, given.batch - design @ USUAL)
    assert_allclose(mix_from_means([given], prior)[0], USUAL + step, atol=1e-6)


def test_a_view_that_drifted_has_next_to_no_say():
    prior = MixPrior.about(USUAL, 10)
    assert_allclose(mix_from_means([view(0), view(1, drift=3)], prior)[0], TRUE, atol=0.01)
    alone, gain = mix_from_means([view(1, drift=3)], prior)
    assert_allclose(alone, USUAL, atol=0.02)
    assert gain < 1


@pytest.mark.parametrize("stiffness", [0, 0.5])
def test_the_mix_from_evidence_is_the_most_probable_one(stiffness):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=1000) + np.where(rng.random(1000) < 0.8, -1, 1)
    evidence, start = np.column_stack([-scores, scores]), np.array([0.4, 0.6])

    def loss(p):
        return -np.log(np.exp(evidence) @ [p, 1 - p]).mean() - stiffness * start @ np.log(
            [p, 1 - p]
        )

    best = minimize_scalar(loss, bounds=(0, 1))
    assert mix_from_evidence(evidence, start, stiffness)[0] == pytest.approx(best.x, abs=1e-3)


def test_probabilities_are_rescaled_to_a_mix():
    proba = np.random.default_rng(0).dirichlet([1, 1, 1], 200)
    assert_allclose(towards_mix(proba, TRUE, 1).mean(axis=0), TRUE, atol=1e-4)
    assert_allclose(towards_mix(proba, TRUE, 0), proba, atol=1e-9)
