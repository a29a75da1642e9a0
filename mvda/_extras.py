"""Importing the libraries that only mvda's extras install."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}. "
            f'In a clone of mvda, run: pip install ".[{extra}]"'
        ) from error
