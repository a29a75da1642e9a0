"""Views and labels from AnnData and MuData: objects, or .h5ad and .h5mu files."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mvda._extras import import_extra
from mvda.data import as_table
from mvda.io._options import NAME, Column, FileProblem, Options, several
from mvda.io._view import FileView, NoSuchColumn
from mvda.messages import Option, listed


def is_annotated(source: Any) -> bool:
    """Whether the source is an AnnData or MuData object, or the file of one."""
    if isinstance(source, Path):
        return source.suffix.lower() in (".h5ad", ".h5mu")
    return hasattr(source, "obs_names") and hasattr(source, "var_names")


def read_annotated(source: Any, name: str, options: Options) -> dict[str, FileView]:
    """The `X` of each modality, or AnnData's as the view `name`. Sparse ones stay sparse."""
    data, chosen = _opened(source), several(options.variables)
    if not hasattr(data, "mod"):
        return {key: _layer(data, key) for key in chosen} or {name: _matrix(name, data)}
    if absent := [key for key in chosen if key not in data.mod]:
        raise FileProblem(f"It has no modality {listed(absent)}, only {listed(data.mod, 10)}.")
    return {key: _matrix(key, data.mod[key]) for key in chosen or data.mod}


def _matrix(name: str, data: Any) -> FileView:
    if getattr(data, "X", None) is None:
        raise FileProblem(
            "Modality {view!r} has no X. Choose others with {option}.",
            view=name,
            option=Option("variables", NAME),
        )
    return _view(name, data.X[:] if data.isbacked else data.X, data, data.var_names)


def _layer(data: Any, name: str) -> FileView:
    """AnnData's `X`, one of its `layers` or one of its `obsm`."""
    if name == "X":
        return _matrix(name, data)
    if name in data.layers:
        return _view(name, data.layers[name], data, data.var_names)
    if name not in data.obsm:
        names = ["X", *filter(None, data.layers), *data.obsm]
        raise FileProblem(f"It has no matrix {name!r}, only {listed(names, 10)}.")
    return _view(name, data.obsm[name], data, getattr(data.obsm[name], "columns", None))


def _view(name: str, values: Any, data: Any, columns: pd.Index | None) -> FileView:
    table = replace(as_table(name, values)[0], columns=columns)
    return FileView(table, pd.Index(data.obs_names, name="id"))


def read_annotation(source: Any, column: Column | None) -> pd.Series:
    """A column of `obs`: the object's own, or else what its modalities have."""
    data = _opened(source)
    frames = [data.obs, *(modality.obs for modality in getattr(data, "mod", {}).values())]
    holders = [frame for frame in frames if column in frame.columns]
    if not holders:
        names = dict.fromkeys(name for frame in frames for name in frame.columns)
        raise NoSuchColumn(
            "Say which of {names} holds the labels, with {option}.",
            names=listed(names, 10),
            option=Option("column", NAME),
        )
    holders = [data.obs] if column in data.obs.columns else holders
    return merged_labels([frame[column] for frame in holders], "Its modalities")


def merged_labels(parts: list[pd.Series], owners: str) -> pd.Series:
    """The labels that any of the parts gives."""
    labels = pd.concat([part.dropna().astype(object) for part in parts])
    labels = labels[~pd.MultiIndex.from_arrays([labels.index, labels]).duplicated()]
    if not labels.index.is_unique:
        samples = listed(labels.index[labels.index.duplicated()].unique())
        raise FileProblem(f"{owners} disagree on the labels of samples {samples}.")
    return labels.infer_objects().rename_axis("id")


def _opened(source: Any) -> Any:
    """The object itself, or the one that a file holds."""
    if not isinstance(source, Path):
        return source
    kind = "AnnData" if source.suffix.lower() == ".h5ad" else "MuData"
    read = getattr(import_extra(kind.lower(), "io"), f"read_{source.suffix.lower()[1:]}")
    source.open("rb").close()  # for the usual error, if it is not there
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # about defaults that do not concern us
        try:
            return read(source)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise FileProblem(f"It is damaged, or not a file of {kind}: {error}") from error
