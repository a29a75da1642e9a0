"""A view or labels from a Parquet file."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from mvda._extras import import_extra
from mvda.data import Coding, as_table
from mvda.io._cells import gap_codes
from mvda.io._ids import as_ids, names_ids, refuse_repeats
from mvda.io._layout import key_column
from mvda.io._long import long_columns, widened
from mvda.io._options import NAME, Column, FileProblem, Options
from mvda.io._table_file import located, only_position
from mvda.io._view import FileView
from mvda.messages import Note, Option, listed

PARQUET = (".parquet", ".pq")


def read_parquet(path: Path, options: Options) -> FileView:
    """The view that a Parquet file holds. Its columns keep their types."""
    frame = _by_sample(_stored(path), options)
    names, width = frame.columns.tolist(), frame.shape[1]
    dropped, asked = located(options.drop, names, width), located(options.text, names, width)
    for i in asked:
        frame.isetitem(i, frame.iloc[:, i].astype("category"))
    frame = frame.iloc[:, [i for i in range(width) if i not in dropped]]
    if frame.shape[1] == 0:
        raise FileProblem("None of its columns is left.")
    has_text = any(dtype.kind not in "biuf" for dtype in frame.dtypes)
    if has_text or options.missing:
        frame = frame.mask(frame.isin([*options.gaps, *gap_codes(options)]))
    if has_text:
        try:
            Coding.learn(path.stem, frame, frame.columns.tolist())
        except (TypeError, ValueError) as error:
            raise FileProblem(
                "{error} When reading, that is {drop} or {text}.",
                error=Note.of(error),
                drop=Option("drop", NAME),
                text=Option("text", NAME),
            ) from error
    ids = None if isinstance(frame.index, pd.RangeIndex) else frame.index
    return FileView(as_table(path.name, frame)[0], ids, {*dropped.values(), *asked.values()})


def read_parquet_labels(path: Path, column: Column | None, options: Options) -> pd.Series:
    """One column of a Parquet file, by id."""
    frame = _stored(path)
    if options.long and column in frame:
        frame = frame[[options.long[0], column]].drop_duplicates()
        options = replace(options, long=None, ids=options.long[0])
    frame = _by_sample(frame, options)
    labels = frame.iloc[:, only_position(frame.columns.tolist(), frame.shape[1], column)]
    return labels.astype(object).where(labels.notna()).infer_objects()


def _stored(path: Path) -> pd.DataFrame:
    """The file's table, with an index of row names as its first column."""
    pyarrow = import_extra("pyarrow", "io")
    path.stat()  # for the usual error, if it is not there
    try:
        frame = pd.read_parquet(path).rename(columns=str)
    except (pyarrow.ArrowException, OSError) as error:
        raise FileProblem(f"It is damaged, or not a Parquet file: {error}") from error
    index = frame.index
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        # Row numbers, be they shuffled, are ids only if nothing else can be.
        if isinstance(index, pd.RangeIndex) or frame.dtypes.iloc[0].kind != "f":
            return frame.reset_index(drop=True)
    names = [name or "" for name in index.names]
    return frame.reset_index(names=names, allow_duplicates=True)


def _by_sample(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The table with a row for each sample, indexed by id if it has ids."""
    titles = frame.columns.tolist()
    if long := long_columns([titles], options):
        if absent := [name for name in long if name not in titles]:
            raise FileProblem(f"It has no column {listed(absent)}, only {listed(titles, 12)}.")
        return widened(as_ids(frame[long[0]]), as_ids(frame[long[1]]), frame[long[2]])
    option = "header" if options.transposed else "ids"
    keys = getattr(options, option)
    key = key_column(list(range(len(titles))), titles, keys, not options.transposed)
    if key is not None:
        if keys is None and frame.dtypes.iloc[key].kind in "fb" and not names_ids(titles[key]):
            raise FileProblem(
                "Its first column, {column!r}, holds measurements. Pass {no} if its rows have no "
                "names, or {yes} if these are their names.",
                column=titles[key],
                no=Option(option, False),
                yes=Option(option, True),
            )
        names = frame.iloc[:, key].fillna("unnamed") if options.transposed else frame.iloc[:, key]
        frame = frame.set_axis(as_ids(names))
    frame = frame.iloc[:, [i for i, title in enumerate(titles) if i != key and title]]
    if options.transposed:
        frame = frame.T.infer_objects().rename_axis(index="id", columns=None)
        return frame.reset_index(drop=True) if options.ids is False else frame
    refuse_repeats(frame.index, lambda row: row + 1, "rows")
    return frame
