import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, log_loss, make_scorer, r2_score, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from mvda import MVLSVM, SVM2K, LandmarkProjection, PerView, Views
from mvda.adaptation import AdaptedClassifier, Target, source_scorer
from mvda.datasets import make_views
from mvda.inspection import score_by_missing_rate, score_by_pattern, view_importance

FULL, Y, LATENT = make_views(
    150, (4, 4), n_classes=2, class_sep=0.7, return_latent=True, random_state=0
)
X = FULL.hide(0.3, random_state=0)
SVM = MVLSVM(10, random_state=0)
FOLDS = KFold(3)
MASKS = {
    "view0 + view1": X.observed.all(axis=1),
    "view0": ~X.observed[:, 1],
    "view1": ~X.observed[:, 0],
}


def on_landmarks(estimator):
    return make_pipeline(LandmarkProjection(10, random_state=0), estimator)


def test_patterns_have_their_accuracy_and_wilsons_interval():
    model = clone(SVM).fit(FULL, Y)
    correct, table = model.predict(X) == Y, score_by_pattern(model, X, Y, confidence=0.9)
    assert table["n_samples"].is_monotonic_decreasing
    assert table.attrs == {"scoring": "accuracy", "score": pytest.approx(correct.mean())}
    for name, mask in MASKS.items():
        interval = binomtest(correct[mask].sum(), mask.sum()).proportion_ci(0.9, "wilson")
        expected = [name.count("view"), mask.sum(), correct[mask].mean(), *interval]
        assert_allclose(table.loc[name], expected)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("name", ["balanced_accuracy", "f1_macro", "f1_weighted"])
def test_scores_from_class_counts_are_those_of_scikit_learn(name, few_resamples):
    y = np.array(["a", "b"])[Y]
    model = clone(SVM).fit(X, np.where(LATENT[:, 0] > 1, "only predicted", y))
    y = np.where(np.arange(150) % 50 == 0, "rare", y)
    ours, theirs = (
        score_by_pattern(model, X, y, scoring=scoring, random_state=0)
        for scoring in (name, get_scorer(name))
    )
    assert "only predicted" in model.predict(X)
    assert_allclose(ours["score"], theirs["score"])


def test_a_perfect_score_claims_no_certainty():
    model = clone(SVM).fit(X, Y)
    table = score_by_pattern(model, X, model.predict(X), scoring="f1_macro")
    assert (table["score"] == 1).all() and table[["low", "high"]].isna().all(axis=None)


def test_a_fitted_regressor_of_several_outputs_is_scored_as_it_is():
    model = on_landmarks(Ridge()).fit(FULL, LATENT)
    table = score_by_pattern(model, X[:40], LATENT[:40], random_state=0)
    mask = MASKS["view0 + view1"][:40]
    row = table.loc["view0 + view1"]
    assert row["score"] == pytest.approx(r2_score(LATENT[:40][mask], model.predict(X[:40][mask])))
    assert row["low"] < row["score"] < row["high"]


@pytest.mark.parametrize("model", [SVM, on_landmarks(LogisticRegression())])
def test_scorers_of_decision_values_work_with_text_labels(model, few_resamples):
    y = np.array(["ill", "well"])[Y]
    model = clone(model).fit(FULL, y)
    scores = model.decision_function(X)
    table = score_by_pattern(model, X, y, scoring=get_scorer("roc_auc"))
    for name, mask in MASKS.items():
        assert table.loc[name, "score"] == pytest.approx(roc_auc_score(Y[mask], scores[mask]))


def test_an_undefined_score_is_nan_but_a_wrong_scoring_is_an_error(few_resamples):
    model = on_landmarks(LogisticRegression()).fit(X, Y)
    rows = ~MASKS["view0"] | (Y == 1)
    table = score_by_pattern(model, X[rows], Y[rows], scoring="neg_log_loss")
    assert table.loc["view0", ["score", "low", "high"]].isna().all()
    assert table.drop("view0").notna().all(axis=None)
    with pytest.raises(ValueError, match="MVLSVM by .neg_log_loss.*predict_proba"):
        score_by_pattern(clone(SVM).fit(X, Y), X, Y, scoring="neg_log_loss")
    with pytest.raises(ValueError, match="only ask for predictions"):
        score_by_pattern(model, X, Y, scoring=lambda model, X, y: model.score(X, y))


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_a_class_that_a_fold_never_saw_has_probability_zero(few_resamples):
    y, model = np.append(-1, Y[1:]), on_landmarks(LogisticRegression())
    expected = log_loss(y, cross_val_predict(model, FULL, y, cv=FOLDS, method="predict_proba"))
    table = score_by_pattern(model, FULL, y, cv=FOLDS, scoring="neg_log_loss")
    assert table["score"].item() == pytest.approx(-expected)
    with pytest.raises(ValueError, match="lacks the class -1"):
        score_by_pattern(SVM, FULL, y, cv=FOLDS, scoring="top_k_accuracy")


@pytest.mark.parametrize("report", [score_by_pattern, view_importance, score_by_missing_rate])
def test_labels_and_groups_are_matched_by_id(report):
    ids = [f"s{i:03}" for i in range(len(X))]
    named = Views({name: X[name] for name in X.names}, ids=ids)
    groups = np.arange(len(X)) // 5
    y, by_id = (pd.Series(values, ids).sample(frac=1, random_state=0) for values in (Y, groups))
    pd.testing.assert_frame_equal(
        report(SVM, named, y, cv=2, groups=by_id, random_state=0),
        report(SVM, X, Y, cv=2, groups=groups, random_state=0),
    )


def test_fit_arguments_are_matched_by_id_and_split_with_the_rows():
    weights = np.where(Y == 1, 20.0, 0.1)
    predicted = cross_val_predict(SVM, X, Y, cv=FOLDS, params={"sample_weight": weights})
    named = Views({name: X[name] for name in X.names}, ids=range(1000, 1150))
    params = {"sample_weight": pd.Series(weights, named.ids)[::-1]}
    table = view_importance(SVM, named, Y, cv=FOLDS, params=params)
    assert table.attrs["score"] == pytest.approx(np.mean(predicted == Y))
    assert table["refitted"].notna().all()


def test_importance_leaves_stranded_samples_out_on_both_sides():
    table = view_importance(SVM, X, Y, cv=FOLDS, random_state=0)
    kept, right = X.observed[:, 1], np.zeros(3)
    for train, test in FOLDS.split(Y):
        model = clone(SVM).fit(X[train], Y[train])
        train, test = train[kept[train]], test[kept[test]]
        rest = X.drop("view0")
        refitted = clone(SVM).fit(rest[train], Y[train])
        answers = model.predict(X[test]), model.predict(rest[test]), refitted.predict(rest[test])
        right += (np.array(answers) == Y[test]).sum(axis=1)
    row = table.loc["view0"]
    assert_allclose(row[["hidden", "refitted"]], (right[0] - right[1:]) / kept.sum(), atol=1e-12)
    assert (row["n_samples"], row["n_stranded"]) == (kept.sum(), (~kept).sum())
    assert row["hidden_low"] <= row["hidden"] <= row["hidden_high"]


def test_a_lone_view_has_no_importance_and_a_fitted_model_is_not_refitted():
    lone = view_importance(SVM, FULL.select("view0"), Y, cv=2).loc["view0"]
    assert lone[["hidden", "refitted"]].isna().all() and lone["n_stranded"] == len(Y)
    assert "refitted" not in view_importance(clone(SVM).fit(X, Y), X, Y)
    assert "refitted" not in view_importance(SVM, X, Y, cv=2, refit=False)


def test_a_refused_refit_is_nan_and_a_warning():
    with pytest.warns(FitFailedWarning, match="without view 'view.': SVM2K needs"):
        table = view_importance(SVM2K(), FULL[:20], Y[:20], cv=2)
    assert table["refitted"].isna().all() and table["hidden"].notna().all()


def test_refitting_forgets_the_parameters_of_the_dropped_view():
    site = pd.DataFrame({"site": np.where(Y, "north", "south")})
    noise = np.random.default_rng(0).normal(size=(len(Y), 3))
    model = make_pipeline(
        PerView({"site": OneHotEncoder(), "noise": PCA(2)}),
        MVLSVM(10, kernel=["linear", "gaussian"], random_state=0),
    )
    table = view_importance(model, {"site": site, "noise": noise}, Y, cv=2, random_state=0)
    assert (table.loc["site", ["hidden_low", "refitted_low"]] > 0.3).all()
    assert (table.loc["noise", ["hidden", "refitted"]] == 0).all()


def test_one_table_is_split_as_the_estimator_splits_it():
    table = np.hstack([X["view0"], X["view1"]])
    pd.testing.assert_frame_equal(
        view_importance(clone(SVM).set_params(views=2), table, Y, cv=2, random_state=0),
        view_importance(SVM, X, Y, cv=2, random_state=0),
    )


def test_the_score_falls_from_all_views_to_the_mean_of_single_views():
    model = on_landmarks(Ridge()).fit(FULL, LATENT[:, 0])
    scoring = make_scorer(lambda y, predicted: -np.mean((y - predicted) ** 2))
    table = score_by_missing_rate(
        model, FULL, LATENT[:, 0], rates=[0, 0.5, 1], n_repeats=30, scoring=scoring, random_state=0
    )
    alone = [scoring(model, FULL.select(name), LATENT[:, 0]) for name in FULL.names]
    assert table["score"].iloc[0] == pytest.approx(scoring(model, FULL, LATENT[:, 0]))
    assert table["score"].iloc[2] == pytest.approx(np.mean(alone), rel=0.05)
    assert table["score"].is_monotonic_decreasing
    assert_allclose(table["missing"], [0, 0.375, 0.5], atol=0.01)
    assert (table["n_samples"] == len(Y)).all()


def test_predicting_a_sample_twice_does_not_narrow_its_interval():
    splits = list(FOLDS.split(Y))
    pd.testing.assert_frame_equal(
        *(score_by_pattern(SVM, X, Y, cv=splits * repeats, random_state=0) for repeats in (1, 2))
    )


class KnowsItsGroups(ClassifierMixin, BaseEstimator):
    """Predicts 1 for a sample whose group, held in its view, was passed to `fit`."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y, groups):
        assert len(groups) == len(y)
        self.classes_, self.seen_ = np.unique(y), X["group"].ravel()
        return self

    def predict(self, X):
        return np.isin(X["group"].ravel(), self.seen_).astype(int)


def test_groups_stay_together_and_reach_the_estimators_own_tuning():
    groups = np.arange(len(Y)) % 10
    views = Views({"group": groups})

    def score(model):
        return score_by_pattern(model, views, Y, cv=2, groups=groups)["score"].item()

    assert score(make_pipeline(PerView(None), KnowsItsGroups())) == pytest.approx(np.mean(Y == 0))
    assert 0 < score(GridSearchCV(SVM, {"C": [1]}, cv=GroupKFold(2))) < 1
    with config_context(enable_metadata_routing=True):
        assert score(KnowsItsGroups().set_fit_request(groups=True)) == pytest.approx(
            np.mean(Y == 0)
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: score_by_pattern(Ridge(), X["view0"], Y, cv=2), "one table"),
        (lambda: score_by_pattern(SVM, X.drop("view0"), Y, cv=2), "no view at all"),
        (lambda: score_by_pattern(SVM, X[:0], Y[:0], cv=2), "no sample"),
        (lambda: score_by_pattern(SVM, X, Y[1:], cv=2), "149 labels"),
        (lambda: score_by_pattern(SVM, X, Y, cv=2, confidence=95), "confidence"),
        (lambda: score_by_pattern(SVM, X, Y, cv=2, scoring="acuracy"), "acuracy"),
        (lambda: score_by_pattern(PerView(None), X, Y, cv=2), "cannot predict"),
        (lambda: score_by_pattern(SVM, X, Y, cv=2, groups=LATENT), "one value for each"),
        (lambda: score_by_pattern(SVM, X, Y, cv=2, params={"X_target": X}), "one value for each"),
        (lambda: score_by_pattern(SVM, X, Y, params={"sample_weight": Y}), "only with cv"),
        (lambda: view_importance(SVM, X, Y, refit=True), "cv=5"),
        (lambda: score_by_missing_rate(SVM, X, Y, cv=2, rates=[30]), "rates"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_unfitted_estimator_needs_cv():
    with pytest.raises(NotFittedError, match="cv=5"):
        score_by_pattern(SVM, X, Y)


def test_a_view_alone_is_scored_on_the_samples_that_have_it():
    model = clone(SVM).fit(FULL, Y)
    table = view_importance(model, X, Y)
    for name, has in zip(X.names, X.observed.T, strict=True):
        right = (model.predict(X[has].select(name)) == Y[has]).sum()
        interval = binomtest(right, has.sum()).proportion_ci(method="wilson")
        row = table.loc[name, ["alone", "alone_low", "alone_high", "n_alone"]]
        assert_allclose(row, [right / has.sum(), *interval, has.sum()])


def test_losing_a_view_is_a_loss_also_where_lower_is_better(few_resamples):
    model = on_landmarks(Ridge()).fit(FULL, LATENT[:, 0])
    ours, theirs = (
        view_importance(model, FULL, LATENT[:, 0], scoring=scoring)["hidden"]
        for scoring in ("mae", "neg_mean_absolute_error")
    )
    assert_allclose(ours, theirs)


def test_a_target_reaches_each_fit_whole_and_held_out_rows_count_as_the_source():
    target = Target({name: FULL[name] + 20 for name in FULL.names})
    model, params = AdaptedClassifier(), {"X_target": target}
    expected = cross_val_score(model, FULL, Y, cv=FOLDS, scoring=source_scorer(), params=params)
    table = view_importance(model, FULL, Y, cv=FOLDS, params=params)
    assert table.attrs["score"] == pytest.approx(expected.mean()) and expected.mean() > 0.7
    assert table["refitted"].notna().all()
    model.fit(FULL, Y, X_target=target)
    table = score_by_pattern(model, FULL, Y, scoring=source_scorer("accuracy"))
    assert table.attrs == {
        "scoring": "accuracy",
        "score": pytest.approx(model.score(FULL, Y, domain="source")),
    }
