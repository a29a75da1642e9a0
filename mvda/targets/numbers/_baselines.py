"""Plain regressors to compare with."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV

from mvda.statistics import splitter
from mvda.targets._baselines import forest_baseline, linear_baseline

#: Spectra need almost no ridge, and tens of thousands of columns a large one.
_RIDGES = np.logspace(-6, 6, 13)


def number_baselines(width: int, grouped: bool, seed: int) -> dict[str, tuple[str, Any]]:
    """A tuned ridge regression and a random forest, each with its description."""
    ridge = RidgeCV(_RIDGES)
    if grouped:  # leaving one sample out would let its group speak for it
        scoring, folds = "neg_mean_squared_error", splitter(3, None, stratified=False, grouped=True)
        ridge = GridSearchCV(Ridge(), {"alpha": _RIDGES}, scoring=scoring, cv=folds)
    # The usual third of the columns for each split would take hours on wide views.
    tried = int(max(np.sqrt(width), min(width / 3, 100)))
    forest = RandomForestRegressor(max_features=tried, min_samples_leaf=3, random_state=seed)
    return {
        "linear": ("a tuned ridge regression", linear_baseline(ridge)),
        "forest": ("a random forest", forest_baseline(forest)),
    }
