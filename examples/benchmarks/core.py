"""The landmark core against scikit-learn and NumPy: accuracy, reconstruction error and speed."""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
from public_sets import digits, halves, multi_view_sets, noisy_digits
from reporting import print_table, timed
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import mvda


def one_table(X):
    return np.hstack([X[name] for name in X.names])


def accuracy_rows(sets):
    for name, (complete, y) in sets.items():
        train, test = halves(y)
        for rate in (0, 0.3, 0.5):
            X, scores = complete.hide(rate, random_state=0), []
            for method in ("covariance", "published", "mean"):
                model = mvda.MVLSVM(reconstruction=method, random_state=0)
                scores.append(model.fit(X[train], y[train]).score(X[test], y[test]))
            for imputer in (SimpleImputer(), KNNImputer()):
                peer = make_pipeline(StandardScaler(), imputer, SVC())
                peer.fit(one_table(X[train]), y[train])
                scores.append(peer.score(one_table(X[test]), y[test]))
            yield name, f"{rate:.0%}", *(f"{100 * score:.1f}" for score in scores)


def error_rows(sets):
    for name, (complete, y) in sets.items():
        train, test = halves(y)
        scaler = StandardScaler().fit(one_table(complete))
        true = scaler.transform(one_table(complete))
        widths = complete.summary()["columns"].tolist()
        draws = np.random.default_rng(0).random(true.shape)
        cases = {"30% of views": np.isnan(one_table(complete.hide(0.3, random_state=0)))}
        cases |= {"5% of cells": draws < 0.05, "30% of cells": draws < 0.3}
        for case, lost in cases.items():
            given = np.where(lost, np.nan, true)
            ours = mvda.LandmarkImputer(views=widths, random_state=0).fit(given[train])
            guesses = [one_table(ours.transform(given[test]))] + [
                peer(keep_empty_features=True).fit(given[train]).transform(given[test])
                for peer in (KNNImputer, SimpleImputer)
            ]
            errors = (np.sqrt(np.mean((x - true[test])[lost[test]] ** 2)) for x in guesses)
            yield name, case, *(f"{error:.3f}" for error in errors)


def numpy_overlap(candidates, source, target, scales):
    result = np.empty((len(candidates), len(scales)))
    for start in range(0, len(candidates), 256):
        rows = slice(start, start + 256)
        squares = [euclidean_distances(candidates[rows], x, squared=True) for x in (source, target)]
        for j, scale in enumerate(scales):
            s, t = (np.exp(values / (-2 * scale**2)) for values in squares)
            gap, spread = s.mean(axis=1) - t.mean(axis=1), s.var(axis=1) + t.var(axis=1)
            result[rows, j] = np.exp(-(gap**2) / (2 * spread))
    return result


def nystroem_svc(train, y, test, dual):
    maps = {name: Nystroem(n_components=200, random_state=0) for name in train.names}
    for name, nystroem in maps.items():
        nystroem.set_params(gamma=0.25 / train[name].shape[1]).fit(train[name])
    old, new = (np.hstack([maps[name].transform(X[name]) for name in maps]) for X in (train, test))
    return LinearSVC(dual=dual).fit(old, y).predict(new)


def speed_row(job, peer, ours, theirs, quality=""):
    return job, f"{ours:.3f}", peer, f"{theirs:.3f}", f"{theirs / ours:.2f}", quality


def kernel_rows(n_rows):
    rng = np.random.default_rng(0)
    for dtype in ("float64", "float32"):
        X = rng.normal(size=(n_rows, 64)).astype(dtype)
        job = f"gaussian, {n_rows:,} × 500, {dtype}"
        ours = timed(partial(mvda.kernels.gaussian, X, X[:500], 8.0))[0]
        yield speed_row(job, "bare product", ours, timed(partial(np.matmul, X, X[:500].T))[0])
        yield speed_row(job, "rbf_kernel", ours, timed(partial(rbf_kernel, X, X[:500], 1 / 128))[0])


def overlap_row(n_rows):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(n_rows, 64)), rng.normal(0.2, 1.1, size=(n_rows, 64))
    arguments = np.vstack([source, target]), source, target, np.linspace(4, 16, 10)
    ours, result = timed(partial(mvda.landmarks.overlap, *arguments))
    theirs, expected = timed(partial(numpy_overlap, *arguments), 1)
    quality = f"largest difference {np.abs(result - expected).max():.0e}"
    return speed_row(f"overlap, {2 * n_rows:,} candidates", "NumPy", ours, theirs, quality)


def svm_rows(n_rows):
    (train, y), (test, y_test) = noisy_digits(n_rows), noisy_digits(n_rows // 5, half=1)
    ours, predicted = timed(lambda: mvda.MVLSVM(random_state=0).fit(train, y).predict(test), 2)
    for solver in ("dual", "primal"):
        theirs, expected = timed(partial(nystroem_svc, train, y, test, solver == "dual"), 1)
        quality = f"accuracy {np.mean(predicted == y_test):.1%}, {np.mean(expected == y_test):.1%}"
        peer = f"Nystroem + LinearSVC, {solver}"
        yield speed_row(f"MVLSVM, {n_rows:,} rows", peer, ours, theirs, quality)


def imputer_row(n_rows):
    complete = noisy_digits(n_rows)[0]
    X, true = complete.hide(0.3, random_state=0), one_table(complete)
    ours, filled = timed(lambda: mvda.LandmarkImputer(random_state=0).fit_transform(X))
    theirs, expected = timed(lambda: KNNImputer().fit_transform(one_table(X)), 1)
    ratio = np.linalg.norm(one_table(filled) - true) / np.linalg.norm(expected - true)
    job = f"LandmarkImputer, {n_rows:,} rows"
    return speed_row(job, "KNNImputer", ours, theirs, f"error ratio {ratio:.2f}")


STARTUP = """
import time, numba, numpy, pandas, sklearn.svm, sklearn.cluster
start = time.perf_counter()
from mvda import MVLSVM, LandmarkImputer, datasets
imported = time.perf_counter()
X, y = datasets.make_views(50)
MVLSVM().fit(X, y).predict(LandmarkImputer().fit_transform(X))
print(imported - start, time.perf_counter() - imported)
"""


def startup_rows():
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        for run in ("first, compiling", "later, from the cache"):
            times = subprocess.check_output([sys.executable, "-c", STARTUP], env=environment)
            yield run, *(f"{float(seconds):.2f}" for seconds in times.split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run on little data")
    parser.add_argument("--only", choices=["quality", "speed"], help="run one half")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Only .* have every view")
    if options.only != "speed":
        sets = multi_view_sets()
        if options.quick:
            X, y = digits()
            sets = {"Digits, in part": (X.select("fou", "zer")[::8], y[::8])}
        header = ["data", "hidden", "covariance", "published", "mean", "mean + SVC", "KNN + SVC"]
        print_table("Accuracy of MVLSVM by reconstruction, %", header, accuracy_rows(sets))
        header = ["data", "hidden", "LandmarkImputer", "KNNImputer", "mean"]
        print_table("Error on hidden cells, in standard deviations", header, error_rows(sets))
    if options.only != "quality":
        size = 200 if options.quick else 10_000
        rows = [*kernel_rows(20 * size), overlap_row(2 * size // 5), *svm_rows(5 * size)]
        header = ["job", "mvda, s", "peer", "peer, s", "times faster", "mvda against peer"]
        print_table("Speed", header, [*rows, imputer_row(size)])
        header = ["run", "import, beyond scikit-learn and numba", "first fits"]
        print_table("Start-up, s", header, startup_rows())


if __name__ == "__main__":
    main()
