"""A page with its figures also saved beside it, as `report` and `predict` write them."""

from pathlib import Path

from matplotlib.figure import Figure

from halotools.files import write_file
from halotools.page import Page
from halotools.style import figure_bytes


class Document(Page):
    def __init__(
        self, title: str, name: str, source: Path, output: Path | None, picture_format: str
    ) -> None:
        """`output` is a page or a folder. By default NAME.html goes in the source's folder."""
        super().__init__(title)
        place = output or (source if source.is_dir() else Path())
        is_page = place.suffix.lower() in (".html", ".htm") and not place.is_dir()
        self.path = place if is_page else place / f"{name}.html"
        self.stem = self.path.with_suffix("")
        self._picture_format = picture_format

    def saved_figure(self, name: str, figure: Figure, caption: str) -> None:
        png, extension = figure_bytes(figure, "png"), self._picture_format
        self.picture(png, caption)
        picture = png if extension == "png" else figure_bytes(figure, extension)
        write_file(Path(f"{self.stem}-{name}.{extension}"), picture)
