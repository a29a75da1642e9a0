"""Figures and tables of how predicted risks fit the events."""

from typing import Any

import numpy as np

from mvda._types import Array
from mvda.drawing import Chart, Counts
from mvda.targets._metric import Outputs, ranked_groups
from mvda.targets.survival._kaplan_meier import (
    life_tables,
    numbers_at_risk,
    risk_groups,
    survival_line,
)
from mvda.targets.survival._risk_sets import LifeTable

_CALIBRATION_GROUPS = 5


def _calibration(y: Array, predicted: Array, folds: Array, when: float) -> Chart:
    groups = ranked_groups(predicted, folds, _CALIBRATION_GROUPS)
    means = np.array([predicted[rows].mean() for rows in groups])
    seen = [LifeTable.of(y["event"][rows], y["time"][rows]).survival().at(when) for rows in groups]
    return Chart(
        f"Survival at time {when:.3g}, in fifths of the prediction. Calibrated curves lie on the "
        "diagonal.",
        "predicted survival",
        "Kaplan-Meier estimate",
        {"": (means, np.array(seen))},
        "marked line",
        "diagonal",
    )


def survival_exhibits(
    y: Array, outputs: Outputs, folds: Array, horizon: float
) -> dict[str, Chart | Counts]:
    """Kaplan-Meier curves by risk, and the calibration. y has the fields "event" and "time"."""
    risk: Any = outputs("predict")
    tables = life_tables(y["event"], y["time"], risk_groups(risk, folds))
    exhibits: dict[str, Chart | Counts] = {
        "kaplan_meier": Chart(
            "Kaplan-Meier curves of the thirds of the held-out risk.",
            "time",
            "share without the event",
            {name: survival_line(table) for name, table in tables.items()},
            "steps",
        ),
        "at_risk": Counts("The numbers at risk, by time.", numbers_at_risk(tables)),
    }
    if (curves := outputs("survival curves")) is not None:
        exhibits["calibration"] = _calibration(
            y, curves[:, curves.shape[1] // 2], folds, horizon / 2
        )
    return exhibits
