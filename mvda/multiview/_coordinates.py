"""Coordinates for the samples of a precomputed view, so that it can be treated as columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.fft import dct

from mvda._stored import stored
from mvda._types import Array
from mvda.data import Table
from mvda.landmarks import PrecomputedLandmarks, make_landmarks, refuse_asymmetric
from mvda.solvers import whitener
from mvda.statistics import Moments, fit_scaling

_LANDMARKS = 500
_RANK = 64


@stored("Coordinates")
@dataclass
class Coordinates:
    """Kernel PCA of a kernel, or classical scaling of distances, from landmarks."""

    landmarks: PrecomputedLandmarks
    #: The landmarks' mean value with each landmark.
    centre: Array
    axes: Array

    @classmethod
    def fit(cls, name: str, table: Table) -> Self:
        """From rows in random order."""
        table = table.take(np.flatnonzero(table.observed)[:_LANDMARKS])
        metric = "product" if table.kind == "kernel" else "squared_euclidean"
        unused = fit_scaling(Moments.of(table.values[:0]), standardise=False, centre=False)
        landmarks = make_landmarks(name, table, metric, unused)
        assert isinstance(landmarks, PrecomputedLandmarks)
        values = landmarks.compare(table.values)
        refuse_asymmetric(name, values)
        centre, factor = values.mean(axis=0), 1 if table.kind == "kernel" else -0.5
        axes = whitener(factor * (values - centre - centre[:, None] + centre.mean()))[:, :_RANK]
        # Principal coordinates are uncorrelated and of very unequal spread. Rotated, they are
        # like ordinary columns: standardising keeps their distances, and factors show in them.
        return cls(landmarks, centre, factor * dct(axes, norm="ortho"))

    def apply(self, table: Table) -> Table:
        """The view as a table of features."""
        values = np.full((len(table.observed), self.axes.shape[1]), np.nan)
        compared = self.landmarks.compare(table.values[table.observed]) - self.centre
        values[table.observed] = (compared - compared.mean(axis=1, keepdims=True)) @ self.axes
        return Table(values, observed=table.observed)
