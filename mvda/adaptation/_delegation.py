"""Handing views and weights to a user's estimator."""

from typing import Any

import pandas as pd

from mvda._pipelines import first_step, fit_argument, last_step
from mvda.adaptation._columns import Columns
from mvda.base import ViewsEstimator
from mvda.data import Schema, Views


def estimator_input(estimator: Any, views: Views, columns: Columns, schema: Schema) -> Any:
    """The views for an estimator of mvda; for another, one table of numbers in their own units.

    A lone view stays sparse, or keeps its column names, if it was so in training.
    """
    (name, fitted), *others = schema.items()
    if isinstance(first_step(estimator), ViewsEstimator) and (others or name != "view0"):
        return views
    if not others and name in columns.sparse:
        return views[name]
    values = columns.completed(views, "source")
    names = fitted.columns if fitted.coding is None else fitted.coding.coded_columns
    return values if others or names is None else pd.DataFrame(values, columns=names)


def weight_argument(estimator: Any) -> str:
    """The argument of `fit` that takes sample weights: in a pipeline, those of its last step."""
    if (argument := fit_argument(estimator, "sample_weight")) is None:
        raise ValueError(
            f"{type(last_step(estimator)).__name__}.fit takes no sample_weight, or was not asked "
            "to under metadata routing, so it cannot use weights. Choose another estimator, or an "
            "adapter that makes features, such as SubspaceAlignment."
        )
    return argument
