"""Kernel ridge experts, on one view or on the mean of several views' squared distances."""

from mvda.learner.experts.kernel._fitting import Kernels
from mvda.learner.experts.kernel._plans import held_out_outputs

__all__ = ["Kernels", "held_out_outputs"]
