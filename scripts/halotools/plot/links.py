"""The heat map and the page of haloapp --links."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from halotools import style
from halotools.links import BETWEEN, SLOW, SUSPECT, WRONG, Links, Matrix, Reals
from halotools.page import Page
from halotools.text import listing, printable
from halotools.units import format_number, format_seconds, plural

MOST_CELLS = 256  # along an edge of the map
MOST_LABELS, MOST_MARKS, MOST_LISTED = 24, 300, 30
BINS = 60

# What is drawn of a matrix: its figures, where low is bad, and the pairs that stand out.
Panel = tuple[Matrix, Reals, NDArray[np.bool_]]


def _worst_of_blocks(values: Reals) -> tuple[Reals, int]:
    """A mean would hide one bad pair among many. Also gives the largest block's edge."""
    edges = [math.ceil(size / MOST_CELLS) for size in values.shape]
    for axis, edge in enumerate(edges):
        values = np.fmin.reduceat(values, np.arange(0, values.shape[axis], edge), axis)
    return values, max(edges)


def _draw_map(axes: Axes, panel: Panel, unit: str) -> None:
    matrix, values, marked = panel
    shown, edge = _worst_of_blocks(values)
    rows, columns = values.shape
    image = axes.imshow(
        shown,
        cmap=colormaps["viridis"].with_extremes(bad="#dddddd"),
        vmin=0,  # so that a small scatter looks small
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, columns - 0.5, rows - 0.5, -0.5),
    )
    axes.figure.colorbar(image, ax=axes, label=unit)
    marked = marked & np.isfinite(values)
    if 0 < marked.sum() <= MOST_MARKS:
        axes.plot(*np.nonzero(marked)[::-1], "x", color=style.RED, markeredgewidth=2)
    between = matrix.group == BETWEEN
    ticks = range(0, rows, math.ceil(rows / MOST_LABELS))
    names = [
        printable(matrix.hosts[i])[-20:] + f" {matrix.places[i]}" * (not between) for i in ticks
    ]
    axes.set_yticks(ticks, names, fontsize=8)
    if between:
        axes.set_xticks(ticks, names, fontsize=8, rotation=90)
    else:
        style.whole_ticks(axes.xaxis)
        axes.set_xlabel("the other rank's place on the host")
    axes.grid(visible=False)
    axes.set_title(matrix.title + f": the worst of each block of {edge}" * (edge > 1))


def _draw_histogram(axes: Axes, panel: Panel, unit: str) -> None:
    matrix, values, marked = panel
    timed = matrix.once & np.isfinite(values)
    span = (0, 1.02 * float(values[timed].max()))
    for chosen, colour in ((timed, style.BLUE), (timed & marked, style.RED)):
        counts, edges = np.histogram(values[chosen], BINS, span)
        axes.stairs(counts, edges, fill=True, color=colour)
    axes.set_ylim(0.5, 2 * axes.get_ylim()[1])
    style.log_axis(axes, "y")  # one bad pair must show beside millions
    axes.set(xlabel=unit, ylabel="pairs")


def draw_panels(panels: Sequence[Panel], unit: str) -> Figure | None:
    panels = [panel for panel in panels if np.isfinite(panel[1]).any()]
    if not panels:
        return None
    figure = style.new_figure(10.5, 4.6 * len(panels))
    grid = figure.subplots(len(panels), 2, squeeze=False, width_ratios=[3, 2])
    for (left, right), panel in zip(grid, panels, strict=True):
        _draw_map(left, panel, unit)
        _draw_histogram(right, panel, unit)
    return figure


def draw_links(links: Links) -> Figure | None:
    panels = [(each, links.gbs(each.seconds), each.verdict >= SLOW) for each in links.matrices]
    return draw_panels(panels, "GB/s")


def pair_names(matrix: Matrix, chosen: NDArray[np.bool_]) -> str:
    found = np.argwhere(chosen & matrix.once)
    more = f"; and {len(found) - MOST_LISTED:,} more" * (len(found) > MOST_LISTED)
    return "; ".join(matrix.pair(*pair) for pair in found[:MOST_LISTED]) + more


def faults(links: Links) -> Iterator[str]:
    """What haloapp itself found."""
    for matrix in links.matrices:
        if names := pair_names(matrix, matrix.verdict == WRONG):
            yield f"A message arrived changed between {names}."
        if matrix.blamed.any():
            members = map(matrix.member, np.flatnonzero(matrix.blamed).tolist())
            yield f"Slow with most of its partners: {listing(members, MOST_LISTED)}."
        if names := pair_names(matrix, (matrix.verdict == SLOW) & ~matrix.touching(matrix.blamed)):
            yield f"Slow link between {names}."
        if names := pair_names(matrix, matrix.verdict == SUSPECT):
            yield f"Seemed slow, but time ran out or the hosts were busy: {names}."


def links_page(links: Links) -> Page:
    page, summary = Page(f"haloapp --links: {printable(links.path.name)}"), links.totals["summary"]
    covered = " and ".join(links.coverage(matrix.group) for matrix in links.matrices)
    page.paragraph(f"Timed {covered}, with {links.setting}. Measured {links.created}.")
    if links.stopped_by:
        page.warning(f"It was stopped by {links.stopped_by}.")
    for fault in faults(links):
        page.warning(fault)
    if unjudged := summary["pairs_timed"] - summary["pairs_judged"]:
        cause = "with no like to be compared with, or messages too small to show half the rate"
        page.warning(f"Not judged, {cause}: {plural(unjudged, 'pair')}.")
    if fell_back := summary.get("pairs_fell_back"):
        pairs = plural(fell_back, "pair")
        page.warning(f"ipc failed its test for {pairs}, which went through MPI.")
    tiles = [(f"slow, of {summary['pairs_judged']:,} pairs judged", f"{summary['pairs_slow']:,}")]
    for matrix in links.matrices:
        totals, where = links.totals[matrix.group], matrix.title.lower()
        tiles += [
            (f"median {where}", format_number(totals["median_gbs"], "GB/s")),
            (f"least {where}", format_number(totals["min_gbs"], "GB/s")),
            (f"median latency {where}", format_seconds(totals["median_latency_seconds"])),
        ]
    page.tiles(tiles)
    if figure := draw_links(links):
        caption = "Each pair's rate in its slower direction. Red is slow, and grey was not timed."
        page.figure("links", figure, caption)
    return page
