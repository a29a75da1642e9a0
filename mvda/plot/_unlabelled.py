"""Plots of clusters and factors."""

from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from mvda._parameters import check_positive
from mvda._pipelines import last_step
from mvda.drawing import loading_bars, marker_grid, stability_curve, variance_grid
from mvda.multiview import LandmarkClustering, LandmarkFactors, check_names, draw_samples


def sample_map(model: Any, color: Any = None, *, factors: Any = None, ax: Any = None) -> Any:
    """Draw the training samples of a `LandmarkClustering` or `LandmarkFactors` as points.

    Factors are drawn as they are. A clustering's coordinates are laid out by t-SNE, which keeps
    neighbours together but not the distances between groups. At most 2,000 samples are shown.
    It needs the model that you fitted: a saved one does not keep its samples' places.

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
    return draw_samples(_fitted(model, LandmarkClustering, LandmarkFactors), color, factors, ax)


def variance_explained(model: Any, *, ax: Any = None) -> Any:
    """Draw the share of each view's variance that each factor of a `LandmarkFactors` explains."""
    return variance_grid(_fitted(model, LandmarkFactors).explained_variance_ratio_, ax)


def top_loadings(model: Any, factor: str = "factor1", *, top: int = 15, ax: Any = None) -> Any:
    """Draw the `top` columns that move most with a factor of a `LandmarkFactors`."""
    loadings = _with_columns(_fitted(model, LandmarkFactors).loadings_, top)
    check_names(loadings, [factor])
    return loading_bars(loadings[factor], top, ax)


def cluster_markers(model: Any, *, top: int = 3, ax: Any = None) -> Any:
    """Draw, for each cluster of a `LandmarkClustering`, the `top` columns that set it apart.

    A cell is the cluster's mean minus that of the other samples, in standard deviations.
    """
    markers = _with_columns(_fitted(model, LandmarkClustering).markers_, top)
    if markers.shape[1] == 1:
        raise ValueError("There is only one cluster, so no column marks it.")
    if markers.isna().all(axis=None):
        raise ValueError("Markers need two clusters of five or more samples.")
    return marker_grid(markers, top, ax)


def cluster_stability(model: Any, *, ax: Any = None) -> Any:
    """Draw the stability of each number of clusters that a `LandmarkClustering` tried."""
    model = _fitted(model, LandmarkClustering)
    return stability_curve(model.stability_, model.n_clusters_, ax)


def _fitted(model: Any, *kinds: type) -> Any:
    model = last_step(model)
    if not isinstance(model, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"This plots a {wanted}, not a {type(model).__name__}.")
    check_is_fitted(model)
    return model


def _with_columns(table: pd.DataFrame, top: int) -> pd.DataFrame:
    check_positive("top", top, integer=True)
    if table.empty:
        raise ValueError("All views are precomputed, so there are no columns to show.")
    return table
