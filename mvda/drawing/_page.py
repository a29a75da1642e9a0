"""A page of sections, built from plain text, tables and figures."""

import os
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any, Self

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from mvda._atomic import replacing
from mvda.drawing._figures import picture
from mvda.drawing._tables import laid_out
from mvda.messages import warn


class Page:
    """One HTML page that loads nothing, runs no script, fits a phone and prints well.

    Each method adds to the end of the page and returns the page. All text is shown as text, never
    read as markup. A notebook shows the page in a frame.

    Parameters
    ----------
    title : str
    subtitle : str, optional

    Examples
    --------
    >>> import pandas as pd
    >>> page = Page("Assays").section("Cost").text("In euros, for <b>one</b> sample.")
    >>> html = page.table(pd.DataFrame({"cost": [80.0]}, ["rna"]), formats=".0f").to_html()
    >>> "&lt;b&gt;one" in html
    True
    """

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title, self.subtitle = title, subtitle
        self._blocks: list[dict[str, Any]] = []
        self._disclosure = ""

    def discloses(self, *, ids: bool = False, values: str = "") -> Self:
        """Say under the title what the page shows of single samples, for whoever passes it on.

        A later call replaces the sentence. Make one if you add samples to a result's page.

        Parameters
        ----------
        ids : bool, default=False
            Whether the page names any sample.
        values : str, optional
            Which values of single samples it shows, such as `"each sample's prediction"`.
        """
        named = "This page shows samples' ids" if ids else "This page shows no ids"
        if values:
            self._disclosure = f"{named}. It shows values of single samples: {values}."
        else:
            self._disclosure = f"{named}, {'but' if ids else 'and'} no values of single samples."
        return self

    def section(self, heading: str) -> Self:
        """Start a section."""
        return self._add("section", text=heading)

    def text(self, paragraph: str) -> Self:
        """Add a paragraph."""
        return self._add("text", text=paragraph)

    def warning(self, paragraph: str) -> Self:
        """Add a paragraph that stands out."""
        return self._add("warning", text=paragraph)

    def bullets(self, sentences: Iterable[str]) -> Self:
        """Add a list."""
        return self._add("bullets", sentences=list(sentences))

    def headline(self, figures: Iterable[tuple[str, str, str]]) -> Self:
        """Add a row of large figures, each given as (name, value, remark)."""
        return self._add("headline", figures=list(figures))

    def table(
        self,
        frame: pd.DataFrame,
        caption: str = "",
        *,
        formats: str | Mapping[Any, str] = ".3g",
        shaded: bool = False,
    ) -> Self:
        """Add a table, with its index. A missing value is shown as a dash.

        One that is too wide for a sheet of paper is cut into several, between columns.

        Parameters
        ----------
        frame : DataFrame
        caption : str, optional
        formats : str or dict, default=".3g"
            The format of the floats, such as `".0%"`, for all columns or by column.
        shaded : bool, default=False
            Whether to colour each cell by its share of its row. The cells must be counts or shares.
        """
        parts = laid_out(frame, formats, shaded)
        for number, part in enumerate(parts, 1):
            text = caption if number == 1 else "Continued."
            text += f" Part {number} of {len(parts)}." * (len(parts) > 1)
            self._add_to_row(kind="table", caption=text, **part)
        return self

    def figure(
        self, draw: Callable[[Any], Any], caption: str, *, size: tuple[float, float] = (4.6, 3.8)
    ) -> Self:
        """Add a figure. Adjacent figures and tables stand side by side where they fit.

        Without matplotlib, this warns and the page says what is left out.

        Parameters
        ----------
        draw : callable
            Draws on the matplotlib axes that it is given.
        caption : str
        size : (float, float), default=(4.6, 3.8)
            Width and height in inches. Text gets small on a phone beyond a width of about 5.
        """
        address, words = picture(draw, size) or (None, "")
        if address is None:
            warn(
                "The page has no figures, because matplotlib is not installed. In a clone of "
                'mvda, run: pip install ".[plot]"'
            )
        return self._add_to_row(
            kind="figure", address=address, words=words, caption=caption, size=size
        )

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the page to `path`, or return its text if there is no path."""
        html = self._render()
        if path is None:
            return html
        with replacing(path) as file:
            file.write(html.encode())
        return None

    def to_iframe(self) -> str:
        """The page as an element of another, such as a notebook, whose style it leaves alone."""
        return (
            f'<iframe title="{escape(self.title)}" srcdoc="{escape(self._render())}" sandbox '
            'style="width: 100%; height: 45rem; border: 1px solid #ccc"></iframe>'
        )

    def _repr_html_(self) -> str:
        return self.to_iframe()

    def _add(self, kind: str, **content: Any) -> Self:
        self._blocks.append({"kind": kind, **content})
        return self

    def _add_to_row(self, **item: Any) -> Self:
        if not self._blocks or self._blocks[-1]["kind"] != "row":
            self._add("row", members=[])
        self._blocks[-1]["members"].append(item)
        return self

    def _render(self) -> str:
        templates = Environment(
            loader=PackageLoader("mvda.drawing"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return templates.get_template("page.html").render(
            title=self.title,
            subtitle=self.subtitle,
            disclosure=self._disclosure,
            blocks=self._blocks,
        )
