import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mvda import (
    MVLSVM,
    LandmarkClassifier,
    LandmarkRegressor,
    PerView,
    Precomputed,
    Views,
    evaluate,
)
from mvda.datasets import make_views
from mvda.inspection._permutation import shuffled_rows
from mvda.targets._baselines import SideBySide, linear_baseline

pytestmark = pytest.mark.usefixtures("few_resamples")

MADE, Y, LATENT = make_views(90, (2, 2), class_sep=0.8, return_latent=True, random_state=0)
IDS = [f"s{i}" for i in range(90)][::-1]
X = Views(dict(a=MADE["view0"], b=MADE["view1"]), ids=IDS).hide(0.3, random_state=0)
TWO = np.where(Y == 0, "ill", "well")
SITES = np.array(["north", "south", "west"])[np.arange(90) % 3]
FOLDS = KFold(3, shuffle=True, random_state=0)
LOGISTIC = make_pipeline(SideBySide(), LogisticRegression())
RIDGE = make_pipeline(SideBySide(), Ridge())


def auc_within_folds(y, scores):
    """scikit-learn's AUC of each class in each fold, weighted by the fold's pairs."""
    areas = []
    for label, own in zip(np.unique(y), scores.T, strict=True):
        tests = [(y[test] == label, own[test]) for _, test in FOLDS.split(y)]
        pairs = [members.sum() * (~members).sum() for members, _ in tests]
        areas.append(np.average([metrics.roc_auc_score(*test) for test in tests], weights=pairs))
    return np.mean(areas)


def quick(estimator, X, y, cv=FOLDS, **options):
    return evaluate(estimator, X, y, cv, baselines=False, random_state=0, **options)


@pytest.mark.parametrize("y", [TWO, Y])
def test_classes_have_scikit_learns_scores_and_predictions(y):
    result = quick(LOGISTIC, X, pd.Series(y, IDS).sort_index())
    said = cross_val_predict(LOGISTIC, X, y, cv=FOLDS)
    proba = cross_val_predict(LOGISTIC, X, y, cv=FOLDS, method="predict_proba")
    scores = proba[:, 1] if y is TWO else proba
    expected = {
        "accuracy": metrics.accuracy_score(y, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, said),
        "roc_auc": auc_within_folds(y, proba),
        "f1_macro": metrics.f1_score(y, said, average="macro"),
        "f1_weighted": metrics.f1_score(y, said, average="weighted"),
        "log_loss": metrics.log_loss(y, proba),
        "brier": metrics.brier_score_loss(y, scores, pos_label="well" if y is TWO else None),
    }
    if y is TWO:
        expected["sensitivity"], expected["specificity"] = metrics.recall_score(
            y, said, average=None
        )
        expected["ppv"], expected["npv"] = metrics.precision_score(y, said, average=None)
        expected["observed_expected"] = np.mean(y == "ill") / proba[:, 0].mean()
    else:
        recalls = result.by_target.xs("sensitivity", level="metric")["score"]
        assert_allclose(recalls, metrics.recall_score(y, said, average=None))
    assert result.scores["score"][list(expected)].to_dict() == pytest.approx(expected)
    guess = result.scores["guess"]
    assert guess["accuracy"] == pytest.approx(pd.Series(y).value_counts(True).max())
    assert guess["roc_auc"] == pytest.approx(0.5)
    assert result.predictions.index.tolist() == IDS
    assert_array_equal(result.predictions[["true", "predicted"]].T, [y, said])
    assert_allclose(result.predictions.filter(like="probability"), proba)
    assert_array_equal(result.exhibits["confusion"].table, metrics.confusion_matrix(y, said))
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize("y", [LATENT[:, 0], LATENT[:, :2]])
def test_numbers_have_scikit_learns_scores_and_predictions(y):
    result, said = quick(RIDGE, X, y), cross_val_predict(RIDGE, X, y, cv=FOLDS)
    functions = metrics.r2_score, metrics.root_mean_squared_error, metrics.mean_absolute_error
    assert_allclose(result.scores["score"][:3], [function(y, said) for function in functions])
    best = [0, y.std(axis=0).mean(), np.abs(y - np.median(y, axis=0)).mean()]
    assert_allclose(result.scores["guess"][:3], best, atol=1e-12)
    assert_allclose(result.predictions.filter(like="predicted").squeeze(), said)


def test_a_model_without_probabilities_has_the_other_scores():
    model = MVLSVM(10, random_state=0)
    result = quick(model, X, TWO, scoring="matthews_corrcoef")
    ranks = cross_val_predict(model, X, TWO, cv=FOLDS, method="decision_function")
    assert result.scores.index[0] == result.scoring == "matthews_corrcoef"
    assert result.scores.loc["roc_auc", "score"] == pytest.approx(
        auc_within_folds(TWO, np.c_[-ranks, ranks])
    )
    assert "log_loss" not in result.scores.index and "calibration" not in result.exhibits


def test_by_default_an_unfitted_model_gets_five_folds_and_a_fitted_one_none():
    assert quick(LOGISTIC, X, Y, None).predictions["fold"].nunique() == 5
    model = clone(LOGISTIC).fit(X[:60][Y[:60] < 2], Y[:60][Y[:60] < 2])
    result = evaluate(model, X[60:], Y[60:])
    assert result.scores.loc["accuracy", "score"] == pytest.approx(model.score(X[60:], Y[60:]))
    assert list(result.comparison.index) == ["guess"]
    assert (result.predictions["probability_2"] == 0).all()
    with pytest.raises(ValueError, match="same type"):
        evaluate(model, X, TWO)


def test_the_seed_in_the_methods_repeats_the_run():
    first = evaluate(LOGISTIC, X, Y, 2, baselines=False, n_repeats=2)
    seed = int(first.methods.rpartition(" ")[2].rstrip("."))
    again = evaluate(LOGISTIC, X, Y, 2, baselines=False, n_repeats=2, random_state=seed)
    pd.testing.assert_frame_equal(first.scores, again.scores)
    assert first.predictions.index.tolist() == IDS * 2
    assert first.predictions["repeat"].tolist() == [0] * 90 + [1] * 90
    assert first.exhibits["confusion"].table.to_numpy().sum() == 90


def test_baselines_take_every_kind_of_view_and_show_that_the_site_gives_the_class_away():
    y = SITES == "north"
    views = {
        "text": pd.DataFrame({"ward": np.where(y, "east", "west"), "age": X["a"][:, 0]}),
        "sparse": csr_array(np.eye(90)),
        "kernel": Precomputed(MADE["view0"] @ MADE["view0"].T),
    }
    model = make_pipeline(FunctionTransformer(lambda X: X["sparse"]), LogisticRegression())
    with pytest.warns(UserWarning, match="'ward' of view 'text' gives the target away"):
        result = evaluate(model, views, y, 2, sites=SITES, random_state=0)
    assert (result.scores.loc["accuracy", ["linear", "site"]] == 1).all()
    assert result.comparison.loc["linear", "high"] < 0 and result.columns is None
    assert result.comparison.loc["site", "lead"] == pytest.approx(-1 / 3)


def test_rotating_a_wide_table_does_not_change_the_linear_baseline():
    rng = np.random.default_rng(0)
    wide = Views({"a": rng.normal(size=(30, 50)), "b": rng.normal(size=(30, 9))}).hide(0.2, 0)
    y = rng.normal(size=20)
    rotated, plain = linear_baseline(Ridge()).fit(wide[:20], y), clone(RIDGE).fit(wide[:20], y)
    assert rotated[-1].coef_.size < 20
    assert_allclose(rotated.predict(wide[20:]), plain.predict(wide[20:]))


class KnowsItsSites(ClassifierMixin, BaseEstimator):
    """Predicts whether a sample's site, held in its view, was passed to `fit`."""

    def fit(self, X, y, sites):
        self.classes_, self.seen_ = np.unique(y), sites
        return self

    def predict(self, X):
        return np.isin(X["site"].ravel(), self.seen_)


def test_sites_reach_fit_have_their_own_scores_and_can_be_held_out():
    sites, y = np.arange(90) % 3, Y == 0
    result = quick(KnowsItsSites(), {"site": sites}, y, sites=sites)
    shares = pd.Series(y).groupby(sites).mean()
    assert_allclose(result.by_site[["score", "guess"]].T, [shares, np.maximum(shares, 1 - shares)])
    held_out = quick(KnowsItsSites(), {"site": sites}, y, "sites", sites=sites).predictions
    assert not held_out["predicted"].any() and (held_out["fold"] == held_out["site"]).all()


def test_gaps_are_counted_among_the_samples_that_have_the_view():
    frame = pd.DataFrame(MADE["view0"], IDS, ["full", "holed"]).iloc[:40]
    frame.iloc[:10, 1] = np.nan
    result = quick(LOGISTIC, {"a": frame, "b": pd.DataFrame(MADE["view1"], IDS)}, Y)
    assert result.gaps.to_dict() == {("a", "holed"): 0.25}
    assert_allclose(result.data[["samples", "gaps"]], [[40, 0.125], [90, 0]])


def test_columns_are_ranked_even_by_folds_of_one_sample():
    values = np.random.default_rng(0).normal(size=(20, 3))
    columns = quick(RIDGE, {"a": values}, -values[:, 1], LeaveOneOut()).columns
    assert columns.index[0] == ("a", 1) and columns["direction"].iloc[0] < -0.99


def test_a_fitted_models_columns_are_matched_by_name():
    frame = pd.DataFrame(LATENT[:, :2], columns=pd.MultiIndex.from_product([["g"], ["x", "y"]]))
    frame["ward", ""], y = SITES, LATENT[:, 0] - LATENT[:, 1]
    model = LandmarkRegressor(experts=["linear"]).fit({"a": frame[:50]}, y[:50])
    same, other = (evaluate(model, {"a": frame.iloc[50:, ::step]}, y[50:]) for step in (1, -1))
    pd.testing.assert_frame_equal(same.columns, other.columns)
    assert sorted(same.columns["direction"][:2].round(2)) == [-1, 1]


@pytest.mark.parametrize("fitted", [False, True])
def test_a_permutation_test_tells_signal_from_what_the_site_explains(fitted):
    model = clone(LOGISTIC).fit(X, Y) if fitted else LOGISTIC
    cv = None if fitted else 2
    assert quick(model, X, Y, cv, n_permutations=9, scoring="log_loss").p_value == 0.1
    assert quick(model, X, Y, cv, n_permutations=9, sites=Y).p_value > 0.1


def test_shuffles_respect_groups_and_sites():
    rng, groups = np.random.RandomState(0), np.arange(90) // 3
    sites = groups % 2
    whole = shuffled_rows(groups * 10, groups, sites, rng)
    assert (np.ptp(groups[whole].reshape(-1, 3), axis=1) == 0).all()
    assert sorted(groups[whole]) == sorted(groups) and (groups[whole] != groups).any()
    within = shuffled_rows(np.arange(90), groups, sites, rng)
    assert (groups[within] == groups).all() and sorted(within) == list(range(90)) != list(within)
    assert (sites[whole] == sites).all()


def test_one_group_of_mixed_labels_does_not_stop_the_others_from_swapping():
    groups = np.arange(90) // 3
    y = np.append(1, groups[1:] % 2)
    shuffled = y[shuffled_rows(y, groups, None, np.random.RandomState(0))]
    assert shuffled[:3].sum() == 1 and (np.ptp(shuffled[3:].reshape(-1, 3), axis=1) == 0).all()
    assert 0.3 < np.mean(shuffled != y) < 0.7


def test_scoring_a_model_on_its_training_samples_warns():
    learner = LandmarkClassifier(experts=["kernel"], scale=True, random_state=0)
    model = make_pipeline(PerView(None), learner).fit(X[:60], Y[:60])
    with pytest.warns(UserWarning, match="Many of these 60 samples"):
        assert "too good" in evaluate(model, X[:60], Y[:60]).notes[0]
    with warnings.catch_warnings(action="error"):
        assert evaluate(learner, X[60:], Y[60:]).notes == []


def test_a_warning_of_every_fold_is_given_once_and_noted():
    def warn(X):
        warnings.warn(f"{len(X)} samples look odd", stacklevel=1)
        return X

    with pytest.warns(UserWarning) as caught:
        result = quick(make_pipeline(FunctionTransformer(warn), clone(LOGISTIC)), X, Y)
    assert [str(w.message) for w in caught] == result.notes == ["60 samples look odd"]


def test_rows_that_recur_by_chance_are_not_taken_for_training_samples():
    values = np.random.default_rng(0).integers(2, size=(200, 8)).astype(float)
    with warnings.catch_warnings(action="ignore"):
        model = LandmarkClassifier(experts=["kernel"], scale=True).fit(
            values[:100], values[:100, :3].sum(axis=1) > 1
        )
    assert evaluate(model, values[100:], values[100:, :3].sum(axis=1) > 1).notes == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": "sites"}, "pass sites="),
        ({"cv": FOLDS, "n_repeats": 2}, "number of folds"),
        ({"n_permutations": -1}, "n_permutations"),
        ({"sites": SITES[1:]}, "89 sites"),
        ({"sites": LATENT}, "one value for each"),
        ({"scoring": "log_los"}, "log_los"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(LOGISTIC, X, Y, **options)


def test_labels_that_a_fitted_model_does_not_know():
    model, truth = clone(LOGISTIC).fit(X[:60], TWO[:60]), TWO[60:]
    with pytest.raises(ValueError, match="labels are 'ILL', 'WELL', but the model's classes"):
        quick(model, X[60:], np.char.upper(truth), cv=None)
    with pytest.warns(UserWarning, match=f"no class 'sick'.* all {sum(truth == 'ill')} such"):
        result = quick(model, X[60:], np.where(truth == "ill", "sick", truth), cv=None)
    assert "'sick'" in result.notes[0]
    flags = TWO == "ill"
    assert not quick(clone(LOGISTIC).fit(X, flags), X, flags.astype(float), cv=None).notes


def test_the_printed_result_names_the_positive_class():
    assert "sensitivity (finds 'ill')" in str(quick(LOGISTIC, X, TWO))
    assert "sensitivity" not in str(quick(LOGISTIC, X, Y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "auc"}, "one of 'accuracy', .*'roc_auc'.*not 'auc'"),
        ({"scoring": ["accuracy", "roc_auc"]}, "any one scoring"),
        ({"positive": "sick"}, "positive='sick' names no class.*'ill', 'well'"),
        ({"scoring": "neg_mean_squared_error"}, "built in: .*'f1_macro'"),
        ({"groups": SITES, "cv": 5}, "3 groups cannot fill 5 folds.*sites="),
    ],
)
def test_a_wrong_argument_is_told_the_way_out(options, message):
    with pytest.raises(ValueError, match=message):
        quick(LOGISTIC, X, TWO, **options)


def test_the_methods_say_only_what_was_done():
    text = quick(RIDGE, X, LATENT[:, 0], sites=SITES).methods
    assert "Wilson" not in text and "told the site" not in text
    text = quick(LandmarkClassifier(experts=["linear"]), X, TWO, sites=SITES).methods
    assert "Wilson" in text and "told the site" in text


def test_a_small_error_is_not_printed_as_zero():
    result = quick(RIDGE, X, LATENT[:, 0] / 1e5)
    printed = next(line for line in str(result).splitlines() if line.startswith("rmse"))
    assert float(printed.split()[1]) == pytest.approx(result.scores.loc["rmse", "score"], rel=0.05)
