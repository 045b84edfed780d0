"""Many slices as small tiles on one page, such as the snapshots of a run."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from halotools import style
from halotools.plot import describe
from halotools.plot.field import FILE_AXES, Plane, Slice, colouring, read_slice
from halotools.reader import Run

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
