"""The file: a zip archive of a header, the model in skops's format, and its large arrays."""

import json
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
import sklearn
import skops.io

from mvda._atomic import replacing
from mvda._parameters import check_option
from mvda._types import Array
from mvda._version import __version__
from mvda.messages import Note, listed
from mvda.persistence import _migrations
from mvda.persistence._packing import pack, unpacked
from mvda.persistence._plain import UnknownType, from_plain, to_plain
from mvda.persistence._samples import refusal, sample_holders
from mvda.persistence._types import foreign_types, full_name

_HEADER, _MODEL, _ARRAY = "mvda.json", "model.skops", "arrays/{}.npy"


def save(
    model: Any,
    path: str | os.PathLike[str],
    *,
    allow_samples: bool = False,
    trusted: Sequence[Any] = (),
) -> None:
    """Write a model to a file that later releases can open.

    The file appears whole or not at all. A model that `load` would refuse is not written, nor by
    default one that holds training samples.

    Parameters
    ----------
    model : estimator
        One of mvda's or scikit-learn's estimators, or a pipeline or search of them.
    path : path
        By convention it ends in `.mvda`.
    allow_samples : bool, default=False
        Whether to write a model that holds samples' rows or ids: one with real landmarks, a
        precomputed view, nearest neighbours or support vectors, or from a file of mvda 0.2.
    trusted : list of classes, functions or their full names, optional
        Your own types in the model. `load` needs the same list.

    Examples
    --------
    >>> import mvda, pathlib, tempfile
    >>> from mvda.datasets import make_views
    >>> X, y = make_views(random_state=0)
    >>> file = pathlib.Path(tempfile.mkdtemp(), "model.mvda")
    >>> save(mvda.MVLSVM(random_state=0).fit(X, y), file)
    >>> load(file)
    MVLSVM(random_state=0)
    """
    if not _is_estimator(model):
        raise ValueError(f"save takes an estimator and then a path, not {type(model).__name__}.")
    check_option("allow_samples", allow_samples, (True, False))
    allowed = _allowed(trusted)
    if not allow_samples and (parts := sample_holders(model)):
        template = "{path} was not written: the model holds {refusal}"
        raise ValueError(Note(template, path=path, refusal=refusal(parts)))
    try:
        tree = to_plain(model)
        arrays = pack(tree)
        content = skops.io.dumps(tree)
        refused = _refused_types(content, allowed)
        if not refused:
            _restored(content, arrays, _migrations.FORMAT, allowed)
    except Exception as error:  # skops passes on whatever a foreign object raises
        raise ValueError(f"{path} was not written: a part cannot be stored ({error}).") from error
    if refused:
        raise ValueError(
            f"{path} was not written: the model holds {listed(refused)}, which mvda.load would "
            "refuse. Name your own classes and functions in trusted=, here and in mvda.load."
        )
    header = {
        "format": _migrations.FORMAT,
        "arrays": len(arrays),
        "estimator": type(model).__name__,
        "versions": {"mvda": __version__, "scikit-learn": sklearn.__version__},
    }
    with replacing(path) as file, ZipFile(file, "w") as archive:
        archive.writestr(_HEADER, json.dumps(header, indent=2))
        archive.writestr(_MODEL, content, ZIP_DEFLATED, compresslevel=1)
        for number, array in enumerate(arrays):  # not compressed: that is slow, and saves little
            with archive.open(_ARRAY.format(number), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str], *, trusted: Sequence[Any] = ()) -> Any:
    """Open a model that `save` wrote, in this release or an earlier one.

    Only types on a fixed list are made, so no code from the file runs.

    Parameters
    ----------
    path : path
    trusted : list of classes, functions or their full names, optional
        Further types to allow. The file may call them with any arguments.

    Raises
    ------
    ValueError
        If the file is damaged, has a newer format, or holds a type that is not allowed.
    """
    allowed = _allowed(trusted)
    file_format, content, arrays = _read(path)
    try:
        refused = _refused_types(content, allowed)
        model = None if refused else _restored(content, arrays, file_format, allowed)
    except UnknownType as error:
        raise ValueError(
            f"{path} holds a {error}, which mvda {__version__} does not have. Upgrade mvda."
        ) from error
    except ImportError as error:
        raise ValueError(f"{path} needs code that cannot be imported here: {error}") from error
    except Exception as error:  # a damaged part can make its class raise anything
        raise ValueError(f"{path} is damaged, or needs newer libraries: {error}") from error
    if refused:
        raise ValueError(
            f"{path} holds {listed(refused)}, which mvda does not load, since that could run code. "
            "If you know these types and who made the file, name them in trusted=."
        )
    if not _is_estimator(model):
        raise ValueError(f"{path} holds a {type(model).__name__} and not an estimator.")
    return model


def _is_estimator(model: Any) -> bool:
    return hasattr(model, "fit") and not isinstance(model, type)


def _read(path: str | os.PathLike[str]) -> tuple[int, bytes, list[Array]]:
    """The format, the model and its large arrays. The archive's checksums show any damage."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with ZipFile(file) as archive:
                header = json.loads(archive.read(_HEADER))
                if (file_format := header["format"]) in range(1, _migrations.FORMAT + 1):
                    arrays = [_read_array(archive, i) for i in range(header.get("arrays", 0))]
                    return int(file_format), archive.read(_MODEL), arrays
        except (
            BadZipFile,
            EOFError,
            KeyError,
            OSError,
            RuntimeError,
            TypeError,
            ValueError,
            zlib.error,
        ) as error:
            raise ValueError(f"{path} is damaged, or is not a model saved by mvda.") from error
    raise ValueError(
        f"{path} has format {file_format!r}, but mvda {__version__} reads formats up to "
        f"{_migrations.FORMAT}. Upgrade mvda."
    )


def _read_array(archive: ZipFile, number: int) -> Array:
    with archive.open(_ARRAY.format(number)) as member:
        try:
            array = np.lib.format.read_array(member, allow_pickle=False)
        except (SyntaxError, TokenError) as error:  # its header may say anything
            raise ValueError(f"Array {number} cannot be read: {error}") from error
        if member.read(1):  # the checksum is only tested at the end
            raise ValueError(f"Array {number} is longer than its header says.")
    return array


def _allowed(trusted: Sequence[Any]) -> list[str]:
    """The names of the types that a model may hold."""
    kinds = list(trusted) if np.iterable(trusted) and not isinstance(trusted, str) else [None]
    if not all(isinstance(kind, str) or hasattr(kind, "__name__") for kind in kinds):
        raise ValueError(
            "trusted must be a list of classes, functions or their full names, such as "
            f"[MyExpert], not {trusted!r}."
        )
    return [*foreign_types(), *map(full_name, kinds)]


def _refused_types(content: bytes, allowed: list[str]) -> list[str]:
    """The types in a model that are not allowed."""
    return sorted(set(skops.io.get_untrusted_types(data=content)) - set(allowed))


def _restored(content: bytes, arrays: list[Array], file_format: int, allowed: list[str]) -> Any:
    """The model that a file's parts stand for, brought up to date."""
    tree = unpacked(skops.io.loads(content, trusted=allowed), arrays)
    _migrations.migrate(tree, file_format)
    return from_plain(tree)
