"""The transformer from views to landmark features."""

from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mvda._stored import stored
from mvda._types import Array, PerSample, Seed, ViewsLike, ViewSpec
from mvda.base import ViewsEstimator
from mvda.data import Views, fetch, map_blocks, refuse_dask, sum_blocks
from mvda.kernels import block_rows, own_threads, row_blocks, run_threaded
from mvda.landmarks import (
    LandmarkMap,
    PairSums,
    Reconstruction,
    column_blocks,
    column_moments,
    observed_features,
    widths_of,
)
from mvda.multiview._maps import (
    MAX_FEATURE_BYTES,
    SINGLE_PRECISION_FROM,
    check_parameters,
    feature_bytes,
    fit_maps,
    gram_bytes,
    pair_sums,
    precision_of,
)
from mvda.targets.classes import class_codes


@stored("LandmarkProjection")
class LandmarkProjection(TransformerMixin, ViewsEstimator):
    """Describe each sample by its similarities to landmarks, in one array for all views.

    This puts any scikit-learn estimator on multi-view data. The features are centred, and those
    of a missing view are reconstructed from the other views.

    Parameters
    ----------
    n_landmarks : int, default=200
        The most landmarks for each view. They come from the samples that have it.
    kernel : str, or a list or dict by view, default="gaussian"
        "gaussian" (or "rbf"), "exponential", "laplacian", "chi_squared", "linear" or "cosine".
        A `Precomputed` kernel is used as it is.
    bandwidth : float, or a list or dict by view, optional
        By default the median distance within the view.
    selection : {"auto", "random", "stratified", "k-means++"}, default="auto"
        "auto" makes stand-ins, each from five samples. The others draw real samples, which the
        model then holds; so does "auto" for a precomputed view and the published reconstruction.
        "stratified" needs labels. "uniform" means "random".
    whiten : bool, default=True
        Whether to give Nyström features, whose inner products approximate the kernel.
    reconstruction : {"covariance", "published", "mean"}, default="covariance"
        "covariance" fills a missing block with its conditional mean. "published" is the
        least-squares fit of Zantedeschi, Emonet and Sebban (2018); its landmarks must be samples
        that have every view. "mean" leaves the block at its mean, zero.
    scale : bool, default=True
        Whether to standardise the columns of dense views, except under the chi-squared kernel.
        The indicators of a column of categories count as one column together.
    views : int, list of widths or dict of column lists, optional
        How to split X, if it is one table.
    random_state : int or RandomState, optional
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    view_names_ : list of str
    landmark_indices_ : dict
        For each view whose landmarks are real samples, their training rows.
    bandwidths_ : dict
    view_slices_ : dict
        For each view, its columns in the output.
    origin_ : array
        What to add to the features to undo their centring.

    Examples
    --------
    >>> from mvda.datasets import make_views
    >>> X, y = make_views(random_state=0)
    >>> LandmarkProjection(20, random_state=0).fit_transform(X.hide(0.3, random_state=0)).shape
    (300, 60)
    """

    _state = ("landmark_indices_", "maps_", "mean_", "reconstruction_")

    takes_dask = True

    def __init__(
        self,
        n_landmarks: int = 200,
        *,
        kernel: Any = "gaussian",
        bandwidth: Any = None,
        selection: str = "auto",
        whiten: bool = True,
        reconstruction: str = "covariance",
        scale: bool = True,
        views: ViewSpec = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.selection = selection
        self.whiten = whiten
        self.reconstruction = reconstruction
        self.scale = scale
        self.views = views
        self.random_state = random_state
        self.verbose = verbose

    @own_threads()
    def fit(self, X: ViewsLike, y: PerSample = None) -> Self:
        """Choose the landmarks, and learn how the views' features vary together."""
        views = self.fit_views(X)
        maps, self.landmark_indices_ = fit_maps(self, views, y, column_moments(views))
        self._fit_reconstruction(views, maps, pair_sums(views, maps, self._progress))
        return self

    def fit_transform(self, X: ViewsLike, y: PerSample = None) -> Array:
        """Fit, and return the features of the training samples."""
        views = self.fit_views(X)
        if views.is_lazy:
            return self.fit(X, y).transform(X)
        return self._with_ids(views, self._fit_features(views, y, precision_of(views)))

    def transform(self, X: ViewsLike) -> Array:
        """Features of shape (n_samples, n_features); lazy if X holds Dask arrays."""
        views = self.match_views(X)
        return self._with_ids(views, self._map_features(views, precision_of(views)))

    def fit_in_memory(self, X: ViewsLike, y: PerSample = None) -> Array:
        """`fit_transform` for a solver: always an array, in single precision if it is large.

        `y` are classes, if there are any. Each stand-in is made within one.
        """
        views = self.fit_views(X)
        refuse_dask(views, "fit_in_memory")
        check_parameters(self, views)
        n_cells = len(views) * len(views.names) * min(self.n_landmarks, len(views))
        if 4 * n_cells > MAX_FEATURE_BYTES:
            raise ValueError(
                f"The features of {len(views)} samples would pass the limit of "
                f"{MAX_FEATURE_BYTES >> 30} GiB. Lower n_landmarks, or use LandmarkClassifier or "
                "LandmarkRegressor, which work in row blocks."
            )
        single = len(views) >= SINGLE_PRECISION_FROM
        classes = None if y is None else class_codes(views, y)[1]
        return self._fit_features(views, y, np.float32 if single else np.float64, classes)

    def linear_outputs(self, X: ViewsLike, coef: Array) -> Array:
        """`transform(X) @ coef`, without holding the features of all samples at once."""
        return self._map_features(self.match_views(X), np.float64, coef)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The name of each feature: its view and its number there."""
        check_is_fitted(self)
        names = [f"{name}_{i}" for name, fitted in self.maps_.items() for i in range(fitted.width)]
        return np.array(names, object)

    @property
    def holds_samples(self) -> bool:
        """Whether the parameters ask for real samples as landmarks."""
        return self.selection != "auto" or self.reconstruction == "published"

    @property
    def bandwidths_(self) -> dict[str, float]:
        return {name: fitted.bandwidth for name, fitted in self.maps_.items()}

    @property
    def view_slices_(self) -> dict[str, slice]:
        return dict(zip(self.maps_, column_blocks(widths_of(self.maps_)), strict=True))

    @property
    def origin_(self) -> Array:
        return self.mean_ + np.concatenate([fitted.origin for fitted in self.maps_.values()])

    @own_threads()
    def _fit_features(self, views: Views, y: PerSample, dtype: type, classes: Any = None) -> Array:
        """Fit on views in memory, computing their features once for both uses."""
        maps, self.landmark_indices_ = fit_maps(self, views, y, column_moments(views), classes)
        row_bytes, observed = feature_bytes(views, maps), views.observed
        function = partial(observed_features, maps, dtype)
        features = map_blocks(function, views, row_bytes=2 * row_bytes, progress=self._progress)
        sums = sum_blocks(
            lambda block, x: PairSums.of(x, block.observed),
            views,
            features,
            row_bytes=gram_bytes(maps),
        )
        self._fit_reconstruction(views, maps, sums)
        blocks = row_blocks(len(views), block_rows(row_bytes))
        run_threaded(lambda rows: self._complete(features[rows], observed[rows]), blocks)
        return features

    def _map_features(self, views: Views, dtype: type, coef: Array | None = None) -> Array:
        """The features of matched views, or their products with `coef`, block by block."""
        function = partial(copy(self)._block_features, dtype, coef)  # lazy results outlive a refit
        row_bytes = feature_bytes(views, self.maps_)
        return map_blocks(function, views, row_bytes=row_bytes, progress=self._progress)

    def _block_features(self, dtype: type, coef: Array | None, views: Views) -> Array:
        features = observed_features(self.maps_, dtype, views)
        self._complete(features, views.observed)
        return features if coef is None else features @ coef

    def _complete(self, features: Array, observed: Array) -> None:
        """Centre the features and fill their missing blocks, in place."""
        features -= self.mean_.astype(features.dtype)
        if self.reconstruction_ is not None:
            self.reconstruction_.fill(features, observed)
        else:
            features *= np.repeat(observed, widths_of(self.maps_), axis=1)

    @property
    def _progress(self) -> str | None:
        return "Projecting" if self.verbose else None

    def _fit_reconstruction(
        self, views: Views, maps: dict[str, LandmarkMap], sums: PairSums
    ) -> None:
        widths = widths_of(maps)
        self.maps_, self.mean_ = maps, sums.mean(widths)
        self.reconstruction_: Reconstruction | None = None
        if self.reconstruction == "published":
            landmarks = fetch(views, self.landmark_indices_[views.names[0]])[0]
            own = observed_features(maps, np.float64, landmarks) - self.mean_ + self.origin_
            self.reconstruction_ = Reconstruction.from_landmarks(own, widths, self.origin_)
        elif self.reconstruction == "covariance" and len(maps) > 1:
            self.reconstruction_ = Reconstruction.from_covariance(sums.covariance(widths), widths)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "maps_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def projection_like(estimator: ViewsEstimator, **overrides: Any) -> LandmarkProjection:
    """An unfitted projection with those of an estimator's parameters that it also has."""
    known, given = LandmarkProjection().get_params(), estimator.get_params(deep=False)
    shared = {name: given[name] for name in known if name in given and name != "views"}
    return LandmarkProjection(**shared | overrides)
