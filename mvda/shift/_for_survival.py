"""The remedy for a survival model with labels: a new level and slope for its risks.

That is the recalibration of van Houwelingen (2000). The baseline hazard keeps its shape.
"""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from mvda._types import Array
from mvda.messages import counted
from mvda.shift._given_labels import Labels
from mvda.shift._refit import Rows
from mvda.shift._remedy import Remedy, SiteCandidate, scored
from mvda.shift._site import LinearTerm, Validation
from mvda.targets.survival import PartialLikelihood, events_and_times, harrell_concordance

#: The prior means and standard deviations of the level and of the slope.
_MEANS, _SPREADS = np.array([0.0, 1.0]), np.array([0.7, 0.4])
#: A committee is refitted from this many events on, and must gain this many nats on them.
_REFIT_EVENTS, _REFIT_GAIN = 10, 2.0
_BASELINE_ROWS = 30


class ForSurvival(Remedy):
    """Learns how much sooner events come at the site, and how far the risks hold there."""

    def with_labels(self) -> Any:
        study, rows = self.study, self.study.labels.rows
        event, time = events_and_times(study.batch[rows], study.labels.y)
        labels = Labels(rows, self.model.target_.targets(event, time, np.ones(len(rows))))
        candidates = [SiteCandidate(self.model, self.evidence)]
        if event.sum() >= _REFIT_EVENTS:
            candidates += self.refits(Rows.kept_by(self.model), labels, alone=True)
        labels = labels[scored(candidates, labels)]
        event, time = labels.y[:, 0] > 0, labels.y[:, 1]
        fits = [self._recalibrated(candidate, labels) for candidate in candidates]
        likelihood = PartialLikelihood(event, time, np.ones(len(labels)))
        losses = np.array([likelihood.loss(risk)[0] for _, _, risk in fits])
        losses[0] -= _REFIT_GAIN
        chosen, (level, slope, risk) = candidates[losses.argmin()], fits[losses.argmin()]

        site = study.site
        site.mixing = np.array([[slope]])
        site.linear = LinearTerm(np.zeros((0, 1)), np.array([level]))
        study.notes += [chosen.note] if chosen.note else []
        study.notes.append(
            f"From {counted(int(event.sum()), 'event')}, multiplied the risks by {slope:.2f} and "
            f"the baseline hazard by {np.exp(level):.2f}."
        )
        scores = (harrell_concordance(event, time, x) for x in (self.untouched(labels.rows), risk))
        site.validation = Validation("concordance", len(labels), *scores)
        return chosen.model

    def _recalibrated(self, candidate: SiteCandidate, labels: Labels) -> tuple[float, float, Array]:
        """The most probable level and slope for a committee, and its held-out risks under them.

        The events are Poisson counts, with the baseline hazard as their exposure. Neither number
        changes the order of the risks, so their concordance needs no further folds.
        """
        target, record = candidate.model.target_, candidate.model.record_
        old = record.held_out.with_views(self.study.in_use, _BASELINE_ROWS)
        baseline = target.baseline_hazard(old.fused()[:, 0], old.y, old.weights)
        exposure = baseline.at(labels.y[:, 1])
        events = labels.y[:, 0] * (
            labels.y[:, 1] <= target.times[-1]
        )  # later ones have no exposure
        terms = np.column_stack([np.ones(len(labels)), candidate.evidence[labels.rows, 0]])

        def objective(coef: Array) -> tuple[float, Array]:
            risk, steps = terms @ coef, (coef - _MEANS) / _SPREADS
            expected = exposure * np.exp(risk)
            loss = expected.sum() - events @ risk + steps @ steps / 2
            return loss, (expected - events) @ terms + steps / _SPREADS

        coef = minimize(objective, _MEANS, jac=True, bounds=[(-10, 10), (0.01, 4)]).x
        return float(coef[0]), float(coef[1]), terms @ coef
