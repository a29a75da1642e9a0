"""Filling single cells of a table from the other cells of their row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.utils.extmath import randomized_svd

from mvda._stored import stored
from mvda._types import Array
from mvda.data import patterns
from mvda.landmarks import posterior_mean
from mvda.multiview._directions import is_narrow, safe_rank, shared_scores

_RANK = 64
_REFITS = 3
_REFIT_NOISE = 0.1
_NOISES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)


@stored("GapModel")
@dataclass
class GapModel:
    """A factor model of centred columns, with the basis in units of the noise."""

    basis: Array
    noise: float

    @classmethod
    def fit(cls, X: Array) -> Self:
        """Fit on rows in random order. The noise is that which best restores hidden cells."""
        rest, held, given = trial_split(X)
        if len(held) == 0 or X.shape[1] == 1:
            return cls(np.zeros((X.shape[1], 0)), 1.0)
        scale = _mean_square(X)
        basis = _basis(rest, scale)

        def error(noise: float) -> float:
            return np.nansum((cls(basis, noise).filled(given) - held) ** 2)

        return cls(_basis(X, scale), min((scale * noise for noise in _NOISES), key=error))

    def refitted(self, X: Array) -> Self:
        """Return a model of other rows, with the same noise."""
        return replace(self, basis=_basis(X, _mean_square(X)))

    def filled(self, X: Array) -> Array:
        """A copy with each NaN replaced by its conditional mean."""
        return np.where(np.isnan(X), self.smoothed(X), X)

    def smoothed(self, X: Array) -> Array:
        """Return the factors' part of every cell, given the known cells of its row."""
        known = ~np.isnan(X)
        X = np.where(known, X, 0)
        factors, whole = X @ self.basis / self.noise, self.basis.T @ self.basis
        for pattern, rows in patterns(known):
            lost = self.basis[~pattern]
            factors[rows] = posterior_mean((whole - lost.T @ lost) / self.noise, factors[rows])
        return factors @ self.basis.T


def trial_split(X: Array) -> tuple[Array, Array, Array]:
    """Return rows to fit on, held-out rows, and those again with a tenth of their cells hidden."""
    held, rest = np.split(X, [min(len(X) // 5, 200)])
    draws = np.random.default_rng(0).random((8, X.shape[1]))
    hidden = draws <= np.quantile(draws, 0.1, axis=1, keepdims=True)
    return rest, held, np.where(hidden[np.arange(len(held)) % 8], np.nan, held)


def _mean_square(X: Array) -> float:
    return float(np.mean(np.nan_to_num(X) ** 2)) or 1.0


def _basis(X: Array, scale: float) -> Array:
    """Principal directions times their deviations. Gaps are filled and the fit is repeated."""
    basis = _principal(np.nan_to_num(X))
    for _ in range(_REFITS if np.isnan(X).any() else 0):
        basis = _principal(GapModel(basis, _REFIT_NOISE * scale).filled(X))
    return basis


def _principal(X: Array) -> Array:
    narrow = is_narrow(*X.shape)
    # The imputer's landmarks and coefficients span other parts of wide rows, so it takes fewer.
    n_rows = len(X) // 4 if len(X) < X.shape[1] else len(X)
    rank = min(X.shape[1], _RANK if narrow else safe_rank(n_rows, _RANK))
    scores = randomized_svd(X, rank, n_iter=2, random_state=0)[0]
    return X.T @ (scores if narrow else shared_scores(scores)) / np.sqrt(len(X))
