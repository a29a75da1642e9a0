"""A fitted model at a new site: simulated faults, false alarms, and one real shift."""

import sys
from copy import deepcopy
from itertools import permutations

import numpy as np
from public_sets import digits, folder, halves, matlab, uwave
from reporting import print_table
from scipy.io import loadmat

import mvda

QUICK = "--quick" in sys.argv


def scenarios(model, site, y, changed, rng):
    """For each: what is sent, its rows, the ideal model and data, and the true statuses."""

    def drift(x):
        gain, offset = rng.lognormal(0, 0.5, x.shape[1]), rng.normal(0, 1.5, x.shape[1])
        return (x - x.mean(axis=0)) * gain + x.mean(axis=0) + offset * x.std(axis=0)

    clean = {name: site[name] for name in site.names}
    others = {name: x for name, x in clean.items() if name != changed}
    everyone = np.arange(len(y))
    common = np.isin(y, model.classes_[: len(model.classes_) // 3])
    skewed = np.flatnonzero(common | (rng.random(len(y)) < 0.1))
    told = deepcopy(model)
    told.class_mix_ = (y[skewed, None] == model.classes_).mean(axis=0)
    one, every = clean | {changed: drift(clean[changed])}, {k: drift(x) for k, x in clean.items()}
    widest = np.arange(clean[changed].shape[1]) == clean[changed].std(axis=0).argmax()
    units = clean | {changed: clean[changed] * np.where(widest, 1000, 1)}
    mixed = clean | {changed: rng.permutation(clean[changed])}
    shifted, all_shifted = {changed: "shifted"}, dict.fromkeys(clean, "shifted")
    return {
        "no change": (clean, everyone, model, clean, {}),
        "class mix": (clean, skewed, told, clean, {}),
        "one view drifts": (one, everyone, model, clean, shifted),
        "all views drift": (every, everyone, model, clean, all_shifted),
        "one drifts, and class mix": (one, skewed, told, clean, shifted),
        "all drift, and class mix": (every, skewed, told, clean, all_shifted),
        "a column in other units": (units, everyone, model, clean, shifted),
        "rows mixed up": (mixed, everyone, model, others, {changed: "broken"}),
        "view not sent": (others, everyone, model, others, {changed: "absent"}),
    }


def faults():
    sets = {"LandUse-21": (matlab("LandUse-21"), "view1"), "Digits": (digits(), "pix")}
    sets |= {"uWave": (uwave(), "Y")}
    cells, wrong = {}, []
    for title, ((X, y), changed) in sets.items():
        train, test = halves(y)
        model = mvda.LandmarkClassifier(random_state=0).fit(X[train], y[train])
        cases = scenarios(model, X[test], y[test], changed, np.random.default_rng(1))
        for case, (sent, rows, ideal, ideal_data, statuses) in cases.items():
            sent, ideal_data = mvda.Views(sent)[rows], mvda.Views(ideal_data)[rows]
            trials = (model, sent), (mvda.adapt(model, sent), sent), (ideal, ideal_data)
            scores = (f"{100 * m.score(data, y[test][rows]):.1f}" for m, data in trials)
            cells.setdefault(case, []).append(" / ".join(scores))
            found = mvda.shift_report(model, sent).views["status"].to_dict()
            if found != {name: statuses.get(name, "stable") for name in X.names}:
                wrong.append(f"{title}, {case}: {found}")
    rows = [[case, *scores] for case, scores in cells.items()]
    print_table("Accuracy in %: untouched / adapted / ideal remedy", ["change", *sets], rows)
    print("\nWrong diagnoses:", "; ".join(wrong) or "none")


def false_alarms():
    rng, count, rows = np.random.default_rng(0), 10 if QUICK else 100, []
    X, y = mvda.datasets.make_views(202_000, (10, 30, 60), n_classes=6, noise=2, random_state=0)
    skewed = mvda.Views({name: np.sinh(X[name]) for name in X.names}).hide(0.3, random_state=0)
    sets = {"synthetic, heavy tails, 30 % hidden": (skewed, y, 2000)}
    sets |= {"LandUse-21": (*matlab("LandUse-21"), 1050), "Digits": (*digits(), 1000)}
    sets |= {"uWave": (*uwave(), 448)}
    for title, (X, y, n_train) in sets.items():
        train, rest = np.split(rng.permutation(len(y)), [n_train])
        model = mvda.LandmarkClassifier(random_state=0).fit(X[train], y[train])
        sizes = np.geomspace(30, min(len(rest), 100_000), count).astype(int)
        batches = (X[rng.choice(rest, size, replace=False)] for size in sizes)
        flagged = sum(mvda.shift_report(model, batch).flagged for batch in batches)
        rows.append([title, f"30 to {sizes[-1]:,}", f"{flagged} of {count}"])
    print_table("Unchanged batches", ["data", "rows in a batch", "flagged"], rows)


def office():
    domains = {}
    for name in ("dslr", "webcam"):
        surf = loadmat(folder() / f"office_caltech_surf/{name}_SURF_L10.mat")
        deep = loadmat(folder() / f"office_caltech_decaf/{name}_decaf.mat")
        views = {"surf": surf["fts"].astype(float), "decaf": deep["feas"]}
        domains[name] = mvda.Views(views), surf["labels"].ravel()
    rows = []
    for (source, (X, y)), (target, (X_new, y_new)) in permutations(domains.items(), 2):
        model = mvda.LandmarkClassifier(random_state=0).fit(X, y)
        statuses = ", ".join(mvda.shift_report(model, X_new).views["status"])
        scores = (f"{100 * m.score(X_new, y_new):.1f}" for m in (model, mvda.adapt(model, X_new)))
        rows.append([f"{source} to {target}", statuses, *scores])
    print_table("Office", ["domains", "SURF, DeCAF", "untouched, %", "adapted, %"], rows)


if __name__ == "__main__":
    faults()
    false_alarms()
    office()
