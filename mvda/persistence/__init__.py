"""Saved models: files that later releases open, and whose loading runs no code from them."""

from mvda.persistence._file import load, save
from mvda.persistence._samples import refuse_samples

__all__ = ["load", "refuse_samples", "save"]
