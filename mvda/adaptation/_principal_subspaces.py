"""Principal subspaces of two domains: their alignment, and the geodesic between them.

Rows are centred, and a basis has orthonormal columns.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import svdvals

from mvda._types import Array
from mvda.solvers import top_eigenpairs

#: The range in which the number of components is chosen.
_FEWEST, _MOST = 20, 64
_DISAGREEMENT = 0.99


def principal_directions(X: Array, rank: int) -> Array:
    """The top `rank` directions of the rows, or as many as they span."""
    if len(X) >= X.shape[1]:
        basis = top_eigenpairs(X.T @ X, rank, floor=1e-13)[1]
    else:
        values, vectors = top_eigenpairs(X @ X.T, rank, floor=1e-10)
        basis = X.T @ (vectors / np.sqrt(values))
    return basis * np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(basis.shape[1])])


def domain_bases(source: Array, target: Array, n_components: int | str) -> tuple[Array, Array]:
    """Both domains' principal directions, equally many.

    "auto" stops at the first number from 20 to 64 at which the subspaces disagree. Among fewer, two
    close eigenvalues that swap places would be enough to stop it.
    """
    wanted = _MOST if isinstance(n_components, str) else n_components
    bases = [principal_directions(rows, wanted) for rows in (source, target)]
    ranks = [basis.shape[1] for basis in bases]
    rank = min(ranks)
    if rank == 0 or (rank < wanted and n_components != "auto"):
        domain, rows = ("source", source) if ranks[0] == rank else ("target", target)
        raise ValueError(
            f"n_components={n_components!r} is too many components: the {domain}, with "
            f"{len(rows)} sample(s) and {rows.shape[1]} feature(s), varies in {rank} direction(s). "
            "Ask for fewer, or give more samples."
        )
    if n_components == "auto" and rank > _FEWEST:
        joint = principal_directions(np.vstack([source, target]), rank)
        apart = (d for d in range(_FEWEST, rank) if disagreement(bases, joint, d) >= _DISAGREEMENT)
        rank = next(apart, rank)
    return bases[0][:, :rank], bases[1][:, :rank]


def disagreement(bases: list[Array], joint: Array, rank: int) -> float:
    """The mean sine of the widest angle between each domain's subspace and that of both.

    This is the subspace disagreement measure of Gong, Shi, Sha and Grauman (2012).
    """
    cosines = [svdvals(basis[:, :rank].T @ joint[:, :rank]).min() for basis in bases]
    return float(np.sqrt(np.maximum(1 - np.square(cosines), 0)).mean())


def aligned_basis(
    source: Array, target: Array, source_basis: Array, target_basis: Array, rescale: bool
) -> Array:
    """B_S B_Sᵀ B_T, which takes the source to the coordinates of the target's subspace.

    That shrinks the source. `rescale` gives it the target's total variance again.
    """
    aligned = source_basis @ (source_basis.T @ target_basis)
    if not rescale:
        return aligned
    before, after = (np.mean((source @ basis) ** 2) for basis in (source_basis, aligned))
    if after <= 1e-20 * before:  # orthogonal subspaces leave only rounding errors to enlarge
        return aligned
    return aligned * np.sqrt(np.mean((target @ target_basis) ** 2) / after)


def joint_subspaces(rows: Array, n_source: int, rank: int) -> list[Array]:
    """Three maps of the stacked domains to few dimensions, which make different mistakes.

    They are the geodesic flow kernel of 2/3 `rank` directions, the top `rank` principal directions,
    and 5/3 as many with their variances partly evened out. The rows need not be centred. If all
    are the source's, it stands for the target too.
    """
    centred = rows - rows.mean(axis=0)
    span = principal_directions(centred, 4 * rank)
    if span.shape[1] == 0:
        raise ValueError("All samples are the same, so there is nothing to learn from.")
    reduced, most = centred @ span, -(-5 * rank // 3)
    target = reduced[n_source:] if n_source < len(rows) else reduced
    flow = flow_kernel_root(reduced[:n_source], target, -(-2 * rank // 3))
    return [span @ flow, span[:, :rank], span[:, :most] / np.sqrt(reduced[:, :most].std(axis=0))]


def flow_kernel_root(first: Array, second: Array, rank: int) -> Array:
    """`Geodesic.kernel_root` between two sets of uncentred rows, of at most that `rank`."""
    bases = [principal_directions(rows - rows.mean(axis=0), rank) for rows in (first, second)]
    rank = min(basis.shape[1] for basis in bases)
    return Geodesic.between(bases[0][:, :rank], bases[1][:, :rank]).kernel_root()


@dataclass
class Geodesic:
    """The shortest path between two subspaces: Φ(t) = start cos tθ + away sin tθ."""

    #: The principal vectors of the first subspace, and the direction in which each one turns.
    start: Array
    away: Array
    angles: Array

    @classmethod
    def between(cls, first: Array, second: Array) -> Self:
        left, cosines, right = np.linalg.svd(first.T @ second)
        start = first @ left
        away = second @ right.T - start * cosines
        sines = np.linalg.norm(away, axis=0)
        sines[sines < 1e-10] = 0
        return cls(start, away / np.where(sines > 0, sines, np.inf), np.arctan2(sines, cosines))

    def at(self, t: float) -> Array:
        """A basis of the subspace at `t`, from 0 to 1."""
        return self.start * np.cos(t * self.angles) + self.away * np.sin(t * self.angles)

    def steps(self, count: int) -> Array:
        """Bases at even steps, side by side, scaled so that inner products are averaged."""
        return np.hstack([self.at(t) for t in np.linspace(0, 1, count)]) / np.sqrt(count)

    def kernel_root(self) -> Array:
        """R with R Rᵀ = ∫ Φ(t) Φ(t)ᵀ dt.

        For each angle the integral has the eigenvalues (1 ± sin θ / θ) / 2, and its
        eigenvectors are the path's midpoint and its direction there.
        """
        ratio, half = np.sinc(self.angles / np.pi), self.angles / 2
        heading = self.away * np.cos(half) - self.start * np.sin(half)
        return np.hstack([self.at(0.5) * np.sqrt(1 + ratio), heading * np.sqrt(1 - ratio)]) / 2**0.5
