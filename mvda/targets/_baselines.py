"""Plain models on all views side by side, as a user would try first."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import KernelPCA
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from mvda._types import Matrix
from mvda.data import Views
from mvda.statistics import standardising


class SideBySide(TransformerMixin, BaseEstimator):
    """All views as one matrix. Gaps and missing views count as the training mean.

    Dense columns are standardised. Sparse ones are divided by their largest value, and are zero
    where the view is missing. With `rotate`, a matrix that is wider than long is expressed in its
    principal axes, which changes no model with a ridge penalty and makes it quick.
    """

    def __init__(self, rotate: bool = False) -> None:
        self.rotate = rotate

    def fit(self, X: Views, y: Any = None) -> "SideBySide":
        self.scalers_ = {name: _scaler(X[name]) for name in X.names}
        wide = self.rotate and X.shape[1] > len(X)
        self.axes_ = KernelPCA(eigen_solver="dense").fit(self._joined(X)) if wide else None
        return self

    def transform(self, X: Views) -> Matrix:
        return self._joined(X) if self.axes_ is None else self.axes_.transform(self._joined(X))

    def _joined(self, X: Views) -> Matrix:
        parts = [scale(X[name]) for name, scale in self.scalers_.items()]
        if any(map(sparse.issparse, parts)):
            return sparse.hstack([sparse.csr_matrix(part, dtype=float) for part in parts], "csr")
        return np.hstack(parts, dtype=float)


def linear_baseline(model: Any) -> Pipeline:
    """A linear model with a ridge penalty, for `Views` of numbers."""
    return make_pipeline(SideBySide(rotate=True), model)


def forest_baseline(forest: Any) -> Pipeline:
    """A forest, for `Views` of numbers."""
    return make_pipeline(SideBySide(), forest)


def _scaler(values: Matrix) -> Callable[[Matrix], Matrix]:
    if sparse.issparse(values):
        return MaxAbsScaler().fit(values).transform
    return standardising(values).apply
