"""The options of the readers, for one file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

from mvda._parameters import check_option, check_positive
from mvda.messages import Note

#: A column's name, or its position among the columns other than the ids.
Column = str | int

GAPS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")


class FileProblem(ValueError):
    """A fault in a file's content, as text or a note's parts. The reader adds the file's name."""

    def __init__(self, message: str, /, **fields: Any) -> None:
        super().__init__(Note(message, **fields) if fields else message)


class Placeholder(str):
    """Stands in advice for a value that the user is to choose: the NAME of `column=NAME`."""

    def __repr__(self) -> str:
        return str(self)


NAME = Placeholder("NAME")


@dataclass(frozen=True)
class Options:
    """The options of `read_views`, for one file."""

    samples: str | None = None
    ids: bool | str | None = None
    header: bool | None = None
    drop: Column | Sequence[Column] | None = None
    text: Column | Sequence[Column] | None = None
    missing: str | Sequence[str] | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    variables: str | Sequence[str] | None = None
    id_pattern: str | re.Pattern[str] | None = None
    long: Sequence[str] | None = None

    def __post_init__(self) -> None:
        check_option("samples", self.samples, (None, "rows", "columns"))
        check_option("decimal", self.decimal, (None, ".", ","))
        if not isinstance(self.header, bool | None):
            raise ValueError(f"header must be True or False, not {self.header!r}.")
        if not isinstance(self.ids, bool | str | None):
            raise ValueError(f"ids must be True, False or a column's name, not {self.ids!r}.")
        if self.sep is not None and not (isinstance(self.sep, str) and len(self.sep) == 1):
            raise ValueError(f"sep must be one character, not {self.sep!r}.")
        check_positive("skip_rows", self.skip_rows or 0, integer=True, zero=True)
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError as error:
            raise ValueError(f"There is no encoding {self.encoding!r}.") from error
        try:
            re.compile(self.id_pattern or "")
        except (re.error, TypeError) as error:
            raise ValueError(
                f"id_pattern must be a regular expression, not {self.id_pattern!r}: {error}."
            ) from error
        if self.long is not None and not len(several(self.long)) == len({*several(self.long)}) == 3:
            raise ValueError(
                "long must name three columns: those of the samples, the features and the values. "
                f"It is {self.long!r}."
            )

    @property
    def transposed(self) -> bool:
        """Whether the samples are the file's columns."""
        return self.samples == "columns"

    @property
    def gaps(self) -> frozenset[str]:
        """The cells that stand for an unknown value."""
        codes = [*map(str, several(self.missing))]
        only_these = self.missing is not None and (not codes or "" in codes)
        return frozenset(["", *codes, *(() if only_these else GAPS)])


def several(value: Any) -> list[Any]:
    """An option that takes nothing, one value or a list, as a list."""
    if value is None:
        return []
    return [value] if isinstance(value, str | Number) else list(value)
