"""Finding the classes at a new site where each has moved in its own way.

A discriminant is fitted on the training rows and on a growing share of the new rows, the surest of
each class first, under the labels that it gave them a step before (selective pseudo-labelling: Wang
and Breckon 2020). The classes' moves become part of its covariance, so it learns to ignore them.
That works only if the classes lie well apart; `SelfTraining.trust` says whether they do.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from mvda._progress import with_progress
from mvda._types import Array
from mvda.shift._discriminant import Discriminant
from mvda.shift._features import SharedFeatures
from mvda.shift._given_labels import Labels
from mvda.statistics import Moments

_STEPS = 8
_FOLDS = 5
_SHRINKAGES = (0.01, 0.1, 0.5)
#: Self-training is trusted fully up to the first held-out error in training, and not past the last.
_ERRORS = (0.04, 0.10)
#: Beside labels from the new site, the training rows count this much of all the new rows.
_OLD_WEIGHT_WITH_LABELS = 0.3
#: A run whose misfit is higher by this much has 1 / e of the vote.
_MISFIT_SCALE = 1.2
#: The misfit that is added for overruling the first guess on every row.
_OVERRULING = 4.0


@dataclass
class SelfTraining:
    """Labelled `old` features and unlabelled `new` ones, each standardised at its own site."""

    old: Array
    #: Each old row's weight in each class; they add up to 1.
    counts: Array
    #: Of the old rows: those of one group are held out together.
    groups: Array
    new: Array
    #: The new rows on the scale of the old site.
    as_sent: Array

    @classmethod
    def on(cls, features: SharedFeatures, counts: Array, groups: Array) -> Self:
        """For these features, with `counts` in any unit."""
        return cls(features.old, counts / counts.sum(), groups, features.new, features.as_sent)

    @property
    def shares(self) -> Array:
        return self.counts.sum(axis=0)

    @cached_property
    def _tuned(self) -> tuple[float, float]:
        """The least shrinkage that is about the best on held-out old rows, and its error."""
        folds = np.unique(self.groups, return_inverse=True)[1] % _FOLDS
        errors = np.zeros(len(_SHRINKAGES))
        for i, shrinkage in enumerate(_SHRINKAGES):
            for out in (folds == fold for fold in np.unique(folds)):
                fitted = Discriminant.fit(self.old[~out], self.counts[~out], shrinkage)
                scores = fitted.evidence(self.old[out]) + np.log(self.shares + 1e-300)
                right = np.take_along_axis(self.counts[out], scores.argmax(axis=1)[:, None], axis=1)
                errors[i] += self.counts[out].sum() - right.sum()
        best = np.argmax(errors <= errors.min() + 0.01)
        return _SHRINKAGES[best], float(errors[best])

    @property
    def error(self) -> float:
        """The share of held-out old rows that a discriminant gets wrong."""
        return self._tuned[1]

    @property
    def trust(self) -> float:
        """1 if the classes lie well apart for a discriminant, falling to 0 as they overlap."""
        return float(np.interp(self.error, _ERRORS, (1, 0)))

    def runs(self, guesses: list[Array], verbose: bool = False) -> tuple[Array, Array]:
        """The labels that runs from several starts end with, one-hot, and each run's vote.

        `guesses` are class probabilities for the new rows, the untouched model's first. The runs
        start from each of them, from a plain discriminant, and from the mean of these, also moved
        towards the old class mix. The last run holds the mix as it was.
        """
        plain = Discriminant.fit(self.old, self.counts, max(self._tuned[0], 0.1))
        starts = [*guesses, softmax(plain.evidence(self.new) / 3, axis=1)]
        mean = np.mean(starts, axis=0)
        starts += [mean, _towards(mean, self.shares, 0.5)]
        ends = [self.run(start) for start in with_progress(starts, "Self-training", verbose)]
        ends.append(self.run(_towards(mean, self.shares, 1), same_mix=True))
        labels = np.array([self._one_hot(end.evidence(self.new)) for end in ends])
        misfits = np.array([self._misfit(one_hot) for one_hot in labels])
        misfits += _OVERRULING * (1 - np.sum(labels * guesses[0], axis=2).mean(axis=1))
        return labels, softmax(-misfits / _MISFIT_SCALE)

    def run(
        self, start: Array, known: Labels | None = None, same_mix: bool = False
    ) -> Discriminant:
        """Self-train from the probabilities `start`, keeping the `known` labels."""
        proba, sureness = start, start.max(axis=1)
        for step in range(known is None, _STEPS + 1):
            proba = _towards(proba, self.shares, 0.9) if same_mix else proba
            guessed = _surest(self._one_hot(proba), sureness, step / _STEPS)
            fitted = self.fit(guessed, self.shares[None] if same_mix else proba, known)
            evidence = fitted.evidence(self.new)
            proba = softmax(evidence / (10 if same_mix else 1), axis=1)
            sureness = np.diff(np.partition(evidence, -2, axis=1)[:, -2:], axis=1)[:, 0]
        return fitted

    def fit(self, guessed: Array, proba: Array, known: Labels | None = None) -> Discriminant:
        """A discriminant on the old rows, the `guessed` one-hot labels and the `known` ones.

        `proba` are the new rows' class probabilities, or one row for all. Their known labels
        together weigh half as much as all of them, or less if there are under two for each class.
        """
        old_counts, new_counts = self.counts, guessed / len(guessed)
        if known is not None:
            weight = max(0.5 / max(len(known), 2 * len(self.shares)), 1 / len(guessed))
            new_counts[known.rows] = weight * np.eye(len(self.shares))[known.y]
            old_counts = old_counts * _OLD_WEIGHT_WITH_LABELS
        features = np.vstack([self._old_like(proba), self.new])
        return Discriminant.fit(features, np.vstack([old_counts, new_counts]), self._tuned[0])

    @cached_property
    def _new_moments(self) -> Moments:
        return Moments.of(self.new)

    def _old_moments(self, mix: Array) -> Moments:
        return Moments.of(self.old, self.counts @ ((mix + 0.01) / (self.shares + 1e-300)))

    def _old_like(self, proba: Array) -> Array:
        """The old features, scaled to the new ones' mean and spread in the mix of `proba`.

        New rows count only as far as they are of classes that the old rows have.
        """
        old, new = self._old_moments(proba.mean(axis=0)), self._new_moments
        if not self.shares.all() and len(proba) == len(self.new):
            new = Moments.of(self.new, proba @ (self.shares > 0) + 1e-6)
        return (self.old - old.mean) * (old.inverse_std * np.sqrt(new.variance)) + new.mean

    def _misfit(self, labels: Array) -> float:
        """How badly some labels explain the new rows.

        It grows with the rows' scatter about their classes' old means and about their new ones,
        and with the size of the column map that the labels' mix implies.
        """
        old = Discriminant.fit(self._old_like(labels), self.counts, 1).means
        new = Discriminant.fit(self.new, labels, 1).means
        scatter = 0.6 * self._log_volume(labels @ old) + 0.4 * self._log_volume(labels @ new)
        return scatter + 2 * np.log(self._move(labels.mean(axis=0)) + 1e-9)

    def _move(self, mix: Array) -> float:
        """The mean square of the offsets and log gains between the sites, given the new mix."""
        old, new = self._old_moments(mix), Moments.of(self.as_sent)
        gains = np.log((old.variance + 1e-3) / (new.variance + 1e-3)) / 2
        return float(np.mean((old.mean - new.mean) ** 2 + gains**2))

    def _log_volume(self, centres: Array) -> float:
        """The log-determinant of the new rows' scatter about their `centres`."""
        residuals = np.nan_to_num(self.new - centres)
        floor = 0.6 * self._tuned[0] * np.mean(self._new_moments.variance) + 1e-12
        scatter = residuals.T @ residuals / len(residuals) + floor * np.eye(residuals.shape[1])
        return float(np.linalg.slogdet(scatter)[1])

    def _one_hot(self, scores: Array) -> Array:
        return np.eye(scores.shape[1])[scores.argmax(axis=1)]


def _surest(labels: Array, sureness: Array, share: float) -> Array:
    """One-hot `labels`, with only the surest `share` of each class left."""
    kept = np.zeros_like(labels)
    for k in np.flatnonzero(labels.any(axis=0)) if share else ():
        members = labels[:, k] > 0
        kept[:, k] = members & (sureness >= np.quantile(sureness[members], 1 - share))
    return kept


def _towards(proba: Array, mix: Array, strength: float) -> Array:
    """Probabilities rescaled class by class so that their mean nears `mix`; at strength 1, is it.

    These are the steps of unbalanced optimal transport (Chizat et al. 2018).
    """
    factors = np.ones(len(mix))
    for _ in range(20):
        scaled = proba * factors + 1e-12
        scaled /= scaled.sum(axis=1, keepdims=True)
        factors = (factors * mix / scaled.mean(axis=0)) ** strength
    return scaled
