"""A fitted Gaussian SVM as plain arrays, which any later scikit-learn can leave alone."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from sklearn.svm import SVC

from mvda._stored import stored
from mvda._types import Array
from mvda.landmarks import similarities


@stored("SupportVectors")
@dataclass
class SupportVectors:
    """One SVM for each pair of classes, in the layout that `SVC` documents."""

    vectors: Array
    #: How many of the vectors belong to each class.
    counts: Array
    dual_coef: Array
    intercept: Array
    gamma: float

    @classmethod
    def of(cls, svm: SVC) -> Self:
        """The arrays of a fitted `SVC` whose gamma is a number."""
        return cls(svm.support_vectors_, svm.n_support_, svm.dual_coef_, svm.intercept_, svm.gamma)

    def scores(self, rows: Array) -> Array:
        """What `SVC.decision_function` gives: each class's votes, with ties broken by margins."""
        kernel = similarities(rows, self.vectors, (2 * self.gamma) ** -0.5)
        margins = kernel @ self._pair_coef + self.intercept
        if len(self.counts) == 2:
            return margins[:, 0]
        first, second = np.eye(len(self.counts))[np.array(np.triu_indices(len(self.counts), 1))]
        votes, totals = (margins >= 0) @ first + (margins < 0) @ second, margins @ (first - second)
        return votes + totals / (3 * (np.abs(totals) + 1))

    @cached_property
    def _pair_coef(self) -> Array:
        """The coefficient of each vector in the SVM of each pair of classes."""
        members = np.split(np.arange(len(self.vectors)), np.cumsum(self.counts)[:-1])
        coef = np.zeros((len(self.vectors), len(self.intercept)))
        for pair, (i, j) in enumerate(combinations(range(len(self.counts)), 2)):
            coef[members[i], pair] = self.dual_coef[j - 1, members[i]]
            coef[members[j], pair] = self.dual_coef[i, members[j]]
        return coef
