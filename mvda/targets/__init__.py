"""The kinds of target, behind one interface. Each kind is a folder."""

from mvda.targets._calibration import Calibrated, Calibration, LinearCalibration, credibility
from mvda.targets._choice import kind_of
from mvda.targets._conformal import Examples, Regions, upper_quantile
from mvda.targets._kind import TargetKind
from mvda.targets._metric import Metric
from mvda.targets._new_site import FeaturePair, SiteBatch, SiteFit, SiteLabels, Targets
from mvda.targets._rows import TargetRows
from mvda.targets._strata import groups_like_sites, warn_if_confounded

__all__ = [
    "Calibrated",
    "Calibration",
    "Examples",
    "FeaturePair",
    "LinearCalibration",
    "Metric",
    "Regions",
    "SiteBatch",
    "SiteFit",
    "SiteLabels",
    "TargetKind",
    "TargetRows",
    "Targets",
    "credibility",
    "groups_like_sites",
    "kind_of",
    "upper_quantile",
    "warn_if_confounded",
]
