"""What a GEO series matrix says about its samples."""

import csv

import pandas as pd

GEO_BEGIN, GEO_END = "!series_matrix_table_begin", "!series_matrix_table_end"


def geo_samples(text: str, sep: str, ids: list[str]) -> pd.DataFrame:
    """The `!Sample_` lines as a table: first the characteristics, and then GEO's own fields.

    A characteristic, `name: value`, is the column `name`. If the two channels of an array differ
    in it, it is the columns `name:ch1` and `name:ch2`. A field whose name a characteristic has
    taken is `Sample_name`.
    """
    lines = [line for line in text.replace("\r", "\n").split("\n") if line.startswith("!Sample_")]
    traits: dict[str, dict[str, dict[str, str]]] = {}  # by name, channel and id
    fields: dict[str, dict[str, str]] = {}
    for title, *cells in csv.reader(lines, delimiter=sep):
        for id_, cell in zip(ids, cells, strict=False):
            name, colon, value = map(str.strip, cell.partition(":"))
            if colon and title.startswith("!Sample_characteristics"):
                values = traits.setdefault(name, {}).setdefault(title.rpartition("_")[2], {})
                values[id_] = "; ".join(dict.fromkeys(filter(None, [values.get(id_), value])))
            elif cell:
                fields.setdefault(title.removeprefix("!Sample_"), {}).setdefault(id_, cell)
    columns = {}
    for name, channels in traits.items():
        first, *others = channels.values()
        if all(values == first for values in others):
            columns[name] = first
        else:
            columns |= {f"{name}:{channel}": values for channel, values in channels.items()}
    columns |= {"Sample_" * (name in traits) + name: values for name, values in fields.items()}
    return pd.DataFrame(columns, index=ids, dtype=object).fillna("")
