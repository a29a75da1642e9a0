"""The types that a saved model may hold."""

from importlib import import_module
from typing import Any

#: mvda's classes: the name that a file gives each, and where it lives today. The names are part
#: of the format. If a class moves or is renamed, only its path changes.
STORED = {
    "AdaptedClassifier": "mvda.adaptation.AdaptedClassifier",
    "AdaptedRegressor": "mvda.adaptation.AdaptedRegressor",
    "Calibration": "mvda.solvers._calibration.Calibration",
    "Channel": "mvda.multiview._learner._experts.Channel",
    "Columns": "mvda.adaptation._columns.Columns",
    "Committee": "mvda.multiview._learner._experts.Committee",
    "Correction": "mvda.landmarks._scaling.Correction",
    "DiscriminativeLandmarkClassifier": "mvda.adaptation.DiscriminativeLandmarkClassifier",
    "Embedding": "mvda.adaptation._joint.Embedding",
    "Expert": "mvda.multiview._learner._experts.Expert",
    "GapModel": "mvda.landmarks._gaps.GapModel",
    "GeodesicFlowKernel": "mvda.adaptation.GeodesicFlowKernel",
    "GeodesicFlowSubspaces": "mvda.adaptation.GeodesicFlowSubspaces",
    "JointAlignmentClassifier": "mvda.adaptation.JointAlignmentClassifier",
    "JointKernel": "mvda.multiview._learner._experts.JointKernel",
    "KLIEP": "mvda.adaptation.KLIEP",
    "KernelMeanMatching": "mvda.adaptation.KernelMeanMatching",
    "LandmarkAlignment": "mvda.adaptation.LandmarkAlignment",
    "LandmarkClassifier": "mvda.LandmarkClassifier",
    "LandmarkImputer": "mvda.LandmarkImputer",
    "LandmarkMap": "mvda.landmarks._projection.LandmarkMap",
    "LandmarkProjection": "mvda.LandmarkProjection",
    "LandmarkRegressor": "mvda.LandmarkRegressor",
    "Landmarks": "mvda.landmarks._projection.Landmarks",
    "MVLSVM": "mvda.MVLSVM",
    "MVMLClassifier": "mvda.MVMLClassifier",
    "MVMLRegressor": "mvda.MVMLRegressor",
    "Moments": "mvda.landmarks._scaling.Moments",
    "PerView": "mvda.PerView",
    "PrecomputedLandmarks": "mvda.landmarks._projection.PrecomputedLandmarks",
    "Reconstruction": "mvda.landmarks._reconstruction.Reconstruction",
    "Reference": "mvda.multiview._learner._reference.Reference",
    "SVM2K": "mvda.SVM2K",
    "Scaling": "mvda.landmarks._scaling.Scaling",
    "SourceScorer": "mvda.adaptation._scoring.SourceScorer",
    "SubspaceAlignment": "mvda.adaptation.SubspaceAlignment",
    "SubspaceProjection": "mvda.adaptation.SubspaceProjection",
    "ULSIF": "mvda.adaptation.ULSIF",
    "ViewModel": "mvda.multiview._imputer.ViewModel",
    "ViewSchema": "mvda.data._schema.ViewSchema",
}

#: skops allows Python's containers, NumPy's arrays, and scikit-learn's estimators.
#: These are the other things that those estimators commonly hold, by their public names.
_PUBLIC = {
    "numpy": ["dtype"],
    "scipy.sparse": ["csc_array", "csc_matrix", "csr_array", "csr_matrix"],
    "sklearn.feature_selection": ["chi2", "f_classif", "f_regression", "r_regression"]
    + ["mutual_info_classif", "mutual_info_regression"],
    "sklearn.metrics": ["accuracy_score", "average_precision_score", "balanced_accuracy_score"]
    + ["f1_score", "log_loss", "matthews_corrcoef", "precision_score", "recall_score"]
    + ["roc_auc_score", "mean_absolute_error", "mean_squared_error", "r2_score"]
    + ["root_mean_squared_error"],
    "sklearn.model_selection": ["GroupKFold", "KFold", "LeaveOneGroupOut", "LeaveOneOut"]
    + ["RepeatedKFold", "RepeatedStratifiedKFold", "ShuffleSplit", "StratifiedGroupKFold"]
    + ["StratifiedKFold", "StratifiedShuffleSplit"],
    "sklearn.neighbors": ["BallTree", "KDTree"],
    "sklearn.compose": ["make_column_selector"],
    "sklearn.utils": ["Bunch"],
}

#: Those without a public name, as skops writes them. They are only compared, never imported here.
_INTERNAL = [
    "builtins.object",
    "sklearn._loss.link.Interval",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
]


def stored_class(name: str) -> type:
    return _imported(*STORED[name].rsplit(".", 1))


def stored_names() -> dict[type, str]:
    return {stored_class(name): name for name in STORED}


def foreign_types() -> list[str]:
    """The types of other libraries that are allowed beyond skops's own list."""
    public = [_imported(module, name) for module, names in _PUBLIC.items() for name in names]
    return [*map(full_name, public), *_INTERNAL]


def full_name(kind: Any) -> str:
    return kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}"


def _imported(module: str, name: str) -> Any:
    return getattr(import_module(module), name)
