"""Plain models of competing risks: a Cox model for each cause, and one curve for everybody."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from mvda._types import Array
from mvda.data import Views
from mvda.targets.competing_risks._incidence import aalen_johansen, incidences
from mvda.targets.competing_risks._reading import Endings
from mvda.targets.survival import FollowUp, event_records


class CauseSpecific(BaseEstimator):
    """A `CoxBaseline` for each of the `causes`, with the others as censored."""

    def __init__(self, cox: Any, causes: Array) -> None:
        self.cox = cox
        self.causes = causes

    def fit(self, X: Views, y: Array, groups: Array | None = None) -> Self:
        """y has the fields of `FollowUp`, with the cause as the event."""
        events, time, entry = FollowUp.of(y)
        self.models_ = [
            clone(self.cox).fit(X, event_records(events == cause, time, entry), groups)
            for cause in self.causes
        ]
        return self

    def predict(self, X: Views) -> Array:
        return np.column_stack([model.predict(X) for model in self.models_])

    def predict_incidence(self, X: Views, times: Array) -> Array:
        return incidences([model.hazard_ for model in self.models_], self.predict(X), times)


class AalenJohansenGuess(BaseEstimator):
    """The same risks and the same incidences for every sample."""

    def __init__(self, n_causes: int) -> None:
        self.n_causes = n_causes

    def fit(self, X: Any, y: Endings) -> Self:
        self.incidences_ = [aalen_johansen(y, 1 + k) for k in range(self.n_causes)]
        return self

    def predict(self, X: Views) -> Array:
        return np.zeros((len(X), self.n_causes))

    def predict_incidence(self, X: Views, times: Array) -> Array:
        return np.tile([own.at(times) for own in self.incidences_], (len(X), 1, 1))
