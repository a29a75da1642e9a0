"""A DataFrame as the cells of a page's table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

DASH = "–"


def laid_out(frame: pd.DataFrame, formats: str | Mapping[Any, str], shaded: bool) -> dict[str, Any]:
    """The headings and rows of a table as text, with each cell's shade from 0 to 1."""
    if isinstance(formats, str):
        formats = dict.fromkeys(frame.columns, formats)
    columns = [
        [_cell(value, formats.get(name, ".3g")) for value in values]
        for name, values in frame.items()
    ]
    shades = np.zeros(frame.shape)
    if shaded:
        shades = frame.div(frame.sum(axis=1), axis=0).fillna(0).to_numpy(float)
    return {
        "index_names": ["" if name is None else str(name) for name in frame.index.names],
        "headings": [str(name) for name in frame.columns],
        "numeric": [all(map(_starts_as_number, column)) for column in columns],
        "rows": [
            {
                "labels": label if frame.index.nlevels > 1 else [label],
                "cells": [(column[i], shades[i, j]) for j, column in enumerate(columns)],
            }
            for i, label in enumerate(frame.index)
        ],
    }


def _cell(value: Any, form: str) -> str:
    if pd.isna(value) is True:
        return DASH
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return format(value, form) if isinstance(value, float | np.floating) else str(value)


def _starts_as_number(text: str) -> bool:
    """Whether a cell is aligned as a number: `0.81 (0.75 to 0.86)` is, and so is an empty one."""
    return text[:1] in f"0123456789+-{DASH}"
