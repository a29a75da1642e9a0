"""Several views of the same samples: the container, its validation, and passes over its rows."""

from mvda.data._categories import decoded, decoded_table, encoded, restored
from mvda.data._coding import Coding, as_floats, mostly_distinct, mostly_numbers, text_columns
from mvda.data._counts import looks_like_counts, with_count_columns
from mvda.data._join import join, unlinked
from mvda.data._labels import (
    as_numbers,
    group_codes,
    in_same_chunks,
    per_sample,
    refuse_other_order,
    sample_weights,
    site_values,
)
from mvda.data._leaks import warn_of_leaks
from mvda.data._partial_labels import known_labels
from mvda.data._passes import fetch, map_blocks, sum_blocks
from mvda.data._patterns import patterns, rows_with, view_pattern
from mvda.data._sample import (
    draw_rows,
    draw_sample,
    id_order,
    ranks_within,
    refuse_empty_views,
    sample_rows,
)
from mvda.data._schema import (
    OtherColumns,
    Schema,
    ViewSchema,
    as_views,
    conform,
    is_one_table,
    schema_of,
)
from mvda.data._spellings import respellings, warn_of_near_labels
from mvda.data._table import Precomputed, Table, as_names, as_table, float_type, is_dask, scanned
from mvda.data._views import (
    LacksLabels,
    Views,
    refuse_dask,
    refuse_empty_samples,
    refuse_unlabelled,
    with_kinds,
)

__all__ = [
    "Coding",
    "LacksLabels",
    "OtherColumns",
    "Precomputed",
    "Schema",
    "Table",
    "ViewSchema",
    "Views",
    "as_floats",
    "as_names",
    "as_numbers",
    "as_table",
    "as_views",
    "conform",
    "decoded",
    "decoded_table",
    "draw_rows",
    "draw_sample",
    "encoded",
    "fetch",
    "float_type",
    "group_codes",
    "id_order",
    "in_same_chunks",
    "is_dask",
    "is_one_table",
    "join",
    "known_labels",
    "looks_like_counts",
    "map_blocks",
    "mostly_distinct",
    "mostly_numbers",
    "patterns",
    "per_sample",
    "ranks_within",
    "refuse_dask",
    "refuse_empty_samples",
    "refuse_empty_views",
    "refuse_other_order",
    "refuse_unlabelled",
    "respellings",
    "restored",
    "rows_with",
    "sample_rows",
    "sample_weights",
    "scanned",
    "schema_of",
    "site_values",
    "sum_blocks",
    "text_columns",
    "unlinked",
    "view_pattern",
    "warn_of_leaks",
    "warn_of_near_labels",
    "with_count_columns",
    "with_kinds",
]
