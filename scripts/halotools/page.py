"""One self-contained HTML page. Every argument is text: none is ever taken as markup."""

import base64
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from halotools.files import write_file
from halotools.style import FIGURE_MARK, figure_bytes
from halotools.text import printable

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff;
       max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; margin-bottom: .3rem; }
h2 { font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #ddd; }
h3 { font-size: 1.05rem; }
figure { margin: 1rem 0; }
figcaption, .tile span { color: #555; font-size: .88rem; }
img { max-width: 100%; height: auto; }
pre { background: #f5f5f5; padding: .7rem; overflow-x: auto; }
summary { cursor: pointer; margin: .6rem 0; font-weight: 600; }
.scroll { overflow-x: auto; margin: .8rem 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: .2rem 1.3rem .2rem 0; text-align: left; vertical-align: top;
         border-bottom: 1px solid #e8e8e8; }
th { border-bottom-color: #888; }
.warning { background: #fff4e0; border-left: 4px solid #e69f00; padding: .5rem .8rem; }
.lead { font-size: 1.15rem; max-width: 50rem; }
.bad { background: #fde9e0; }
.tiles { display: flex; flex-wrap: wrap; gap: .7rem; margin: 1rem 0; }
.tile { background: #f3f6f9; padding: .6rem 1rem; border-radius: 6px; }
.tile b { display: block; font-size: 1.3rem; }
"""
PAGE_MARK = b".tile b { display: block;"  # which the pages of every release hold


def _legible(text: str) -> str:
    """HTML forbids control characters, which a log or a name may hold."""
    return "".join(part if part.isspace() else printable(part) for part in re.split(r"(\s+)", text))


def _tag(name: str, text: object, css_class: str = "") -> str:
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{name}{attribute}>{escape(_legible(str(text)))}</{name}>"


def _row(cell: str, values: Iterable[object], bad: bool = False) -> str:
    return f"<tr>{''.join(_tag(cell, value, 'bad' * bad) for value in values)}</tr>"


def page_path(name: str, source: Path, output: Path | None) -> Path:
    """`output` is a page or a folder. By default NAME.html goes in the source's folder."""
    place = output or (source if source.is_dir() else Path())
    is_page = place.suffix.lower() in (".html", ".htm") and not place.is_dir()
    return place if is_page else place / f"{name}.html"


def beside(page: Path, ending: str) -> Path:
    return page.with_name(page.stem + ending)


class Page:
    def __init__(self, title: str, system: str = "") -> None:
        self.title = f"{system}: {title}" if system else title
        self._parts = [_tag("h1", self.title)]
        self._figures: dict[str, tuple[Figure, bytes | None]] = {}  # with its PNG, if it is shown

    def heading(self, text: str, level: int = 2) -> None:
        self._parts.append(_tag(f"h{level}", text))

    def paragraph(self, text: str) -> None:
        self._parts.append(_tag("p", text))

    def lead(self, text: str) -> None:
        """What the page comes to, in larger type."""
        self._parts.append(_tag("p", text, "lead"))

    def warning(self, text: str) -> None:
        self._parts.append(_tag("p", text, "warning"))

    def preformatted(self, text: str) -> None:
        self._parts.append(_tag("pre", text))

    def bullets(self, items: Iterable[str]) -> None:
        self._parts.append(f"<ul>{''.join(_tag('li', item) for item in items)}</ul>")

    def tiles(self, figures: Iterable[tuple[str, str]]) -> None:
        """Headline figures, as (label, value)."""
        tiles = (
            f'<div class="tile">{_tag("b", value)}{_tag("span", label)}</div>'
            for label, value in figures
        )
        self._parts.append(f'<div class="tiles">{"".join(tiles)}</div>')

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], bad: Container[int] = ()
    ) -> None:
        """`bad` numbers the rows that stand out."""
        lines = [_row("th", header), *(_row("td", row, i in bad) for i, row in enumerate(rows))]
        self._parts += ['<div class="scroll"><table>', *lines, "</table></div>"]

    def figure(self, name: str, figure: Figure, caption: str) -> None:
        """Kept, so that write() can also save it under this name."""
        png = figure_bytes(figure, "png")
        self._figures[name] = figure, png
        data = base64.b64encode(png).decode("ascii")
        self._parts.append(
            f'<figure><img alt="{escape(caption)}" src="data:image/png;base64,{data}">'
            f"{_tag('figcaption', caption)}</figure>"
        )

    def attach(self, name: str, figure: Figure) -> None:
        """A figure that write() saves, but that the page does not show."""
        self._figures[name] = figure, None

    @contextmanager
    def folded(self, summary: str) -> Iterator[None]:
        """What is added inside the `with` block shows only after a click."""
        self._parts.append(f"<details>{_tag('summary', summary)}")
        yield
        self._parts.append("</details>")

    def write(self, path: Path, picture_format: str | None) -> None:
        """With a format, the figures also go beside the page, as STEM-NAME.FORMAT."""
        head = (
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            f"{_tag('title', self.title)}<style>{STYLE}</style>"
        )
        body = "\n".join(self._parts)
        html = f'<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>'
        write_file(path, f"<!DOCTYPE html>\n{html}\n", PAGE_MARK)
        if picture_format:
            for name, (figure, png) in self._figures.items():
                drawn = png if picture_format == "png" else None
                picture = drawn or figure_bytes(figure, picture_format)
                write_file(beside(path, f"-{name}.{picture_format}"), picture, FIGURE_MARK)
