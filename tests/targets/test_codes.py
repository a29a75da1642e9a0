import numpy as np
import pandas as pd
import pytest

import mvda
from mvda.targets._codes import refuse_codes

RNG = np.random.default_rng(0)
NORMAL, SKEWED = RNG.normal(size=300), RNG.lognormal(4, 1, 300).clip(max=600)
X = RNG.normal(size=(300, 2))


def coded(values, codes, every=25):
    values = values.astype(float)
    values[::every] = np.resize(codes, len(values[::every]))
    return values


@pytest.mark.parametrize(
    "values",
    [
        coded(NORMAL, -999),
        coded(NORMAL, -999, every=3),
        coded(NORMAL, [-998, -999, 999]),
        coded(NORMAL, 12345),
        coded(SKEWED, 999),
        coded(10 * SKEWED, -999),
        coded(RNG.integers(1, 6, 300), 99),
    ],
)
def test_a_code_is_refused(values):
    with pytest.raises(ValueError, match="code for an unknown target"):
        refuse_codes(values, "target")


@pytest.mark.parametrize(
    "values",
    [
        SKEWED.round(),
        coded(1000 + NORMAL, 0),
        coded(NORMAL, 60, every=2),
        RNG.integers(0, 100, 3000),
        RNG.choice([1, 2, 3, 100], 300, p=[0.32, 0.32, 0.32, 0.04]),
        RNG.zipf(1.8, 3000),
        np.full(9, 999.0),
    ],
)
def test_values_that_recur_by_nature_pass(values):
    refuse_codes(values, "target")


def test_every_way_in_refuses_it_and_the_advice_works():
    targets = coded(np.exp(X[:, 0]), 9999)
    times = pd.DataFrame({"event": NORMAL > 0, "time": targets})
    regressor = mvda.LandmarkRegressor(experts=["linear"])
    for model, y in ((regressor, targets), (mvda.LandmarkSurvival(), times)):
        with pytest.raises(ValueError, match=r"4\.0% of the .* are .?9999"):
            model.fit(X, y)
    with pytest.raises(ValueError, match="9999"):
        mvda.evaluate(regressor, X, targets)
    known = targets != 9999
    assert regressor.fit(X[known], targets[known]).score(X[known], targets[known]) > 0.4
