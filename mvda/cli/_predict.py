"""`mvda predict`."""

from argparse import Namespace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

import mvda
from mvda._pipelines import last_step
from mvda.cli._inputs import output_paths
from mvda.cli._models import check_columns, check_views, saved_model
from mvda.cli._outputs import showing_progress, write_table
from mvda.cli._sample_sheet import SampleSheet
from mvda.cli._survival import is_survival
from mvda.data import Views
from mvda.shift import learner_and_input

#: The flags that only some models take, and a method by which to know those models.
_NEEDS = {
    "confidence": ("predict_set", "predict_interval"),
    "times": ("predict_survival",),
    "site_column": ("sites_",),
}


def predict(args: Namespace) -> None:
    """Write what a saved model says of each sample."""
    (output,) = output_paths(args, args.output)
    model = saved_model(args, "predict", "explained_variance_ratio_")
    last = last_step(model)
    for flag, names in _NEEDS.items():
        if getattr(args, flag) is not None and not any(hasattr(last, name) for name in names):
            raise ValueError(
                f"{args.saved} holds a {type(last).__name__}, which takes no "
                f"--{flag.replace('_', '-')}."
            )
    sheet = SampleSheet(args, model)
    X = sheet.reading.views
    check_views(X, model)
    check_columns(X, model)
    with showing_progress(model):
        columns = _columns(args, model, sheet)
    write_table(pd.DataFrame(columns, X.ids), output)


def _columns(args: Namespace, model: Any, sheet: SampleSheet) -> dict[str, Any]:
    """The columns of the table, by name."""
    X = sheet.reading.views
    if isinstance(model, mvda.LandmarkFactors):
        factors = np.asarray(model.transform(X, sheet.complete("site", X.ids)))
        columns = dict(zip(model.embedding_.columns, factors.T, strict=True))
    elif isinstance(model, mvda.LandmarkClustering):
        columns = _clusters(model, X, sheet.complete("site", X.ids))
    elif is_survival(model):
        columns = _survival(model, X, args.times)
    else:
        columns = _predictions(model, X)
    if args.confidence is not None:
        columns |= _uncertainty(model, X, args.confidence)
    if args.novelty:
        columns["novelty"] = mvda.novelty(model, X).to_numpy()
    return columns


def _predictions(model: Any, X: Views) -> dict[str, Any]:
    """The class or the numbers, and the probabilities if the model has them."""
    columns = _by_output("prediction", model.predict(X))
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X).T
        labels = getattr(model, "classes_", range(len(probabilities)))
        columns |= {f"probability_{k}": p for k, p in zip(labels, probabilities, strict=True)}
    return columns


def _uncertainty(model: Any, X: Views, confidence: float) -> dict[str, Any]:
    """The classes that cannot be ruled out, or the ends of an interval."""
    learner: Any
    learner, given = learner_and_input(model, X)
    if hasattr(learner, "predict_set"):
        sets, names = learner.predict_set(given, confidence), learner.classes_.astype(str)
        return {"set": ["|".join(compress(names, row)) for row in sets], "set_size": sets.sum(1)}
    ends = learner.predict_interval(given, confidence)
    return _by_output("low", ends[..., 0]) | _by_output("high", ends[..., 1])


def _survival(model: Any, X: Views, times: list[float] | None) -> dict[str, Any]:
    """The risk, the median time, and the probability of no event up to each of the `times`."""
    learner: Any
    learner, given = learner_and_input(model, X)
    columns = {"risk": learner.predict(given), "median_time": learner.predict_median(given)}
    if times:
        curves = learner.predict_survival(given, times).T
        columns |= {f"survival_{time:.15g}": p for time, p in zip(times, curves, strict=True)}
    return columns


def _clusters(model: Any, X: Views, sites: pd.Series | None) -> dict[str, Any]:
    probabilities = model.predict_proba(X, sites)
    columns = {"cluster": probabilities.argmax(axis=1), "confidence": probabilities.max(axis=1)}
    return columns | {f"probability_{k}": p for k, p in enumerate(probabilities.T)}


def _by_output(name: str, values: Any) -> dict[str, Any]:
    """One column of that name, or for several outputs `name_0`, `name_1` and so on."""
    columns = np.reshape(np.asarray(values), (len(values), -1)).T
    if len(columns) == 1:
        return {name: columns[0]}
    return {f"{name}_{j}": column for j, column in enumerate(columns)}
