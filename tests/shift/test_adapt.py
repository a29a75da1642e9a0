import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mvda
from mvda import adapt, shift_report, suggest_labels


@pytest.fixture(scope="module")
def moved(sites):
    return sites.draw(3, move=0.5)


@pytest.fixture(scope="module")
def self_trained(trained, moved):
    return adapt(trained, moved[0])


def regressor(X, y):
    return mvda.LandmarkRegressor(experts=["linear"], random_state=0).fit(X, y)


def test_classes_that_moved_each_in_its_own_way_are_found_again(trained, moved, self_trained):
    assert trained.score(*moved) < 0.85
    assert self_trained.score(*moved) > 0.97
    report = shift_report(trained, moved[0])
    assert report.flagged and not report.class_mix_changed


@pytest.mark.parametrize("classes", [[1], [2, 4]])
def test_a_moved_batch_of_few_classes_is_not_spread_over_all(sites, trained, classes):
    X, y = sites.draw(3, 120, move=0.25, classes=classes)
    assert adapt(trained, X).score(X, y) > trained.score(X, y) - 0.02


def test_an_adapted_model_saves_and_predicts_single_rows(self_trained, moved, tmp_path):
    X = moved[0].hide(0.3, random_state=0)
    mvda.save(self_trained, tmp_path / "site.mvda")
    found = mvda.load(tmp_path / "site.mvda").predict_proba(X[7])
    assert_allclose(found, self_trained.predict_proba(X)[7:8])


def test_an_explanation_needs_next_to_no_rounding_up(self_trained, moved, monkeypatch):
    monkeypatch.setattr("mvda.learner._contributions._add_up", lambda *_: None)
    model = self_trained
    X = moved[0].hide(0.3, random_state=0)[:20]
    found, proba = mvda.explain(model, X, "a"), model.predict_log_proba(X)
    odds = proba[:, 0] - np.logaddexp.reduce(proba[:, 1:], axis=1)
    assert len(model.site_.remedies) == 4
    assert_allclose(found.values.sum(axis=1) + found.base, odds, atol=0.1 * np.abs(odds).max())


def test_suggested_labels_cover_the_classes_and_mend_the_model(trained, moved):
    X, y = moved
    ids = suggest_labels(trained, X, 5)
    assert sorted(y[ids]) == list("abcde")
    assert suggest_labels(trained, X, 5, y[ids]).intersection(ids).empty
    adapted = adapt(trained, X, y[ids])
    assert adapted.score(X, y) > 0.97
    validation = adapted.site_.validation
    assert (validation.n_labels, validation.before) == (5, trained.score(X[X.ids.isin(ids)], y))
    as_list = [label if name in ids else None for name, label in y.items()]
    assert_allclose(adapt(trained, X, as_list).predict_proba(X), adapted.predict_proba(X))


def test_one_wrong_label_does_no_harm(sites, trained):
    X, y = sites.draw(4)
    assert adapt(trained, X, {y.index[0]: "e"}).score(X, y) > trained.score(X, y) - 0.01


def test_labels_show_swapped_classes(sites, trained):
    X, y = sites.draw(4)
    y = y.replace({"a": "b", "b": "c", "c": "a"})
    assert adapt(trained, X, y[:10]).score(X, y) > 0.97


def test_labels_show_a_new_class(sites):
    model = sites.fit(*sites.draw(0, classes=[0, 2, 3, 4]))
    X, y = sites.draw(4)
    scores = mvda.novelty(model, X)
    assert roc_auc_score(y == "b", scores) > 0.9 and np.mean(scores[y != "b"] > 1) < 0.06
    assert_allclose(mvda.novelty(model, X[3]), scores.iloc[3])
    assert shift_report(model, X).has_novel_samples
    adapted = adapt(model, X, y[:5])
    assert adapted.classes_.tolist() == list("abcde") and adapted.score(X, y) > 0.95
    assert not shift_report(adapted, X).has_novel_samples


def test_many_labels_are_as_good_as_refitting_on_another_relation(sites):
    def draw(seed, column):
        X = np.random.default_rng(seed).normal(size=(400, 3))
        return X, np.abs(X[:, column]) > 0.7

    model = mvda.LandmarkClassifier(experts=["kernel"], scale=True, random_state=0)
    X, y = draw(1, 1)
    refitted = model.fit(X[:200], y[:200]).score(X[200:], y[200:])
    adapted = adapt(model.fit(*draw(0, 0)), X, pd.Series(y[:200]))
    assert adapted.score(X[200:], y[200:]) > refitted - 0.03
    assert adapted.site_.validation.after == pytest.approx(refitted, abs=0.07)


def test_a_regressor_learns_an_offset_and_a_new_slope_from_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 4))
    y = X @ [1, 2, 0, 0] + rng.normal(0, 0.3, 500)
    model, site, truth = regressor(X[:200], y[:200]), X[200:], y[200:]
    assert adapt(model, site, {0: truth[0]}).score(site, truth) > model.score(site, truth) - 0.01
    truth = 5 - truth + site[:, 3]
    adapted = adapt(model, site, np.where(np.arange(300) < 15, truth, np.nan))
    assert adapted.score(site, truth) > 0.88
    found = mvda.explain(adapted, site[:5])
    assert_allclose(found.values.sum(axis=1) + found.base, adapted.predict(site[:5]))


@pytest.mark.parametrize("count", [5, 40])
def test_a_wild_target_is_left_out_but_another_unit_is_not(count, recwarn):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X @ [1, 2, 3]
    model = mvda.LandmarkRegressor(experts=["linear"], random_state=0).fit(X[:200], y[:200])
    labels = dict(enumerate(y[200 : 200 + count] + 5))
    in_other_unit = adapt(model, X[200:], 100 * pd.Series(labels))
    assert in_other_unit.site_.validation.n_labels == count and not recwarn
    with pytest.warns(UserWarning, match="targets of samples 3 lie far outside") as caught:
        adapted = adapt(model, X[200:], labels | {3: -999})
    assert adapted.score(X[200:], y[200:] + 5) > 0.99 and caught[0].filename == __file__


def test_a_dict_may_hold_several_targets_for_each_sample():
    X = np.random.default_rng(0).normal(size=(300, 3))
    Y = X[:, :2] + X[:, 1:]
    model = mvda.LandmarkRegressor(experts=["linear"], random_state=0).fit(X[:200], Y[:200])
    adapted = adapt(model, X[200:], dict(enumerate(Y[200:210] + 5)) | {50: None})
    assert adapted.score(X[200:], Y[200:] + 5) > 0.99


def test_a_baseline_too_small_to_show_in_any_column_is_undone():
    rng = np.random.default_rng(0)
    y, wave = rng.normal(size=400), np.sin(np.arange(40))
    X = rng.normal(size=(400, 1)) + 0.05 * np.outer(y, wave) + rng.normal(0, 0.002, (400, 40))
    model, site = regressor(X[:200], y[:200]), X[200:] + 0.15 * np.sin(np.arange(40) + 1)
    assert model.score(site, y[200:]) < 0 and adapt(model, site).score(site, y[200:]) > 0.8


def test_balanced_weights_balance_the_new_mix():
    X, y = mvda.datasets.make_views(1500, n_classes=2, class_sep=0.7, random_state=0)
    rare = (y == 0) | (np.arange(1500) % 5 == 0)
    old = rare & (np.arange(1500) < 800)
    model = mvda.LandmarkClassifier(experts=["linear"], class_weight="balanced", random_state=0)
    adapted = adapt(model.fit(X[old], y[old]), X[800:])
    assert adapted.class_mix_[1] > 0.4 > model.class_mix_[1]
    assert_allclose(adapted.predict_proba(X[800:]), model.predict_proba(X[800:]))


def test_a_pipeline_is_adapted_whole_and_keeps_the_ids(sites, moved):
    def table(X):
        return pd.concat([X.to_frame(name) for name in X.names], axis=1)

    X, y = sites.draw(0)
    last = mvda.LandmarkClassifier(experts=["linear"], views=3, random_state=0)
    model, site = make_pipeline(StandardScaler(), last).fit(table(X), y.to_numpy()), table(moved[0])
    adapted = adapt(model, site, moved[1][suggest_labels(model, site, 10)])
    assert adapted.score(site, moved[1].to_numpy()) > 0.97 and model[-1].site_ is None
    assert mvda.novelty(model, site).index.equals(site.index)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "b"], "300 samples, but the labels have the shape"),
        ({"nobody": "a"}, "belong to no sample"),
        ({"s3-0": 1}, "do not fit the model's classes"),
        ({"s3-0": "A", "s3-1": "B"}, "do not fit the model's classes"),
    ],
)
def test_labels_that_cannot_be_right_are_refused(trained, labels, message, sites):
    with pytest.raises(ValueError, match=message):
        adapt(trained, sites.draw(3)[0], labels)


@pytest.mark.parametrize(
    ("label", "count", "message"),
    [("A", 1, "If it means 'a'"), ("b ", 1, "If it means 'b'"), ("?", 50, "50 of the 60 labels")],
)
def test_a_new_class_that_looks_like_a_slip_gets_a_warning(trained, label, count, message, sites):
    X, y = sites.draw(3, n=60)
    with pytest.warns(UserWarning, match=f"becomes a new class.*{message}") as caught:
        adapt(trained, X, y.mask(np.arange(60) < count, label))
    assert caught[0].filename == __file__


def test_no_more_labels_are_suggested_than_there_are_samples(trained, moved):
    assert suggest_labels(trained, moved[0][:4], 4).equals(moved[0].ids[:4])
    with pytest.raises(ValueError, match="only 4 unlabelled samples"):
        suggest_labels(trained, moved[0][:4], 5)


def test_the_page_shows_the_findings_and_keeps_names_as_text(trained, moved, tmp_path):
    sent = {name: moved[0].to_frame(name).assign(**{"<i>": 1.0}) for name in moved[0].names}
    shift_report(trained, sent).to_html(tmp_path / "site.html")
    page = (tmp_path / "site.html").read_text("utf-8")
    assert "&lt;i&gt;" in page and "<i>" not in page and "0 of 3" in page


def test_gas_sensors_are_followed_as_they_age(data_dir):
    with np.load(data_dir / "gas.npz") as f:
        X, y, later, truth = (f[key] for key in ("X1", "y1", "X5", "y5"))
    model = mvda.LandmarkClassifier(experts=["kernel"], scale=True, views=4, random_state=0)
    model.fit(X, y, groups=np.arange(len(y)))
    assert adapt(model, later).score(later, truth) > model.score(later, truth) + 0.02
