"""Explain why ids that should match do not."""

from collections.abc import Mapping

import pandas as pd

from mvda.data import unlinked
from mvda.io._ids import barcode_advice
from mvda.io._options import Placeholder
from mvda.io._view import FileView
from mvda.messages import Note, Option, listed, warn


def refuse_unrelated(views: Mapping[str, FileView], files: Mapping[str, str]) -> None:
    """Refuse tables that no id links, and say so if one of them looks transposed."""
    ids = {name: view.ids for name, view in views.items() if view.ids is not None}
    if len(ids) < 2:
        return
    linked, apart = unlinked(ids)
    if not apart:
        warn_of_near_ids({files[name]: index for name, index in ids.items()})
        return
    one, other = linked[0], apart[0]
    columns = {name: views[name].table.columns for name in (one, other)}
    advice = barcode_advice([*ids[one][:3], *ids[other][:3]]) or Note(
        "Check their spelling, and that the ids are in the first column. If they share only a "
        "part, pick it out with {option}.",
        option=Option("id_pattern", Placeholder("PATTERN")),
    )
    if _overlap(columns[one], ids[other]) or _overlap(columns[other], ids[one]):
        # Either could be the one. More features than samples is the usual reason to transpose.
        turned = max(
            (one, other), key=lambda name: len(ids[name]) * _has_ids_as_columns(name, columns, ids)
        )
        advice = Note(
            "{file} looks transposed: pass {option}.",
            file=files[turned],
            option=Option("samples", {turned: "columns"}),
        )
    elif _overlap(columns[one], columns[other]):
        advice = Note(
            "They share column names, so they look transposed: pass {option}.",
            option=Option("samples", "columns"),
        )
    raise ValueError(
        Note(
            "{files[0]} and {files[1]} share no id: one has {ids[0]}, the other {ids[1]}. {advice}",
            files=(files[one], files[other]),
            ids=(listed(ids[one][:3]), listed(ids[other][:3])),
            advice=advice,
        )
    )


def _has_ids_as_columns(
    name: str, columns: Mapping[str, pd.Index | None], ids: Mapping[str, pd.Index]
) -> bool:
    """Whether a table's column names are another table's ids."""
    return any(_overlap(columns[name], ids[other]) for other in columns if other != name)


def _overlap(first: pd.Index | None, second: pd.Index | None) -> bool:
    if first is None or second is None or isinstance(first, pd.RangeIndex):
        return False
    return bool(first.isin(second).any())


def warn_of_near_ids(ids: Mapping[str, pd.Index]) -> None:
    """Warn of ids that differ between files only in case, punctuation or leading zeros.

    Spreadsheets drop leading zeros, and R turns hyphens into points.
    """
    (first, known), *others = ids.items()
    for file, index in others:
        new, absent = index[~index.isin(known)], known[~known.isin(index)]
        spellings = dict(zip(_normalised(absent), absent, strict=True)) if len(new) else {}
        loose = zip(new, _normalised(new), strict=True) if spellings else ()
        if pairs := [(spellings[key], id_) for id_, key in loose if key in spellings]:
            warn(
                "{count} of the ids in {file} nearly match others, such as {id!r} and "
                "{twin!r} in {first}. They count as different samples.",
                count=len(pairs),
                file=file,
                id=pairs[0][1],
                twin=pairs[0][0],
                first=first,
            )
        known = known.append(new)


def _normalised(ids: pd.Index) -> pd.Index:
    """The ids without the differences that spreadsheets and R introduce."""
    plain = ids.astype(str).str.lower().str.replace(r"^x(?=\d)|\.0$", "", regex=True)
    return plain.str.replace(r"[\s._-]+", "-", regex=True).str.lstrip("0")
