"""Signature beside the lasso."""

import time
from functools import partial
from itertools import product

import numpy as np
import public_sets as sets
from measuring import each, few, peer, size
from sklearn.linear_model import LogisticRegression, lars_path
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold
from survival import concordance, standardised
from tabulating import by_row, means, with_mean

import mvda

TITLE = "Signatures"
COLUMNS = 10


def logistic_lasso(X, y):
    """The last coefficients on the path that have no more columns."""
    coef = np.zeros(X.shape[1])
    for C in np.geomspace(1, 100, 40) / len(X):
        model = LogisticRegression(l1_ratio=1, C=C, solver="liblinear", random_state=0).fit(X, y)
        if np.count_nonzero(model.coef_) > COLUMNS:
            break
        coef = model.coef_[0]
    return coef, 0


def linear_lasso(X, y):
    return last_small(lars_path(X, y - y.mean(), method="lasso", max_iter=40)[2]), y.mean()


def cox_lasso(X, y):
    net = peer("sksurv.linear_model").CoxnetSurvivalAnalysis(l1_ratio=1, alpha_min_ratio=0.2)
    return last_small(net.fit(X, y).coef_), 0


def last_small(path):
    return path[:, np.cumprod(np.count_nonzero(path, axis=0) <= COLUMNS).sum() - 1]


CLASSES = mvda.LandmarkClassifier, "decision_function", logistic_lasso, roc_auc_score
NUMBERS = mvda.LandmarkRegressor, "predict", linear_lasso, r2_score
SURVIVAL = mvda.LandmarkSurvival, "predict", cox_lasso, concordance


def pooled(kind, *names):
    return {name: (partial(sets.pooled_study, name), kind) for name in names}


def cohorts(*names):
    return {name: (partial(sets.cohort, name), SURVIVAL) for name in names}


DEVELOPED = {"ROSMAP": (sets.rosmap, CLASSES), "heart": (sets.heart, CLASSES)}
DEVELOPED |= pooled(CLASSES, "crc", "icu", "breast_er") | pooled(NUMBERS, "abide_age")
DEVELOPED |= cohorts("blca", "kirc", "lihc")
SET_ASIDE = {"SUPPORT2": (sets.support, CLASSES)} | pooled(CLASSES, "amazon", "defects")
SET_ASIDE |= pooled(NUMBERS, "wine") | cohorts("gbmlgg", "hnsc", "lusc", "skcm")


def one_fold(name, fold):
    load, (estimator, method, lasso, score) = (DEVELOPED | SET_ASIDE)[name]
    X, y = load()
    train, test = list(KFold(5, shuffle=True, random_state=0).split(y))[fold]
    table = standardised(X, train)
    coef, intercept = lasso(table[train], y[train])
    signature = mvda.Signature(estimator(random_state=0), COLUMNS).fit(X[train], y[train])
    theirs = 100 * score(y[test], table[test] @ coef + intercept)
    ours = 100 * score(y[test], getattr(signature, method)(X[test]))
    return {"lasso": theirs, "mvda": ours, "lead": ours - theirs}


def compared(studies):
    return with_mean(means(each(one_fold, product(few(studies), few(range(5)))), "study"))


def developed():
    """Ten columns, on studies that the method was developed on. The score in % is the AUC, R² for
    abide_age, or Harrell's concordance for the cancer cohorts; the mean of five folds. The lasso
    is the last on its path with ten terms, of a logistic, linear or Cox regression. It counts each
    category as a column, where a signature counts a column of categories once.
    """
    return compared(DEVELOPED)


def set_aside():
    """The same on studies that were set aside until the method was fixed. For wine it is R²."""
    return compared(SET_ASIDE)


def seconds():
    """Processor seconds of a fit on 500 samples of 20,000 made-up columns, five of which matter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, size(20_000, 200)))
    y = X[:, :5].sum(axis=1) > rng.logistic(size=500)
    model, rows = mvda.LandmarkClassifier(views=2, random_state=0), {}
    for name, estimator in {"default model": model, "signature": mvda.Signature(model)}.items():
        estimator.fit(X[:60, :100], y[:60])  # compiles the loops
        start = time.process_time()
        estimator.fit(X, y)
        rows[name] = {"seconds": time.process_time() - start}
    return by_row(rows, "model")


TABLES = [developed, set_aside, seconds]
