"""How unlike the training samples each new sample is."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import betabinom

from mvda._types import Array, ViewsLike
from mvda.data import Views, map_blocks, patterns
from mvda.kernels import own_threads
from mvda.landmarks import input_bytes
from mvda.learner import StandIns, corrected
from mvda.shift._drift import ALPHA
from mvda.shift._entry import learner_and_input, with_ids_of
from mvda.shift._features import dense_columns
from mvda.shift._panel import blanked
from mvda.shift._typicality import Typicality

#: The share of held-out training samples whose score is above 1.
USUAL_NOVEL_SHARE = 0.02
_MIN_ROWS = 20


@own_threads()
def novelty(model: Any, X: ViewsLike) -> pd.Series:
    """Score how unlike the training samples each sample is. Above 1, distrust its prediction.

    A probability only compares the known classes with each other, so a sample of an unseen class
    can get 0.99. This score is a sample's distance to its nearest training samples, over their
    distance to theirs, averaged over its views. It is scaled so that 2 % of held-out training
    samples are above 1. A sample's score does not depend on the other samples of X.

    Parameters
    ----------
    model : fitted default model, such as a LandmarkClassifier, or a Pipeline that ends in one
        For an adapted model, the site's gains and offsets are undone first.
    X : Views, or whatever the model takes

    Returns
    -------
    Series
        By sample id. NaN if none of a sample's views can be judged: precomputed ones, and those
        of fewer than 20 training samples.

    Examples
    --------
    >>> import mvda
    >>> X, y = mvda.datasets.make_views(600, class_sep=4, random_state=0)
    >>> model = mvda.LandmarkClassifier(random_state=0).fit(X[y != 2], y[y != 2])
    >>> bool((mvda.novelty(model, X[y == 2]) > 1).mean() > 0.9)
    True
    """
    learner, given = learner_and_input(model, X)
    views = with_ids_of(X, learner.match_views(given))
    scores = map_blocks(
        partial(
            _corrected_scores,
            _typicalities(learner),
            learner.record_.stand_ins,
            learner.corrections_,
        ),
        views,
        row_bytes=input_bytes(views) + 8 * len(learner.record_.stand_ins.y),
    )
    return pd.Series(np.asarray(scores), views.ids, name="novelty")


def novel_share(model: Any, views: Views) -> tuple[float, bool]:
    """Return the share of corrected rows with a novelty above 1, and whether it is beyond chance.

    The threshold is itself a quantile of the training rows, which the test allows for.
    """
    scores = novelty_scores(_typicalities(model), model.record_.stand_ins, views)
    if len(scores := scores[~np.isnan(scores)]) < _MIN_ROWS:
        return np.nan, False
    groups, share = model.record_.held_out.groups, float(np.mean(scores > 1))
    n_old = len(np.unique(groups))
    n_new = max(len(scores) * n_old // len(groups), 1)
    above = n_old * USUAL_NOVEL_SHARE + 1
    p_value = betabinom.sf(round(share * n_new) - 1, n_new, above, n_old + 1 - above)
    return share, bool(p_value < ALPHA and share > 2.5 * USUAL_NOVEL_SHARE)


def _typicalities(learner: Any) -> dict[str, Typicality]:
    reference = learner.record_.stand_ins
    strata, typicalities = learner.target_.strata(reference.y), {}
    for name, old in reference.values.items():
        seen = reference.observed[:, learner.view_names_.index(name)]
        if seen.sum() >= _MIN_ROWS and name not in learner.ignored_views_:
            blank = blanked(learner.corrections_, name, old.shape[1])
            typicalities[name] = Typicality(old, strata[seen], reference.groups[seen], blank)
    return typicalities


def _corrected_scores(typicalities: Any, reference: StandIns, fixes: Any, views: Views) -> Array:
    return novelty_scores(typicalities, reference, corrected(views, fixes))


def novelty_scores(
    typicalities: Mapping[str, Typicality], reference: StandIns, views: Views
) -> Array:
    """The `novelty` of rows in memory, from the views that have one of the `typicalities`."""
    new = np.full((len(views), len(views.names)), np.nan)
    old = np.full(reference.observed.shape, np.nan)
    for name, typicality in typicalities.items():
        v, (rows, values) = views.names.index(name), views.observed_rows(name)
        old[reference.observed[:, v], v] = typicality.usual_isolation
        new[rows, v] = typicality.isolation(dense_columns(values, typicality.columns))
    scores = np.full(len(views), np.nan)
    for has, rows in patterns(~np.isnan(new)):
        if has.any():
            usual = pd.DataFrame(old[:, has]).mean(axis=1).quantile(1 - USUAL_NOVEL_SHARE)
            scores[rows] = np.exp(new[np.ix_(rows, has)].mean(axis=1) - usual)
    return scores
