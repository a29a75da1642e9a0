"""A fitted model at a new site: real moves, simulated faults, and false alarms."""

from itertools import product

import baselines
import numpy as np
import pandas as pd
import public_sets as sets
from measuring import each, few, peer, size
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from tabulating import by_row, means, with_mean

import mvda

TITLE = "A new site"
STUDIES = "amazon", "breast_er", "crc", "defects", "gas", "icu", "pancreas", "people", "heart"


def study(name):
    """One table whose columns are (view, column), the classes, and each sample's site."""
    if name in ("gas", "people"):
        load, count = (sets.gas, 5) if name == "gas" else (sets.person, 4)
        parts = [load(number + 1) for number in range(count)]
        tables = [pd.concat({v: X.to_frame(v) for v in X.names}, axis=1) for X, _ in parts]
        sites = np.repeat(np.arange(count), [len(y) for _, y in parts])
        return pd.concat(tables, ignore_index=True), np.concatenate([y for _, y in parts]), sites
    if name == "heart":
        (X, y), sites = sets.heart(), sets.heart("hospital")[1]
        return pd.concat({view: X.to_frame(view) for view in X.names}, axis=1), y, sites
    table = pd.read_csv(sets.path(f"studies/{name}.csv.gz"), index_col=0)
    sites, y = table.pop("site").to_numpy(), pd.factorize(table.pop("y|y"), sort=True)[0]
    return table.set_axis(table.columns.str.split("|", n=1, expand=True), axis=1), y, sites


def moves_among(sites):
    """(training sites, new site): each of four to its next two, and the others to each of two."""
    names = sorted(pd.Series(sites).value_counts().index[:7])
    for i, name in enumerate(names[:4]):
        yield from (((name,), other) for other in (names * 2)[i + 1 : i + 3] if other != name)
    for name in names[-2:] if len(names) > 2 else ():
        yield tuple([other for other in names if other != name][-4:]), name


def split(name, sources, target):
    """The training rows with their classes and sites, and up to 900 new rows with their classes."""
    table, y, sites = study(name)
    old = np.isin(sites, sources)
    new = np.random.default_rng(0).permutation(
        np.flatnonzero((sites == target) & np.isin(y, y[old]))
    )[:900]
    views = [view for view in table.columns.unique(0) if table[view][old].notna().any(axis=None)]
    return (table[views][old], y[old], sites[old]), (table[views].iloc[new], y[new])


def peers(table, y, new_table):
    """The predictions of a logistic regression on columns standardised at each site."""
    both = pd.concat([table, new_table])
    both = pd.get_dummies(both.set_axis(range(both.shape[1]), axis=1)).astype(float)
    old, new = (
        ((t - t.mean()) / t.std().where(t.std() > 1e-9)).fillna(0).clip(-6, 6).to_numpy()
        for t in (both[: len(y)], both[len(y) :])
    )
    grid, skada = {"C": [0.003, 0.03, 0.3]}, peer("skada")
    search = GridSearchCV(LogisticRegression(max_iter=200), grid, cv=3, scoring="neg_log_loss")
    predictions = {"standardised by hand": search.fit(old, y).predict(new)}
    for name, adapter in {
        "CORAL": skada.CORALAdapter(),
        "exact OT": skada.OTMappingAdapter(),
        "subspace alignment": skada.SubspaceAlignmentAdapter(
            min(30, old.shape[1], len(new)), random_state=0
        ),
    }.items():
        with config_context(enable_metadata_routing=True):  # a worker does not keep skada's setting
            pipeline = skada.make_da_pipeline(adapter, search.best_estimator_)
            pipeline.fit(**baselines.skada_input(old, y, new))
            predictions[f"skada, {name}"] = pipeline.predict(new)
    return predictions


def one_move(name, sources, target):
    (table, y, sites), (new_table, truth) = split(name, sources, target)
    X, X_new = ({view: t[view] for view in t.columns.unique(0)} for t in (table, new_table))
    model = mvda.LandmarkClassifier(random_state=0).fit(X, y, sites=sites)
    labelled = np.arange(len(truth)) < max(10, 2 * len(model.classes_))
    predictions = {"untouched": model.predict(X_new), **peers(table, y, new_table)}
    predictions["`adapt`"] = mvda.adapt(model, X_new).predict(X_new)
    adapted = mvda.adapt(model, X_new, np.where(labelled, truth, np.nan))
    predictions["`adapt` with labels"] = adapted.predict(X_new)
    return 100 * pd.DataFrame(predictions).eq(truth, axis=0)[~labelled].mean()


def moves():
    """Mean accuracy in % on the moves between the sites of nine studies, and the most points that
    any move lost. The peers are a tuned logistic regression on columns standardised at each site,
    alone or behind one of skada's adapters. The last column gets ten labels at random, or two for
    each class if that is more. All are scored on the samples without a label.
    """
    cases = [(name, *move) for name in few(STUDIES) for move in moves_among(study(name)[2])]
    results = each(one_move, few(cases))
    table = with_mean(means(results, "study"))
    table.loc["worst move"] = pd.DataFrame(x - x["untouched"] for x in results.values()).min()
    return table


def fault_cells(name, changed):
    (X, y), rng = sets.FIVE_SETS[name](), np.random.default_rng(1)
    train, test = sets.halves(y)
    model = mvda.LandmarkClassifier(random_state=0).fit(X[train], y[train])
    clean, y = {view: X[view][test] for view in X.names}, y[test]

    def drift(x):
        gain, offset = rng.lognormal(0, 0.5, x.shape[1]), rng.normal(0, 1.5, x.shape[1])
        return (x - x.mean(axis=0)) * gain + x.mean(axis=0) + offset * x.std(axis=0)

    skewed = np.isin(y, model.classes_[: len(model.classes_) // 3]) | (rng.random(len(y)) < 0.1)
    cases = {
        "no change": ({}, slice(None)),
        "class mix": ({}, skewed),
        "all views drift": ({view: drift(x) for view, x in clean.items()}, slice(None)),
        "a view's rows shuffled": ({changed: rng.permutation(clean[changed])}, slice(None)),
    }
    cells = {}
    for case, (changes, rows) in cases.items():
        sent = mvda.Views(clean | changes)[rows]
        before, after = (100 * m.score(sent, y[rows]) for m in (model, mvda.adapt(model, sent)))
        cells[case] = f"{before:.1f} / {after:.1f}"
    count = size(100, 3)
    sizes = np.geomspace(30, len(test), count).astype(int)
    batches = (X[rng.choice(test, n, replace=False)] for n in sizes)
    flagged = sum(mvda.shift_report(model, batch).flagged for batch in batches)
    return cells | {"false alarms": f"{flagged} of {count}"}


def faults():
    """Accuracy in %, untouched / adapted, of a model of one half when the other half is changed.
    Drift gives each column a random gain (log-normal, σ = 0.5) and offset (1.5 standard
    deviations); class mix keeps a third of the classes whole and a tenth of the rest. False alarms
    are `shift_report`'s, on unchanged batches from 30 rows to the whole half.
    """
    changed = {"LandUse-21": "view1", "uWave": "Y"}
    return by_row(each(lambda k: fault_cells(k, changed[k]), product(few(changed))), "data")


TABLES = [moves, faults]
