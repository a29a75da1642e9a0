import numpy as np
import pytest
from scipy.stats import loguniform, randint
from sklearn.model_selection import RandomizedSearchCV

import mvda
from mvda.persistence._values import BUILDERS


def test_a_randomised_search_keeps_its_distributions(tmp_path):
    X, y = mvda.datasets.make_views(40, (3, 3), random_state=0)
    ranges = {"C": loguniform(0.1, b=10), "n_landmarks": randint(4, 9)}
    search = RandomizedSearchCV(mvda.MVLSVM(random_state=0), ranges, n_iter=2, cv=2, random_state=0)
    mvda.save(search.fit(X, y), tmp_path / "m")
    loaded = mvda.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X), search.predict(X))
    assert loaded.param_distributions["C"].median() == pytest.approx(1)
    assert loaded.param_distributions["n_landmarks"].support() == (4, 8)


def test_only_a_distribution_is_made_from_a_name():
    with pytest.raises(ValueError, match="no distribution 'describe'"):
        BUILDERS["distribution"]({"name": "describe", "args": [[1, 2]], "kwds": {}})
