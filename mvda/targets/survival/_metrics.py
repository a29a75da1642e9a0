"""The metrics of a survival model, on y as `Survival` holds it."""

from functools import partial
from typing import Any

import numpy as np

from mvda._types import Array
from mvda.targets._metric import Metric
from mvda.targets.survival._scores import brier_scores, harrell_concordance, uno_concordance

#: Curves are scored in the middle of this many equal spans. An odd number has one at half time.
_SPANS = 21
_RANKING: dict[str, Any] = {"heeds": "order", "within_folds": True}


def _harrell(y: Array, risk: Array, folds: Array) -> float:
    return harrell_concordance(y[:, 0] > 0, y[:, 1], risk, folds=folds)


def _uno(horizon: float, y: Array, risk: Array, folds: Array) -> float:
    return uno_concordance(y[:, 0] > 0, y[:, 1], risk, horizon, folds)


def _integrated_brier(times: Array, y: Array, survival: Array) -> float:
    return brier_scores(y[:, 0] > 0, y[:, 1], survival, times).mean()


def scored_times(horizon: float) -> Array:
    """The times at which curves are scored."""
    return (np.arange(_SPANS) + 0.5) / _SPANS * horizon


def survival_metrics(horizon: float) -> dict[str, Metric]:
    """By name. Those that weight by censoring cover the times up to the `horizon`."""
    brier = partial(_integrated_brier, scored_times(horizon))
    return {
        "concordance": Metric("Harrell's concordance", "predict", _harrell, **_RANKING),
        "uno_concordance": Metric(
            "Uno's concordance", "predict", partial(_uno, horizon), **_RANKING
        ),
        "integrated_brier": Metric(
            "integrated Brier score", "survival curves", brier, lower_is_better=True
        ),
    }
