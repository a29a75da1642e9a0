"""Plain classifiers to compare with."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from mvda._types import Array
from mvda.statistics import splitter
from mvda.targets._baselines import forest_baseline, linear_baseline
from mvda.targets.classes._metrics import log_loss


def _log_likelihood(model: Any, X: Array, y: Array) -> float:
    """A scorer that passes over the classes that a training fold lacks."""
    known = np.isin(y, model.classes_)
    return -log_loss(np.searchsorted(model.classes_, y[known]), model.predict_proba(X)[known])


def class_baselines(grouped: bool, seed: int) -> dict[str, tuple[str, Any]]:
    """A tuned logistic regression and a random forest, each with its description."""
    logistic = GridSearchCV(
        LogisticRegression(max_iter=300),
        {"C": np.logspace(-4, 1, 6)},
        scoring=_log_likelihood,
        cv=splitter(3, seed, stratified=True, grouped=grouped),
    )
    return {
        "linear": ("a tuned logistic regression", linear_baseline(logistic)),
        "forest": ("a random forest", forest_baseline(RandomForestClassifier(random_state=seed))),
    }
