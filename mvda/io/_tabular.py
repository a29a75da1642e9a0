"""A view from a table in a text file or a worksheet."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvda.data import as_table
from mvda.io._body import Body
from mvda.io._cells import gap_codes, tidy
from mvda.io._formats import open_sheet
from mvda.io._ids import (
    refuse_repeats,
)
from mvda.io._layout import UNNAMED
from mvda.io._long import long_columns
from mvda.io._options import Column, FileProblem, Options, several
from mvda.io._table_file import (
    TableFile,
    column_ids,
    feature_names,
    located,
    open_table,
    wide_cells,
)
from mvda.io._values import Place, TextCells, categories
from mvda.io._view import FileView
from mvda.messages import Option, listed


def read_table(path: Path, options: Options) -> FileView:
    """The view that a text file or worksheet holds."""
    sheet, head, form = open_sheet(path, options)
    titles = ([*map(tidy, row.cells)] for row in head[:3] if len(row.cells) < 10)
    file = open_table(sheet, head, form, long_columns(titles, form.options))
    read = _samples_in_columns if file.options.transposed else _samples_in_rows
    frame, found = (_long if file.options.long else read)(file)
    if frame.shape[1] == 0:
        raise FileProblem("None of its columns is left.")
    ids = None if options.ids is False else frame.index
    return FileView(as_table(path.name, frame)[0], ids, found)


def _samples_in_rows(file: TableFile) -> tuple[pd.DataFrame, set[Column]]:
    """The table by sample and feature, and which of `drop` and `text` it had."""
    options, form, names = file.options, file.form, file.layout.names
    dropped, asked = file.located(options.drop), file.located(options.text)
    declared = file.located(form.categories)
    unread = {*dropped, *file.located(form.notes).keys() - asked.keys()}
    body = file.read([*asked, *declared, *unread], list(unread))
    text = [i for i in body.text if i not in unread]
    cells = TextCells(
        body.text[text].to_numpy(object), options, lambda row, i: file.place(body, row, text[i])
    )
    _refuse_row_of_words(cells, body, text, asked)
    kinds = categories(
        cells,
        [i if names is None else names[i] for i in text],
        [j for j, i in enumerate(text) if i in asked],
        [j for j, i in enumerate(text) if i in declared] if form.known else None,
    )
    parts = [body.numbers, *_converted(cells, text, kinds, body.decimal, file.sheet.sep)]
    frame = _assembled(parts, options, lambda row, i: file.place(body, row, i))
    frame.columns = range(frame.shape[1]) if names is None else [names[i] for i in frame.columns]
    frame.index = _row_ids(body)
    return frame, {*dropped.values(), *asked.values()}


def _samples_in_columns(file: TableFile) -> tuple[pd.DataFrame, set[Column]]:
    """The table by sample and feature, and which of `drop` and `text` it had."""
    options = file.options
    dropped, asked = several(options.drop), several(options.text)
    # Beside the samples there may be columns that describe the features.
    remarks = file.located([name for name in dropped if isinstance(name, str)])
    notes = [*{*remarks, *file.located(file.form.notes)}]
    samples = np.setdiff1d(np.arange(len(file.layout.columns)), notes)
    if not len(samples):
        raise FileProblem("None of its columns is left.")
    ids = column_ids(file, samples)
    body = file.read([*samples, *notes] if asked else notes, notes)
    keys = feature_names(file, body)
    rows = np.flatnonzero(~keys.isin(dropped) | (body.keys is None))

    def place(sample: int, row: int) -> str:
        return file.place(body, row, samples[sample])

    if body.numbers.shape[1]:
        numbers = body.numbers.to_numpy().T
        parts = [pd.DataFrame(numbers if len(rows) == len(keys) else numbers[:, rows], None, rows)]
    else:
        text = body.text[samples].to_numpy(object)[rows].T
        cells = TextCells(text, options, lambda sample, i: place(sample, rows[i]))
        kinds = categories(cells, keys[rows].tolist(), np.flatnonzero(keys[rows].isin(asked)), None)
        for row in rows[list(kinds)][keys[rows[list(kinds)]] == UNNAMED]:
            raise FileProblem(
                f"Line {body.line(row)} has words and no name. Give it one, or remove it if it is "
                "a second header."
            )
        parts = _converted(cells, rows.tolist(), kinds, body.decimal, file.sheet.sep)
    frame = _assembled(parts, options, place)
    frame.columns = range(frame.shape[1]) if body.keys is None else keys[frame.columns].tolist()
    frame.index = ids
    return frame, {*remarks.values(), *keys[keys.isin([*dropped, *asked])]}


def _long(file: TableFile) -> tuple[pd.DataFrame, set[Column]]:
    """The table by sample and feature from a row for each pair, and `drop` and `text` found."""
    options = file.options
    body, cells = wide_cells(file)
    dropped, asked = (located(x, [*cells], cells.shape[1]) for x in (options.drop, options.text))
    kept = [i for i in range(cells.shape[1]) if i not in dropped]
    names = cells.columns[kept].tolist()

    def place(sample: int, i: int) -> str:
        return f"feature {names[i]!r} of sample {cells.index[sample]!r}"

    text = TextCells(cells.to_numpy(object)[:, kept], options, place)
    kinds = categories(text, names, [j for j, i in enumerate(kept) if i in asked], None)
    parts = _converted(text, list(range(len(kept))), kinds, body.decimal, file.sheet.sep)
    frame = _assembled(parts, options, place).set_axis(names, axis=1).set_axis(cells.index)
    # A column beside the three, such as the labels', is left out anyway.
    return frame, {*dropped.values(), *asked.values(), *file.located(options.drop).values()}


def _converted(
    cells: TextCells, features: list[int], kinds: dict[int, Any], decimal: str | None, sep: str
) -> list[pd.DataFrame]:
    """The text cells as frames of numbers, booleans and the categories `kinds`, by `features`."""
    labels = np.array(features, int)
    numeric = np.setdiff1d(np.arange(len(labels)), list(kinds))
    numbers = pd.DataFrame(cells.numbers(numeric, decimal, sep), columns=labels[numeric])
    booleans = labels[cells.booleans(numeric)]
    words = {labels[i]: column for i, column in kinds.items() if column is not None}
    return [
        numbers.drop(columns=booleans),
        numbers[booleans].astype("boolean"),
        pd.DataFrame(words, index=numbers.index),
    ]


def _assembled(parts: list[pd.DataFrame], options: Options, place: Place) -> pd.DataFrame:
    """The parts side by side in the file's order, with gaps for codes. Refuses infinities."""
    checked = []
    for part in (part for part in parts if part.shape[1]):
        if part.dtypes.iloc[0] == np.float64:
            if codes := gap_codes(options):
                part = part.mask(np.isin(part.to_numpy(), codes))
            if (infinite := np.isinf(part.to_numpy())).any():
                row, i = np.argwhere(infinite)[0]
                raise FileProblem(
                    f"The number in {place(row, part.columns[i])} is infinite. Leave it empty."
                )
        checked.append(part)
    if len(checked) > 1:
        return pd.concat(checked, axis=1).sort_index(axis=1)
    return (checked or parts)[0]


def _refuse_row_of_words(
    cells: TextCells, body: Body, columns: list[int], asked: dict[int, Column]
) -> None:
    """Refuse a first row of units or titles, above columns that otherwise hold numbers."""
    has_word = cells.has_word[:, [i not in asked for i in columns]]
    lone = has_word[0] & ~has_word[1:].any(axis=0) & (len(has_word) > 2)
    if body.numbers.empty and has_word[0].all() and lone.sum() > 1:
        raise FileProblem(
            "Line {line} has only text: {cells}. Remove it if it is a second header or gives "
            "units, or pass {option} if the table begins there.",
            line=body.line(0),
            cells=listed(body.text[columns].iloc[0], 3),
            option=Option("skip_rows", body.line(0) - 1),
        )


def _row_ids(body: Body) -> pd.Index:
    if body.keys is None:
        return pd.RangeIndex(len(body.text))
    refuse_repeats(body.keys, body.line, "lines")
    return body.keys
