"""Plain survival models to compare with: Cox's regression, and one curve for everybody."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator

from mvda._types import Array, Matrix
from mvda.data import Views
from mvda.statistics import splitter
from mvda.targets._baselines import SideBySide
from mvda.targets.survival._baseline_hazard import baseline_hazard, overall_hazard, survival_curves
from mvda.targets.survival._risk_sets import FollowUp, LifeTable, PartialLikelihood

#: From strong enough for tens of thousands of standardised columns, to next to none.
_RIDGES = np.logspace(5, 0, 11)
_FOLDS = 3
#: The narrowest so many views get a Cox model of their own.
_MOST_VIEWS = 8


def cox_baselines(views: Views) -> dict[str, tuple[str, Any]]:
    """Cox models on all views and on each alone, with their descriptions."""
    models = {"linear": ("a tuned Cox model on all views", CoxBaseline())}
    widths = {name: t.width for name, t in views.tables.items() if t.kind == "features"}
    for name in sorted(widths, key=widths.__getitem__)[:_MOST_VIEWS] * (len(views.names) > 1):
        models[f"cox_{name}"] = f"a tuned Cox model on “{name}” alone", CoxBaseline(name)
    return models


class CoxBaseline(BaseEstimator):
    """Cox's regression with a cross-validated ridge, on one view or on all side by side."""

    def __init__(self, view: str | None = None) -> None:
        self.view = view

    def fit(self, X: Views, y: Array, groups: Array | None = None) -> Self:
        """y has the fields of `FollowUp`."""
        followed, ones = FollowUp.of(y), np.ones(len(y))
        if not followed.event.any():
            raise ValueError("No training sample has an event.")
        self.columns_ = SideBySide(rotate=True).fit(self._own(X))
        Z = self.columns_.transform(self._own(X))
        Z = csr_array(Z) if issparse(Z) else Z
        ridge = _best_ridge(Z, followed, np.arange(len(y)) if groups is None else groups)
        self.coef_ = cox_ridge(Z, PartialLikelihood(followed, ones), ridge)
        self.hazard_ = baseline_hazard(
            overall_hazard(followed, ones), Z @ self.coef_, followed, ones
        )
        return self

    def predict(self, X: Views) -> Array:
        return self.columns_.transform(self._own(X)) @ self.coef_

    def predict_survival(self, X: Views, times: Array) -> Array:
        return survival_curves(self.hazard_, self.predict(X), times)

    def _own(self, X: Views) -> Views:
        return X if self.view is None else X.select(self.view)


class KaplanMeierGuess(BaseEstimator):
    """The same risk and the same curve for every sample."""

    def fit(self, X: Any, y: Array) -> Self:
        self.survival_ = LifeTable.of(FollowUp.of(y)).survival()
        return self

    def predict(self, X: Views) -> Array:
        return np.zeros(len(X))

    def predict_survival(self, X: Views, times: Array) -> Array:
        return np.tile(self.survival_.at(times), (len(X), 1))


def cox_ridge(Z: Matrix, likelihood: PartialLikelihood, ridge: float) -> Array:
    """The coefficients that minimise the likelihood's loss + ridge |coef|² / 2."""
    # In these units the curvature is near 1 along every column, which saves most steps.
    units = (likelihood.n_events * (Z * Z).mean(axis=0) + ridge) ** -0.5

    def objective(scaled: Array) -> tuple[float, Array]:
        coef = scaled * units
        loss, gradient = likelihood.loss(Z @ coef)
        return loss + ridge * coef @ coef / 2, (Z.T @ gradient + ridge * coef) * units

    return minimize(objective, 0 * units, jac=True, method="L-BFGS-B").x * units


def _best_ridge(Z: Matrix, followed: FollowUp, groups: Array) -> float:
    """Lower the ridge while that lowers the loss of held-out rows."""

    def likelihood(rows: Array) -> PartialLikelihood:
        return PartialLikelihood(followed.take(rows), np.ones(len(rows)))

    splits = splitter(_FOLDS, None, stratified=False, grouped=True).split(Z, groups=groups)
    folds = [(Z[a], likelihood(a), Z[b], likelihood(b)) for a, b in splits]
    losses: list[float] = []
    for ridge in _RIDGES:
        losses.append(sum(new.loss(B @ cox_ridge(A, old, ridge))[0] for A, old, B, new in folds))
        if losses[-1] > min(losses) + 1:
            break
    return _RIDGES[np.argmin(losses)]
