"""Cumulative incidences: the probability of an event of each cause, before any other, by a time.

They follow from the causes' hazards by the product of Aalen and Johansen (1978), and add up to 1
with the probability of no event.
"""

from collections.abc import Sequence

import numpy as np

from mvda._types import Array
from mvda.targets.competing_risks._reading import Endings
from mvda.targets.survival import LifeTable, Steps, relative_hazards

#: Samples are taken so many at a time, since each has a number for every step of the hazards.
_BLOCK_ROWS = 256


def incidences(baselines: Sequence[Steps], risks: Array, times: Array) -> Array:
    """Return the incidences by (sample, cause, time), from each cause's baseline hazard and risk.

    What survival loses at a step is shared among the causes as their hazards are.
    """
    steps = np.unique(np.concatenate([baseline.times for baseline in baselines]))
    steps = steps[steps <= np.max(times, initial=0)]
    # A first step without any hazard serves the times before all events.
    jumps = np.diff([[0, 0, *baseline.at(steps)] for baseline in baselines])
    slots, result = steps.searchsorted(times, "right"), np.empty((*risks.shape, len(times)))
    for start in range(0, len(risks), _BLOCK_ROWS):
        rates = relative_hazards(risks[start : start + _BLOCK_ROWS])
        total = rates @ jumps
        before = np.cumsum(np.pad(total[:, :-1], ((0, 0), (1, 0))), axis=1)
        lost = np.exp(-before) * -np.expm1(-total) / np.maximum(total, 1e-300)
        for cause, own in enumerate(jumps):
            sums = np.cumsum(lost * own, axis=1)[:, slots]
            result[start : start + _BLOCK_ROWS, cause] = rates[:, [cause]] * sums
    return result


def event_free(baselines: Sequence[Steps], risks: Array, times: Array) -> Array:
    """Return the probability of no event of any cause, by (sample, time)."""
    return np.exp(-relative_hazards(risks) @ np.array([own.at(times) for own in baselines]))


def aalen_johansen(endings: Endings, code: int) -> Steps:
    """Return the observed incidence of the cause with this code."""
    time = endings.followed.time
    own = np.sort(time[endings.codes == code])
    return Steps(own, np.cumsum(LifeTable.of(endings.followed).event_shares(own)), 0.0)
