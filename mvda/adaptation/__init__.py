"""Learning with labels in one domain, the source, for use in another, the target."""

from mvda.adaptation._base import Target
from mvda.adaptation._landmark_alignment import LandmarkAlignment
from mvda.adaptation._subspace import (
    GeodesicFlowKernel,
    GeodesicFlowSubspaces,
    SubspaceAlignment,
    SubspaceProjection,
)

__all__ = [
    "GeodesicFlowKernel",
    "GeodesicFlowSubspaces",
    "LandmarkAlignment",
    "SubspaceAlignment",
    "SubspaceProjection",
    "Target",
]
