import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mvda
from mvda._pipelines import first_step, fit_argument, last_step, steps_of, with_steps

X, y = np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 2
SCALER, LINEAR, NEAREST = StandardScaler(), LogisticRegression(), KNeighborsClassifier()
PIPELINE = make_pipeline("passthrough", SCALER, LINEAR)


def test_steps_are_found_through_wrappers():
    search = GridSearchCV(make_pipeline(CalibratedClassifierCV(PIPELINE)), {})
    assert steps_of(search) == [SCALER, LINEAR]
    assert first_step(search) is SCALER and last_step(search) is LINEAR
    assert steps_of(tuned := LogisticRegressionCV()) == [tuned]


def test_a_fitted_search_stands_for_its_best_estimator():
    search = GridSearchCV(PIPELINE, {}, cv=2).fit(X, y)
    assert last_step(search) is search.best_estimator_[-1]
    assert with_steps(search, lambda step: step) is search
    changed = with_steps(search, lambda step: NEAREST if step is last_step(search) else step)
    assert steps_of(changed) == [first_step(search), NEAREST]


@pytest.mark.parametrize(
    ("estimator", "name", "argument"),
    [
        (GridSearchCV(PIPELINE, {}, cv=2), "groups", None),
        (GridSearchCV(LINEAR, {}, cv=GroupKFold(2)), "groups", "groups"),
        (GridSearchCV(LINEAR, {}, cv=2), "sample_weight", "sample_weight"),
        (PIPELINE, "sample_weight", "logisticregression__sample_weight"),
        (make_pipeline(NEAREST), "sample_weight", None),
        (VotingClassifier([("a", LINEAR), ("b", "drop")]), "sample_weight", "sample_weight"),
        (StackingClassifier([("a", LINEAR)]), "sample_weight", "sample_weight"),
        (VotingClassifier([("a", LINEAR), ("b", NEAREST)]), "sample_weight", None),
    ],
)
def test_the_argument_is_one_that_fit_takes(estimator, name, argument):
    assert fit_argument(estimator, name) == argument
    if argument:
        estimator.fit(X, y, **{argument: 1 + np.arange(20) // 10})


@pytest.mark.parametrize("ids", [np.arange(100, 120), [f"p{i}" for i in range(20)]])
def test_a_pipeline_never_scores_labels_in_another_order_by_position(ids):
    table, labels = pd.DataFrame(X + 9 * y[:, None], ids), pd.Series(y, ids)
    plain = make_pipeline(mvda.LandmarkProjection(5), LogisticRegression())
    for model in (plain, GridSearchCV(plain, {}, cv=2)):
        assert model.fit(table, labels).score(table, labels) > 0.9
        with pytest.raises(ValueError, match=r"X\.align\(labels\)"):
            model.score(table, labels[::-1])
    own = make_pipeline(mvda.LandmarkProjection(5), mvda.LandmarkClassifier(experts=["linear"]))
    own.set_output(transform="pandas").fit(table, labels)
    assert own.score(table, labels[::-1]) > 0.9
