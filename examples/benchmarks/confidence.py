"""Every confidence that the default models state, against what is observed."""

from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
import public_sets as sets
from measuring import each, few, peer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from survival import COHORTS, folds, standardised
from tabulating import means, paired, with_mean

import mvda

TITLE = "Stated confidence"
#: Half of a data set trains, but no more rows than this.
MOST_ROWS = 1000


def laboratory(column):
    """A skewed, positive value of SUPPORT2, from the other columns."""
    X = sets.support()[0]
    tables = {name: X.to_frame(name) for name in X.names}
    y = tables["lab"].pop(column)
    return mvda.Views(tables)[y.notna().to_numpy()], y.dropna().to_numpy()


def oil():
    X, y = sets.corn()
    return mvda.Views([X]), y[:, 1]


def studies(*names):
    return {name: partial(sets.pooled_study, name) for name in names}


CLASSES = sets.FIVE_SETS | {
    "tumours": sets.tumours,
    "blood cells": sets.blood_cells,
    "gas sensors": partial(sets.gas, 2),
    "people": partial(sets.person, 1),
    "SUPPORT2": sets.support,
    **studies("amazon", "pancreas", "breast_er", "icu", "defects", "crc"),
    "ROSMAP": sets.rosmap,
    "heart": sets.heart,
}
NUMBERS = {
    "corn oil": oil,
    **studies("abide_age", "wine"),
    "bilirubin": partial(laboratory, "bili"),
    "urea": partial(laboratory, "bun"),
}


def cases(data, small):
    """(name, training rows, seed): one half of each set, and three small cohorts of some."""
    cohorts = product(small, (40, 80), range(3))
    return few(product(data, ["half"], [0])) + few(cohorts)


def split(data, name, size, seed):
    X, y = data[name]()
    size = min(len(y) // 2, MOST_ROWS) if size == "half" else size
    order = np.random.default_rng(seed).permutation(len(y))
    return X, y, order[:size], order[size : size + 2 * MOST_ROWS]


def single_views(X, y):
    """Each view alone, with the targets of the samples that have it."""
    for name, seen in zip(X.names, X.observed.T, strict=True):
        if seen.any():
            yield X[seen].select(name), y[seen]


def around_a_forest(wrapper, forest, X, y, train, test):
    """MAPIE's cross-conformal wrapper of the best of four forests, and the test rows for it."""
    table = standardised(X, train)
    forests = (
        forest(max_features=share, min_samples_leaf=leaf, oob_score=True, random_state=0)
        for share, leaf in product(("sqrt", 0.3), (1, 5))
    )
    best = max(forests, key=lambda model: model.fit(table[train], y[train]).oob_score_)
    wrapped = wrapper(best.set_params(oob_score=False), 0.9, random_state=0)
    return wrapped.fit_conformalize(table[train], y[train]), table[test]


def by_class(held, y):
    """The percentage of each class's samples whose set holds it."""
    return 100 * pd.Series(held[np.arange(len(y)), y]).groupby(y).mean()


def calibration_error(proba, y):
    """The mean gap in points between stated and observed, in tenths of each class's probability."""
    errors = (proba - (y[:, None] == np.arange(proba.shape[1])))[
        proba.argsort(0), range(len(proba.T))
    ]
    return (
        100
        * sum(np.abs(part.sum(axis=0)).sum() for part in np.array_split(errors, 10))
        / 2
        / len(y)
    )


def one_classifier(name, size, seed):
    X, y, train, test = split(CLASSES, name, size, seed)
    test = test[np.isin(y[test], y[train])]
    y = np.searchsorted(np.unique(y[train]), y)
    model = mvda.LandmarkClassifier(random_state=0).fit(X[train], y[train])
    wrapper = peer("mapie.classification").CrossConformalClassifier
    mapie, table = around_a_forest(wrapper, RandomForestClassifier, X, y, train, test)
    X, y = X[test], y[test]
    ours, theirs, proba = model.predict_set(X), mapie.predict_set(table)[1], model.predict_proba(X)
    alone = [
        (model.predict_set(views), model.predict_proba(views), own)
        for views, own in single_views(X, y)
    ]
    return {
        "ours": by_class(ours, y),
        "MAPIE": by_class(theirs[..., 0], y),
        "alone": [by_class(held, own).mean() for held, _, own in alone],
        "sizes": [held.sum(axis=1).mean() for held in (ours, theirs)],
        "probabilities": {
            "stated": 100 * proba.max(axis=1).mean(),
            "right": 100 * np.mean(proba.argmax(axis=1) == y),
            "calibration error": calibration_error(proba, y),
            "one view: stated": 100 * np.mean([p.max(axis=1).mean() for _, p, _ in alone]),
            "one view: right": 100 * np.mean([np.mean(p.argmax(1) == own) for _, p, own in alone]),
        },
    }


@cache
def classifiers():
    return each(one_classifier, cases(CLASSES, ("icu", "defects", "crc", "ROSMAP", "heart")))


def part(runs, key):
    """One part of each run, as a table of means by data set and size."""
    return means({case: pd.Series(run[key]) for case, run in runs.items()}, "data", "rows")


def prediction_sets():
    """How often, in %, a 90 % set holds the true class: the mean over the classes, and the class
    that fares worst. The model trains on a random half of at most 1,000 rows (one draw), or on
    40 or 80 rows (three draws). MAPIE's cross-conformal sets surround the best of four random
    forests; they aim at 90 % of all samples and not of each class, and may be empty. mvda's never
    are, so they cover more than stated where the model is right more often than that.
    """
    ours, theirs, alone, sizes = (
        part(classifiers(), k) for k in ("ours", "MAPIE", "alone", "sizes")
    )
    table = {
        "mvda / MAPIE: mean class": paired(ours.mean(axis=1), theirs.mean(axis=1)),
        "worst class": paired(ours.min(axis=1), theirs.min(axis=1)),
        "classes in a set": paired(*(sizes[k].map("{:.2f}".format) for k in (0, 1))),
        "mvda with one view: mean": alone.mean(axis=1),
        "worst view": alone.min(axis=1),
    }
    return pd.DataFrame(table)


def probabilities():
    """For the same models, in %: the mean probability of the predicted class, and how often that is
    right. The calibration error is the gap between stated and observed within tenths of each
    class's probability, summed over the classes and halved; chance alone gives a few points.
    """
    return part(classifiers(), "probabilities")


def coverage(ends, y, predicted):
    inside = 100 * ((ends[:, 0] <= y) & (y <= ends[:, 1]))[np.argsort(predicted)]
    return {
        "all": inside.mean(),
        "lowest fifth": inside[: len(y) // 5].mean(),
        "highest tenth": inside[-len(y) // 10 :].mean(),
        "width": 100 * np.mean(ends[:, 1] - ends[:, 0]) / y.std(),
    }


def one_regressor(name, size, seed):
    X, y, train, test = split(NUMBERS, name, size, seed)
    model = mvda.LandmarkRegressor(random_state=0).fit(X[train], y[train])
    wrapper = peer("mapie.regression").CrossConformalRegressor
    mapie, table = around_a_forest(wrapper, RandomForestRegressor, X, y, train, test)
    predicted, ends = mapie.predict_interval(table)
    X, y = X[test], y[test]

    def ours(views, truth):
        return coverage(model.predict_interval(views), truth, model.predict(views))

    view, column = mvda.explain(model, X[:100]).values.abs().mean().idxmax()
    tables = {name: X.to_frame(name) for name in X.names}
    tables[view][column] = tables[view][column].where(np.zeros(len(y), bool))
    return {
        "ours": ours(X, y),
        "MAPIE": coverage(ends[..., 0], y, predicted),
        "alone": [ours(views, own)["all"] for views, own in single_views(X, y)],
        "blank": [ours(tables, y)["all"]],
    }


def prediction_intervals():
    """How often, in %, a 90 % interval holds the target, as mvda / MAPIE, with the same draws and
    forests. The fifth and the tenth are those of each model's predictions, and the width is in % of
    the target's standard deviation. The main column is the one that `explain` credits most.
    """
    runs = each(one_regressor, cases(NUMBERS, ("abide_age", "wine", "urea")))
    table, alone = paired(part(runs, "ours"), part(runs, "MAPIE")), part(runs, "alone")
    table["mvda with one view: mean"], table["worst view"] = alone.mean(axis=1), alone.min(axis=1)
    table["main column blank"] = part(runs, "blank")[0]
    return table


def one_cohort(name):
    X, y = sets.cohort(name)
    when, names = (
        np.median(y["time"]),
        {"all views": X.names, "clinical": ["clinical"], "RNA": ["rna"]},
    )
    stated = {key: np.full(len(y), np.nan) for key in names}
    for train, test in folds(y, 3):
        model = mvda.LandmarkSurvival(random_state=0).fit(X[train], y[train])
        for key, views in names.items():
            stated[key][test] = model.predict_survival(X[test].select(*views), [when])[:, 0]

    def gap(key, rows):
        estimate = peer("sksurv.nonparametric").kaplan_meier_estimator
        times, observed = estimate(y["event"][rows], y["time"][rows])
        return 100 * (stated[key][rows].mean() - observed[times <= when][-1])

    return {
        f"{key}: {third}": gap(key, rows)
        for key in names
        for third, rows in zip(
            ("high risk", "middle", "low"), np.array_split(np.argsort(stated[key]), 3), strict=True
        )
    }


def survival_curves():
    """Stated minus observed survival at the median follow-up, in points, in each third of the
    predicted risk, from three folds. Kaplan and Meier's estimate for a third has a standard error
    of 3 to 5 points.
    """
    return with_mean(means(each(one_cohort, product(few(COHORTS))), "cohort"))


TABLES = [prediction_sets, probabilities, prediction_intervals, survival_curves]
