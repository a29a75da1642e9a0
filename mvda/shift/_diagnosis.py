"""Telling drift, a broken view and another class mix apart.

Each is judged given the others: drift against the estimated mix, agreement after undoing drift,
and the mix from the views that are sound. So the three are repeated until they settle.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from mvda._progress import with_progress
from mvda._types import Array
from mvda.data import Views
from mvda.learner import Learner, corrected, expert_evidence
from mvda.shift._agreement import Agreement, AgreementTest
from mvda.shift._columns import Drift, ViewCheck
from mvda.shift._drift import mix_weights
from mvda.shift._lessons import Lessons
from mvda.shift._mix_search import MixSearch
from mvda.shift._novelty import novelty_scores
from mvda.shift._prior import estimate_mix
from mvda.shift._strata import posterior, strata_of
from mvda.statistics import Correction

#: Fewer rows than this, now or in training, and a view is not judged.
MIN_ROWS = 20
#: The chance of a false alarm about any column, and about the class mix.
_ALPHA = 0.005
_ROUNDS = 10
#: Two mixes are different accounts of a batch when this share of the rows would change class.
_OTHER_MIX = 0.15
#: Rows this far from the classes that the model gives them, in standard deviations, refute it.
_REFUTING_CHANGE = 1.0
#: Changes in a view's agreement with the others that speak against a correction, and for it.
_HARM, _HELP = -0.005, 0.02
#: A view is broken with under this share of its agreement left; the second where most are reshaped.
_LEAST_AGREEMENT = (0.5, 0.15)
#: The squared distance that a correction must remove, and where the population may have moved.
_CLEAR_DISTANCE, _GROSS_DISTANCE = 2.0, 9.0
#: The model's word on rows that lie this many times as far out as usual counts for nothing.
_OUT_OF_REACH = 5.0
#: No other mix is looked for to explain corrected rows that still lie this many times as far out.
_HOPELESS = 2.0
#: A map clearly brings rows nearer to training if it divides their squared distance by this.
_NEARER = 2.0
#: A batch is narrow if its predicted mix has no more than this in common with the usual one.
_LEAST_OVERLAP = 0.55
#: A batch counts as one class from this share on.
_ONE_CLASS = 0.93


@dataclass
class Diagnosis:
    """What was found in a batch. The first arrays have an entry for each view."""

    judged: Array
    broken: Array
    #: These disagree, and nothing says which is at fault.
    disputed: Array
    agreement: Array
    expected_agreement: Array
    drifts: dict[str, Drift] = field(default_factory=dict)
    #: Those of the drifts' corrections that the evidence supports.
    corrections: dict[str, Correction] = field(default_factory=dict)
    #: Of the strata; NaN if it cannot be told.
    mix: Array = field(default_factory=lambda: np.array(np.nan))
    mix_changed: bool = False
    #: Drift and another mix would both explain the batch, so neither is acted on.
    ambiguous: bool = False
    #: The batch seems to hold only a few of the classes, so its means and spreads mislead.
    narrow: bool = False
    #: The sound views that have moved in a way that no correction undoes.
    unmended: list[str] = field(default_factory=list)
    #: Each row's `novelty`, in the sound views once corrected.
    novelty: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def ignored(self) -> Array:
        """The broken views, unless that would leave none."""
        return self.broken & (self.judged & ~self.broken).any()


class Examination:
    """A batch in memory, beside a model's sample of training rows."""

    def __init__(self, model: Learner, batch: Views, lessons: Lessons, verbose: bool) -> None:
        self.model, self.batch, self.reference = model, batch, model.record_.stand_ins
        self.lessons, self.strata = lessons, strata_of(model)
        self.usual = self.strata.usual
        self.redundancy = len(self.reference.groups) / len(np.unique(self.reference.groups))
        counts = np.minimum(batch.observed.sum(axis=0), self.reference.observed.sum(axis=0))
        self.judged = counts >= MIN_ROWS
        self.observed = batch.observed & self.judged
        self.checks = {
            name: self._check(name, old)
            for name, old in with_progress(self.reference.values.items(), "Checking views", verbose)
            if self.judged[batch.names.index(name)]
        }
        #: The views of each row that may tell the mix. Wild values would all vote for one class.
        self.telling = self.observed.copy()
        for name, check in self.checks.items():
            v = batch.names.index(name)
            self.telling[self.observed[:, v], v] = ~check.wild

    def diagnose(self) -> Diagnosis:
        """Judge each view and the class mix."""
        if not self.judged.any():
            unknown = np.full(len(self.judged), np.nan)
            return Diagnosis(self.judged, self._mask([]), self._mask([]), unknown, unknown)
        raw = expert_evidence(self.model, self.batch)
        doubted = [n for n, c in self.checks.items() if not c.explained_by_some_mix(self.usual)]
        found = self._account(raw, self.judged & ~self._mask(doubted))
        for name, drift in found.drifts.items():
            # A map that cannot be right is worth its risk only if the rows were much further out.
            if drift.reshaped and drift.distances.sent < _NEARER * drift.distances.corrected:
                found.corrections.pop(name, None)
        sound = [name for name in self.checks if not found.broken[self.batch.names.index(name)]]
        found.unmended = [
            name
            for name in sound
            if found.drifts[name].moved.any()
            and (found.drifts[name].reshaped or name not in found.corrections)
        ]
        typicalities = {name: self.checks[name].typicality for name in sound}
        found.novelty = novelty_scores(
            typicalities, self.reference, corrected(self.batch, found.corrections)
        )
        return found

    def _account(self, raw: Array, trusted: Array) -> Diagnosis:
        """The diagnosis that the rows bear out, starting from the `trusted` views."""
        seen = posterior(self._likelihoods(raw, self.judged), self.usual).mean(axis=0)
        few = self.strata.are_classes and np.minimum(seen, self.usual).sum() <= _LEAST_OVERLAP
        narrow = bool(few) and not self._usual_maps_help(trusted)
        if trusted.any() or not self.strata.are_classes:
            found = self._settle(raw, trusted, self.judged)
            return replace(self._without_reshaped(found, raw, trusted), narrow=narrow)
        if not narrow:
            found = self._settle(raw, trusted, self.judged)
            found = found if self._is_one_class(found) else self._or_another_start(found, raw)
            if not self._is_one_class(found):
                if any(drift.reshaped for drift in found.drifts.values()):
                    return self._without_reshaped(found, raw, trusted)
                return found if self._borne_out(found, raw) else _undecided(found)
            if not few:
                return self._without_mix(raw)
        own = self._settle(raw, self.judged, self.judged, rounds=1)
        return replace(_undecided(own), narrow=True)

    def _usual_maps_help(self, trusted: Array) -> bool:
        """Whether maps that assume the usual mix bring the doubted views clearly nearer."""
        checks = [c for n, c in self.checks.items() if not trusted[self.batch.names.index(n)]]
        found = [c.drift(np.tile(self.usual, (len(c.new), 1))).distances for c in checks]
        ratios = [distances.sent / (distances.corrected + 1e-9) for distances in found]
        return not ratios or bool(np.median(ratios) > _NEARER)

    def _is_one_class(self, found: Diagnosis) -> bool:
        """Whether a diagnosis maps all rows onto one class. Any lump of rows would fit that."""
        fits = np.mean([not drift.reshaped for drift in found.drifts.values()]) > 0.5
        grew = found.mix.max() > _ONE_CLASS and found.mix.max() > self.usual.max() + _OTHER_MIX
        return bool(found.corrections and fits and grew)

    def _without_reshaped(self, found: Diagnosis, raw: Array, trusted: Array) -> Diagnosis:
        """The diagnosis once reshaped views have no say on the mix.

        A wrong mix and a correction made to fit it support each other, and such views show it.
        """
        reshaped = self._mask([name for name, drift in found.drifts.items() if drift.reshaped])
        if not (reshaped & ~found.broken).any():
            return found
        voters = self.judged & ~reshaped
        # A few views that seem right among many that are not are likely to be wrong too.
        least = 1 / 3 if (trusted & voters).any() else 1 / 2
        if np.sum(voters & ~found.broken) <= least * np.sum(self.judged & ~found.broken):
            return self._without_mix(raw)
        return self._settle(raw, trusted & voters, voters)

    def _or_another_start(self, found: Diagnosis, raw: Array) -> Diagnosis:
        """`found`, or a likelier diagnosis that starts from another mix than the usual one."""
        names = [n for n in found.corrections if found.drifts[n].distances.left < _HOPELESS]
        if not names or not (found.mix_changed or any(d.reshaped for d in found.drifts.values())):
            return found
        search = MixSearch([self.checks[n] for n in names], self.observed[:, self._mask(names)])
        start = search.likeliest(self.usual)
        if np.abs(start - found.mix).sum() / 2 < _OTHER_MIX:
            return found
        other = self._settle(raw, self._mask([]), self.judged, start=start)
        return max(found, other, key=lambda diagnosis: search.step(diagnosis.mix)[0])

    def _without_mix(self, raw: Array) -> Diagnosis:
        """The diagnosis when no view can tell the mix. Corrections aim at a rough guess of it."""
        silent = np.zeros((len(self.batch), len(self.usual)))
        found, evidence = self._judge_views(raw, silent, self.usual)
        if self.strata.are_classes:
            sound = self.judged & ~found.broken
            versions = [evidence] if _out_of_reach(found) else [evidence, raw]
            guesses = [posterior(self._likelihoods(x, sound), self.usual) for x in versions]
            found, _ = self._judge_views(raw, silent, np.mean(guesses, axis=(0, 1)))
        return replace(found, mix=np.full(len(self.usual), np.nan))

    def _borne_out(self, found: Diagnosis, raw: Array) -> bool:
        """Whether to believe a diagnosis that began with every view in doubt.

        The model's own word on the mix must agree, or lead to the same end, unless the rows are
        too far out for it to count.
        """

        def agrees(other: Diagnosis) -> bool:
            return bool(np.abs(found.mix - other.mix).sum() / 2 < _OTHER_MIX)

        if not found.corrections:
            return True
        if found.mix_changed and self.judged.sum() == 1:  # nothing checks this pair of guesses
            return _out_of_reach(found)
        own = self._settle(raw, self.judged, self.judged, rounds=1)
        change = min(drift.change for drift in own.drifts.values())
        if agrees(own) or change > _REFUTING_CHANGE:
            return True
        return agrees(self._settle(raw, self.judged, self.judged))

    def _settle(
        self,
        raw: Array,
        trusted: Array,
        voters: Array,
        rounds: int = _ROUNDS,
        start: Array | None = None,
    ) -> Diagnosis:
        """Estimate the mix and judge the views, in turn.

        The first mix is `start` or comes from the `trusted` views; later ones, from sound `voters`.
        """
        evidence, last = raw, None
        for _ in range(rounds):
            likelihoods = self._likelihoods(evidence, trusted)
            mix, changed = self._mix(likelihoods, self.usual)
            if last is not None:
                mix = self.usual + self._belief(mix, trusted, last) * (mix - self.usual)
            elif start is not None:
                mix, changed = start, True
            found, evidence = self._judge_views(raw, likelihoods, mix if changed else self.usual)
            found.mix, found.mix_changed = mix, changed and not found.disputed.any()
            sound = voters & ~found.broken
            if (sound == trusted).all() and (_alike(found, last) or _astray(found, last)):
                break
            trusted, last = sound, found
        return found

    def _belief(self, mix: Array, trusted: Array, last: Diagnosis) -> float:
        """How much of an estimated change in the mix to believe.

        Views that moved and stay uncorrected bias the estimate. It is then believed as far as it
        explains the views' columns.
        """
        as_sent = [
            name
            for name in self.checks
            if trusted[self.batch.names.index(name)] and name not in last.corrections
        ]
        if not any(last.drifts[name].moved.any() for name in as_sent):
            return 1.0
        checks = [self.checks[name] for name in as_sent]
        shares = [c.comparison.explained_by(mix, self.usual, self.redundancy) for c in checks]
        return self.lessons.belief_in_mix(np.average(shares, weights=[len(c.new) for c in checks]))

    def _check(self, name: str, old: Array) -> ViewCheck:
        seen = self.reference.observed[:, self.batch.names.index(name)]
        return ViewCheck(
            old,
            self.strata.codes[seen],
            self.reference.weights[seen],
            self.reference.groups[seen],
            self.batch.observed_rows(name)[1],
            self.batch.table(name).indicators,
            alpha=_ALPHA / self.judged.sum(),
        )

    def _mask(self, names: list[str]) -> Array:
        return np.array([name in names for name in self.batch.names])

    def _likelihoods(self, evidence: Array, trusted: Array) -> Array:
        """Each row's log-likelihoods under the strata, from the `trusted` views."""
        telling = self.telling & trusted
        fused = self.model.committee_.fusion.fuse(evidence, telling)
        return self.strata.likelihoods(fused, trusted) * telling.any(axis=1, keepdims=True)

    def _mix(self, likelihoods: Array, prior: Array) -> tuple[Array, bool]:
        """The mix of these rows, and whether it differs from `prior`."""
        estimate = estimate_mix(likelihoods, prior, len(self.strata.codes), self.redundancy)
        return estimate.mix, estimate.p_value < _ALPHA

    def _view_posterior(self, likelihoods: Array, seen: Array, prior: Array) -> Array:
        """The class probabilities of the rows that have a view.

        They may be a mix of their own, as when only the sick get a test.
        """
        if seen.any() and not seen.all():
            mix, differs = self._mix(likelihoods[seen], prior)
            prior = mix if differs else prior
        return posterior(likelihoods[seen], prior)

    def _expected_agreement(self, mix: Array, posteriors: list[Array]) -> Agreement:
        """How training rows in this mix agree, each class having each view as often as now."""
        reference, codes = self.reference, self.strata.codes
        factors = reference.observed.astype(float)
        for v, proba in enumerate(posteriors):
            now = np.minimum(proba.sum(axis=0) / (len(self.batch) * mix + 1e-9), 1)
            was = np.bincount(codes, factors[:, v]) / np.maximum(np.bincount(codes), 1)
            factors[:, v] *= now[codes] / np.maximum(was[codes], 1e-9)
        weights = mix_weights(codes, reference.weights, mix)
        return self._agreement(self.model.record_.held_out.evidence, factors, weights)

    def _judge_views(self, raw: Array, likelihoods: Array, prior: Array) -> tuple[Diagnosis, Array]:
        """The state of the views, given each row's `likelihoods`, and the mended evidence."""
        posteriors = [self._view_posterior(likelihoods, seen, prior) for seen in self.observed.T]
        drifts = {
            name: self.checks[name].drift(proba)
            for name, proba in zip(self.batch.names, posteriors, strict=True)
            if name in self.checks
        }
        fixes = {name: d.correction for name, d in drifts.items() if d.correction is not None}
        evidence = self._mended(raw, fixes)
        expected = self._expected_agreement(posterior(likelihoods, prior).mean(axis=0), posteriors)
        before, after = (
            self._agreement(x, self.observed, np.ones(len(x))) for x in (raw, evidence)
        )
        most_reshaped = sum(drift.reshaped for drift in drifts.values()) > max(len(drifts) / 2, 1)
        test = AgreementTest(after, expected, self.redundancy, _LEAST_AGREEMENT[most_reshaped])
        broken, disputed = test.faults(self._mask(list(fixes)))
        broken |= self._mask([name for name, check in self.checks.items() if check.stuck])
        gains = test.pooled(after.concordance - before.concordance, ~broken)
        other_people = any(drift.categories_moved for drift in drifts.values())
        kept = {
            name: fixes[name]
            for name, gain, faulty in zip(self.batch.names, gains, broken | disputed, strict=True)
            if name in fixes and not faulty and self._supported(gain, drifts[name], other_people)
        }
        if kept.keys() != fixes.keys():
            evidence = self._mended(raw, kept)
        sent, mended, usual = (
            test.pooled(x.concordance, ~broken) for x in (before, after, expected)
        )
        now = np.where(self._mask(list(fixes)), sent, mended)  # a stable view is not blamed
        found = Diagnosis(self.judged, broken, disputed & ~broken, now, usual, drifts, kept)
        return found, evidence

    def _supported(self, gain: float, drift: Drift, other_people: bool) -> bool:
        """Whether to correct a view, given the `gain` in its agreement with the others, or NaN.

        Where the samples themselves may differ from those of training, more is asked.
        """
        distances = drift.distances
        if gain < _HARM:
            return False
        if distances.removed > max(_GROSS_DISTANCE, distances.usual):
            return True
        if self.lessons.standardising_helps is not None:
            return self.lessons.standardising_helps
        if other_people:
            return False
        clear = distances.removed > max(_CLEAR_DISTANCE, 0.2 * distances.usual * drift.moved.mean())
        return gain > _HELP or (clear and self.strata.are_classes)

    def _mended(self, raw: Array, fixes: dict[str, Correction]) -> Array:
        return expert_evidence(self.model, corrected(self.batch, fixes)) if fixes else raw

    def _agreement(self, evidence: Array, observed: Array, weights: Array) -> Agreement:
        own = self.strata.predictions(self.model.committee_.fusion.by_view(evidence))
        return Agreement.of(own, observed, weights)


def _out_of_reach(found: Diagnosis) -> bool:
    """Whether some view's rows, as sent, lie too far out for the model's word on them to count."""
    return any(d.distances.sent > _OUT_OF_REACH * d.distances.usual for d in found.drifts.values())


def _undecided(found: Diagnosis) -> Diagnosis:
    """The diagnosis, acting on neither drift nor the mix."""
    unknown = np.full_like(found.mix, np.nan)
    return replace(found, corrections={}, mix=unknown, mix_changed=False, ambiguous=True)


def _astray(found: Diagnosis, last: Diagnosis | None) -> bool:
    """Whether all views are reshaped, and a round has brought them no nearer to training."""
    if last is None or not found.drifts or not all(d.reshaped for d in found.drifts.values()):
        return False
    now, before = (sum(d.distances.left for d in x.drifts.values()) for x in (found, last))
    return now > 0.97 * before


def _alike(found: Diagnosis, last: Diagnosis | None) -> bool:
    """Whether a round has changed so little that another would change nothing."""
    if last is None:
        return not any(drift.moved.any() for drift in found.drifts.values())
    moved = np.abs(found.mix - last.mix).sum()
    return found.corrections.keys() == last.corrections.keys() and moved < 0.02
