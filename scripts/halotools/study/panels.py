"""Lays panels out: side by side for a page, and each alone at the width of a journal's column."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from halotools import style
from halotools.page import Page
from halotools.text import printable

PAGE_INCHES, MOST_COLUMNS = 10.5, 3
COLUMN_POINTS, COLUMN_LETTERS = 8, 48  # the type of a panel alone, and what fits on its line

Legend = dict[str, Artist]


@dataclass(frozen=True)
class Panel:
    name: str  # ends the name of its file
    draw: Callable[[Axes], Legend]
    caution: str = ""  # travels with the picture, which may be pasted where the page is not
    height: float = 3.3  # on the page, in inches


def shortened(text: str, most: int) -> str:
    return printable(text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}")


def legend_below(
    figure: Figure, handles: Sequence[Artist], labels: list[str], footnote: str
) -> None:
    if labels:
        letters = int(14 * figure.get_figwidth())
        # A leading _ would hide the entry.
        labels = [f" {shortened(label, letters - 17)}" for label in labels]
        columns = max(1, min(len(labels), letters // (max(map(len, labels)) + 10)))
        figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(labels) / columns))
        style.legend_below(figure, handles, labels, columns)
    if footnote:
        text = textwrap.fill(footnote, int(13 * figure.get_figwidth()))
        figure.suptitle(text, x=0.005, ha="left", fontsize=10, color=style.RED)


def together(panels: Sequence[Panel], width: float = PAGE_INCHES, same_y: bool = False) -> Figure:
    columns = min(len(panels), MOST_COLUMNS)
    rows = math.ceil(len(panels) / columns)
    figure = style.new_figure(width, 0.3 + rows * max(panel.height for panel in panels))
    legend: Legend = {}
    for place, panel in enumerate(panels, 1):
        legend |= panel.draw(figure.add_subplot(rows, columns, place))
    if same_y:
        ends = [end for axes in figure.axes for end in axes.get_ylim()]
        for axes in figure.axes:
            axes.set_ylim(min(ends), max(ends))
    cautions = max((panel.caution for panel in panels), key=len)
    legend_below(figure, list(legend.values()), list(legend), cautions)
    return figure


def alone(panel: Panel) -> Figure:
    def wrapped(text: str, letters: int) -> str:
        return textwrap.fill(shortened(text, 3 * letters), letters)

    figure = style.new_figure(style.COLUMN_INCHES)
    axes = figure.subplots()
    legend = panel.draw(axes)
    title = wrapped(axes.get_title("left").replace("\n", " "), COLUMN_LETTERS - 4)
    caution = textwrap.fill(panel.caution, COLUMN_LETTERS + 6)
    axes.set_title(title)
    if caution:
        figure.suptitle(caution, x=0.01, ha="left", color=style.RED)
    for text in figure.findobj(Text):
        text.set_fontsize(COLUMN_POINTS)
    labels = [f" {wrapped(label, COLUMN_LETTERS - 2)}" for label in legend]
    columns = max(1, COLUMN_LETTERS // (max(map(len, labels), default=0) + 5))
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    if labels:
        figure.supxlabel(" ", fontsize=6 + 1.5 * COLUMN_POINTS * lines)  # keeps the room free
        figure.legend(
            list(legend.values()), labels, loc="lower center", ncols=columns,
            fontsize=COLUMN_POINTS, borderaxespad=0.1, columnspacing=1, handletextpad=0.3,
        )  # fmt: skip
    lines += len(title.splitlines()) + len(caution.splitlines())
    figure.set_figheight(0.7 * panel.height + lines * 1.5 * COLUMN_POINTS / 72)
    return figure


def add_panels(
    page: Page, name: str, panels: Sequence[Panel], caption: str, same_y: bool = False
) -> None:
    page.figure(name, together(panels, same_y=same_y), caption)
    for panel in panels:
        page.attach(f"{name}-{panel.name}", alone(panel))
