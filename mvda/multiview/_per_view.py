"""scikit-learn's transformers, applied view by view."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from mvda._stored import stored
from mvda._types import PerSample, ViewsLike, ViewSpec
from mvda.base import ViewsTransformer, by_view
from mvda.data import Table, Views, as_table, refuse_empty_views, refuse_other_order, scanned


@stored("PerView")
class PerView(ViewsTransformer):
    """Fit a transformer on the observed rows of each view. Missing views stay missing.

    Parameters
    ----------
    transformer : transformer, or dict of transformers by view
        One transformer is cloned for every view that is not `Precomputed`. Views that a dict
        leaves out pass through. A view with column names reaches it as a DataFrame, text
        included. In a search, a dict's parameters are named `transformer__<view>__<parameter>`.
    views : int, list of widths or dict of column lists, optional
        How to split X, if it is one table.

    Attributes
    ----------
    transformers_ : dict
        The fitted transformer of each view that has one.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from mvda.datasets import make_views
    >>> X, y = make_views(random_state=0)
    >>> PerView(PCA(2)).fit_transform(X.hide(0.3, random_state=0))["view0"].shape
    (300, 2)
    """

    _state = ("transformers_",)

    takes_text = True

    def __init__(self, transformer: Any, *, views: ViewSpec = None) -> None:
        self.transformer = transformer
        self.views = views

    def fit(self, X: ViewsLike, y: PerSample = None) -> Self:
        """Fit each view's transformer."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: ViewsLike, y: PerSample = None) -> Views:
        """Fit each view's transformer, and return the transformed training views."""
        views = self.fit_views(X)
        refuse_other_order(views, y)
        if y is not None and (count := len(np.asarray(y))) != len(views):
            raise ValueError(f"X has {len(views)} samples, but there are {count} labels.")
        refuse_empty_views(views.names, views.observed)
        fitted, tables = {}, dict(views.tables)
        for name, given in by_view("transformer", self.transformer, views.names, None).items():
            if given is None or given == "passthrough":
                continue
            if tables[name].kind != "features":
                if given is self.transformer:
                    continue
                raise ValueError(f"View {name!r} is precomputed, and cannot be transformed.")
            fitted[name] = clone(given)
            labels = None if y is None else np.asarray(y)[tables[name].observed]
            output = fitted[name].fit_transform(self._rows(views, name), labels)
            tables[name] = _placed(views, name, fitted[name], output)
        self.transformers_ = fitted
        return self.like_input(X, views.with_tables(tables))

    def transform(self, X: ViewsLike) -> Views:
        """The transformed views. One that no sample has is left out."""
        views = self.match_views(X)
        tables = {name: table for name, table in views.tables.items() if table.observed.any()}
        for name, transformer in self.transformers_.items():
            if name in tables:
                output = transformer.transform(self._rows(views, name))
                tables[name] = _placed(views, name, transformer, output)
        return self.like_input(X, views.with_tables(tables or dict(views.tables)))

    def columns_out(self, name: str, columns: list[str]) -> list[str]:
        """The names that a view's transformer gives its output."""
        if name not in self.transformers_:
            return columns
        return list(self.transformers_[name].get_feature_names_out(columns))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, with those of a dict's transformers under their views' names."""
        params = super().get_params(deep)
        if deep and isinstance(self.transformer, Mapping):
            for name, given in self.transformer.items():
                inner = given.get_params() if hasattr(given, "get_params") else {}
                params[f"transformer__{name}"] = given
                params |= {f"transformer__{name}__{key}": value for key, value in inner.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, named as by `get_params`."""
        super().set_params(**{key: params.pop(key) for key in list(params) if "__" not in key})
        if isinstance(self.transformer, Mapping) and params:
            self.transformer = dict(self.transformer)
            for name in self.transformer:
                prefix = f"transformer__{name}"
                self.transformer[name] = params.pop(prefix, self.transformer[name])
                for key in [key for key in params if key.startswith(f"{prefix}__")]:
                    self.transformer[name].set_params(**{key[len(prefix) + 2 :]: params.pop(key)})
            if params:
                raise ValueError(f"Invalid parameters for PerView: {sorted(params)}.")
        return super().set_params(**params)

    def _rows(self, views: Views, name: str) -> Any:
        """The observed rows of a view; a DataFrame if they are dense and have column names."""
        table = views.table(name)
        values = table.take(np.flatnonzero(table.observed)).values
        columns = self.schema_[name].columns
        if columns is None or hasattr(values, "nnz"):
            return values
        return pd.DataFrame(values).set_axis(columns, axis=1)


def _placed(views: Views, name: str, transformer: Any, output: Any) -> Table:
    """A transformer's output, back among all the samples."""
    rows = np.flatnonzero(views.table(name).observed)
    table, _ = as_table(name, output)
    if table.values.shape[0] != len(rows):
        raise ValueError(
            f"{type(transformer).__name__} turned the {len(rows)} rows of view {name!r} into "
            f"{table.values.shape[0]}. If it takes one column, put it in a ColumnTransformer."
        )
    return scanned(name, table.spread(rows, len(views)), views.ids)
