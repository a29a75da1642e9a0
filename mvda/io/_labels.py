"""Labels from a table in a text file or a worksheet."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mvda.io._formats import open_sheet
from mvda.io._ids import (
    refuse_repeats,
)
from mvda.io._options import NAME, Column, FileProblem, Options, several
from mvda.io._table_file import (
    TableFile,
    column_ids,
    feature_names,
    only_position,
    open_table,
    sample_columns,
    wide_cells,
)
from mvda.io._values import TextCells, label_values
from mvda.io._view import NoSuchColumn
from mvda.messages import Option


def read_label_column(
    path: Path, column: Column | None, options: Options, text: bool | None
) -> pd.Series:
    """The labels of all samples: None or NaN where there is none. Numbers, if all of them are."""
    sheet, head, form = open_sheet(path, options)
    if form.sample_sheet is not None:
        return _label_in_sheet(form.sample_sheet, column, form.options, text)
    file = open_table(sheet, head, form, several(form.options.long))
    if file.options.long and column not in (file.grid.names or []):
        return _label_in_sheet(wide_cells(file)[1], column, form.options, text)
    read = _label_row if file.options.transposed else _label_column
    name, ids, cells, number = read(file, column)
    labels = pd.Series(
        label_values(cells, text, options.decimal or sheet.decimal, sheet.sep), ids, name=name
    )
    if isinstance(ids, pd.RangeIndex):
        return labels
    # A sample may be listed twice, if with the same label.
    kept = np.flatnonzero(~pd.DataFrame({"id": ids, "label": labels.to_numpy()}).duplicated())
    unit = "columns" if file.options.transposed else "lines"
    refuse_repeats(ids[kept], lambda i: number(kept[i]), unit, file.titles)
    return labels.iloc[kept]


#: The labels' name, their ids, their cells, and the line or column of each.
_Labels = tuple[Column | None, pd.Index, TextCells, Callable[[int], int]]


def _label_column(file: TableFile, column: Column | None) -> _Labels:
    names, width = file.grid.names, len(file.grid.columns)
    if file.form.known and column == file.grid.corner:  # the patients as groups, say
        file = replace(file, grid=replace(file.grid, columns=[file.grid.key or 0]))
        names, position = [str(column)], 0
    elif column is not None and column == file.grid.corner and not file.located(column):
        raise NoSuchColumn(f"Its column {column!r} holds the samples' ids. Name another one.")
    else:
        position = only_position(names, width, column)
    others = [i for i in range(len(file.grid.columns)) if i != position]
    body = file.read([position], others, labels=position)
    name = column if names is None else names[position]
    cells = TextCells(
        body.text[[position]].to_numpy(object),
        file.options,
        lambda row, _: file.place(body, row, position),
    )
    if file.options.header is None and names is not None and name in set(cells.words(0)):
        raise FileProblem(
            "Line {line} looks like data and not like a header, since {name!r} is also a label. "
            "Pass {no} if it is data, or {yes}.",
            line=file.grid.line,
            name=name,
            no=Option("header", False),
            yes=Option("header", True),
        )
    ids = pd.RangeIndex(len(body.text)) if body.keys is None else body.keys
    return name, ids, cells, body.line


def _label_row(file: TableFile, name: Column | None) -> _Labels:
    if file.form.body_line is not None:  # GCT describes its samples in rows above the body
        grid = replace(file.grid, start=file.grid.line + 1, sample=[])
        file = replace(file, grid=grid, form=replace(file.form, n_rows=None))
    notes = list(file.located(file.form.notes))
    samples = sample_columns(file, notes)
    body = file.read(samples.tolist(), notes)
    rows = np.flatnonzero((feature_names(file, body) == name) | (name is None))
    if not len(rows):
        raise NoSuchColumn(f"It has no row {name!r}.")
    if len(rows) > 1:
        raise FileProblem(
            "{count} of its rows could hold the labels. Say which, with {option}.",
            count=len(rows),
            option=Option("column", NAME),
        )
    cells = TextCells(
        body.text[samples].to_numpy(object)[rows].T,
        file.options,
        lambda sample, _: file.place(body, rows[0], samples[sample]),
    )
    ids = column_ids(file, samples, unique=False)
    return name, ids, cells, lambda i: file.grid.columns[samples[i]] + 1


def _label_in_sheet(
    sheet: pd.DataFrame, column: Column | None, options: Options, text: bool | None
) -> pd.Series:
    """One column of a table of text by sample id."""
    if column not in sheet and f"{column}:ch1" in sheet:
        raise FileProblem(
            "Its two channels differ in {column!r}. Pass {first} or {second}.",
            column=column,
            first=Option("column", f"{column}:ch1"),
            second=Option("column", f"{column}:ch2"),
        )
    labels = sheet.iloc[:, only_position([*sheet], sheet.shape[1], column)]
    cells = TextCells(
        labels.to_numpy(object)[:, None],
        options,
        lambda row, _: f"{labels.name!r} of sample {labels.index[row]!r}",
    )
    values = label_values(cells, text, options.decimal, "")
    return pd.Series(values, labels.index.rename("id"), name=labels.name)
