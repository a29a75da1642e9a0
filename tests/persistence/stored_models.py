"""Keep a small saved model of every estimator, for all later releases to open.

    python tests/persistence/stored_models.py

For each case that has no file of today's format, this writes `<case>.mvda`, and `<case>.npz` with
inputs and what the model makes of them, into `stored/format<N>/`. The files of format 1 are in
`stored/` itself. It never overwrites: a released file must stay as it is.
"""

import inspect
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, is_regressor
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.validation import has_fit_parameter

import mvda
from mvda.datasets import make_views
from mvda.persistence._migrations import FORMAT

FOLDER = Path(__file__).with_name("stored")
CURRENT = FOLDER / f"format{FORMAT}"
METHODS = {
    **dict.fromkeys(("predict", "predict_proba", "decision_function", "transform"), ()),
    **dict.fromkeys(("predict_set", "predict_interval", "view_decision_function"), ()),
    **dict.fromkeys(("predict_survival", "predict_incidence"), ([0.5, 1.5, 2.5],)),
}
SMALL = {"n_landmarks": 6, "n_components": 2, "n_clusters": 3, "random_state": 0}
N_TRAIN = 48


def public_estimators():
    members = [getattr(home, name) for home in (mvda, mvda.adaptation) for name in home.__all__]
    return {
        x.__name__: x
        for x in members
        if inspect.isclass(x) and issubclass(x, BaseEstimator) and not inspect.isabstract(x)
    }


def data(kind):
    """Training inputs, labels, and new inputs, all as plain arrays."""
    X, y = make_views(N_TRAIN + 24, (4, 3), random_state=0)
    first, second = X["view0"].copy(), X["view1"].copy()
    first[N_TRAIN:] += 0.5
    if kind == "dense":
        first[5::9, 1] = np.nan
        inputs = {"named": first, "dense": second}
    elif kind == "sparse":
        inputs = {"sparse": np.maximum(first, 0), "dense": second}
    elif kind == "wide":
        inputs = {"named": np.hstack([first, first**2, np.sin(3 * first)]), "dense": second}
    elif kind == "skewed":
        inputs = {"named": np.exp(1.5 * first / first.std(axis=0)), "dense": second}
    elif kind == "counts":
        inputs = {"counts": np.round(30 * np.exp(first / first.std(axis=0))), "dense": second}
    elif kind == "categories":
        first[:, 2:] = np.column_stack([np.digitize(first[:, 2], [-0.5, 0.5]), first[:, 3] > 0])
        first[5::9, 2] = np.nan
        inputs = {"clinic": first, "dense": second}
    else:
        inputs = {"distance": cdist(first, first[:N_TRAIN]), "dense": second}
    second[::7] = np.nan
    train = {name: values[:N_TRAIN] for name, values in inputs.items()}
    return train, y[:N_TRAIN], {name: values[N_TRAIN:] for name, values in inputs.items()}


def as_clinic(values):
    frame = pd.DataFrame(values, columns=["age", "weight", "ward", "smokes"])
    wards = frame["ward"].map({0: "east", 1: "north", 2: "west"})
    return frame.assign(ward=wards, smokes=frame["smokes"] > 0)


def as_views(inputs):
    """Each array's name says how to wrap it."""
    wrappers = {
        "dense": np.asarray,
        "named": lambda values: pd.DataFrame(values).add_prefix("column "),
        "clinic": as_clinic,
        "counts": np.asarray,
        "sparse": csr_array,
        "distance": partial(mvda.Precomputed, kind="distance"),
    }
    tables = {name: wrappers[name](values) for name, values in inputs.items()}
    return mvda.Views(tables, kinds={"counts": "counts"} if "counts" in inputs else None)


def fitted(name, kind="dense", **parameters):
    """A small fitted estimator, and inputs that it has not seen."""
    estimator = public_estimators()[name]
    accepted = inspect.signature(estimator).parameters
    small = SMALL | {"transformer": MaxAbsScaler()}
    if name == "Signature":
        small |= {"estimator": mvda.LandmarkClassifier(random_state=0), "n_columns": 4}
    model = estimator(**{k: v for k, v in small.items() if k in accepted} | parameters)
    train, codes, new = data(kind)
    y = codes + 0.5 if is_regressor(model) else np.array(["ash", "elm", "oak"], object)[codes]
    if hasattr(model, "predict_survival"):
        rows = np.arange(N_TRAIN)
        y = pd.DataFrame({"event": rows % 4 > 0, "time": codes + (rows % 7 + 1) / 5})
    if hasattr(model, "predict_incidence"):
        y = y.assign(event=np.array(["censored", "heart", "stroke", "heart"])[rows % 4])
        y = y.assign(entry=y["time"] * (rows % 3) / 4)
    target = {"X_target": as_views(new)} if has_fit_parameter(model, "X_target") else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(as_views(train), y, **target), new


def adapted():
    model, new = fitted("LandmarkClassifier")
    new = {name: np.tile(values, (4, 1)) for name, values in new.items()}
    new["dense"] = 3 * new["dense"] + 20
    return mvda.adapt(model, as_views(new)), new


def adapted_with_labels(name):
    """A model that labels tell of a relation that its training did not have."""
    X = np.random.default_rng(0).normal(size=(120, 4))
    y, truth = X[:, 0] + X[:, 2], X[:, 0] + X[:, 2] + 2 * X[:, 1]
    y, truth = (y, truth) if "Regressor" in name else (X[:, 0] > 0, X[:, 1] > 0)
    model = getattr(mvda, name)(experts=["linear"], random_state=0).fit({"dense": X[:60]}, y[:60])
    new = {"dense": X[60:]}
    return mvda.adapt(model, new, dict(enumerate(truth[60:78]))), new


def partly_labelled():
    X, y = make_moons(160, noise=0.05, random_state=0)
    model = mvda.LandmarkClassifier(experts=["linear"], partly_labelled=True, random_state=0)
    labels = np.where(np.arange(140) < 30, y[:140], np.nan)
    return model.fit({"dense": X[:140]}, labels), {"dense": X[140:]}


def ordered():
    train, codes, new = data("dense")
    y = pd.Categorical.from_codes(codes, ["low", "mid", "high"], ordered=True)
    return mvda.LandmarkClassifier(6, random_state=0).fit(as_views(train), y), new


def twin_columns():
    rows = np.tile(np.random.default_rng(0).normal(size=(60, 8)), 2)
    new = {"dense": np.where(np.eye(12, 16), np.nan, rows[48:])}
    return mvda.LandmarkImputer(6, random_state=0).fit({"dense": rows[:48]}), new


def searched():
    model = mvda.adaptation.AdaptedClassifier(mvda.adaptation.SubspaceAlignment(2))
    search = GridSearchCV(model, {}, scoring=mvda.adaptation.source_scorer(), cv=2)
    train, codes, new = data("dense")
    return search.fit(as_views(train), codes), new


def cases():
    """Every public estimator, and the variants that hold further classes."""
    return {name: partial(fitted, name) for name in public_estimators()} | {
        "MVLSVM-counts": partial(fitted, "MVLSVM", "counts"),
        "MVLSVM-sparse": partial(fitted, "MVLSVM", "sparse"),
        "MVLSVM-precomputed": partial(fitted, "MVLSVM", "precomputed"),
        "LandmarkFactors-precomputed": partial(fitted, "LandmarkFactors", "precomputed"),
        "LandmarkImputer-categories": partial(fitted, "LandmarkImputer", "categories"),
        "LandmarkClassifier-categories": partial(fitted, "LandmarkClassifier", "categories"),
        "Signature-categories": partial(fitted, "Signature", "categories", keep="ward"),
        "LandmarkClassifier-experts": partial(
            fitted, "LandmarkClassifier", "wide", experts=["linear", "trees", LogisticRegression()]
        ),
        "LandmarkRegressor-skewed": partial(
            fitted, "LandmarkRegressor", "skewed", experts=["kernel", "linear"]
        ),
        "LandmarkClassifier-adapted": adapted,
        "LandmarkClassifier-ordered": ordered,
        "LandmarkClassifier-partly": partly_labelled,
        "LandmarkClassifier-labels": partial(adapted_with_labels, "LandmarkClassifier"),
        "LandmarkRegressor-labels": partial(adapted_with_labels, "LandmarkRegressor"),
        "LandmarkImputer-neighbours": twin_columns,
        "source_scorer": searched,
    }


def as_array(result):
    """Any output as an array that NumPy saves without pickling."""
    if isinstance(result, mvda.Views):
        result = pd.concat([result.to_frame(name) for name in result.names], axis=1)
    if isinstance(result, pd.DataFrame):
        result = pd.get_dummies(result.set_axis(range(result.shape[1]), axis=1)).to_numpy(float)
    result = np.asarray(result)
    return result.astype(str) if result.dtype == object else result


def outputs(model, inputs, methods=METHODS):
    """What the model says about the inputs by each of these methods that it has, as arrays."""
    results = {"weights_": model.weights_} if hasattr(model, "weights_") else {}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for method in METHODS:
            if method in methods and hasattr(model, method):
                results[method] = as_array(
                    getattr(model, method)(as_views(inputs), *METHODS[method])
                )
    return results


def write_missing(folder):
    """Write the cases that the folder lacks, and yield their names."""
    folder.mkdir(exist_ok=True)
    for case, make in cases().items():
        if not (folder / f"{case}.mvda").exists():
            model, inputs = make()
            arrays = {f"input {name}": values for name, values in inputs.items()}
            np.savez_compressed(folder / f"{case}.npz", **arrays, **outputs(model, inputs))
            mvda.save(model, folder / f"{case}.mvda", allow_samples=True)
            yield case


if __name__ == "__main__":
    for added in write_missing(CURRENT):
        print(f"Added {added}.")
