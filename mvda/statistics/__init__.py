"""Statistics of columns and rows: moments, scaling, ranks, wild cells, copies and folds."""

from mvda.statistics._copy_search import find_copies, near_copies
from mvda.statistics._folds import folds_in_turn, splitter
from mvda.statistics._linear_models import Discriminant, LinearTerm
from mvda.statistics._matching import Spread, StratumSpreads, matching
from mvda.statistics._mix import (
    ColumnMeans,
    MixPrior,
    column_redundancy,
    mix_from_evidence,
    mix_from_means,
    towards_mix,
)
from mvda.statistics._moments import Moments
from mvda.statistics._ranks import Ranks
from mvda.statistics._scaling import (
    Correction,
    Scaling,
    fit_scaling,
    hardly_differ,
    signed_root,
    standardising,
)
from mvda.statistics._shared_views import shared_view_groups
from mvda.statistics._wild_cells import Fences, WildCells, fit_fences, tame

__all__ = [
    "ColumnMeans",
    "Correction",
    "Discriminant",
    "Fences",
    "LinearTerm",
    "MixPrior",
    "Moments",
    "Ranks",
    "Scaling",
    "Spread",
    "StratumSpreads",
    "WildCells",
    "column_redundancy",
    "find_copies",
    "fit_fences",
    "fit_scaling",
    "folds_in_turn",
    "hardly_differ",
    "matching",
    "mix_from_evidence",
    "mix_from_means",
    "near_copies",
    "shared_view_groups",
    "signed_root",
    "splitter",
    "standardising",
    "tame",
    "towards_mix",
]
