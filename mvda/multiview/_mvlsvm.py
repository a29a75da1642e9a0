"""The multi-view landmark SVM."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mvda._parameters import check_positive
from mvda._stored import stored
from mvda._types import Array, PerSample, Seed, ViewsLike, ViewSpec
from mvda.base import ViewsClassifier, one_against_rest
from mvda.kernels import own_threads
from mvda.messages import Note, warn
from mvda.multiview._projection import projection_like
from mvda.multiview._squared_hinge import squared_hinge


@stored("MVLSVM")
class MVLSVM(ViewsClassifier):
    """A linear SVM on the similarities to landmarks in every view.

    After Zantedeschi, Emonet and Sebban (2018). With μ(x) the features of `LandmarkProjection`,
    it minimises, for each class against the rest,

        ½|θ|² + C Σ max(0, 1 - y (θ·μ(x) + b))²

    Parameters
    ----------
    n_landmarks : int, default=200
    C : float, default=1.0
        The cost of margin errors.
    kernel, bandwidth, selection, whiten, reconstruction, scale
        As in `LandmarkProjection`. `whiten=False, reconstruction="published"` is the paper's form.
    class_weight : dict or "balanced", optional
    tol : float, default=1e-4
        Newton's method stops once a step lowers the objective by less than this share.
    max_iter : int, default=100
    views, random_state, verbose
        As in `LandmarkProjection`.

    Attributes
    ----------
    classes_ : array
    projection_ : LandmarkProjection
    coef_ : array of shape (n_classes, n_features), or (1, n_features) for two classes
    intercept_ : array
    n_iter_ : int

    Examples
    --------
    >>> from mvda.datasets import load_digit_views
    >>> X, y = load_digit_views()
    >>> X = X.hide(0.3, random_state=0)
    >>> MVLSVM(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    _state = ("projection_", "coef_", "intercept_", "n_iter_")

    def __init__(
        self,
        n_landmarks: int = 200,
        C: float = 1.0,
        *,
        kernel: Any = "gaussian",
        bandwidth: Any = None,
        selection: str = "auto",
        whiten: bool = True,
        reconstruction: str = "covariance",
        scale: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        views: ViewSpec = None,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.C = C
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.selection = selection
        self.whiten = whiten
        self.reconstruction = reconstruction
        self.scale = scale
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.views = views
        self.random_state = random_state
        self.verbose = verbose

    @own_threads()
    def fit(self, X: ViewsLike, y: PerSample, sample_weight: PerSample = None) -> Self:
        """Fit on samples that may lack views."""
        check_positive("C", self.C)
        check_positive("tol", self.tol)
        check_positive("max_iter", self.max_iter, integer=True)
        views = self.fit_views(X)
        codes, weights = self.fit_labels(views, y, sample_weight, self.class_weight)
        weights = np.ones(len(views)) if weights is None else weights
        if len(kept := np.flatnonzero(weights)) < len(views):
            views, codes, weights = views[kept], codes[kept], weights[kept]
        projection = projection_like(self)
        features = projection.fit_in_memory(views, codes)
        projection.landmark_indices_ = {
            name: kept[rows] for name, rows in projection.landmark_indices_.items()
        }
        signs = one_against_rest(codes, len(self.classes_))
        solution = squared_hinge(
            features,
            signs,
            self.C * weights,
            tol=self.tol,
            max_iter=self.max_iter,
            verbose=self.verbose,
        )
        if not solution.converged:
            message = f"MVLSVM stopped short after max_iter={self.max_iter} steps. Raise it."
            warn(Note.of(message), ConvergenceWarning)
        self.projection_ = projection
        self.coef_, self.intercept_ = solution.coef, solution.intercept
        self.n_iter_ = solution.n_iter
        return self

    @property
    def holds_samples(self) -> bool:
        """Whether the parameters ask for real samples as landmarks."""
        return projection_like(self).holds_samples

    def decision_function(self, X: ViewsLike) -> Array:
        """Scores of shape (n_samples, n_classes), or (n_samples,) for two classes."""
        views = self.match_views(X)
        scores = self.projection_.linear_outputs(views, self.coef_.T) + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores
