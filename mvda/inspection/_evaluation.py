"""The result of an evaluation."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mvda.drawing import Chart, Counts
from mvda.inspection._page import evaluation_page
from mvda.messages import rounded


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """How well a model predicts held-out samples. Print it, or write it as a page with `to_html`.

    It holds neither the models nor the values of the views. Every `low` and `high` bounds an
    interval at the level `confidence`.

    Attributes
    ----------
    scores : DataFrame
        A row for each metric, `scoring` first, with `score`, `low`, `high`, and a column for each
        baseline: any `reference`, `guess`, and with cross-validation
        plain models such as `linear` and `forest`.
    comparison : DataFrame
        A row for each baseline, with its `description`, its `score` by `scoring`, and the
        model's `lead` over it, which has a paired interval from `low` to `high`.
    predictions : DataFrame
        The held-out predictions by id, in the order of X, beside the truth, with the `fold`
        and any `site`. With repeats, an id has a row for each `repeat`.
    by_pattern : DataFrame
        As from `inspection.score_by_pattern`.
    by_site, by_subgroup : DataFrame or None
        The score in each, that of the best `guess` there, the key metrics of discrimination and
        calibration, and a `note` with the cause of any gap. With `cv="sites"` and a default model,
        `adapted` is the site's score after `mvda.adapt`, without its labels.
    by_target : DataFrame or None
        By (target, metric), the scores of each of several numeric targets, or of over two classes.
    views : DataFrame or None
        As from `inspection.view_importance`, without refitting. None for a single view.
    columns : DataFrame or None
        `importance` and `direction` by (view, column), as from `inspection.feature_importance`
        but from the folds' models and without stability. None if it would take too long.
    columns_by_target : DataFrame or None
        The same by (target, view, column), if there are several targets or classes.
    exhibits : dict
        The curves and counts behind the page's figures, such as `"roc"`, `"calibration"`,
        `"net_benefit"`, `"confusion"` and `"residuals"`, from the first repeat.
        `mvda.plot.chart` draws a curve.
    p_value : float or None
        Of the permutation test.
    data : DataFrame
        For each view its `columns`, `samples`, `coverage`, `type`, and `gaps`: the share of empty
        cells among the samples that have it.
    gaps : Series
        That share by (view, column), for the columns that have gaps, the largest first.
    observed : DataFrame
        Which sample has which view.
    scoring : str
        The name of the main metric, which the comparisons and breakdowns use.
    metrics : DataFrame
        Each built-in metric's `title`, whether `lower_is_better`, and any `ideal` value.
    target : str or None
        The name of y, if it has one.
    positive : label or None
        The class that sensitivity, the curves and the directions are about, if there is one.
    confidence : float
    n_samples : int
        How many samples were held out.
    notes : list of str
        What a reader should know before trusting the scores: each kind of warning, once.
    model, summary, methods : str
        The estimator's class, a few sentences on the data, and a paragraph for a paper.
    """

    scores: pd.DataFrame
    comparison: pd.DataFrame
    predictions: pd.DataFrame
    by_pattern: pd.DataFrame
    by_site: pd.DataFrame | None
    by_subgroup: pd.DataFrame | None
    by_target: pd.DataFrame | None
    views: pd.DataFrame | None
    columns: pd.DataFrame | None
    columns_by_target: pd.DataFrame | None
    exhibits: Mapping[str, Chart | Counts]
    p_value: float | None
    data: pd.DataFrame
    gaps: pd.Series
    observed: pd.DataFrame
    scoring: str
    metrics: pd.DataFrame
    target: str | None
    positive: Any
    confidence: float
    n_samples: int
    notes: list[str]
    model: str
    summary: str
    methods: str

    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, show_samples: bool = False
    ) -> str | None:
        """Write one self-contained page to `path`, or return its text if there is no path.

        The page names views, columns, classes and sites, and says what it shows of single samples.
        Only with `show_samples` do its notes name samples, and its figures have a point for each.
        The figures need matplotlib. To add to the page, use `mvda.report.evaluation_page`.
        """
        return evaluation_page(self, show_samples=show_samples).to_html(path)

    def _repr_html_(self) -> str:
        return evaluation_page(self).to_iframe()

    def __repr__(self) -> str:
        level = f"{100 * self.confidence:g}%"
        lines = [f"{self.model} on {self.n_samples} held-out samples, with {level} intervals"]
        lines.append(self.scores.rename_axis(None).to_string(float_format=rounded))
        return "\n".join(lines + footnotes(self) + self.notes)


def footnotes(result: Evaluation) -> list[str]:
    """The lines under a printed table of scores: the positive class or the horizon, and p."""
    titles = result.metrics["title"].filter(["sensitivity", "specificity", "time_auc"])
    # Not every terminal's encoding has curly quotes.
    lines = [re.sub("[“”]", "'", ", ".join(titles))] if len(titles) else []
    if result.p_value is not None:
        lines.append(f"Permutation test: p = {result.p_value:.3g}")
    return lines
