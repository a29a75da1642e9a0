"""The samples' ids: what cannot be one, and how `id_pattern` shortens them."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from mvda.io._cells import is_number
from mvda.io._options import FileProblem, Options, Placeholder
from mvda.messages import Option, listed

_ID_TITLE = re.compile(r"(?i)id|(sample|patient|subject)([ _.-]?(id|name))?")
#: Titles such as `tube_id`, `CaseID`, `eid` and `barcode`.
_ID_LIKE_TITLE = re.compile(
    r"(?i)(^|[\W_])(.?id|no|nr|barcode|accession|sample|patient|subject|tube|mrn)\.?$"
    r"|(?-i:[a-z]I[dD])$"
)
_SUMMARY = re.compile(
    r"(?i)((grand |sub)?totals?|sum|mean|average|avg|median|(st(d|andard)?[ ._]*)(dev(iation)?)"
    r"|std|variance)[.:]?"
)
#: Names of summaries that could also be a state, a gene or a person.
_SHORT_SUMMARY = re.compile(r"(?i)(s\.?d|s\.?e\.?m?|min(imum)?|max(imum)?|n|count|cv|iqr)[.:%]?")
_FRACTION = re.compile(r"[.,]\d*[1-9]|\.\d+[eE]")


def names_ids(title: str) -> bool:
    """Whether a column's title says that it holds the samples' ids."""
    return _ID_TITLE.fullmatch(title.strip()) is not None


def refuse_summaries(
    keys: Sequence[str], place: Callable[[int], str], option: str, *, are_samples: bool
) -> None:
    """Refuse totals, means and the like at the end of a table. Features may have such names."""
    start = max(len(keys) - (10 if are_samples else 1), 0)
    suspects = [i for i in range(start, len(keys)) if _SUMMARY.fullmatch(keys[i])]
    if are_samples:
        short = [i for i in range(start, len(keys)) if _SHORT_SUMMARY.fullmatch(keys[i])]
        # The ids of the real samples tell "SD" from South Dakota.
        if short and short[0] > 0 and all(re.search(r"\d", key) for key in keys[: short[0]]):
            suspects += short
    if suspects:
        raise FileProblem(
            "{place}, {key!r}, looks like a summary of the others. Remove it, or pass {option} if "
            "it is one like them.",
            place=place(min(suspects)),
            key=keys[min(suspects)],
            option=Option(option, True),
        )


def refuse_measurements(keys: Sequence[str], option: str, options: Options) -> None:
    """Refuse a first column of numbers with decimals."""
    gaps = options.gaps
    if all(is_number(key) or key in gaps for key in keys):
        for key in filter(_FRACTION.search, keys):
            raise FileProblem(
                "Its first column holds measurements such as {key!r}. Pass {no} if its rows have "
                "no names, or {yes} if these are their names.",
                key=key,
                no=Option(option, False),
                yes=Option(option, True),
            )


def are_row_numbers(keys: pd.Index, title: str | None) -> bool:
    """Whether a first column is what R and pandas write for a table that has no row names."""
    if title not in ("", "X", "V1", "index") or len(keys) < 2:
        return False
    return all(key.isdecimal() and (key[0] != "0" or key == "0") for key in keys)


def refuse_ids_elsewhere(numbers: pd.DataFrame, text: pd.DataFrame, names: list[str]) -> None:
    """Refuse row numbers as ids, if another column has a different code for each row."""
    digits = [i for i in text if text[i].str.isdecimal().all()]
    words = [i for i in text if text[i].is_unique and not any(map(is_number, text[i]))]
    ordered = np.sort(np.hstack([numbers, text[digits].astype(float)]), axis=0)
    with np.errstate(invalid="ignore"):
        coded = (ordered % 1 == 0).all(axis=0) & (np.diff(ordered, axis=0) != 0).all(axis=0)
    codes = np.array([*numbers, *digits], int)[coded].tolist()
    suspects = [i for i in [*words, *codes] if _ID_LIKE_TITLE.search(names[i])]
    # In a few rows, words and counts can all differ by chance.
    suspects += [i for i in words if len(text) >= 10 or (i == 0 and len(text) >= 3)]
    if codes == [0] and (len(text) >= 20 or np.ptp(ordered[:, coded]) == len(text) - 1 > 1):
        suspects.append(0)
    for i in suspects if len(names) > 1 else ():
        raise FileProblem(
            "Its first column holds row numbers, and column {column!r} looks like the ids. Pass "
            "{named} if it is, or {first} if the first column is.",
            column=names[i],
            named=Option("ids", names[i]),
            first=Option("ids", True),
        )


def refuse_repeats(ids: pd.Index, place: Callable[[int], int], unit: str) -> None:
    """Refuse an id that comes twice. `place` gives the line or column of a position."""
    if not ids.is_unique:
        repeated = ids[ids.duplicated()].unique()
        where = [place(i) for i in np.flatnonzero(ids == repeated[0])[:5]]
        raise FileProblem(
            "It repeats the ids {ids}, the first in {unit} {where}. Give each sample its own id, "
            "or pass {no_ids} if the table has none. If it has a row for each sample and feature, "
            "name its columns with {long}.",
            ids=listed(repeated, 3),
            unit=unit,
            where=listed(where),
            no_ids=Option("ids", False),
            long=Option("long", tuple(map(Placeholder, ("SAMPLE", "FEATURE", "VALUE")))),
        )


def as_ids(values: Sequence[object] | pd.Index | pd.Series) -> pd.Index:
    """Stored values as ids, which are text. 7.0 is '7'."""
    index = pd.Index(values)
    if index.hasnans:
        raise FileProblem(f"Its rows {listed(np.flatnonzero(index.isna()) + 1)} have no id.")
    whole = index.dtype.kind == "f" and (index % 1 == 0).all()
    return (index.astype(np.int64) if whole else index).astype(str).rename("id")


def shortened(ids: pd.Index, pattern: str | re.Pattern[str]) -> pd.Index:
    """What the pattern's groups match in each id, joined by `-`; without groups, its match."""
    matches = [re.search(pattern, id_) for id_ in ids]
    new = [m and "-".join(filter(None, m.groups() or [m[0]])) for m in matches]
    if unmatched := [old for old, id_ in zip(ids, new, strict=True) if not id_]:
        raise FileProblem(
            f"The id pattern does not match {listed(unmatched)}. Widen it, or give each file its "
            "own."
        )
    return pd.Index(new, name="id")


def refuse_merged(old: pd.Index, new: pd.Index) -> None:
    """Refuse a pattern that makes one id of several samples."""
    if not new.is_unique:
        merged = new[new.duplicated()][0]
        raise FileProblem(
            f"The id pattern makes {merged!r} of the samples {listed(old[new == merged])}. Take "
            "more of the id into the pattern, or keep only one of them."
        )
