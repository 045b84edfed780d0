"""Slices through a field. Only the cells that are drawn are read."""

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
