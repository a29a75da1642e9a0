"""The baseline hazard of a proportional hazards model, and the curves that follow from it."""

import numpy as np
from scipy.special import digamma

from mvda._types import Array
from mvda.targets.survival._risk_sets import FollowUp, LifeTable, Steps

#: A survival curve has at most this many steps.
_MOST_STEPS = 1000
#: Jumps of the hazard above this are matched to the share that survives them, in so many steps.
_LARGE_JUMP, _NEWTON_STEPS = 0.03, 4


def _matching_jumps(jumps: Array, overall: Array, at_risk: Array, rates: Array) -> Array:
    """Raise each jump until the mean of exp(-jump × rate) of those at risk is exp(-overall).

    Where many events are tied, the rows of high risk run out within the jump. `at_risk` has the
    rows' weights for each jump. Newton's method approaches the answer from below.
    """
    for _ in range(_NEWTON_STEPS):
        left = at_risk * np.exp(-np.outer(jumps, rates))
        shares = left.sum(axis=1) / at_risk.sum(axis=1)
        jumps = jumps + (np.log(shares) + overall) * left.sum(axis=1) / (left @ rates)
    return jumps


def relative_hazards(risk: Array) -> Array:
    """Return exp(risk), within the range of floats."""
    return np.exp(np.clip(risk, -100, 100))


def overall_hazard(followed: FollowUp, weights: Array) -> Steps:
    """The cumulative hazard of all rows, whose weights have a mean of 1."""
    table = LifeTable.of(followed, weights)
    # 1 / n + 1 / (n - 1) + ..., as if tied events came one by one.
    jumps = digamma(table.at_risk + 1) - digamma(table.at_risk - table.events + 1)
    steps = np.flatnonzero(table.events)
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MOST_STEPS).round().astype(int))]
    return Steps(table.times[steps], np.cumsum(jumps)[steps], 0.0)


def baseline_hazard(hazard: Steps, risk: Array, followed: FollowUp, weights: Array) -> Steps:
    """The cumulative hazard at a risk of 0, given held-out risks of some training rows.

    It is Breslow's (1972) estimate, written as the `hazard` of all rows over the mean relative
    risk of those at risk. Only that mean needs the few rows whose risks are known.
    """
    time, rates = followed.time, relative_hazards(risk)
    times, overall = np.minimum(hazard.times, time.max()), np.diff(hazard.values, prepend=0)
    counts, totals = (
        LifeTable.of(followed, w).at_risk_at(times) for w in (weights, weights * rates)
    )
    # With late entry, none of these rows may be at risk. The mean of all of them then serves.
    means = np.full(len(times), np.average(rates, weights=weights))
    jumps = overall / np.divide(totals, counts, out=means, where=totals > 0)
    large = (overall > _LARGE_JUMP) & (totals > 0)
    at_risk = weights * (time >= times[large, None]) * followed.has_entered(times[large]).T
    jumps[large] = _matching_jumps(jumps[large], overall[large], at_risk, rates)
    return Steps(hazard.times, np.cumsum(jumps), 0.0)


def survival_curves(baseline: Steps, risk: Array, times: Array) -> Array:
    """The probability of no event up to each time, of shape (rows, times)."""
    return np.exp(-np.outer(relative_hazards(risk), baseline.at(times)))


def median_times(baseline: Steps, risk: Array) -> Array:
    """The first time at which each curve is at most a half; infinite if there is none."""
    slots = baseline.values.searchsorted(np.log(2) / relative_hazards(risk))
    return np.append(baseline.times, np.inf)[slots]
