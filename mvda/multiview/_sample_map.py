"""The map of the training samples of a clustering or of a set of factors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE

from mvda._types import Array
from mvda.data import Views, per_sample, sample_rows
from mvda.drawing import sample_points
from mvda.messages import listed
from mvda.multiview._sample_space import on_sphere

_MOST_POINTS = 2000


def draw_samples(model: Any, color: Any = None, factors: Any = None, ax: Any = None) -> Any:
    """Draw the map that `mvda.plot.sample_map` describes."""
    embedding, clustered = model.embedding_, hasattr(model, "labels_")
    if color is None and clustered:
        color = pd.Series(pd.Categorical(model.labels_), embedding.index, name="cluster")
    rows = np.random.default_rng(0).permutation(sample_rows(len(embedding), _MOST_POINTS, 0))
    values = None if color is None else values_by_sample(embedding.index, color).iloc[rows]
    if clustered and factors is None:
        return sample_points(_laid_out(on_sphere(embedding.to_numpy()[rows])), values, ax)
    return sample_points(_two_columns(embedding, factors).iloc[rows], values, ax)


def values_by_sample(ids: pd.Index, color: Any) -> pd.Series:
    """`color` in the order of `ids`, with NaN where it is unknown; categorical unless it measures.

    Whole numbers with few distinct values are taken as codes.
    """
    if np.ndim(color) != 1 and not isinstance(color, Mapping):
        raise ValueError("color must be one value for each training sample.")
    values, numbered = pd.Series(color), ids.equals(pd.RangeIndex(len(ids)))
    by_id = isinstance(color, Mapping) or (isinstance(color, pd.Series) and not numbered)
    if by_id and not values.index.equals(ids) and ids.isin(values.index).any():
        values = values.reindex(ids)
    else:
        positions = np.arange(len(values))
        keyed = pd.Series(positions, values.index) if hasattr(color, "keys") else positions
        values = values.iloc[per_sample(Views.from_tables({}, ids, not numbered), keyed, "color")]
    if values.dtype.kind in "iuf" and (values.nunique() > 10 or (values.dropna() % 1).any()):
        return values.astype(float)
    return values.astype("category").cat.remove_unused_categories()


def check_names(frame: pd.DataFrame, names: list[Any]) -> None:
    """Refuse names that are not columns of the frame."""
    if unknown := [name for name in names if name not in frame.columns]:
        raise ValueError(f"There is no {listed(unknown)}; choose among {listed(frame.columns)}.")


def _two_columns(embedding: pd.DataFrame, names: Any) -> pd.DataFrame:
    """Two columns by name, or the first two. A single one is drawn against the row number."""
    if names is None:
        return embedding.iloc[:, :2].assign(sample=np.arange(len(embedding))).iloc[:, :2]
    if np.shape(names) != (2,):
        raise ValueError(f"factors must be two of the names {listed(embedding.columns)}.")
    check_names(embedding, list(names))
    return embedding[list(names)]


def _laid_out(points: Array) -> pd.DataFrame:
    layout = TSNE(perplexity=min(30, (len(points) - 1) / 3), max_iter=400, random_state=0)
    return pd.DataFrame(layout.fit_transform(points), columns=["t-SNE 1", "t-SNE 2"])
