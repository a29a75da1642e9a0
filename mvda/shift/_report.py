"""The report on a new batch."""

import os
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import betabinom

from mvda._types import ViewsLike
from mvda.kernels import own_threads
from mvda.shift._adapt import remedy_for
from mvda.shift._advice import Advice
from mvda.shift._novelty import USUAL_NOVEL_SHARE
from mvda.shift._page import shift_page
from mvda.shift._study import Study

#: A view that has lost this share of its columns is partial.
_MANY_LOST = 0.05
#: The chance of a false alarm about novel samples.
_ALPHA = 0.001


@dataclass(frozen=True, repr=False, eq=False)
class ShiftReport:
    """What changed between a model's training data and a new batch. Print it.

    Attributes
    ----------
    views : DataFrame
        A row for each view. `status` is "stable"; "shifted" (its columns moved); "broken" (it
        disagrees with the other views even with that undone); "partial" (it lacks many of
        its columns, or one is stuck); "absent"; or "unknown" (too few
        rows, or a disagreement with no way to tell which view is at fault). `change` is the root
        mean square move of its columns, in training standard deviations, and `columns` names
        those that moved most. `agreement` is the concordance of its own predictions with those
        of the other sound views, beside `agreement_in_training` for the same class mix.
        `missing` and `missing_in_training` are shares of the samples, and `lost` is the share of
        its columns that are absent, blank or stuck.
    class_mix : DataFrame or None
        For a classifier, each class's share in `training` and as `estimated` now.
    class_mix_changed : bool
    advice : list of str
        A sentence or two for each finding.
    n_samples : int
    novel_share : float
        The share of the samples whose `mvda.novelty` is above 1, once the views are mended.
    has_novel_samples : bool
        Whether that is beyond the 2 % of training.
    """

    views: pd.DataFrame
    class_mix: pd.DataFrame | None
    class_mix_changed: bool
    advice: list[str]
    n_samples: int
    novel_share: float = np.nan
    has_novel_samples: bool = False

    @property
    def flagged(self) -> bool:
        """Whether anything was found: in a view, between views, in the class mix or in samples."""
        judged = self.views["agreement"].notna() & (self.views["status"] == "unknown")
        changed = self.views["status"].isin(["shifted", "broken", "partial"]) | judged
        return self.class_mix_changed or self.has_novel_samples or bool(changed.any())

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the report to `path` as one self-contained page, or return its text."""
        return shift_page(self).to_html(path)

    def _table(self) -> pd.DataFrame:
        """The views' figures as text, each beside its value in training."""

        def beside(column: str, form: str) -> list[str]:
            pairs = self.views[[column, f"{column}_in_training"]].to_numpy()
            return ["" if np.isnan(now) else f"{now:{form}} ({was:{form}})" for now, was in pairs]

        shown = self.views[["status"]].copy()
        shown["change"] = ["" if np.isnan(x) else f"{x:.2f}" for x in self.views["change"]]
        shown["agreement (was)"] = beside("agreement", ".2f")
        shown["missing (was)"] = beside("missing", ".0%")
        return shown

    def __repr__(self) -> str:
        lines = [f"{self.n_samples} new samples", self._table().to_string(), "", *self.advice]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        advice = "".join(f"<li>{escape(sentence)}</li>" for sentence in self.advice)
        return f"<p>{self.n_samples} new samples</p>{self._table().to_html()}<ul>{advice}</ul>"


@own_threads()
def shift_report(model: Any, X: ViewsLike, *, verbose: bool = False) -> ShiftReport:
    """Say what has changed in each view of a new batch. Needs neither labels nor training data.

    Parameters
    ----------
    model : fitted default model, such as a LandmarkClassifier, or a Pipeline that ends in one
    X : Views, or whatever the model takes
        Named columns may be fewer or more than in training.
    verbose : bool, default=False
        Whether to show progress bars.

    Examples
    --------
    >>> import mvda
    >>> X, y = mvda.datasets.make_views(600, random_state=0)
    >>> model = mvda.LandmarkClassifier(random_state=0).fit(X[:300], y[:300])
    >>> site = {"view0": X["view0"][300:] + 3, "view1": X["view1"][300:]}
    >>> mvda.shift_report(model, site).views["status"].tolist()
    ['shifted', 'stable', 'absent']
    """
    study = Study(model, X, verbose=verbose)
    remedy, table = remedy_for(study), _view_table(study)
    mix, changed = None, False
    if (estimate := remedy.class_mix()) is not None:
        shares = {"training": study.original.class_shares_, "estimated": estimate[0]}
        mix, changed = pd.DataFrame(shares, study.original.classes_), estimate[1]
    share, is_novel = _novel_share(study)
    advice = Advice(study, table, remedy.self_trains()).sentences(
        mix if changed else None, share if is_novel else None
    )
    return ShiftReport(table, mix, changed, advice, len(study.views), share, is_novel)


def _view_table(study: Study) -> pd.DataFrame:
    """`ShiftReport.views`."""
    found, names = study.found, study.views.names
    lost = [study.panel.lost[name].mean() if name in study.panel.lost else 0.0 for name in names]
    columns = {
        "status": [_status(study, v, lost[v]) for v in range(len(names))],
        "change": [found.drifts[n].change if n in found.drifts else np.nan for n in names],
        "columns": [_most_moved(study, name) for name in names],
        "agreement": found.agreement,
        "agreement_in_training": found.expected_agreement,
        "missing": 1 - study.counts / len(study.views),
        "missing_in_training": np.maximum(1 - study.original.record_.coverage, 0),
        "lost": lost,
    }
    return pd.DataFrame(columns, list(names))


def _status(study: Study, v: int, lost: float) -> str:
    found, name = study.found, study.views.names[v]
    if study.counts[v] == 0:
        return "absent"
    if found.broken[v]:
        return "broken"
    if lost >= _MANY_LOST or np.any(study.panel.stuck.get(name, False)):
        return "partial"
    if not found.judged[v] or found.disputed[v]:
        return "unknown"
    return "shifted" if name in found.drifts and found.drifts[name].moved.any() else "stable"


def _most_moved(study: Study, name: str) -> list[Any]:
    """Up to three of the user's columns of a view, starting with the one that moved most."""
    if name not in study.found.drifts:
        return []
    drift, table = study.found.drifts[name], study.sent.table(name)
    moved = np.flatnonzero(drift.moved)
    sources = pd.unique(table.sources[moved[np.argsort(-drift.moves[moved], kind="stable")]])[:3]
    names = study.model.schema_[name].columns
    return sources.tolist() if names is None else [names[j] for j in sources]


def _novel_share(study: Study) -> tuple[float, bool]:
    """The share of the rows whose novelty is above 1, and whether that is beyond chance.

    The threshold is itself a quantile of the training rows, which the test allows for.
    """
    scores = study.found.novelty[~np.isnan(study.found.novelty)]
    if not len(scores):
        return np.nan, False
    groups, share = study.model.record_.stand_ins.groups, float(np.mean(scores > 1))
    n_old = len(np.unique(groups))
    n_new = max(len(scores) * n_old // len(groups), 1)
    above = n_old * USUAL_NOVEL_SHARE + 1
    p_value = betabinom.sf(round(share * n_new) - 1, n_new, above, n_old + 1 - above)
    return share, bool(p_value < _ALPHA and share > 2.5 * USUAL_NOVEL_SHARE)
