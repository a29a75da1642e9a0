"""Parse the body of a table with pandas.

pandas pads a short row and reads past a stray quote without a word, and keeps no line numbers. So
it takes the text as it stands only if the separators add up. Otherwise the rows are checked one
by one first, which is also how a fault gets its line.
"""

import csv
import io
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mvda.io._cells import is_number, shown_mark, tidy
from mvda.io._formats import Format
from mvda.io._layout import Layout, is_comment
from mvda.io._options import GAPS, FileProblem
from mvda.io._sheets import Row, Sheet, TextSheet
from mvda.messages import Option, listed

#: Past this many characters pandas parses in pieces, which is slower but needs far less memory.
_PARSED_AT_ONCE = 2**27
#: Since 3.1, pandas' quick conversion of numbers is exact.
_ALWAYS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_LARGE_EXPONENTS = {
    e: re.compile(e + rb"(?<=[\d.,].)[-+]?0*(?:[89]|[1-9]\d)") for e in (b"e", b"E")
}


@dataclass
class Body:
    """The cells of a table. Columns are numbered from 0, without that of the keys."""

    keys: pd.Index | None
    #: The columns that are plain numbers, and the others as the strings that the file has.
    numbers: pd.DataFrame
    text: pd.DataFrame
    #: The decimal mark, if it is given or the numbers have settled it.
    decimal: str | None
    #: The line of the file for a row of the table.
    line: Callable[[int], int]


@dataclass
class _Source:
    """Text for pandas, in which every row from the offset `start` should have `width` cells."""

    text: str
    start: int
    sep: str
    width: int
    #: The line of each row, if the rows were checked.
    lines: list[int] | None = None


class _Stream(io.TextIOBase):
    """The text of a source as a file. `io.StringIO` would copy it, at four bytes a character."""

    def __init__(self, source: _Source) -> None:
        self._text, self._offset = source.text, source.start

    def read(self, size: int | None = -1) -> str:
        start = self._offset
        self._offset = len(self._text) if size is None or size < 0 else start + size
        return self._text[start : self._offset]


def read_body(
    sheet: Sheet, layout: Layout, form: Format, text: Collection[int], unread: Collection[int]
) -> Body:
    """Parse the table. The columns `text` stay text; those in `unread` decide nothing."""
    columns = np.array(layout.columns)
    forced, ignored = columns[list(text)].tolist(), columns[list(unread)].tolist()
    decimal = form.options.decimal or _settled_mark(layout, {*forced, *ignored})
    source, frame = _parse_checked(sheet, layout, form, set(forced), decimal or ".")

    parsed = {i for i, dtype in zip(frame, frame.dtypes, strict=True) if dtype.kind in "iuf"}
    others = [i for i in layout.columns if i not in parsed and i not in ignored]
    if _numbers_in_doubt(source, sheet.sep, frame, {*others} - {*forced}, decimal) or (
        others and form.options.transposed  # a row of words runs through all the columns
    ):
        frame, parsed = _read_csv(source, None, "."), set()
        decimal = form.options.decimal

    keys = None if layout.key is None else _as_keys(frame[layout.key].tolist())
    is_parsed = np.isin(columns, list(parsed))
    strings = frame[columns[~is_parsed]].to_numpy(object)
    numeric = columns[is_parsed]
    side_by_side = len(numeric) and numeric[-1] - numeric[0] == len(numeric) - 1
    # A slice spares a copy.
    numbers = frame.loc[:, slice(*numeric[[0, -1]]) if side_by_side else numeric].to_numpy(float)
    rows = np.arange(len(frame))
    if keys is not None and "" in keys:
        empty = np.flatnonzero(keys == "")
        blank = np.isnan(numbers[empty]).all(axis=1)
        blank &= np.array([not any(map(str.strip, cells)) for cells in strings[empty]])
        rows = np.delete(rows, empty[blank])
        keys, numbers, strings = keys[rows], numbers[rows], strings[rows]
    if form.n_rows not in (None, len(rows)):
        raise FileProblem(f"It declares {form.n_rows} rows, but has {len(rows)}.")

    def line(row: int) -> int:
        if source.lines is not None:
            return source.lines[rows[row]]
        kept = (r for r in sheet.rows(layout.start) if len(r.cells) > 1 or r.is_filled)
        return next(islice(kept, rows[row], None)).line

    return Body(
        keys,
        pd.DataFrame(numbers, columns=np.flatnonzero(is_parsed), copy=False),
        pd.DataFrame(strings, columns=np.flatnonzero(~is_parsed), dtype=object),
        decimal,
        line,
    )


def _as_keys(cells: list[str]) -> pd.Index:
    joined = "".join(cells)
    clean = str.strip if joined.isascii() and "'" not in joined else tidy
    return pd.Index([*map(clean, cells)], name="id")


def _settled_mark(layout: Layout, excluded: set[int]) -> str | None:
    """The decimal mark of the first number that shows it, among the first rows."""
    columns = [i for i in layout.columns if i not in excluded]
    cells = (row.cells[i] for row in layout.sample for i in columns if i < len(row.cells))
    return next(filter(None, map(shown_mark, cells)), None)


def _numbers_in_doubt(
    source: _Source, sep: str, frame: pd.DataFrame, text: set[int], decimal: str | None
) -> bool:
    """Whether the decimal mark that pandas was given may be the wrong one, or not the only one."""
    if decimal is None and sep == ";" and source.text.find(".", source.start) >= 0:
        return True
    other = "." if decimal == "," else ","
    return any(other in cell and is_number(cell) for i in text for cell in frame[i].unique())


def _parse_checked(
    sheet: Sheet, layout: Layout, form: Format, text: set[int], decimal: str
) -> tuple[_Source, pd.DataFrame]:
    """The body with all its cells in their columns, and the text that gave it."""
    needed = max(layout.used) + 1
    width = max([needed, *(len(row.cells) for row in layout.sample)])
    unused = set(range(width)) - layout.used
    text = text | (layout.used - set(layout.columns)) | _columns_with_words(layout, form)
    if source := _as_it_stands(sheet, layout, form, width, decimal):
        try:
            frame = _parse(source, text | unused, decimal)
        except pd.errors.ParserError:
            pass  # the check of each row says where
        else:
            if _adds_up(source, frame, unused):
                return source, frame
    lines, checked = [], io.StringIO()
    writer = csv.writer(checked, delimiter="\t")
    for row in _checked_rows(sheet, layout, form, needed):
        lines.append(row.line)
        writer.writerow(row.cells)
    if not lines:
        raise FileProblem(f"It has no rows below its header, line {layout.line}.")
    source = _Source(checked.getvalue(), 0, "\t", needed, lines)
    return source, _parse(source, text, decimal)


def _columns_with_words(layout: Layout, form: Format) -> set[int]:
    """The columns whose first cell is a word. Knowing them saves pandas a second pass."""
    cells = layout.sample[0].cells if layout.sample else []
    gaps = form.options.gaps
    return {i for i, cell in enumerate(cells) if not is_number(cell) and cell.strip() not in gaps}


def _as_it_stands(
    sheet: Sheet, layout: Layout, form: Format, width: int, decimal: str
) -> _Source | None:
    """The file's own text for the body, unless pandas could not be trusted with it."""
    if not isinstance(sheet, TextSheet) or not sheet.sep.isascii() or sheet.sep == decimal:
        return None
    empty_lines_count = layout.key is None and (width == 1 or form.options.transposed)
    if form.comments or empty_lines_count or not layout.sample:
        return None
    # pandas loses its place in a line that starts with a space after a lone carriage return.
    if "\r" in sheet.text and re.search("\r(?!\n)", sheet.text):
        return None
    if sheet.sep == " " and re.search("  |\n ", sheet.text):  # these would spoil the count
        return None
    return _Source(sheet.text, sheet.offset(layout.start), sheet.sep, width)


def _adds_up(source: _Source, frame: pd.DataFrame, unused: set[int]) -> bool:
    """Whether no row is short, no quote hides a separator, and the unused columns are empty."""
    last, quoted = frame[source.width - 1], source.text.find('"', source.start) >= 0
    # pandas itself refuses a long row, unless that is the first of a piece.
    if quoted or len(source.text) > _PARSED_AT_ONCE or (last.isna() | (last == "")).any():
        if source.text.count(source.sep, source.start) != len(frame) * (source.width - 1):
            return False
    if quoted:
        text = (i for i, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf")
        if any(source.sep in "".join(frame[i].tolist()) for i in text):
            return False
    return not any("".join(frame[i].tolist()).strip() for i in unused)


def _parse(source: _Source, text: set[int], decimal: str) -> pd.DataFrame:
    """Each column as numbers if all its cells are plain numbers, and else as text."""
    text = {i for i in text if i < source.width}
    if len(text) == source.width:
        return _read_csv(source, None, decimal)
    frame = _read_csv(source, text, decimal)
    more = {i for i, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf"} - text
    return _read_csv(source, text | more, decimal) if more else frame


def _read_csv(source: _Source, text: set[int] | None, decimal: str) -> pd.DataFrame:
    """One call of pandas. The columns `text`, or all if that is None, keep their cells' text."""
    # Cells are collected on the side, since pandas 3.1 turns a converter's "NA" into a gap.
    cells: dict[int, list[str]] = {i: [] for i in text or ()}
    how: dict[str, Any]
    if text is None:
        how = {"dtype": object, "na_filter": False}
    else:
        how = {
            "converters": {i: column.append for i, column in cells.items()},
            "na_values": ["", *GAPS],
            "decimal": decimal,
        }
        if not _ALWAYS_EXACT and _has_long_numbers(source, decimal):
            how["float_precision"] = "round_trip"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are read again
        frame = pd.read_csv(
            _Stream(source),
            sep=source.sep,
            names=range(source.width),
            index_col=False,
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=source.lines is None,
            low_memory=len(source.text) > _PARSED_AT_ONCE,
            **how,
        )
    for i, column in cells.items():
        frame.isetitem(i, pd.Series(column, dtype=object))
    return frame


def _has_long_numbers(source: _Source, decimal: str) -> bool:
    """Whether pandas' quick conversion could be inexact: past 15 digits, or an exponent of 7."""
    for start in range(source.start, len(source.text), 2**18):
        piece = source.text[start : start + 2**18 + 16].encode()
        if any(e in piece and large.search(piece) for e, large in _LARGE_EXPONENTS.items()):
            return True
        characters = np.frombuffer(piece, np.uint8)
        run = (characters - np.uint8(ord("0")) < 10) | (characters == ord(decimal))
        for length in (1, 2, 4, 8):  # doubles the run that each place stands for
            run = run[:-length] & run[length:]
        if run.any():
            return True
    return False


def _checked_rows(sheet: Sheet, layout: Layout, form: Format, needed: int) -> Iterator[Row]:
    """Yield the rows of the body with `needed` cells each. Refuses those that do not fit."""
    # Where samples are matched by position, an empty row must keep its place.
    by_position = layout.key is None and not form.options.transposed
    unused, expected = [i for i in range(needed) if i not in layout.used], layout.start
    for row in sheet.body(layout.start):
        line, cells = row
        if not row.is_filled:
            if by_position and 1 < needed <= len(cells):
                yield Row(line, [""] * needed)
            continue
        if is_comment(row, form) or (len(cells) == 1 < needed and cells[0].startswith("#")):
            continue
        if by_position and needed == 1:
            yield from (Row(blank, [""]) for blank in range(expected, line))
            expected = line + 1 + cells[0].count("\n") * isinstance(sheet, TextSheet)
        if len(cells) < needed and not form.comments:  # QIIME allows short rows
            raise FileProblem(
                f"Line {line} has {len(cells)} of the table's {needed} cells: {listed(cells, 3)}. "
                "Complete it or remove it."
            )
        cells = cells + [""] * (needed - len(cells))
        for i in [*unused, *range(needed, len(cells))]:
            if cells[i].strip():
                raise FileProblem(
                    "Line {line} has {cell!r} in cell {number}, where line {header} has nothing. "
                    "Name that column, or quote cells that contain the separator. If the table "
                    "begins further down, pass {option} or more.",
                    line=line,
                    cell=cells[i],
                    number=i + 1,
                    header=layout.line,
                    option=Option("skip_rows", layout.line),
                )
        yield Row(line, cells[:needed])
