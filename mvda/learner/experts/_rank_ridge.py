"""Ridge regression on the ranks of heavy-tailed views, such as raw counts."""

from dataclasses import replace
from typing import Any

from mvda._stored import stored
from mvda._types import Array, Matrix
from mvda.data import Views
from mvda.learner._labelled import Labelled
from mvda.learner._training import Training
from mvda.learner.experts._expert import Candidate
from mvda.learner.experts._ridge import RidgeExpert
from mvda.learner.experts._selection import Rival
from mvda.statistics import Moments


@stored("RankRidgeExpert")
class RankRidgeExpert(RidgeExpert):
    """It is fitted only where a view is heavy-tailed. The other views of a set stay as they are."""

    _state = ("ranks_",)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"scaling": "ranks"}

    def _fit_against(
        self, training: Training, rival: Rival | None, names: list[str]
    ) -> Candidate | None:
        found = {name: training.sample_with([name]).ranks(name) for name in names}
        self.ranks_ = {name: ranks for name, ranks in found.items() if ranks}
        return super()._fit_against(training, rival, names) if self.ranks_ else None

    def _factors_to_try(self, moments: Moments) -> list[Array]:
        return [moments.inverse_std]

    def _moments(self, data: Labelled) -> Moments:
        return super()._moments(replace(data, views=self._ranked(data.views)))

    def _columns(self, views: Views, rows: Array | None = None) -> Matrix:
        return super()._columns(self._ranked(views), rows)

    def _ranked(self, views: Views) -> Views:
        tables = dict(views.tables)
        for name, ranks in self.ranks_.items():
            tables[name] = replace(tables[name], values=ranks.apply(tables[name].values))
        return views.with_tables(tables)
