"""Censored times to an event, as targets."""

from mvda.targets.survival._baseline_hazard import median_times, survival_curves
from mvda.targets.survival._kaplan_meier import (
    kaplan_meier_chart,
    life_tables,
    risk_cutoffs,
    risk_groups,
)
from mvda.targets.survival._kind import Survival
from mvda.targets.survival._reading import (
    NAMES_NO_EVENT,
    check_event_count,
    read_follow_up,
    refuse_survival,
    warn_of_follow_up,
)
from mvda.targets.survival._risk_sets import FollowUp
from mvda.targets.survival._scores import harrell_concordance

__all__ = [
    "NAMES_NO_EVENT",
    "FollowUp",
    "Survival",
    "check_event_count",
    "harrell_concordance",
    "kaplan_meier_chart",
    "life_tables",
    "median_times",
    "read_follow_up",
    "refuse_survival",
    "risk_cutoffs",
    "risk_groups",
    "survival_curves",
    "warn_of_follow_up",
]
