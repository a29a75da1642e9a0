"""Type aliases shared by all layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

#: A dense array or a SciPy sparse array. SciPy ships no types to say so with.
Matrix: TypeAlias = Any

#: A `Views`, a dict of tables, a list of tables, or one table.
ViewsLike: TypeAlias = Any

#: One value for each sample: a list, an array, a pandas Series or a Dask array.
PerSample: TypeAlias = Any

#: How one table splits into views: a number of equal blocks, widths, or columns by view.
ViewSpec: TypeAlias = int | list[int] | dict[str, list[Any]] | None

Seed: TypeAlias = int | np.random.RandomState | None
