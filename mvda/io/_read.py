"""Views and labels from the files that people have."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from mvda.data import Views, join, scanned, text_columns, warn_of_near_labels, with_kinds
from mvda.io._anndata import is_annotated, merged_labels, read_annotated, read_annotation
from mvda.io._archives import ARCHIVES, read_archive, read_archive_labels
from mvda.io._cells import gap_codes
from mvda.io._frames import FRAMES, read_frame, read_frame_labels
from mvda.io._ids import refuse_merged, shortened
from mvda.io._labels import read_label_column
from mvda.io._matching import refuse_unrelated
from mvda.io._options import Column, FileProblem, Options, several
from mvda.io._sheets import OPENERS
from mvda.io._tabular import read_table
from mvda.io._tenx import is_tenx, read_tenx
from mvda.io._view import FileView, NoSuchColumn
from mvda.messages import Note, Option, counted, listed, warn

T = TypeVar("T")
#: One value for all files, or a dict of values by view.
ByView: TypeAlias = T | Mapping[str, T] | None
#: A path, or an AnnData or MuData object.
Source: TypeAlias = Any


def read_views(
    sources: Source | Sequence[Source] | Mapping[str, Source],
    *,
    samples: ByView[str] = None,
    ids: ByView[bool | str] = None,
    header: ByView[bool] = None,
    drop: ByView[Column | Sequence[Column]] = None,
    text: ByView[Column | Sequence[Column]] = None,
    missing: ByView[str | Sequence[str]] = None,
    sep: ByView[str] = None,
    decimal: ByView[str] = None,
    encoding: ByView[str] = None,
    skip_rows: ByView[int] = None,
    sheet: ByView[str] = None,
    variables: ByView[str | Sequence[str]] = None,
    id_pattern: ByView[str | re.Pattern[str]] = None,
    long: ByView[Sequence[str]] = None,
    kinds: Mapping[str, str] | None = None,
    drop_empty: bool = False,
) -> Views:
    """Read one table for each view and join them on their ids, or read a file of several views.

    A table has a header, and the samples' ids in its first column. The ids stay text. A sample
    that a table does not list lacks that view. Each option is one value for all files, or a dict
    by view, such as `samples={"rna": "columns"}`.

    Columns of words are categories. The tables of common portals and pipelines need no option:
    cBioPortal, GEO, QIIME 2, featureCounts, HTSeq, salmon, MetaPhlAn, MaxQuant, DIA-NN, MZmine,
    SomaScan, PLINK and others. A warning says which of their rows and columns were left out.

    Parameters
    ----------
    sources : path, list of paths, dict of paths by view, AnnData or MuData
        Text tables (also `.gz`, `.bz2`, `.xz`), `.xlsx`, `.parquet`, `.npy`, `.npz`, `.mat`,
        `.h5ad`, `.h5mu`, the files of SPSS, Stata and SAS, or a 10x Genomics folder or `.h5` file.
        Without a dict, a view is named after its file.
    samples : {"rows", "columns"}, optional
        By default rows, or for arrays the axis on which all views and the labels agree.
    ids : bool or str, optional
        False if there are none, so that rows are matched by position; or the column that holds
        them. By default the first column, unless another looks like the ids; True insists.
    header : bool, optional
        False if the features have no names. By default the header is refused if it looks like
        data; True insists.
    drop : column or list of columns, optional
        Columns to leave out of the tables that have them, such as the labels. A column is a
        name, or a position among the columns other than the ids.
    text : column or list of columns, optional
        Columns that hold categories although they look like numbers, typos or ids.
    missing : str or list of str, optional
        What else stands for an unknown value, besides an empty cell, `NA`, `N/A`, `n/a`, `#N/A`,
        `<NA>`, `NaN`, `nan`, `NULL` and `null`. `missing=[]` keeps those words as categories, and
        so does a list that has `""` among its codes.
    sep : str, optional
        By default the tab, semicolon, bar, comma or space that splits the lines evenly.
    decimal : {".", ","}, optional
        Needed only if no number shows whether `1,234` has decimals.
    encoding : str, optional
        By default UTF-8, with or without a byte-order mark.
    skip_rows : int, optional
        The number of lines above the table. A title is skipped without being told.
    sheet : str, optional
        The worksheet; by default the first, or else the only one that holds a table.
    variables : str or list of str, optional
        The arrays, modalities, layers or types of feature to take from a file of several. Of a
        pipeline's table, the quantity or rank, such as `"iBAQ"` or `"genus"`.
    id_pattern : str, optional
        A regular expression to search each id for. Its groups, joined by `-`, become the id; or
        the whole match, if it has none. A sample whose match is empty is left out.
    long : three column names, optional
        For a table with a row for each sample and feature: the columns of the samples, the
        features and the values.
    kinds : dict, optional
        By view, "counts" or "values", as in `Views`. By default raw counts are recognised, except
        in the tables of programs that are known to write none.
    drop_empty : bool, default False
        Leave out the samples that have no value in any file, instead of refusing them.

    Raises
    ------
    ValueError
        If a file is damaged or ambiguous. It names the file, the place and the way out.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "rna.csv").write_text("id,TP53\\n007,1.5\\n008,2.5\\n")
    >>> _ = (folder / "protein.csv").write_text("id;p53\\n008;0,25\\n")
    >>> X = read_views([folder / "rna.csv", folder / "protein.csv"])
    >>> X.ids.tolist(), X["protein"].ravel()
    (['007', '008'], array([ nan, 0.25]))
    """
    given = {
        name: value
        for name, value in locals().items()
        if name not in ("sources", "kinds", "drop_empty")
    }
    return read_named(_named(sources), given, {}, drop_empty=drop_empty, kinds=kinds).views


@dataclass
class Reading:
    """Views, with what the command line wants to know about how they were read."""

    views: Views
    #: The `missing` codes that were given, by view.
    codes: dict[str, list[str]]
    #: The ids of the samples that were left out for having no value.
    empty: pd.Index


def read_named(
    sources: Mapping[str, Source],
    given: Mapping[str, Any],
    also: Mapping[str, Mapping[str, list[Any]]],
    *,
    drop_empty: bool,
    kinds: Mapping[str, str] | None = None,
) -> Reading:
    """`read_views`, for sources that have their names and the options `given`.

    `also` adds to the options `drop`, `text` and `missing`, by option and then by view. No file
    need have the columns that it names.
    """
    for option, value in given.items():
        if isinstance(value, Mapping) and (unknown := [key for key in value if key not in sources]):
            raise ValueError(f"{option} names {listed(unknown)}; the views are {listed(sources)}.")
    views: dict[str, FileView] = {}
    files: dict[str, str] = {}
    codes: dict[str, list[str]] = {}
    asked, found = set[Column](), set[Column]()
    for key, source in sources.items():
        options = options_of(key, given)
        asked.update(several(options.drop), several(options.text))
        for name, view in _read(key, _source(source), options, also).items():
            if name in views:
                raise ValueError(f"{files[name]} and {_title(source)} both hold a view {name!r}.")
            views[name], files[name] = view, _title(source)
            found |= view.found
            for remark in view.remarks:
                warn(Note.joined([_title(source), remark], ": "))
            for i in text_columns(view.table.values) if view.table.has_text else ():
                place = f"Column {view.table.column_names([i])[0]!r} of {_title(source)}"
                warn_of_near_labels(view.table.values.iloc[:, i], place)
            if options.missing:
                codes[name] = several(options.missing)
    if absent := asked - found:
        raise ValueError(
            f"None of {listed(map(_title, sources.values()))} has a column {listed(absent)}."
        )
    refuse_unrelated(views, files)
    _refuse_other_lengths(views, files)
    indexes = {name: view.ids for name, view in views.items() if view.ids is not None}
    tables, index = join({name: view.table for name, view in views.items()}, indexes, None)
    numbers = pd.RangeIndex(next(iter(tables.values())).values.shape[0])
    ids = numbers if index is None else index
    tables = {name: scanned(name, table, ids) for name, table in tables.items()}
    X = Views.from_tables(
        with_kinds(tables, {} if kinds is None else kinds), ids, has_ids=index is not None
    )
    empty = ~X.observed.any(axis=1)
    if empty.all() or (empty.any() and not drop_empty):
        raise ValueError(
            Note(
                "Samples {samples} have no view at all: they have no value in {files}. Remove "
                "them, or pass {option}.",
                samples=listed(ids[empty]),
                files=listed(dict.fromkeys(files.values())),
                option=Option("drop_empty", True),
            )
        )
    return Reading(X[~empty] if empty.any() else X, codes, ids[empty])


def read_labels(
    source: Source,
    column: Column | None = None,
    *,
    samples: str | None = None,
    ids: bool | str | None = None,
    header: bool | None = None,
    missing: str | Sequence[str] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    sheet: str | None = None,
    id_pattern: str | re.Pattern[str] | None = None,
    long: Sequence[str] | None = None,
    text: bool | None = None,
) -> pd.Series:
    """Read labels or targets, indexed by id, for `Views.align`.

    Samples whose label is unknown are left out. The labels are numbers if all of them are, except
    for codes with leading zeros, and otherwise text.

    Parameters
    ----------
    source : path, AnnData or MuData
        Any file that `read_views` takes.
    column : str or int, optional
        The column, array or `obs` annotation that holds the labels, if there is a choice. In a
        GEO series matrix it is one of the samples' characteristics.
    samples, ids, header, missing, sep, decimal, encoding, skip_rows, sheet, id_pattern, long
        As in `read_views`. Without ids, the index counts the rows from 0.
    text : bool, optional
        True keeps the labels of a text file or worksheet as text; False insists on numbers.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> file = pathlib.Path(tempfile.mkdtemp(), "labels.csv")
    >>> _ = file.write_text("id,subtype\\n007,Basal\\n008,\\n009,Her2\\n")
    >>> read_labels(file).to_dict()
    {'007': 'Basal', '009': 'Her2'}
    """
    given = {
        name: value for name, value in locals().items() if name not in ("source", "column", "text")
    }
    labels = known_labels(all_labels(source, column, Options(**given), text))
    warn_of_near_labels(labels, _title(source))
    return labels


def all_labels(
    source: Source, column: Column | None, options: Options, text: bool | None = None
) -> pd.Series:
    """The labels as the file lists them, unknown ones included."""
    if isinstance(column, list | tuple):
        raise ValueError(f"Labels are read one column at a time, not {listed(column)} together.")
    source = _source(source)
    with _reading(source):
        if is_annotated(source):
            labels = read_annotation(source, column, options)
        elif source.suffix.lower() in ARCHIVES:
            labels = read_archive_labels(source, column, options)
        elif source.suffix.lower() in FRAMES:
            labels = read_frame_labels(source, column, options)
        elif is_tenx(source):
            raise NoSuchColumn("A matrix of 10x Genomics holds no labels. Give them a table.")
        else:
            labels = read_label_column(source, column, options, text)
        labels = labels.mask(labels.isin([*options.gaps, *gap_codes(options)]))
        if options.id_pattern and not isinstance(labels.index, pd.RangeIndex):
            labels = labels.set_axis(shortened(labels.index, options.id_pattern))
            labels = labels[labels.index != ""]
            labels = merged_labels([labels], "Ids that the pattern makes one").rename(labels.name)
        if labels.isna().all():
            raise FileProblem("All its labels are empty.")
    return labels


def known_labels(labels: pd.Series) -> pd.Series:
    """The labels without the unknown ones. Whole numbers become integers."""
    labels = labels.dropna()
    whole = labels.dtype.kind in "fu" and ((labels % 1 == 0) & (labels.abs() < 2**53)).all()
    return labels.astype(np.int64) if whole else labels


def options_of(view: str, given: Mapping[str, Any]) -> Options:
    """The options for one view, from values that are for all files or by view."""
    return Options(**{k: v.get(view) if isinstance(v, Mapping) else v for k, v in given.items()})


def view_name(source: Source) -> str:
    """The name that a file gives its view: `rna` for `data/rna.csv.gz`."""
    path = _source(source)
    if not isinstance(path, Path):
        return type(source).__name__.lower()
    if path.is_dir():
        return path.resolve().name
    return Path(path.stem).stem if path.suffix.lower() in OPENERS else path.stem


def _named(sources: Any) -> Mapping[str, Source]:
    """The sources by the names of their views."""
    if is_annotated(sources) or isinstance(sources, str | os.PathLike):
        sources = [sources]
    named = dict(sources) if isinstance(sources, Mapping) else {}
    for source in () if isinstance(sources, Mapping) else sources:
        if (name := view_name(source)) in named:
            raise ValueError(
                f"{_title(named[name])} and {_title(source)} would both be the view {name!r}. "
                "Name the views with a dict."
            )
        named[name] = source
    if not named:
        raise ValueError("There is no file to read.")
    return named


def _source(source: Any) -> Source:
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser()
    if not is_annotated(source):
        raise ValueError(
            f"Expected a path, or an AnnData or MuData object, not {type(source).__name__}. "
            "Tables in memory go to mvda.Views."
        )
    return source


def _title(source: Source) -> str:
    """What a message calls the source."""
    return (
        str(source)
        if isinstance(source, str | os.PathLike)
        else f"The {type(source).__name__} object"
    )


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    """Put the source's name before any `FileProblem`."""
    try:
        yield
    except FileProblem as problem:
        problem.args = (Note.joined([_title(source), Note.of(problem)], ": "),)
        raise


def _read(
    name: str, source: Source, options: Options, also: Mapping[str, Mapping[str, list[Any]]]
) -> dict[str, FileView]:
    """The views of one file. A lone view takes a name that it was given."""

    def options_for(view: str) -> Options:
        more: dict[str, Any] = {
            option: several(getattr(options, option)) + by_view[view]
            for option, by_view in also.items()
            if by_view.get(view)
        }
        return replace(options, **more)

    with _reading(source):
        if is_annotated(source):
            views = read_annotated(source, name, options)
        elif source.suffix.lower() in ARCHIVES:
            views = read_archive(source, options_for(name))
        elif is_tenx(source) and source.suffix.lower() not in FRAMES:
            views = read_tenx(source, name, options_for(name))
        else:
            read = read_frame if source.suffix.lower() in FRAMES else read_table
            return {name: _with_pattern(read(source, options_for(name)), options)}
        if len(views) == 1 and name != view_name(source):
            views = {name: next(iter(views.values()))}
        return {
            key: _with_pattern(_with_gaps(key, view, options_for(key)), options)
            for key, view in views.items()
        }


def _with_pattern(view: FileView, options: Options) -> FileView:
    """The view with its ids shortened by `id_pattern`."""
    if not options.id_pattern or view.ids is None:
        return view
    ids = shortened(view.ids, options.id_pattern)
    kept = np.flatnonzero(ids != "")
    refuse_merged(view.ids[kept], ids[kept])
    if len(kept) == len(ids):
        return replace(view, ids=ids)
    remark = Note(
        "The id pattern leaves out {count}: {samples}.",
        count=counted(len(ids) - len(kept), "sample"),
        samples=listed(view.ids[ids == ""]),
    )
    return replace(
        view, table=view.table.take(kept), ids=ids[kept], remarks=[*view.remarks, remark]
    )


def _with_gaps(name: str, view: FileView, options: Options) -> FileView:
    """A stored matrix with NaN in place of the codes for an unknown value."""
    values = view.table.values
    for code in gap_codes(options):
        if not issparse(values):
            values = np.where(values == code, np.nan, values)
        elif code == 0 or (values.data == code).any():
            raise FileProblem(
                f"View {name!r} is sparse, so its {code:g} cannot become a gap. Save it dense."
            )
    return replace(view, table=replace(view.table, values=values))


def _refuse_other_lengths(views: Mapping[str, FileView], files: Mapping[str, str]) -> None:
    """Refuse files that are matched by position, but do not list the same samples."""
    if all(view.ids is not None for view in views.values()):
        return
    lengths = {files[name]: view.table.values.shape[0] for name, view in views.items()}
    indexes = [view.ids for view in views.values() if view.ids is not None]
    if len(set(lengths.values())) > 1 or not all(index.equals(indexes[0]) for index in indexes):
        counts = ", ".join(f"{file} has {length}" for file, length in lengths.items())
        raise ValueError(
            "A file without ids is matched by position, so all must list the same samples in the "
            f"same order: {counts}. Give them ids, or write a row of NA for a missing view."
        )
