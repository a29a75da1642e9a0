"""Adapting a model to a new site, and choosing the samples whose labels would help most."""

from copy import deepcopy
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering

from mvda._parameters import check_positive
from mvda._pipelines import with_steps
from mvda._types import Array, PerSample, ViewsLike
from mvda.data import sample_rows
from mvda.kernels import own_threads, unit_rows
from mvda.messages import counted
from mvda.shift._discriminant import Discriminant
from mvda.shift._for_classes import ForClasses
from mvda.shift._for_numbers import ForNumbers
from mvda.shift._for_survival import ForSurvival
from mvda.shift._remedy import Remedy
from mvda.shift._site import Validation
from mvda.shift._study import Study
from mvda.targets.classes import Classes
from mvda.targets.numbers import Numbers
from mvda.targets.survival import Survival

Model = TypeVar("Model")

_REMEDIES: dict[type, type[Remedy]] = {
    Classes: ForClasses,
    Numbers: ForNumbers,
    Survival: ForSurvival,
}
_MAX_SUGGESTIONS = 4000


def remedy_for(study: Study) -> Remedy:
    """The remedy for the kind of target of the studied model."""
    return _REMEDIES.get(type(study.model.target_), Remedy)(study)


@own_threads()
def adapt(model: Model, X: ViewsLike, y: PerSample = None, *, verbose: bool = False) -> Model:
    """Return a copy of the model for the site that `X` comes from, with or without labels.

    It undoes the gain and offset of shifted views, ignores broken ones, refits for a site that
    lacks some columns, and follows a new class mix, each only where the batch gives the evidence.
    Where classes lie well apart but each has moved in its own way, it finds them again by
    self-training. Labels settle what the batch alone cannot, and may show a new class or a
    changed relation.

    Parameters
    ----------
    model : fitted default model, such as a LandmarkClassifier, or a Pipeline that ends in one
    X : Views, or whatever the model takes
        Named columns may be fewer or more than in training.
    y : Series, DataFrame, dict or array, optional
        Labels for some of the samples: indexed by id, or one for each sample with NaN or None
        where unknown. `suggest_labels` says which samples are worth labelling.
    verbose : bool, default=False
        Whether to show progress bars.

    Returns
    -------
    A model of the same kind, meant for that site's data alone. Its `adaptation_` lists what was
    done. With labels, `site_.validation` has the `metric` on them `before` and, cross-validated,
    `after`.

    Examples
    --------
    >>> import mvda
    >>> X, y = mvda.datasets.make_views(600, random_state=0)
    >>> model = mvda.LandmarkClassifier(random_state=0).fit(X[:300], y[:300])
    >>> site = {"view0": X["view0"][300:] + 3, "view1": X["view1"][300:]}
    >>> mvda.adapt(model, site).adaptation_
    ["Undid the gain and offset of 10 columns of view 'view0'."]
    """
    study = Study(model, X, y, verbose=verbose)
    remedy = remedy_for(study)
    adapted = remedy.with_labels() if len(study.labels) else remedy.without_labels()
    site, earlier = study.site, study.original.site_
    if any(getattr(earlier, part, None) is not None for part in ("mixing", "linear")):
        adapted.adaptation_.append("Dropped the linear model and the weights of the earlier site.")
    adapted.adaptation_ += study.lessons.notes + study.notes
    if site.validation is not None and not np.isnan(site.validation.after):
        adapted.adaptation_.append(_summary(site.validation))
    is_changed = adapted.adaptation_ or site.optional_columns is not None
    adapted.site_ = site if is_changed else None
    return deepcopy(with_steps(model, lambda step: adapted if step is study.original else step))


def _summary(validation: Validation) -> str:
    form = ".0%" if validation.metric == "accuracy" else ".3g"
    return (
        f"Cross-validated on {counted(validation.n_labels, 'label')}, the {validation.metric} is "
        f"{validation.after:{form}}; it was {validation.before:{form}}. If the samples were "
        "suggested, they are harder than most."
    )


@own_threads()
def suggest_labels(
    model: Any, X: ViewsLike, n: int, y: PerSample = None, *, verbose: bool = False
) -> pd.Index:
    """Return the ids of the `n` samples of a new site whose labels would help `adapt` most.

    The batch is split into clusters that are alike in their columns and in what is predicted for
    them, and the middle sample of each is chosen. Two labels for each class are a good start.

    Parameters
    ----------
    model : fitted default model, such as a LandmarkClassifier, or a Pipeline that ends in one
    X : Views, or whatever the model takes
    n : int
        At most 4,000, with the labels known so far.
    y : optional
        The labels known so far, as for `adapt`. The suggestions then lie in other clusters.
    verbose : bool, default=False
        Whether to show progress bars.

    Returns
    -------
    Index
        In the order of X. Samples without ids go by their row numbers.

    Examples
    --------
    >>> import mvda, pandas as pd
    >>> X, y = mvda.datasets.make_views(600, random_state=0)
    >>> model = mvda.LandmarkClassifier(random_state=0).fit(X[:300], y[:300])
    >>> ids = mvda.suggest_labels(model, X[300:], 6)
    >>> adapted = mvda.adapt(model, X[300:], pd.Series(y[ids], ids))
    >>> adapted.site_.validation.n_labels
    6
    """
    check_positive("n", n, integer=True)
    _refuse_too_many(n)
    study = Study(model, X, y, least_rows=2 * n, verbose=verbose)
    labelled = study.labels.rows
    _refuse_too_many(n + len(labelled))
    if n > len(study.rows) - len(labelled):
        left = counted(len(study.rows) - len(labelled), "unlabelled sample")
        raise ValueError(f"n={n}, but X has only {left}.")
    remedy = remedy_for(study)
    points = np.hstack([_whitened(study, remedy), remedy.opinions()])
    used = np.union1d(sample_rows(len(points), 2 * _MAX_SUGGESTIONS, 0), labelled)
    chosen = _representatives(points[used], n, used.searchsorted(labelled))
    return study.views.ids[study.rows[used[chosen]]]


def _refuse_too_many(count: int) -> None:
    if count > _MAX_SUGGESTIONS:
        raise ValueError(
            f"{count} labels pass the limit of {_MAX_SUGGESTIONS}. Draw so many at random."
        )


def _whitened(study: Study, remedy: Remedy) -> Array:
    """The sample's features in units of the spread within training strata, as rows of length 1."""
    features, strata = remedy.features, study.model.target_.strata(study.model.record_.stand_ins.y)
    if not features.new_maps:
        return features.new
    covariance = Discriminant.fit(features.old, np.eye(strata.max() + 1)[strata], 0.1).covariance
    values, vectors = np.linalg.eigh(covariance)
    return unit_rows(np.nan_to_num(features.new) @ (vectors / np.sqrt(values)))


def _representatives(points: Array, n: int, labelled: Array) -> Array:
    """The middle row of each of the `n` largest Ward clusters that hold no `labelled` row."""
    if n + len(labelled) == len(points):
        return np.setdiff1d(np.arange(len(points)), labelled)
    clusters = AgglomerativeClustering(n + len(labelled)).fit_predict(points)
    sizes = np.bincount(clusters)
    sizes[clusters[labelled]] = 0
    chosen = []
    for cluster in np.argsort(-sizes, kind="stable")[:n]:
        members = np.flatnonzero(clusters == cluster)
        offsets = points[members] - points[members].mean(axis=0)
        chosen.append(members[np.sum(offsets**2, axis=1).argmin()])
    return np.sort(chosen)
