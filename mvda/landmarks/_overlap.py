"""How alike two domains look from a landmark, at several scales."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from mvda._types import Array
from mvda.kernels import block_rows, compare, decay_moments, row_blocks, squared_norms, threaded

#: How much the rounding error of a distance may be magnified before double precision is used.
_MOST_GAIN = 1000


def overlap(
    candidates: ArrayLike, source: ArrayLike, target: ArrayLike, scales: ArrayLike
) -> Array:
    """The overlap of two domains' Gaussian similarities to each candidate, at each scale.

    With μ and σ² the mean and population variance of k(c, ·) over a domain,

        overlap = exp( -(μ_S - μ_T)² / 2(σ_S² + σ_T²) )

    after Aljundi, Emonet, Muselet and Sebban (2015). The kernel is computed in single precision.

    Parameters
    ----------
    candidates, source, target : dense arrays with the same columns
    scales : positive bandwidths

    Returns
    -------
    array of shape (n_candidates, n_scales), between 0 and 1

    Examples
    --------
    >>> source = [[0.0], [1.0], [2.0]]
    >>> overlap([[1.0]], source, source, scales=[1.0])
    array([[1.]])
    """
    arrays = [check_array(x, dtype=[np.float64, np.float32]) for x in (candidates, source, target)]
    if len(widths := {x.shape[1] for x in arrays}) > 1:
        raise ValueError(f"candidates, source and target differ in width: {sorted(widths)}.")
    bandwidths = np.atleast_1d(np.asarray(scales, float))
    if bandwidths.ndim != 1 or not ((bandwidths > 0) & (bandwidths < np.inf)).all():
        raise ValueError("scales must be a list of positive numbers.")
    return domain_overlap(arrays[0], arrays[1], arrays[2], bandwidths)


def domain_overlap(
    candidates: Array, source: Array, target: Array, scales: Array, own_rows: Array | None = None
) -> Array:
    """`overlap`, unchecked. `own_rows` leaves each candidate out of its own statistics.

    It gives the candidates' positions in the source and target, stacked in that order.
    """
    origin = source.mean(axis=0, dtype=np.float64)
    unit = max(np.abs(source - origin).max(), np.abs(target - origin).max()) or 1.0
    moved = [(x - origin) / unit for x in (candidates, source, target)]
    rates = 0.5 * (unit / scales) ** 2
    # A distance is only as exact as the norms it comes from, which outliers make large.
    largest = max(squared_norms(x).max() for x in moved)
    typical = min(np.median(squared_norms(x - x[0])) for x in moved[1:])
    single = largest * rates.max() < _MOST_GAIN and largest < _MOST_GAIN * typical
    points, *domains = (x.astype(np.float32 if single else np.float64) for x in moved)
    norms = [squared_norms(domain) for domain in domains]

    def block(rows: slice) -> Array:
        distances = [
            compare(points[rows], domain, "squared_euclidean", domain_norms)
            for domain, domain_norms in zip(domains, norms, strict=True)
        ]
        means = [values[:, :: 1 + values.shape[1] // 256].mean(axis=1) for values in distances]
        counts = [np.full((len(means[0]), 1), len(domain)) for domain in domains]
        if own_rows is not None:
            for start, values, count in zip((0, len(source)), distances, counts, strict=True):
                own = own_rows[rows] - start
                inside = np.flatnonzero((own >= 0) & (own < values.shape[1]))
                values[inside, own[inside]] = np.maximum(*means)[inside]  # adds zero to both sums
                count[inside] = max(values.shape[1] - 1, 1)
        return _overlap(distances, counts, np.maximum(*means), rates)

    size = max(32, block_rows(points.itemsize * (len(source) + len(target)), 2**22))
    return np.concatenate(list(threaded(block, row_blocks(len(points), size))))


def _overlap(distances: list[Array], counts: list[Array], typical: Array, rates: Array) -> Array:
    """The overlap at each rate, from some candidates' squared distances to both domains.

    It does not change when k is scaled or shifted, which single precision needs. Measuring from
    the nearest row keeps k from underflowing, and subtracting its value at a typical distance
    keeps the variance from cancelling.
    """
    nearest = np.minimum(*(values.min(axis=1) for values in distances))
    reach = np.maximum(typical - nearest, 0)[:, None].astype(float)
    if nearest.dtype == np.float64:
        distances = [(values - nearest[:, None]).astype(np.float32) for values in distances]
        nearest = np.zeros(len(nearest), np.float32)
    # Below this rate k is linear in the distance, so the overlap is at its limit.
    rates = np.minimum(np.maximum(rates, 2e-4 / np.where(reach > 0, reach, np.inf)), 1e30)
    pilots = np.exp(-rates * reach)
    (mean_s, square_s), (mean_t, square_t) = (
        decay_moments(values, nearest, rates, pilots) / count
        for values, count in zip(distances, counts, strict=True)
    )
    variance = square_s - mean_s**2 + square_t - mean_t**2
    return np.exp(-((mean_s - mean_t) ** 2) / (2 * np.maximum(variance, 1e-30)))
