"""Format 2's default models had a task, and one `Reference` for all that they kept of training."""

from typing import Any

import numpy as np

from mvda.persistence._tree import Node, find_nodes, node

_LEARNERS = "LandmarkClassifier", "LandmarkRegressor", "LandmarkSurvival"


def add_records(tree: Any) -> None:
    """Give each default model its kind of target and its record, whose stand-ins are samples."""
    for committee in find_nodes(tree, "Committee"):
        fields = committee["parameters"]
        fields["fusion"] = node(
            "Fusion", uses=fields.pop("uses"), discounts=fields.pop("discounts")
        )
    for graph in find_nodes(tree, "GraphExpert"):
        if "anchors_" in graph["state"]:
            graph["state"]["are_samples_"] = True
    for model in find_nodes(tree, *_LEARNERS):
        if "committee_" not in (state := model["state"]):
            continue
        state["target_"] = _completed(state.pop("task_"), state)
        old = state.pop("reference_")["parameters"]
        rows = {name: old.get(name) for name in ("observed", "y", "weights", "groups", "sites")}
        kept = {name: old[name] for name in ("kept", "numbers", "view_names")}
        fusion = state["committee_"]["parameters"]["fusion"]
        state["record_"] = node(
            "Record",
            schema=state["schema_"],
            target=state["target_"],
            coverage=old["coverage"],
            held_out=node("HeldOutRows", evidence=old["evidence"], **rows, fusion=fusion),
            stand_ins=node("StandIns", **kept, **rows, are_samples=True),
        )
        if state["adaptation_"] and state["site_"] is None:
            state["site_"] = node("Site")


def _completed(task: Node, state: Node) -> Node:
    """The task with what its kind now knows too: the targets' names, or a horizon for scores."""
    fields = task["parameters"]
    if "n_classes" in fields:
        return node("Classes", labels=state["classes_"])
    if "longest" in fields:
        return node("Survival", **fields, horizon=fields["longest"])
    unnamed = [*range(np.size(fields["mean"]))] if np.ndim(fields["mean"]) else [None]
    return node("Numbers", **fields, names=state.get("target_names_", unnamed))
