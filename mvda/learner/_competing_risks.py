"""The default model for the time to the first of several kinds of event."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from mvda._stored import stored
from mvda._types import Array, PerSample, Seed, ViewsLike, ViewSpec
from mvda.kernels import own_threads
from mvda.learner._hazards import Curves, HazardLearner, risks_of
from mvda.learner._learner import site_codes
from mvda.learner._output import Output, linear_output
from mvda.messages import Note, Option, listed
from mvda.targets.competing_risks import (
    CompetingRisks,
    Endings,
    event_free,
    incidences,
    read_causes,
    refuse_one_cause,
)
from mvda.targets.survival import check_event_count, target_columns


@stored("LandmarkCompetingRisks")
class LandmarkCompetingRisks(HazardLearner):
    """The default model for events of which one prevents the others, from any subset of the views.

    It works as `LandmarkSurvival` does, with a hazard for each cause. Together the hazards give
    each cause's cumulative incidence: the probability that it strikes first, and by a given time.

    Parameters
    ----------
    censored : value of the events, None or "auto", default="auto"
        The event of a sample that was last seen without any. "auto" takes 0 or "censored". None
        says that every sample has an event.
    n_landmarks, experts, scale, views, random_state, verbose
        As in `LandmarkClassifier`. An expert of your own is a regressor.

    Attributes
    ----------
    causes_ : array
        The other values of the events, sorted.
    view_names_, experts_, adaptation_
        As in `LandmarkSurvival`.

    Examples
    --------
    >>> from mvda.datasets import make_views
    >>> X, _, latent = make_views(return_latent=True, random_state=0)
    >>> due = np.random.default_rng(0).exponential(np.exp(-latent[:, :2]))
    >>> cause = np.where(due.min(axis=1) < 1, 1 + due.argmin(axis=1), 0)
    >>> y = np.column_stack([cause, due.min(axis=1).clip(max=1)])  # event, time
    >>> model = LandmarkCompetingRisks(random_state=0).fit(X[:200], y[:200])
    >>> model.predict_incidence(X[200:], [0.1, 0.5, 1]).shape
    (100, 2, 3)
    """

    target_kind = CompetingRisks
    target_: CompetingRisks

    def __init__(
        self,
        n_landmarks: int | str = "auto",
        *,
        censored: Any = "auto",
        experts: str | Sequence[Any] = "auto",
        scale: bool | str = "auto",
        views: ViewSpec = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_landmarks,
            experts=experts,
            scale=scale,
            views=views,
            random_state=random_state,
            verbose=verbose,
        )
        self.censored = censored

    @own_threads()
    def fit(
        self,
        X: ViewsLike,
        y: PerSample,
        sample_weight: PerSample = None,
        groups: PerSample = None,
        sites: PerSample = None,
    ) -> Self:
        """Fit as `LandmarkSurvival.fit` does, with each sample's cause as its event in y."""
        views = self.fit_views(X)
        causes, censored, endings = read_causes(views, y, self.censored)
        refuse_one_cause(causes)
        weights = self._weights(views, sample_weight)
        for cause, followed in zip(causes.tolist(), endings.by_cause(len(causes)), strict=True):
            check_event_count(followed.take(weights > 0), f"the cause {listed([cause])}")
        target = CompetingRisks.of(causes, censored, endings, weights)
        y = target.targets(endings, weights, site_codes(views, sites))
        self._fit_hazards(views, target, y, endings.followed.event, weights, groups, sites)
        return self

    @property
    def causes_(self) -> Array:
        return self.target_.causes

    def predict(self, X: ViewsLike) -> Array:
        """The risks by (sample, cause): the log of the cause's hazard over a typical sample's.

        Higher is sooner and, at equal risks of the other causes, likelier. Lazy if X holds Dask
        arrays, as the other predictions are.
        """
        return self._map_evidence(X, risks_of)

    def predict_incidence(self, X: ViewsLike, times: Any) -> Array:
        """The probability of having had each cause by each time, of shape (samples, causes, times).

        The curves are calibrated for the views that each sample has. With `predict_survival` they
        add up to 1.
        """
        times = self._checked_times(times)
        return self._map_evidence(X, Curves(self, partial(incidences, times=times)))

    def predict_survival(self, X: ViewsLike, times: Any) -> Array:
        """The probability of no event of any cause up to each time, of shape (samples, times)."""
        times = self._checked_times(times)
        return self._map_evidence(X, Curves(self, partial(event_free, times=times)))

    def score(self, X: ViewsLike, y: PerSample, sample_weight: PerSample = None) -> float:
        """The mean over the causes of Harrell's concordance, with the other causes as censored."""
        views = self.match_views(X)
        endings = Endings.read(views, target_columns(views, y), self.causes_, self.target_.censored)
        risks = np.asarray(self.predict(X))
        return self._concordance(views, endings.by_cause(len(self.causes_)), risks, sample_weight)

    def explained_output(self, target: Any = None) -> Output:
        """What `mvda.explain` divides: the risk of the cause `target`, by default the first."""
        causes, count = self.causes_.tolist(), len(self.causes_)
        if (target := causes[0] if target is None else target) not in causes:
            template, option = "{option} is none of the causes {causes}.", Option("target", target)
            raise ValueError(Note(template, option=option, causes=listed(causes, 20)))
        name, position = f"risk of {listed([target])}", causes.index(target)
        output = linear_output(name, position, np.zeros(count), np.ones(count))
        return replace(output, targets=self.causes_)
