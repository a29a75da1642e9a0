"""SVM-2K and MVML: where they help, and how fast they are.

python examples/benchmarks/solvers.py [--quick] [agreement] [metrics] [speed]
"""

import argparse
import warnings
from functools import partial

import cvxpy as cp
import numpy as np
from public_sets import digits, halves, matlab, multi_view_sets, noisy_digits, uwave
from reporting import print_table, timed
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import mvda
from mvda.kernels import gaussian


def percent(model, X, y):
    return 100 * model.score(X, y)


def agreement(quick):
    """Each cell: both views / the first alone / the second alone."""
    pairs = {
        "Digits: pix, fou": (digits(), ("pix", "fou")),
        "Digits: pix, mor": (digits(), ("pix", "mor")),
        "uWave: X, Y": (uwave(), ("X", "Y")),
        "LandUse-21: 0, 1": (matlab("LandUse-21"), ("view0", "view1")),
        "MSRC-v5: 0, 1": (matlab("MSRC-v5"), ("view0", "view1")),
    }
    rows = []
    for title, ((X, y), names) in list(pairs.items())[: 1 if quick else None]:
        for per_class in (3, 10, None)[: 1 if quick else None]:
            scores = [
                _agreement_trial(X.select(*names), y, per_class, seed)
                for seed in range(1 if quick else 5)
            ]
            cells = [" / ".join(f"{x:.1f}" for x in cell) for cell in np.mean(scores, axis=0)]
            rows.append([title, per_class or "all", *cells, *["–"] * (4 - len(cells))])
    header = ["views", "labels per class", "separate SVMs", "SVM-2K"]
    header += ["with unlabelled", "with unlabelled, `agreement=0.01`"]
    print_table("SVM-2K: accuracy with both views / the first / the second", header, rows)


def _agreement_trial(X, y, per_class, seed):
    train, test = halves(y, seed)
    cases = [(0, None), (0.1, None)]
    if per_class:
        size = per_class * len(np.unique(y))
        train, rest = train_test_split(train, train_size=size, stratify=y[train], random_state=seed)
        cases += [(0.1, X[rest]), (0.01, X[rest])]
    scores = []
    for strength, unlabelled in cases:
        model = mvda.SVM2K(agreement=strength, solver="native", random_state=seed)
        model.fit(X[train], y[train], X_unlabeled=unlabelled)
        outputs = model.view_decision_function(X[test]).swapaxes(0, 1)
        predicted = model.classes_[np.argmax([outputs.mean(axis=0), *outputs], axis=2)]
        scores.append(100 * (predicted == y[test]).mean(axis=1))
    return scores


def metrics(quick):
    models = {
        name: mvda.MVMLClassifier(name) for name in ("learned", "sparse", "covariance", "identity")
    }
    models["learned, with learned weights"] = mvda.MVMLClassifier(view_weights="learned")
    rows = []
    for title, (X, y) in list(multi_view_sets().items())[: 1 if quick else None]:
        for rate in (0, 0.3):
            scores = np.zeros((1 if quick else 3, len(models)))
            for seed in range(len(scores)):
                hidden, (train, test) = X.hide(rate, seed), halves(y, seed)
                for k, model in enumerate(models.values()):
                    model.set_params(random_state=seed, n_landmarks=20 if quick else 200)
                    scores[seed, k] = percent(
                        model.fit(hidden[train], y[train]), hidden[test], y[test]
                    )
            rows.append([title, f"{rate:.0%}", *(f"{x:.1f}" for x in scores.mean(axis=0))])
    print_table("MVML: accuracy by metric", ["data", "views hidden", *models], rows)


def speed(quick):
    X, y = digits()
    X, y = mvda.Views({name: scale(X[name]) for name in X.names}), 2 * (y % 2) - 1
    train, test = (rows[: 100 if quick else None] for rows in halves(y))
    _svm2k_speed(X.select("fou", "zer")[train], y[train])
    _svm2k_scale((1000,) if quick else (10_000, 100_000))
    _mvml_speed(X, y, train, test)


def _svm2k_speed(X, y):
    native, model = timed(lambda: mvda.SVM2K(solver="native", random_state=0).fit(X, y))
    runs = {
        "native": (native, model.objective_),
        "cvxpy, primal": timed(lambda: mvda.SVM2K(solver="cvxpy").fit(X, y).objective_, 1),
        "cvxpy, dual": timed(lambda: _dual_in_cvxpy(X, y, model.bandwidths_), 1),
    }
    rows = [[k, f"{value:.3f}", f"{t:.3f}", f"{t / native:.0f}"] for k, (t, value) in runs.items()]
    header = ["solver", "objective", "seconds", "times the native"]
    print_table(f"SVM-2K on {len(X):,} digits, odd against even", header, rows)


def _dual_in_cvxpy(X, y, bandwidths):
    """The form of the problem that suits cvxpy best, with the default C, agreement and epsilon."""
    alpha, g, delta = cp.Variable((len(y), 2)), cp.Variable((len(y), 2)), cp.Variable(len(y))
    value = cp.sum(alpha) - 0.1 * cp.norm1(delta)
    constraints = [alpha >= 0, alpha <= 1, cp.abs(delta) <= 0.1, cp.sum(g, axis=0) == 0]
    for v, (name, sign) in enumerate(zip(X.names, (-1, 1), strict=True)):
        rows = scale(X[name])
        value -= cp.quad_form(g[:, v], cp.psd_wrap(gaussian(rows, rows, bandwidths[name]))) / 2
        constraints.append(g[:, v] == cp.multiply(y, alpha[:, v]) + sign * delta)
    return cp.Problem(cp.Maximize(value), constraints).solve(solver=cp.CLARABEL)


def _svm2k_scale(sizes):
    rows, test = [], noisy_digits(5000, half=1)
    for n_samples in sizes:
        model = mvda.SVM2K(n_landmarks=500, random_state=0)
        seconds, _ = timed(partial(model.fit, *noisy_digits(n_samples)), 1)
        rows.append([f"{n_samples:,}", f"{percent(model, *test):.1f}", f"{seconds:.1f}"])
    title = "SVM-2K on 500 landmarks: noisy digits, three views, ten classes"
    print_table(title, ["samples", "accuracy", "seconds"], rows)


def _mvml_speed(X, y, train, test):
    try:
        from multimodal.kernels.mvml import MVML
    except ImportError:
        print("\nscikit-multimodallearn is not installed: its comparison is skipped.")
        return
    table, widths = np.hstack([X[name] for name in X.names]), X.summary()["columns"]
    kernels = [{"gamma": 1 / width} for width in widths]
    peer = MVML(
        lmbda=0.1, eta=1e-3, nystrom_param=0.1, kernel="rbf", kernel_params=kernels, learn_A=1
    )
    with warnings.catch_warnings(action="ignore"):  # of its ill-conditioned matrices
        edges = np.cumsum([0, *widths])
        theirs, _ = timed(lambda: peer.fit(table[train], y[train], views_ind=edges), 1)
    accuracy = 100 * np.mean(peer.predict(table[test]).ravel() == y[test])
    rows = [["scikit-multimodallearn", len(train) // 10, f"{accuracy:.1f}", f"{theirs:.3f}", 1]]
    for n_landmarks in (100, 50, 25):
        model = mvda.MVMLClassifier(n_landmarks=n_landmarks, random_state=0)
        ours, _ = timed(partial(model.fit, X[train], y[train]))
        accuracy = percent(model, X[test], y[test])
        rows.append(["mvda", n_landmarks, f"{accuracy:.1f}", f"{ours:.3f}", f"{theirs / ours:.0f}"])
    header = ["MVML", "landmarks", "accuracy", "seconds", "times faster"]
    print_table(f"MVML on {len(train):,} digits, odd against even, six views", header, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (agreement, metrics, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.quick)
