"""Which remedies work, learnt by treating each training site in turn as the new one.

A committee is too costly to refit for each, so a linear model stands in for it.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mvda._progress import with_progress
from mvda._types import Array
from mvda.learner import Learner
from mvda.shift._discriminant import Discriminant
from mvda.shift._features import SharedFeatures
from mvda.shift._prior import estimate_mix
from mvda.shift._self_training import SelfTraining
from mvda.shift._strata import posterior, strata_of
from mvda.solvers import RegressionSums, RidgePath

_MAX_SITES = 6
_MIN_ROWS = 30
#: What is learnt from this many sites counts as much as the rule for models without sites.
_PRIOR_SITES = 2
#: A remedy helps, or harms, if it changes the held-out loss or accuracy by this much.
_CLEAR_GAIN = 0.02
#: A wrong class mix explains about this share of any move.
_BY_ACCIDENT = 0.1
_BELIEFS = np.linspace(0, 1, 5)


class Lessons:
    """What a model's training sites say of each remedy. Each is tried only when asked about."""

    def __init__(self, model: Learner, verbose: bool) -> None:
        self.verbose = verbose
        self.model, self.reference, self.strata = model, model.record_.stand_ins, strata_of(model)
        sites = self.reference.sites
        sizes = np.zeros(0, int) if sites is None else np.bincount(sites)
        large = (sizes >= _MIN_ROWS) & (sizes.sum() - sizes >= _MIN_ROWS)
        self.sites = [sites == k for k in np.argsort(-sizes) if large[k]][:_MAX_SITES]
        #: A sentence for each lesson that was used.
        self.notes: list[str] = []

    def belief_in_mix(self, explained: float) -> float:
        """How much of a change in the class mix to believe, if it explains this share of a move."""
        belief = float(np.sqrt(np.interp(explained, (_BY_ACCIDENT, 1), (0, 1))))
        weight = len(self.sites)
        if not weight or not self.strata.are_classes:
            return belief
        return (weight * self._best_belief + _PRIOR_SITES * belief) / (weight + _PRIOR_SITES)

    @cached_property
    def standardising_helps(self) -> bool | None:
        """Whether giving a site's columns the others' mean and spread helps; None if unclear."""
        Y, gains = self.model.target_.encode(self.reference.y), []
        for out, features in self._trials(roots=False):
            old = np.nan_to_num(features.old)
            coef, intercept = RidgePath(RegressionSums.of(old, Y[~out])).solve(0.01 * len(old))
            sent, mapped = (
                np.sum((np.nan_to_num(x) @ coef + intercept - Y[out]) ** 2)
                for x in (features.as_sent, features.new)
            )
            gains.append((sent - mapped) / max(sent, mapped, 1e-300))
        return self._verdict("standardising the columns", gains)

    @cached_property
    def self_training_helps(self) -> bool | None:
        """Whether self-training on a site raises the accuracy there; None if unclear."""
        codes, gains, leads = self.strata.codes, [], []
        committee = posterior(self._held_out, self.model.class_shares_)
        for out, features in self._trials(roots=True):
            counts = np.eye(len(self.strata.usual))[codes[~out]] / np.sum(~out)
            plain = Discriminant.fit(features.old, counts, 0.1)
            guesses = [
                posterior(plain.evidence(x) / 3, counts.sum(axis=0))
                for x in (features.as_sent, features.new)
            ]
            training = SelfTraining.on(features, counts, self.reference.groups[~out])
            labels, votes = training.runs(guesses[:1])
            found = np.tensordot(votes, labels, 1)
            *others, rival, own = (
                np.mean(x.argmax(axis=1) == codes[out]) for x in (*guesses, committee[out], found)
            )
            gains.append(own - max(others))
            leads.append(own - rival)
        # To beat the stand-in is not enough where the committee is better than both.
        return self._verdict("self-training", gains, sum(leads) > 0)

    @cached_property
    def _held_out(self) -> Array:
        """The committee's held-out evidence for the kept rows."""
        return self.model.record_.held_out.fused()

    @cached_property
    def _best_belief(self) -> float:
        """The share of each site's estimated change in the mix that gives the best Brier score."""
        fused, usual = self._held_out, self.model.class_shares_
        truth, losses = np.eye(len(usual))[self.strata.codes], np.zeros(len(_BELIEFS))
        for out in self.sites:
            change = estimate_mix(fused[out], usual, len(fused), 1).mix - usual
            for i, belief in enumerate(_BELIEFS):
                errors = posterior(fused[out], usual + belief * change) - truth[out]
                losses[i] += np.mean(errors**2)
        best = float(_BELIEFS[losses.argmin()])
        self._note(f"it was best to believe {best:.0%} of an estimated change in the class mix")
        return best

    def _trials(self, roots: bool) -> Iterator[tuple[Array, SharedFeatures]]:
        """Each site's rows, and features with that site as the new one."""
        for out in with_progress(self.sites, "Training sites", self.verbose):
            old = self.reference.views(self.model.schema_)
            rest, site = old[~out], old[out]
            names = [
                n for n in old.names if all(x.table(n).observed.sum() >= 10 for x in (rest, site))
            ]
            if names:
                yield out, SharedFeatures.of(rest, site, names, roots=roots)

    def _verdict(self, remedy: str, gains: list[float], may_help: bool = True) -> bool | None:
        """Whether a remedy helps: clearly on average, and never clearly the opposite way."""
        mean = float(np.mean(gains)) if gains else 0.0
        helps = may_help and mean > _CLEAR_GAIN and min(gains) > -_CLEAR_GAIN
        if not helps and mean > -_CLEAR_GAIN:
            return None
        self._note(f"{remedy} {'helped' if helps else 'did harm'}")
        return helps

    def _note(self, finding: str) -> None:
        self.notes.append(f"With each of {len(self.sites)} training sites held out, {finding}.")
