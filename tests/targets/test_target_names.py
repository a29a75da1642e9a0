import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

import mvda
from mvda.adaptation import AdaptedRegressor

X, _, LATENT = mvda.datasets.make_views(160, (4, 4), return_latent=True, random_state=0)
Y = pd.DataFrame(LATENT[:, :2] * [1, 5], columns=["oil", "starch"])
SWAPPED = Y[["starch", "oil"]]


@pytest.fixture(scope="module")
def model():
    return mvda.LandmarkRegressor(experts=["linear"], random_state=0).fit(X, Y)


def test_every_regressor_scores_targets_by_name_after_saving(model, tmp_path):
    others = mvda.MVMLRegressor(random_state=0).fit(X, Y), AdaptedRegressor().fit(X, Y, X)
    for fitted in (model, *others):
        mvda.save(fitted, tmp_path / "model.mvda")
        score = mvda.load(tmp_path / "model.mvda").score(X, SWAPPED)
        assert score == pytest.approx(r2_score(Y, fitted.predict(X)))


def test_adapt_matches_targets_by_name(model):
    new = {name: X[name][:60] for name in X.names}
    adapted = mvda.adapt(model, new, Y[:60] + 3)
    by_sample = dict((SWAPPED[:60] + 3).iterrows())
    for labels in (SWAPPED[:60] + 3, by_sample):
        assert_allclose(mvda.adapt(model, new, labels).predict(X), adapted.predict(X))
    assert adapted.target_names_ == ["oil", "starch"]


@pytest.mark.filterwarnings("ignore:Many of these 160")
def test_inspection_matches_targets_by_name(model, few_resamples):
    tables = (mvda.inspection.view_importance(model, X, y, random_state=0) for y in (Y, SWAPPED))
    pd.testing.assert_frame_equal(*tables)
    found = mvda.explain(model, X, "starch")
    assert_allclose(found.values.sum(axis=1) + found.base, model.predict(X)[:, 1], atol=1e-4)


def test_other_names_go_by_position_unless_they_contradict_it(model):
    for y in (Y.add_suffix("_2024"), Y.to_numpy(), Y.rename(columns={"oil": "fat"})):
        assert model.score(X, y) == pytest.approx(model.score(X, Y))
    with pytest.raises(ValueError, match="targets are 'oil', 'starch', not 'starch', 'fat'"):
        model.score(X, SWAPPED.rename(columns={"oil": "fat"}))


def test_a_new_fit_forgets_the_names():
    model = mvda.MVMLRegressor(random_state=0).fit(X, Y).fit(X, np.asarray(SWAPPED))
    assert model.score(X, SWAPPED) == pytest.approx(r2_score(SWAPPED, model.predict(X)))
