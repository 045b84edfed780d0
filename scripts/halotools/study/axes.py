"""The axes that the figures of a study share."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from halotools import style
from halotools.study.curves import Curve
from halotools.units import format_number

MARKERS = "osD^v"


def log_y(axes: Axes) -> None:
    """Over a narrow range, round numbers in even steps label it better than decades do."""
    style.log_axis(axes, "y")
    low, high = axes.get_ylim()
    if high < 5 * low:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_minor_locator(ticker.NullLocator())


def from_zero(axes: Axes) -> None:
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])


def confine(axes: Axes, which: Literal["x", "y"], low: float, high: float) -> None:
    """Keeps an outlier from flattening the rest. A marker beyond a limit becomes an arrow there."""
    along = "xy".index(which)
    least, most = axes.get_ylim() if along else axes.get_xlim()
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    axes.set(**{f"{which}lim": (max(least, low), min(most, high))})
    marked = {
        tuple(place): line.get_color()
        for line in axes.lines
        if line.get_marker() != "None"
        for place in np.array(line.get_xydata())
    }
    for point, colour in marked.items():
        value, place = point[along], list(point)
        if value < low or value > high:
            place[along], inward = (low, 1) if value < low else (high, -1)
            arrow = ("<>", "v^")[along][int(value > high)]
            axes.plot(*place, arrow, color=colour, markersize=7, clip_on=False)
            offset = (0, 12 * inward) if along else (22 * inward, 0)
            axes.annotate(
                format_number(value), (place[0], place[1]), offset, textcoords="offset points",
                ha="center", va="center", color=colour, fontsize=9, annotation_clip=False,
            )  # fmt: skip


def _measured_ticks(axes: Axes, values: Iterable[float], most_labels: int) -> list[float]:
    """A logarithmic axis with ticks at measured values, from the largest down, as have room."""
    values = sorted(set(values), reverse=True)
    style.log_axis(axes, "x", base=2)
    room = math.log2(values[0] / values[-1]) / most_labels
    ticks = values[:1]
    for value in values[1:]:
        if math.log2(ticks[-1] / value) >= room:
            ticks.append(value)
    axes.set_xticks(ticks)
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    return ticks


def ranks_axis(axes: Axes, counts: Iterable[int], most_labels: int = 5) -> None:
    _measured_ticks(axes, counts, most_labels)
    axes.set_xlabel("ranks")


def cells_axis(axes: Axes, cells: Iterable[float]) -> None:
    """Each size as the cube of as many cells, which is how people think of a box."""
    ticks = _measured_ticks(axes, cells, 7)
    axes.set_xticks(ticks, [f"{tick ** (1 / 3):.0f}\N{SUPERSCRIPT THREE}" for tick in ticks])
    axes.set_xlabel("cells per rank")


def nodes_axis(axes: Axes, curves: list[Curve]) -> None:
    """Above the ranks, where some run had several nodes and each rank count had one node count."""
    sizes = {(run.ranks, len(run.hosts)) for curve in curves for run in curve.runs}
    nodes = dict(sizes)
    if len(nodes) == len(sizes) and max(nodes.values()) > 1:
        top, ticks = axes.secondary_xaxis("top"), axes.get_xticks()
        top.set_xticks(ticks, [f"{nodes[ranks]:,}" for ranks in ticks])
        top.xaxis.set_minor_locator(ticker.NullLocator())
        top.set_xlabel("nodes")
