import json
import pickle
from collections import Counter
from copy import copy
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.sparse import csc_array
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import mvda
from mvda import MVLSVM, LandmarkImputer, LandmarkProjection, PerView
from mvda.adaptation import AdaptedClassifier, SubspaceAlignment, source_scorer
from mvda.datasets import make_views
from mvda.persistence import _migrations, _types
from mvda.persistence._plain import to_plain
from mvda.persistence._tree import find_nodes

X, y = make_views(45, (4, 3), random_state=0)
X = X.hide(0.2, random_state=0)
SVM = MVLSVM(6, random_state=0)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.mvda"


@pytest.fixture(scope="module")
def model():
    return clone(SVM).fit(X, y)


def write(file, content, file_format=1):
    with ZipFile(file, "w") as archive:
        archive.writestr("mvda.json", json.dumps({"format": file_format}))
        archive.writestr("model.skops", skops.io.dumps(content))


def projected(*steps):
    return make_pipeline(LandmarkProjection(4, random_state=0), *steps)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(PerView(PCA(2)), LandmarkImputer(6), SVM),
        make_pipeline(PerView({"view0": SelectKBest(k=2)}), SVM),
        projected(StandardScaler(), LogisticRegression()),
        projected(SVC()),
        projected(KNeighborsClassifier(algorithm="kd_tree")),
        projected(RandomForestClassifier(2)),
        projected(HistGradientBoostingClassifier(max_iter=2)),
        GridSearchCV(SVM, {"C": [1, 2]}, cv=StratifiedKFold(2), scoring="f1_macro"),
        GridSearchCV(make_pipeline(SVM), {"mvlsvm": [SVM]}, cv=2),
        GridSearchCV(AdaptedClassifier(SubspaceAlignment(2)), {}, cv=2, scoring=source_scorer()),
        CalibratedClassifierCV(SVM, cv=2),
        VotingClassifier([("a", SVM), ("b", SVM)]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_compositions_predict_the_same_and_are_left_as_they_were(estimator, file):
    model = clone(estimator).fit(X, y)
    expected = model.predict(X)
    mvda.save(model, file, allow_samples=True)
    np.testing.assert_array_equal(mvda.load(file).predict(X), expected)
    np.testing.assert_array_equal(model.predict(X), expected)
    assert repr(mvda.load(file)).count("(") == repr(model).count("(")


def test_an_encoded_text_column(file):
    clinic = pd.DataFrame({"sex": np.array(["f", "m", "x"])[y], "age": np.arange(45.0)})
    encoder = make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")
    model = make_pipeline(PerView(encoder), clone(SVM)).fit({"clinic": clinic}, y)
    mvda.save(model, file)
    assert mvda.load(file).score({"clinic": clinic}, y) == 1


@pytest.mark.parametrize(
    "labels",
    [[False, True], ["a", "b"], np.array(["007", "NA"], object), [-1, 1], [0.0, 2.0]],
    ids=str,
)
def test_labels_keep_their_type_as_classes_and_as_keys(labels, file):
    weights = dict(zip(labels, (1.0, 3.0), strict=True))
    model = clone(SVM).set_params(class_weight=weights).fit(X, np.asarray(labels)[y % 2])
    mvda.save(model, file)
    loaded = mvda.load(file)
    assert loaded.class_weight == weights
    assert loaded.classes_.dtype == model.classes_.dtype
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_random_state_goes_on_where_it_stopped(file):
    model = MVLSVM(6, random_state=np.random.RandomState(3)).fit(X, y)
    mvda.save(model, file)
    assert mvda.load(file).random_state.rand() == model.random_state.rand()


def test_a_view_may_have_the_name_of_the_tag(file):
    views = {"__mvda__": X["view0"], "fields": X["view1"]}
    model = clone(SVM).fit(views, y)
    mvda.save(model, file)
    np.testing.assert_array_equal(mvda.load(file).predict(views), model.predict(views))


def test_the_file_names_no_module_of_ours(model, file):
    mvda.save(model, file)
    with ZipFile(file) as archive:
        assert json.loads(archive.read("mvda.json"))["format"] == _migrations.FORMAT
        types = skops.io.get_untrusted_types(data=archive.read("model.skops"))
    assert not [name for name in types if name.startswith("mvda")]


@dataclass
class MovedSchema:
    n_columns: int
    columns: list | None
    kind: str


def test_a_class_can_move_and_rename_a_field(model, file, monkeypatch):
    mvda.save(model, file)
    monkeypatch.setitem(_types.CLASSES, "ViewSchema", MovedSchema)
    with pytest.raises(ValueError, match="is damaged.*width"):
        mvda.load(file)

    def rename(tree):
        for found in find_nodes(tree, "ViewSchema"):
            old = found["parameters"]
            found["parameters"] = {"n_columns": old["width"], "columns": None, "kind": old["kind"]}

    monkeypatch.setitem(_migrations.STEPS, _migrations.FORMAT, [rename])
    monkeypatch.setattr(_migrations, "FORMAT", _migrations.FORMAT + 1)
    assert mvda.load(file).schema_["view1"] == MovedSchema(3, None, "features")


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return 2 * X


def test_save_refuses_what_load_would_and_keeps_the_old_file(model, file):
    mvda.save(model, file)
    before = file.read_bytes()
    with pytest.raises(ValueError, match="model.mvda was not written.*Doubler"):
        mvda.save(projected(Doubler()).fit(X), file)
    with pytest.raises(ValueError, match="model.mvda was not written.*lambda"):
        mvda.save(FunctionTransformer(lambda x: x), file)
    with pytest.raises(ValueError, match="model.mvda was not written.*cannot be stored"):
        mvda.save(MVLSVM(kernel=(x for x in "ab")), file)
    with pytest.raises(ValueError, match="an estimator and then a path"):
        mvda.save(str(file), model)
    assert file.read_bytes() == before
    assert list(file.parent.iterdir()) == [file]


def test_a_foreign_type_needs_trust_on_both_sides(file):
    mvda.save(MVLSVM(class_weight=Counter(a=2)), file, trusted=[Counter])
    with pytest.raises(ValueError, match="model.mvda holds 'collections.Counter'"):
        mvda.load(file)
    assert mvda.load(file, trusted=["collections.Counter"]).class_weight == {"a": 2}


@pytest.mark.parametrize("trusted", [True, Counter, "collections.Counter", [Counter()]])
def test_a_wrong_trusted_is_not_blamed_on_the_file(trusted, file):
    mvda.save(MVLSVM(), file)
    with pytest.raises(ValueError, match="^trusted must be a list"):
        mvda.load(file, trusted=trusted)
    with pytest.raises(ValueError, match="^trusted must be a list"):
        mvda.save(MVLSVM(), file, trusted=trusted)


def test_a_class_of_ours_that_is_not_listed_is_refused(file):
    write(file, make_pipeline(mvda.Precomputed(np.eye(2))))
    with pytest.raises(ValueError, match="holds 'mvda.*Precomputed'"):
        mvda.load(file)


@pytest.mark.parametrize(
    ("content", "file_format", "message"),
    [
        (to_plain(SVM), 999, "has format 999.*Upgrade"),
        ({"__mvda__": "Novelty", "fields": {}}, 1, "holds a Novelty.*Upgrade"),
        ({"__mvda__": "MVLSVM", "fields": {"coef_": 1}}, 1, "is damaged.*lacks schema_"),
        ([1, 2], 1, "holds a list and not an estimator"),
    ],
)
def test_files_that_this_release_did_not_write(content, file_format, message, file):
    write(file, content, file_format)
    with pytest.raises(ValueError, match=f"model.mvda {message}"):
        mvda.load(file)


def test_damage_is_refused_or_harmless(model, file):
    mvda.save(model, file)
    whole, refused = file.read_bytes(), 0
    places = [
        *range(0, len(whole) - 150, len(whole) // 40),
        *range(len(whole) - 150, len(whole), 7),
    ]
    flipped = [whole[:i] + bytes([whole[i] ^ 0x55]) + whole[i + 1 :] for i in places]
    for content in [b"", whole[:-30], b"id,a\n1,2\n", pickle.dumps(model), *flipped]:
        file.write_bytes(content)
        try:
            loaded = mvda.load(file)
        except ValueError as error:
            assert "model.mvda is damaged" in str(error)
            refused += 1
        else:
            np.testing.assert_allclose(
                loaded.decision_function(X), model.decision_function(X), atol=1e-10
            )
    assert refused > 40


@config_context(enable_metadata_routing=True)
def test_requests_for_metadata_survive(tmp_path):
    weights = np.arange(len(y)) % 3
    model = make_pipeline(
        LandmarkImputer(6, random_state=0), clone(SVM).set_fit_request(sample_weight=True)
    ).fit(X, y, sample_weight=weights)
    mvda.save(model, tmp_path / "model.mvda")
    refitted = clone(mvda.load(tmp_path / "model.mvda")).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(refitted.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    "columns", [range(4), pd.Index(list("abcd")), pd.RangeIndex(4), np.arange(4)]
)
def test_any_sequence_of_columns_in_views(columns, file):
    table = pd.DataFrame(make_views(45, (7,), random_state=0)[0]["view0"], columns=list("abcdefg"))
    model = clone(SVM).set_params(views={"left": columns, "right": ["f", "g"]}).fit(table, y)
    mvda.save(model, file)
    loaded = mvda.load(file)
    assert list(loaded.views["left"]) == list(columns)
    np.testing.assert_allclose(clone(loaded).fit(table, y).coef_, model.coef_, atol=1e-10)


def test_what_a_user_set_on_a_model_survives(model, file):
    frame = pd.DataFrame(
        {
            "score": [0.5, np.nan],
            "site": pd.Categorical(["b", None], ["b", "a"], ordered=True),
            "count": pd.array([1, None], "Int64"),
            "note": ["x", "y"],
            "day": pd.to_datetime(["2020-01-02", None]),
        },
        pd.MultiIndex.from_tuples([("rna", 1), ("rna", 2)], names=["view", "column"]),
    )
    plain = {"note": "trial 7", "codes_": {1: [-999]}, "_own": 1, "day": date(2020, 1, 2)}
    model = copy(model)
    vars(model).update(plain, scores_=frame, sites=frame["site"])
    mvda.save(model, file)
    loaded = mvda.load(file)
    assert {name: getattr(loaded, name) for name in plain} == plain
    pd.testing.assert_frame_equal(loaded.scores_, frame)
    pd.testing.assert_series_equal(loaded.sites, frame["site"])


def test_what_was_set_on_a_model_of_format_1_survives(file):
    with ZipFile(Path(__file__).with_name("stored") / "MVLSVM.mvda") as archive:
        tree = skops.io.loads(archive.read("model.skops"), trusted=_types.foreign_types())
    tree["fields"] |= {"note": "trial 7", "missing_codes_": {"dense": ["-999"]}}
    write(file, tree)
    loaded = mvda.load(file)
    assert (loaded.note, loaded.missing_codes_) == ("trial 7", {"dense": ["-999"]})


def test_large_arrays_are_written_once_as_they_are_and_checked(model, file):
    model = copy(model)
    model.bulk = model.twin = np.asfortranarray(np.random.default_rng(0).random((300, 100)))
    model.sparse, model.names = csc_array(model.bulk), [f"gene {i}" for i in range(5000)]
    mvda.save(model, file)
    loaded = mvda.load(file)
    assert loaded.bulk is loaded.twin and loaded.bulk.flags.writeable
    assert loaded.names == model.names and loaded.sparse.format == "csc"
    np.testing.assert_array_equal(loaded.bulk, model.bulk)
    np.testing.assert_array_equal(loaded.sparse.toarray(), model.bulk)
    whole = file.read_bytes()
    start = whole.index(b"\x93NUMPY")
    assert whole.count(model.bulk.tobytes("F")) == 2  # the sparse copy has the same values
    assert len(whole) < 2.8 * model.bulk.nbytes
    for place in [*range(start, start + 80, 3), start + 5000]:
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(ValueError, match="is damaged"):
            mvda.load(file)


class OwnSVM(MVLSVM):
    pass


def test_an_own_estimator_on_the_base_classes_is_saved_with_trust(file):
    model = OwnSVM(6).fit(X, y)
    mvda.save(model, file, trusted=[OwnSVM])
    loaded = mvda.load(file, trusted=[OwnSVM])
    np.testing.assert_allclose(loaded.decision_function(X), model.decision_function(X), atol=1e-10)
