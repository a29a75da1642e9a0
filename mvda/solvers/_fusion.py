"""Weights for the evidence of several models, whichever of them a sample has.

Model m has the weight 1 / (1 + Σ_n D_mn), over the other models n that are available. A model on
its own so has weight 1 and stays calibrated; copies of one model share a weight of 1 (D = 1); and
independent ones all count in full (D = 0). One matrix D ≥ 0 serves every pattern of views.
"""

import numpy as np
from scipy.optimize import minimize

from mvda._types import Array
from mvda.solvers._calibration import log_softmax

#: log D starts at these multiples of: 1, the share of views in common, the log-ratio of strengths.
_PRIOR = np.array([-1.0, 1.0, 1.0])
#: Gaussian penalties on the departures from it: shared, by model, and by pair.
_PENALTIES = (0.5, 1.0, 3.0)
#: How much a row counts with all its views, with some, and with one.
_PATTERN_SHARES = (0.5, 0.3, 0.2)


def fusion_weights(available: Array, discounts: Array) -> Array:
    return available / (1 + available @ discounts.T)


def available_models(observed: Array, uses: Array) -> Array:
    """Which models have all their views. `uses` is boolean, (models, views)."""
    return (~observed).astype(np.float32) @ uses.T.astype(np.float32) == 0


def fit_discounts(
    evidence: Array,
    observed: Array,
    uses: Array,
    strengths: Array,
    Y: Array,
    weights: Array,
    classes: bool,
    rng: np.random.RandomState,
) -> Array:
    """The most likely D, given held-out `evidence` of shape (rows, models, outputs).

    Each row also takes part with some of its views hidden, for the patterns that training lacks.
    """
    n_models = len(uses)
    if n_models == 1:
        return np.zeros((1, 1))
    draws = np.where(observed[:, None], rng.random((len(Y), 2, observed.shape[1])), -1)
    thinned, lone = draws[:, 0] >= 0.8 * rng.random((len(Y), 1)), draws[:, 1]
    masks = np.stack([observed, thinned, lone == lone.max(axis=1, keepdims=True)], axis=1)
    available = available_models(masks, uses).astype(float)
    shares = np.outer(weights, _PATTERN_SHARES)
    log_prior = np.log(weights @ Y / weights.sum() + 1e-12) if classes else 0

    common = uses @ uses.T.astype(float) / np.sqrt(np.outer(uses.sum(axis=1), uses.sum(axis=1)))
    log_strengths = np.log(np.maximum(strengths, 1e-3))
    traits = np.stack([np.ones_like(common), common, log_strengths - log_strengths[:, None]], -1)
    sizes = (len(_PRIOR), 2 * n_models, n_models**2)
    penalties = np.repeat(_PENALTIES, sizes)

    def tied(logs: Array) -> Array:
        """D_mn D_nm = 1 for two models of the same views: on their own, their weights add to 1."""
        return np.where(common > 1 - 1e-9, (logs - logs.T) / 2, logs)

    def discounts(parameters: Array) -> Array:
        shared, by_model, by_pair = np.split(parameters, np.cumsum(sizes[:2]))
        logs = traits @ (_PRIOR + shared) + by_pair.reshape(n_models, n_models)
        logs += by_model[:n_models, None] + by_model[n_models:]
        return np.exp(np.minimum(tied(logs), 30)) * ~np.eye(n_models, dtype=bool)

    def objective(parameters: Array) -> tuple[float, Array]:
        D = discounts(parameters)
        model_weights = fusion_weights(available, D)
        total = model_weights @ evidence
        if classes:
            logs = log_softmax(total + log_prior)
            loss = -np.einsum("ipk,ik,ip->", logs, Y, shares)
            pull = (np.exp(logs) - Y[:, None]) * shares[..., None]
        else:
            loss, pull = _gaussian_loss(total - Y[:, None], shares)
        by_weight = -(pull @ evidence.swapaxes(1, 2)) * model_weights**2
        by_log = tied(by_weight.reshape(-1, n_models).T @ available.reshape(-1, n_models) * D)
        parts = np.tensordot(by_log, traits), by_log.sum(axis=1), by_log.sum(axis=0), by_log.ravel()
        return loss + penalties @ parameters**2 / 2, np.concatenate(parts) + penalties * parameters

    options = {"maxiter": 60, "ftol": 1e-5}
    start = np.zeros(sum(sizes))
    return discounts(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)


def _gaussian_loss(errors: Array, shares: Array) -> tuple[float, Array]:
    """The negative log-likelihood and its gradient, each kind of pattern at its best variance."""
    rows = shares.sum(axis=0)
    variances = np.einsum("ipk,ipk,ip->p", errors, errors, shares) / rows + 1e-12
    return float(rows @ np.log(variances) / 2), errors * (shares / variances)[..., None]
