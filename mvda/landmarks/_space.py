"""From `Views` to the landmark core: statistics, landmarks and features of each view."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array, issparse, vstack

from mvda._parameters import check_option, check_positive
from mvda._types import Array
from mvda.data import Table, Views, sum_blocks
from mvda.kernels import METRICS, STATIONARY, dense, median_distance, to_similarities
from mvda.landmarks._projection import LandmarkMap, Landmarks, PrecomputedLandmarks
from mvda.landmarks._reconstruction import column_blocks
from mvda.solvers import whitener
from mvda.statistics import Moments, Scaling, fit_scaling, signed_root


def stacked_tables(top: Table, bottom: Table) -> Table:
    """The rows of both, stored like the first."""
    if issparse(top.values):
        below = bottom.values if issparse(bottom.values) else np.nan_to_num(bottom.values)
        values = vstack([top.values, csr_array(below)], "csr")
    else:
        below = np.where(bottom.observed[:, None], dense(bottom.values), np.nan)
        values = np.vstack([top.values, below])
    return replace(top, values=values, observed=np.append(top.observed, bottom.observed))


def input_bytes(views: Views) -> float:
    """The memory that working on one row of the widest view takes."""
    return 24 * max(
        x.nnz / max(len(views), 1) if issparse(x) else x.shape[1]
        for x in map(views.__getitem__, views.names)
    )


def column_moments(
    views: Views, weights: Array | None = None, rooted: tuple[str, ...] = ()
) -> dict[str, Moments]:
    """One pass for the moments of every view; after a signed root for the `rooted` ones."""
    function = partial(_block_moments, rooted)
    return sum_blocks(function, views, weights, row_bytes=4 * input_bytes(views))


def _block_moments(
    rooted: tuple[str, ...], views: Views, weights: Array | None
) -> dict[str, Moments]:
    moments = {}
    for name in views.names:
        rows, values = views.observed_rows(name)
        values = signed_root(values) if name in rooted else values
        moments[name] = Moments.of(values, None if weights is None else weights[rows])
    return moments


def resolve_kernel(name: str, table: Table, kernel: str) -> str:
    """The kernel that a view gets. A precomputed kernel is used as it is, like a linear one."""
    check_option(f"The kernel of view {name!r}", kernel, (*METRICS, "rbf", "precomputed"))
    kernel = "gaussian" if kernel == "rbf" else kernel
    if table.kind == "kernel":
        return "linear"
    if table.kind == "features" and kernel == "precomputed":
        raise ValueError(f"Wrap view {name!r} in mvda.Precomputed(), so that it can be split.")
    if table.kind == "distance" and kernel not in (*STATIONARY, "precomputed"):
        raise ValueError(f"View {name!r} holds distances, which the {kernel} kernel cannot use.")
    return "gaussian" if kernel == "precomputed" else kernel


def kernel_scaling(table: Table, moments: Moments, kernel: str, scale: bool) -> Scaling:
    """The scaling of a view for a kernel. Sparse views and histograms are never standardised."""
    sparse = issparse(table.values)
    return fit_scaling(
        moments,
        standardise=scale and not sparse and kernel != "chi_squared",
        centre=kernel in STATIONARY,
        sparse=sparse,
        unit_length=kernel == "cosine",
        sources=table.sources if table.has_coded_categories else None,
    )


def make_landmarks(
    name: str, table: Table, metric: str, scaling: Scaling, are_samples: bool = True
) -> Landmarks | PrecomputedLandmarks:
    """Every row of `table` as a landmark."""
    if table.kind == "features":
        return Landmarks.of(name, metric, scaling, table.values, are_samples)
    if (table.anchors < 0).any():
        raise ValueError(
            f"Precomputed view {name!r} needs a column for each training sample: "
            "a square matrix, or a DataFrame whose columns are the ids."
        )
    return PrecomputedLandmarks(name, metric, table.anchors)


def make_map(
    name: str,
    table: Table,
    scaling: Scaling,
    kernel: str,
    bandwidth: float | None,
    whiten: bool,
    probes: Table,
    are_samples: bool = True,
) -> LandmarkMap:
    """The map to similarities with the rows of `table`.

    By default the bandwidth is their median distance to the rows of `probes`.
    """
    landmarks = make_landmarks(name, table, METRICS[kernel], scaling, are_samples)
    if bandwidth is None:
        bandwidth = median_distance(landmarks.compare(probes.values), landmarks.metric)
    check_positive(f"The bandwidth of view {name!r}", bandwidth)
    gram = to_similarities(landmarks.compare(table.values), kernel, bandwidth)
    if table.kind != "features":
        refuse_asymmetric(name, gram)
    white = whitener(gram) if whiten else None
    return LandmarkMap(landmarks, kernel, float(bandwidth), gram.mean(axis=0), white)


def refuse_asymmetric(name: str, gram: Array) -> None:
    """Refuse a precomputed view whose values among the landmarks are not symmetric."""
    if not np.allclose(gram, gram.T, 1e-3, 1e-5 * np.abs(gram).max()):
        raise ValueError(
            f"Precomputed view {name!r} is not symmetric: its rows and columns must be the same "
            "samples, in the same order."
        )


def widths_of(maps: Mapping[str, LandmarkMap]) -> Array:
    """The number of features of each view."""
    return np.array([landmark_map.width for landmark_map in maps.values()])


def observed_features(maps: Mapping[str, LandmarkMap], dtype: type, views: Views) -> Array:
    """The features of all views side by side; zero where a view is missing."""
    widths = widths_of(maps)
    features: Array = np.zeros((len(views), widths.sum()), dtype)
    for (name, landmark_map), block in zip(maps.items(), column_blocks(widths), strict=True):
        rows, values = views.observed_rows(name)
        if len(rows):
            features[rows, block] = landmark_map.features(values, dtype)
    return features
