"""Views from a 10x Genomics folder: a Matrix Market file with its barcodes and features."""

import re
from pathlib import Path

import pandas as pd
from scipy.io import mmread
from scipy.sparse import csr_array

from mvda.data import Table, as_table
from mvda.io._options import FileProblem, Options, several
from mvda.io._sheets import DAMAGE, TextSheet, read_text
from mvda.io._view import FileView
from mvda.messages import listed

_MATRIX = re.compile(r"(?i)(.*?)(matrix)?\.mtx(\.gz|\.bz2)?")


def is_matrix_market(path: Path) -> bool:
    return path.is_dir() or _MATRIX.fullmatch(path.name) is not None


def read_matrix_market(path: Path, name: str, options: Options) -> dict[str, FileView]:
    """A sparse view for each type of feature; the view `name` if there is only one type."""
    matrices = sorted(path.iterdir()) if path.is_dir() else [path]
    prefixes = {x: match[1] for x in matrices if (match := _MATRIX.fullmatch(x.name))}
    if len(prefixes) != 1:
        raise FileProblem(
            f"It is a folder with {len(prefixes)} Matrix Market files, where a 10x Genomics folder "
            "has one. Name the file to read."
        )
    ((file, prefix),) = prefixes.items()
    file.stat()  # for the usual error, if it is not there
    try:
        counts = csr_array(mmread(file).T)  # given a damaged stream, SciPy can abort the process
    except (ValueError, *DAMAGE) as error:
        raise FileProblem(f"It is damaged, or not a Matrix Market file: {error}") from error
    barcodes = _beside(file, prefix, ["barcodes"], options)
    features = _beside(file, prefix, ["features", "genes"], options)
    if counts.shape != (len(barcodes), len(features)):
        raise FileProblem(
            f"Its matrix has {counts.shape[1]} rows and {counts.shape[0]} columns, but there are "
            f"{len(features)} features and {len(barcodes)} barcodes."
        )
    ids = pd.Index([cells[0] for cells in barcodes], name="id")
    # A feature has an id, a name and, since Cell Ranger 3, a type.
    names = pd.Index([cells[1] if cells[1:] and cells[1] else cells[0] for cells in features])
    types = pd.Index([cells[2] if cells[2:] else name for cells in features])
    if absent := [kind for kind in several(options.variables) if kind not in types]:
        raise FileProblem(f"It has no features of type {listed(absent)}, only {listed({*types})}.")
    dropped = set(several(options.drop)) & set(names)
    views = {}
    for kind in several(options.variables) or types.unique():
        kept = (types == kind) & ~names.isin(dropped)
        values = as_table(kind, counts if kept.all() else counts[:, kept])[0].values
        view = FileView(Table(values, names[kept]), None if options.ids is False else ids, dropped)
        views[kind if types.nunique() > 1 else name] = view
    return views


def _beside(matrix: Path, prefix: str, kinds: list[str], options: Options) -> list[list[str]]:
    """The rows of the list of barcodes or features that goes with a matrix."""
    names = [f"{prefix}{kind}.tsv{suffix}" for kind in kinds for suffix in (".gz", "")]
    for path in filter(Path.is_file, map(matrix.with_name, names)):
        return [row.cells for row in TextSheet(read_text(path, options.encoding), "\t").rows()]
    raise FileProblem(f"It needs {names[0]} or {names[1]} beside {matrix.name}.")
