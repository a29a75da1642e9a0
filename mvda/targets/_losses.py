"""The quick losses by which experts are tuned."""

import numpy as np

from mvda._types import Array
from mvda.kernels import compiled


def squared_loss(outputs: Array, Y: Array, weights: Array) -> float:
    """The mean squared error of outputs that are relative to the mean of Y."""
    errors = outputs + weights @ Y / weights.sum() - Y
    return float(np.einsum("i,ik,ik->", weights, errors, errors) / weights.sum())


def brier_loss(outputs: Array, Y: Array, weights: Array) -> float:
    """The Brier score of the outputs' softmax, at its most likely temperature."""
    scores = np.ascontiguousarray(outputs + weights @ Y / weights.sum())
    brier = _tempered_brier(scores, np.ascontiguousarray(Y), np.ascontiguousarray(weights))
    # The squared error decides among models that all classify every row well.
    return brier + 0.02 * squared_loss(outputs, Y, weights)


@compiled("contract")
def _tempered_brier(scores: Array, Y: Array, weights: Array) -> float:
    """Newton's method finds the temperature. Tuning calls this hundreds of times, on threads."""
    temperature, proba = 4.0, np.empty(scores.shape[1])
    for _ in range(7):
        slope = curvature = brier = 0.0
        for i in range(len(scores)):
            top, total = scores[i].max(), 0.0
            for k in range(len(proba)):
                proba[k] = np.exp(temperature * (scores[i, k] - top))
                total += proba[k]
            expected = squares = right = errors = 0.0
            for k in range(len(proba)):
                share, score = proba[k] / total, scores[i, k] - top
                expected += share * score
                squares += share * score**2
                right += Y[i, k] * score
                errors += (share - Y[i, k]) ** 2
            slope += weights[i] * (expected - right)
            curvature += weights[i] * (squares - expected**2)
            brier += weights[i] * errors
        step = slope / (curvature + 1e-9)
        if abs(step) < 0.02 * temperature:
            break
        temperature = min(max(temperature - step, temperature / 3), temperature * 3)
    return brier / weights.sum()
