"""The expert of a signature: a linear equation in the chosen columns of some views."""

from dataclasses import dataclass
from typing import Any

from mvda._stored import stored
from mvda._types import Array
from mvda.data import Views
from mvda.learner.experts import Expert
from mvda.signature._ranges import ColumnRanges


@stored("EquationExpert")
@dataclass
class EquationExpert(Expert):
    """intercept + Σ over its views of deviations @ coef."""

    ranges: dict[str, ColumnRanges]
    #: By view, of shape (coded columns, outputs).
    coef: dict[str, Array]
    intercept: Array

    @property
    def view_names(self) -> list[str]:
        return list(self.coef)

    def outputs(self, views: Views, rows: Array, shared: dict[Any, Any]) -> Array:
        parts = (
            self.ranges[name].deviations(views[name][rows]) @ b for name, b in self.coef.items()
        )
        return self.intercept + sum(parts)

    def contributions(self, views: Views, direction: Array) -> dict[str, Array]:
        return {
            name: self.ranges[name].deviations(views[name]) * (direction @ coef.T)
            for name, coef in self.coef.items()
        }

    @property
    def baseline(self) -> Array:
        return self.intercept

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "linear",
            "method": "equation",
            "columns": sum(map(len, self.coef.values())),
        }

    @property
    def row_bytes(self) -> int:
        return 32 * sum(map(len, self.coef.values()))
