"""Slices through a field. Only the cells that are drawn are read."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from halotools import style
from halotools.errors import UserError
from halotools.plot import describe
from halotools.reader import Run

FILE_AXES = "zyx"
MOST_PIXELS = 512  # along a slice's side; a larger one is sampled
MOST_PANELS = 4  # in a row or a column; more make a contact sheet
NOT_FINITE = "#00e000"

Plane = tuple[str, int | None]  # an axis, and a cell along it or None for the middle one
MIDDLE_PLANES: tuple[Plane, ...] = (("z", None), ("y", None), ("x", None))


@dataclass(frozen=True)
class Slice:
    title: str
    axes: str  # vertical, then horizontal
    cells: tuple[int, ...]  # along those
    strides: tuple[int, ...]
    values: NDArray[Any]


def read_slice(run: Run, variable: str, plane: Plane, most_pixels: int = MOST_PIXELS) -> Slice:
    if not run.variables:
        raise UserError(f"{run.path} holds no fields; run haloapp with write_fields=on")
    if variable not in run.variables:
        raise UserError(f"{run.path} has no variable {variable}, only {', '.join(run.variables)}")
    size = dict(zip(FILE_AXES, run.field_shape(variable), strict=True))
    normal, index = plane
    index = size[normal] // 2 if index is None else index
    if index >= size[normal]:
        raise UserError(f"{run.path}: {normal} runs from 0 to {size[normal] - 1}, not {index}")
    axes = FILE_AXES.replace(normal, "")
    stride = {axis: -(-size[axis] // most_pixels) for axis in axes}
    selection = tuple(index if a == normal else slice(None, None, stride[a]) for a in FILE_AXES)
    cells = tuple(size[axis] for axis in axes)
    values = run.field(variable, selection)
    return Slice(f"{normal} = {index}", axes, cells, tuple(stride.values()), values)


def colouring(slices: Sequence[Slice]) -> dict[str, Any]:
    """For imshow. One scale for all, centred on zero if values lie well to both sides of it."""
    finite = np.concatenate([part.values[np.isfinite(part.values)] for part in slices])
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    reach = max(-low, high)
    if min(-low, high) > 0.2 * reach:
        name, scale = "RdBu_r", Normalize(-reach, reach)
    else:
        name, scale = "magma", Normalize(low, high)
    colours = colormaps[name].with_extremes(bad=NOT_FINITE)
    return {"cmap": colours, "norm": scale, "origin": "lower", "interpolation": "nearest"}


def _draw_slice(axes: Axes, part: Slice, look: dict[str, Any]) -> AxesImage:
    height, width = part.cells
    extent = (-0.5, width - 0.5, -0.5, height - 0.5)
    image = axes.imshow(part.values, extent=extent, **look)
    axes.set_aspect("equal" if max(part.cells) <= 5 * min(part.cells) else "auto")
    for axis, name, stride in zip((axes.yaxis, axes.xaxis), part.axes, part.strides, strict=True):
        axis.set_label_text(name if stride == 1 else f"{name} (one cell in {stride})")
        style.whole_ticks(axis)
    broken = np.count_nonzero(~np.isfinite(part.values))
    axes.set_title(f"{part.title}, {broken:,} not finite (green)" if broken else part.title)
    axes.grid(visible=False)
    return image


def draw_field(runs: Sequence[Run], variable: str, planes: Sequence[Plane]) -> Figure:
    """A row for each run and a column for each plane."""
    rows = [[read_slice(run, variable, plane) for plane in planes] for run in runs]
    look = colouring([part for row in rows for part in row])
    figure = style.new_figure(1.6 + 3.0 * len(planes), 3.3 * len(runs))
    strips = figure.subfigures(len(runs), squeeze=False)[:, 0]
    names = describe.short_names([run.path for run in runs])
    for strip, run, name, row in zip(strips, runs, names, rows, strict=True):
        strip.suptitle(
            f"{name}: {variable} at step {run.summary['step']:,}", fontweight="bold", fontsize=10
        )
        panels = strip.subplots(1, len(planes), squeeze=False)[0]
        images = [_draw_slice(a, part, look) for a, part in zip(panels, row, strict=True)]
        strip.colorbar(images[0], ax=panels, shrink=0.85)
    return figure


# ---- Many slices as small tiles on one page, such as the snapshots of a run

MOST_TILES = 120
MOST_COLUMNS = 12
TILE_PIXELS = 256
WIDTH = 12.0  # inches
MARGIN = 0.06  # beside a tile, in columns
LABEL_POINTS = 8


def _widest_plane(run: Run, variable: str) -> Plane:
    shape = run.field_shape(variable) if variable in run.variables else (1, 1, 1)
    return FILE_AXES[int(np.argmin(shape))], None


def _labels(runs: Sequence[Run], letters: int) -> list[str]:
    """The step is enough for the files of one run. Others also get their names."""
    steps = [f"step {run.summary['step']:,}" for run in runs]
    if len({run.config.get("output") for run in runs}) == 1 and len(set(steps)) >= len(runs) - 1:
        return steps
    names = describe.short_names([run.path for run in runs])
    return [
        "\n".join([*textwrap.wrap(name[-2 * letters :], letters)[-2:], step])
        for name, step in zip(names, steps, strict=True)
    ]


def _tile_size(part: Slice) -> tuple[float, float]:
    """Width and height, in columns. A slice keeps its shape unless it is very thin."""
    height, width = ((1 - MARGIN) * max(cells / max(part.cells), 0.2) for cells in part.cells)
    return width, height


def draw_contact_sheet(runs: Sequence[Run], variable: str, planes: Sequence[Plane]) -> Figure:
    """Every file's first plane, then every file's second. With no plane given, the widest."""
    planes = planes or [_widest_plane(runs[0], variable)]
    slices = [read_slice(run, variable, plane, TILE_PIXELS) for plane in planes for run in runs]
    look = colouring(slices)
    columns = min(math.ceil(math.sqrt(1.6 * len(slices))), MOST_COLUMNS)
    pitch = WIDTH / columns  # inches
    labels = _labels(runs, int(14 * pitch)) * len(planes)
    titles = {part.title for part in slices}
    if len(titles) > 1:
        labels = [f"{label}\n{part.title}" for label, part in zip(labels, slices, strict=True)]
    lines = max(len(label.splitlines()) for label in labels)
    label_height = (1.25 * lines + 0.8) * LABEL_POINTS / 72 / pitch
    row_height = label_height + max(_tile_size(part)[1] for part in slices)
    height = row_height * math.ceil(len(slices) / columns)

    # One set of axes holds all tiles, since laying out a hundred would take a minute.
    figure = style.new_figure(WIDTH + 1, pitch * height + 0.5)
    axes = figure.subplots()
    for place, (part, label) in enumerate(zip(slices, labels, strict=True)):
        left, top = place % columns, place // columns * row_height + label_height
        across, down = _tile_size(part)
        image = axes.imshow(part.values, extent=(left, left + across, top + down, top), **look)
        axes.text(left, top - 0.01, label, va="bottom", fontsize=LABEL_POINTS)
    axes.set(xlim=(0, columns), ylim=(height, 0))
    axes.set_axis_off()
    where = f" at {min(titles)}" if len(titles) == 1 else ""
    if not all(np.isfinite(part.values).all() for part in slices):
        where += ", green where not finite"
    directions = "; ".join(dict.fromkeys(f"{p.axes[1]} right, {p.axes[0]} up" for p in slices))
    names = describe.short_names([run.path for run in runs])
    files = " to ".join(dict.fromkeys([names[0], names[-1]]))
    axes.set_title(f"{files}: {variable}{where} ({directions})", fontweight="bold", fontsize=10)
    figure.colorbar(image, ax=axes, fraction=0.03, pad=0.01, aspect=40)
    return figure
