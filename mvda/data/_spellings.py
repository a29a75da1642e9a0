"""Labels and categories that differ only in case, spacing or a final stop."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import pandas as pd

from mvda._types import Array
from mvda.messages import warn


def respellings(labels: Iterable[Any], known: Iterable[Any] = ()) -> dict[Any, Any]:
    """Each label that is a `known` or an earlier one in another spelling, with that twin."""
    spellings = {_plain_spelling(label): label for label in known}
    twins = {label: spellings.setdefault(_plain_spelling(label), label) for label in labels}
    return {label: twin for label, twin in twins.items() if twin != label}


def _plain_spelling(label: Any) -> str:
    """The label without case, spacing or a final stop: the same for 'Luminal A' and 'luminal_a.'"""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    return "".join(text.replace("_", " ").split()).rstrip(".")


def warn_of_near_labels(labels: pd.Series | Array, owner: str) -> None:
    """Warn of labels such as 'Basal' and 'basal.'. They stay apart, since 'Aa' is not 'AA'."""
    if twins := respellings(label for label in pd.unique(labels) if isinstance(label, str)):
        label, twin = next(iter(twins.items()))
        warn(
            "{owner} has both {twin!r} and {label!r}, which count as different.",
            owner=owner,
            twin=twin,
            label=label,
        )
