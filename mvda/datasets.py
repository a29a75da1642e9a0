"""Multi-view data that needs no download."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.utils import check_random_state

from mvda._parameters import check_positive
from mvda._types import Array, Seed
from mvda.data import Views

__all__ = ["load_digit_views", "make_views"]


def load_digit_views() -> tuple[Views, Array]:
    """Four descriptors of scikit-learn's 1,797 handwritten digits, and the digits.

    The images are from Alpaydin and Kaynak's set in the UCI repository.

    | view | columns | what it measures |
    |---|---|---|
    | `profiles` | 16 | the ink in each row and column |
    | `fourier` | 24 | the magnitudes of the low spatial frequencies |
    | `gradients` | 32 | a histogram of edge directions in each quarter |
    | `outline` | 32 | how far the ink lies from each of the four sides |

    Examples
    --------
    >>> X, y = load_digit_views()
    >>> X.names
    ('profiles', 'fourier', 'gradients', 'outline')
    """
    digits = load_digits()
    images = digits.images / 16
    views = {
        "profiles": np.hstack([images.sum(axis=1), images.sum(axis=2)]),
        "fourier": np.abs(np.fft.rfft2(images))[:, [0, 1, 2, 3, -2, -1], :4].reshape(-1, 24),
        "gradients": _edge_histograms(images),
        "outline": np.hstack([_depth(np.rot90(images, turns, (1, 2))) for turns in range(4)]),
    }
    frames = {name: pd.DataFrame(x).add_prefix(f"{name}_") for name, x in views.items()}
    return Views(frames), digits.target


def _edge_histograms(images: Array) -> Array:
    down, across = np.gradient(images, axis=(1, 2))
    direction = np.round(np.arctan2(down, across) / (np.pi / 4)) % 8
    votes = np.hypot(down, across)[..., None] * (direction[..., None] == np.arange(8))
    return votes.reshape(-1, 2, 4, 2, 4, 8).sum(axis=(2, 4)).reshape(-1, 32)


def _depth(images: Array) -> Array:
    """For each column, how far light from the top gets through the ink."""
    return np.cumprod(1 - images, axis=1).sum(axis=1)


def make_views(
    n_samples: int = 300,
    n_features: Sequence[int] = (10, 10, 10),
    *,
    n_classes: int = 3,
    n_latent: int = 4,
    class_sep: float = 2.0,
    noise: float = 0.5,
    return_latent: bool = False,
    random_state: Seed = None,
) -> tuple:
    """Views that are noisy linear images of the same latent factors.

    Each class is a standard normal cloud of factors around its own centre.

    Parameters
    ----------
    n_samples : int, default=300
    n_features : sequence of int, default=(10, 10, 10)
        The width of each view. They are named `view0`, `view1` and so on.
    n_classes : int, default=3
    n_latent : int, default=4
    class_sep : float, default=2.0
        The standard deviation of the class centres.
    noise : float, default=0.5
        The standard deviation of the noise in each column.
    return_latent : bool, default=False
    random_state : int or RandomState, optional

    Returns
    -------
    X : Views
    y : array of shape (n_samples,)
    latent : array of shape (n_samples, n_latent), if `return_latent`
    """
    for name, count in {
        "n_samples": n_samples,
        "n_classes": n_classes,
        "n_latent": n_latent,
    }.items():
        check_positive(name, count, integer=True)
    rng = check_random_state(random_state)
    centres = rng.normal(0, class_sep, (n_classes, n_latent))
    loadings = [rng.normal(0, n_latent**-0.5, (n_latent, width)) for width in n_features]
    y = rng.permutation(np.arange(n_samples) % n_classes)
    latent = centres[y] + rng.normal(size=(n_samples, n_latent))
    X = Views([latent @ W + rng.normal(0, noise, (n_samples, W.shape[1])) for W in loadings])
    return (X, y, latent) if return_latent else (X, y)
