"""What an adapted model keeps of its site, beyond column maps and a class mix."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from mvda._stored import stored
from mvda._types import Array, ViewsLike, ViewSpec
from mvda.data import Schema, Views, patterns
from mvda.learner import Member
from mvda.shift._discriminant import Discriminant
from mvda.shift._features import SiteFeatures, side_by_side
from mvda.shift._members import MixedCalibration, SiteExpert
from mvda.shift._panel import with_model_columns
from mvda.targets import LinearCalibration


@stored("LinearTerm")
@dataclass
class LinearTerm:
    """features @ coef + intercept, with a feature that a row lacks at its mean of 0."""

    coef: Array
    intercept: Array

    def evidence(self, features: Array) -> Array:
        return np.nan_to_num(features) @ self.coef + self.intercept

    def coefficients(self, seen: Array) -> tuple[Array, Array]:
        """The slopes, by (feature, output), and the intercepts, given the features `seen`."""
        return self.coef[seen], self.intercept


@stored("Validation")
@dataclass
class Validation:
    """How a model does on the labels of its new site, each held out in turn."""

    #: "accuracy", "RMSE" or "concordance".
    metric: str
    n_labels: int
    before: float
    after: float


@stored("Site")
@dataclass
class Site:
    """evidence = the committee's evidence @ `mixing` + a `linear` model's, on `features`."""

    mixing: Array | None = None
    features: dict[str, SiteFeatures] = field(default_factory=dict)
    linear: Discriminant | LinearTerm | None = None
    #: By view, the columns that the site need not send. If None, it sends just those of training.
    optional_columns: dict[str, list[str]] | None = None
    validation: Validation | None = None

    def completed(self, X: ViewsLike, schema: Schema, spec: ViewSpec) -> ViewsLike:
        """The site's data, with the model's columns."""
        if self.optional_columns is None:
            return X
        return with_model_columns(X, schema, spec, self.optional_columns)[0]

    def evidence(self, views: Views, own: Callable[[Views], Array]) -> Array:
        """The fused evidence for corrected views, given how the committee computes its `own`."""
        evidence = own(views) if self.mixing is None else own(views) @ self.mixing
        if self.linear is None:
            return evidence
        return evidence + self.linear.evidence(side_by_side(self.features, views))

    def members(
        self, views: Views, members: list[Member], weights: Array
    ) -> tuple[list[Member], Array]:
        """The same evidence as a weighted sum over members, given the committee's.

        The linear model becomes a member for each set of views that some row has.
        """
        if self.mixing is not None:
            members = [
                replace(member, calibration=MixedCalibration(member.calibration, self.mixing))
                for member in members
            ]
        if self.linear is None:
            return members, weights
        names, widths = list(self.features), [own.width for own in self.features.values()]
        added, columns = [], [weights]
        for has, rows in patterns(views.observed):
            seen = has[[views.names.index(name) for name in names]]
            maps = {name: self.features[name] for name in compress(names, seen)}
            coef, intercept = self.linear.coefficients(np.repeat(seen, widths))
            expert = SiteExpert(list(compress(views.names, has)), maps, coef)
            added.append(Member(expert, LinearCalibration(np.ones(len(intercept)), intercept), 0.0))
            columns.append(np.isin(np.arange(len(views)), rows)[:, None])
        return [*members, *added], np.hstack(columns)
