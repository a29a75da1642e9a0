"""Figures to files."""

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mvda._atomic import replacing
from mvda._extras import import_extra
from mvda.cli._arguments import FIGURE_FORMATS
from mvda.cli._outputs import note
from mvda.messages import listed


@dataclass(frozen=True)
class FigureFolder:
    """A folder that takes figures in one format."""

    path: Path
    format: str

    def write(self, name: str, ax: Any) -> None:
        """Save the figure of these axes under that name."""
        write_figure(ax, self.path / f"{name}.{self.format}")


def figure_folder(args: Namespace) -> FigureFolder | None:
    """Make the folder of `--plots`, if one is named. Fails early without matplotlib."""
    if args.plots is None:
        if args.plot_format:
            raise ValueError("--plot-format needs a folder for the figures: --plots FOLDER.")
        return None
    import_extra("matplotlib", "plot").use("agg")
    path = Path(args.plots).expanduser()
    path.mkdir(parents=True, exist_ok=True)
    return FigureFolder(path, args.plot_format or "png")


def check_figure(path: Path | None) -> None:
    """Refuse a figure of an unknown format, or without matplotlib, before any work is done."""
    if path is None:
        return
    if path.suffix[1:].lower() not in FIGURE_FORMATS:
        raise ValueError(f"The name of the figure {path} must end in {listed(FIGURE_FORMATS)}.")
    import_extra("matplotlib", "plot").use("agg")


def write_figure(ax: Any, path: Path) -> None:
    """Save the figure of these axes in the format of the path's suffix, and close it."""
    with replacing(path) as file:
        ax.figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
    import_extra("matplotlib.pyplot", "plot").close(ax.figure)
    note(f"Wrote {path}.")
