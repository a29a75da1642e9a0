"""The pages of a clustering and of a set of factors."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from mvda.drawing import Page, loading_bars, marker_grid, stability_curve, variance_grid
from mvda.messages import listed
from mvda.multiview._sample_map import draw_samples, values_by_sample

_FIRM = 0.8
_STABLE = 0.6
#: A factor acts in a view if it explains this share of it.
_ACTIVE = 0.01
_MOST_CATEGORIES = 30


def clusters_page(model: Any, color: Any = None) -> Page:
    """The page of a fitted `LandmarkClustering`: its clusters, their stability and their markers.

    `color`, a value for each training sample, adds a map, and for categories a table by cluster.
    """
    check_is_fitted(model)
    count, stability = model.n_clusters_, model.stability_
    page, firm = _new_page("Clusters", model, color), model.confidence_ >= _FIRM
    if count == 1:
        page.warning("No clusters were found. All samples are in one group.")
    else:
        own = stability.get(count, stability.iloc[0])
        page.headline(
            [
                ("Clusters", str(count), "chosen by stability" if len(stability) > 1 else "as set"),
                ("Stability", f"{own:.2f}", "agreement of separate halves; 1 is perfect"),
                ("Firmly placed", f"{firm.mean():.0%}", f"with a confidence of {_FIRM} or more"),
            ]
        )
        if own < _STABLE:
            page.warning("These clusters are unstable: other samples would give other clusters.")
    if len(noise := model.view_weights_.index[model.view_weights_ == 0]):
        page.warning(f"Left out, as agreeing with no other view: {listed(noise, 20)}.")
    page.section("Samples")
    _add_map(
        page, model, None, "Neighbours lie together. The distances between groups mean little."
    )
    if color is not None:
        _add_map(page, model, color, "The same map, recoloured.")
    by_cluster = pd.Series(model.confidence_).groupby(model.labels_)
    sizes = by_cluster.agg(samples="size", confidence="mean").rename_axis("cluster")
    page.table(sizes, "Each cluster's size and mean confidence.", formats=".2f")
    if color is not None:
        values = values_by_sample(model, color)
        if values.dtype.kind != "f" and 0 < values.nunique() <= _MOST_CATEGORIES:
            names = {"rownames": ["cluster"], "colnames": [""]}
            counts = pd.crosstab(model.labels_, values.array, **names)
            page.table(counts, "Samples by cluster and colour.", shaded=True)
    if len(stability) > 1:
        page.section("Number of clusters")
        caption = "A long cloud is also cut stably, so clusters also need a gap between them."
        page.figure(partial(stability_curve, stability, count), caption)
    if model.markers_.notna().any(axis=None):
        top = int(np.clip(24 // count, 1, 5))
        page.section("Markers").figure(
            partial(marker_grid, model.markers_, top),
            "The columns that differ most. The clusters were made from them, so this is a "
            "description and not a test.",
            size=(max(4.8, 3 + 0.25 * count), 1.4 + 0.2 * top * count),
        )
    return page


def factors_page(model: Any, color: Any = None, stability: pd.Series | None = None) -> Page:
    """The page of a fitted `LandmarkFactors`: the variance explained, a map, and top loadings.

    `color`, a value for each training sample, colours the map. `stability` is from the model's
    method of that name.
    """
    check_is_fitted(model)
    shares = model.explained_variance_ratio_
    n_views = (shares >= _ACTIVE).sum(axis=1)
    page = _new_page("Factors", model, color).headline(
        [
            ("Factors", str(len(shares)), "chosen" if model.n_components == "auto" else "as set"),
            ("Shared", str((n_views > 1).sum()), f"explain {_ACTIVE:.0%} of several views"),
            ("Private", str((n_views == 1).sum()), f"explain {_ACTIVE:.0%} of one view only"),
        ]
    )
    if not n_views.any():
        page.warning(f"No factor explains {_ACTIVE:.0%} of any view.")
    page.section("Variance explained").figure(
        partial(variance_grid, shares),
        "The share of each view's standardised columns that each factor explains.",
        size=(4.6, 1.8 + 0.2 * len(shares)),
    )
    page.table(shares.sum().to_frame("explained"), "By all factors together.", formats=".1%")
    _add_firmness(page.section("How firm the factors are"), model, stability)
    caption = "The two strongest factors. A sample with fewer views lies nearer zero."
    _add_map(page.section("Samples"), model, color, caption)
    if len(model.loadings_):
        page.section("Loadings").text(
            "How many standard deviations a column moves for one of the factor. A factor's sign "
            "is arbitrary."
        )
        for factor in shares.index:
            draw = partial(loading_bars, model.loadings_[factor], 10)
            page.figure(draw, f"The top columns of {factor}.", size=(4.6, 3))
    return page


def _add_firmness(page: Page, model: Any, stability: pd.Series | None) -> None:
    """Add each factor's determinacy (Grice 2001), and its stability if that was measured."""
    names = model.explained_variance_ratio_.index
    precision = np.eye(len(names))
    for view, directions in model.directions_.items():
        precision += directions.T @ (directions / model.noise_[view][:, None])
    determinacy = np.sqrt(np.maximum(1 - np.diag(np.linalg.inv(precision)), 0))
    table = pd.DataFrame({"determinacy": determinacy}, names)
    caption = "Determinacy is the correlation of a complete sample's estimated and true scores. "
    if stability is None:
        caption += (
            "It does not say whether other samples would give the same factors. For that, pass "
            "stability=model.stability(X)."
        )
    else:
        table["stability"] = stability
        caption += f"Stability is the agreement of separate halves; above {_FIRM} is firm."
        if len(loose := names[table["stability"] < _STABLE]):
            page.warning(f"Other samples would not give these factors: {listed(loose, 200)}.")
    page.table(table, caption, formats=".2f")


def _add_map(page: Page, model: Any, color: Any, caption: str) -> None:
    """Add the map of the samples. A loaded model has none, and refuses to colour it."""
    if color is not None or hasattr(model, "embedding_"):
        page.figure(partial(draw_samples, model, color, None), caption)
    else:
        page.text("A saved model does not keep its samples' places, so there is no map of them.")


def _new_page(title: str, model: Any, color: Any) -> Page:
    sites = "" if model.sites_ is None else "; each site's mean is removed"
    subtitle = f"views {listed(model.view_names_, 10)}{sites}"
    if not hasattr(model, "embedding_"):
        return Page(title, f"A saved model; {subtitle}").discloses()
    shown = "each sample's place on a map" + ("" if color is None else ", and its colour")
    return Page(title, f"{len(model.embedding_):,} samples; {subtitle}").discloses(values=shown)
