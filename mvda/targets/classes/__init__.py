"""Classes as targets."""

from mvda.targets.classes._kind import Classes
from mvda.targets.classes._positive import positive_class
from mvda.targets.classes._reading import (
    check_class_sizes,
    class_codes,
    class_weights,
    warn_of_misspelt_classes,
)
from mvda.targets.classes._sets import class_sets, log_odds

__all__ = [
    "Classes",
    "check_class_sizes",
    "class_codes",
    "class_sets",
    "class_weights",
    "log_odds",
    "positive_class",
    "warn_of_misspelt_classes",
]
