"""halolab's results as pictures and as a page."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase

from halotools import style
from halotools.errors import UserError
from halotools.hdf5 import ResultFile, Table
from halotools.kinds import finite, number, text
from halotools.page import Page
from halotools.text import printable
from halotools.units import format_number

Tables = Callable[[str], Table]  # an experiment's tables by name
Series = tuple[str, str, Any, Any]  # label, colour, and each row's begin and end

# The columns that are drawn: those of text, and those of numbers.
KERNEL_PAIR = ("streams order a_priority", "a_begin_ms a_end_ms b_begin_ms b_end_ms")
COLUMNS = {
    "/priority/streams": ("pack_stream bulk_stream", "bulk_end_ms pack_end_ms"),
    "/priority/blocks": ("", "planes_per_block bulk_end_ms pack_end_ms"),
    "/priority/copies": ("copy_stream", "bulk_end_ms copy_end_ms"),
    "/reserve/remedies": ("bound_by blocks remedy", "bulk_end_ms pack_end_ms"),
    "/first-start/idle": KERNEL_PAIR,
    "/first-start/queued": KERNEL_PAIR,
    "/launch-order/order": ("queues order", "streams total_ms"),
    "/launch-order/events": ("queues order events", "total_ms"),
    "/threads/launches": ("submitter", "streams call_us per_kernel_us start_delay_us"),
    "/queue-depth/depth": ("operations use then_blocked", "streams accepted"),
}


def _labels(table: Table, pattern: str) -> list[str]:
    """A label for each row, from a format string over the columns."""
    rows = zip(*table.values(), strict=True)
    return [pattern.format(**dict(zip(table, row, strict=True))) for row in rows]


def _bars(axes: Axes, title: str, labels: Sequence[str], series: Sequence[Series]) -> None:
    """Horizontal bars, one of each series in a row, with the end's value beside each."""
    height = 0.8 / len(series)
    for place, (label, colour, begin, end) in enumerate(series):
        rows = np.arange(len(labels)) - 0.4 + height * (place + 0.5)
        bars = axes.barh(rows, end - begin, 0.9 * height, begin, color=colour, label=label)
        axes.bar_label(bars, [format_number(value) for value in end], padding=3, fontsize=8)
    axes.set_yticks(range(len(labels)), labels, fontsize=9)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.set_xlim(0, 1.15 * max(end.max() for *_, end in series))
    axes.set_title(title, fontsize=10)
    axes.grid(visible=False, axis="y")


def _draw_priority(figure: FigureBase, tables: Tables) -> None:
    panels = figure.subplot_mosaic(
        [["streams", "blocks"], ["streams", "copies"]], height_ratios=(5, 2)
    )
    for name, title, follower, pattern in (
        ("streams", "Priority of pack / bulk", "pack", "{pack_stream} / {bulk_stream}"),
        (
            "blocks",
            "high / low, by length of the bulk's blocks",
            "pack",
            "{planes_per_block:.0f} planes",
        ),
        ("copies", "A device copy, by its stream's priority", "copy", "{copy_stream}"),
    ):
        table = tables(name)
        series = [
            ("bulk kernel", style.BLUE, 0, table["bulk_end_ms"]),
            ("pack or copy, submitted after it", style.RED, 0, table[f"{follower}_end_ms"]),
        ]
        _bars(panels[name], title, _labels(table, pattern), series)
    for name in ("streams", "copies"):
        panels[name].set_xlabel("time until it has ended (ms)")


def _draw_reserve(figure: FigureBase, tables: Tables) -> None:
    table = tables("remedies")
    bounds = list(dict.fromkeys(table["bound_by"]))
    panels = figure.subplots(1, len(bounds), squeeze=False)[0]
    for axes, bound in zip(panels, bounds, strict=True):
        own = {name: column[table["bound_by"] == bound] for name, column in table.items()}
        series = [
            ("bulk kernel", style.BLUE, 0, own["bulk_end_ms"]),
            ("pack, submitted after it", style.RED, 0, own["pack_end_ms"]),
        ]
        labels = _labels(own, "{blocks} blocks\nremedy: {remedy}")
        _bars(axes, f"A {printable(bound)}-bound bulk kernel", labels, series)
        axes.set_xlabel("time until it has ended (ms)")


def _draw_first_start(figure: FigureBase, tables: Tables) -> None:
    panels = figure.subplots(1, 2, sharey=True)
    titles = {"idle": "Submitted to an idle GPU", "queued": "Both waiting for an earlier kernel"}
    for axes, (name, title) in zip(panels, titles.items(), strict=True):
        table = tables(name)
        labels = _labels(table, "{streams} streams, {order}\nA has {a_priority} priority")
        labels = [label.replace("one streams", "one stream") for label in labels]
        series = [
            ("A, a few blocks", style.RED, table["a_begin_ms"], table["a_end_ms"]),
            ("B, large", style.BLUE, table["b_begin_ms"], table["b_end_ms"]),
        ]
        _bars(axes, title, labels, series)
        axes.set_xlabel("time (ms)")


def _draw_launch_order(figure: FigureBase, tables: Tables) -> None:
    panels = figure.subplots(1, 2)
    for axes, name, title, pattern in (
        (panels[0], "order", "No events", "queues: {queues}\n{streams:.0f} streams"),
        (panels[1], "events", "An event after each kernel", "queues: {queues}\nevents: {events}"),
    ):
        table = tables(name)
        cases = _labels(table, pattern)
        labels = list(dict.fromkeys(cases))
        totals = dict(zip(zip(cases, table["order"], strict=True), table["total_ms"], strict=True))
        series = [
            (order, colour, 0, np.array([totals.get((label, order), 0.0) for label in labels]))
            for order, colour in (("by stream", style.ORANGE), ("interleaved", style.BLUE))
        ]
        _bars(axes, title, labels, series)
        axes.set_xlabel("time until all have ended (ms)")


def _draw_threads(figure: FigureBase, tables: Tables) -> None:
    table = tables("launches")
    titles = {
        "call_us": "In launch calls, a kernel",
        "per_kernel_us": "Until all have ended, a kernel",
        "start_delay_us": "Until all streams have started",
    }
    panels = figure.subplots(1, len(titles))
    for axes, (column, title) in zip(panels, titles.items(), strict=True):
        for submitter, marker in zip(dict.fromkeys(table["submitter"]), "os^", strict=False):
            own = table["submitter"] == submitter
            axes.plot(
                table["streams"][own],
                table[column][own],
                marker=marker,
                label=submitter,
                clip_on=False,
            )
        axes.set(xlabel="streams", xticks=np.unique(table["streams"]), ylabel="\N{MICRO SIGN}s")
        axes.set_ylim(0, 1.08 * table[column].max())
        axes.set_title(title, fontsize=10)


def _draw_queue_depth(figure: FigureBase, tables: Tables) -> None:
    table = tables("depth")
    labels = _labels(table, "{operations}: {streams:.0f} streams {use}")
    labels = [
        label.replace("streams alone", "stream") + ("" if blocked == "yes" else " (never blocked)")
        for label, blocked in zip(labels, table["then_blocked"], strict=True)
    ]
    axes = figure.subplots()
    _bars(axes, "", labels, [("", style.BLUE, 0, table["accepted"])])
    axes.set_xlabel("calls that returned while an earlier kernel still ran")


DRAWINGS: dict[str, tuple[Callable[[FigureBase, Tables], None], float]] = {  # with its inches
    "priority": (_draw_priority, 4.6),
    "reserve": (_draw_reserve, 4.2),
    "first-start": (_draw_first_start, 4.2),
    "launch-order": (_draw_launch_order, 4.2),
    "threads": (_draw_threads, 3.4),
    "queue-depth": (_draw_queue_depth, 3.0),
}


def _experiments(file: ResultFile) -> list[str]:
    present = file.members("/")
    if names := [name for name in DRAWINGS if name in present]:
        return names
    raise UserError(f"{file.path} holds no experiment that these tools know")


def _table(file: ResultFile, experiment: str, name: str) -> Table:
    path = f"/{experiment}/{name}"
    texts, numbers = (names.split() for names in COLUMNS.get(path, ("", "")))
    table = file.table(path, **dict.fromkeys(texts, text), **dict.fromkeys(numbers, finite))
    plain = all(len(column) and (text(column) or number(column)) for column in table.values())
    file.require(plain, f"{path} is not a table of results")
    return table


def _gpu(file: ResultFile) -> str:
    return str(file.attributes("/", gpu=text)["gpu"])


def draw_lab(file: ResultFile, experiment: str | None = None) -> Figure:
    """One experiment, or all in the file one above the other."""
    names = _experiments(file)
    if experiment and experiment not in names:
        raise UserError(f"{file.path} does not hold {experiment}, only {', '.join(names)}")
    names = [experiment] if experiment else names
    heights = [DRAWINGS[name][1] for name in names]
    figure = style.new_figure(10, sum(heights))
    strips = figure.subfigures(len(names), squeeze=False, height_ratios=heights)[:, 0]
    gpu = printable(_gpu(file).split(",")[0])
    for strip, name in zip(strips, names, strict=True):
        strip.suptitle(f"halolab {name} on {gpu}", fontweight="bold", fontsize=11)
        DRAWINGS[name][0](strip, partial(_table, file, name))
        handles, labels = strip.axes[0].get_legend_handles_labels()
        if labels:
            style.legend_below(strip, handles, labels, columns=3)
    return figure


def lab_page(file: ResultFile) -> Page:
    page = Page(f"halolab: {printable(file.path.name)}")
    page.paragraph(_gpu(file))
    for name in _experiments(file):
        texts = file.attributes(name, question=text, conclusion=text, setup=text)
        page.heading(f"{name}: {texts['question']}")
        page.paragraph(texts["conclusion"])
        page.figure(name, draw_lab(file, name), texts["setup"])
        with page.folded("The numbers"):
            for table in map(partial(_table, file, name), file.members(name)):
                rows = zip(*table.values(), strict=True)
                cells = (
                    [c if isinstance(c, str) else format_number(c) for c in row] for row in rows
                )
                page.table(list(table), cells)
    return page
