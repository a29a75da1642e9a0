"""Format 2's clusterings and factors stored each training sample's coordinates, by id."""

from typing import Any

from mvda.persistence._tree import find_nodes


def keep_embeddings(tree: Any) -> None:
    """Move the coordinates to the attribute that marks a model as holding samples."""
    for model in find_nodes(tree, "LandmarkClustering", "LandmarkFactors"):
        if "embedding_" in (state := model["state"]):
            state["stored_embedding_"] = state.pop("embedding_")
