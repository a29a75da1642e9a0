"""Find the table among the first rows of a file: its header, its column of keys and its body."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from mvda.io._cells import TRUTH, as_number, is_number, tidy, written
from mvda.io._formats import Format
from mvda.io._ids import id_column, is_summary, names_ids
from mvda.io._options import FileProblem, Options, Placeholder
from mvda.io._sheets import Row
from mvda.messages import Option, listed

#: The name of a feature that the file leaves blank.
UNNAMED = "unnamed"
_FEATURE_TITLE = re.compile(r"(?i)(gene|feature|probe|protein|variable)([ _.-]?(id|name|symbol))?")
_NO_ID = re.compile(r"(?i)[-–—]?|units?:?|\(.*\)|\[.*\]")
#: What pandas and R call a first column that has no title.
_NO_TITLE = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1")


@dataclass
class Grid:
    """Where a table stands in its file. A row's key is the cell that names it."""

    #: The line of the header, or of the first row if there is none; and where the body starts.
    line: int
    start: int
    #: The position in a row of the key, if rows have keys, and its title, if there is a header.
    key: int | None
    corner: str | None
    #: The positions of the other cells, and their titles.
    columns: list[int]
    names: list[str] | None
    #: The positions that may be filled: those, and row numbers beside a named column of ids.
    used: set[int]
    #: The first rows of the body that are not empty.
    sample: list[Row]
    #: What was left out between the header and the body.
    left_out: list[str]


def find_grid(head: list[Row], form: Format) -> Grid:
    """The grid of the table in the rows `head`."""
    options = form.options
    header, keys = options.header, options.ids
    header_option, keys_option = "header", "ids"
    if options.transposed:
        if isinstance(keys, str):
            raise FileProblem("With samples in columns, the ids must be in the first row.")
        header, keys, header_option, keys_option = keys, header, "ids", "header"
    filled = [row for row in head if row.is_filled]
    length = Counter(len(row.cells) for row in reversed(filled)).most_common(1)[0][0]

    if header is False:
        top = next(row for row in filled if len(row.cells) == length or _has_number(row.cells))
        # Without keys, a first row of empty cells is a sample that lacks the view.
        start = next(row.line for row in head if row is top or len(row.cells) == length)
        body = [row for row in filled if row.line >= start]
        regular = [row for row in filled if len(row.cells) == length]
        first = 0 if keys is False else min(row.indent for row in regular)
        columns, titles = list(range(first, max(map(_extent, regular)))), None
    else:
        given = (row for row in filled if row.line == form.header_line)
        top = next(given, None) or _header_row(filled, length, options.skip_rows is not None)
        start = top.line + 1 + sum(cell.count("\n") for cell in top.cells)
        start = form.body_line or start
        body = [row for row in filled if row.line >= start and not is_comment(row, form)]
        if not body and form.body_line is None:
            raise FileProblem(f"It has no rows below its header, line {top.line}.")
        titles = _titles(top, body, keys is not False)
        columns = [i for i, title in enumerate(titles) if title]
        first = min((row.indent for row in body), default=0)
        if keys is not False and (not columns or first < columns[0]):
            columns.insert(0, first)

    if options.transposed and form.key and keys is not False and titles:
        keys = form.key

    def first_cells(i: int) -> list[str]:
        named = (row for row in body if not _gives_units(row, i))
        return [
            "".join(row.cells[i : i + 1]).strip()
            for row in named
            if not any(map(is_summary, row.cells[:1] + row.cells[i : i + 1]))
        ]

    key = key_column(
        columns, titles, keys, None if options.transposed or form.known else first_cells
    )
    used = set(columns)
    columns = [i for i in columns if i != key and (titles is None or titles[i])]
    if not columns:
        raise FileProblem(
            "It has only one column. If that holds values and not ids, pass {no_keys}; if it is "
            "not split where it should be, name the separator with {sep}.",
            no_keys=Option(keys_option, False),
            sep=Option("sep", Placeholder("CHARACTER")),
        )
    names = None if titles is None else [titles[i] for i in columns]
    corner = None if titles is None or key is None else titles[key]
    if (
        header is None
        and names
        and not form.header_line
        and _looks_like_data(corner, names, options)
    ):
        raise FileProblem(
            "Line {line} looks like data and not like a header: {names}. Pass {no} if it is "
            "data, or {yes}.",
            line=top.line,
            names=listed(names, 3),
            no=Option(header_option, False),
            yes=Option(header_option, True),
        )
    left_out = []
    if names and UNNAMED not in names and key is not None and not options.transposed:
        if len(body) > 1 and _gives_units(body[0], key) and _is_over_numbers(body, key, options):
            left_out, start, body = [f"the units in line {body[0].line}"], body[1].line, body[1:]
    return Grid(top.line, start, key, corner, columns, names, used, body, left_out)


def _gives_units(row: Row, key: int) -> bool:
    """Whether a row has no number, and in place of an id nothing, `unit` or `(text)`."""
    return bool(_NO_ID.fullmatch("".join(row.cells[key : key + 1]).strip())) and not any(
        written(cell.strip()) for cell in row.cells
    )


def _is_over_numbers(rows: list[Row], key: int, options: Options) -> bool:
    """Whether the first row has a word in a column whose next cells are numbers."""
    columns = enumerate(zip(*(row.cells for row in rows[:5]), strict=False))
    return any(
        i != key and first.strip() not in options.gaps and any(map(written, below))
        for i, (first, *below) in columns
    )


def is_comment(row: Row, form: Format) -> bool:
    return form.comments and row.cells[0].startswith("#")


def key_column(
    columns: list[int],
    titles: list[str] | None,
    keys: bool | str | None,
    first_cells: Callable[[int], list[str]] | None,
) -> int | None:
    """The position of the keys. Given each column's `first_cells`, it need not be the first."""
    if keys is False:
        return None
    if isinstance(keys, str):
        if titles is None or keys not in titles:
            raise FileProblem(
                f"It has no column {keys!r} of ids. Its header: {listed(titles or [])}."
            )
        return titles.index(keys)
    if keys is None and first_cells and titles:
        return id_column({i: titles[i] for i in columns}, first_cells)
    return columns[0]


def _extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return next((i for i in range(len(row.cells), 0, -1) if row.cells[i - 1].strip()), 0)


def _has_number(cells: list[str]) -> bool:
    return any(map(is_number, cells))


def _is_plain_header(row: Row) -> bool:
    """Whether a row is words, after a first cell that is empty or names the ids."""
    corner, *names = row.cells
    return (not corner.strip() or names_ids(corner)) and not _has_number(names)


def _header_row(rows: list[Row], length: int, trusted: bool) -> Row:
    """The first row that spans the table. Those above it are a title or notes."""
    if trusted:
        return rows[0]
    below_comments = next((row for row in rows if not row.cells[0].startswith("#")), rows[0])
    if below_comments is not rows[0] and names_ids(below_comments.cells[0]):
        return below_comments
    regular = [_extent(row) for row in rows if len(row.cells) == length]
    span = median_low([extent for extent in regular if extent > 1] or [1])
    for i, row in enumerate(rows):  # noqa: B007
        if _extent(row) >= span and (len(row.cells) <= length or not row.cells[0].startswith("#")):
            break
        if len(row.cells) == length - 1 and _is_short_header(row, rows[i + 1 : i + 3], span):
            return row
        if len(row.cells) == length and names_ids(row.cells[0]) and _has_number(rows[i + 1].cells):
            return row  # its last names are blank
    if not _is_plain_header(row):
        # Notes as wide as the table end at an empty row.
        for above, below in pairwise(rows[i : i + 20]):
            if below.line > above.line + 1 and _extent(below) >= span and names_ids(below.cells[0]):
                return below if _is_plain_header(below) else row
    return row


def _is_short_header(row: Row, below: list[Row], span: int) -> bool:
    """Whether a row is R's header, which has no cell above the row names, and not a title."""
    if _extent(row) < span - 1 or len(below[0].cells) != len(row.cells) + 1:
        return False
    words_over_numbers = not _has_number(below[0].cells[1:]) and all(
        map(is_number, below[-1].cells[1:])
    )
    unknown = "NA" in below[0].cells[1:]
    return not _is_plain_header(below[0]) and (unknown or not words_over_numbers)


def _titles(top: Row, body: list[Row], has_keys: bool) -> list[str]:
    """The header's cells, each above its own column. Numbers without a title get one."""
    titles = [tidy(cell) for cell in top.cells]
    if has_keys and _NO_TITLE.fullmatch(titles[0]):
        titles[0] = ""
    short = body and all(len(row.cells) == len(titles) + 1 for row in body)
    if short and max(map(_extent, body)) > _extent(top) and has_keys:
        after_row_numbers = all(r.cells[0].isdigit() and not is_number(r.cells[1]) for r in body)
        if after_row_numbers or not names_ids(titles[0]):
            titles = ["", *titles]
    first = next((i for i, title in enumerate(titles) if title), len(titles))
    for i in range(first, len(titles)):
        if not titles[i] and any(_has_number(row.cells[i : i + 1]) for row in body):
            titles[i] = UNNAMED
    return titles


def _looks_like_data(corner: str | None, names: list[str], options: Options) -> bool:
    """Whether a header is values. Numbers in order, such as wavelengths, can be a real one."""
    if corner is not None and (not corner or names_ids(corner) or _FEATURE_TITLE.fullmatch(corner)):
        return False
    if all(name.lower() in TRUTH for name in names):
        return True
    names = ["" if name == UNNAMED else name for name in names]
    numbers = [as_number(name) for name in names if is_number(name)]
    gaps = options.gaps
    if len(numbers) + sum(name in gaps for name in names) < max(len(names) - 1, 1):
        return False
    run = numbers[:-1] if len(numbers) > 4 else numbers  # a last column may hold the labels
    if len(run) > 2 and run == list(range(len(run))):
        return False
    ordered = run in (sorted(set(run)), sorted(set(run), reverse=True))
    mostly_numbers = 2 * len(numbers) > len(names) or all(name in gaps for name in names)
    return mostly_numbers and not (ordered and len(run) >= 8 and corner is not None)
