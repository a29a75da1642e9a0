"""A site's remedies in the form of experts, so that they can be explained."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mvda._types import Array
from mvda.data import Views
from mvda.landmarks import column_blocks
from mvda.learner import corrected
from mvda.learner.experts import Expert
from mvda.shift._features import SiteFeatures, side_by_side
from mvda.statistics import Correction
from mvda.targets import Calibration


@dataclass
class MixedCalibration:
    """Another calibration's evidence, times a matrix."""

    inner: Calibration
    mixing: Array

    def evidence(self, outputs: Array) -> Array:
        return self.inner.evidence(outputs) @ self.mixing

    def gradient(self, outputs: Array, pull: Array) -> Array:
        return self.inner.gradient(outputs, pull @ self.mixing.T)


@dataclass
class SiteExpert(Expert):
    """features @ coef, for the rows that have the views in `names`."""

    names: list[str]
    #: For those of the views that have features.
    maps: dict[str, SiteFeatures]
    coef: Array

    @property
    def view_names(self) -> list[str]:
        return self.names

    def outputs(self, views: Views, rows: Array, shared: dict[Any, Any]) -> Array:
        return side_by_side(self.maps, views[rows]) @ self.coef

    def contributions(self, views: Views, direction: Array) -> dict[str, Array]:
        pulls, parts = direction @ self.coef.T, {}
        blocks = column_blocks(np.array([own.width for own in self.maps.values()], int))
        for (name, own), block in zip(self.maps.items(), blocks, strict=True):
            pull = pulls[:, block] if own.directions is None else pulls[:, block] @ own.directions.T
            parts[name] = np.zeros(views[name].shape)
            parts[name][:, own.columns] = own.scores(views[name]) * pull
        return parts

    @property
    def baseline(self) -> Array:
        return np.zeros(self.coef.shape[1])

    def describe(self) -> dict[str, Any]:
        return {"kind": "site"}

    @property
    def row_bytes(self) -> int:
        return 24 * sum(len(own.columns) for own in self.maps.values())


@dataclass
class MappedExpert(Expert):
    """Another expert, which reads the columns through a map."""

    inner: Expert
    first: dict[str, Correction]

    @property
    def view_names(self) -> list[str]:
        return self.inner.view_names

    def outputs(self, views: Views, rows: Array, shared: dict[Any, Any]) -> Array:
        return self.inner.outputs(self._mapped(views), rows, shared.setdefault(id(self.first), {}))

    def contributions(self, views: Views, direction: Array) -> dict[str, Array]:
        return self.inner.contributions(self._mapped(views), direction)

    @property
    def baseline(self) -> Array:
        return self.inner.baseline

    def describe(self) -> dict[str, Any]:
        return self.inner.describe()

    @property
    def row_bytes(self) -> int:
        return self.inner.row_bytes

    def _mapped(self, views: Views) -> Views:
        return corrected(views, {name: self.first[name] for name in self.first if name in views})
