"""The default model for times to an event."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mvda._stored import stored
from mvda._types import Array, PerSample, Seed, ViewsLike
from mvda.data import Views, id_order, patterns, sample_rows, sample_weights, warn_of_leaks
from mvda.kernels import own_threads
from mvda.learner._learner import Learner, site_codes, views_in_use
from mvda.learner._output import Output, linear_output
from mvda.messages import Name, Note, warn
from mvda.targets.survival import (
    Steps,
    Survival,
    check_event_count,
    events_and_times,
    harrell_concordance,
    median_times,
    risk_cutoffs,
    survival_curves,
)

#: The baseline hazard for a set of views rests on at least this many rows.
_BASELINE_ROWS = 30
#: A fit takes this many censored rows for each event at most, unless they are fewer than the least.
_CENSORED_PER_EVENT, _LEAST_CENSORED = 9, 4000


@stored("LandmarkSurvival")
class LandmarkSurvival(Learner):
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
        False or 0 if the sample was last seen without it. With `sites`, samples are compared only
        with others of their site, as in a stratified Cox model.
        """
        views = self.fit_views(X)
        event, time = events_and_times(views, y)
        given = sample_weights(views, sample_weight)
        weights = np.ones(len(views)) if given is None else np.asarray(given)
        check_event_count(event[weights > 0], time[weights > 0])
        warn_of_leaks(views, event.astype(int), classes=True)
        warn_of_leaks(views, time, classes=False)
        weights = weights / weights[weights > 0].mean()
        target = Survival.of(event, time, weights)
        y = target.targets(event, time, weights, site_codes(views, sites))
        if not target.encode(y).any():
            raise ValueError(
                Note(
                    "Within its site, no sample outlasts another's event. If {sites} names "
                    "subjects, pass it as {groups}.",
                    sites=Name("sites"),
                    groups=Name("groups"),
                )
            )
        weights = _with_fewer_censored(event, weights, id_order(views), self.random_state)
        self._fit_committee(views, target, y, weights, groups, sites)
        return self

    def predict(self, X: ViewsLike) -> Array:
        """Each sample's risk: the log of its hazard over a typical sample's. Higher is sooner.

        Lazy if X holds Dask arrays, as the other predictions are.
        """
        return self._map_evidence(X, _risks)

    @property
    def risk_cutoffs_(self) -> Array:
        held_out = self.record_.held_out
        return risk_cutoffs(held_out.fused()[:, 0].astype(float), held_out.weights)

    def predict_survival(self, X: ViewsLike, times: Any) -> Array:
        """The probability of no event up to each of the `times`, of shape (samples, times).

        The curves are calibrated for the views that each sample has. After the longest time in
        training nothing is known: they stay level there, with a warning.
        """
        check_is_fitted(self)
        times = np.atleast_1d(times)
        if times.ndim != 1 or times.dtype.kind not in "iuf" or not (times >= 0).all():
            template = "{name} must be a list of non-negative numbers, in the units of training."
            raise ValueError(Note(template, name=Name("times")))
        if (times > self.target_.longest).any():
            warn(
                "No training sample was followed beyond {longest:g}, so survival at {times:g} is "
                "unknown, and at most what is returned. Check the times' unit.",
                longest=self.target_.longest,
                times=times.max(),
            )
        return self._map_evidence(X, _Curves(self, partial(survival_curves, times=times)))

    def predict_median(self, X: ViewsLike) -> Array:
        """The time at which each sample's survival falls to a half.

        It is infinite if that is later than the last event in training.
        """
        check_is_fitted(self)
        return self._map_evidence(X, _Curves(self, median_times))

    def score(self, X: ViewsLike, y: PerSample, sample_weight: PerSample = None) -> float:
        """Harrell's concordance: 0.5 is chance. Targets that carry ids are matched by id."""
        views = self.match_views(X)
        event, time = events_and_times(views, y)
        weights = sample_weights(views, sample_weight)
        weights = None if weights is None else np.asarray(weights)
        concordance = harrell_concordance(event, time, np.asarray(self.predict(X)), weights)
        if np.isnan(concordance):
            raise ValueError(
                "No sample is known to outlast another's event, so none can be scored."
            )
        return concordance

    def explained_output(self, target: Any = None) -> Output:
        """What `mvda.explain` divides: the risk."""
        if target not in (None, 0):
            raise ValueError(
                Note("A survival model has one output, the risk. Omit {name}.", name=Name("target"))
            )
        return linear_output("risk", 0, np.zeros(1), np.ones(1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class _Curves:
    """Turns fused evidence into `read(baseline hazard, risks)`, for each set of views."""

    def __init__(self, model: LandmarkSurvival, read: Callable[[Steps, Array], Array]) -> None:
        self._model, self._read = model, read
        self._baselines: dict[bytes, Steps] = {}
        if model.site_ is not None and model.site_.validation is None:
            warn(
                "This model was adapted without events and times, so its baseline hazard is that "
                "of the training data. The curves may be too high or too low at the new site."
            )

    def __call__(self, evidence: Array, views: Views) -> Array:
        risk, observed = evidence[:, 0], views_in_use(self._model, views)
        result = self._read(self._baseline(np.ones(observed.shape[1], bool)), risk)
        for pattern, rows in patterns(observed):
            result[rows] = self._read(self._baseline(pattern), risk[rows])
        return result

    def _baseline(self, pattern: Array) -> Steps:
        if (key := pattern.tobytes()) not in self._baselines:
            rows = self._model.record_.held_out.with_views(pattern, _BASELINE_ROWS)
            self._baselines[key] = self._model.target_.baseline_hazard(
                rows.fused()[:, 0], rows.y, rows.weights
            )
        return self._baselines[key]


def _with_fewer_censored(event: Array, weights: Array, order: Array, random_state: Seed) -> Array:
    """Weights under which a random part of very many censored rows stands for all of them.

    The learner decides on a few thousand rows, which would otherwise hold hardly any events. This
    is a case-cohort design (Prentice 1986), and loses little: the events carry the information.
    """
    censored = order[(~event & (weights > 0))[order]]
    most = max(_CENSORED_PER_EVENT * int(np.count_nonzero(event * weights)), _LEAST_CENSORED)
    if len(censored) <= most:
        return weights
    factors = event.astype(float)
    factors[censored[sample_rows(len(censored), most, random_state)]] = len(censored) / most
    return weights * factors


def _risks(evidence: Array, views: Views) -> Array:
    return evidence[:, 0]
