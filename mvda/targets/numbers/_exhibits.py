"""Figures of how predicted numbers fit the true ones."""

from typing import Any

from mvda._types import Array
from mvda.drawing import Chart, Counts

_MOST_CHARTED = 4


def number_exhibits(suffixes: list[str], y: Array, predictions: Any) -> dict[str, Chart | Counts]:
    """The fit and the residuals of each output, whose names end in the `suffixes`."""
    exhibits: dict[str, Chart | Counts] = {}
    for j, name in enumerate(suffixes[:_MOST_CHARTED]):
        true, predicted = y[:, j], predictions[:, j]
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
