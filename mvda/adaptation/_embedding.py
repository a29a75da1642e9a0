"""Class scores that are linear in the similarities to landmarks in several subspaces."""

from dataclasses import dataclass
from typing import Self

from mvda._stored import stored
from mvda._types import Array
from mvda.landmarks import median_bandwidth, on_sphere, similarities, sphere_height


@stored("Embedding")
@dataclass
class Embedding:
    """A subspace, and landmarks in it."""

    basis: Array
    height: float
    landmarks: Array
    bandwidth: float

    @classmethod
    def of(cls, rows: Array, basis: Array, chosen: Array) -> Self:
        """The embedding whose landmarks are the rows at the positions `chosen`."""
        height = sphere_height(projected := rows @ basis)
        points = on_sphere(projected, height)
        return cls(basis, height, points[chosen], median_bandwidth(points))

    def points(self, rows: Array) -> Array:
        """The rows in the subspace, at unit length."""
        return on_sphere(rows @ self.basis, self.height)

    def features(self, points: Array) -> Array:
        """The similarities of `points` to the landmarks."""
        return similarities(points, self.landmarks, self.bandwidth)


@stored("EmbeddedClassifier")
@dataclass
class EmbeddedClassifier:
    """A linear model on the features of each embedding. Their scores add up."""

    #: For `on_sphere`, which comes before the embeddings.
    height: float
    embeddings: list[Embedding]
    coefs: list[Array]
    intercept: Array

    def scores(self, rows: Array) -> Array:
        """The score of each class, for rows that are centred and scaled."""
        rows, pairs = on_sphere(rows, self.height), zip(self.embeddings, self.coefs, strict=True)
        return sum((e.features(e.points(rows)) @ coef for e, coef in pairs), self.intercept)
