"""A score of predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mvda._types import Array

#: Gives the held-out predictions in the form of that name, or None if the model has no such form.
Outputs = Callable[[str], Array | None]


@dataclass(frozen=True)
class Metric:
    """A score that is quick enough to compute on hundreds of resamples."""

    #: Its name in a sentence.
    title: str
    #: The form of the predictions that it scores: a name that `TargetKind.output` knows.
    output: str
    #: Of y and that output, for the same samples. NaN where it is undefined.
    function: Callable[[Array, Array], Any]
    lower_is_better: bool = False
    #: Whether it is the share of outputs that equal the truth, which has Wilson's interval.
    is_share: bool = False
