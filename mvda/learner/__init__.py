"""The default model: a committee of experts, for a kind of target. Import these from `mvda`."""

from mvda.learner._classifier import LandmarkClassifier
from mvda.learner._committee import Committee, Member
from mvda.learner._competing_risks import LandmarkCompetingRisks
from mvda.learner._contributions import contributions
from mvda.learner._fusion import Fusion, fit_discounts
from mvda.learner._labelled import Labelled
from mvda.learner._learner import GivenEvidence, Learner, corrected, expert_evidence, fused_evidence
from mvda.learner._output import Output
from mvda.learner._record import Record
from mvda.learner._regressor import LandmarkRegressor
from mvda.learner._survival import LandmarkSurvival
from mvda.learner._training import Training
from mvda.learner.experts import ColumnExpert

__all__ = [
    "ColumnExpert",
    "Committee",
    "Fusion",
    "GivenEvidence",
    "Labelled",
    "LandmarkClassifier",
    "LandmarkCompetingRisks",
    "LandmarkRegressor",
    "LandmarkSurvival",
    "Learner",
    "Member",
    "Output",
    "Record",
    "Training",
    "contributions",
    "corrected",
    "expert_evidence",
    "fit_discounts",
    "fused_evidence",
]
