"""Results to files and to standard output; everything else to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from mvda._atomic import replacing
from mvda._pipelines import steps_of
from mvda.io import guarded
from mvda.messages import rounded


def note(message: str) -> None:
    """Print a message to standard error."""
    print(message, file=sys.stderr)


def shows_progress() -> bool:
    """Whether standard error is a terminal. It is not under `--quiet`, nor when it is a log."""
    return sys.stderr.isatty()


@contextmanager
def showing_progress(model: Any) -> Iterator[None]:
    """Switch on the bars of a model's own steps for a while, so that it is saved without them."""
    steps = [step for step in steps_of(model) if type(step).__module__.startswith("mvda.")]
    quiet = [step for step in steps if shows_progress() and not getattr(step, "verbose", True)]
    for step in quiet:
        step.verbose = True
    try:
        yield
    finally:
        for step in quiet:
            step.verbose = False


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a path that cannot be written or is an input, before any work is done."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name the file to write.")
    if path.suffix.lower() in (".xlsx", ".xls"):
        raise ValueError(f"{path} would be no workbook. Tables are written as text: .csv or .tsv.")
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {path.parent}.")
    if path.is_file() and any(file.exists() and path.samefile(file) for file in inputs):
        raise ValueError(f"{path} is one of the inputs. Write the result somewhere else.")


def write_table(table: pd.DataFrame, path: Path | None, index: str | list[str] = "id") -> None:
    """Write a table as CSV in UTF-8, to standard output if there is no path.

    `index` heads the first column, or the first few.
    """
    table = table.rename(index=_as_text, columns=_as_text)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biuf":
            table.isetitem(position, table.iloc[:, position].map(_as_text))
    # With both line ends in the terminator, the writer quotes a cell that holds either.
    returns = any("\r" in str(cell) for cell in _text_cells(table))
    layout = {"index_label": index, "lineterminator": "\r\n" if returns else "\n"}
    if path is None:
        sys.stdout.flush()
        table.to_csv(sys.stdout.buffer, mode="wb", encoding="utf-8", **layout)
        return
    compression = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}.get(path.suffix.lower())
    sep = "\t" if ".tsv" in map(str.lower, path.suffixes[-2:]) else ","
    with replacing(path) as file:
        table.to_csv(file, sep=sep, encoding="utf-8", compression=compression, **layout)
    note(f"Wrote {path}.")


def _text_cells(table: pd.DataFrame) -> Iterable[Any]:
    return [
        *table.index.to_frame().to_numpy().flat,
        *table.columns,
        *table.select_dtypes(exclude="number").to_numpy().flat,
    ]


def _as_text(cell: Any) -> Any:
    """A cell that no spreadsheet will run as a formula. The readers undo this."""
    return guarded(cell) if isinstance(cell, str) else cell


def show(title: str, table: pd.DataFrame) -> None:
    """Print a table under a title."""
    text = table.to_string(float_format=rounded, index_names=False)
    print(f"\n{title}\n{text}")


def write_page(to_html: Callable[[Path], Any], path: Path) -> None:
    """Write an HTML page."""
    to_html(path)
    note(f"Wrote {path}.")
