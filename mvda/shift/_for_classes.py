"""The remedy for a classifier: a new class mix, and a discriminant beside the committee."""

from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import issparse
from scipy.stats import binom, chi2

from mvda._progress import with_progress
from mvda._types import Array
from mvda.learner import corrected
from mvda.messages import counted, listed
from mvda.shift._discriminant import Discriminant
from mvda.shift._given_labels import Labels, label_codes
from mvda.shift._refit import Rows, can_refit
from mvda.shift._remedy import Remedy, SiteCandidate, scored
from mvda.shift._self_training import SelfTraining
from mvda.shift._site import Validation
from mvda.shift._strata import posterior
from mvda.shift._study import evidence_of
from mvda.statistics import Correction, Moments
from mvda.targets.classes import class_weights

#: The most that self-trained labels count against the committee's own, without and with labels.
_SHARE, _SHARE_WITH_LABELS = 0.8, 0.95
#: Self-training needs this many rows, and this many for each class.
_MIN_ROWS, _CLASS_ROWS = 40, 4
#: What is believed before the labels counts as this many of them, and as this many once refuted.
_PRIOR_LABELS, _REFUTED_LABELS = 30, 3
#: Imaginary labels for each class, in the mix that is believed before the labels.
_MIX_LABELS = 10
#: Classes are swapped if that makes the labels this much more likely, in nats for each class moved.
_SWAP_NATS = 4.0
_ALPHA = 0.005
_COMMITTEE_WEIGHTS = (1, 0.85, 0.7, 0.5, 0.35, 0.2, 0.1, 0.05, 0)
_LINEAR_WEIGHTS = (0, *np.geomspace(0.003, 1, 11))


class ForClasses(Remedy):
    """Follows the class mix, and self-trains where the classes have moved but lie well apart."""

    roots = True

    def class_mix(self) -> tuple[Array, bool]:
        found, usual = self.study.found, self.study.original.class_mix_
        if not self.self_trains():
            return found.mix, found.mix_changed
        mix = np.bincount(self._belief.argmax(axis=1), minlength=len(usual)) / len(self._belief)
        groups = self.model.record_.stand_ins.groups
        size = 1 / (1 / len(self._belief) + 1 / len(groups)) * len(set(groups)) / len(groups)
        # The labels are guesses, so a change must be larger than a tenth of them could make.
        statistic = size * np.sum((mix - usual) ** 2 / (usual + 1e-9))
        changed = chi2.sf(statistic, len(mix) - 1) < _ALPHA and np.abs(mix - usual).sum() > 0.2
        return mix, bool(changed)

    def self_trains(self) -> bool:
        return self._trust > 0

    def opinions(self) -> Array:
        if not self.self_trains():
            return 0.7 * self._proba
        versions = [*self._runs[0], self._proba]
        return 0.7 * np.hstack(versions) / np.sqrt(len(versions))

    def without_labels(self) -> Any:
        mix, changed = self.class_mix()
        if changed:
            _set_prior(self.model, _smoothed(mix, len(self.evidence)))
            self.study.notes.append("Took the estimated class mix as the prior.")
        if self.self_trains():
            guessed = np.eye(len(mix))[self._belief.argmax(axis=1)]
            linear = self._training.fit(guessed, self._belief)
            evidence = linear.evidence(self.features.new)
            weights = np.ones(len(guessed))
            _, own, other = _blend(
                self.evidence, evidence, self.model.class_mix_, self._belief, weights
            )
            self._keep(own * np.eye(len(mix)), linear, other, "self-trained on the batch")
        return self.model

    def with_labels(self) -> Any:
        study = self.study
        classes, places, codes = label_codes(self.model.classes_, study.labels.y)
        labels, is_new = Labels(study.labels.rows, codes), len(classes) > len(places)
        if not is_new:
            places = self._swaps(labels)
        #: Takes the committee's classes to those of the site.
        mixing = np.eye(len(classes))[places]
        training = replace(self._training, counts=self._training.counts @ mixing)
        before = self._belief @ mixing
        grows = self._can_self_train and (
            is_new or self._calls_for_self_training or _refuted(before, labels, 0.02)
        )
        share = _SHARE_WITH_LABELS * self._apart if grows else 0.0

        def learn(known: Labels) -> Discriminant:
            if share or is_new:
                return training.run(before, known)
            return training.fit(np.zeros_like(before), before, known)

        linear = learn(labels)
        evidence = linear.evidence(self.features.new)
        guessed = np.eye(len(classes))[evidence.argmax(axis=1)]
        for out in with_progress(labels.folds(labels.y), "Validating", study.verbose):
            evidence[labels.rows[out]] = learn(labels[~out]).evidence(
                self.features.new[labels.rows[out]]
            )

        kept = Rows.kept_by(self.model).relabelled(places)
        if is_new:
            candidates = [self._with_new_classes(kept, labels, classes, places, guessed, share)]
            before = posterior(np.nan_to_num(candidates[0].evidence), guessed.mean(axis=0))
        else:
            sizes = np.bincount(labels.y, minlength=len(classes))
            candidates = [SiteCandidate(self.model, self.evidence @ mixing)]
            if len(labels) >= 3 * len(classes):
                candidates += self.refits(kept, labels, alone=sizes.min() >= 2)
        share *= self._need(guessed, before) if not is_new else 1
        belief = share * np.eye(len(classes))[evidence.argmax(axis=1)] + (1 - share) * before
        counts = np.bincount(labels.y, minlength=len(classes))
        mix = _smoothed(belief.mean(axis=0), len(belief)) * _MIX_LABELS * len(classes) + counts
        mix /= mix.sum()

        labels = labels[scored(candidates, labels)]
        chosen, own, other = self._choose(candidates, evidence, belief, labels, mix)
        model = chosen.model
        if chosen.note:
            study.notes.append(chosen.note)
            model.classes_, mixing = classes, np.eye(len(classes))
            model.class_shares_ = np.bincount(model.record_.stand_ins.y, minlength=len(classes))
            model.class_shares_ = model.class_shares_ / model.class_shares_.sum()
        _set_prior(model, mix)
        self._keep(own * mixing, linear, other, f"fitted with {counted(len(codes), 'label')}")
        held_out = own * chosen.evidence[labels.rows] + other * evidence[labels.rows]
        predicted = posterior(held_out, mix * model.class_weight_).argmax(axis=1)
        study.site.validation = Validation(
            "accuracy",
            len(labels),
            float(np.mean(self.untouched(labels.rows) == classes[labels.y])),
            float(np.mean(predicted == labels.y)),
        )
        return model

    def _choose(
        self,
        candidates: list[SiteCandidate],
        linear: Array,
        belief: Array,
        labels: Labels,
        mix: Array,
    ) -> tuple[SiteCandidate, float, float]:
        """The committee, its weight and the discriminant's that best fit labels and `belief`."""
        worth = _REFUTED_LABELS if _refuted(belief, labels, 0.25) else _PRIOR_LABELS
        usable = np.flatnonzero(scored(candidates, Labels(np.arange(len(belief)), belief)))
        rows = np.concatenate([usable, labels.rows])
        targets = np.vstack([belief[usable], np.eye(len(mix))[labels.y]])
        weights = np.append(np.full(len(usable), worth / len(usable)), np.ones(len(labels)))
        blends = [_blend(c.evidence[rows], linear[rows], mix, targets, weights) for c in candidates]
        best = int(np.argmin([loss for loss, _, _ in blends]))
        return candidates[best], *blends[best][1:]

    def _keep(self, mixing: Array, linear: Discriminant, weight: float, how: str) -> None:
        """Store the committee's weights and the discriminant in the site."""
        site = self.study.site
        site.mixing = None if np.array_equal(mixing, np.eye(len(mixing))) else mixing
        if weight:
            site.features, site.linear = self.features.new_maps, linear.times(weight)
            self.study.notes.append(
                f"Added a linear discriminant, {how}; the experts now have a weight of "
                f"{mixing.max():g}."
            )

    def _swaps(self, labels: Labels) -> Array:
        """For each of the model's classes, the class that the labels say it is at this site."""
        classes, size = self.model.classes_, len(self.model.classes_)
        logs = np.log(0.99 * self._belief[labels.rows] + 0.01 / size)
        # Two labels must speak for each move, so a single one is worth less than it costs.
        gains = (logs - logs[np.arange(len(labels)), labels.y, None]).clip(-3, 3)
        totals = gains.T @ np.eye(size)[labels.y] - _SWAP_NATS * (1 - np.eye(size))
        places = linear_sum_assignment(totals, maximize=True)[1]
        if len(moved := np.flatnonzero(places != np.arange(size))):
            self.study.notes.append(
                f"By the labels, the classes {listed(classes[moved])} are "
                f"{listed(classes[places[moved]])} at this site."
            )
        return places

    def _with_new_classes(
        self,
        kept: Rows,
        labels: Labels,
        classes: Array,
        places: Array,
        guessed: Array,
        share: float,
    ) -> SiteCandidate:
        """A committee refitted with the classes that only the labels have.

        It also learns from the rows `guessed` to be of those, or from all if that is trusted.
        """
        added = np.delete(classes, places)
        if not can_refit(self.model):
            raise ValueError(
                f"The labels have new classes, {listed(added)}, which a model with a precomputed "
                "view cannot learn. Fit a new model on both sites."
            )
        codes = guessed.argmax(axis=1)
        wanted = ~np.isin(codes, places) | (share > 0.5)
        wanted[labels.rows] = False
        rows = np.append(labels.rows, np.flatnonzero(wanted))
        new = Rows.of(self.study.batch[rows], np.append(labels.y, codes[wanted]))
        note = f"Refitted with the new class {listed(added)}."
        return self.refit(kept.then(new), len(kept.y), labels, note)

    @cached_property
    def _proba(self) -> Array:
        """The mended committee's probabilities for the sample."""
        found = self.study.found
        return posterior(self.evidence, found.mix if found.mix_changed else self.model.class_mix_)

    @cached_property
    def _belief(self) -> Array:
        """The probabilities of the sample's classes, as well as they are known without labels."""
        if not self.self_trains():
            return self._proba
        share = _SHARE * self._trust
        doubt = (_SHARE - share) * self._proba + (1 - _SHARE) * np.mean(self._guesses, axis=0)
        return share * self._vote + doubt

    @cached_property
    def _training(self) -> SelfTraining:
        reference = self.model.record_.stand_ins
        counts = self.model.target_.encode(reference.y) * reference.weights[:, None]
        return SelfTraining.on(self.features, counts, reference.groups)

    @property
    def _calls_for_self_training(self) -> bool:
        found = self.study.found
        return bool(found.unmended) and not (found.narrow or found.ambiguous)

    @property
    def _can_self_train(self) -> bool:
        enough = max(_MIN_ROWS, _CLASS_ROWS * len(self.model.classes_))
        return len(self.evidence) >= enough and bool(self.features.new_maps)

    @cached_property
    def _apart(self) -> float:
        """From 0 to 1, how far the classes lie well enough apart for self-training."""
        helps = self.study.lessons.self_training_helps
        return self._training.trust if helps is None else float(helps)

    @cached_property
    def _trust(self) -> float:
        """From 0 to 1, how far to follow self-training without labels."""
        if not (self._calls_for_self_training and self._can_self_train and self._apart):
            return 0.0
        return self._apart * self._need(self._vote, self._proba)

    def _need(self, guessed: Array, proba: Array) -> float:
        """0 if a discriminant's own errors explain why it differs from `proba`, rising to 1."""
        differs = np.mean(guessed.argmax(axis=1) != proba.argmax(axis=1))
        return float(np.clip(differs / (min(self._training.error, 0.05) + 0.005) - 1, 0, 1))

    @cached_property
    def _runs(self) -> tuple[Array, Array]:
        mended = [self._proba] if self.study.found.corrections else []
        return self._training.runs(self._guesses + mended, self.study.verbose)

    @cached_property
    def _guesses(self) -> list[Array]:
        """The committee's probabilities for the columns as sent, and as standardised."""
        sent, old = self.study.unmended, self.model.record_.stand_ins.values
        fixes = {
            name: _standardising(
                old[name], sent.observed_rows(name)[1], sent.table(name).indicators
            )
            for name in self.features.new_maps
        }
        versions = (sent, corrected(sent, fixes))
        prior = self.model.class_mix_
        return [posterior(evidence_of(self.model, x), prior) for x in versions]

    @property
    def _vote(self) -> Array:
        labels, votes = self._runs
        return np.tensordot(votes, labels, 1)


def _standardising(old: Any, new: Any, indicators: Array) -> Correction:
    """The map that gives columns their old mean and spread; sparse ones only the spread."""
    before, now = Moments.of(old), Moments.of(new)
    gain = np.where(
        (now.inverse_std > 0) & ~indicators, np.sqrt(before.variance) * now.inverse_std, 1
    )
    return Correction(gain, (before.mean - gain * now.mean) * ~indicators * (not issparse(new)))


def _blend(
    own: Array, other: Array, prior: Array, targets: Array, weights: Array
) -> tuple[float, float, float]:
    """The least Brier score of a sum of two kinds of evidence, and the weight of each in it."""

    def loss(pair: tuple[float, float]) -> float:
        errors = posterior(pair[0] * own + pair[1] * other, prior) - targets
        return float(weights @ np.sum(errors**2, axis=1))

    best = min(product(_COMMITTEE_WEIGHTS, _LINEAR_WEIGHTS), key=loss)
    return loss(best), float(best[0]), float(best[1])


def _refuted(proba: Array, labels: Labels, least_error: float) -> bool:
    """Whether the labels show more errors than these probabilities own up to."""
    proba = proba[labels.rows]
    errors = np.sum(proba.argmax(axis=1) != labels.y)
    expected = max(1 - proba.max(axis=1).mean(), least_error)
    return bool(binom.sf(errors - 1, len(labels), expected) < 0.01)


def _smoothed(mix: Array, n_rows: int) -> Array:
    """A mix of so many rows, with a tenth of a row more in each class so that none is ruled out."""
    return (mix * n_rows + 0.1) / (n_rows + 0.1 * len(mix))


def _set_prior(model: Any, mix: Array) -> None:
    """Give a model a new class mix. "balanced" class weights then balance that mix."""
    model.class_mix_ = mix
    if isinstance(model.class_weight, str) or len(model.class_weight_) != len(mix):
        model.class_weight_ = class_weights(model.class_weight, model.classes_, mix)
