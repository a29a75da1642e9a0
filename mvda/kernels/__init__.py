"""Kernels between rows and landmarks, computed in row blocks on all allowed threads."""

from mvda.kernels._functions import chi_squared, cosine, exponential, gaussian, laplacian, linear

__all__ = ["chi_squared", "cosine", "exponential", "gaussian", "laplacian", "linear"]
