import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mvda.inspection._refitting import fitted_clone

GROUPS = np.arange(48) % 8
X, y = np.random.default_rng(0).normal(size=(48, 2)), GROUPS % 2
SEEN = []


class Spy(DummyClassifier):
    def fit(self, X, y, sample_weight=None, groups=None, sites=None):
        SEEN.append((groups, sites))
        return super().fit(X, y)


def search(estimator, cv=2):
    return GridSearchCV(estimator, {}, cv=cv, error_score="raise")


PIPELINE = make_pipeline(StandardScaler(), Spy())
WRAPPED = [
    PIPELINE,
    search(Spy()),
    search(PIPELINE),
    make_pipeline(StandardScaler(), search(Spy())),
]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("estimator", [Spy(), *WRAPPED, CalibratedClassifierCV(Spy(), cv=2)])
def test_every_inner_fit_gets_whole_groups_and_their_sites(estimator, routing):
    SEEN.clear()
    with config_context(enable_metadata_routing=routing):
        fitted_clone(estimator, X, y, {"groups": GROUPS, "sites": GROUPS // 4})
    assert SEEN
    for groups, sites in SEEN:
        assert set(np.unique(groups, return_counts=True)[1]) == {6}
        assert np.array_equal(sites, groups // 4)


def test_arguments_by_step_still_work_beside_groups():
    fitted_clone(PIPELINE, X, y, {"groups": GROUPS, "spy__sample_weight": np.ones(48)})
    assert np.array_equal(SEEN[-1][0], GROUPS)


@pytest.mark.parametrize(
    ("estimator", "others", "text"),
    [
        (FrozenEstimator(Spy().fit(X, y)), {}, "frozen Spy"),
        (search(Spy(), ShuffleSplit(2)), {}, "ignore the groups"),
        (search(Spy()), {"sample_weight": np.ones(48)}, "metadata routing"),
    ],
)
def test_groups_that_cannot_be_followed_are_warned_of(estimator, others, text):
    with pytest.warns(UserWarning, match=text):
        fitted_clone(estimator, X, y, {"groups": GROUPS} | others)
