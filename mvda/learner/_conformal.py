"""Prediction sets and intervals from the held-out evidence of the recorded training rows.

That evidence can be fused for any set of views, also for rows that had more. So each set of views
gets its own rule, from all rows that have it. Samples with blank cells that matter get a rule
from evidence that is weakened likewise. The kind of target makes the rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from mvda._parameters import check_share
from mvda._types import Array
from mvda.data import Views, patterns
from mvda.learner._blanks import BlankTrials
from mvda.learner._learner import Learner, views_in_use
from mvda.messages import warn
from mvda.targets import Examples, Regions, TargetRows

#: A quantile should rest on about this many rows beyond it. If too few have all the views of a
#: set, those that lack the fewest join them; knowing less, they widen the answer.
_ROWS_BEYOND = 3
#: Held-out rows also chose the settings, so they flatter the model. On eleven studies of 40 to 700
#: samples, their evidence followed the targets more closely than new samples' by this many
#: standard errors,
_LUCK = 1.5
#: and its scatter about them was smaller by this many parts in n; twice that if views are fused.
_FITTED_PARTS = 6


@dataclass
class ConformalRegions:
    """Gives each sample the set or interval that holds at the `confidence` for what it has."""

    model: Learner
    confidence: float
    make_rule: Callable[[Examples, float], Regions]
    _rules: dict[bytes, Regions] = field(default_factory=dict)
    _known: dict[bytes, tuple[Examples, BlankTrials]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_share("confidence", self.confidence)
        if self.model.site_ is not None and self.model.site_.labelled is None:
            warn(
                "This model was adapted, but its errors are known from the training data only. "
                "The stated confidence may not hold at the new site, unless you adapt it with "
                "some labels drawn at random."
            )

    def __call__(self, evidence: Array, views: Views) -> Array:
        shaped = self._rule(np.ones(len(views.names), bool), np.zeros(1, bool))(evidence[:0])
        regions = np.empty((len(evidence), *shaped.shape[1:]), shaped.dtype)
        for pattern, rows in patterns(views_in_use(self.model, views)):
            masks = self._for_pattern(pattern)[1].masks(views, rows)
            for _, among in patterns(np.packbits(masks, axis=1)):
                regions[rows[among]] = self._rule(pattern, masks[among[0]])(evidence[rows[among]])
        return regions

    def _rule(self, pattern: Array, blank: Array) -> Regions:
        if (key := pattern.tobytes() + np.flatnonzero(blank).tobytes()) not in self._rules:
            (evidence, y, weights), trials = self._for_pattern(pattern)
            examples = Examples(trials.blanked(evidence, blank), y, weights)
            self._rules[key] = self.make_rule(examples, self.confidence)
        return self._rules[key]

    def _for_pattern(self, pattern: Array) -> tuple[Examples, BlankTrials]:
        if (key := pattern.tobytes()) not in self._known:
            model, examples = self.model, examples_for(self.model, pattern, self.confidence)
            Y = model.target_.encode(examples.y)
            scatter = _signal_and_noise(examples.evidence, Y, examples.weights)[1].std(axis=0)
            trials = BlankTrials(model.committee_, model.record_, pattern, scatter + 1e-12)
            self._known[key] = examples, trials
        return self._known[key]


def examples_for(model: Learner, pattern: Array, confidence: float) -> Examples:
    """Return labelled rows that behave as new samples with these views will."""
    enough = int(_ROWS_BEYOND / (1 - confidence)) + 1
    held = model.record_.held_out.with_views(pattern, enough)
    rows = TargetRows(model.target_, held.y, held.weights, held.groups, held.sites)
    evidence = held.fused()
    if model.committee_.is_flattered:
        evidence = without_optimism(evidence, rows, is_fused=pattern.sum() > 1)
    # A subject's rows share a target but only part of their errors, so they are worth
    # something between one sample and all.
    examples = Examples(evidence, rows.y, rows.votes * np.sqrt(rows.n_independent / len(rows)))
    labelled = None if model.site_ is None else model.site_.labelled
    return examples if labelled is None else labelled.joined(examples, pattern, rows.target)


def without_optimism(evidence: Array, rows: TargetRows, is_fused: bool) -> Array:
    """Return held-out evidence with its signal weakened and its noise raised to new samples'."""
    count = rows.n_independent
    signal, noise = _signal_and_noise(evidence, rows.Y, rows.votes)
    signal_size, noise_size = (np.sqrt(np.sum(rows.votes @ x**2)) for x in (signal, noise))
    # Settings are chosen for all outputs together, so their errors average out.
    n_errors = count * max(np.linalg.matrix_rank(rows.Y - rows.mean), 1)
    luck = min(1, _LUCK * noise_size / np.sqrt(n_errors) / max(signal_size, 1e-150))
    return evidence - luck * signal + _FITTED_PARTS * (1 + is_fused) / count * noise


def _signal_and_noise(evidence: Array, Y: Array, weights: Array) -> tuple[Array, Array]:
    """Return the part of each output's centred evidence that follows its target, and the rest."""
    evidence, Y = (x - np.average(x, axis=0, weights=weights) for x in (evidence, Y))
    signal = Y * (weights @ (Y * evidence)) / np.maximum(weights @ Y**2, 1e-300)
    return signal, evidence - signal
