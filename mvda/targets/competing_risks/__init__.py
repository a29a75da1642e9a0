"""Censored times to the first of several kinds of event, as targets."""

from mvda.targets.competing_risks._incidence import event_free, incidences
from mvda.targets.competing_risks._kind import CompetingRisks
from mvda.targets.competing_risks._reading import (
    Endings,
    censored_among,
    censoring_of,
    read_causes,
    refuse_one_cause,
)

__all__ = [
    "CompetingRisks",
    "Endings",
    "censored_among",
    "censoring_of",
    "event_free",
    "incidences",
    "read_causes",
    "refuse_one_cause",
]
