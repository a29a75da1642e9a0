"""A signature's score against its number of columns."""

from typing import Any

import numpy as np
import pandas as pd

from mvda.data import Views
from mvda.learner import GivenEvidence, Learner
from mvda.signature._assembly import EquationAssembler

#: How many of the target's metrics are given, the weightiest first.
_METRICS = 3


def scores_by_size(model: Learner, assembler: EquationAssembler) -> pd.DataFrame:
    """Return each metric's mean over the folds, by the number of columns.

    The fitted `model` turns the held-out evidence into predictions.
    """
    data, target = assembler.data, model.target_
    metrics = dict(list(target.metrics.items())[:_METRICS])
    zeros = {name: np.zeros((len(data), 1)) for name in model.view_names_}
    views = Views(zeros)  # they only say that every row has every view
    table = pd.DataFrame(np.nan, pd.Index(assembler.by_size, name="n_columns"), list(metrics))
    for size, evidence in assembler.by_size.items():
        given: Any = GivenEvidence(evidence, views)
        for name, metric in metrics.items():
            output: Any = target.output(model, given, metric.output)
            scores = [metric.function(data.y[held], output[held]) for held in assembler.folds]
            table.loc[size, name] = pd.Series(scores, dtype=float).mean()
    return table
