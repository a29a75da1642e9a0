"""From linear scores to evidence that is linear too, by the likelihood of the kind of target."""

import numpy as np
from scipy.optimize import minimize

from mvda._types import Array
from mvda.targets import LinearCalibration, TargetRows

#: The prior standard deviation of the evidence for one of a score's. It only keeps separable
#: classes from infinite odds.
_PRIOR_SPREAD = 3.0
#: The factor on held-out evidence stays above 0, so that samples are still ranked.
_SLOPES = (0.01, 2.0)


def fit_evidence(scores: Array, data: TargetRows) -> tuple[Array, Array]:
    """Return the likeliest C and b for evidence = scores C + b."""
    features = np.column_stack([scores, np.ones(len(scores))])
    shape = features.shape[1], data.target.n_outputs

    def objective(flat: Array) -> tuple[float, Array]:
        loss, pull = _loss(features @ flat.reshape(shape), data)
        prior = flat / _PRIOR_SPREAD**2 / data.votes.sum()
        return loss + prior @ flat / 2, (features.T @ pull).ravel() + prior

    best = minimize(objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-7)
    return best.x.reshape(shape)[:-1], best.x.reshape(shape)[-1]


def shrink_evidence(held_out: Array, data: TargetRows) -> tuple[LinearCalibration, float]:
    """Return the likeliest factor and bias for held-out evidence, and its mean gain with them.

    This is the uniform shrinkage of van Houwelingen and le Cessie (1990).
    """
    start = np.append(1.0, np.zeros(data.target.n_outputs))

    def objective(x: Array) -> tuple[float, Array]:
        loss, pull = _loss(x[0] * held_out + x[1:], data)
        prior = (x - start) / data.votes.sum()
        gradient = np.append(np.sum(pull * held_out), pull.sum(axis=0))
        return loss + prior @ (x - start) / 2, gradient + prior

    bounds = [_SLOPES] + [(None, None)] * data.target.n_outputs
    best = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
    calibration = LinearCalibration(np.full(len(start) - 1, best.x[0]), best.x[1:])
    return calibration, max(_loss(0 * held_out, data)[0] - best.fun, 0)


def _loss(evidence: Array, data: TargetRows) -> tuple[float, Array]:
    """Return the mean negative log-likelihood of the evidence, and its gradient."""
    loss, pull = data.target.fused_loss(evidence[:, None], data, data.votes[:, None])
    return loss / data.votes.sum(), pull[:, 0] / data.votes.sum()
