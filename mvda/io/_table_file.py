"""An open table in a text file or a worksheet: its columns, its ids and its cells."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pandas as pd

from mvda._types import Array
from mvda.io._body import Body, read_body
from mvda.io._cells import is_number, tidy
from mvda.io._formats import Format, chosen
from mvda.io._grid import UNNAMED, Grid, find_grid
from mvda.io._ids import (
    are_row_numbers,
    is_summary,
    names_ids,
    refuse_ids_elsewhere,
    refuse_measurements,
    refuse_repeats,
    refuse_summary,
    summaries,
)
from mvda.io._layouts import ANNOTATIONS
from mvda.io._long import widened
from mvda.io._options import NAME, Column, FileProblem, Options, several
from mvda.io._sheets import Row, Sheet
from mvda.io._view import NoSuchColumn
from mvda.messages import Note, Option, counted, listed

#: The ranks of a lineage by their prefixes, in the order in which they are preferred.
_RANKS = {
    **{"s__": "species", "g__": "genus", "f__": "family", "o__": "order", "c__": "class"},
    **{"p__": "phylum", "k__": "kingdom", "d__": "kingdom", "t__": "strain"},
}


@dataclass
class TableFile:
    """An open table whose grid is known."""

    sheet: Sheet
    grid: Grid
    form: Format
    #: What the user should be told of the reading.
    remarks: list[Note] = field(default_factory=list)

    @property
    def options(self) -> Options:
        return self.form.options

    def located(self, columns: Column | Sequence[Column] | None) -> dict[int, Column]:
        return located(columns, self.grid.names, len(self.grid.columns))

    def read(self, text: Sequence[int], unread: Sequence[int], labels: int | None = None) -> Body:
        """The rows that are data, with their keys checked. The column `labels` is not the ids.

        The columns `text` stay text. Those in `unread` are not needed.
        """
        layout = self.form.layout
        flags = self.located([*layout.flags])
        text = [
            *text,
            *flags,
            *self.located(layout.qualifiers),
            *[*self.located(self.form.notes)][:1],
        ]
        skipped = {*unread} - {*text} if self.form.known else ()
        body = read_body(self.sheet, self.grid, self.form, text, skipped)
        if body.keys is None:
            return body
        marked = np.zeros(len(body.keys), bool)
        if layout.skipped:
            marked |= body.keys.str.fullmatch(layout.skipped)
        if layout.lineages:
            marked |= _other_ranks(body.keys, self.options)
        for i, title in flags.items():
            marked |= body.text[i].str.strip().str.fullmatch(layout.flags[str(title)], False)
        if marked.all():
            raise FileProblem("None of its rows is left.")
        body = body.without(np.flatnonzero(marked), body.keys[marked].tolist())
        return _checked(self, body, labels)

    def remark_left_out(self, body: Body, columns: Collection[int]) -> None:
        """Say which rows and columns were left out, other than annotations and what was dropped."""
        titles = [
            self.titles[i + 1] for i in sorted({*columns} - {*self.located(self.options.drop)})
        ]
        titles = [title for title in titles if not re.fullmatch(ANNOTATIONS, title, re.I)]
        parts = {"row": body.left_out, "column": [] if self.form.layout.quiet else titles}
        if told := [f"{counted(len(x), noun)} ({listed(x)})" for noun, x in parts.items() if x]:
            name = self.form.layout.name or "a table"
            self.remarks.append(
                Note("It was read as {name}, without {told}.", name=name, told=" and ".join(told))
            )

    @property
    def titles(self) -> list[str]:
        """The titles of the keys and of the other columns."""
        return [self.grid.corner or "", *(self.grid.names or [])]

    def place(self, body: Body, row: int, column: int) -> str:
        """Where a cell is, in the words of an error message."""
        names = self.grid.names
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
    return TableFile(sheet, find_grid(head, form), form)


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


def sample_columns(file: TableFile, notes: Sequence[int]) -> Array:
    """The positions of the samples: all columns but the `notes`, and totals or means at the end."""
    samples = np.setdiff1d(np.arange(len(file.grid.columns)), notes)
    if file.grid.names and file.options.ids is None:
        titles = [file.grid.names[i] for i in samples]
        found = summaries(titles, lambda i: f"Column {file.grid.columns[samples[i]] + 1}")
        samples = np.delete(samples, found)
    if not len(samples):
        raise FileProblem("None of its columns is left.")
    return samples


def column_ids(file: TableFile, samples: Array, unique: bool = True) -> pd.Index:
    """The ids of the samples in those columns."""
    if file.grid.names is None:
        return pd.RangeIndex(len(samples))
    titles = [file.grid.names[i] for i in samples]
    ids = pd.Index([file.form.ids.get(title, title) for title in titles], name="id")

    def number(i: int) -> int:
        return file.grid.columns[samples[i]] + 1

    if UNNAMED in ids:
        raise FileProblem(f"Column {number(ids.tolist().index(UNNAMED))} has no id. Give it one.")
    if unique:
        refuse_repeats(ids, number, "columns")
    return ids


def feature_names(file: TableFile, body: Body) -> pd.Index:
    """The names of the rows. A blank one is replaced by the row's first note, such as its id."""
    if body.keys is None:
        return pd.Index([""] * len(body.text), dtype=object)
    return _completed(file, body, body.keys)


def _completed(file: TableFile, body: Body, names: pd.Index) -> pd.Index:
    for i in islice(file.located(file.form.notes), 1):
        names = names.where(names != "", body.text[i].str.strip())
    for i in file.located(file.form.layout.qualifiers):
        names = names + "_" + body.text[i].to_numpy()
    return names.where(names != "", UNNAMED)


def wide_cells(file: TableFile) -> tuple[Body, pd.DataFrame]:
    """The body of a long table, and its values as text by sample and feature."""
    names, width = file.grid.names, len(file.grid.columns)
    feature, value = (only_position(names, width, x) for x in several(file.options.long)[1:])
    others = [i for i in range(width) if i not in (feature, value)]
    body = file.read([feature, value], others)
    features = body.text[feature].map({x: tidy(x) for x in body.text[feature].unique()})
    features = _completed(file, body, pd.Index(features))
    return body, widened(body.keys, features, body.text[value]).fillna("")


def _other_ranks(lineages: pd.Index, options: Options) -> Array:
    """Which rows are not of the chosen rank: by default the species, or the lowest there is."""
    parents, _, taxa = zip(*(lineage.rpartition("|") for lineage in lineages), strict=True)
    if not lineages.isin([*parents, *(parent.partition("|")[0] for parent in parents)]).any():
        return np.zeros(len(lineages), bool)
    ranks = np.array([_RANKS.get(taxon[:3], "") for taxon in taxa])
    return ranks != chosen([x for x in dict.fromkeys(_RANKS.values()) if x in ranks], options)


def _checked(file: TableFile, body: Body, labels: int | None) -> Body:
    """The body without summaries at its end. Refuses first cells that cannot name the rows."""
    options, keys = file.options, body.keys
    assert keys is not None
    option = "header" if options.transposed else "ids"
    trusted = getattr(options, option) is True
    names = keys.tolist()
    if not trusted and not options.transposed:
        for row in range(max(len(names) - 10, 0), len(names)):  # "Total" may be left of the ids
            names[row] = names[row] or next(filter(is_summary, body.text.iloc[row]), "")
        found = summaries(names, None if options.ids else lambda row: f"Line {body.line(row)}")
        body = body.without(np.array(found), [names[row] for row in found])
        keys = keys[: len(body.lines)]
    elif not trusted and is_summary(names[-1]) and names[-1] not in several(options.drop):
        # A feature may be called Total, so its numbers must bear the name out.
        values = np.nan_to_num(body.numbers.to_numpy())
        if not (
            len(names) > 2 and values.size and np.allclose(values[:-1].sum(0), values[-1], 1e-3)
        ):
            refuse_summary(f"Line {body.line(-1)}", names[-1], option)
        body = body.without(np.array([-1]), names[-1:])
    if not options.transposed and "" in keys:
        raise FileProblem(
            f"Line {body.line(int(np.argmax(keys == '')))} has no id in cell "
            f"{(file.grid.key or 0) + 1}. Give it one, or remove the line if it holds units or "
            "notes."
        )
    if file.form.known or getattr(options, option) is not None:
        return body
    names = names[: len(body.lines)]
    if not options.transposed:
        _refuse_second_header(names, body)
        if file.grid.names and are_row_numbers(keys, file.grid.corner):
            known = {labels, *file.located(options.text)}
            text = body.text[[i for i in body.text if i not in known]]
            refuse_ids_elsewhere(body.numbers, text, file.grid.names)
    refuse_measurements(names, option, options)
    return body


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
