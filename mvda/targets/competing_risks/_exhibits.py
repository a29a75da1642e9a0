"""Figures of how predicted incidences fit the events."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mvda._types import Array
from mvda.drawing import Chart, Counts
from mvda.messages import plain
from mvda.targets._metric import ranked_groups
from mvda.targets._net_benefit import decision_curve
from mvda.targets.competing_risks._incidence import aalen_johansen
from mvda.targets.competing_risks._reading import Endings

_CALIBRATION_GROUPS = 5


def cause_exhibits(
    causes: Sequence[Any], y: Array, curves: Array, folds: Array, times: Array
) -> dict[str, Chart | Counts]:
    """Return the incidences over time; and at the last of the `times`, calibration and benefit."""

    def observed(code: int, at: Array | float, rows: Any = slice(None)) -> Any:
        return aalen_johansen(Endings.of(y[rows], len(causes)), code).at(at)

    spans, horizon = times[:-1], times[-1]
    over_time, calibration, benefits = {}, {}, {}
    for code, (cause, own) in enumerate(zip(causes, curves.swapaxes(0, 1), strict=True), 1):
        risks, rate = own[:, -1], partial(observed, code, horizon)
        over_time[f"{cause}, observed"] = spans, observed(code, spans)
        over_time[f"{cause}, predicted"] = spans, own[:, :-1].mean(axis=0)
        groups = ranked_groups(risks, folds, _CALIBRATION_GROUPS)
        points = np.array([(risks[rows].mean(), rate(rows)) for rows in groups])
        calibration[str(cause)] = points[:, 0], points[:, 1]
        event = f"“{cause}” by time {plain(horizon)}"
        benefits[f"net_benefit_{cause}"] = decision_curve(event, risks, rate)
    return {
        "incidence": Chart(
            "The share that has had each cause: Aalen and Johansen's estimate, and the mean of "
            "the predictions.",
            "time",
            "cumulative incidence",
            over_time,
        ),
        "calibration": Chart(
            f"Calibration for each cause by time {plain(horizon)}, in fifths of the prediction. "
            "Risks that can be taken at their word lie on the diagonal.",
            "predicted incidence",
            "Aalen-Johansen estimate",
            calibration,
            "marked line",
            "diagonal",
        ),
        **benefits,
    }
