"""Files from earlier releases open, and give the answers that they gave then."""

import runpy
import warnings
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import InconsistentVersionWarning

import mvda
from mvda.persistence import _file, _migrations
from mvda.persistence._plain import to_plain
from mvda.persistence._tree import TAG, find_nodes
from mvda.persistence._types import stored_classes

script = runpy.run_path(str(Path(__file__).with_name("stored_models.py")))
FOLDER, CURRENT, CASES = script["FOLDER"], script["CURRENT"], script["cases"]()
FILES = sorted(
    path.relative_to(FOLDER).with_suffix("").as_posix() for path in FOLDER.rglob("*.mvda")
)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def stored_arrays(case):
    """The inputs of a case, and everything else that was stored with it."""
    arrays = dict(np.load(FOLDER / f"{case}.npz"))
    return {k.removeprefix("input "): arrays.pop(k) for k in list(arrays) if "input " in k}, arrays


WITH_TRUTH = [case for case in FILES if "truth" in stored_arrays(case)[1]]


def release(version):
    return [int(part) for part in version.split(".")[:2]]


def load(case):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = mvda.load(FOLDER / f"{case}.mvda")
    for note in (w.message for w in caught if w.category is InconsistentVersionWarning):
        if release(note.original_sklearn_version) > release(note.current_sklearn_version):
            pytest.skip(f"It holds a {note.estimator_name} of a later scikit-learn.")
    return model


loaded = cache(load)


@cache
def fresh(case):
    return CASES[case]()


def assert_same(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    for method, values in expected.items():
        assert actual[method].shape == values.shape, method
        if values.dtype.kind == "f":
            np.testing.assert_allclose(actual[method], values, tolerance, tolerance, err_msg=method)
        else:
            np.testing.assert_array_equal(actual[method], values, err_msg=method)


def assert_stored_answers(model, case):
    inputs, arrays = stored_arrays(case)
    answers = {k: v for k, v in arrays.items() if k in (*script["METHODS"], "weights_")}
    assert answers
    given = script["outputs"](model, inputs, answers)
    # The sets and intervals of formats 1 and 2 were too small, and are derived anew.
    mended = set() if case.startswith("format3/") else {"predict_set", "predict_interval"}
    for method in answers.keys() & mended:
        now, then = mean_size(given.pop(method)), mean_size(answers.pop(method))
        assert 0.9 * then < now < 2.5 * then, method
    assert_same(given, answers, 1e-4)


def mean_size(regions):
    return regions.sum(axis=1).mean() if regions.dtype == bool else np.diff(regions).mean()


def our_nodes(models):
    return find_nodes(to_plain(models), *stored_classes())


@pytest.mark.parametrize("case", FILES)
def test_a_stored_file_gives_its_stored_answers(case):
    assert_stored_answers(loaded(case), case)


@pytest.mark.parametrize("case", WITH_TRUTH)
def test_a_stored_default_model_describes_its_experts_as_it_did(case):
    experts, arrays = loaded(case).experts_, stored_arrays(case)[1]
    np.testing.assert_allclose(experts["strength"], arrays["attribute strength"])
    np.testing.assert_allclose(experts["weight"], arrays["attribute weight"])
    assert list(experts["scaling"]) == list(arrays["attribute scaling"])


@pytest.mark.parametrize("case", WITH_TRUTH)
def test_a_stored_default_model_checks_a_new_site_and_adapts_to_it(case):
    model, (inputs, arrays) = loaded(case), stored_arrays(case)
    X, truth = script["as_views"](inputs), arrays["truth"]
    assert list(mvda.shift_report(model, X).views["status"]) == list(arrays["status"])
    site = script["as_views"](inputs | {"dense": 4 * inputs["dense"] - 30})
    assert mvda.shift_report(model, site).views.loc["dense", "status"] != "stable"
    adapted = mvda.adapt(model, site)
    assert "view 'dense'" in " ".join(adapted.adaptation_)
    assert adapted.score(site, truth) > model.score(X, truth) - 0.08


@pytest.mark.parametrize("case", WITH_TRUTH)
def test_a_migrated_model_can_be_saved_again(case, tmp_path):
    mvda.save(loaded(case), tmp_path / "again.mvda", allow_samples=True)
    assert_stored_answers(mvda.load(tmp_path / "again.mvda"), case)


@pytest.mark.parametrize("case", CASES)
def test_a_fresh_model_is_restored_exactly(case, tmp_path):
    model, inputs = fresh(case)
    mvda.save(model, tmp_path / "model.mvda", allow_samples=True)
    restored = mvda.load(tmp_path / "model.mvda")
    assert_same(script["outputs"](restored, inputs), script["outputs"](model, inputs), 1e-10)


@pytest.mark.parametrize("kind", ["sparse", "precomputed"])
@pytest.mark.parametrize("name", script["public_estimators"]())
def test_other_kinds_of_view_survive(name, kind, tmp_path):
    try:
        model, inputs = script["fitted"](name, kind)
        expected = script["outputs"](model, inputs)
    except ValueError as error:
        if kind not in str(error).lower():
            raise
        pytest.skip(f"{name} takes no {kind} view")
    mvda.save(model, tmp_path / "model.mvda", allow_samples=True)
    assert_same(script["outputs"](mvda.load(tmp_path / "model.mvda"), inputs), expected, 1e-10)


def test_no_object_has_state_that_its_class_does_not_declare():
    """Such an attribute would be saved, but no migration or check would know of it."""
    models = [*map(loaded, FILES), *(fresh(case)[0] for case in CASES)]
    undeclared = {(x[TAG], name) for x in our_nodes(models) for name in x.get("others", ())}
    assert undeclared == set()


def test_every_case_has_a_file_of_the_current_format():
    absent = [case for case in CASES if not (CURRENT / f"{case}.mvda").exists()]
    assert not absent, "Run tests/persistence/stored_models.py."


def test_every_stored_class_is_in_some_file():
    absent = set(stored_classes()) - {x[TAG] for x in our_nodes([*map(loaded, FILES)])}
    assert not absent, "Add a case that holds the class to stored_models.py, and run it."


# The tests above must notice a fault. Those below put one in.


def opens_rightly(case):
    try:
        assert_stored_answers(load(case), case)
    except Exception:
        return False
    return True


@pytest.mark.parametrize(
    ("version", "step"),
    [(version, step) for version, steps in _migrations.STEPS.items() for step in steps],
    ids=lambda x: getattr(x, "__name__", x),
)
def test_a_migration_that_is_left_out_is_noticed(version, step, monkeypatch):
    others = [other for other in _migrations.STEPS[version] if other is not step]
    monkeypatch.setitem(_migrations.STEPS, version, others)
    assert not all(map(opens_rightly, FILES))


def scale(section, name):
    section[name] = 1.01 * section[name]


def rename(section, name):
    section[f"old_{name}"] = section.pop(name)


@pytest.mark.parametrize("fault", [scale, rename, dict.pop])
@pytest.mark.parametrize(
    ("case", "kind", "role", "name"),
    [
        ("MVLSVM", "MVLSVM", "state", "coef_"),
        ("SVM2K", "LandmarkMap", "parameters", "bandwidth"),
        ("LandmarkImputer", "ViewModel", "parameters", "coef"),
        ("LandmarkClassifier-scalings", "Scaling", "parameters", "factor"),
    ],
)
def test_a_wrong_field_is_noticed(case, kind, role, name, fault, monkeypatch):
    def from_faulty(tree, build=_file.from_plain):
        tree = deepcopy(tree)
        for found in find_nodes(tree, kind):
            fault(found[role], name)
        return build(tree)

    monkeypatch.setattr(_file, "from_plain", from_faulty)
    assert not opens_rightly(case)
