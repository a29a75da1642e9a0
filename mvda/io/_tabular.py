"""A view from a table in a text file or a worksheet."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvda._types import Array
from mvda.data import Table, as_table, looks_like_counts
from mvda.io._body import Body, as_numbers
from mvda.io._cells import gap_codes, tidy
from mvda.io._formats import open_sheet
from mvda.io._grid import UNNAMED
from mvda.io._ids import (
    refuse_repeats,
)
from mvda.io._layouts import ANNOTATIONS
from mvda.io._long import long_columns
from mvda.io._options import Column, FileProblem, Options, Placeholder, several
from mvda.io._table_file import (
    TableFile,
    column_ids,
    feature_names,
    located,
    open_table,
    sample_columns,
    wide_cells,
)
from mvda.io._values import Place, TextCells, categories
from mvda.io._view import FileView
from mvda.messages import Note, Option, counted, listed

#: Enough rows to tell a column of words from one of numbers.
_ROWS_SEEN = 200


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
    table = as_table(path.name, frame)[0]
    return FileView(replace(table, declared=_kind(file, table)), ids, found, file.remarks)


def _kind(file: TableFile, table: Table) -> str | None:
    """Whether the view holds "counts" or "values", if its layout tells."""
    if file.form.layout.kind != "estimates":
        return file.form.layout.kind
    if table.has_text or table.width < 20:
        return None
    # salmon and RSEM share out ambiguous reads, so many genes keep whole counts. TPM have none.
    rows = table.values[:20]
    whole = rows[rows > 0] % 1 == 0
    if whole.all() or whole.mean() < 0.25 or not looks_like_counts(rows.round()):
        return None
    option = Option("kinds", {Placeholder("VIEW"): "values"})
    file.remarks.append(
        Note("It was read as estimated counts of reads. If not, pass {option}.", option=option)
    )
    return "counts"


def _samples_in_rows(file: TableFile) -> tuple[pd.DataFrame, set[Column]]:
    """The table by sample and feature, and which of `drop` and `text` it had."""
    options, form, names = file.options, file.form, file.grid.names
    dropped, asked = file.located(options.drop), file.located(options.text)
    declared = file.located(form.categories)
    unread = {*dropped, *file.located(form.notes).keys() - asked.keys()}
    body = file.read([*asked, *declared, *dropped], list(unread))
    file.remark_left_out(body, unread)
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
    parts = [body.numbers, *_converted(file, cells, text, kinds, body.decimal)]
    frame = _assembled(parts, options, lambda row, i: file.place(body, row, i))
    frame.columns = range(frame.shape[1]) if names is None else [names[i] for i in frame.columns]
    frame.index = _row_ids(file, body)
    return frame, {*dropped.values(), *asked.values()}


def _samples_in_columns(file: TableFile) -> tuple[pd.DataFrame, set[Column]]:
    """The table by sample and feature, and which of `drop` and `text` it had."""
    options = file.options
    dropped, asked = several(options.drop), several(options.text)
    # Beside the samples there may be columns that describe the features.
    titles = {id_: title for title, id_ in file.form.ids.items()}
    named = {titles.get(name, name): name for name in dropped if isinstance(name, str)}
    unwanted = {i: named.get(str(x), x) for i, x in file.located([*named, *named.values()]).items()}
    samples = sample_columns(file, [*unwanted, *file.located(file.form.notes)])
    others = np.setdiff1d(np.arange(len(file.grid.columns)), samples).tolist()
    body = file.read([*samples, *others] if asked else [*unwanted], others)
    if described := _annotations(file, body, samples):
        samples, others = np.setdiff1d(samples, described), [*others, *described]
    if 0 < np.isin(samples, body.text.columns).sum() < len(samples):
        body = file.read(samples.tolist(), others)  # a row of words runs through all the columns
    file.remark_left_out(body, others)
    ids = column_ids(file, samples)
    keys = feature_names(file, body)
    rows = np.flatnonzero(~keys.isin(dropped) | (body.keys is None))

    def place(sample: int, row: int) -> str:
        return file.place(body, row, samples[sample])

    if samples[0] in body.numbers:
        numbers = as_numbers(body.numbers, samples).T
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
        parts = _converted(file, cells, rows.tolist(), kinds, body.decimal)
    frame = _assembled(parts, options, place)
    frame.columns = range(frame.shape[1]) if body.keys is None else keys[frame.columns].tolist()
    frame.index = ids
    return frame, {*unwanted.values(), *keys[keys.isin([*dropped, *asked])]}


def _annotations(file: TableFile, body: Body, samples: Array) -> list[int]:
    """The columns that describe the features: they have words where the samples have numbers.

    In a table of no known format they are refused, and so are those with an annotation's title.
    """
    names, text = file.grid.names, body.text.columns.intersection(samples)
    if names is None or file.options.ids is True:
        return []
    cells = TextCells(body.text[text].to_numpy(object)[:_ROWS_SEEN], file.options, lambda *_: "")
    words, values = cells.has_word, cells.has_value
    wordy = words.sum(axis=0) > values.sum(axis=0)
    numbers = body.numbers[:_ROWS_SEEN][body.numbers.columns.intersection(samples)]
    measured = numbers.notna().to_numpy().any(axis=1) | values[:, ~wordy].any(axis=1)
    measured &= ~words[:, ~wordy].any(axis=1)
    found = text[wordy & (words[measured].sum(axis=0) > values[measured].sum(axis=0))].tolist()
    if file.form.known:
        return found
    is_annotation = re.compile(ANNOTATIONS, re.I).fullmatch
    if titles := [names[i] for i in samples if i in found or is_annotation(names[i])]:
        raise FileProblem(
            "The columns {titles} describe the features, it seems. Leave them out with {drop}, or "
            "pass {keep} if they are samples.",
            titles=listed(titles),
            drop=Option("drop", titles if len(titles) > 1 else titles[0]),
            keep=Option("ids", True),
        )
    return []


def _long(file: TableFile) -> tuple[pd.DataFrame, set[Column]]:
    """The table by sample and feature from a row for each pair, and `drop` and `text` found."""
    options = file.options
    body, cells = wide_cells(file)
    file.remark_left_out(body, ())
    dropped, asked = (located(x, [*cells], cells.shape[1]) for x in (options.drop, options.text))
    kept = [i for i in range(cells.shape[1]) if i not in dropped]
    names = cells.columns[kept].tolist()

    def place(sample: int, i: int) -> str:
        return f"feature {names[i]!r} of sample {cells.index[sample]!r}"

    text = TextCells(cells.to_numpy(object)[:, kept], options, place)
    kinds = categories(text, names, [j for j, i in enumerate(kept) if i in asked], None)
    parts = _converted(file, text, list(range(len(kept))), kinds, body.decimal)
    frame = _assembled(parts, options, place).set_axis(names, axis=1).set_axis(cells.index)
    # A column beside the three, such as the labels', is left out anyway.
    return frame, {*dropped.values(), *asked.values(), *file.located(options.drop).values()}


def _converted(
    file: TableFile,
    cells: TextCells,
    features: list[int],
    kinds: dict[int, Any],
    decimal: str | None,
) -> list[pd.DataFrame]:
    """The text cells as frames of numbers, booleans and the categories `kinds`, by `features`."""
    labels = np.array(features, int)
    numeric = np.setdiff1d(np.arange(len(labels)), list(kinds))
    numbers = pd.DataFrame(cells.numbers(numeric, decimal, file.sheet.sep), columns=labels[numeric])
    if count := int(cells.has_bound[:, numeric].sum()):
        file.remarks.append(
            Note(
                "It has {cells} beyond a limit. A value such as <0.5 was read as half the limit, "
                ">8 as the limit, and <LOD as 0 or as the feature's lowest number, if less.",
                cells=counted(count, "cell"),
            )
        )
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


def _row_ids(file: TableFile, body: Body) -> pd.Index:
    if body.keys is None:
        return pd.RangeIndex(len(body.text))
    refuse_repeats(body.keys, body.line, "lines", file.titles)
    return body.keys
