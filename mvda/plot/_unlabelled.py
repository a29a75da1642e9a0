"""Plots of clusters and factors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.manifold import TSNE
from sklearn.utils.validation import check_is_fitted

from mvda._extras import import_extra
from mvda._parameters import check_positive
from mvda._pipelines import last_step
from mvda._types import Array
from mvda.data import Views, per_sample, sample_rows
from mvda.drawing import BLUE, COLOURS, GREY, RED, axes, literal, name_rows, shortened
from mvda.messages import listed
from mvda.multiview import LandmarkClustering, LandmarkFactors, on_sphere

_MOST_POINTS = 2000
_MOST_CATEGORIES = 24
_MARKS = "o^s"


def sample_map(model: Any, color: Any = None, *, factors: Any = None, ax: Any = None) -> Any:
    """Draw the training samples of a `LandmarkClustering` or `LandmarkFactors` as points.

    Factors are drawn as they are. A clustering's coordinates are laid out by t-SNE, which keeps
    neighbours together but not the distances between groups. At most 2,000 samples are shown.

    Parameters
    ----------
    model : LandmarkClustering or LandmarkFactors
    color : one value for each training sample, optional
        Numbers or categories; a Series or dict is matched by id. Unknown values are grey. By
        default a clustering is coloured by cluster.
    factors : pair of names, optional
        The columns of `model.embedding_` to draw. By default the first two factors.
    ax : matplotlib axes, optional
    """
    model = _fitted(model, LandmarkClustering, LandmarkFactors)
    embedding, clustered = model.embedding_, isinstance(model, LandmarkClustering)
    if color is None and clustered:
        color = pd.Series(pd.Categorical(model.labels_), embedding.index, name="cluster")
    rows = np.random.default_rng(0).permutation(sample_rows(len(embedding), _MOST_POINTS, 0))
    values = None if color is None else values_by_sample(embedding.index, color).iloc[rows]
    if clustered and factors is None:
        points = _laid_out(on_sphere(embedding.to_numpy()[rows]))
    else:
        points = _two_columns(embedding, factors).iloc[rows]
    ax = axes(ax, 6, 4.5)
    style = {"s": np.clip(6000 / len(rows), 6, 30), "linewidths": 0, "rasterized": True}
    if values is None:
        ax.scatter(*points.to_numpy().T, color=BLUE, **style)
    else:
        _scatter_coloured(ax, points.to_numpy(), values, style)
    ax.set(xlabel=literal(points.columns[0]), ylabel=literal(points.columns[1]))
    return ax


def variance_explained(model: Any, *, ax: Any = None) -> Any:
    """Draw the share of each view's variance that each factor of a `LandmarkFactors` explains."""
    shares = 100 * _fitted(model, LandmarkFactors).explained_variance_ratio_
    ax = axes(ax, min(3 + 0.7 * shares.shape[1], 14), 1.6 + 0.25 * len(shares))
    top = shares.to_numpy().max() or 1
    _heat_map(ax, shares, "Variance explained, %", cmap="Blues", vmin=0, vmax=top)
    for (row, column), share in np.ndenumerate(shares.to_numpy()):
        if share >= 0.05:
            colour = "white" if share > 0.6 * top else "black"
            ax.text(column, row, f"{share:.1f}", ha="center", va="center", color=colour, size=8)
    return ax


def top_loadings(model: Any, factor: str = "factor1", *, top: int = 15, ax: Any = None) -> Any:
    """Draw the `top` columns that move most with a factor of a `LandmarkFactors`."""
    loadings = _with_columns(_fitted(model, LandmarkFactors).loadings_, top)
    _check_names(loadings, [factor])
    shown = loadings[factor].sort_values(key=np.abs, ascending=False, kind="stable")[:top]
    ax = axes(ax, 6, 1.2 + 0.25 * len(shown))
    ax.barh(np.arange(len(shown)), shown, color=np.where(shown > 0, RED, BLUE))
    ax.axvline(0, color="black", linewidth=0.8)
    name_rows(ax, _column_labels(shown.index))
    ax.set_xlabel(f"Loading on {factor}")
    return ax


def cluster_markers(model: Any, *, top: int = 3, ax: Any = None) -> Any:
    """Draw, for each cluster of a `LandmarkClustering`, the `top` columns that set it apart.

    A cell is the cluster's mean minus that of the other samples, in standard deviations.
    """
    markers = _with_columns(_fitted(model, LandmarkClustering).markers_, top)
    if markers.shape[1] == 1:
        raise ValueError("There is only one cluster, so no column marks it.")
    sizes = markers.abs().reset_index(drop=True)
    shown = markers.iloc[pd.unique(np.hstack([sizes[c].nlargest(top).index for c in sizes]))]
    ax = axes(ax, min(4 + 0.35 * shown.shape[1], 14), max(3.2, 1.4 + 0.22 * len(shown)))
    reach, shown = shown.abs().max(axis=None) or 1, shown.set_axis(_column_labels(shown.index))
    _heat_map(ax, shown, "Difference from the rest, SD", cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.set_xlabel("Cluster")
    return ax


def cluster_stability(model: Any, *, ax: Any = None) -> Any:
    """Draw the stability of each number of clusters that a `LandmarkClustering` tried."""
    model = _fitted(model, LandmarkClustering)
    ax, stability = axes(ax, 5, 3.5), model.stability_
    ax.plot(stability.index, stability, "o-", color=BLUE)
    if model.n_clusters_ in stability.index:
        ax.axvline(model.n_clusters_, color=GREY, linestyle=":")
    ax.set(xticks=stability.index, ylim=(min(0, stability.min()), 1.05))
    ax.set(xlabel="Number of clusters", ylabel="Agreement of halves (adjusted Rand)")
    return ax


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


def _fitted(model: Any, *kinds: type) -> Any:
    model = last_step(model)
    if not isinstance(model, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"This plots a {wanted}, not a {type(model).__name__}.")
    check_is_fitted(model)
    return model


def _check_names(frame: pd.DataFrame, names: list[Any]) -> None:
    if unknown := [name for name in names if name not in frame.columns]:
        raise ValueError(f"There is no {listed(unknown)}; choose among {listed(frame.columns)}.")


def _with_columns(table: pd.DataFrame, top: int) -> pd.DataFrame:
    check_positive("top", top, integer=True)
    if table.empty:
        raise ValueError("All views are precomputed, so there are no columns to show.")
    return table


def _column_labels(index: pd.Index) -> list[str]:
    return [f"{shortened(view, 12)}: {shortened(column, 22)}" for view, column in index]


def _two_columns(embedding: pd.DataFrame, names: Any) -> pd.DataFrame:
    """Two columns by name, or the first two. A single one is drawn against the row number."""
    if names is None:
        return embedding.iloc[:, :2].assign(sample=np.arange(len(embedding))).iloc[:, :2]
    if np.shape(names) != (2,):
        raise ValueError(f"factors must be two of the names {listed(embedding.columns)}.")
    _check_names(embedding, list(names))
    return embedding[list(names)]


def _laid_out(points: Array) -> pd.DataFrame:
    layout = TSNE(perplexity=min(30, (len(points) - 1) / 3), max_iter=400, random_state=0)
    return pd.DataFrame(layout.fit_transform(points), columns=["t-SNE 1", "t-SNE 2"])


def _scatter_coloured(ax: Any, points: Array, values: pd.Series, style: dict[str, Any]) -> None:
    title, unknown = literal("" if values.name is None else values.name), values.isna().to_numpy()
    if unknown.any():
        ax.scatter(*points[unknown].T, color="#dddddd", **style)
    if values.dtype.kind == "f":
        dots = ax.scatter(*points[~unknown].T, c=values[~unknown], **style)
        ax.figure.colorbar(dots, ax=ax, label=title)
        return
    common = values.value_counts().index[:_MOST_CATEGORIES].sort_values()
    if (rare := ~values.isin(common).to_numpy() & ~unknown).any():
        ax.scatter(*points[rare].T, color="#bbbbbb", marker="P", **style)
    # Points of one mark are drawn together in random order, so that no category hides another.
    marks, shades = np.divmod(pd.Index(list(common)).get_indexer(list(values)), len(COLOURS))
    for mark in np.unique(marks[marks >= 0]):
        colours = np.array(COLOURS)[shades[marks == mark]]
        ax.scatter(*points[marks == mark].T, c=colours, marker=_MARKS[mark], **style)
    line = import_extra("matplotlib.lines", "plot").Line2D
    keys = [(_MARKS[i // len(COLOURS)], COLOURS[i % len(COLOURS)]) for i in range(len(common))]
    labels = [literal(shortened(name, 18)) for name in common]
    if rare.any():
        keys, labels = [*keys, ("P", "#bbbbbb")], [*labels, "others"]
    handles = [line([], [], marker=mark, color=colour, linestyle="") for mark, colour in keys]
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(keys) // 15}
    ax.legend(handles, labels, title=title, frameon=False, fontsize=8, handletextpad=0, **place)


def _heat_map(ax: Any, table: pd.DataFrame, label: str, **colours: Any) -> None:
    ax.figure.colorbar(ax.imshow(table, aspect="auto", **colours), ax=ax, label=label)
    name_rows(ax, table.index)
    names = [literal(shortened(name, 16)) for name in table.columns]
    slant = {"rotation": 40, "ha": "right"} if max(map(len, names)) * len(names) > 30 else {}
    ax.set_xticks(np.arange(len(names)), names, **slant)
