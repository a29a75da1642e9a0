"""What a model's outputs tell of who was in its training data."""

from itertools import product

import numpy as np
import pandas as pd
import public_sets as sets
from measuring import each, few
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tabulating import means, paired

import mvda

TITLE = "Sharing a model"

DATA = {
    "heart": sets.heart,
    "ROSMAP": sets.rosmap,
    "Prokaryotic": sets.FIVE_SETS["Prokaryotic"],
    "uWave": sets.FIVE_SETS["uWave"],
}


def told_apart(name, seed):
    X, y = DATA[name]()
    train, test = sets.halves(y, seed)
    flat = pd.get_dummies(pd.concat({view: X.to_frame(view) for view in X.names}, axis=1))
    flat, codes = flat.to_numpy(float), np.unique(y, return_inverse=True)[1]
    linear = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000))
    models = {
        "random forest": (RandomForestClassifier(300, random_state=0), flat),
        "logistic regression": (linear, flat),
        "mvda": (mvda.LandmarkClassifier(random_state=0), X),
    }
    is_member, scores = np.isin(np.arange(len(y)), train), {}
    for method, (model, rows) in models.items():
        probabilities = model.fit(rows[train], y[train]).predict_proba(rows)
        of_own_class = probabilities[np.arange(len(y)), codes]
        scores[method] = 100 * roc_auc_score(is_member, of_own_class)
        scores[f"accuracy of {method}"] = 100 * np.mean((probabilities.argmax(1) == codes)[test])
    return scores


def membership():
    """How well the probability that a model gives to a sample's own class tells its training
    samples from others (Yeom et al. 2018), as an AUC in %, where 50 is not at all; and after the
    slash its accuracy in %. Means of three stratified splits into halves. The peers are
    scikit-learn's, untuned, on all columns side by side. Someone who fits models of their own on
    similar data can do better, against any of the three.
    """
    table = means(each(told_apart, product(few(DATA), few(range(3)))), "data")
    methods = table.columns[::2]
    return paired(table[methods], table.iloc[:, 1::2].set_axis(methods, axis=1))


TABLES = [membership]
