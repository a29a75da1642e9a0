"""Scoring an adapted model on held-out rows of the source."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.metrics import check_scoring

from mvda._pipelines import with_steps
from mvda._stored import stored
from mvda._types import PerSample, ViewsLike
from mvda.adaptation._base import DomainEstimator
from mvda.data import as_views, is_one_table, per_sample, sample_weights


def source_scorer(scoring: Any = None) -> Any:
    """A scorer that tells the model that its rows are the source's.

    Cross-validation holds out source rows, which an ordinary scorer would have the model treat as
    the target's. The score says how well the model fits the source, not how well it adapts.

    Parameters
    ----------
    scoring : str, callable, list or dict, optional
        As in scikit-learn. By default the estimator's own `score`.

    Returns
    -------
    callable
        For the `scoring` argument of searches and cross-validation. It takes any estimator of
        `mvda.adaptation`, alone or inside pipelines and searches.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.model_selection import cross_val_score
    >>> from mvda.adaptation import AdaptedClassifier, Target
    >>> X, X_new = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> scores = cross_val_score(
    ...     AdaptedClassifier(), X, X[:, 0] > 0,
    ...     scoring=source_scorer("accuracy"), params={"X_target": Target(X_new + 20)},
    ... )
    >>> bool(scores.mean() > 0.9)
    True
    """
    if scoring is not None:
        check_scoring(scoring=scoring)  # a search would turn a later error into scores of NaN
    return SourceScorer(scoring)


@stored("SourceScorer")
@dataclass
class SourceScorer:
    """What `source_scorer` returns. It is a class so that a search that holds it can be saved."""

    scoring: Any

    def __call__(
        self, estimator: Any, X: ViewsLike, y: PerSample, sample_weight: PerSample = None
    ) -> Any:
        if (pinned := on_source(estimator)) is estimator:
            raise ValueError(
                "source_scorer found no estimator of mvda.adaptation in "
                f"{type(estimator).__name__}. It looks inside pipelines and searches only."
            )
        if (frame := isinstance(X, pd.DataFrame)) or not is_one_table(X):  # the others have no ids
            views = as_views(pd.DataFrame(0, X.index, [0]) if frame else X)  # cells may be anything
            y, sample_weight = per_sample(views, y), sample_weights(views, sample_weight)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return check_scoring(pinned, self.scoring)(pinned, X, y, **weights)


def on_source(estimator: Any) -> Any:
    """A copy that takes all rows to be the source's; the estimator itself if it knows no domain."""
    return with_steps(
        estimator, lambda step: step.pinned("source") if isinstance(step, DomainEstimator) else step
    )
