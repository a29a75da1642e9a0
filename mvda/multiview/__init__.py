"""Estimators for several views of the same samples. Import them from `mvda`."""

from mvda.multiview._imputer import LandmarkImputer
from mvda.multiview._mvlsvm import MVLSVM
from mvda.multiview._per_view import PerView
from mvda.multiview._projection import LandmarkProjection

__all__ = [
    "MVLSVM",
    "LandmarkImputer",
    "LandmarkProjection",
    "PerView",
]
