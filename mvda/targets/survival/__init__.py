"""Censored times to an event, as targets."""

from mvda.targets.survival._baseline_hazard import median_times, survival_curves
from mvda.targets.survival._kaplan_meier import (
    life_tables,
    numbers_at_risk,
    risk_groups,
    survival_line,
)
from mvda.targets.survival._kind import Survival
from mvda.targets.survival._reading import (
    NAMES_NO_EVENT,
    check_event_count,
    events_and_times,
    refuse_survival,
    warn_of_follow_up,
)
from mvda.targets.survival._risk_sets import LifeTable, Steps
from mvda.targets.survival._scores import harrell_concordance

__all__ = [
    "NAMES_NO_EVENT",
    "LifeTable",
    "Steps",
    "Survival",
    "check_event_count",
    "events_and_times",
    "harrell_concordance",
    "life_tables",
    "median_times",
    "numbers_at_risk",
    "refuse_survival",
    "risk_groups",
    "survival_curves",
    "survival_line",
    "warn_of_follow_up",
]
