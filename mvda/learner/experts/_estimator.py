"""A user's scikit-learn estimator as an expert."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from mvda._pipelines import fit_argument
from mvda._stored import stored
from mvda._types import Array, Matrix
from mvda.learner._labelled import Labelled
from mvda.learner.experts._columns import ColumnExpert


@stored("EstimatorExpert")
class EstimatorExpert(ColumnExpert):
    """A classifier is fitted on class codes, and a regressor on the coded targets or numbers."""

    _state = ("estimator_", "offset_", "scale_")

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def takes_gaps(self) -> bool:  # type: ignore[override]
        return get_tags(self.estimator).input_tags.allow_nan

    def __repr__(self, *args: Any) -> str:
        return repr(self.estimator)

    def describe(self) -> dict[str, Any]:
        return {"kind": type(self.estimator).__name__}

    def _fit_rows(self, X: Matrix, data: Labelled, seed: int) -> None:
        offset, self.scale_ = data.target.units()
        self.offset_, model = offset + self.scale_ * data.mean, clone(self.estimator)
        if is_classifier(model):
            if (y := data.target.class_codes(data.y)) is None:
                raise ValueError(f"The expert {model!r} is a classifier; use a regressor here.")
            model = _with_coded_weights(model, data.target.class_labels())
        else:
            y = offset + self.scale_ * data.Y
            if y.shape[1] == 1:
                y = y[:, 0]
            elif not get_tags(model).target_tags.multi_output:
                model = MultiOutputRegressor(model)
        # Rows of a single class, as in a view that only the ill have, teach nothing.
        self.estimator_ = model if np.ptp(y, axis=0).any() else None
        self.fit(X, y, data.weights)

    def fit(self, X: Matrix, Y: Array, weights: Array) -> Self:
        """Fit on the estimator's own form of the targets. Without weights it gets repeated rows."""
        if self.estimator_ is None:
            return self
        if np.allclose(weights, weights[0]):
            self.estimator_.fit(X, Y)
        elif argument := self._weight_argument():
            self.estimator_.fit(X, Y, **{argument: weights / weights.mean()})
        else:
            steps = (np.arange(len(Y)) + 0.5) / len(Y) * weights.sum()
            rows = np.cumsum(weights).searchsorted(steps)
            self.estimator_.fit(X[rows], Y[rows])
        return self

    def _weight_argument(self) -> str | None:
        """The argument of `fit` that takes weights. For several outputs only a plain one does."""
        argument = fit_argument(self.estimator, "sample_weight")
        wrapped = type(self.estimator_) is not type(self.estimator)
        return (
            None if wrapped and not has_fit_parameter(self.estimator, "sample_weight") else argument
        )

    def predict(self, X: Matrix) -> Array:
        model = self.estimator_
        predictions = np.zeros((X.shape[0], len(self.offset_)))
        if model is None:
            return predictions
        if is_classifier(model):
            predictions[:, model.classes_] = _probabilities(model, X)
        else:
            predictions = np.reshape(model.predict(X), predictions.shape)
        return (predictions - self.offset_) / self.scale_


def _with_coded_weights(classifier: Any, labels: list[Any]) -> Any:
    """The classifier with any `class_weight` by label turned into one by class code."""
    coded = {
        name: {labels.index(label): weight for label, weight in value.items() if label in labels}
        for name, value in classifier.get_params().items()
        if name.split("__")[-1] == "class_weight" and isinstance(value, Mapping)
    }
    return classifier.set_params(**coded)


def _probabilities(model: Any, X: Matrix) -> Array:
    """A classifier's probabilities, or the nearest thing that it has. Calibration follows."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X)
        return softmax(np.column_stack([-scores, scores]) if scores.ndim == 1 else scores, axis=1)
    return model.predict(X)[:, None] == model.classes_
