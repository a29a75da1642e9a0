"""What is done for a new site after its views are mended. It differs by the kind of target."""

import warnings
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from mvda._types import Array
from mvda.shift._features import SharedFeatures
from mvda.shift._given_labels import Labels
from mvda.shift._refit import Rows, can_refit, held_out_at, refitted
from mvda.shift._study import Study, evidence_of

#: Committees are refitted from this many labels on.
_REFIT_LABELS = 20
#: One on old and new rows together is tried if the labels are this share of the old rows.
_POOLED_SHARE = 0.1
#: One on the new rows alone needs this many of them in every view.
_VIEW_LABELS = 5


@dataclass
class SiteCandidate:
    """A model whose committee could serve the site."""

    model: Any
    #: Its fused evidence for the sample; held out for the labelled rows, or NaN if it cannot be.
    evidence: Array
    note: str = ""


class Remedy:
    """The remedy for any kind of target: it mends the views, and takes no labels."""

    #: Whether features start from the signed square root of each column.
    roots: ClassVar[bool] = False

    def __init__(self, study: Study) -> None:
        self.study, self.model = study, study.model
        #: The mended committee's fused evidence for the sample.
        self.evidence = evidence_of(study.model, study.batch)

    @cached_property
    def features(self) -> SharedFeatures:
        return self.study.features(roots=self.roots)

    def class_mix(self) -> tuple[Array, bool] | None:
        """The estimated share of each class and whether it has changed; None without classes."""
        return None

    def self_trains(self) -> bool:
        """Whether the adapted model will lean on labels that it guessed for the batch."""
        return False

    def opinions(self) -> Array:
        """What is believed of each row's target, as coordinates of about unit length."""
        return self.evidence / (np.sqrt(np.sum(np.var(self.evidence, axis=0))) + 1e-12)

    def without_labels(self) -> Any:
        """The adapted model. This also completes the study's `site` and `notes`."""
        return self.model

    def with_labels(self) -> Any:
        """The same, from the study's labels too."""
        raise ValueError(
            f"adapt takes no labels for a {type(self.model).__name__}. Leave them out, or fit a "
            "model on both sites with sites=."
        )

    def refits(self, kept: Rows, labels: Labels, alone: bool) -> list[SiteCandidate]:
        """Committees fitted on the `kept` and the labelled rows, and on these `alone`.

        There are none unless the labels are many.
        """
        count, candidates = len(labels), []
        if count < _REFIT_LABELS or not can_refit(self.model):
            return []
        new = Rows.of(self.study.batch[labels.rows], labels.y)
        if count >= _POOLED_SHARE * len(kept.y):
            note = f"Refitted on {len(kept.y)} kept training samples and the {count} new ones."
            candidates.append(self.refit(kept.then(new), len(kept.y), labels, note))
        if alone and new.views.observed.sum(axis=0).min() >= _VIEW_LABELS:
            note = f"Refitted on the {count} labelled samples alone."
            candidates.append(self.refit(new, 0, labels, note))
        return candidates

    def refit(self, rows: Rows, start: int, labels: Labels, note: str) -> SiteCandidate:
        """A committee fitted on `rows`, among which the labelled ones begin at `start`."""
        model = refitted(self.model, rows, self.study.verbose)
        evidence = evidence_of(model, self.study.batch)
        positions = start + np.arange(len(labels))
        evidence[labels.rows] = held_out_at(model, positions, self.study.in_use)
        return SiteCandidate(model, evidence, note)

    def untouched(self, rows: Array) -> Array:
        """What the model predicted for these rows of the sample before it was adapted."""
        twin = copy(self.study.original)
        twin.verbose = False
        with warnings.catch_warnings():  # of wild cells, which may be the very drift to mend
            warnings.simplefilter("ignore", UserWarning)
            return twin.predict(self.study.sent[rows])


def scored(candidates: list[SiteCandidate], labels: Labels) -> Array:
    """Which of the labels every candidate has held-out evidence for."""
    return np.all([~np.isnan(c.evidence[labels.rows, 0]) for c in candidates], axis=0)
