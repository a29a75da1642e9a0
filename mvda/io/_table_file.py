"""An open table in a text file or a worksheet: its columns, its ids and its cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from mvda._types import Array
from mvda.io._body import Body, read_body
from mvda.io._cells import is_number, tidy
from mvda.io._formats import Format
from mvda.io._ids import (
    are_row_numbers,
    names_ids,
    refuse_ids_elsewhere,
    refuse_measurements,
    refuse_repeats,
    refuse_summaries,
)
from mvda.io._layout import UNNAMED, Layout, find_layout
from mvda.io._long import widened
from mvda.io._options import NAME, Column, FileProblem, Options, several
from mvda.io._sheets import Row, Sheet
from mvda.io._view import NoSuchColumn
from mvda.messages import Option, listed


@dataclass
class TableFile:
    """An open table whose layout is known."""

    sheet: Sheet
    layout: Layout
    form: Format

    @property
    def options(self) -> Options:
        return self.form.options

    def located(self, columns: Column | Sequence[Column] | None) -> dict[int, Column]:
        return located(columns, self.layout.names, len(self.layout.columns))

    def read(self, text: Sequence[int], unread: Sequence[int], labels: int | None = None) -> Body:
        """`read_body`, with a check of the keys. The column `labels` is known not to be ids."""
        body = read_body(self.sheet, self.layout, self.form, text, unread)
        if body.keys is not None:
            _check_keys(self, body, body.keys, labels)
        return body

    def place(self, body: Body, row: int, column: int) -> str:
        """Where a cell is, in the words of an error message."""
        names = self.layout.names
        title = f"number {column + 1}" if names is None else repr(names[column])
        key = "" if body.keys is None else f" ({body.keys[row]!r})"
        return f"column {title} of line {body.line(row)}{key}"


def located(
    columns: Column | Sequence[Column] | None, names: Sequence[str] | None, width: int
) -> dict[int, Column]:
    """The positions of those of `columns` that a table has, and how each was asked for."""
    wanted = set(several(columns))
    by_name = {i: name for i, name in enumerate(names or []) if name in wanted}
    positions = [c for c in wanted if not isinstance(c, str) and -width <= c < width]
    return {**by_name, **{position % width: position for position in positions}}


def open_table(sheet: Sheet, head: list[Row], form: Format, long: list[str] | None) -> TableFile:
    """The table of an open sheet. `long` names its columns, if it is a long table."""
    if long:
        form = replace(form, options=replace(form.options, samples="rows", ids=long[0], long=long))
    return TableFile(sheet, find_layout(head, form), form)


def only_position(names: list[str] | None, width: int, column: Column | None) -> int:
    """The position of the one column that was asked for, or of the only one."""
    if column is None and width == 1:
        return 0
    if len(positions := located(column, names, width)) == 1:
        return next(iter(positions))
    columns = f"{width} columns" if names is None else f"the columns {listed(names, 12)}"
    if column is None:
        raise FileProblem(
            "It has {columns}. Say which holds the labels, with {option}.",
            columns=columns,
            option=Option("column", NAME),
        )
    if positions:
        raise FileProblem(f"It has several columns named {column!r}. Choose one by its position.")
    raise NoSuchColumn(f"It has no column {column!r}; it has {columns}.")


def column_ids(file: TableFile, samples: Array, unique: bool = True) -> pd.Index:
    """The ids of the samples in those columns."""
    if file.layout.names is None:
        return pd.RangeIndex(len(samples))
    ids = pd.Index([file.layout.names[i] for i in samples], name="id")

    def number(i: int) -> int:
        return file.layout.columns[samples[i]] + 1

    if UNNAMED in ids:
        raise FileProblem(f"Column {number(ids.tolist().index(UNNAMED))} has no id. Give it one.")
    if file.options.ids is None and not file.form.known:
        refuse_summaries(ids.tolist(), lambda i: f"Column {number(i)}", "ids", are_samples=True)
    if unique:
        refuse_repeats(ids, number, "columns")
    return ids


def feature_names(file: TableFile, body: Body) -> pd.Index:
    """The names of the rows. A blank one is replaced by the row's first note, such as its id."""
    if body.keys is None:
        return pd.Index([""] * len(body.text), dtype=object)
    names = body.keys
    for i in islice(file.located(file.form.notes), 1):
        names = names.where(names != "", body.text[i].str.strip())
    return names.where(names != "", UNNAMED)


def wide_cells(file: TableFile) -> tuple[Body, pd.DataFrame]:
    """The body of a long table, and its values as text by sample and feature."""
    names, width = file.layout.names, len(file.layout.columns)
    feature, value = (only_position(names, width, x) for x in several(file.options.long)[1:])
    others = [i for i in range(width) if i not in (feature, value)]
    body = file.read([feature, value], others)
    features = body.text[feature].map({x: tidy(x) or UNNAMED for x in body.text[feature].unique()})
    return body, widened(body.keys, features, body.text[value]).fillna("")


def _check_keys(file: TableFile, body: Body, keys: pd.Index, labels: int | None) -> None:
    """Refuse first cells that cannot be the names of the rows."""
    options = file.options
    if not options.transposed and "" in keys:
        raise FileProblem(
            f"Line {body.line(int(np.argmax(keys == '')))} has no id in cell "
            f"{(file.layout.key or 0) + 1}. Give it one, or remove the line if it holds units or "
            "notes."
        )
    option = "header" if options.transposed else "ids"
    if getattr(options, option) is not None or file.form.known:
        return
    names = keys.tolist()
    if not options.transposed:
        _refuse_second_header(names, body)
        if file.layout.names and are_row_numbers(keys, file.layout.corner):
            known = {labels, *file.located(options.text)}
            text = body.text[[i for i in body.text if i not in known]]
            refuse_ids_elsewhere(body.numbers, text, file.layout.names)
    refuse_summaries(
        names, lambda row: f"Line {body.line(row)}", option, are_samples=not options.transposed
    )
    refuse_measurements(names, option, options)


def _refuse_second_header(keys: list[str], body: Body) -> None:
    if body.numbers.empty:
        for row in (i for i, key in enumerate(keys) if names_ids(key)):
            if not any(map(is_number, body.text.iloc[row])):
                raise FileProblem(
                    "Line {line} looks like a second header. Remove it, or pass {option} if the "
                    "table begins there.",
                    line=body.line(row),
                    option=Option("skip_rows", body.line(row) - 1),
                )
