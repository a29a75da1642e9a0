"""Fitting a clone so that groups and sites reach every part of it that can use them."""

from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from mvda._pipelines import fit_argument, is_search, steps_of
from mvda.messages import Name, warn
from mvda.statistics import splitter

_UNITS = ("groups", "sites")


def fitted_clone(estimator: Any, X: Any, y: Any, arguments: dict[str, Any]) -> Any:
    """Return a clone fitted with the `arguments`, of which groups and sites go where they can.

    They reach the model inside a pipeline, search or calibrator, and the folds of the last two.
    """
    twin = clone(estimator)
    units = {name: arguments[name] for name in _UNITS if name in arguments}
    others = {name: values for name, values in arguments.items() if name not in units}
    parts = _parts(twin)
    if "groups" in units:
        for part in parts:
            _keep_together(part, len(np.unique(units["groups"])))
    # Only metadata routing takes groups through a search, but it would refuse other arguments
    # that were written without it.
    routing = get_config()["enable_metadata_routing"]
    routing |= bool(units) and len(parts) > 1 and not others
    with config_context(enable_metadata_routing=routing):
        for name, values in units.items():
            if routing:
                _request(twin, name)
            elif name == "groups" and any(map(_has_folds, parts)):
                warn(
                    "Beside {params}, the groups may not reach all parts of the estimator. Turn "
                    "on scikit-learn's metadata routing.",
                    params=Name("params"),
                )
            if argument := fit_argument(twin, name):
                others = {argument: values} | others
        return twin.fit(X, y, **others)


def _parts(estimator: Any) -> list[Any]:
    """Return the estimator and those inside it, except what is frozen."""
    inner = [x for x in estimator.get_params().values() if isinstance(x, BaseEstimator)]
    frozen = [x.estimator for x in (estimator, *inner) if isinstance(x, FrozenEstimator)]
    return [estimator, *(x for x in inner if not any(x is other for other in frozen))]


def _has_folds(part: Any) -> bool:
    return isinstance(part, CalibratedClassifierCV) or is_search(part)


def _keep_together(part: Any, n_groups: int) -> None:
    """Give a search or calibrator folds of whole groups. Warn of a part that cannot follow them."""
    if isinstance(part, FrozenEstimator):
        warn(
            "The frozen {model} is not fitted again, so the folds cannot keep the groups from it. "
            "The scores hold only if it has seen no sample of any of these groups.",
            model=type(part.estimator).__name__,
        )
    elif _has_folds(part) and not get_routing_for_object(part.cv).consumes("split", ["groups"]):
        if isinstance(cv := check_cv(part.cv), KFold | StratifiedKFold):
            count = min(cv.get_n_splits(), n_groups)
            part.cv = splitter(count, None, stratified=is_classifier(part), grouped=True)
        else:
            warn(
                "The folds of the {part} ignore the groups. Give it a splitter such as GroupKFold.",
                part=type(part).__name__,
            )


def _request(estimator: Any, name: str) -> None:
    """Route groups to each part that takes them, and sites to those that make predictions.

    A transformer that was given sites would need them for new samples too.
    """
    transformers = steps_of(estimator)[:-1]
    for part in _parts(estimator):
        if not isinstance(part, FrozenEstimator) and has_fit_parameter(part, name):
            wanted = name == "groups" or not any(part is step for step in transformers)
            part.set_fit_request(**{name: wanted})
