"""The one look of every figure. Importing this sets Matplotlib's defaults.

Mathtext is off, so a `$` in a path or host name stays a `$`. Matplotlib's own labels for
logarithmic axes need mathtext: use log_axis() instead of set_xscale("log").
"""

import io
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import matplotlib
from matplotlib import rcsetup, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase

from halotools.errors import UserError
from halotools.files import write_file

# Okabe and Ito's palette, which stays distinct with any kind of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PURPLE, SKY, GREY = "#cc79a7", "#56b4e9", "#777777"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY)
SAND, WINE = "#ddcc77", "#882255"  # Tol's, since there are more phases than that

PHASE_COLOURS = {
    "bulk": BLUE,
    "boundary": RED,
    "copy_out": ORANGE,
    "message_wait": GREEN,
    "copy_in": SKY,
    "unpack": PURPLE,
    "vectors": SAND,
    "reduction": WINE,
}
COLUMN_INCHES, PRINT_DPI = 3.4, 300  # a journal's column, and what a figure that fits it gets
FIGURE_MARK = b"drawn by halotools"
PICTURE_FORMATS = ("png", "svg", "pdf")

matplotlib.rcParams.update(
    {
        "text.parse_math": False,
        "text.usetex": False,
        "axes.formatter.use_mathtext": False,
        "axes.formatter.useoffset": False,
        "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.grid": True,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "grid.color": "#e4e4e4",
        "font.size": 10,
        "legend.frameon": False,
        "legend.columnspacing": 1.4,
        "savefig.dpi": 130,
        "pdf.fonttype": 42,  # journals refuse Type 3 fonts
        "svg.hashsalt": "halotools",  # the same data gives the same file
    }
)


def new_figure(width: float = 9.0, height: float = 4.0) -> Figure:
    """A figure of this size in inches, which needs no display."""
    return Figure(figsize=(width, height), layout="constrained")


def legend_below(
    figure: FigureBase, handles: Sequence[Artist], labels: Sequence[str], columns: int
) -> None:
    """A blank label keeps the room free: before Matplotlib 3.7, the layout ignores this legend."""
    rows = math.ceil(len(labels) / columns)
    figure.supxlabel(" ", fontsize=6 + 15 * rows)
    figure.legend(handles, labels, loc="lower center", ncols=columns, borderaxespad=0.1)


def log_axis(axes: Axes, which: Literal["x", "y"], base: int = 10) -> None:
    """Makes an axis logarithmic, labelled with plain numbers. Call it after plotting."""
    (axes.set_xscale if which == "x" else axes.set_yscale)("log", base=base)
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if base == 10 and high < 300 * low:
        steps = (1.0, 2.0, 5.0) if high > 4 * low else tuple(range(1, 10))
        axis.set_major_locator(ticker.LogLocator(subs=steps))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def whole_ticks(axis: Axis) -> None:
    """For steps, ranks and cells."""
    axis.set_major_locator(
        ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    )


def figure_bytes(figure: Figure, picture_format: str) -> bytes:
    buffer, mark = io.BytesIO(), {"Creator": FIGURE_MARK.decode()}
    dpi = PRINT_DPI if figure.get_figwidth() <= COLUMN_INCHES else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script the font lacks
        figure.savefig(buffer, format=picture_format, dpi=dpi, metadata=mark)
    return buffer.getvalue()


def save_figure(figure: Figure, path: Path) -> None:
    """Saves in the format that the path's extension names."""
    picture_format = path.suffix.lower().lstrip(".")
    if picture_format not in PICTURE_FORMATS:
        raise UserError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    write_file(path, figure_bytes(figure, picture_format), FIGURE_MARK)
