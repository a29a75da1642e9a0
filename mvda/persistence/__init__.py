"""Saved models: files that later releases open, and whose loading runs no code from them."""

from mvda.persistence._file import load, save

__all__ = ["load", "save"]
