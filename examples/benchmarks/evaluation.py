"""How far intervals, markers and explanations can be trusted."""

from itertools import product

import numpy as np
import pandas as pd
import public_sets as sets
from measuring import duration, each, few, peer, size, timed
from scipy.stats import ttest_ind
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, scale
from tabulating import by_row, means

import mvda
from mvda.inspection import feature_importance

TITLE = "Evaluation and explanations"


def covered(n_samples, n_columns, effect, seed):
    rng = np.random.default_rng([n_samples, n_columns, seed])
    y = rng.integers(2, size=30 * n_samples)
    values = rng.normal(size=(len(y), n_columns)) + effect * y[:, None]
    X = mvda.Views({"a": values, "b": values[:, :1] + rng.normal(size=(len(y), 1))})
    joined = FunctionTransformer(lambda X: np.nan_to_num(np.hstack([X["a"], X["b"]])))
    model, cohort = make_pipeline(joined, LogisticRegression()), (X[:n_samples], y[:n_samples])
    result = mvda.evaluate(model, *cohort, baselines=False, random_state=seed)
    new, y = X[n_samples:], y[n_samples:]
    said, probabilities = model.fit(*cohort).predict(new), model.predict_proba(new)[:, 1]
    without = model.predict(new.keep({"a": np.zeros(len(new), bool)}))
    bounds = result.scores[["low", "high"]].T
    bounds["lead"] = result.views.loc["a", ["hidden_low", "hidden_high"]].to_numpy(float)
    truths = {
        "accuracy": np.mean(said == y),
        "sensitivity": said[y == 1].mean(),
        "roc_auc": roc_auc_score(y, probabilities),
        "brier": np.mean((probabilities - y) ** 2),
        "lead": np.mean(said == y) - np.mean(without == y),
    }
    row = {}
    for name, truth in truths.items():
        low, high = bounds[name]
        row |= {name: 100 * (low <= truth <= high), f"{name}, width": 100 * (high - low)}
    return row


def coverage():
    """How often, in %, `evaluate`'s 95 % interval of five folds holds the score of a logistic
    regression on new samples, and its mean width in points. The lead is the accuracy lost without
    the main view. Each row is of 200 simulated cohorts.
    """
    cases = [(60, 20, 0), (60, 20, 0.25), (300, 20, 0), (300, 20, 0.25), (300, 3, 0.8)]
    results = each(covered, [(*case, seed) for case in cases for seed in range(size(200, 1))])
    return means(results, "samples", "columns", "effect")


def planted(cohort):
    X, rng = sets.cohort(cohort)[0].select("rna", "mutations"), np.random.default_rng(0)
    genes = X.to_frame("rna").clip(-3, 3)
    chosen = rng.choice(genes.columns[genes.std() > 0.7], 5, replace=False)
    risk = genes[chosen] @ [1, -1, 1, -1, 1] + rng.normal(0, 0.5, len(genes))
    y, Z = risk > risk.median(), pd.concat({v: X.to_frame(v) for v in X.names}, axis=1).fillna(0)
    table = feature_importance(mvda.LandmarkClassifier(random_state=0), X, y, random_state=0)
    rankings = {
        "t-test": pd.Series(np.abs(ttest_ind(Z[y], Z[~y]).statistic), Z.columns),
        "lasso": pd.Series(np.abs(LassoCV(alphas=20, eps=0.05).fit(scale(Z), y).coef_), Z.columns),
        "mvda": table["importance"],
    }
    truth, stable = {("rna", gene) for gene in chosen}, set(table.index[table["stable"]])
    found = {name: len(truth & set(r.nlargest(10).index)) for name, r in rankings.items()}
    return found | {"stable, planted": len(stable & truth), "stable, other": len(stable - truth)}


def markers():
    """Labels are made once from five real genes of a cancer cohort. Cells count those in each
    method's top ten, and the columns that `feature_importance` calls stable.
    """
    return by_row(each(planted, product(few(["blca", "kirc", "lihc"]))), "cohort")


def explanations():
    """A model of half of ROSMAP explains the other half; times are medians of three. The
    reference is shap's permutation explainer with 20 permutations on five samples, where an absent
    column takes its training mean.
    """
    shap, (views, y) = peer("shap"), sets.rosmap()
    X, (train, test) = sets.side_by_side(views), sets.halves(y)
    model = mvda.LandmarkClassifier(views=3, random_state=0).fit(X[train], y[train])
    some, typical = X[test[: size(5, 1)]], X[train].mean(axis=0, keepdims=True)

    def shapley(n_permutations, seed):
        explainer = shap.PermutationExplainer(model.decision_function, typical, seed=seed)
        return explainer(some, max_evals=n_permutations * (2 * X.shape[1] + 1), silent=True).values

    reference, rows = shapley(size(20, 2), seed=0).ravel(), {}
    for name, explain in {
        "`explain`": lambda: mvda.explain(model, X[test]).values.to_numpy(),
        "shap, one permutation": lambda: shapley(1, seed=1),
    }.items():
        seconds, values = timed(explain)
        agreement = np.corrcoef(values[: len(some)].ravel(), reference)[0, 1]
        rows[name] = {
            "time for a sample": duration(seconds / len(values)),
            "correlation with the reference": f"{agreement:.3f}",
        }
    return by_row(rows, "method")


TABLES = [coverage, markers, explanations]
