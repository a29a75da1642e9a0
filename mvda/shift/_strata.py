"""The training rows in groups of similar targets, whose mix a new site may change."""

import numpy as np
from scipy.special import softmax

from mvda._types import Array
from mvda.learner import Learner


def posterior(evidence: Array, prior: Array) -> Array:
    """Probabilities from log-likelihoods along the last axis."""
    return softmax(evidence + np.log(prior + 1e-300), axis=-1)


class Ranges:
    """Strata that are ranges of a target, such as a number or a risk."""

    #: Classes stay where they are, so a move that no mix explains is drift, and their mix is the
    #: model's prior. Behind ranges the population may truly move, and there is no prior.
    are_classes = False

    def __init__(self, model: Learner) -> None:
        self.model = model
        #: The stratum of each kept training row.
        self.codes = model.target_.strata(model.record_.stand_ins.y)

    @property
    def usual(self) -> Array:
        """The mix that the model expects."""
        return np.bincount(self.codes) / len(self.codes)

    def likelihoods(self, fused: Array, views: Array) -> Array:
        """Each row's log-likelihood under each stratum, given these `views`' fused evidence."""
        old = self.model.record_.held_out.fused(views)
        means = np.array([old[self.codes == k].mean(axis=0) for k in range(self.codes.max() + 1)])
        variance = np.var(old - means[self.codes], axis=0) + 1e-6
        return -0.5 * np.mean((fused[:, None] - means) ** 2 / variance, axis=2)

    def predictions(self, evidence: Array) -> Array:
        """Evidence on the scale on which views are compared with each other."""
        return evidence


class ClassStrata(Ranges):
    """Strata that are a classifier's classes."""

    are_classes = True

    @property
    def usual(self) -> Array:
        return self.model.class_mix_

    def likelihoods(self, fused: Array, views: Array) -> Array:
        return fused

    def predictions(self, evidence: Array) -> Array:
        return posterior(evidence, self.model.class_shares_)


def strata_of(model: Learner) -> Ranges:
    """The strata that suit the model's target."""
    is_classes = model.target_.class_codes(model.record_.stand_ins.y) is not None
    return ClassStrata(model) if is_classes else Ranges(model)
