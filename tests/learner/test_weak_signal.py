import warnings

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import mvda


def cohort(seed, effect):
    rng, y = np.random.default_rng(seed), np.arange(3300) % 2
    return rng.normal(size=(3300, 10)) + effect * np.outer(y, np.arange(10) == 0), y


def gain(model, X, y):
    return np.log(2) - log_loss(y[300:], model.fit(X[:300], y[:300]).predict_proba(X[300:]))


def test_one_weak_marker_teaches_as_much_as_it_does_a_logistic_regression():
    models = mvda.LandmarkClassifier(random_state=0), LogisticRegression()
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = np.mean([[gain(m, *cohort(s, 0.5)) for m in models] for s in range(5)], 0)
    assert ours > theirs > 0


def test_noise_is_announced_and_stays_near_the_prior():
    with pytest.warns(UserWarning, match="learnt next to nothing"):
        assert gain(mvda.LandmarkClassifier(random_state=0), *cohort(1, 0)) > -0.005
