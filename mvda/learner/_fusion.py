"""Weights for the evidence of several experts, whichever of them a sample has.

Expert m has the weight 1 / (1 + Σ_n D_mn), over the other experts n that are available. One on its
own so has weight 1 and stays calibrated; copies of one expert share a weight of 1 (D = 1); and
independent ones all count in full (D = 0). One matrix D ≥ 0 serves every pattern of views.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from mvda._stored import stored
from mvda._types import Array
from mvda.learner._labelled import Labelled

#: log D starts at these multiples of: 1, the share of views in common, the log-ratio of gains,
#: and for experts of the same views, the lead of one over the other in rough standard errors.
_PRIOR = np.array([-1.0, 1.0, 1.0, 0.5])
#: Gaussian penalties on the departures from it: shared, by expert, and by pair.
_PENALTIES = (0.5, 0.4, 3.0)
#: How much a row counts with all its views, with some, and with one.
_PATTERN_SHARES = (0.5, 0.3, 0.2)


@stored("Fusion")
@dataclass(frozen=True)
class Fusion:
    """How the evidence of a committee's experts adds up."""

    #: Boolean, (experts, views).
    uses: Array
    #: The matrix D.
    discounts: Array

    def weights(self, observed: Array) -> Array:
        """The weight of each expert for each row, given which views are `observed`."""
        return fusion_weights(available_experts(observed, self.uses), self.discounts)

    def fuse(self, evidence: Array, observed: Array) -> Array:
        """The weighted sum of the evidence of the experts whose views are `observed`."""
        return np.einsum("im,imk->ik", self.weights(observed), evidence)

    def by_view(self, evidence: Array) -> Array:
        """The fused evidence of each view on its own, of shape (rows, views, outputs)."""
        return self.weights(np.eye(self.uses.shape[1], dtype=bool)) @ evidence


def fusion_weights(available: Array, discounts: Array) -> Array:
    """The weight of each expert, given which are available."""
    return available / (1 + available @ discounts.T)


def available_experts(observed: Array, uses: Array) -> Array:
    """Which experts have all their views. `uses` is boolean, (experts, views)."""
    return (~observed).astype(np.float32) @ uses.T.astype(np.float32) == 0


def fit_discounts(
    evidence: Array,
    observed: Array,
    uses: Array,
    gains: Array,
    data: Labelled,
    rng: np.random.RandomState,
) -> Array:
    """The most likely D, given held-out `evidence` of shape (rows, experts, outputs).

    Each row also takes part with some of its views hidden, for the patterns that training lacks.
    """
    n_experts = len(uses)
    if n_experts == 1:
        return np.zeros((1, 1))
    draws = np.where(observed[:, None], rng.random((len(data), 2, observed.shape[1])), -1)
    thinned, lone = draws[:, 0] >= 0.8 * rng.random((len(data), 1)), draws[:, 1]
    masks = np.stack([observed, thinned, lone == lone.max(axis=1, keepdims=True)], axis=1)
    available = available_experts(masks, uses).astype(float)
    shares = np.outer(data.votes, _PATTERN_SHARES)

    common = uses @ uses.T.astype(float) / np.sqrt(np.outer(uses.sum(axis=1), uses.sum(axis=1)))
    same_views = common > 1 - 1e-9
    log_gains = np.log(np.maximum(gains, 1e-3))
    leads = np.clip((gains - gains[:, None]) * np.sqrt(data.n_independent), -3, 3)
    leads *= same_views
    traits = np.stack([np.ones_like(common), common, log_gains - log_gains[:, None], leads], -1)
    sizes = (len(_PRIOR), 2 * n_experts, n_experts**2)
    penalties = data.target.fusion_stiffness(data.n_independent) * np.repeat(_PENALTIES, sizes)

    def tied(logs: Array) -> Array:
        """D_mn D_nm = 1 for two experts of the same views: on their own, their weights add to 1."""
        return np.where(same_views, (logs - logs.T) / 2, logs)

    def discounts(parameters: Array) -> Array:
        shared, by_expert, by_pair = np.split(parameters, np.cumsum(sizes[:2]))
        logs = traits @ (_PRIOR + shared) + by_pair.reshape(n_experts, n_experts)
        logs += by_expert[:n_experts, None] + by_expert[n_experts:]
        return np.exp(np.minimum(tied(logs), 30)) * ~np.eye(n_experts, dtype=bool)

    def objective(parameters: Array) -> tuple[float, Array]:
        D = discounts(parameters)
        expert_weights = fusion_weights(available, D)
        loss, pull = data.target.fused_loss(expert_weights @ evidence, data, shares)
        by_weight = -(pull @ evidence.swapaxes(1, 2)) * expert_weights**2
        by_log = tied(by_weight.reshape(-1, n_experts).T @ available.reshape(-1, n_experts) * D)
        parts = np.tensordot(by_log, traits), by_log.sum(axis=1), by_log.sum(axis=0), by_log.ravel()
        return loss + penalties @ parameters**2 / 2, np.concatenate(parts) + penalties * parameters

    options = {"maxiter": 60, "ftol": 1e-5}
    start = np.zeros(sum(sizes))
    return discounts(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)
