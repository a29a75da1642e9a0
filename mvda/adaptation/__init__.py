"""Learning with labels in one domain, the source, for use in another, the target."""

from mvda.adaptation._adapted import AdaptedClassifier, AdaptedRegressor
from mvda.adaptation._base import DomainEstimator as DomainEstimator
from mvda.adaptation._bound import AdaptationBound, adaptation_bound
from mvda.adaptation._discriminative import DiscriminativeLandmarkClassifier
from mvda.adaptation._divergence import MMDTest, mmd, proxy_a_distance
from mvda.adaptation._domains import Target
from mvda.adaptation._joint import JointAlignmentClassifier
from mvda.adaptation._landmark_alignment import LandmarkAlignment
from mvda.adaptation._ratio_models import KLIEP, ULSIF
from mvda.adaptation._scoring import (
    SourceScorer as SourceScorer,
    on_source as on_source,
    source_scorer,
)
from mvda.adaptation._subspace import (
    GeodesicFlowKernel,
    GeodesicFlowSubspaces,
    SubspaceAdapter as SubspaceAdapter,
    SubspaceAlignment,
    SubspaceProjection,
)
from mvda.adaptation._weights import KernelMeanMatching

__all__ = [
    "KLIEP",
    "ULSIF",
    "AdaptationBound",
    "AdaptedClassifier",
    "AdaptedRegressor",
    "DiscriminativeLandmarkClassifier",
    "GeodesicFlowKernel",
    "GeodesicFlowSubspaces",
    "JointAlignmentClassifier",
    "KernelMeanMatching",
    "LandmarkAlignment",
    "MMDTest",
    "SubspaceAlignment",
    "SubspaceProjection",
    "Target",
    "adaptation_bound",
    "mmd",
    "proxy_a_distance",
    "source_scorer",
]
