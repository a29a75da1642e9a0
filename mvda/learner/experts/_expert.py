"""What the learner needs to know about a kind of expert."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from mvda._types import Array
from mvda.data import Views
from mvda.learner._training import Training


class Expert(ABC):
    """A regression on the coded targets, fitted on the samples that have all its views."""

    @property
    @abstractmethod
    def view_names(self) -> list[str]:
        """The views that it needs."""

    @abstractmethod
    def outputs(self, views: Views, rows: Array, shared: dict[Any, Any]) -> Array:
        """Its predictions minus the mean of its training targets, for rows that have its views.

        In `shared`, experts may leave work for later ones on the same block of `views`.
        """

    @abstractmethod
    def contributions(self, views: Views, direction: Array) -> dict[str, Array]:
        """Divide direction · (outputs - baseline) among the columns, for rows with its views.

        `direction` has a row for each sample. Returns for each view an array of the shape of its
        values, or a vector for a view that is credited as a whole.
        """

    @property
    @abstractmethod
    def baseline(self) -> Array:
        """The outputs for a typical sample, from which contributions are measured."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Its entries in `experts_`, with at least its "kind"."""

    @property
    @abstractmethod
    def row_bytes(self) -> int:
        """About the memory that `outputs` needs for a row."""


class Candidate(NamedTuple):
    """A fitted expert, the rows of the sample that have its views, and their held-out outputs."""

    expert: Expert
    rows: Array
    outputs: Array


class Kind(Protocol):
    def fit_all(self, training: Training, rivals: Sequence[Candidate]) -> list[Candidate]:
        """Experts for single views and sets of views; only those that add to the `rivals`."""
