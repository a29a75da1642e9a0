"""What the ridge and the lasso share: a prediction that is linear in the columns."""

from typing import Any

from scipy.sparse import issparse

from mvda._types import Array, Matrix
from mvda.kernels import dense
from mvda.learner.experts._tabular import TabularExpert


class LinearExpert(TabularExpert):
    """(X - column means) @ coef_ + intercept_."""

    _state: tuple[str, ...] = ("coef_", "intercept_")

    coef_: Array
    intercept_: Array

    def describe(self) -> dict[str, Any]:
        return {"kind": "linear", "columns": int(self.coef_.any(axis=1).sum())}

    def predict(self, X: Matrix) -> Array:
        if issparse(X):
            return X @ self.coef_ + (self.intercept_ - self.column_means_ @ self.coef_)
        return (X - self.column_means_) @ self.coef_ + self.intercept_

    def credit(self, X: Matrix, direction: Array) -> Array:
        return (dense(X) - self.column_means_) * (direction @ self.coef_.T)

    @property
    def baseline(self) -> Array:
        return self.intercept_

    def _set_solution(self, factors: Array, coef: Array, intercept: Array) -> None:
        """Keep a solution for the `_scaled` columns."""
        self.coef_ = factors[:, None] * coef
        self.intercept_ = intercept + self.sparse_input_ * (self.column_means_ @ self.coef_)
