"""Optimisation problems on plain arrays. Internal: the estimators are their public face."""

__all__: list[str] = []
