import csv
import io
import re
import shlex
import subprocess
import sys
import warnings
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import mvda
from mvda.cli import _commands, _demo, main
from mvda.cli._arguments import MODELS
from mvda.cli._models import new_estimator
from mvda.datasets import load_digit_views, make_views

pytestmark = pytest.mark.usefixtures("few_resamples")

VIEWS, CODES = make_views(60, (4, 3), random_state=0)
IDS = pd.Index([f"{i:03d}" for i in range(60)], name="id")
RNA = pd.DataFrame(VIEWS["view0"], IDS).add_prefix("gene")
PROTEIN = pd.DataFrame(VIEWS["view1"], IDS).add_prefix("protein").iloc[:11:-1]
LABELS = pd.Series(np.array(["ash", "elm", "oak"])[CODES], IDS, name="kind")
X = mvda.Views({"rna": RNA, "protein": PROTEIN})
SMALL = "--model mvlsvm --set n_landmarks=8"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    RNA.to_csv("rna.csv")
    PROTEIN.to_csv("protein.tsv", sep="\t")
    LABELS.to_csv("labels.csv")

    def run(line, status=0):
        try:
            returned = main(shlex.split(line))
        except SystemExit as exit:
            returned = exit.code
        captured = capsys.readouterr()
        assert returned == status, captured.err
        return captured

    return run


@pytest.fixture(scope="module")
def svm():
    return mvda.MVLSVM(8, random_state=0).fit(X, LABELS)


@pytest.fixture(scope="module")
def learner():
    return mvda.LandmarkClassifier(n_landmarks=8, random_state=0).fit(X, LABELS)


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str}, index_col="id")


def test_fit_and_predict_agree_with_the_library(run, learner):
    fit = run("fit rna.csv protein.tsv --labels labels.csv --set n_landmarks=8 -o m.mvda")
    assert fit.out == "" and "3 classes" in fit.err
    RNA.iloc[:, ::-1].to_csv("new.csv")
    result = run("predict m.mvda rna=new.csv")
    assert "missing for all samples: 'protein'" in result.err
    out = table(result.out)
    assert out.index.equals(IDS)
    assert out.columns.tolist() == ["prediction", *(f"probability_{k}" for k in learner.classes_)]
    assert out["prediction"].tolist() == learner.predict({"rna": RNA}).tolist()
    np.testing.assert_allclose(out.iloc[:, 1:], learner.predict_proba({"rna": RNA}), atol=1e-6)
    assert run("predict m.mvda rna=new.csv -o out.tsv.gz -q") == ("", "")
    assert mvda.read_labels("out.tsv.gz", "prediction").tolist() == out["prediction"].tolist()


@pytest.mark.parametrize(
    "name", [name for name in MODELS if not name.endswith(("survival", "risks"))]
)
def test_every_model(name, run):
    numeric = name.endswith("regressor")
    y = RNA["gene0"].rename("y") if numeric else LABELS
    y.to_csv("y.csv")
    run(f"fit rna.csv protein.tsv --labels y.csv --model {name} --set n_landmarks=12 -o m.mvda")
    assert type(mvda.load("m.mvda")).__name__ == MODELS[name]
    predicted = table(run("predict m.mvda rna.csv protein.tsv").out)["prediction"]
    assert predicted.corr(y) > 0.8 if numeric else (predicted == y).mean() > 0.8


def test_layouts_give_the_same_model(run, svm):
    RNA.T.to_csv("turned.csv", sep=":", encoding="utf-16")
    RNA.join(LABELS).to_csv("rna_y.csv")
    PROTEIN.join(LABELS).to_csv("protein_y.csv")
    X.to_frame("rna").assign(y=CODES).to_csv("a.txt", header=False, index=False, sep="\t")
    X.to_frame("protein").to_csv("b.txt", header=False, index=False, sep="\t")
    np.savez("all.npz", rna=X["rna"], protein=X["protein"], y=CODES)
    for files in [
        "rna=turned.csv protein.tsv --labels labels.csv --samples rna=columns --sep rna=: "
        "--encoding rna=utf-16 --skip-rows 0",
        "rna=rna_y.csv protein=protein_y.csv --label-column kind",
        "rna=rna_y.csv protein.tsv --label-column kind",
        "rna.csv protein=protein_y.csv --labels labels.csv --label-column kind",
        "rna=rna_y.csv protein.tsv --labels labels.csv --drop rna=@5",
        "rna=a.txt protein=b.txt --labels a.txt --label-column @-1 --ids no --header no --sep tab",
        "rna.csv protein.tsv --labels labels.csv --header True --ids true",
        "all.npz",
    ]:
        run(f"fit {files} {SMALL} -o m.mvda")
        np.testing.assert_allclose(mvda.load("m.mvda").coef_, svm.coef_, atol=1e-6, err_msg=files)


def test_unmatched_samples_and_labels_are_counted(run):
    labels = pd.concat([LABELS[3:].rename({"007": "7"}), pd.Series({"x": "ash"}, name="kind")])
    labels.mask(labels.index == "010").to_csv("some.csv")
    err = run(f"fit rna.csv --labels some.csv {SMALL} -o m.mvda").err
    assert "Samples without a label, left out: 5 (" in err
    assert "Labels without a sample, left out: 2 (" in err
    assert "mvda: warning: 1 of the ids in some.csv nearly match" in err
    assert "on 55 samples" in err


def test_a_feature_named_like_the_labels_is_pointed_out(run):
    RNA.assign(kind=CODES).to_csv("rna.csv")
    assert "pass --drop kind" in run(f"fit rna.csv --labels labels.csv {SMALL} -o m.mvda -q").err


@pytest.mark.parametrize("name", ["cv=5", "ids=False", "n_jobs", "{sites=}", "it's $HOME", "-x"])
def test_a_column_named_like_an_option_is_printed_as_it_is(name, run, svm):
    mvda.save(svm, "m")
    RNA.assign(**{name: CODES}).to_csv("new.csv")
    err = run("predict m rna=new.csv -q", status=1).err
    assert f"without the column {name!r} of view 'rna'" in err
    advice = err.partition(" out with ")[2].removesuffix(".\n")
    assert len(table(run(f"predict m rna=new.csv {advice}").out)) == 60


def test_formulas_stay_text_and_read_back(run):
    names = {"000": "=1+1", "001": "@x", "002": "-5", "003": "'=y", "004": "a\r=b"}
    rna = RNA.rename(index=names, columns={"gene0": "+g"})
    labels = LABELS.rename(names).replace({"ash": "=cmd", "elm": "-"})
    model = mvda.MVLSVM(8, random_state=0).fit({"rna": rna}, labels)
    mvda.save(model, "m.mvda")
    rna.rename({"'=y": "''=y"}).to_csv("rna.csv", lineterminator="\r\n")
    run("predict m.mvda rna.csv -o out.csv")
    run("impute rna.csv -o filled --set n_landmarks=8")
    for file in ("out.csv", "filled/rna.csv"):
        with open(file, newline="") as stream:
            cells = [cell for row in csv.reader(stream) for cell in row]
        assert "'=1+1" in cells and "-5" in cells
        assert not [cell for cell in cells if re.match(r"[=+@]|-(\D|$)", cell)]
    predicted = model.predict({"rna": rna})
    assert mvda.read_labels("out.csv").to_dict() == dict(zip(rna.index, predicted, strict=True))
    pd.testing.assert_frame_equal(mvda.read_views("filled/rna.csv").to_frame("rna"), rna)


def test_evaluate_agrees_with_the_library(run):
    pytest.importorskip("matplotlib")
    groups = pd.Series(np.arange(60) // 2, IDS, name="pair")
    pd.concat([LABELS, groups], axis=1).to_csv("sheet.csv")
    out = run(
        f"evaluate rna.csv protein.tsv --labels sheet.csv --label-column kind {SMALL} --folds 2 "
        "--group-column pair --scoring accuracy --refit --plots figures"
    ).out
    expected = mvda.inspection.score_by_pattern(
        mvda.MVLSVM(8, random_state=0),
        X,
        LABELS,
        scoring="accuracy",
        cv=2,
        groups=groups,
        random_state=0,
    )
    assert out.startswith(f"accuracy: {expected.attrs['score']:.3f} (60 samples, 2-fold")
    assert "rna + protein" in out and "refitted" in out
    for name in ("view_importance", "missing_rate", "missing_pattern", "roc"):
        assert Path(f"figures/{name}.png").read_bytes()[1:4] == b"PNG"


def test_saved_pipelines_and_searches(run):
    steps = make_pipeline(mvda.LandmarkProjection(8, random_state=0), Ridge())
    model = GridSearchCV(steps, {"ridge__alpha": [1]}, cv=2).fit(X, RNA.to_numpy()[:, :2])
    mvda.save(model, "m.mvda")
    out = table(run("predict m.mvda rna.csv protein.tsv").out)
    np.testing.assert_allclose(out[["prediction_0", "prediction_1"]], model.predict(X))


def test_evaluate_a_saved_model(run, svm):
    mvda.save(svm, "m.mvda")
    out = run("evaluate rna.csv --labels labels.csv --saved m.mvda").out
    assert out.startswith(f"accuracy: {svm.score({'rna': RNA}, LABELS):.3f}")


def test_impute(run):
    imputer = mvda.LandmarkImputer(8, random_state=0).fit(X)
    assert "r2" in run("impute rna.csv protein.tsv -o filled --set n_landmarks=8").out
    filled = table(Path("filled/protein.csv").read_text())
    pd.testing.assert_frame_equal(filled, imputer.transform(X).to_frame("protein"))
    mvda.save(imputer, "imputer.mvda")
    run("impute rna.csv --saved imputer.mvda -o filled")
    filled = table(Path("filled/protein.csv").read_text())
    np.testing.assert_allclose(filled, imputer.transform({"rna": RNA})["protein"])


def test_shift_and_adapt(run, learner):
    pytest.importorskip("matplotlib")
    mvda.save(learner, "m.mvda")
    (3 * PROTEIN + 20).to_csv("moved.csv")
    moved = mvda.Views({"rna": RNA, "protein": 3 * PROTEIN + 20})
    out = run("shift m.mvda rna.csv protein=moved.csv --plots figures").out
    assert "mvda." not in out
    assert out.splitlines()[:3] == str(mvda.shift_report(learner, moved)).splitlines()[:3]
    assert Path("figures/shift.png").exists()
    expected = mvda.adapt(learner, moved)
    out = run("adapt m.mvda rna.csv protein=moved.csv -o adapted.mvda").out
    assert out.splitlines() == expected.adaptation_
    actual = mvda.load("adapted.mvda").predict_proba(moved)
    np.testing.assert_allclose(actual, expected.predict_proba(moved), atol=1e-6)


def test_demo_measures_what_it_prints(run, monkeypatch):
    digits, y = load_digit_views()
    few = np.flatnonzero(y < 3)[:80]
    monkeypatch.setattr(_demo, "load_digit_views", lambda: (digits[few], y[few]))
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    rows = {row[0]: row[1:] for row in map(str.split, run("demo").out.splitlines()) if row}
    assert rows["all"][0] == "40" and float(rows["all"][1]) > 0.8
    assert all(0.2 < float(rows[name][1]) < 1 for name in digits.names)


FIT = "fit rna.csv -o out.mvda"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict svm.mvda rna=absent.csv", "absent.csv: No such file"),
        ("predict rna.csv rna.csv", "rna.csv is damaged, or is not a model"),
        ("predict svm.mvda turned.csv", "no view 'turned'.*VIEW=FILE"),
        ("predict svm.mvda rna=protein.tsv", "Missing: 'gene0'"),
        ("predict svm.mvda rna.csv rna=bare.csv", "both be the view 'rna'"),
        ("predict svm.mvda rna.csv -o rna.csv", "one of the inputs"),
        ("predict svm.mvda rna.csv -o .", "is a folder"),
        ("predict svm.mvda rna.csv -o no/out.csv", "no folder no"),
        ("predict svm.mvda rna.csv -o out.xlsx", "written as text"),
        ("predict svm.mvda rna=bare.csv", "Pass --ids no .* or --ids yes"),
        ("predict svm.mvda rna.csv --skip-rows x", "skip.rows must be"),
        ("predict ridge.mvda rna.csv", "does not take views"),
        ("impute rna.csv -o .", "one of the inputs"),
        ("impute rna.csv RNA=rna.csv -o filled", "would share a file"),
        ("impute rna.csv -o filled --saved svm.mvda", "cannot transform"),
        ("impute rna.csv -o filled --saved svm.mvda --set a=1", "drop --set"),
        ("evaluate rna.csv --labels labels.csv --saved svm.mvda --folds 3", "drop --model"),
        ("evaluate rna.csv --labels labels.csv --scoring luck", "luck"),
        ("shift svm.mvda rna.csv", "LandmarkClassifier"),
        ("predict svm.mvda rna.csv --confidence 0.9", "MVLSVM, which takes no --confidence"),
        ("predict svm.mvda rna.csv --times 12", "takes no --times"),
        ("explain svm.mvda rna.csv", "not a MVLSVM"),
        ("explain svm.mvda rna.csv --plot a.png", "one sample.*--sample 000"),
        ("explain svm.mvda rna.csv --sample 7", "no sample '7'"),
        ("explain svm.mvda rna.csv --plot a.jpg", "must end in 'png', 'svg', 'pdf'"),
        ("evaluate rna.csv --labels labels.csv --report a --predictions a", "Two results"),
        ("evaluate rna.csv --labels labels.csv --report labels.csv", "one of the inputs"),
        ("evaluate rna.csv --labels labels.csv --folds sites", "--folds sites.*--site-column"),
        ("evaluate rna.csv --labels labels.csv --repeats 0", "--repeats must be"),
        ("evaluate rna.csv --labels labels.csv --plot-format svg", "--plots FOLDER"),
        ("cluster rna.csv --labels labels.csv -o out", "with --color-column or --site-column"),
        (f"{FIT} --labels labels.csv --set experts=forest", "cannot take 'forest'.*of 'kernel'"),
        (f"{FIT} --labels labels.csv --model mvlsvm --partly-labelled", "default classifier"),
        (f"{FIT} --labels labels.csv --model mvlsvm --site-column a", "no use of sites"),
        (f"{FIT} --time-column gene0", "both --time-column and --event-column"),
        (f"{FIT} --time-column a --event-column b --model landmark-regressor", "landmark-survival"),
        (f"{FIT} --label-column gene0", "an event, --time-column and --event-column"),
        (FIT, "Say where the labels are"),
        (f"{FIT} --labels protein.tsv", "with --label-column NAME"),
        (f"{FIT} --label-column kind", "no column 'kind'"),
        (f"{FIT} --label-column gene0", "--model landmark-regressor"),
        (f"{FIT} --labels labels.csv --set depth=2", "--set takes.*n_landmarks"),
        (f"{FIT} --labels labels.csv --set n_landmarks=many", "n_landmarks.*must be"),
        (f"{FIT} --labels bare.csv --label-column @1 --ids labels=no", "the labels have none"),
        (
            f"{FIT} --labels sheet.csv --label-column kind --group-column pair",
            "'000' have no group",
        ),
        ("fit bare.csv --ids no --labels protein.tsv --label-column @1 -o m", "60 samples, but 48"),
        ("fit turned.csv --labels labels.csv -o m", "transposed: pass --samples columns"),
        ("fit turned.csv protein.tsv --labels labels.csv -o m", "--samples turned=columns"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(line, message, run, svm):
    mvda.save(svm, "svm.mvda") if "svm.mvda" in line else None
    mvda.save(Ridge(), "ridge.mvda") if "ridge" in line else None
    RNA.T.to_csv("turned.csv")
    RNA.to_csv("bare.csv", index=False)
    LABELS.to_frame().assign(pair=[None, *range(59)]).to_csv("sheet.csv")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    out, err = run(f"{line} -q", status=1)
    assert out == "" and re.fullmatch(f"mvda: error: .*{message}.*\n", err)
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_deprecations_in_other_libraries_are_not_shown(run, monkeypatch):
    def command(args):
        warnings.warn("an old name", DeprecationWarning, stacklevel=1)
        warnings.warn("an odd label", stacklevel=1)

    monkeypatch.setitem(_commands.COMMANDS, "demo", command)
    assert run("demo").err == "mvda: warning: an odd label\n"


LINEAR = "--set experts=linear"
SITES = pd.Series(["north", "south"] * 30, IDS, name="lab")
TIMES = pd.Series(np.exp(-RNA["gene0"] / 2 + np.sin(np.arange(60))).round(3), IDS, name="time")
DIED = pd.Series(np.arange(60) % 3 > 0, IDS, name="event")


def linear(kind=mvda.LandmarkClassifier, **parameters):
    return kind(experts=["linear"], random_state=0, **parameters)


@pytest.fixture(scope="module")
def ridge():
    return linear().fit(X, LABELS)


@pytest.mark.parametrize(
    ("text", "experts"),
    [
        ("linear,trees", ["linear", "trees"]),
        ("linear+trees", ["linear", "trees"]),
        ("[linear, trees]", ["linear", "trees"]),
        ("['linear']", ["linear"]),
        ("auto", "auto"),
    ],
)
def test_spellings_of_experts(text, experts):
    args = Namespace(seed=0, set=[f"experts={text}"])
    assert new_estimator("LandmarkClassifier", args).experts == experts


def test_sites_may_stand_in_a_view_and_unlabelled_samples_be_kept(run):
    RNA.join(SITES).to_csv("rna.csv")
    LABELS[:40].to_csv("some.csv")
    line = f"fit rna.csv --labels some.csv --site-column lab --partly-labelled {LINEAR} -o m"
    assert "without a label, kept: 20" in run(line).err
    expected = linear(partly_labelled=True).fit({"rna": RNA}, LABELS[:40], sites=SITES)
    np.testing.assert_allclose(
        mvda.load("m").predict_proba({"rna": RNA}), expected.predict_proba({"rna": RNA}), atol=1e-5
    )


def test_sets_intervals_and_novelty(run, ridge):
    mvda.save(ridge, "m")
    out = table(run("predict m rna.csv protein.tsv --confidence 0.95 --novelty").out)
    sets = ridge.predict_set(X, 0.95)
    assert out["set"].str.split("|").tolist() == [list(ridge.classes_[row]) for row in sets]
    assert out["set_size"].tolist() == sets.sum(axis=1).tolist()
    np.testing.assert_allclose(out["novelty"], mvda.novelty(ridge, X), rtol=1e-5)
    assert "--confidence must" in run("predict m rna.csv --confidence 95", 1).err
    mvda.save(model := make_pipeline(linear(mvda.LandmarkRegressor)).fit(X, TIMES), "m")
    out = table(run("predict m rna.csv protein.tsv --confidence 0.8").out)
    np.testing.assert_allclose(out[["low", "high"]], model[-1].predict_interval(X, 0.8), atol=1e-5)


def test_evaluate_writes_predictions_a_page_and_vector_figures(run):
    pytest.importorskip("matplotlib")
    pd.concat([LABELS, SITES], axis=1).to_csv("sheet.csv")
    line = f"evaluate rna.csv --labels sheet.csv --label-column kind --site-column lab {SMALL}"
    out = run(
        f"{line} --folds 2 --repeats 2 --permutations 3 --no-baselines --predictions held.csv "
        "--report page.html --plots figures --plot-format svg"
    ).out
    options = {"n_repeats": 2, "n_permutations": 3, "baselines": False, "random_state": 0}
    model = mvda.MVLSVM(8, random_state=0)
    expected = mvda.evaluate(model, {"rna": RNA}, LABELS, 2, sites=SITES, **options)
    held = table(Path("held.csv").read_text())
    assert list(held) == list(expected.predictions)
    for name, values in expected.predictions.to_dict("list").items():
        assert held[name].tolist() == pytest.approx(values)
    assert f"p = {expected.p_value:.3g}" in out and "north" in out and "forest" not in out
    assert "north" in Path("page.html").read_text(encoding="utf-8")
    assert b"<svg" in Path("figures/by_site.svg").read_bytes()


def test_explain(run, ridge):
    pytest.importorskip("matplotlib")
    mvda.save(ridge, "m")
    expected = mvda.explain(ridge, X, "elm")
    out = table(run("explain m rna.csv protein.tsv --target elm").out)
    assert out.columns[:4].tolist() == ["target", "output", "base", "rna:gene0"]
    np.testing.assert_allclose(out.iloc[:, 3:], expected.values, atol=1e-5)
    np.testing.assert_allclose(expit(out["output"]), ridge.predict_proba(X)[:, 1], atol=1e-5)
    run("explain m rna.csv protein.tsv --target elm --sample 020 --by-view --plot a.pdf -o a.csv")
    one = table(Path("a.csv").read_text())[["rna", "protein"]]
    np.testing.assert_allclose(one, expected.by_view.loc[["020"]], atol=1e-5)
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")


def test_importance_keeps_names_as_text(run):
    RNA.rename(columns={"gene2": "=gene2"}).to_csv("rna.csv")
    (RNA["gene2"] > RNA["gene2"].median()).astype(int).rename("high").to_csv("y.csv")
    out = run(f"importance rna.csv --labels y.csv {LINEAR} --repeats 1").out
    top = pd.read_csv(io.StringIO(out)).iloc[0]
    assert (top["view"], top["column"], top["stable"]) == ("rna", "'=gene2", True)
    assert top["direction"] > 0.9


def test_suggested_samples_are_labelled_for_another_panel(run, ridge):
    mvda.save(ridge, "m")
    (site := (RNA.drop(columns="gene3") + 2).assign(other=1.5)).to_csv("site.csv")
    assert "partial" in run("shift m rna=site.csv --report page.html").out
    assert "gene3" in Path("page.html").read_text(encoding="utf-8")
    sheet = table(run("suggest m rna=site.csv -n 6").out)
    assert sheet.index.tolist() == mvda.suggest_labels(ridge, {"rna": site}, 6).tolist()
    sheet.assign(label=LABELS[sheet.index[1:]]).to_csv("filled.csv")  # one is left blank
    more = table(run("suggest m rna=site.csv -n 3 --labels filled.csv").out)
    assert len(more) == 3 and not more.index.isin(sheet.index[1:]).any()
    expected = mvda.adapt(ridge, {"rna": site}, LABELS[sheet.index[1:]])
    out = run("adapt m rna=site.csv --labels filled.csv -o b").out
    assert out.splitlines() == expected.adaptation_
    out = table(run("predict b rna=site.csv").out)
    np.testing.assert_allclose(out.iloc[:, 1:], expected.predict_proba({"rna": site}), atol=1e-5)


def test_a_few_labels_are_text_if_the_classes_are(run):
    grades = LABELS.map({"ash": "1", "elm": "2", "oak": "2b"})
    mvda.save(linear().fit(X, grades), "m")
    grades[grades != "2b"][:6].to_csv("few.csv")
    run("adapt m rna.csv --labels few.csv -o b")
    assert mvda.load("b").site_.validation.n_labels == 6


@pytest.mark.parametrize(
    ("name", "values", "flags"),
    [
        ("dead", (0, 1), ""),
        ("dead", (False, True), ""),
        ("status", (1, 2), "--event-value 2"),
        ("status", ("0:LIVING", "1:DECEASED"), "--event-value 1:DECEASED"),
        ("censored", (1, 0), "--event-value 0"),
    ],
)
def test_survival_never_guesses_the_event(name, values, flags, run):
    RNA.join(TIMES).assign(**{name: np.where(DIED, values[1], values[0])}).to_csv("all.csv")
    line = f"fit rna=all.csv --time-column time --event-column {name} {LINEAR} -o m"
    if flags:
        assert "with --event-value" in run(line, 1).err
        assert "not the --event-value 'ded'" in run(f"{line} {flags} --event-value ded", 1).err
    run(f"{line} {flags}")
    new = {"rna": RNA}
    model = linear(mvda.LandmarkSurvival).fit(new, pd.concat([DIED, TIMES], axis=1))
    out = table(run("predict m rna.csv --times 0.5,1").out)
    assert out.columns.tolist() == ["risk", "median_time", "survival_0.5", "survival_1"]
    expected = model.predict(new), model.predict_median(new), model.predict_survival(new, [0.5, 1])
    np.testing.assert_allclose(out, np.column_stack(expected), atol=1e-5)


def test_ordered_classes(run):
    line = f"fit rna.csv --labels labels.csv {LINEAR} -o m --order"
    assert "name each class once" in run(f"{line} oak,ash", 1).err
    run(f"{line} oak,ash,elm")
    columns = table(run("predict m rna.csv").out).columns[1:]
    assert columns.tolist() == ["probability_oak", "probability_ash", "probability_elm"]


def test_late_entry(run):
    y = pd.concat([DIED, TIMES], axis=1).assign(entry=TIMES * (np.arange(60) % 2) / 2)
    RNA.join(y).to_csv("all.csv")
    flags = "--time-column time --event-column event --entry-column entry"
    run(f"fit rna=all.csv {flags} {LINEAR} -o m")
    expected = linear(mvda.LandmarkSurvival).fit({"rna": RNA}, y).predict_survival({"rna": RNA}, 1)
    np.testing.assert_allclose(
        mvda.load("m").predict_survival({"rna": RNA}, 1), expected, atol=1e-5
    )


@pytest.mark.parametrize("values", [("lost", "heart", "stroke"), (9, 1, 2)])
def test_competing_risks(values, run):
    y = pd.DataFrame({"event": np.array(values)[DIED * (1 + CODES % 2)], "time": TIMES})
    y.to_csv("y.csv")
    given = "rna.csv --labels y.csv --time-column time --event-column event"
    line, (censored, first, second) = f"fit {given} {LINEAR} -o m", values
    assert "with --censored-value" in run(line, 1).err
    assert "with --censored-value" in run(f"{line} --event-value {first}").err
    assert "--censored-value lots picks none" in run(f"{line} --censored-value lots", 1).err
    run(f"{line} --censored-value {censored}")
    model = linear(mvda.LandmarkCompetingRisks).set_params(censored=censored).fit({"rna": RNA}, y)
    out = table(run("predict m rna.csv --times 1").out)
    expected = model.predict_incidence({"rna": RNA}, [1])[:, 1, 0]
    np.testing.assert_allclose(out[f"incidence_{second}_1"], expected, atol=1e-5)
    np.testing.assert_allclose(out.filter(regex="^(incidence|survival)").sum(axis=1), 1, atol=1e-4)
    explained = table(run(f"explain m rna.csv --target {second}").out)["output"]
    np.testing.assert_allclose(explained, out[f"risk_{second}"], atol=1e-3)
    assert f"For {second!r}: From" in run(f"adapt m {given} -o b").out


def test_the_censored_may_have_their_times_in_another_column(run):
    last = (TIMES + DIED).where(~DIED | (np.arange(60) < 30))  # some were seen after the event
    pd.DataFrame({"event": DIED, "relapse": TIMES.where(DIED), "seen": last}).to_csv("y.csv")
    line = f"fit rna.csv --labels y.csv --event-column event {LINEAR} -o m --time-column"
    assert "20 of the 20 censored" in run(f"{line} relapse", 1).err
    assert "a further --time-column" in run(f"{line} seen", 1).err
    model = linear(mvda.LandmarkSurvival).fit({"rna": RNA}, pd.concat([DIED, TIMES], axis=1))
    for columns in ("relapse --time-column seen", "seen --time-column relapse"):
        run(f"{line} {columns}")
        found = mvda.load("m").predict_survival({"rna": RNA}, [1])
        np.testing.assert_allclose(found, model.predict_survival({"rna": RNA}, [1]), atol=1e-5)


def test_a_model_with_samples_is_refused_before_the_work(run, monkeypatch):
    experts = ["linear", KNeighborsClassifier()]
    model = mvda.LandmarkClassifier(experts=experts, random_state=0).fit(X, LABELS)
    mvda.save(model, "m", allow_samples=True)
    with monkeypatch.context() as patched:
        patched.setattr(mvda, "adapt", lambda *_, **__: pytest.fail("the work was begun"))
        assert "pass --allow-samples." in run("adapt m rna.csv -o b", 1).err
    run("adapt m rna.csv -o b --allow-samples")
    assert mvda.load("b").score(X, LABELS) > 0.8


def test_survival_in_the_other_commands(run):
    y = pd.concat([DIED, TIMES], axis=1)
    y.assign(time=TIMES[1:]).to_csv("y.csv")
    mvda.save(model := linear(mvda.LandmarkSurvival).fit(X[:30], y[:30]), "m")
    given = "rna.csv protein.tsv --labels y.csv --time-column time --event-column event"
    out = run(f"evaluate {given} --saved m").out
    assert out.startswith(f"concordance: {model.score(X[1:], y[1:]):.3f} (59 samples")
    assert run(f"adapt m {given} -o b").out.splitlines() == mvda.adapt(model, X, y[1:]).adaptation_
    assert run("suggest m rna.csv -n 2").out.startswith("id,time,event\n")
    line = f"fit rna.csv --labels y.csv --label-column time --model landmark-regressor {LINEAR}"
    assert "ignores censoring" in run(f"{line} -o r -q").err


def test_cluster(run):
    pd.concat([LABELS, SITES], axis=1).to_csv("sheet.csv")
    given = "rna.csv protein.tsv --sample-sheet sheet.csv --site-column lab"
    run(f"cluster {given} -n 3 --color-column kind --set n_landmarks=10 -o out --save-model m")
    model = mvda.LandmarkClustering(3, n_landmarks=10, random_state=0).fit(X, sites=SITES)
    assert table(Path("out/clusters.csv").read_text())["cluster"].tolist() == model.labels_.tolist()
    markers = pd.read_csv("out/markers.csv", index_col=["view", "column"])
    np.testing.assert_allclose(markers, model.markers_, atol=1e-5)
    assert "elm" in Path("out/clusters.html").read_text(encoding="utf-8")
    assert "Pass --site-column here" in run("predict m rna.csv", 1).err
    assert table(run(f"predict m {given}").out)["cluster"].tolist() == list(model.predict(X, SITES))
    assert "holds clusters" in run("evaluate rna.csv --labels labels.csv --saved m", 1).err


def test_factors_take_categories_and_remember_codes(run):
    clinic = pd.concat([LABELS, RNA["gene0"].rename("age").mask(IDS == "005")], axis=1)
    clinic.to_csv("clinic.csv", na_rep="-999")
    run("factors rna.csv clinic.csv --missing clinic=-999 -n 2 -o out --save-model m")
    model = mvda.LandmarkFactors(2, random_state=0).fit({"rna": RNA, "clinic": clinic})
    for text in (Path("out/factors.csv").read_text(), run("predict m rna.csv clinic.csv").out):
        assert text.startswith("id,factor1,factor2\n")
        np.testing.assert_allclose(table(text), model.embedding_, atol=1e-4)
        assert table(text).index.equals(IDS)
    assert "clinic,kind=elm," in Path("out/loadings.csv").read_text()


def test_a_closed_pipe_is_quiet(run, svm):
    mvda.save(svm, "m.mvda")
    line = [sys.executable, "-m", "mvda", *"predict m.mvda rna.csv protein.tsv -q".split()]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_model_remembers_the_codes_of_each_view(run):
    gaps = RNA.mask(np.eye(60, 4, dtype=bool))
    protein = PROTEIN.mask(np.eye(48, 3, dtype=bool), 0)
    gaps.to_csv("rna.csv", na_rep="0")
    protein.to_csv("protein.csv")
    new = mvda.Views({"rna": gaps, "protein": protein})
    np.savez("new.npz", rna=gaps.fillna(0), protein=new["protein"], ids=IDS.to_numpy(str))
    files = "rna.csv protein.csv"
    run(f"fit {files} --labels labels.csv --missing rna=0 --set n_landmarks=8 -o m.mvda")
    run(f"adapt m.mvda {files} -o adapted.mvda")
    for model, given in [("m.mvda", files), ("m.mvda", "new.npz"), ("adapted.mvda", files)]:
        out, err = run(f"predict {model} {given}")
        assert "as in training: '0' in rna." in err
        np.testing.assert_allclose(table(out).iloc[:, 1:], mvda.load(model).predict_proba(new))
    out = run(f"evaluate {files} --labels labels.csv --saved m.mvda --scoring neg_log_loss").out
    loss = log_loss(LABELS, mvda.load("m.mvda").predict_proba(new))
    assert out.startswith(f"neg_log_loss: {-loss:.3f}")


def test_an_adapted_model_keeps_the_codes_of_training_and_of_its_site(run):
    run(f"fit rna.csv protein.tsv --labels labels.csv --missing=-999 {LINEAR} -o m")
    (3 * RNA + 20).mask(np.eye(60, 4, dtype=bool)).to_csv("site.csv", na_rep="-7")
    run("adapt m rna=site.csv --missing=-7 -o b")
    codes = {view: set(own) for view, own in mvda.load("b").missing_codes_.items()}
    assert codes == {"rna": {"-999", "-7"}, "protein": {"-999"}}


def test_counts_are_recognised_or_declared(run):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(rng.lognormal(2, 2, 30) * rng.gamma(4, size=(60, 1))), IDS)
    counts.add_prefix("taxon").to_csv("taxa.csv")
    line = f"fit taxa.csv rna.csv --labels labels.csv {SMALL} -o m -q"
    assert "Pass --kind taxa=counts to confirm that, or --kind taxa=values" in run(line).err
    assert run(f"{line} --kind values").err == ""
    assert mvda.load("m").kinds_["taxa"] == "values"
    assert run(f"{line} --kind taxa=counts --kind values").err == ""
    assert mvda.load("m").kinds_ == {"taxa": "counts", "rna": "values"}
    counts.add_prefix("taxon").assign(new=1).to_csv("new.csv")
    assert "unseen in training" in run("predict m taxa=new.csv").err
    assert "--kind names the view 'RNA'" in run(f"{line} --kind RNA=counts", 1).err


def test_a_console_that_lacks_a_character_loses_nothing(run, monkeypatch):
    LABELS.replace({"ash": "β", "elm": "β", "oak": "γ"}).to_csv("greek.csv")
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii"))
    run(f"evaluate rna.csv --labels greek.csv {SMALL} --folds 2 --no-baselines --report r.html")
    assert b"\\u03b" in console.buffer.getvalue() and Path("r.html").exists()


def test_a_code_for_a_misspelt_view_is_refused(run):
    err = run("fit rna.csv --labels labels.csv --missing RNA=-999 -o m.mvda", status=1).err
    assert "--missing names the view 'RNA'; the views are 'rna'" in err


def test_a_column_of_labels_in_new_data_has_a_way_out(run, svm):
    mvda.save(svm, "m.mvda")
    RNA.assign(kind=CODES).to_csv("new.csv")
    assert "Leave it out with --drop kind." in run("predict m.mvda rna=new.csv", status=1).err
    out = table(run("predict m.mvda rna=new.csv --drop kind").out)
    assert out["prediction"].tolist() == svm.predict({"rna": RNA}).tolist()


def test_categories_need_no_option_and_come_back_from_impute(run):
    ward = LABELS.map({"ash": "01", "elm": "east", "oak": "west"}).rename("ward")
    clinic = pd.concat(
        [ward, RNA["gene0"].rename("age"), (RNA["gene1"] > 0).rename("smoker")], axis=1
    )
    gaps = clinic.astype(object).mask(np.eye(60, 3, dtype=bool))
    gaps.to_csv("clinic.csv")
    assert (
        "Categories in clinic: 'ward'"
        in run(f"fit clinic.csv --labels labels.csv {SMALL} -o m").err
    )
    (new := clinic[ward == "01"]).to_csv("new.csv")  # alone, these look like numbers
    out, err = run("predict m clinic=new.csv")
    assert "warning" not in err
    assert table(out)["prediction"].tolist() == mvda.load("m").predict({"clinic": new}).tolist()
    run("impute clinic.csv rna.csv -o filled --set n_landmarks=8")
    filled = table(Path("filled/clinic.csv").read_text())
    assert filled["ward"].tolist() == ward.tolist() and filled["smoker"].dtype == bool
    pd.testing.assert_frame_equal(filled[3:], clinic[3:], check_dtype=False)


def test_the_advice_of_the_readers_works_in_the_shell(run, svm):
    long = RNA.melt(ignore_index=False, var_name="assay", value_name="level")
    long.to_csv("long.csv")
    assert "--long SAMPLE,FEATURE,VALUE" in run("fit long.csv --label-column level -o m", 1).err
    PROTEIN.add_suffix(".01A", axis=0).to_csv("barcodes.csv")
    run(
        "fit rna=long.csv protein=barcodes.csv --long rna=id,assay,level --id-pattern ^[0-9]+ "
        f"--labels labels.csv {SMALL} -o m"
    )
    np.testing.assert_allclose(mvda.load("m").coef_, svm.coef_, atol=1e-6)
    RNA.assign(grade=["1", "2", "3", "2b"] * 15).to_csv("graded.csv")
    LABELS.map({"ash": "1.1", "elm": "1.10", "oak": "2"}).to_csv("codes.csv")
    line = f"fit graded.csv --labels codes.csv {SMALL} -o m"
    assert "--text yes" in run(line, 1).err
    assert "--text grade" in run(f"{line} --text yes", 1).err
    assert "3 classes" in run(f"{line} --text yes --text grade").err
    assert len(table(run("predict m graded.csv").out)) == 60


@pytest.mark.parametrize("has_ids", [True, False])
def test_samples_without_a_value_can_be_left_out(has_ids, run):
    RNA.drop("004").reindex(IDS).to_csv("rna.csv", index=has_ids)
    LABELS.to_csv("labels.csv", index=has_ids)
    line = f"fit rna.csv --labels labels.csv {SMALL} -o m" + " --ids no" * (not has_ids)
    assert "or pass --drop-empty." in run(line, status=1).err
    assert "without a value, left out: 1" in run(f"{line} --drop-empty").err
    expected = mvda.MVLSVM(8, random_state=0).fit({"rna": RNA.drop("004")}, LABELS.drop("004"))
    np.testing.assert_allclose(mvda.load("m").coef_, expected.coef_, atol=1e-6)


def test_a_wrong_argument_is_one_line(run):
    assert re.fullmatch("mvda: error: .*required.*'mvda fit --help'.\n", run("fit", status=2).err)


def test_a_missing_extra_is_found_before_the_work(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    err = run("evaluate rna.csv --labels labels.csv --plots figures", status=1).err
    assert err.count("\n") == 1 and 'pip install ".[plot]"' in err


def test_an_interrupt_is_quiet(run, monkeypatch):
    def interrupted(args):
        raise KeyboardInterrupt

    monkeypatch.setitem(_commands.COMMANDS, "demo", interrupted)
    assert run("demo", status=130) == ("", "")


@pytest.mark.parametrize("command", ["", *_commands.COMMANDS])
def test_help_shows_an_example_and_imports_nothing_heavy(command):
    line = [sys.executable, "-X", "importtime", "-m", "mvda", *command.split(), "--help"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert re.search(f"examples?:\n  mvda {command}", result.stdout)
    assert "argparse" in result.stderr
    assert not re.search("sklearn|pandas|numpy", result.stderr)


def test_several_label_columns_are_several_numbers(run):
    both = "rna.csv protein.tsv --label-column gene0 --label-column gene1"
    assert "takes one column of labels" in run(f"fit {both} -o m.mvda", 1).err
    run(f"fit {both} --model landmark-regressor --set experts=linear -o m.mvda")
    views = mvda.Views({"rna": RNA.iloc[:, 2:], "protein": PROTEIN})
    model = mvda.LandmarkRegressor(experts=["linear"], random_state=0).fit(views, RNA.iloc[:, :2])
    out = table(run("predict m.mvda rna.csv protein.tsv --drop gene0 --drop gene1").out)
    assert out.columns.tolist() == ["prediction_gene0", "prediction_gene1"]
    np.testing.assert_allclose(out, model.predict(views), atol=1e-5)


def test_evaluate_scores_the_labelled_samples_and_learns_from_all(run):
    LABELS[:40].to_csv("some.csv")
    line = "evaluate rna.csv --labels some.csv --set experts=linear --folds 2 --no-baselines"
    result = run(f"{line} --partly-labelled --report r.html")
    assert "(40 samples" in result.out and "kept: 20" in result.err
    assert "20 samples without a label" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--samples RNA=columns", 1, "--samples names the view 'RNA'; the views are 'rna'"),
        ("--skip-rows RNA=1", 1, "--skip-rows names the view 'RNA'"),
        ("--scoring auc", 1, "--scoring must be one of 'accuracy'"),
        ("--model landmark-regressor", 1, "a classifier, such as --model landmark"),
        ("--report r.pdf", 2, "end the name in .html"),
        ("--figures here", 2, "--figures here. See 'mvda evaluate --help'"),
    ],
)
def test_a_mistaken_flag_is_told_the_way_out(flags, status, message, run):
    assert message in run(f"evaluate rna.csv --labels labels.csv {flags}", status).err


def test_new_data_in_another_shape_is_told_the_way_out(run, learner):
    mvda.save(learner, "m.mvda")
    RNA.T.to_csv("turned.csv")
    assert "pass --samples rna=columns" in run("predict m.mvda rna=turned.csv", 1).err
    assert "'mvda adapt'" in run("predict m.mvda rna.csv --drop gene0", 1).err


def test_evaluate_prints_the_positive_class_and_the_leads(run):
    LABELS.replace("elm", "ash").to_csv("two.csv")
    out = run(f"evaluate rna.csv --labels two.csv {SMALL} --folds 2 --no-baselines").out
    assert "sensitivity (finds" in out and "The lead in accuracy over each baseline" in out


def test_explain_takes_a_target_by_its_name_before_its_position(run):
    y = pd.DataFrame({"1": RNA["gene0"] + RNA["gene1"], "oil": RNA["gene2"] - RNA["gene3"]})
    model = mvda.LandmarkRegressor(experts=["linear"], random_state=0).fit(X, y)
    mvda.save(model, "m")
    for target, position in {"oil": 1, "1": 0, "0": 0}.items():
        out = table(run(f"explain m rna.csv protein.tsv --target {target}").out)
        np.testing.assert_allclose(out["output"], model.predict(X)[:, position], atol=1e-4)
