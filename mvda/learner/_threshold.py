"""The probability from which the positive class is predicted, so that a share of it is found.

It is a conformal quantile among the held-out positive rows, for each set of views. Unlike a
prediction set it ignores blank cells, so that it is one number that a protocol can state.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import log_expit

from mvda._types import Array
from mvda.data import Views, patterns
from mvda.learner._conformal import examples_for
from mvda.learner._learner import Learner, views_in_use
from mvda.messages import Option, listed, warn
from mvda.targets import upper_quantile
from mvda.targets.classes import log_odds


@dataclass
class Thresholds:
    """Turns evidence into classes, at a `sensitivity` for the class `positive`."""

    model: Learner
    #: From fused evidence to each class's log-probability.
    log_proba: Callable[[Array], Array]
    positive: int
    sensitivity: float
    _known: dict[bytes, float] = field(default_factory=dict)

    def least(self, pattern: Array) -> float:
        """Return the least log-probability that counts as positive, with these views."""
        if (key := pattern.tobytes()) not in self._known:
            evidence, codes, weights = examples_for(self.model, pattern, self.sensitivity)
            logs = self.log_proba(evidence[codes == self.positive])
            against = -log_odds(logs, np.broadcast_to(self._marks(logs), logs.shape))[0]
            most = upper_quantile(against, weights[codes == self.positive], self.sensitivity)
            self._known[key] = log_expit(-most - 1e-6)  # a tie is found, whatever the rounding
        return self._known[key]

    def codes(self, evidence: Array, views: Views) -> Array:
        """Return the positive code where it reaches its threshold, else the likeliest other."""
        logs = self.log_proba(evidence)
        codes = np.where(self._marks(logs), -np.inf, logs).argmax(axis=1)
        for pattern, rows in patterns(views_in_use(self.model, views)):
            codes[rows[logs[rows, self.positive] >= self.least(pattern)]] = self.positive
        return codes

    def warn_if_too_few(self) -> None:
        """Warn if there is no threshold even for a sample with every view."""
        if self.least(np.ones(len(self.model.view_names_), bool)) == -np.inf:
            warn(
                "Too few training samples are {label} to set a threshold for {option}, so every "
                "sample is predicted as that. Lower it, or add such samples.",
                label=listed([self.model.target_.class_labels()[self.positive]]),
                option=Option("sensitivity", self.sensitivity),
            )

    def warn_if_adapted(self) -> None:
        if self.model.site_ is not None and self.model.site_.labelled is None:
            warn(
                "This model was adapted, but its threshold is known from the training data only. "
                "{option} may not hold at the new site, unless you adapt it with some labels "
                "drawn at random.",
                option=Option("sensitivity", self.sensitivity),
            )

    def _marks(self, logs: Array) -> Array:
        return np.arange(logs.shape[1]) == self.positive
