"""Format 2's site had one matrix for the committee, and at most one linear model beside it."""

from typing import Any

import numpy as np

from mvda.persistence._tree import find_nodes, node

_LEARNERS = "LandmarkClassifier", "LandmarkRegressor", "LandmarkSurvival"


def list_remedies(tree: Any) -> None:
    """Make each of the two a remedy. The map that came before a view's features moves to it."""
    for model in find_nodes(tree, *_LEARNERS):
        if (site := model["state"].get("site_")) is None:
            continue
        fields = site["parameters"]
        same = np.eye(model["state"]["committee_"]["parameters"]["n_outputs"])
        mixing, features = fields.pop("mixing", None), fields.pop("features", {})
        fields["remedies"] = [node("Remedy", weights=same if mixing is None else mixing)]
        maps = {name: own["parameters"].pop("first", None) for name, own in features.items()}
        if (linear := fields.pop("linear", None)) is not None:
            first = {name: fix for name, fix in maps.items() if fix is not None}
            remedy = node("Remedy", weights=same, first=first, linear=linear, features=features)
            fields["remedies"].append(remedy)
