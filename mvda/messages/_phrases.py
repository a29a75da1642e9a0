"""Lists, counts and numbers as they stand in a sentence."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def listed(items: Iterable[Any], most: int = 5) -> str:
    """`'a', 'b' and 3 more`. Quotes tell the id 7 from the id '7'."""
    items = list(items)
    shown = ", ".join(repr(x.item() if isinstance(x, np.generic) else x) for x in items[:most])
    return shown + (f" and {len(items) - most} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    """Such as "1 column" or "2,000 columns"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain(value: float) -> str:
    """Four significant digits, and no exponent for a large value: 1,520 or 0.0315."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.4g}"


def rounded(value: float) -> str:
    """Three decimals; or two digits, if those would hide a value that is not zero."""
    return f"{value:.2g}" if 1e-12 <= abs(value) < 1e-3 else f"{value:z.3f}"
