"""Figures and tables of how predicted risks fit the events."""

import numpy as np

from mvda._types import Array
from mvda.drawing import Chart, Counts
from mvda.messages import plain
from mvda.targets._metric import Outputs, ranked_groups
from mvda.targets._net_benefit import decision_curve
from mvda.targets.survival._kaplan_meier import (
    held_out_groups,
    kaplan_meier_chart,
    life_tables,
    numbers_at_risk,
)
from mvda.targets.survival._metrics import event_rate
from mvda.targets.survival._risk_sets import FollowUp

_CALIBRATION_GROUPS = 5


def survival_exhibits(
    y: Array, outputs: Outputs, folds: Array, horizon: float
) -> dict[str, Chart | Counts]:
    """Kaplan-Meier curves by risk group; and at the `horizon`, calibration and net benefit."""
    tables = life_tables(FollowUp.of(y), held_out_groups(outputs, folds))
    at_risk, cut = numbers_at_risk(tables), "the thirds of the risks in training"
    if outputs("risk groups") is None:
        cut = "the thirds of these samples' own risks, since the model keeps no cut-offs"
    exhibits: dict[str, Chart | Counts] = {
        "kaplan_meier": kaplan_meier_chart(
            tables, f"Kaplan-Meier curves with 95% bands. The groups are cut at {cut}."
        ),
        "at_risk": Counts("The numbers at risk, by time.", at_risk),
    }
    if (curves := outputs("survival curves")) is not None:
        risks, event = 1 - curves[:, -1], f"the event by time {plain(horizon)}"
        groups = ranked_groups(risks, folds, _CALIBRATION_GROUPS)
        points = np.array([(risks[rows].mean(), event_rate(y[rows], horizon)) for rows in groups])
        exhibits["calibration"] = Chart(
            f"Calibration for {event}, in fifths of the prediction. Risks that can be taken at "
            "their word lie on the diagonal.",
            "predicted risk",
            "Kaplan-Meier estimate",
            {"": (points[:, 0], points[:, 1])},
            "marked line",
            "diagonal",
        )
        exhibits["net_benefit"] = decision_curve(
            event, risks, lambda at: event_rate(y[at], horizon)
        )
    return exhibits
