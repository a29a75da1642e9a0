"""How well risks and curves predict censored times. No score goes through all pairs."""

import numpy as np

from mvda._types import Array
from mvda.kernels import compiled
from mvda.targets._metric import rows_of_folds
from mvda.targets.survival._risk_sets import LifeTable


def harrell_concordance(
    event: Array, time: Array, risk: Array, weights: Array | None = None, folds: Array | None = None
) -> float:
    """Of the pairs whose order is known, the share in which the earlier has the higher risk.

    Tied risks count half, and a pair weighs the product of its weights. NaN without such pairs.
    With `folds`, only pairs within a fold count.
    """
    weights = np.ones(len(time)) if weights is None else weights
    return _concordance(event, time, risk, weights * event, weights, folds)


def uno_concordance(
    event: Array, time: Array, risk: Array, horizon: float, folds: Array | None = None
) -> float:
    """The same for events before the `horizon`, weighted as if none were censored (Uno 2011)."""
    followed = LifeTable.of(event, time).follow_up().before(time)
    as_earlier = (event & (time < horizon)) / followed**2
    return _concordance(event, time, risk, as_earlier, np.ones(len(time)), folds)


def dynamic_auc(event: Array, time: Array, risk: Array, horizon: float, folds: Array) -> float:
    """The AUC of those with the event by the `horizon` against those still without it.

    The first are weighted as if none were censored (Uno et al. 2007).
    """
    cases, controls = event & (time <= horizon), time > horizon
    weights = cases / LifeTable.of(event, time).follow_up().before(time)
    return _concordance(cases, controls.astype(int), risk, weights, 1.0 * controls, folds)


def brier_scores(event: Array, time: Array, survival: Array, times: Array) -> Array:
    """At each of the `times`, the mean squared error of the probabilities in `survival`.

    Samples whose state is known stand in for the censored ones (Graf et al. 1999). NaN at a time
    by which follow-up has ended.
    """
    follow_up = LifeTable.of(event, time).follow_up()
    alive, followed = time[:, None] > times, follow_up.at(times)
    of_dead = (event / follow_up.before(time)) @ (~alive * survival**2)
    of_alive = np.sum(alive * (1 - survival) ** 2, axis=0) / np.where(followed, followed, np.nan)
    return (of_dead + of_alive) / len(time)


def _concordance(
    event: Array, time: Array, risk: Array, as_earlier: Array, as_later: Array, folds: Array | None
) -> float:
    # A sample that is censored at the time of an event has outlived it.
    moments = 2 * np.unique(time, return_inverse=True)[1] + ~event
    right = known = 0.0
    for rows in rows_of_folds(np.zeros(len(time)) if folds is None else folds):
        rows = rows[np.argsort(-moments[rows])]
        ranks = np.unique(risk[rows], return_inverse=True)[1]
        pairs = _count_pairs(moments[rows], ranks, as_earlier[rows], as_later[rows])
        right, known = right + pairs[0], known + pairs[1]
    return float(right / known) if known > 0 else np.nan


@compiled()
def _count_pairs(
    moments: Array, ranks: Array, as_earlier: Array, as_later: Array
) -> tuple[float, float]:
    """The weight of the concordant pairs and of all, for samples from the latest to the earliest.

    A Fenwick tree holds the weights of the later samples by the rank of their risk.
    """
    tree, at_rank = np.zeros(len(ranks) + 1), np.zeros(len(ranks))
    right, known, later, entered = 0.0, 0.0, 0.0, 0
    for i in range(len(ranks)):
        while moments[entered] > moments[i]:
            node = ranks[entered] + 1
            while node < len(tree):
                tree[node] += as_later[entered]
                node += node & -node
            at_rank[ranks[entered]] += as_later[entered]
            later += as_later[entered]
            entered += 1
        lower, node = at_rank[ranks[i]] / 2, ranks[i]
        while node > 0:
            lower += tree[node]
            node -= node & -node
        right += as_earlier[i] * lower
        known += as_earlier[i] * later
    return right, known
