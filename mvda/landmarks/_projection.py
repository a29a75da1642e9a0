"""One view's landmarks, and the map from its rows to their similarities."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csc_array, issparse

from mvda._stored import stored
from mvda._types import Array, Matrix
from mvda.kernels import (
    block_rows,
    compare,
    row_blocks,
    safe_precision,
    squared_norms,
    to_similarities,
)
from mvda.statistics import Scaling


@stored("Landmarks")
@dataclass
class Landmarks:
    """Scaled rows of one view, to compare other rows with."""

    view: str
    metric: str
    scaling: Scaling
    points: Matrix
    norms: Array
    #: Whether the points are training samples, and not stand-ins.
    holds_samples: bool = True

    @classmethod
    def of(
        cls,
        view: str,
        metric: str,
        scaling: Scaling,
        rows: Matrix,
        are_samples: bool = True,
        dtype: type = np.float64,
    ) -> Self:
        """Raw rows as landmarks, after this scaling."""
        points = scaling.apply(rows, dtype)
        points = csc_array(points) if issparse(points) else points  # its transpose is then CSR
        return cls(view, metric, scaling, points, squared_norms(points), are_samples)

    def __len__(self) -> int:
        return len(self.norms)

    def compare(self, rows: Matrix, dtype: type = np.float64) -> Array:
        """Distances or inner products from raw rows to the landmarks."""
        points = self.points.astype(dtype, copy=False)
        norms: Array = self.norms.astype(dtype)
        out: Array = np.empty((rows.shape[0], len(self)), dtype)
        # Each block reads all the landmarks, so even very wide rows are taken many at a time.
        size = max(block_rows(8 * rows.shape[1]), len(self) // 8)
        whole = self.scaling.sparse and issparse(rows)
        for block in row_blocks(len(out), max(len(out), 1) if whole else size):
            scaled = self.scaling.apply(rows[block], dtype)
            if self.metric == "chi_squared" and scaled.size and scaled.min() < 0:
                raise ValueError(
                    f"View {self.view!r} has negative values, which the chi-squared kernel "
                    "does not take."
                )
            compare(scaled, points, self.metric, norms, out[block])
        return out


@stored("PrecomputedLandmarks")
@dataclass
class PrecomputedLandmarks:
    """The columns of a precomputed view that stand for its landmarks."""

    view: str
    metric: str
    columns: Array

    def __len__(self) -> int:
        return len(self.columns)

    def compare(self, rows: Array, dtype: type = np.float64) -> Array:
        """The given kernel values or distances, as `Landmarks.compare` would return them."""
        values: Array = rows.take(self.columns, axis=1).astype(dtype, copy=False)
        if np.isnan(values).any():
            raise ValueError(
                f"Precomputed view {self.view!r} has NaN between samples that have the view."
            )
        return np.square(values, out=values) if self.metric == "squared_euclidean" else values


@stored("LandmarkMap")
@dataclass
class LandmarkMap:
    """The map from a view's rows to features: (k(x, landmarks) - centre) @ whitener."""

    landmarks: Landmarks | PrecomputedLandmarks
    kernel: str
    bandwidth: float
    #: The landmarks' own mean similarities. Subtracting them keeps single precision accurate.
    centre: Array
    whitener: Array | None

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.landmarks) if self.whitener is None else self.whitener.shape[1]

    @property
    def origin(self) -> Array:
        """What to add to the features to undo the centring."""
        return self.centre if self.whitener is None else self.centre @ self.whitener

    def leading(self, count: int) -> Self:
        """The map onto the kernel's `count` strongest directions, which the whitener has first."""
        assert self.whitener is not None
        return replace(self, whitener=self.whitener[:, :count].copy())

    def similarities(self, rows: Matrix, dtype: type = np.float64) -> Array:
        """The kernel between raw rows and the landmarks."""
        values = self.landmarks.compare(rows, self._precision(dtype))
        return to_similarities(values, self.kernel, self.bandwidth).astype(dtype, copy=False)

    def features(self, rows: Matrix, dtype: type = np.float64) -> Array:
        """The similarities of raw rows, centred, and whitened if there is a whitener."""
        values = self.similarities(rows, self._precision(dtype))
        values -= self.centre.astype(values.dtype)
        if self.whitener is not None:
            values = values @ self.whitener.astype(values.dtype, copy=False)
        return values.astype(dtype, copy=False)

    def _precision(self, dtype: type) -> type:
        """`dtype`, unless the landmarks' values are too large or small for it."""
        if isinstance(self.landmarks, Landmarks):
            return safe_precision(self.landmarks.norms, dtype)
        return safe_precision(np.append(self.centre, self.bandwidth) ** 2, dtype)
