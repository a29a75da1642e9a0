"""Figures of how predicted numbers fit the true ones."""

from typing import Any

import numpy as np

from mvda._types import Array
from mvda.drawing import Chart, Counts
from mvda.targets._metric import ranked_groups

#: A group of a calibration chart has at least this many samples, if there are two groups' worth.
_GROUP = 20


def number_exhibits(
    suffixes: list[str], y: Array, predictions: Any, folds: Array
) -> dict[str, Chart | Counts]:
    """The calibration, fit and residuals of each output, under names with its suffix."""
    exhibits: dict[str, Chart | Counts] = {}
    for j, name in enumerate(suffixes):
        true, predicted = y[:, j], predictions[:, j]
        exhibits[f"calibration{name}"] = _calibration(name, true, predicted, folds)
        exhibits[f"fit{name}"] = Chart(
            f"True against predicted{name}. Perfect predictions lie on the diagonal.",
            f"predicted{name}",
            f"true{name}",
            {"": (predicted, true)},
            "points",
            "diagonal",
        )
        exhibits[f"residuals{name}"] = Chart(
            "Residuals. A curve or a funnel means that some values are predicted worse.",
            f"predicted{name}",
            "true − predicted",
            {"": (predicted, true - predicted)},
            "points",
            "zero",
        )
    return exhibits


def _calibration(name: str, true: Array, predicted: Array, folds: Array) -> Chart:
    groups = ranked_groups(predicted, folds, int(np.clip(len(true) // _GROUP, 2, 10)))
    means, seen = (np.array([x[rows].mean() for rows in groups]) for x in (predicted, true))
    spread = np.array([(true - predicted)[rows].std() for rows in groups])
    return Chart(
        f"Mean true against mean predicted{name}, in groups of about {len(true) // len(groups):,} "
        "samples, give or take the standard deviation of the errors. Unbiased predictions lie on "
        "the diagonal.",
        f"predicted{name}",
        f"true{name}",
        {"": (means, seen)},
        "marked line",
        "diagonal",
        {"": (seen - spread, seen + spread)},
    )
