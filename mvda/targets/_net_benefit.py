"""The decision curve of Vickers and Elkin (2006): what acting on predicted risks is worth."""

from collections.abc import Callable

import numpy as np

from mvda._types import Array
from mvda.drawing import Chart


def decision_curve(event: str, risks: Array, rate: Callable[[Array], float]) -> Chart:
    """Return the net benefit of acting on those whose risk passes each threshold.

    `rate` gives the share with the `event` among the samples of a mask.
    """

    def benefit(acted: Array, threshold: float) -> float:
        return acted.mean() * (rate(acted) - threshold) / (1 - threshold) if acted.any() else 0.0

    overall = rate(np.ones(len(risks), bool))
    # Nobody's threshold for a rare event is near 1.
    thresholds = np.linspace(0, np.clip(5 * overall, 0.1, 0.95), 51)[1:]
    curves = {
        "model": np.array([benefit(risks >= x, x) for x in thresholds]),
        "act on all": (overall - thresholds) / (1 - thresholds),
    }
    return Chart(
        f"Decision curve for {event}: true positives for each sample, less false positives "
        "weighted by the odds of the threshold. The model helps where it is above both acting "
        "on all and acting on none, which is zero.",
        "risk from which to act",
        "net benefit",
        {name: (thresholds, values) for name, values in curves.items()},
        reference="zero",
        y_range=(-0.2 * overall - 0.001, 1.1 * overall + 0.001),
    )
