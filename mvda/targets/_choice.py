"""Which kind of target an estimator predicts."""

from typing import Any

from sklearn.base import ClusterMixin

from mvda._pipelines import last_step
from mvda.targets._kind import TargetKind
from mvda.targets.classes import Classes
from mvda.targets.numbers import Numbers
from mvda.targets.survival import Survival

#: The kinds that other libraries' estimators predict. The first that suits one is taken.
_FOREIGN_KINDS: tuple[type[TargetKind], ...] = (Classes, Survival, Numbers)


def kind_of(estimator: Any) -> type[TargetKind]:
    """Return the `target_kind` that the estimator names, or else the kind that suits it."""
    last = last_step(estimator)
    if not hasattr(estimator, "predict"):
        raise ValueError(f"{estimator!r} cannot predict. Pass a classifier or a regressor.")
    if isinstance(last, ClusterMixin):
        raise ValueError(
            f"{type(last).__name__} learns no target, so there is nothing to score it on. Pass a "
            "classifier, a regressor or a survival model. To compare clusters with known classes, "
            "use sklearn.metrics.adjusted_rand_score."
        )
    if hasattr(last, "target_kind"):
        return last.target_kind
    for kind in _FOREIGN_KINDS:
        if kind.suits(estimator):
            return kind
    raise ValueError(
        f"{type(last).__name__} does not say what it predicts. Derive it from scikit-learn's "
        "ClassifierMixin or RegressorMixin, or give it the method predict_survival."
    )
