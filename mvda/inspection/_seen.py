"""Recognising the training samples of a fitted model among those that it is scored on."""

import warnings
from typing import Any

from mvda._pipelines import steps_of
from mvda.data import Views
from mvda.learner import Learner
from mvda.messages import Option, warn
from mvda.signature import Signature
from mvda.statistics import tame


def warn_of_training_samples(estimator: Any, views: Views) -> None:
    """Warn if a default model recognises many of these samples from its training."""
    *transformers, model = steps_of(estimator)
    if not isinstance(model, Learner | Signature) or not model.__sklearn_is_fitted__():
        return
    with warnings.catch_warnings(action="ignore"):  # predicting will give them
        for transformer in transformers:
            views = transformer.transform(views)
        if isinstance(model, Signature):
            views, model = model.match_views(views), model.estimator_
        views, _ = tame(model.match_views(views), model.committee_.fences, far_rows=False)
    if model.record_.recognises(views):
        warn(
            "Many of these {total} samples were in the model's training data, so its scores are "
            "too good. Score it on other samples, or cross-validate with {cv}.",
            total=len(views),
            cv=Option("cv", 5),
        )
