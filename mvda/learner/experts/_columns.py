"""The public base of a user's own kind of expert."""

from abc import abstractmethod
from typing import Self

import numpy as np
from sklearn.base import clone

from mvda._types import Array, Matrix
from mvda.data import Views
from mvda.learner._labelled import Labelled
from mvda.learner.experts._tabular import FOLDS, TabularExpert


class ColumnExpert(TabularExpert):
    """The base of a new kind of expert for `LandmarkClassifier(experts=[...])` and its siblings.

    Write `fit` and `predict`, and optionally `credit`. The model then fits a copy for each view
    and for a few sets of views, validates it in five folds, calibrates it and fuses it with the
    others. The same expert serves every kind of target. Parameters follow scikit-learn's rules.
    The model sets `view_widths_`, `sparse_input_`, `column_means_` and `n_outputs_` on it.

    Attributes
    ----------
    takes_gaps : bool
        Set it to True in the class to get gaps as NaN. Otherwise, and beside a sparse view, they
        are their column's mean.

    Examples
    --------
    >>> import mvda
    >>> class LeastSquares(mvda.ColumnExpert):
    ...     def fit(self, X, Y, weights):
    ...         self.centre_ = np.average(X, axis=0, weights=weights)
    ...         roots = np.sqrt(weights)[:, None]
    ...         self.coef_ = np.linalg.lstsq(roots * (X - self.centre_), roots * Y)[0]
    ...         return self
    ...     def predict(self, X):
    ...         return (X - self.centre_) @ self.coef_
    >>> X, y = mvda.datasets.make_views(random_state=0)
    >>> model = mvda.LandmarkClassifier(experts=[LeastSquares()]).fit(X, y)
    >>> set(model.experts_["kind"])
    {'LeastSquares'}
    """

    @abstractmethod
    def fit(self, X: Matrix, Y: Array, weights: Array) -> Self:
        """Learn to predict Y from X, in the sense of weighted least squares.

        X holds the columns of the expert's views in their own units, with categories as
        indicators. It is a CSR array if any of the views is sparse. Y, of shape (n_samples,
        n_outputs), holds the coded targets, such as one-hot classes, and has a weighted mean of 0.
        """

    def contributions(self, views: Views, direction: Array) -> dict[str, Array]:
        parts = super().contributions(views, direction)
        found = sum(part.reshape(len(views), -1).sum(axis=1) for part in parts.values())
        steps = self.outputs(views, np.arange(len(views)), {}) - self.baseline
        if np.abs(found - np.sum(steps * direction, axis=1)).max() > 1e-4 * np.abs(direction).max():
            raise ValueError(
                f"The parts from {type(self).__name__}.credit do not add up to its predictions. "
                "Measure them from the row for which it predicts its baseline, by default 0."
            )
        return parts

    def _columns(self, views: Views, rows: Array | None = None) -> Matrix:
        return super()._columns(views, rows).copy()  # a user's code may write to it

    def _fit_held_out(self, X: Matrix, data: Labelled, seed: int) -> Array:
        predictions, folds = np.zeros_like(data.Y), data.folds(FOLDS)
        for held in folds:
            fold, rest = clone(self), data.take(np.flatnonzero(~held))
            fold._fit_rows(X[~held], rest, seed)
            predictions[held] = rest.mean + fold._checked_outputs(X[held], len(rest.mean))
        self._fit_rows(X, data, seed)
        return data.outputs(predictions, folds)

    def _fit_rows(self, X: Matrix, data: Labelled, seed: int) -> None:
        self.fit(X.copy(), data.Y - data.mean, data.weights.copy())
