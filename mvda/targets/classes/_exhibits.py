"""Figures and tables of how predicted classes fit the true ones."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from mvda._types import Array
from mvda.drawing import Chart, Counts
from mvda.targets._metric import Outputs

#: More curves than this cannot be told apart, and more rows do not fit a page.
_MOST_CURVES = 8
_MOST_CONFUSED = 20


def _commonest(codes: Array, most: int = _MOST_CONFUSED) -> list[int]:
    return sorted(pd.Series(codes).value_counts().index[:most])


def class_exhibits(classes: Array, true: Array, outputs: Outputs) -> dict[str, Chart | Counts]:
    """The ROC curves, the calibration and the confusion matrix, as far as the outputs allow."""
    exhibits: dict[str, Chart | Counts] = {}
    if (scores := outputs("scores")) is not None and np.ptp(true) > 0:
        exhibits["roc"] = _roc(classes, true, scores)
    if (probabilities := outputs("predict_proba")) is not None:
        exhibits["calibration"] = _calibration(classes, true, probabilities)
    return exhibits | {"confusion": _confusion(classes, true, outputs("codes"))}


def _roc(classes: Array, true: Array, scores: Array) -> Chart:
    codes = [1] if len(classes) == 2 else _commonest(true, _MOST_CURVES)
    curves = {str(classes[c]): roc_curve(true == c, scores[:, c])[:2] for c in codes}
    which = "each class" if len(codes) == len(np.unique(true)) else "the commonest classes"
    which = f"“{classes[1]}”" if len(classes) == 2 else which
    caption = f"ROC curve of {which} against the rest. A guess follows the diagonal."
    labels = "false positive rate (1 − specificity)", "true positive rate (sensitivity)"
    return Chart(caption, *labels, curves, reference="diagonal")


def _calibration(classes: Array, true: Array, probabilities: Array) -> Chart:
    if len(classes) == 2:
        event, happened, said = f"“{classes[1]}”", true == 1, probabilities[:, 1]
    else:
        event = "the likeliest class"
        happened, said = true == probabilities.argmax(axis=1), probabilities.max(axis=1)
    n_bins = int(np.clip(len(true) // 30, 2, 10))
    observed, predicted = calibration_curve(
        happened, said.clip(0, 1), pos_label=True, n_bins=n_bins, strategy="quantile"
    )
    caption = (
        f"Calibration for {event}, in groups of about {max(len(true) // n_bins, 1):,} samples. "
        "Probabilities that can be taken at their word lie on the diagonal."
    )
    labels = "predicted probability", "observed share"
    return Chart(caption, *labels, {event: (predicted, observed)}, "marked line", "diagonal")


def _confusion(classes: Array, true: Array, predicted: Any) -> Counts:
    names = np.array(classes, object)
    names[np.setdiff1d(np.arange(len(names)), _commonest(np.r_[true, predicted]))] = "(others)"
    order = pd.unique(names[np.unique(np.r_[true, predicted])])
    codes = pd.Index(order).get_indexer(names)
    counts = np.zeros((len(order), len(order)), int)
    np.add.at(counts, (codes[true], codes[predicted]), 1)
    table = pd.DataFrame(counts, pd.Index(order, name="true"), order)
    return Counts("Confusion matrix: true classes in rows, predicted ones in columns.", table)
