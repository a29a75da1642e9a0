"""Turn columns of text into numbers, booleans or categories, or refuse them as mistakes."""

from collections.abc import Callable, Collection
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from mvda._types import Array
from mvda.data import mostly_distinct, mostly_numbers
from mvda.io._cells import (
    TRUTH,
    as_number,
    gap_codes,
    has_thousands,
    is_error,
    is_number,
    shown_mark,
    tidy,
)
from mvda.io._options import GAPS, FileProblem, Options
from mvda.messages import Note, Option, listed, warn

#: Says where the cell of a sample and a feature is in the file.
Place = Callable[[int, int], str]
_MARKS = {".": "point", ",": "comma"}


class TextCells:
    """A block of cells, samples by features. Each distinct cell is looked at once."""

    def __init__(self, cells: Array, options: Options, place: Place) -> None:
        codes, distinct = pd.factorize(cells.ravel())
        self._codes, self._place, self._options = codes.reshape(cells.shape), place, options
        self._words = np.array([tidy(cell) for cell in distinct], object)
        gaps = options.gaps
        self._is_gap = np.array([word in gaps for word in self._words], bool)
        values = [np.nan if word in gaps else _value(word) for word in self._words]
        self._is_word = np.array([value is None for value in values], bool)
        self._values = np.array(values, float)
        self._is_gap |= np.isin(self._values, gap_codes(options))
        self._values[self._is_gap] = np.nan

    @property
    def has_word(self) -> Array:
        """For each cell, whether it is neither a number, a truth value nor a gap."""
        return self._is_word[self._codes]

    def words(self, feature: int) -> Array:
        """A feature's cells as tidy text, with None for a gap."""
        codes = self._codes[:, feature]
        words = self._words[codes]
        words[self._is_gap[codes]] = None
        return words

    def booleans(self, features: Array) -> Array:
        """Those of the features that hold truth values, and else only gaps."""
        is_truth = np.array([word.lower() in TRUTH for word in self._words], bool)
        codes = self._codes[:, features]
        truths = is_truth[codes]
        only_truths = (truths | np.isnan(self._values[codes])).all(axis=0)
        return features[np.flatnonzero(truths.any(axis=0) & only_truths)]

    def numbers(self, features: Array, decimal: str | None, sep: str) -> Array:
        """Features without words, as numbers. They must agree on the decimal mark."""
        codes = self._codes[:, features]
        present = np.unique(codes)
        present = present[np.isfinite(self._values[present])]
        marked = {mark: [c for c in present if mark in self._words[c]] for mark in _MARKS}
        examples = {mark: self._example(c[0], features) for mark, c in marked.items() if c}
        for mark, example in examples.items():
            if self._options.decimal not in (None, mark):
                raise FileProblem(
                    "{example} does not fit {option}.",
                    example=example,
                    option=Option("decimal", self._options.decimal),
                )
        if len(examples) > 1:
            raise FileProblem(
                f"It mixes points and commas: {' and '.join(examples.values())}. "
                "Save it with one decimal mark and without thousands separators."
            )
        for mark, example in examples.items():
            # Files with semicolons come from countries where a point may group thousands.
            doubtful = mark != decimal and (mark == "," or sep == ";")
            if doubtful and not any(shown_mark(self._words[c]) for c in marked[mark]):
                raise FileProblem(
                    "The {mark} of {example} may mark decimals or thousands. Pass {option}, or "
                    "save the file without thousands separators.",
                    mark=_MARKS[mark],
                    example=example,
                    option=Option("decimal", mark),
                )
        return self._values[codes]

    def stray_word(self, feature: int) -> str | None:
        """A word that is out of place in a feature, since that is meant to hold numbers."""
        present, counts = self._counted(feature)
        words = self._words[present[self._is_word[present]]].tolist()
        if not words:
            return None
        numeric = ~self._is_word[present]
        measured = (np.nan_to_num(self._values[present], posinf=0, neginf=0) % 1).any()
        typo = words[0] if measured or mostly_numbers(numeric, counts) else None
        return self.broken_number(feature) or typo

    def broken_number(self, feature: int) -> str | None:
        """A spreadsheet's error or a number with thousands separators, if the feature has one."""
        words = self._words[self._counted(feature)[0]]
        return next((word for word in words if is_error(word) or has_thousands(word)), None)

    def like_ids(self, feature: int) -> bool:
        """Whether nearly all cells of a feature differ."""
        return mostly_distinct(self._counted(feature)[1])

    def refuse_word(self, word: str, feature: int, as_text: Option) -> NoReturn:
        """Refuse a word among numbers. `as_text` is the option that keeps the feature as text."""
        code = next(c for c in self._codes[:, feature] if self._words[c] == word)
        advice = Note(
            "Correct it; or, if it means unknown, pass {option}.", option=Option("missing", word)
        )
        if has_thousands(word):
            advice = Note("Save the file without thousands separators.")
        raise FileProblem(
            "{example} is not a number. {advice} If the values are categories, pass {as_text}.",
            example=self._example(code, np.array([feature])),
            advice=advice,
            as_text=as_text,
        )

    def _counted(self, feature: int) -> tuple[Array, Array]:
        """The distinct cells of a feature other than gaps, and how often each comes."""
        codes = self._codes[:, feature]
        return np.unique(codes[~self._is_gap[codes]], return_counts=True)

    def _example(self, code: int, features: Array) -> str:
        sample, feature = np.argwhere(self._codes[:, features] == code)[0]
        return f"{self._words[code]!r} in {self._place(sample, features[feature])}"


def _value(word: str) -> float | None:
    """The number or truth value that a cell spells; NaN for `NA`, and None for any other word."""
    try:
        return as_number(word)
    except ValueError:
        return np.nan if word in GAPS else TRUTH.get(word.lower())


def categories(
    cells: TextCells, names: list[Any], asked: Collection[int], declared: Collection[int] | None
) -> dict[int, Any]:
    """The features that hold categories, by position. Refuses typos and ids.

    `asked` are text by the user's wish. A format that describes itself has `declared` some as
    text; its columns of ids and free text are part of the format, and map to None.
    """
    columns: dict[int, Any] = {}
    has_word = np.asarray(cells.has_word.any(axis=0))
    for i in sorted({*np.flatnonzero(has_word).tolist(), *asked, *(declared or ())}):
        stray, like_ids = cells.stray_word(i), cells.like_ids(i)
        if stray is not None and i not in asked and i not in (declared or ()):
            cells.refuse_word(stray, i, Option("text", names[i]))
        words = cells.words(i)
        if like_ids and i not in asked:
            if declared is None:
                raise FileProblem(
                    "Column {column!r} has a different word in nearly every row ({words}), like "
                    "ids or free text. Leave it out with {drop}, or pass {ids} if it holds the "
                    "ids, or {text} to keep it.",
                    column=names[i],
                    words=listed(filter(None, words), 3),
                    **{name: Option(name, names[i]) for name in ("drop", "ids", "text")},
                )
            columns[i] = None
        elif stray is not None or like_ids or not has_word[i]:
            columns[i] = pd.Categorical(words)  # or an estimator would judge it again
        else:
            columns[i] = words
    if left_out := [names[i] for i, column in columns.items() if column is None]:
        warn(
            "Columns {left_out} differ in nearly every row, like ids or free text, and are left "
            "out.",
            left_out=listed(left_out),
        )
    return columns


def label_values(cells: TextCells, text: bool | None, decimal: str | None, sep: str) -> Array:
    """A lone column of labels: numbers if all of them are, and else text."""
    words = cells.words(0)
    distinct = [word for word in pd.unique(words) if word is not None]
    if text:
        return words
    numbers = [word for word in distinct if is_number(word)]
    if len(numbers) < len(distinct):
        # Classes may be called 1, 2 and 2b; measurements are mostly different.
        known = np.count_nonzero(pd.notna(words))
        fractions = any(as_number(word) % 1 for word in numbers)
        measured = 2 * len(numbers) > known and (fractions or len(numbers) > 10)
        stray = next(word for word in distinct if not is_number(word))
        if word := cells.broken_number(0) or (measured or text is False) and stray:
            cells.refuse_word(word, 0, Option("text", True))
        return words
    # Codes such as 01, and those too long for a float, stay as they are.
    if text is None and any(w.isdigit() and (w[0] == "0" != w or len(w) > 15) for w in numbers):
        return words
    if text is None and (pair := _same_value(numbers)):
        raise FileProblem(
            "Its labels {pair[0]!r} and {pair[1]!r} are the same number. Pass {yes} if they are "
            "different classes, or {no} if they are numbers.",
            pair=pair,
            yes=Option("text", True),
            no=Option("text", False),
        )
    return cells.numbers(np.array([0]), decimal, sep)[:, 0]


def _same_value(numbers: list[str]) -> tuple[str, str] | None:
    """Two codes such as 1.1 and 1.10. Where there is a 1.05, the numbers are measurements."""
    decimals = [word.replace(",", ".").partition(".")[2] for word in numbers]
    if any(digits.startswith("0") and digits.strip("0") for digits in decimals):
        return None
    first: dict[float, str] = {}
    for word in numbers:
        value = as_number(word)
        if value % 1 and "e" not in word.lower() and first.setdefault(value, word) != word:
            return first[value], word
    return None
