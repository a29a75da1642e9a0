"""A held-out score, broken down by pattern of views, by site and by view."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import FitFailedWarning

from mvda._progress import with_progress
from mvda.data import patterns
from mvda.inspection._folds import Folds
from mvda.inspection._intervals import Intervals
from mvda.inspection._scores import HeldOut, Score
from mvda.messages import warn

_UNKNOWN = (np.nan, np.nan, np.nan)


def by_pattern(score: Score, intervals: Intervals) -> pd.DataFrame:
    """The score of the samples that have each combination of views, the commonest first."""
    views = score.held_out.folds.views
    rows = [
        {
            "pattern": " + ".join(compress(views.names, pattern)),
            "n_views": pattern.sum(),
            **score.summary(intervals, positions),
        }
        for pattern, positions in patterns(views.observed[score.held_out.rows])
    ]
    rows.sort(key=lambda row: (-row["n_samples"], -row["n_views"]))
    return score_table(rows, "pattern", score)


def by_site(score: Score, intervals: Intervals) -> pd.DataFrame | None:
    """The score at each site, beside that of the site's own best guess. None without sites."""
    folds = score.held_out.folds
    if folds.sites is None:
        return None
    sites = folds.sites[score.held_out.rows].remove_unused_categories()
    rows = [
        {
            "site": site,
            **score.summary(intervals, np.flatnonzero(sites == site)),
            "guess": _score_of_guess(folds.among(folds.sites == site)),
        }
        for site in sites.categories
    ]
    return score_table(rows, "site", score)


def by_view(score: Score, intervals: Intervals, refit: bool) -> pd.DataFrame:
    """For each view, the score lost without it and the score with nothing else."""
    folds = score.held_out.folds
    rows = [
        {"view": name} | _losses(score, name, intervals, refit) | _alone(score, name, intervals)
        for name in with_progress(folds.views.names, "Views", folds.verbose)
    ]
    return score_table(rows, "view", score)


def score_table(rows: list[dict[str, Any]], index: str, score: Score) -> pd.DataFrame:
    """The rows as a table, with the score of all samples and its name in `attrs`."""
    table = pd.DataFrame(rows).set_index(index)
    table.attrs = {"scoring": score.name, "score": score.overall}
    return table


def _score_of_guess(folds: Folds) -> float:
    guess = Score.if_defined(HeldOut(folds.guessing()))
    return guess.overall if guess else np.nan


def _losses(whole: Score, name: str, intervals: Intervals, refit: bool) -> dict[str, Any]:
    """The score lost when a view is hidden, and when the models are refitted without it."""
    folds = whole.held_out.folds
    observed, tested = folds.views.observed, np.unique(folds.rows)
    has_another = observed.sum(axis=1) > observed[:, folds.views.names.index(name)]
    count, kept = has_another[tested].sum(), folds.among(has_another)
    losses = dict.fromkeys(("hidden", "refitted") if refit else ("hidden",), _UNKNOWN)
    if count:
        full = whole if count == len(tested) else Score(HeldOut(kept))
        hidden = folds.views.keep({name: np.zeros(len(observed), bool)})
        losses["hidden"] = full.lead_over(Score(HeldOut(kept, [hidden])), intervals)
        if refit and (refitted := _refitted(kept, name)):
            losses["refitted"] = full.lead_over(Score(HeldOut(refitted)), intervals)
    row: dict[str, Any] = {}
    for way, (loss, low, high) in losses.items():
        row |= {way: loss, f"{way}_low": low, f"{way}_high": high}
    return row | {"n_samples": count, "n_stranded": len(tested) - count}


def _alone(whole: Score, name: str, intervals: Intervals) -> dict[str, Any]:
    """The score of the samples that have a view, with all their other views hidden."""
    folds = whole.held_out.folds
    kept = folds.among(folds.views.table(name).observed)
    only = folds.views.keep(folds.views.observed & (np.array(folds.views.names) == name))
    count = len(np.unique(kept.rows))
    alone = Score.if_defined(HeldOut(kept, [only])) if count else None
    value, low, high = (alone.overall, *alone.interval(intervals)) if alone else _UNKNOWN
    return {"alone": value, "alone_low": low, "alone_high": high, "n_alone": count}


def _refitted(folds: Folds, name: str) -> Folds | None:
    """The folds refitted without a view; None if the estimator refuses, as `SVM2K` does."""
    try:
        return folds.refitted_without(name)
    except ValueError as error:
        warn(
            "Cannot refit without view {view!r}: {error}", FitFailedWarning, view=name, error=error
        )
        return None
