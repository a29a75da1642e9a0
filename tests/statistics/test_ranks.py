import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import rankdata

import mvda
from mvda.statistics._ranks import Ranks

RNG = np.random.default_rng(0)


def test_ranks_follow_the_exact_ones_and_keep_gaps():
    X = RNG.lognormal(0, 2, (400, 6))
    X[:150, 0], X[:, 1] = 0, 7
    ranks = Ranks.if_heavy_tailed(X)
    assert ranks.apply(X) == pytest.approx((rankdata(X, axis=0) - 1) / 399, abs=0.2)
    assert ranks.apply(X + 1e-12) == pytest.approx(ranks.apply(X), abs=1e-6)
    expected = np.interp(X[:, 2], ranks.knots[2], np.linspace(0, 1, 11))
    assert ranks.apply(X)[:, 2] == pytest.approx(expected)
    odd = ranks.apply(np.array([[np.nan, np.nan, -1e30, 1e30, 1, 1]]))[0, :4]
    assert odd == pytest.approx([np.nan, np.nan, 0, 1], nan_ok=True)


def test_only_dense_and_heavy_tailed_views_are_ranked():
    heavy = RNG.lognormal(size=(300, 20))
    gappy = np.where(RNG.random(heavy.shape) < 0.3, np.nan, heavy)
    gappy[:, 0] = np.nan
    assert Ranks.if_heavy_tailed(heavy) and Ranks.if_heavy_tailed(gappy)
    for X in (np.log(heavy), 1.0 * (heavy > 5), csr_array(heavy), heavy[:10]):
        assert Ranks.if_heavy_tailed(X) is None


def test_the_learner_finds_on_raw_counts_what_their_logarithms_hold(tmp_path):
    logs = RNG.normal(size=(700, 30))
    y, counts = logs.sum(axis=1), np.exp(logs * 1.2).clip(max=25)
    model = mvda.LandmarkRegressor(experts=["kernel", "linear"], random_state=0)
    model.fit(counts[:200], y[:200])
    assert model.score(counts[200:], y[200:]) > 0.88
    assert set(model.experts_["kind"][model.experts_["scaling"].str.contains("ranks")]) == {
        "kernel",
        "linear",
    }
    explanation = mvda.explain(model, counts[200:220])
    total = explanation.values.sum(axis=1) + explanation.base
    assert total.to_numpy() == pytest.approx(model.predict(counts[200:220]))
    mvda.save(model, tmp_path / "model.mvda")
    assert mvda.load(tmp_path / "model.mvda").predict(counts) == pytest.approx(
        model.predict(counts)
    )


def test_a_target_that_is_linear_in_the_counts_loses_nothing():
    counts = RNG.lognormal(size=(700, 30)).clip(max=15)
    y = counts.sum(axis=1) + 0.1 * RNG.normal(size=700)
    model = mvda.LandmarkRegressor(random_state=0).fit(counts[:200], y[:200])
    assert model.score(counts[200:], y[200:]) > 0.999
