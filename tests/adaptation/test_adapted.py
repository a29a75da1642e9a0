import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from mvda import MVLSVM, adaptation as da

RNG = np.random.default_rng(0)
SOURCE, TARGET = RNG.normal(size=(100, 2)), RNG.normal(0.7, 0.6, (100, 2))
Y = (SOURCE**2).sum(axis=1)


@pytest.mark.filterwarnings("error")
def test_a_search_keeps_the_whole_target_and_validates_on_the_source(domains):
    X, y, X_target, y_target = domains
    search = GridSearchCV(da.AdaptedClassifier(estimator=SVC()), {"estimator__C": [1, 9]}, cv=2)
    search.set_params(scoring=da.source_scorer())
    assert search.fit(X, y, X_target=da.Target(X_target)).score(X, y) > 0.9
    assert search.best_estimator_.score(X_target, y_target) > 0.9
    folds = cross_validate(
        search,
        X,
        y,
        cv=2,
        params={"X_target": da.Target(X_target)},
        scoring=da.source_scorer(["accuracy", "f1_macro"]),
        return_estimator=True,
    )
    assert folds["test_f1_macro"].min() > 0.9
    assert folds["estimator"][0].best_estimator_.adapter_.columns_.moments["target"].count[0] == 80


def test_source_rows_taken_for_the_targets_are_warned_of(domains):
    X, y, X_target, _ = domains
    with pytest.warns(UserWarning, match="domain='source'"):
        da.AdaptedClassifier().fit(X, y, X_target).predict(X)


def test_a_pipeline_step_that_missed_the_target_is_warned_of(domains):
    X, y, X_target, _ = domains
    model = make_pipeline(StandardScaler(), da.AdaptedClassifier())
    with pytest.warns(UserWarning, match="must transform X_target"):
        model.fit(X + 50, y, adaptedclassifier__X_target=X_target + 50).predict(X_target + 50)


@pytest.mark.filterwarnings("error")
def test_both_ways_for_preprocessing_to_reach_the_target(domains):
    X, y, X_target, _ = domains
    inside = da.AdaptedClassifier(preprocessor=StandardScaler()).fit(X, y, X_target)
    with config_context(enable_metadata_routing=True):
        steps = [("scale", StandardScaler()), ("model", da.AdaptedClassifier())]
        routed = Pipeline(steps, transform_input=["X_target"]).fit(X, y, X_target=X_target)
    scaler = StandardScaler().fit(X)
    plain = da.AdaptedClassifier().fit(scaler.transform(X), y, scaler.transform(X_target))
    for model in inside, routed:
        assert_allclose(
            model.predict_proba(X_target), plain.predict_proba(scaler.transform(X_target))
        )


def test_routed_weights_reach_only_the_steps_that_ask(domains):
    X, y = domains[:2]
    weights = 1.0 * (y > 0)
    with config_context(enable_metadata_routing=True):
        adapter = da.SubspaceAlignment().set_fit_request(sample_weight=True)
        steps = [da.SubspaceProjection(), adapter]
        last = da.JointAlignmentClassifier(n_landmarks=20)
        model = make_pipeline(*steps, last).fit(X, y, sample_weight=weights)
    assert [step.columns_.moments["source"].count[0] for step in steps] == [80, weights.sum()]
    assert len(model.classes_) == 3


def test_a_preprocessor_may_encode_text(domains):
    X, y, X_target, y_target = domains
    X, X_target = (
        pd.DataFrame(x).add_prefix("x").assign(site=["a", "b"] * 40) for x in (X, X_target)
    )
    encoder = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    assert (
        da.AdaptedClassifier(preprocessor=encoder).fit(X, y, X_target).score(X_target, y_target)
        > 0.9
    )


def test_an_adapter_is_a_pipeline_step(domains):
    X, y, X_target, y_target = domains
    model = make_pipeline(da.SubspaceAlignment(), SVC()).fit(
        X, y, subspacealignment__X_target=X_target
    )
    assert model.score(X_target, y_target) > 0.9
    assert da.source_scorer("accuracy")(model, X, y, sample_weight=np.ones(80)) > 0.9


def test_one_table_is_split_into_views(domains):
    X, y, X_target, _ = domains
    split = da.AdaptedClassifier(views=2).fit(X, y, X_target).predict_proba(X_target)
    parts, target_parts = np.hsplit(X, 2), np.hsplit(X_target, 2)
    assert_allclose(
        split, da.AdaptedClassifier().fit(parts, y, target_parts).predict_proba(target_parts)
    )


@pytest.mark.parametrize("storage", [np.asarray, csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(1e-9),
        make_pipeline(StandardScaler(), Ridge(1e-9)),
        GridSearchCV(Ridge(), {"alpha": [1e-9]}),
        VotingRegressor([("ridge", Ridge(1e-9))]),
    ],
)
def test_weights_multiply_and_reach_the_estimator(estimator, storage):
    if storage is csr_array and isinstance(estimator, Pipeline):
        estimator = make_pipeline(StandardScaler(with_mean=False), Ridge(1e-9))
    own = np.linspace(0.5, 2, 100)
    model = da.AdaptedRegressor(da.ULSIF(random_state=0), estimator)
    model.fit(storage(SOURCE), Y, storage(TARGET), sample_weight=own)
    expected = LinearRegression().fit(SOURCE, Y, own * model.adapter_.weights_).predict(TARGET)
    assert_allclose(model.predict(storage(TARGET)), expected, atol=1e-3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "estimator",
    [LogisticRegressionCV(Cs=2, cv=2), StackingClassifier([("a", LogisticRegression())], cv=2)],
)
def test_estimators_with_their_own_folds_get_the_weights(estimator):
    model = da.AdaptedClassifier(da.ULSIF(random_state=0), estimator).fit(SOURCE, Y > 1, TARGET)
    expected = clone(estimator).fit(SOURCE, Y > 1, sample_weight=model.adapter_.weights_)
    assert_allclose(model.predict_proba(TARGET), expected.predict_proba(TARGET))


@pytest.mark.parametrize("estimator", [MVLSVM(20, random_state=0), LogisticRegression()])
def test_weights_on_views_with_holes(estimator, view_domains):
    X, y = view_domains[:2]
    model = da.AdaptedClassifier(da.ULSIF(random_state=0), estimator).fit(X[::2], y[::2], X[1::2])
    assert model.score(X[1::2], y[1::2]) > 0.85


def test_a_calibrated_estimator_of_views_gets_views(view_domains):
    X, y = view_domains[:2]
    model = da.AdaptedClassifier(da.ULSIF(), CalibratedClassifierCV(MVLSVM(10), cv=2)).fit(X, y)
    assert model.estimator_.calibrated_classifiers_[0].estimator.view_names_ == list(X.names)


def test_the_source_scorer_matches_labels_and_weights_by_id(domains):
    X, y = pd.DataFrame(domains[0]), domains[1]
    model, weights = da.AdaptedClassifier().fit(X, y), np.arange(80.0)
    y = np.where(weights < 40, y, 0)
    expected = np.average(model.predict(X) == y, weights=weights)
    score = da.source_scorer("accuracy")(model, X, pd.Series(y)[::-1], pd.Series(weights)[::-1])
    assert score == pytest.approx(expected)


def test_bad_combinations_are_refused(domains):
    X, y = domains[:2]
    with pytest.raises(ValueError, match="KNeighborsClassifier.fit takes no sample_weight"):
        da.AdaptedClassifier(da.KLIEP(), KNeighborsClassifier()).fit(X, y)
    with pytest.raises(ValueError, match="preprocessor="):
        da.AdaptedClassifier(StandardScaler()).fit(X, y)
    for model in da.AdaptedClassifier(estimator=Ridge()), da.AdaptedRegressor(estimator=SVC()):
        with pytest.raises(ValueError, match="cannot wrap"):
            model.fit(X, y)
    with pytest.raises(ValueError, match="X_target is None"):
        da.mmd(X, None)
    with pytest.raises(ValueError, match="found no estimator"):
        da.source_scorer()(make_pipeline(SVC()).fit(X, y), X, y)
    with pytest.raises(ValueError, match="acuracy"):
        da.source_scorer("acuracy")
    assert not hasattr(da.AdaptedClassifier(estimator=SVC()), "predict_proba")
