"""Finding the default model in what a user passes, and the data as that model sees it."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from sklearn.exceptions import NotFittedError

from mvda._pipelines import last_step, last_step_and_input
from mvda._types import ViewsLike
from mvda.data import Views, as_views
from mvda.learner import Learner

_SUPPORTED = "a fitted LandmarkClassifier or another default model"


def learner_and_input(model: Any, X: ViewsLike) -> tuple[Learner, ViewsLike]:
    """The last step of a model, and X as the steps before it transform it."""
    learner = last_step(model)
    if not isinstance(learner, Learner):
        raise ValueError(f"This needs {_SUPPORTED}, not a {type(learner).__name__}.")
    if not learner.__sklearn_is_fitted__():
        raise NotFittedError(f"This needs {_SUPPORTED}; call fit first.")
    return last_step_and_input(model, X)


def with_ids_of(X: ViewsLike, views: Views) -> Views:
    """The `views` with the ids of X, which the steps of a pipeline may have dropped."""
    if views.has_ids or not isinstance(X, pd.DataFrame | pd.Series | Views | Mapping):
        return views
    if isinstance(X, pd.DataFrame | pd.Series):
        return Views.from_tables(dict(views.tables), X.index, True)
    return as_views(X).with_tables(dict(views.tables))
