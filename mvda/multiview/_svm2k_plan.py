"""Which space and which solver SVM-2K takes for a problem of a given size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mvda._parameters import check_option, check_positive
from mvda._types import Array
from mvda.messages import Note, Option
from mvda.multiview._maps import MAX_FEATURE_BYTES, MAX_FEATURES, SINGLE_PRECISION_FROM

_AUTO_KERNEL_BYTES = 2**30
_AUTO_LANDMARKS = 500
#: In the units of `_cvxpy_seconds`.
_AUTO_CVXPY, _MAX_CVXPY = 1, 300


@dataclass
class Plan:
    """The landmarks for each view (None for full kernels), the precision and the solver."""

    n_landmarks: int | None
    dtype: type
    solver: str


def make_plan(observed: Array, n_outputs: int, n_landmarks: Any, solver: str) -> Plan:
    """The plan for a problem, with "auto" resolved. One that would not fit is refused."""
    check_option("solver", solver, ("auto", "cvxpy", "native"))
    (n_samples, n_views), counts = observed.shape, observed.sum(axis=0)
    if isinstance(n_landmarks, str):
        check_option("n_landmarks, if not a number or None,", n_landmarks, ("auto",))
        fit = 8 * n_samples * counts.sum() <= _AUTO_KERNEL_BYTES
        room = min(MAX_FEATURES, MAX_FEATURE_BYTES // (4 * n_samples)) // n_views
        n_landmarks = None if fit else max(1, min(_AUTO_LANDMARKS, room))
    elif n_landmarks is not None:
        check_positive("n_landmarks", n_landmarks, integer=True)
    widths = counts if n_landmarks is None else np.minimum(counts, n_landmarks)
    single = n_landmarks is not None and n_samples >= SINGLE_PRECISION_FROM
    if (4 if single else 8) * n_samples * widths.sum() > MAX_FEATURE_BYTES:
        raise ValueError(
            Note(
                "With {given}, {n_samples} samples would pass the limit of {limit} GiB. Use fewer "
                "landmarks, or {other}.",
                given=Option("n_landmarks", n_landmarks),
                n_samples=n_samples,
                limit=MAX_FEATURE_BYTES >> 30,
                other=Option("n_landmarks", "auto"),
            )
        )
    if n_landmarks is not None and widths.sum() > MAX_FEATURES:
        raise ValueError(
            f"n_landmarks={n_landmarks} passes the limit of {MAX_FEATURES} in all views. "
            f"Set it to at most {MAX_FEATURES // n_views}, or to None for the full kernels."
        )
    seconds = n_outputs * _cvxpy_seconds(n_samples, widths)
    if solver == "cvxpy" and seconds > _MAX_CVXPY:
        raise ValueError(
            Note(
                "{n_samples} samples of {n_views} views are too many for cvxpy. "
                "Use {option}, which reaches the same optimum.",
                n_samples=n_samples,
                n_views=n_views,
                option=Option("solver", "native"),
            )
        )
    if solver == "auto":
        solver = "cvxpy" if seconds <= _AUTO_CVXPY else "native"
    return Plan(n_landmarks, np.float32 if single else np.float64, solver)


def _cvxpy_seconds(n_samples: int, widths: Array) -> float:
    """A rough estimate of the time that cvxpy takes for one class, on one core."""
    cells = n_samples * widths.sum() * len(widths) ** 2
    return 0.02 + cells * (1.2e-6 + 8e-10 * widths.sum())
