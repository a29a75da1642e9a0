"""The mathematics of landmark space: select, project, reconstruct, align."""

from mvda.landmarks._overlap import overlap

__all__ = ["overlap"]
