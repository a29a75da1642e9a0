"""A sum of trees, stored as plain arrays."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from mvda._types import Array, Matrix
from mvda.kernels import dense
from mvda.learner.experts._tabular import TabularExpert
from mvda.learner.experts.trees import _loops
from mvda.learner.experts.trees._binned import Binned

#: The values of all nodes should fit in this many cells, which limits the trees of many outputs.
MOST_VALUES = 2**21


class Tree(NamedTuple):
    nodes: Array
    values: Array


class TreeExpert(TabularExpert):
    """The arrays have an entry for each node of all trees. `columns_` are positions in `used_`."""

    _state: tuple[str, ...] = ("used_", "roots_", "columns_", "thresholds_", "gaps_left_")
    _state += ("children_", "values_")

    takes_gaps = True
    method: ClassVar[str]

    def describe(self) -> dict[str, Any]:
        return {"kind": "trees", "method": self.method, "columns": len(self.used_)}

    def predict(self, X: Matrix) -> Array:
        return _loops.predict(*self._arrays(X))

    def credit(self, X: Matrix, direction: Array) -> Array:
        parts = np.zeros(X.shape)
        parts[:, self.used_] = _loops.credit(*self._arrays(X), np.ascontiguousarray(direction))
        return parts

    @property
    def baseline(self) -> Array:
        return self.values_[self.roots_].sum(axis=0, dtype=np.float64)

    def _arrays(self, X: Matrix) -> tuple[Array, ...]:
        splits = self.columns_, self.thresholds_, self.gaps_left_, self.children_
        return np.ascontiguousarray(dense(X[:, self.used_])), self.roots_, *splits, self.values_

    def _keep(self, trees: list[Tree], binned: Binned, factor: float, offset: Array) -> None:
        """Become `factor` times the sum of these trees, plus `offset`."""
        sizes = [len(tree.nodes) for tree in trees]
        self.roots_ = np.cumsum([0, *sizes[:-1]])
        columns, cuts, gaps_left, children = np.concatenate([tree.nodes for tree in trees]).T
        inner, values = columns >= 0, factor * np.concatenate([tree.values for tree in trees])
        values[: sizes[0]] += offset
        used = np.unique(columns[inner])
        self.used_, self.values_ = binned.columns[used], values.astype(np.float32)
        self.columns_ = np.where(inner, used.searchsorted(columns), -1).astype(np.int32)
        self.thresholds_ = np.where(inner, binned.edges[columns, cuts], 0)
        self.gaps_left_ = gaps_left == 1
        self.children_ = (children + np.repeat(self.roots_, sizes)).astype(np.int32)
