"""The page of an evaluation."""

from __future__ import annotations

from collections.abc import Callable, Sized
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mvda.drawing import (
    DASH,
    Chart,
    Counts,
    Page,
    chart,
    feature_importance,
    missing_pattern,
    scores as draw_scores,
    view_importance,
)
from mvda.messages import Note, rounded

if TYPE_CHECKING:
    from mvda.inspection._evaluation import Evaluation

#: The most rows of a table or a figure. The result holds them all.
_MOST_ROWS = 15
_WIDTH = 4.6
#: The fields in which notes name samples or quote their cells.
_SAMPLE_FIELDS = {"ids", "index", "places", "sample", "samples"}
#: What each style of chart shows of single samples.
_SHOWS = {
    "points": "each sample's prediction and its target",
    "steps": "the times of the events, as the steps of the Kaplan-Meier curves",
}


def evaluation_page(result: Evaluation, *, show_samples: bool = False) -> Page:
    """The page that `Evaluation.to_html` writes, to add to or to give another `title`.

    Parameters
    ----------
    result : Evaluation
        From `mvda.evaluate`.
    show_samples : bool, default=False
        Whether notes name samples, and figures have a point for each sample.
    """
    page = Page(f"Evaluation of {result.model}", f"On {result.n_samples:,} held-out samples")
    names_samples = any(_without_samples(note) != note for note in result.notes)
    if not show_samples:
        exhibits = {k: x for k, x in result.exhibits.items() if _style(x) != "points"}
        result = replace(result, notes=[*map(_without_samples, result.notes)], exhibits=exhibits)
    shown = [_SHOWS[style] for style in _SHOWS if style in map(_style, result.exhibits.values())]
    shown += ["any that the notes quote"] * (show_samples and names_samples)
    page.discloses(ids=show_samples and names_samples, values=", and ".join(shown))
    for add in (_overview, _data, _scores, _exhibits, _subsets, _views, _columns):
        add(page, result)
    return page.section("Methods").text(result.methods)


def _style(exhibit: Chart | Counts) -> str | None:
    return exhibit.style if isinstance(exhibit, Chart) else None


def _without_samples(note: Any) -> Any:
    """Return a note in which no sample is named. Anything else stays as it is."""
    if not isinstance(note, Note):
        return note
    fields = {
        name: "(not shown here)" if name in _SAMPLE_FIELDS else _without_samples(field)
        for name, field in note.fields.items()
    }
    return Note(note.template, **fields)


def _overview(page: Page, result: Evaluation) -> None:
    for note in result.notes:
        page.warning(note)
    level = f"{100 * result.confidence:g}% interval"
    page.headline(
        (_title(result, name), _number(row.score), f"{level} {_range(row.low, row.high)}")
        for name, row in result.scores.iloc[:3].iterrows()
    )
    sentences = [_verdict(result, row) for _, row in result.comparison.iterrows()]
    if result.positive is not None:
        sentences.insert(0, f"The positive class is “{result.positive}”.")
    if result.p_value is not None:
        sentences.append(
            f"A permutation test against shuffled targets gives p = {result.p_value:.2g}."
        )
    page.bullets(sentences)


def _verdict(result: Evaluation, baseline: pd.Series) -> str:
    """A sentence on whether the model beats a baseline."""
    if baseline["low"] > 0:
        verdict = "is better than"
    elif baseline["high"] < 0:
        verdict = "is worse than"
    else:
        verdict = "cannot be told apart from"
    scores = f"{_number(result.scores['score'].iloc[0])} against {_number(baseline['score'])}"
    title = _title(result, result.scoring)
    return f"The model {verdict} {baseline['description']} ({title} {scores})."


def _data(page: Page, result: Evaluation) -> None:
    page.section("Data").text(result.summary)
    page.table(
        result.data[["columns", "samples", "coverage", "gaps"]],
        "Coverage is the share of samples that have the view; gaps are the empty cells of those.",
        formats=".1%",
    )
    masks = {name: np.where(mask, 0.0, np.nan) for name, mask in result.observed.items()}
    draw = _drawing(missing_pattern, masks)
    page.figure(draw, "Which sample has which view.", size=_size(len(masks)))
    if len(result.gaps):
        caption = "The columns with the most gaps" + _shown(result.gaps, 5)
        page.table(result.gaps.iloc[:5].to_frame(), caption, formats=".1%")


def _scores(page: Page, result: Evaluation) -> None:
    table = result.scores.drop(columns=["score", "low", "high"]).map(_number)
    table.insert(0, "model", _with_interval(result.scores, "score", "low", "high"))
    table.index = [
        _title(result, name) + "\xa0↓" * _lower_is_better(result, name) for name in table.index
    ]
    page.section("Scores").table(
        table, "The model, with its interval, and the baselines. With ↓, lower is better."
    )
    leads = result.comparison
    page.table(
        _with_interval(leads, "lead", "low", "high").to_frame("lead of the model"),
        f"How much better the model's {_title(result, result.scoring)} is, on the same samples.",
    )


def _exhibits(page: Page, result: Evaluation) -> None:
    page.section("Predictions against the truth")
    for exhibit in result.exhibits.values():
        if isinstance(exhibit, Chart):
            page.figure(_drawing(chart, exhibit), exhibit.caption)
        elif isinstance(exhibit, Counts):
            page.table(exhibit.table, exhibit.caption, shaded=True)


def _subsets(page: Page, result: Evaluation) -> None:
    title = _title(result, result.scoring)
    if len(result.by_pattern) > 1:
        top = result.by_pattern.iloc[:_MOST_ROWS]
        page.section("By the views that a sample has").table(
            _score_table(top, title),
            "Samples that lack a view may differ in other ways too" + _shown(result.by_pattern),
        )
    if result.by_site is not None:
        top = result.by_site.nlargest(_MOST_ROWS, "n_samples").sort_index()
        table = _score_table(top, title).assign(guess=top["guess"].map(_number))
        caption = "The guess is the best one for that site" + _shown(result.by_site)
        page.section("By site").table(table, caption)
        draw = _drawing(draw_scores, top)
        page.figure(
            draw, "The score at each site, and its number of samples.", size=_size(len(top))
        )


def _views(page: Page, result: Evaluation) -> None:
    if result.views is None:
        return
    title, top = _title(result, result.scoring), result.views.sort_values("hidden", ascending=False)
    top = top.iloc[:_MOST_ROWS]
    table = pd.DataFrame(
        {
            "alone": _with_interval(top, "alone", "alone_low", "alone_high"),
            "lost without it": _with_interval(top, "hidden", "hidden_low", "hidden_high"),
        }
    )
    page.section("What each view is worth").text(
        "“Alone” is the score with every other view hidden from the model, on the samples that "
        "have the view. “Lost” is how much worse it gets with just this view hidden. Views that "
        "repeat each other do well alone, yet little is lost without any one of them."
    )
    page.table(table, f"By {title}" + _shown(result.views))
    draw = _drawing(view_importance, top)
    page.figure(draw, "The score lost without each view, with its interval.", size=_size(len(top)))


def _columns(page: Page, result: Evaluation) -> None:
    page.section("Top columns")
    if result.columns is None:
        page.text(
            "The columns are not ranked, because this model would have to predict again for each "
            "of them. mvda.inspection.feature_importance does that."
        )
        return
    page.text(
        "Importance is how far a column moves the model's output for held-out samples, as a "
        "standard deviation. Direction runs from 1, where high values raise the output, to −1, "
        "where they lower it. For a column of categories, it is about the one that is named. This "
        "is what the model uses, which need not be a cause, and among correlated columns the order "
        "is partly chance. mvda.inspection.feature_importance tests which columns are found again."
    )
    if "guess" in result.comparison.index and not result.comparison.loc["guess", "low"] > 0:
        page.warning("The model is not clearly better than a guess, so these may all be noise.")
    used = result.columns[result.columns["importance"] > 0]
    if used.empty:
        page.text("No column moves the output.")
        return
    top, target = used.iloc[:_MOST_ROWS], result.columns.attrs.get("target")
    about = "The most important columns" + (
        "" if target is None else f", with directions for “{target}”"
    )
    page.table(top, about + _shown(used), formats={"importance": "#.3g", "direction": "+.2f"})
    draw = _drawing(feature_importance, top)
    page.figure(draw, "Whether high values raise or lower the output.", size=_size(len(top), 0.24))


def _score_table(frame: pd.DataFrame, title: str) -> pd.DataFrame:
    scores = _with_interval(frame, "score", "low", "high")
    return pd.DataFrame({"samples": frame["n_samples"], title: scores})


def _drawing(function: Callable[..., Any], data: Any) -> Callable[[Any], Any]:
    return lambda ax: function(data, ax=ax)


def _size(n_rows: int, row_height: float = 0.32) -> tuple[float, float]:
    return _WIDTH, 1.1 + row_height * n_rows


def _shown(rows: Sized, most: int = _MOST_ROWS) -> str:
    """The end of a caption, which says if rows are left out."""
    return f" ({most} of {len(rows):,} shown)." if len(rows) > most else "."


def _title(result: Evaluation, metric: str) -> str:
    return result.metrics["title"].get(metric, metric)


def _lower_is_better(result: Evaluation, metric: str) -> bool:
    return bool(result.metrics["lower_is_better"].get(metric, False))


def _with_interval(frame: pd.DataFrame, *columns: str) -> pd.Series:
    """The columns of a value and its two bounds, as text."""
    cells = [
        _number(value) + ("" if np.isnan(low) else f" ({_range(low, high)})")
        for value, low, high in frame[list(columns)].to_numpy(float)
    ]
    return pd.Series(cells, frame.index, dtype=object)


def _range(low: float, high: float) -> str:
    return "unknown" if np.isnan(low) else f"{_number(low)}\xa0to\xa0{_number(high)}"


def _number(value: float) -> str:
    """Three decimals, or more or fewer for a value that is far from 1."""
    if np.isnan(value):
        return DASH
    return rounded(value) if abs(value) < 10 else f"{value:,.1f}"
