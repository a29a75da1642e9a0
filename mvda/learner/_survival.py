"""The default model for times to an event."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mvda._stored import stored
from mvda._types import Array, PerSample, ViewsLike
from mvda.kernels import own_threads
from mvda.learner._hazards import Curves, HazardLearner, risks_of
from mvda.learner._learner import site_codes
from mvda.learner._output import Output, linear_output
from mvda.messages import Name, Note
from mvda.targets.survival import (
    Survival,
    check_event_count,
    median_times,
    read_follow_up,
    risk_cutoffs,
    survival_curves,
)


@stored("LandmarkSurvival")
class LandmarkSurvival(HazardLearner):
    """The default model for a censored time to an event, from any subset of the views.

    It works as `LandmarkClassifier` does. Hazards are proportional: a sample's is a baseline times
    the exponential of its risk.

    Parameters
    ----------
    n_landmarks, experts, scale, views, random_state, verbose
        As in `LandmarkClassifier`. An expert of your own is a regressor.

    Attributes
    ----------
    view_names_ : list of str
    experts_ : DataFrame
        Each expert's `kind`, what was chosen for it, its held-out concordance (`strength`), and
        its weight when a sample has every view.
    risk_cutoffs_ : array of shape (2,)
        The risks that part the training samples, as held out, into low, medium and high thirds.
    adaptation_ : list of str
        What `mvda.adapt` changed; empty after `fit`.

    Examples
    --------
    >>> from mvda.datasets import make_views
    >>> X, _, latent = make_views(return_latent=True, random_state=0)
    >>> time = np.random.default_rng(0).exponential(np.exp(-latent[:, 0]))
    >>> y = np.column_stack([time < 3, np.minimum(time, 3)])  # event, time
    >>> model = LandmarkSurvival(random_state=0).fit(X[:200], y[:200])
    >>> model.score(X[200:], y[200:]) > 0.7
    True
    >>> model.predict_survival(X[200:], [1, 2]).shape
    (100, 2)
    """

    target_kind = Survival
    target_: Survival

    @own_threads()
    def fit(
        self,
        X: ViewsLike,
        y: PerSample,
        sample_weight: PerSample = None,
        groups: PerSample = None,
        sites: PerSample = None,
    ) -> Self:
        """Fit on samples that may lack views. See `LandmarkClassifier.fit` for the arguments.

        y is a DataFrame with the columns "event" and "time", an array of these two columns, or
        scikit-survival's structured array. An event is True or 1 if it happened at that time, and
        False or 0 if the sample was last seen without it. A further column "entry" has the time
        from which each sample was at risk, if some were recruited late. With `sites`, samples are
        compared only with others of their site, as in a stratified Cox model.
        """
        views = self.fit_views(X)
        followed, weights = read_follow_up(views, y), self._weights(views, sample_weight)
        check_event_count(followed.take(weights > 0))
        target = Survival.of(followed, weights)
        y = target.targets(followed, weights, site_codes(views, sites))
        self._fit_hazards(views, target, y, followed.event, weights, groups, sites)
        return self

    def predict(self, X: ViewsLike) -> Array:
        """Each sample's risk: the log of its hazard over a typical sample's. Higher is sooner.

        Lazy if X holds Dask arrays, as the other predictions are.
        """
        return self._map_evidence(X, risks_of)

    @property
    def risk_cutoffs_(self) -> Array:
        held_out = self.record_.held_out
        return risk_cutoffs(held_out.fused()[:, 0].astype(float), held_out.weights)

    def predict_survival(self, X: ViewsLike, times: Any) -> Array:
        """The probability of no event up to each of the `times`, of shape (samples, times).

        The curves are calibrated for the views that each sample has. After the longest time in
        training nothing is known: they stay level there, with a warning.
        """
        times = self._checked_times(times)
        return self._map_evidence(X, Curves(self, partial(survival_curves, times=times)))

    def predict_median(self, X: ViewsLike) -> Array:
        """The time at which each sample's survival falls to a half.

        It is infinite if that is later than the last event in training.
        """
        check_is_fitted(self)
        return self._map_evidence(X, Curves(self, median_times))

    def score(self, X: ViewsLike, y: PerSample, sample_weight: PerSample = None) -> float:
        """Harrell's concordance: 0.5 is chance. Targets that carry ids are matched by id."""
        views = self.match_views(X)
        followed = [read_follow_up(views, y)]
        return self._concordance(views, followed, np.asarray(self.predict(X)), sample_weight)

    def explained_output(self, target: Any = None) -> Output:
        """What `mvda.explain` divides: the risk."""
        if target not in (None, 0):
            raise ValueError(
                Note("A survival model has one output, the risk. Omit {name}.", name=Name("target"))
            )
        return linear_output("risk", 0, np.zeros(1), np.ones(1))
