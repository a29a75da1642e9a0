"""Numbers as targets, one or several for each sample."""

from mvda.targets.numbers._intervals import number_intervals
from mvda.targets.numbers._kind import Numbers
from mvda.targets.numbers._reading import in_fitted_order, numeric_targets, target_names

__all__ = ["Numbers", "in_fitted_order", "number_intervals", "numeric_targets", "target_names"]
