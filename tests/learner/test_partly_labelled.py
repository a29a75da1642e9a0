import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_moons

import mvda

MOONS, CODES = make_moons(700, noise=0.06, random_state=0)
FRAME = pd.DataFrame(MOONS).rename("s{}".format)
LABELS = pd.Series(np.array(["up", "down"])[CODES], FRAME.index)


def fit(X, y, **arguments):
    model = mvda.LandmarkClassifier(experts=["linear"], partly_labelled=True, random_state=0)
    return model.fit(X, y, **arguments)


def test_samples_without_labels_show_the_shape_of_the_classes():
    model, alone = fit(FRAME[:500], LABELS[:40]), fit(FRAME[:40], LABELS[:40])
    assert "graph" in set(model.experts_["kind"]) - set(alone.experts_["kind"])
    assert model.score(FRAME[500:], LABELS[500:]) > 0.97 > 0.92 > alone.score(FRAME, LABELS)


def test_they_are_not_used_where_they_do_not_help():
    X = np.random.default_rng(0).normal(size=(500, 30))
    model = fit(X, np.where(np.arange(500) < 150, X[:, :3].sum(axis=1) > 0, np.nan))
    assert "graph" not in set(model.experts_["kind"])


def test_unknown_labels_may_be_absent_or_none_and_groups_follow():
    known, groups = np.arange(700) % 10 == 0, np.arange(700) // 20
    by_id = fit(FRAME, LABELS[known][::-1], groups=groups)
    by_place = fit(FRAME, np.where(known, LABELS, None), groups=groups)
    assert_allclose(by_id.predict_proba(FRAME), by_place.predict_proba(FRAME))
    assert by_id.score(FRAME, LABELS[known]) == pytest.approx(
        by_id.score(FRAME[known], LABELS[known])
    )


def test_it_is_asked_for_and_no_value_is_magic():
    with pytest.raises(ValueError, match="no label"):
        mvda.LandmarkClassifier().fit(FRAME, LABELS[:40])
    assert list(fit(MOONS[:60], CODES[:60] - 1).classes_) == [-1, 0]
    with pytest.raises(ValueError, match="No sample has a label"):
        fit(MOONS, np.full(700, np.nan))
