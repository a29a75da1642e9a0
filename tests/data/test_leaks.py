import warnings

import numpy as np
import pandas as pd
import pytest

import mvda
from mvda.data._leaks import warn_of_leaks

RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=120)
SHEET = pd.DataFrame(RNG.normal(size=(120, 3)), columns=["a", "b", "c"])
CLASSIFIERS = [mvda.MVLSVM, mvda.MVMLClassifier, mvda.SVM2K, mvda.LandmarkClassifier]


@pytest.mark.parametrize(
    "copy",
    [
        np.array(["x", "y", "z"])[Y],
        7 - 2.5 * Y,
        2 * Y + (SHEET["a"] > 0),
        np.where(RNG.random(120) < 0.3, np.nan, Y),
    ],
)
def test_the_label_left_in_its_sheet_is_named(copy):
    with pytest.warns(UserWarning, match="Column 'status' of view 'clinic' gives the target away"):
        mvda.MVLSVM(5).fit({"clinic": SHEET.assign(status=copy)}, Y)


def test_a_numeric_target_is_found_in_other_units():
    kilos = RNG.normal(70, 10, 120)
    sheet = SHEET.assign(pounds=np.where(Y == 0, np.nan, 2.2046 * kilos).round(1))
    with pytest.warns(UserWarning, match="Column 'pounds' of view 'view0'"):
        mvda.MVMLRegressor("identity", 5).fit(sheet, np.c_[RNG.normal(size=120), kilos])


DAYS = RNG.exponential(900, 120).round() + 1


@pytest.mark.parametrize(
    "copy",
    [
        (DAYS / 365).round(),
        np.log(DAYS),
        np.where(Y == 0, DAYS // 30, np.nan),
        np.where(Y == 0, RNG.random(120), 1) * DAYS / 30.44,
    ],
    ids=["rounded", "transformed", "partly filled", "another endpoint"],
)
def test_the_follow_up_time_is_found_in_any_form(copy):
    with pytest.warns(UserWarning, match="Column 'late' of"):
        warn_of_leaks(mvda.Views([SHEET.assign(late=copy)]), DAYS, classes=False)


@pytest.mark.parametrize(
    "copy",
    [
        np.where(Y == 0, DAYS, np.nan),
        np.where(Y == 0, np.nan, DAYS),
        np.where((Y == 0) & (DAYS > 200), DAYS, np.nan),
        np.where(Y == 0, 0, DAYS),
    ],
)
def test_a_column_that_is_filled_in_by_class_is_named(copy):
    with pytest.warns(UserWarning, match="Column 'late' of"):
        warn_of_leaks(mvda.Views([SHEET.assign(late=copy)]), Y, classes=True)


def test_a_strong_predictor_and_uneven_gaps_are_no_leak():
    gaps = np.where(RNG.random(120) < np.where(Y == 0, 0.8, 0.2), np.nan, 1 + RNG.random(120))
    X = mvda.Views([SHEET.assign(close=DAYS * RNG.lognormal(0, 0.1, 120), gaps=gaps, same=5.0)])
    with warnings.catch_warnings(action="error"):
        warn_of_leaks(X, DAYS, classes=False)
        warn_of_leaks(X, Y, classes=True)


@pytest.mark.parametrize("n", [4, 12, 20, 30, 200])
@pytest.mark.parametrize("classes", [True, False])
def test_chance_and_honest_signal_raise_no_alarm(n, classes):
    rng = np.random.default_rng(n)
    for y in (np.arange(n) % 2, (np.arange(n) < 2).astype(int)):
        rare = rng.random((n, 20_000)) < y.mean()
        X = mvda.Views([rare, y + rng.normal(0, 0.05, n), np.ones(n)])
        with warnings.catch_warnings(action="error"):
            warn_of_leaks(X, y if classes else y.astype(float), classes=classes)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_ids_as_labels_are_refused(kind):
    with pytest.raises(ValueError, match="50000 classes among 50000 samples.*LandmarkRegressor"):
        kind(views=2).fit(np.ones((50_000, 2)), np.arange(50_000))
    with pytest.raises(ValueError, match="120 classes among 120 samples.*ids"):
        kind(views=3).fit(SHEET, [f"P{i}" for i in range(120)])


@pytest.mark.parametrize("ages", [np.arange(120) % 70, RNG.normal(60, 9, 120).round()])
def test_measurements_as_labels_point_to_the_regressor(ages):
    with pytest.warns(UserWarning, match="classes among 120 samples.*LandmarkRegressor"):
        mvda.MVLSVM(5).fit(SHEET, ages)
    with pytest.raises(ValueError, match="continuous.*LandmarkRegressor"):
        mvda.MVLSVM(5).fit(SHEET, ages + 0.5)


@pytest.mark.parametrize("kind", [mvda.MVLSVM, mvda.MVMLRegressor, mvda.LandmarkRegressor])
def test_survival_targets_point_to_their_estimator(kind):
    frame = pd.DataFrame({"event": Y > 0, "time": Y + 1.0})
    for y in (frame, frame.set_axis(["dead", "days"], axis=1).to_records(index=False)):
        with pytest.raises(ValueError, match="LandmarkSurvival"):
            kind().fit(SHEET, y)


def test_one_reset_index_gets_a_warning_whose_advice_works():
    order = RNG.permutation(120)
    for table, labels in [(SHEET, pd.Series(Y, order)), (SHEET.set_axis(order), pd.Series(Y))]:
        with pytest.warns(UserWarning, match="matched by index"):
            mvda.MVLSVM(5).fit(table, labels)
        with warnings.catch_warnings(action="error"):
            mvda.MVLSVM(5).fit(table, labels.to_numpy()).fit(table, labels.loc[table.index])
