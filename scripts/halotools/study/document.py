"""A page of halostudy, which knows its place and always saves its figures beside it."""

from pathlib import Path

from matplotlib.figure import Figure

from halotools.page import Page


class Document(Page):
    def __init__(
        self,
        title: str,
        name: str,
        source: Path,
        output: Path | None,
        picture_format: str,
        system: str = "",
        deferred: bool = False,
    ) -> None:
        """`output` is a page or a folder. By default NAME.html goes in the source's folder.

        With `deferred` the figures wait for write(), so that a failure leaves none behind.
        """
        super().__init__(f"{system}: {title}" if system else title)
        place = output or (source if source.is_dir() else Path())
        is_page = place.suffix.lower() in (".html", ".htm") and not place.is_dir()
        self.path = place if is_page else place / f"{name}.html"
        self.stem = self.path.with_suffix("")
        self._picture_format = picture_format
        self._deferred = deferred

    def saved_figure(self, name: str, figure: Figure, caption: str) -> None:
        super().saved_figure(name, figure, caption)
        if not self._deferred:
            self._write_figure(name, self.path, self._picture_format)

    def write(self, path: Path, picture_format: str | None = None) -> None:
        super().write(path, picture_format or (self._picture_format if self._deferred else None))
