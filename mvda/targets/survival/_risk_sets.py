"""Estimates from censored times, which compare each event with the samples still at risk.

A sample is at risk up to and including its time. Nothing here is slower than a sort.
"""

from typing import NamedTuple, Self

import numpy as np

from mvda._types import Array


class Steps(NamedTuple):
    """A function of time that is `start` before the first of `times`, and jumps at each."""

    times: Array
    values: Array
    start: float

    def at(self, times: Array | float) -> Array:
        return np.append(self.start, self.values)[self.times.searchsorted(times, "right")]

    def before(self, times: Array) -> Array:
        """The values just before these times."""
        return np.append(self.start, self.values)[self.times.searchsorted(times)]


class LifeTable(NamedTuple):
    """For each distinct time, the weight of the samples at risk and of those with the event."""

    times: Array
    at_risk: Array
    events: Array

    @classmethod
    def of(cls, event: Array, time: Array, weights: Array | None = None) -> Self:
        weights = np.ones(len(time)) if weights is None else weights
        times, slots = np.unique(time, return_inverse=True)
        at_risk = np.cumsum(np.bincount(slots, weights)[::-1])[::-1]
        return cls(times, at_risk, np.bincount(slots, weights * event))

    @property
    def hazards(self) -> Array:
        """The share of those at risk that has the event, at each time."""
        return self.events / np.maximum(self.at_risk, 1e-300)

    def at_risk_at(self, times: Array) -> Array:
        """The weight of the samples at risk at any times."""
        return np.append(self.at_risk, 0)[self.times.searchsorted(times)]

    def cumulative_hazard(self) -> Steps:
        """The estimate of Nelson (1972) and Aalen (1978)."""
        return Steps(self.times, np.cumsum(self.hazards), 0.0)

    def survival(self) -> Steps:
        """The probability of no event up to and including each time (Kaplan and Meier 1958)."""
        return Steps(self.times, np.cumprod(1 - self.hazards), 1.0)

    def follow_up(self) -> Steps:
        """The probability of not being censored. At a tied time, the events come first."""
        left = self.at_risk - self.events
        censored = left - np.append(self.at_risk[1:], 0)
        return LifeTable(self.times, left, censored.clip(0)).survival()


class PartialLikelihood:
    """Cox's (1972) likelihood of log relative risks, with Efron's (1977) treatment of ties.

    Samples are compared only within their `strata`. The weights must be positive.
    """

    def __init__(
        self, event: Array, time: Array, weights: Array, strata: Array | None = None
    ) -> None:
        strata = np.zeros(len(time), int) if strata is None else strata
        order = np.lexsort((time, strata))
        is_new = np.append(True, (np.diff(time[order]) != 0) | (np.diff(strata[order]) != 0))
        #: A slot is a distinct pair of stratum and time. Each sample is in one.
        self._slots = np.empty(len(time), int)
        self._slots[order] = np.cumsum(is_new) - 1
        slot_strata = strata[order[is_new]]
        self._first = slot_strata.searchsorted(slot_strata)
        self._after_last = slot_strata.searchsorted(slot_strata, "right")
        self._weights, self._event = weights, event.astype(bool)
        # Each event has a term. Of d tied ones, the k-th sees k / d of them gone.
        self._terms = terms = np.sort(self._slots[self._event])
        ties = np.bincount(terms)[terms]
        self._gone = (np.arange(len(terms)) - terms.searchsorted(terms)) / ties
        self._term_weights = np.bincount(self._slots, weights * self._event)[terms] / ties

    @property
    def n_events(self) -> float:
        return float(self._term_weights.sum())

    def loss(self, risk: Array) -> tuple[float, Array]:
        """The negative log-likelihood, and its gradient by the risks."""
        slots, terms, n_slots = self._slots, self._terms, len(self._first)
        risk = np.maximum(risk - risk.max(), -200)
        rates = self._weights * np.exp(risk)
        own = np.bincount(slots, rates)
        later = np.append(np.cumsum(own[::-1])[::-1], 0)
        at_risk = np.maximum(later[:-1] - later[self._after_last], own)
        totals = at_risk[terms] - self._gone * np.bincount(slots, rates * self._event)[terms]
        jumps = self._term_weights / totals
        hazard = np.append(0, np.cumsum(np.bincount(terms, jumps, n_slots)))
        spared = np.bincount(terms, jumps * self._gone, n_slots)
        exposure = (hazard[1:] - hazard[self._first])[slots] - self._event * spared[slots]
        events = self._weights * self._event
        loss = self._term_weights @ np.log(totals) - events @ risk
        return float(loss), rates * exposure - events
