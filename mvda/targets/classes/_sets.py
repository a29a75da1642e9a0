"""Prediction sets with a threshold for each class (Sadinle, Lei and Wasserman 2019)."""

import numpy as np
from scipy.special import log_expit

from mvda._types import Array
from mvda.targets._conformal import Examples, Regions, upper_quantile
from mvda.targets.classes._calibration import log_softmax


def class_sets(prior: Array, examples: Examples, confidence: float) -> Regions:
    """Return the rule whose sets hold the true class for `confidence` of each class's samples.

    A set that would be empty gets the most probable class.
    """
    evidence, codes, weights = examples
    log_prior = np.log(prior + 1e-300)
    own = codes[:, None] == np.arange(len(prior))
    against = -log_odds(log_softmax(evidence + log_prior), own)[0]
    means = (weights * against) @ own / np.maximum(weights @ own, 1e-300)
    tail = np.sqrt(np.average((against - means[codes]) ** 2, weights=weights))
    most = [upper_quantile(against[rows], weights[rows], confidence, tail) for rows in own.T]
    least = log_expit(-np.array(most) - 1e-6)  # a tie is inside, whatever the rounding

    def sets(evidence: Array) -> Array:
        logs = log_softmax(evidence + log_prior)
        held = logs >= least
        held[np.arange(len(logs)), logs.argmax(axis=1)] |= ~held.any(axis=1)
        return held

    return sets


def log_odds(log_proba: Array, own: Array) -> tuple[Array, Array]:
    """Return the log-odds of the class that `own` marks in each row, and their gradient.

    The gradient is by the evidence.
    """
    others = np.where(own, -np.inf, log_proba)
    total = np.logaddexp.reduce(others, axis=1)
    return log_proba[own] - total, own - np.exp(others - total[:, None])
