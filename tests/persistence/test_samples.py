"""`save` refuses the models that hold training samples, and says where."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.decomposition import PCA, KernelPCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC, LinearSVC

import mvda
from mvda.adaptation import AdaptedClassifier, JointAlignmentClassifier, LandmarkAlignment
from mvda.messages import Option
from mvda.persistence._samples import refuse_samples, sample_holders

y = np.arange(40) % 2
X = np.random.default_rng(0).normal(size=(40, 3)) + y[:, None]


@pytest.mark.parametrize(
    ("estimator", "part"),
    [
        (Pipeline([("knn", KNeighborsClassifier())]), "KNeighborsClassifier of step 'knn' of Pipe"),
        (make_pipeline(KNNImputer(), LinearSVC()), "step 'knnimputer'"),
        (make_pipeline(Nystroem(n_components=5), LinearSVC()), "step 'nystroem'"),
        (mvda.PerView(QuantileTransformer(n_quantiles=9)), "QuantileTransformer of .*PerView"),
        (GridSearchCV(SVC(), {"C": [1]}, cv=2), "SVC of GridSearchCV"),
        (VotingClassifier([("a", LinearSVC()), ("b", SVC())]), "SVC of .*'b' of Voting"),
        (BaggingClassifier(SVC(), 2), "SVC of BaggingClassifier"),
        (FrozenEstimator(SVC().fit(X, y)), "SVC of FrozenEstimator"),
        (AdaptedClassifier(LandmarkAlignment(2)), "LandmarkAlignment of AdaptedClassifier"),
        (JointAlignmentClassifier(), "JointAlignmentClassifier"),
        *((x, type(x).__name__) for x in (KernelRidge(), KernelPCA(), LabelSpreading())),
        (GaussianProcessRegressor(), "GaussianProcessRegressor"),
    ],
    ids=lambda x: "" if isinstance(x, str) else type(x).__name__,
)
def test_a_holder_of_samples_is_named_before_and_after_the_fit(estimator, part, tmp_path):
    with pytest.raises(ValueError, match=part):
        refuse_samples(estimator)
    model = clone(estimator).fit(X, y + 0.5 if is_regressor(estimator) else y)
    with pytest.raises(ValueError, match=f"not written.*{part}.*allow_samples=True") as caught:
        mvda.save(model, tmp_path / "model.mvda")
    assert caught.value.args[0].fields["refusal"].fields["option"] == Option("allow_samples", True)
    assert not list(tmp_path.iterdir())


def test_it_is_saved_when_allowed_or_unfitted(tmp_path):
    mvda.save(KNeighborsClassifier(), file := tmp_path / "model.mvda")
    mvda.save(KNeighborsClassifier(1).fit(X, y), file, allow_samples=True)
    assert mvda.load(file).score(X, y) == 1
    with pytest.raises(ValueError, match="allow_samples must be"):
        mvda.save(SVC(), file, allow_samples="no")


def test_an_expert_is_named():
    model = mvda.LandmarkClassifier(experts=[KNeighborsClassifier()], random_state=0)
    with pytest.raises(ValueError, match="KNeighborsClassifier of LandmarkClassifier"):
        refuse_samples(model)
    holder = "KNeighborsClassifier of EstimatorExpert of LandmarkClassifier"
    assert holder in sample_holders(model.fit(X, y))


@pytest.mark.parametrize("last", [LogisticRegression(), LinearSVC(), RandomForestClassifier(2)])
def test_models_without_rows_pass(last):
    model = make_pipeline(StandardScaler(), PCA(), last)
    assert sample_holders(model, once_fitted=True) == sample_holders(model.fit(X, y)) == []


def test_all_principal_components_of_wide_rows_span_them():
    assert sample_holders(PCA().fit(X.T)) == ["PCA"]
    assert sample_holders(PCA(1).fit(X.T)) == []


def test_a_precomputed_view_names_the_samples():
    ids = [f"patient{i}" for i in range(len(X))]
    views = mvda.Views({"k": mvda.Precomputed(pd.DataFrame(X @ X.T, ids, ids))})
    with pytest.raises(ValueError, match="precomputed view 'k'"):
        refuse_samples(mvda.MVLSVM(), views)
    model = mvda.MVLSVM(5).fit(views, y)
    assert b"patient7" in pickle.dumps(model)
    assert "a precomputed view of MVLSVM" in sample_holders(model)


def test_a_users_estimator_can_say_so():
    class Memory(BaseEstimator):
        holds_samples = True

    assert sample_holders(model := Memory()) == []
    model.rows_ = X
    assert sample_holders(model) == ["Memory"]


WIDE = np.random.default_rng(1).normal(size=(80, 2100))


@pytest.mark.parametrize(
    "name",
    ["GeodesicFlowKernel", "GeodesicFlowSubspaces", "SubspaceAlignment", "SubspaceProjection"],
)
def test_subspaces_that_span_a_domain_are_refused(name):
    kind, source, target = getattr(mvda.adaptation, name), WIDE[:60, :90], WIDE[60:, :90]
    assert sample_holders(kind().fit(source, X_target=target)) == [name]
    assert sample_holders(kind(4).fit(source, X_target=target)) == []
    assert sample_holders(kind().fit(source[:, :15], X_target=target[:, :15])) == []


@pytest.mark.parametrize("unit", [1 / 20, 1000])
def test_the_unit_of_the_weights_does_not_change_what_is_refused(unit):
    source, target, weights = WIDE[:30, :90], WIDE[30:, :90], unit * (np.arange(30) < 20)
    for rank, holders in (4, []), (12, ["SubspaceAlignment"]):
        adapter = mvda.adaptation.SubspaceAlignment(rank)
        assert sample_holders(adapter.fit(source, None, target, sample_weight=weights)) == holders


def test_the_reduction_of_a_wide_sparse_view_spans_few_rows():
    words = csr_array((WIDE > 1.5) * 1.0)
    model = mvda.adaptation.KernelMeanMatching().fit(words[:40], X_target=words[40:])
    assert sample_holders(model) == ["KernelMeanMatching"]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_categories_that_may_be_ids_are_refused(dtype, tmp_path):
    names = pd.Series([f"patient{i // 2}" for i in range(len(X))], dtype=dtype)
    table = pd.DataFrame(X).assign(who=names, ward=np.repeat(["east", "west"], 20))
    with pytest.raises(ValueError, match="column 'who', which may be ids"):
        refuse_samples(mvda.MVLSVM(), mvda.Views({"clinic": table}))
    with pytest.raises(ValueError, match="column 'who'.*allow_samples"):
        mvda.save(mvda.MVLSVM().fit(table, y), tmp_path / "model.mvda")
    mvda.save(mvda.MVLSVM().fit(table.drop(columns="who"), y), tmp_path / "model.mvda")
