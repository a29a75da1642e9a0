"""Experts made of trees, for thresholds and interactions in a few columns."""

from mvda.learner.experts.trees._boosting import BoostingExpert
from mvda.learner.experts.trees._forest import ForestExpert

__all__ = ["BoostingExpert", "ForestExpert"]
