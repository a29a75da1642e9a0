"""The `mvda` command."""

from mvda.cli._main import main

__all__ = ["main"]
