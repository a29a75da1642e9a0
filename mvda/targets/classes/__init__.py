"""Classes as targets."""

from mvda.targets.classes._kind import Classes, classes_in_order
from mvda.targets.classes._order import order_of
from mvda.targets.classes._positive import positive_class
from mvda.targets.classes._reading import (
    check_class_sizes,
    class_codes,
    class_weights,
    warn_of_misspelt_classes,
)
from mvda.targets.classes._sets import log_odds

__all__ = [
    "Classes",
    "check_class_sizes",
    "class_codes",
    "class_weights",
    "classes_in_order",
    "log_odds",
    "order_of",
    "positive_class",
    "warn_of_misspelt_classes",
]
