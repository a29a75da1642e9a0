"""Learning from several views of the same samples, with missing views and new domains."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mvda import adaptation, datasets, inspection, kernels, landmarks, plot
    from mvda.data import Precomputed, Views, read_labels, read_views
    from mvda.multiview import (
        MVLSVM,
        SVM2K,
        LandmarkClassifier,
        LandmarkImputer,
        LandmarkProjection,
        LandmarkRegressor,
        MVMLClassifier,
        MVMLRegressor,
        PerView,
    )
    from mvda.persistence import load, save
    from mvda.shift import ShiftReport, adapt, shift_report

__version__ = "0.1.0"

__all__ = [
    "LandmarkClassifier",
    "LandmarkImputer",
    "LandmarkProjection",
    "LandmarkRegressor",
    "MVLSVM",
    "SVM2K",
    "MVMLClassifier",
    "MVMLRegressor",
    "PerView",
    "Precomputed",
    "ShiftReport",
    "Views",
    "adapt",
    "adaptation",
    "datasets",
    "inspection",
    "kernels",
    "landmarks",
    "load",
    "plot",
    "read_labels",
    "read_views",
    "save",
    "shift_report",
]

# Names load on first use, so that `mvda --help` does not wait for scikit-learn.
_SUBMODULES = ("adaptation", "datasets", "inspection", "kernels", "landmarks", "plot")
_HOMES = {
    "Precomputed": "data",
    "Views": "data",
    "read_labels": "data",
    "read_views": "data",
    "load": "persistence",
    "save": "persistence",
    "adapt": "shift",
    "shift_report": "shift",
    "ShiftReport": "shift",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return _import_module(f"mvda.{name}")
    if name in __all__:
        return getattr(_import_module(f"mvda.{_HOMES.get(name, 'multiview')}"), name)
    raise AttributeError(f"module 'mvda' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
