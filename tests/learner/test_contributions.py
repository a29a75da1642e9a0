"""The parts of an explanation are scaled to their total, so they need independent answers."""

from itertools import permutations

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

import mvda
from mvda.learner import _contributions

RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=(300, 4))
SIGNAL = VALUES @ [1.5, -1, 0.6, 0] + 0.3 * VALUES[:, 0] ** 2 + RNG.normal(0, 0.7, 300)
CLASSES = np.digitize(SIGNAL, [-0.6, 1])
NEW, MEAN = VALUES[:40], VALUES.mean(axis=0)


def fitted(model, y, expert):
    return model(experts=[expert], views=[2, 2], random_state=0).fit(VALUES, y)


def log_odds(model):
    def of_last_class(rows):
        logs = model.predict_log_proba(rows)
        return logs[:, -1] - np.logaddexp.reduce(logs[:, :-1], axis=1)

    return of_last_class


def test_parts_are_the_integral_of_finite_differences_from_the_mean(monkeypatch):
    monkeypatch.setattr(_contributions, "_add_up", lambda parts, totals: None)
    model = fitted(mvda.LandmarkClassifier, CLASSES, "linear")
    output, steps, expected = log_odds(model), NEW - MEAN, np.zeros(NEW.shape)
    for t in (np.arange(25) + 0.5) / 25:
        for j, nudge in enumerate(1e-4 * np.eye(4)):
            above, below = (output(MEAN + t * steps + sign * nudge) for sign in (1, -1))
            expected[:, j] += (above - below) / 2e-4 * steps[:, j] / 25
    error = mvda.explain(model, NEW, 2).values.to_numpy() - expected
    assert np.linalg.norm(error) < 0.03 * np.linalg.norm(expected)


@pytest.mark.parametrize(("expert", "tolerance"), [("kernel", 0.2), ("linear", 0.01)])
def test_parts_are_close_to_exact_shapley_values(expert, tolerance):
    model, expected = fitted(mvda.LandmarkRegressor, SIGNAL, expert), np.zeros(NEW.shape)
    for order in permutations(range(4)):
        known = [np.where(np.isin(range(4), order[:k]), NEW, MEAN) for k in range(5)]
        outputs = model.predict(np.vstack(known)).reshape(5, -1)
        expected[:, order] += np.diff(outputs, axis=0).T / 24
    error = mvda.explain(model, NEW).values.to_numpy() - expected
    assert np.linalg.norm(error) < tolerance * np.linalg.norm(expected)


def test_a_calibrator_is_refused_since_its_model_is_not_what_predicts():
    model = fitted(mvda.LandmarkClassifier, CLASSES, "linear")
    frozen = FrozenEstimator(model)
    explained, expected = (mvda.explain(x, NEW).values for x in (frozen, model))
    np.testing.assert_allclose(explained, expected, atol=1e-10)
    for inner in (model, frozen):
        with pytest.raises(ValueError, match="not inside a CalibratedClassifierCV"):
            mvda.explain(CalibratedClassifierCV(inner, cv=2).fit(VALUES, CLASSES), NEW)
