"""A page of halostudy, which knows its place and always saves its figures beside it."""

from pathlib import Path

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
    ) -> None:
        """`output` is a page or a folder. By default NAME.html goes in the source's folder."""
        super().__init__(f"{system}: {title}" if system else title)
        place = output or (source if source.is_dir() else Path())
        is_page = place.suffix.lower() in (".html", ".htm") and not place.is_dir()
        self.path = place if is_page else place / f"{name}.html"
        self.stem = self.path.with_suffix("")
        self._picture_format = picture_format

    def write(self, path: Path, picture_format: str | None = None) -> None:
        super().write(path, picture_format or self._picture_format)
