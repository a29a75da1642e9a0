"""What explanations and equations make of a sample's evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mvda._types import Array


@dataclass
class Output:
    """A function of the fused evidence, for one of several targets."""

    name: str
    #: The labels of the targets, by position.
    targets: Array
    #: From fused evidence to the position of each row's target.
    choose: Callable[[Array], Array]
    #: From fused evidence and those positions to the values and their gradients.
    evaluate: Callable[[Array, Array], tuple[Array, Array]]


@dataclass
class LinearForm:
    """The scores that an equation gives: evidence @ matrix + offsets."""

    #: For each score the label of its class or target, and what it is in words.
    outputs: list[Any]
    scores: list[str]
    matrix: Array
    offsets: Array
    #: Sentences on how the scores become a prediction.
    reading: list[str]


def linear_output(name: str, position: int, offsets: Array, scales: Array) -> Output:
    """offset + scale × evidence, of the output at this position."""

    def evaluate(evidence: Array, positions: Array) -> tuple[Array, Array]:
        gradient = np.zeros_like(evidence)
        gradient[:, position] = scales[position]
        return offsets[position] + scales[position] * evidence[:, position], gradient

    return Output(name, np.arange(len(offsets)), lambda x: np.full(len(x), position), evaluate)
