"""Clusters and factors, beside scikit-learn, iMML and mofapy2. Labels only score the results."""

import io
from contextlib import redirect_stdout, suppress
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import public_sets as sets
from measuring import each, few, peer, size, timed
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.impute import KNNImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import scale
from tabulating import by_row, means, paired, with_mean

import mvda

TITLE = "Without labels"
DATA = sets.FIVE_SETS | {"tumours": sets.tumours}
SMALL = ("MSRC-v5", "Prokaryotic", "tumours")
IMML = ("EEIMVC", "LFIMVC", "NEMO", "PIMVC", "SIMCADC")


def matched(y, clusters):
    """Accuracy in %, under the best matching of clusters to classes."""
    counts = contingency_matrix(y, clusters)
    return 100 * counts[linear_sum_assignment(counts, maximize=True)].sum() / len(y)


def best_of_imml(X, y):
    scores = []
    for method in IMML:
        kind = getattr(peer("imml.cluster"), method)
        model = kind(n_clusters=len(set(y)), random_state=0, engine="python")
        with suppress(ValueError, np.linalg.LinAlgError):
            found = model.fit_predict([pd.DataFrame(scale(x)) for x in sets.arrays(X)])
            scores.append(matched(y, found))
    return max(scores)


def cluster_scores(hidden, name):
    X, y = DATA[name]()
    X, k = X.hide(hidden / 100, random_state=0), len(set(y))
    balanced = np.hstack([scale(x) / np.sqrt(x.shape[1]) for x in sets.arrays(X)])
    filled = KNNImputer().fit_transform(balanced)
    spectral = SpectralClustering(k, affinity="nearest_neighbors", random_state=0)
    return {
        "k-means": matched(y, KMeans(k, n_init=10, random_state=0).fit_predict(filled)),
        "spectral": matched(y, spectral.fit_predict(filled)),
        "iMML": best_of_imml(X, y) if name in SMALL else np.nan,
        "mvda": matched(y, mvda.LandmarkClustering(k, random_state=0).fit_predict(X)),
    }


def clusters():
    """Accuracy in % under the best matching of clusters to classes, whose number is given; one
    seed, as complete / with 30 % of the views hidden. scikit-learn gets standardised, balanced
    views filled by `KNNImputer`. iMML runs on the small sets, and its figure is the best of those
    of EEIMVC, LFIMVC, NEMO, PIMVC and SIMCADC that do not fail.
    """
    table = means(each(cluster_scores, product((0, 30), few(DATA))), "hidden", "data")
    return paired(with_mean(table.loc[0]), with_mean(table.loc[30]))


def sites():
    """Blood cells in four batches, of which one has only RNA and another only protein; one seed.
    The indices are adjusted Rand indices of the clusters.
    """
    (X, kind), batch, rows = sets.blood_cells(), sets.blood_cells("batch")[1], {}
    for title, given in (("no", None), ("yes", batch)):
        found = mvda.LandmarkClustering(len(set(kind)), random_state=0).fit_predict(X, sites=given)
        Z = mvda.LandmarkFactors().fit(X, sites=given).embedding_.set_axis(X.ids)
        share = (Z.groupby(batch).transform("mean").var() / Z.var()).max()
        rows[title] = {
            "index to cell type": f"{adjusted_rand_score(kind, found):.3f}",
            "index to batch": f"{adjusted_rand_score(batch, found):.3f}",
            "most of a factor's variance due to batch, %": 100 * share,
        }
    return by_row(rows, "`sites=`")


def by_mvda(views, n_factors):
    model = mvda.LandmarkFactors(n_factors, random_state=0).fit(views)
    return sets.arrays(model.inverse_transform(model.embedding_))


def by_mofa(views, n_factors):
    with redirect_stdout(io.StringIO()):
        mofa = peer("mofapy2.run.entry_point").entry_point()
        mofa.set_data_options()
        mofa.set_data_matrix([[x.copy()] for x in views], likelihoods=["gaussian"] * len(views))
        mofa.set_model_options(factors=n_factors)
        mofa.set_train_options(seed=0, quiet=True)
        mofa.build()
        mofa.run()
    Z, loadings = (mofa.model.nodes[name].getExpectation() for name in "ZW")
    return [Z @ W.T + np.nanmean(x, axis=0) for W, x in zip(loadings, views, strict=True)]


def hidden_r2(hidden, method):
    X, rng = sets.cohort("gbmlgg")[0], np.random.default_rng(0)
    truth = [scale(X[name]) for name in ("rna", "cnv", "mutations")]
    if hidden == "10 % of cells":
        views = [np.where(rng.random(x.shape) < 0.1, np.nan, x) for x in truth]
    else:
        views = sets.arrays(mvda.Views(truth).hide(0.2, random_state=0))
    rebuild = {"mofapy2": by_mofa, "mvda": by_mvda}[method]
    (seconds, guesses), row = timed(partial(rebuild, views, size(15, 3)), 1), {}
    for i, name in enumerate(("RNA", "copy number", "mutations")):
        lost, mean = np.isnan(views[i]), np.nanmean(views[i], axis=0)
        error, spread = (np.sum((truth[i] - x)[lost] ** 2) for x in (guesses[i], mean))
        row[name] = f"{1 - error / spread:.2f}"
    return row | {"seconds, on one core": seconds}


def factors():
    """R² of hidden values of the cohort gbmlgg, standardised, with 15 factors; one run. Zero is as
    good as the column's mean.
    """
    cases = product(("10 % of cells", "20 % of views"), ("mofapy2", "mvda"))
    return by_row(each(hidden_r2, cases), "hidden", "method")


TABLES = [clusters, sites, factors]
