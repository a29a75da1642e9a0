"""Time and memory as the data grows: in rows, and in views, classes and columns."""

import sys
import tracemalloc
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from public_sets import noisy_digits
from reporting import print_table, timed
from scipy.sparse import csr_array
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import mvda
from mvda.datasets import make_views

QUICK = "--quick" in sys.argv
MOST = 10_000 if QUICK else 1_000_000


def incomplete(n_samples, half=0):
    X, y = noisy_digits(n_samples, half, np.float32)
    return X.hide(0.3, random_state=half), y


def side_by_side(X):
    return np.hstack([X[name] for name in X.names])


def measured(call):
    """Seconds, the peak of what Python and NumPy allocate in MB, and the result."""
    tracemalloc.start()
    seconds, result = timed(call, repeats=1)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return seconds, peak, result


def more_rows():
    nystroem = Nystroem(gamma=0.25 / 187, n_components=1000, random_state=0)
    methods = {  # the model, its input, and the most rows it is given
        "LandmarkClassifier": (mvda.LandmarkClassifier(random_state=0), lambda X: X, MOST),
        "mean fill, SVC": (make_pipeline(SimpleImputer(), SVC()), side_by_side, 30_000),
        "mean fill, Nystroem, LinearSVC": (
            make_pipeline(SimpleImputer(), nystroem, LinearSVC(dual=False)),
            side_by_side,
            100_000,
        ),
    }
    (test, y_test), rows = incomplete(5000, 1), []
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for name, (model, form, most) in methods.items():
        sizes = [n for n in (1000, 10_000, 30_000, 100_000, 1_000_000) if n <= min(most, MOST)]
        costs = []
        for size in sizes:
            X, y = incomplete(size)
            *cost, _ = measured(partial(model.fit, form(X), y))
            accuracy = 100 * model.score(form(test), y_test)
            rows.append([name, f"{size:,}", f"{cost[0]:.1f}", f"{cost[1]:.0f}", f"{accuracy:.1f}"])
            costs.append(cost)
        for ax, values in zip(axes, np.transpose(costs), strict=True):
            ax.loglog(sizes, values, "o-", label=name)
    axes[0].set(xlabel="training rows", ylabel="time to fit, s")
    axes[1].set(xlabel="training rows", ylabel="peak memory beyond the input, MB")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig("scale.png", dpi=110)
    print_table("More rows", ["method", "rows", "fit, s", "peak, MB", "accuracy, %"], rows)
    overheads(methods["LandmarkClassifier"][0], X=incomplete(MOST)[0], test=test)


def overheads(model, X, test):
    """The products that a fit cannot avoid, and the time to predict."""
    block, products = np.random.default_rng(0).random((8192, 1000), np.float32), 0
    for views, count in model.experts_[["views", "landmarks"]].to_numpy():
        names, features = views.split(" + "), block[:, :count].copy()
        n_blocks = X.select(*names).observed.all(axis=1).sum() / len(block)
        products += n_blocks * timed(partial(np.matmul, features.T, features), 5)[0]
        if len(names) == 1:
            width = X[names[0]].shape[1]
            pair = block[:, :width].copy(), block[:width, :count].copy()
            products += n_blocks * timed(partial(np.matmul, *pair), 5)[0]
    first = test.observed.all(axis=1).argmax()
    row = {name: test[name][[first]] for name in test.names}
    latency = np.median([timed(partial(model.predict, row), 1)[0] for _ in range(300)])
    rows = [
        ["the fit's bare matrix products", f"{products:.1f} s"],
        ["predicting all rows", f"{timed(partial(model.predict, X), 1)[0]:.1f} s"],
        ["predicting one row with three views, median", f"{1000 * latency:.2f} ms"],
    ]
    print_table(f"The model of {len(X):,} rows", ["work", "time"], rows)


def on_dask():
    import dask.array
    from distributed import Client

    X, y = incomplete(MOST)
    fit = mvda.LandmarkClassifier(random_state=0).fit
    local = timed(partial(fit, X, y), 1)[0]
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as c:
        pieces = {name: np.array_split(X[name], 20) for name in X.names}
        lazy = {
            name: dask.array.concatenate(
                [dask.array.from_delayed(c.scatter(x), x.shape, x.dtype) for x in parts]
            )
            for name, parts in pieces.items()
        }
        remote = timed(partial(fit, lazy, y), 1)[0]
    rows = [["in memory", f"{local:.1f}"], ["two Dask workers", f"{remote:.1f}"]]
    print_table(f"{MOST:,} rows on Dask", ["where", "fit, s"], rows)


def sparse_words(n_samples, width):
    rng = np.random.default_rng(0)
    y, rows = np.arange(n_samples) % 5, np.repeat(np.arange(n_samples), 100)
    words = (width ** rng.random(len(rows))).astype(int) + y[rows] * (rng.random(len(rows)) < 0.1)
    return {"words": csr_array((np.ones(len(rows)), (rows, words % width)), (n_samples, width))}, y


def wide(n_samples, width):
    rng, y = np.random.default_rng(0), np.arange(n_samples) % 5
    X = rng.standard_normal((n_samples, width), np.float32)
    X[:, :200] += rng.standard_normal((5, 200), np.float32)[y]
    return {"genes": X}, y


def many_views(n_samples, count):
    X, y = make_views(n_samples, [10] * count, noise=4, random_state=0)
    return X.hide(0.3, random_state=0), y


def many_classes(n_samples, count):
    return make_views(n_samples, n_classes=count, n_latent=10, random_state=0)


def other_directions():
    n = 1000 if QUICK else 10_000
    cases = {
        "views with random gaps": (partial(many_views, n), 20),
        "classes": (partial(many_classes, n), 100),
        "sparse columns": (partial(sparse_words, n), 100_000),
        "dense columns": (partial(wide, n), 20_000),
    }
    rows = []
    for name, (make, usual) in cases.items():
        for size in (usual,) if QUICK else (usual, 10 * usual):
            X, y = make(size)
            fit, peak, model = measured(partial(mvda.LandmarkClassifier(random_state=0).fit, X, y))
            predict = timed(partial(model.predict, X), 1)[0]
            rows.append([f"{size:,} {name}", f"{fit:.1f}", f"{peak:.0f}", f"{predict:.1f}"])
    print_table(f"{n:,} rows", ["data", "fit, s", "peak, MB", "predict, s"], rows)


if __name__ == "__main__":
    mvda.LandmarkClassifier(100).fit(*incomplete(300))  # compiles
    more_rows()
    on_dask()
    other_directions()
