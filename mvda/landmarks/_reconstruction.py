"""Filling the missing blocks of landmark features from the observed ones.

Both methods are one factor model, x + offset = basis z + noise with z standard normal. A missing
block is filled with its conditional mean. Each pattern of views then costs one system of the size
of z, however many views and features there are.
"""

from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Self

import numpy as np

from mvda._stored import stored
from mvda._types import Array
from mvda.data import patterns
from mvda.solvers import top_eigenpairs

#: The noise of each feature, as a share of its view's total variance.
_NOISE = 0.001
_PUBLISHED_RIDGE = 0.1


def column_blocks(widths: Array) -> list[slice]:
    """The columns of each view, side by side."""
    return [slice(*edges) for edges in pairwise(np.cumsum([0, *widths]).tolist())]


@dataclass
class PairSums:
    """Sums of features that are zero where their view is missing."""

    #: (features, features): Σ x xᵀ.
    products: Array
    #: (features, views): Σ x, over the rows that have each view.
    totals: Array
    #: (views, views): how many rows have both.
    counts: Array

    @classmethod
    def of(cls, features: Array, observed: Array) -> Self:
        """The sums over these rows."""
        seen = observed.astype(features.dtype)
        sums = features.T @ features, features.T @ seen, seen.T @ seen
        return cls(*(x.astype(np.float64, copy=False) for x in sums))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.products + other.products, self.totals + other.totals, self.counts + other.counts
        )

    def mean(self, widths: Array) -> Array:
        """The mean of each feature, over the rows that have its view."""
        view = np.repeat(np.arange(len(widths)), widths)
        return self.totals[np.arange(len(view)), view] / np.maximum(self.counts[view, view], 1)

    def covariance(self, widths: Array) -> Array:
        """The covariance, each pair of views from the rows that have both; zero if none do."""
        covariance, blocks = self.products.copy(), column_blocks(widths)
        for u, rows in enumerate(blocks):
            for v, columns in enumerate(blocks):
                count = max(self.counts[u, v], 1)
                part = covariance[rows, columns]
                part -= np.outer(self.totals[rows, v], self.totals[columns, u] / count)
                part /= count
        return covariance


@stored("Reconstruction")
@dataclass
class Reconstruction:
    """The factor model of the features of several views, side by side."""

    widths: Array
    basis: Array
    offset: Array
    #: 1 / noise variance, for each view.
    precisions: Array
    #: For each view, precision basisᵀ basis.
    grams: Array

    @classmethod
    def of(cls, widths: Array, basis: Array, offset: Array, noise: Array) -> Self:
        """The model with this basis, and this noise variance for each view."""
        grams = np.stack([basis[block].T @ basis[block] for block in column_blocks(widths)])
        return cls(widths, basis, offset, 1 / noise, grams / noise[:, None, None])

    @classmethod
    def from_covariance(cls, covariance: Array, widths: Array) -> Self:
        """The model that fills centred features with their ridge-regularised conditional mean.

        A covariance estimated pair by pair has negative eigenvalues; only the top ones are kept.
        With many views nearly every row has its own pattern, so fewer are.
        """
        totals = np.array([covariance[block, block].trace() for block in column_blocks(widths)])
        totals = np.where(totals > 1e-12 * max(totals.max(), 1e-12), totals, 1)
        unit = np.repeat(np.sqrt(totals), widths)[:, None]
        values, vectors = top_eigenpairs(
            covariance / unit / unit.T, 256 if len(widths) <= 6 else 96
        )
        return cls.of(
            widths, vectors * np.sqrt(values) * unit, np.zeros(len(unit)), _NOISE * totals
        )

    @classmethod
    def from_landmarks(cls, own: Array, widths: Array, offset: Array) -> Self:
        """The published form: a ridge fit of the observed blocks by the landmarks' `own` rows."""
        ridge = _PUBLISHED_RIDGE * np.sum(own**2) / len(own) / len(widths) or 1.0
        return cls.of(widths, own.T, offset, np.full(len(widths), ridge))

    def factors(self, features: Array, observed: Array) -> Array:
        """The conditional mean of z for each row. Missing blocks are ignored."""
        weights = np.repeat(
            (observed * self.precisions).astype(features.dtype), self.widths, axis=1
        )
        weights *= features + self.offset.astype(features.dtype)
        factors = weights @ self.basis.astype(features.dtype, copy=False)
        found = patterns(observed)
        # Several patterns at a time, or reading the Gram matrices would cost more than solving.
        while batch := list(islice(found, 16)):
            grams = np.tensordot([pattern for pattern, _ in batch], self.grams, 1)
            for gram, (_, rows) in zip(grams, batch, strict=True):
                factors[rows] = posterior_mean(gram, factors[rows])
        return factors

    def fill(self, features: Array, observed: Array) -> None:
        """Overwrite the missing blocks, and only those."""
        rows = np.flatnonzero(~observed.all(axis=1))
        if len(rows) == 0:
            return
        factors = self.factors(features[rows], observed[rows])
        for block, seen in zip(column_blocks(self.widths), observed[rows].T, strict=True):
            basis = self.basis[block].astype(features.dtype, copy=False)
            features[rows[~seen], block] = factors[~seen] @ basis.T - self.offset[block]


def posterior_mean(gram: Array, projections: Array) -> Array:
    """The mean of z given what was observed: projections (gram + I)⁻¹. Overwrites `gram`."""
    gram.flat[:: len(gram) + 1] += 1
    if len(projections) > len(gram):
        return projections @ np.linalg.inv(gram).astype(projections.dtype)
    return np.linalg.solve(gram, projections.T).T
