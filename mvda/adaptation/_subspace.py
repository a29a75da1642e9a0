"""Adapters that are linear maps, made from the principal subspaces of both domains."""

import numpy as np

from mvda._parameters import check_option, check_positive
from mvda._stored import stored
from mvda._types import Array, ViewSpec
from mvda.adaptation._base import FeatureAdapter
from mvda.adaptation._columns import DOMAINS
from mvda.adaptation._domains import Domains
from mvda.adaptation._principal_subspaces import Geodesic, aligned_basis, domain_bases


class SubspaceAdapter(FeatureAdapter):
    """Centres each domain and multiplies it by a matrix, which `_maps` makes."""

    _state: tuple[str, ...] = ("maps_", "columns_", "n_components_", "angles_")

    def _fit_maps(self, domains: Domains) -> None:
        rows = []
        for domain in DOMAINS:
            drawn = domains.draw(domain, domains.columns.most_rows)
            roots = np.sqrt(domains.relative_weights(domain, drawn))
            rows.append(domains.rows(domain, drawn) * roots[:, None])
        bases = domain_bases(rows[0], rows[1], self.n_components)
        self.maps_ = dict(zip(DOMAINS, self._maps(rows, bases), strict=True))
        self.n_components_, self.angles_ = bases[0].shape[1], Geodesic.between(*bases).angles

    def _maps(self, rows: list[Array], bases: tuple[Array, Array]) -> tuple[Array, Array]:
        """The matrices of the source and the target, from their rows and principal directions."""
        raise NotImplementedError


@stored("SubspaceProjection")
class SubspaceProjection(SubspaceAdapter):
    """Project both centred domains on the principal directions of one.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
    onto : {"target", "source"}, default="target"
    scale, views, verbose
        As in `SubspaceAlignment`, whose attributes it has too.

    Examples
    --------
    >>> X, X_new = np.random.default_rng(0).normal(size=(2, 50, 6))
    >>> SubspaceProjection(2, onto="source").fit(X, X_target=X_new).transform(X_new).shape
    (50, 2)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        onto: str = "target",
        scale: bool = False,
        views: ViewSpec = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.onto = onto
        self.scale = scale
        self.views = views
        self.verbose = verbose

    def _maps(self, rows: list[Array], bases: tuple[Array, Array]) -> tuple[Array, Array]:
        check_option("onto", self.onto, DOMAINS)
        basis = bases[DOMAINS.index(self.onto)]
        return basis, basis


@stored("SubspaceAlignment")
class SubspaceAlignment(SubspaceAdapter):
    """Turn the source's principal subspace towards the target's.

    After Fernando, Habrard, Sebban and Tuytelaars (2013). With B_S and B_T the principal directions
    of the centred domains, the source goes to X B_S B_Sᵀ B_T and the target to X B_T.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" takes the first number from 20 to 64 at which the two subspaces disagree, or all
        directions if there are fewer.
    rescale : bool, default=True
        Whether to give the aligned source the target's total variance. False is the paper's form.
    scale : bool, default=False
        Whether to standardise the columns of each domain, which suits columns in different units.
        Several views are always given equal total variance.
    views : int, list of widths or dict of column lists, optional
        How to split X and X_target, if they are single tables.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    n_components_ : int
    angles_ : array of shape (n_components_,)
        The principal angles between the subspaces, in radians, from the smallest.
    maps_ : dict
        For "source" and "target", the matrix that multiplies its centred, scaled rows.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 6))
    >>> adapter = SubspaceAlignment(2).fit(X, X_target=3 * X + 10)
    >>> np.allclose(adapter.transform(X, domain="source"), adapter.transform(3 * X + 10))
    True
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        rescale: bool = True,
        scale: bool = False,
        views: ViewSpec = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.rescale = rescale
        self.scale = scale
        self.views = views
        self.verbose = verbose

    def _maps(self, rows: list[Array], bases: tuple[Array, Array]) -> tuple[Array, Array]:
        check_option("rescale", self.rescale, (True, False))
        return aligned_basis(rows[0], rows[1], *bases, self.rescale), bases[1]


@stored("GeodesicFlowSubspaces")
class GeodesicFlowSubspaces(SubspaceAdapter):
    """Project on subspaces along the shortest path from the source's to the target's.

    After Gopalan, Li and Chellappa (2011). There are `n_steps` times `n_components` features.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
    n_steps : int, default=10
        The number of subspaces, both ends included.
    scale, views, verbose
        As in `SubspaceAlignment`, whose attributes it has too.

    Examples
    --------
    >>> X, X_new = np.random.default_rng(0).normal(size=(2, 50, 6))
    >>> GeodesicFlowSubspaces(2, n_steps=5).fit(X, X_target=X_new).transform(X_new).shape
    (50, 10)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        n_steps: int = 10,
        scale: bool = False,
        views: ViewSpec = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_steps = n_steps
        self.scale = scale
        self.views = views
        self.verbose = verbose

    def _maps(self, rows: list[Array], bases: tuple[Array, Array]) -> tuple[Array, Array]:
        check_positive("n_steps", self.n_steps, integer=True)
        if self.n_steps < 2:
            raise ValueError("n_steps must be at least 2: the source's subspace and the target's.")
        steps = Geodesic.between(*bases).steps(self.n_steps)
        return steps, steps


@stored("GeodesicFlowKernel")
class GeodesicFlowKernel(SubspaceAdapter):
    """Features whose inner products average over all subspaces between source and target.

    After Gong, Shi, Sha and Grauman (2012). There are twice `n_components` features.

    Parameters
    ----------
    n_components, scale, views, verbose
        As in `SubspaceAlignment`, whose attributes it has too.

    Examples
    --------
    >>> X, X_new = np.random.default_rng(0).normal(size=(2, 50, 6))
    >>> GeodesicFlowKernel(2).fit(X, X_target=X_new).transform(X_new).shape
    (50, 4)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        scale: bool = False,
        views: ViewSpec = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.views = views
        self.verbose = verbose

    def _maps(self, rows: list[Array], bases: tuple[Array, Array]) -> tuple[Array, Array]:
        root = Geodesic.between(*bases).kernel_root()
        return root, root
