import numpy as np
import pytest

import mvda

X, y, latent = mvda.datasets.make_views(
    3600, class_sep=1, noise=1.5, return_latent=True, random_state=0
)
TRAIN, NEW = X[:600].hide(0.3, random_state=0), X[600:]
QUICK = {"experts": ["linear"], "random_state": 0}


def test_sets_cover_for_each_set_of_views_and_grow_with_fewer():
    model, sizes = mvda.LandmarkClassifier(**QUICK).fit(TRAIN, y[:600]), []
    for views in (NEW, NEW.select("view1")):
        sets = model.predict_set(views, confidence=0.95)
        assert sets[np.arange(3000), y[600:]].mean() == pytest.approx(0.95, abs=0.025)
        assert sets.any(axis=1).all()
        sizes.append(sets.sum(axis=1).mean())
    assert sizes[0] < sizes[1]


def marker(rng, labels, width=4):
    return rng.normal(size=(len(labels), width)) + 1.2 * np.outer(labels, np.arange(width) == 0)


def coverage_by_class(sets, labels):
    return [sets[labels == code, code].mean() for code in range(sets.shape[1])]


def test_sets_cover_a_rare_class_as_well_as_the_common_one():
    rng = np.random.default_rng(0)
    old, new = 1 * (np.arange(2000) < 100), np.arange(4000) % 2
    sets = mvda.LandmarkClassifier(**QUICK).fit(marker(rng, old), old).predict_set(marker(rng, new))
    assert coverage_by_class(sets, new) == pytest.approx([0.9, 0.9], abs=0.05)


def test_sets_cover_in_small_cohorts_that_were_also_tuned_on():
    rng, labels, covered = np.random.default_rng(0), np.arange(540) % 2, []
    for _ in range(15):
        views = mvda.Views([marker(rng, labels, 10) for _ in range(3)])
        model = mvda.LandmarkClassifier(**QUICK).fit(views[:40], labels[:40])
        covered += coverage_by_class(model.predict_set(views[40:]), labels[40:])
    assert 0.9 < np.mean(covered) < 0.965  # the correction is sized for the default search


def test_intervals_follow_a_skewed_target_and_stay_positive():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6000, 2))
    targets = np.exp(0.8 * values[:, 0] + 0.4 * rng.normal(size=6000))
    model = mvda.LandmarkRegressor(**QUICK).fit(values[:2000], targets[:2000])
    low, high = model.predict_interval(values[2000:]).T
    covered = ((low <= targets[2000:]) & (targets[2000:] <= high))[np.argsort(values[2000:, 0])]
    assert covered.reshape(5, -1).mean(axis=1) == pytest.approx(0.9, abs=0.06)
    assert low.min() >= 0


@pytest.mark.parametrize("blank", [[0], [2], slice(3, 30)], ids=["main", "idle", "many small"])
def test_blank_columns_widen_an_interval_as_far_as_they_matter(blank):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 40))
    targets = values @ np.r_[2, 1, 0, np.full(37, 0.1)] + rng.normal(0, 0.2, 2000)
    model = mvda.LandmarkRegressor(**QUICK).fit(values[:1000], targets[:1000])
    values[1000:, blank] = np.nan
    low, high = model.predict_interval(values[1000:]).T
    covered = (low <= targets[1000:]) & (targets[1000:] <= high)
    assert covered.mean() == pytest.approx(0.9, abs=0.06)
    values[1001:] = rng.normal(size=(999, 40))
    assert model.predict_interval(values[1000:])[0] == pytest.approx([low[0], high[0]])


def test_sets_cover_each_class_with_the_main_column_blank():
    rng, labels = np.random.default_rng(0), np.arange(3000) % 2
    values = rng.normal(size=(3000, 3)) + np.outer(labels, [3, 1, 0])
    model = mvda.LandmarkClassifier(**QUICK).fit(values[:1000], labels[:1000])
    values[:, 0] = np.nan
    sets = model.predict_set(values[1000:])
    assert min(coverage_by_class(sets, labels[1000:])) > 0.85
    assert sets.sum(axis=1).mean() < 1.8


def test_sets_cover_each_class_where_a_usual_blank_is_evidence():
    rng, labels = np.random.default_rng(0), np.arange(2600) % 2
    values = marker(rng, labels, 2)
    values[rng.random(2600) < 0.1 + 0.7 * labels, 0] = np.nan
    model = mvda.LandmarkClassifier(experts=["trees"], random_state=0).fit(
        values[:600], labels[:600]
    )
    covered = coverage_by_class(model.predict_set(values[600:]), labels[600:])
    assert 0.86 < min(covered) < 0.93


@pytest.mark.parametrize("outputs", [0, slice(2)], ids=["one", "two"])
def test_intervals_cover_for_each_set_of_views_and_widen_with_fewer(outputs):
    targets, widths = 100 + 7 * latent[:, outputs], []
    model = mvda.LandmarkRegressor(**QUICK).fit(TRAIN, targets[:600])
    for views in (NEW, NEW.select("view1")):
        low, high = np.moveaxis(model.predict_interval(views, 0.8), -1, 0)
        covered = (low <= targets[600:]) & (targets[600:] <= high)
        assert covered.mean(axis=0) == pytest.approx(0.8, abs=0.05)
        widths.append(np.mean(high - low))
    assert widths[0] < widths[1]


def test_views_never_seen_together_get_a_cautious_interval():
    observed = np.arange(600)[:, None] % 3 == np.arange(3)
    model = mvda.LandmarkRegressor(**QUICK).fit(X[:600].keep(observed), latent[:600, 0])
    low, high = model.predict_interval(NEW).T
    assert 0.9 < np.mean((low <= latent[600:, 0]) & (latent[600:, 0] <= high)) < 1


@pytest.mark.parametrize("confidence", [90, 0, "high"])
def test_a_confidence_is_a_share(confidence):
    model = mvda.LandmarkClassifier(**QUICK).fit(X[:30], y[:30])
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_set(NEW, confidence)
