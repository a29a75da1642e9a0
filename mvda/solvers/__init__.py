"""Optimisation problems on plain arrays. The estimators are their public face."""

from mvda.solvers._cholesky import invert_cholesky
from mvda.solvers._kernel_ridge import RidgeFit, exact_ridge, kernel_spread, landmark_ridge
from mvda.solvers._ridge import RegressionSums, RidgePath
from mvda.solvers._spectra import top_eigenpairs, whitener

__all__ = [
    "RegressionSums",
    "RidgeFit",
    "RidgePath",
    "exact_ridge",
    "invert_cholesky",
    "kernel_spread",
    "landmark_ridge",
    "top_eigenpairs",
    "whitener",
]
