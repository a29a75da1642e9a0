"""Survival at a new site: a new level and new slopes for the risks (van Houwelingen 2000).

The baseline hazard keeps its shape.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.stats import betabinom

from mvda._types import Array
from mvda.messages import Note, counted
from mvda.targets._new_site import SiteBatch, SiteFit

#: The prior standard deviations of the level, and of each remedy's weight.
_LEVEL_SPREAD, _WEIGHT_SPREAD = 0.7, 0.3
#: The prior odds that only samples with an event were labelled.
_ONLY_EVENTS = 0.08
#: The share of events in training is worth so many samples at another site.
_SHARE_SAMPLES = 5


def chance_of_only_events(event: Array, share: float) -> float:
    """Return the chance that these rows were picked for their event, which a `share` of all has."""
    counts = _SHARE_SAMPLES * np.array([share, 1 - share]) + 1e-9
    by_chance = betabinom.pmf(len(event), len(event), *counts)
    return float(event.all() * _ONLY_EVENTS / (_ONLY_EVENTS + by_chance))


def fit_survival(
    batch: SiteBatch, fit: SiteFit, rows: Array, events: Array, exposure: Array, picked: float
) -> SiteFit:
    """Return `fit` with the most probable level and weights, given the labelled `rows`.

    Their `events` are Poisson counts, with the baseline hazard as their `exposure`. Rows that
    were picked for their event, which has the chance `picked`, say nothing of the hazard.
    """
    terms = np.column_stack([np.ones(len(batch.mapped)), *fit.remedies(batch)])[rows]
    start = np.array([0, *(weights.item() for weights in fit.weights)])
    spreads = np.array([_LEVEL_SPREAD, _WEIGHT_SPREAD, _WEIGHT_SPREAD])

    def objective(coef: Array) -> tuple[float, Array]:
        risk, steps = np.minimum(terms @ coef, 100), (coef - start) / spreads
        expected = exposure * np.exp(risk)
        loss = expected.sum() - events @ risk + steps @ steps / 2
        return loss, (expected - events) @ terms + steps / spreads

    best = minimize(objective, start, jac=True, bounds=[(-10, 10), (0, 4), (0.01, 4)]).x
    level, *weights = start + (1 - picked) * (best - start)
    note = Note(
        "From {events}, multiplied the risks by {slope:.2f} and the baseline hazard by "
        "{factor:.2f}.",
        events=counted(int(events.sum()), "event"),
        slope=float(sum(weights)),
        factor=float(np.exp(level)),
    )
    fit = fit.with_weights([np.array([[weight]]) for weight in weights])
    return replace(fit, offset=np.array([level]), fair=picked < 0.5, notes=[note])
