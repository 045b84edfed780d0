"""The report's figures."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from halotools import style
from halotools.reader import PHASES
from halotools.study.curves import Curve, Point, Spread
from halotools.study.measurement import Measurement
from halotools.study.outliers import SLOW_RANKS, Suspect
from halotools.text import printable
from halotools.units import plural, time_unit

MARKERS = "osD^v"
MOST_PHASE_PANELS = 12
TAILS_AND_ENERGY = {  # each figure's title and scale
    "p99_over_median": ("99th percentile over the median step", 1),
    "max_over_median": ("Longest step over the median", 1),
    "cell_joules": ("GPU energy per cell update (nJ)", 1e9),
}


def shortened(text: str, most: int) -> str:
    return printable(text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}")


def log_y(axes: Axes) -> None:
    """Over a narrow range, round numbers in even steps label it better than decades do."""
    style.log_axis(axes, "y")
    low, high = axes.get_ylim()
    if high < 5 * low:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_minor_locator(ticker.NullLocator())


def ranks_axis(axes: Axes, counts: Iterable[int], most_labels: int = 5) -> None:
    """Labels rank counts that were run, from the largest down, as many as have room."""
    counts = sorted(set(counts), reverse=True)
    style.log_axis(axes, "x", base=2)
    room = math.log2(counts[0] / counts[-1]) / most_labels
    ticks = counts[:1]
    for count in counts[1:]:
        if math.log2(ticks[-1] / count) >= room:
            ticks.append(count)
    axes.set_xticks(ticks)
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel("ranks")


def nodes_axis(axes: Axes, curves: list[Curve]) -> None:
    """Above the ranks, where some run had several nodes and each rank count had one node count."""
    sizes = {(run.ranks, len(run.hosts)) for curve in curves for run in curve.runs}
    nodes = dict(sizes)
    if len(nodes) == len(sizes) and max(nodes.values()) > 1:
        top, ticks = axes.secondary_xaxis("top"), axes.get_xticks()
        top.set_xticks(ticks, [f"{nodes[ranks]:,}" for ranks in ticks])
        top.xaxis.set_minor_locator(ticker.NullLocator())
        top.set_xlabel("nodes")


def legend_below(
    figure: Figure, handles: Sequence[Artist], labels: list[str], footnote: str
) -> None:
    """The footnote travels with the picture, which may be pasted where the page is not."""
    labels = [f" {shortened(label, 130)}" for label in labels]  # a leading _ would hide the entry
    columns = max(1, min(len(labels), 150 // (max(map(len, labels)) + 8)))
    figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(labels) / columns))
    style.legend_below(figure, handles, labels, columns)
    if footnote:
        figure.suptitle(footnote, x=0.005, ha="left", fontsize=10, color=style.RED)


def _conditions(curves: list[Curve], where: str = " at the hollow markers") -> str:
    runs = [run for curve in curves for run in curve.runs]
    shared = [run for run in runs if run.ranks_per_gpu > 1]
    one_gpu = all(run.summary.get("gpus") == 1 for run in shared)
    notes = [
        f"ranks shared {'one GPU' if one_gpu else 'GPUs'}{where}",
        f"ranks shared cores{where}",
        "emulated link",
    ]
    holds = [shared, *(any(r.summary.get(k) for r in runs) for k in ("shares_cores", "emulated"))]
    text = "; ".join(note for note, held in zip(notes, holds, strict=True) if held)
    return f"Caution: {text}" if text else ""


def _figure(key: str) -> Callable[[Curve, Point], Spread]:
    return lambda _, point: point.spread(key)


def _draw(
    axes: Axes, curves: list[Curve], value: Callable[[Curve, Point], Spread], scale: float
) -> list[Line2D]:
    """A line through the medians, with a bar from the least to the greatest repeat."""
    handles = []
    for index, curve in enumerate(curves):
        colour = style.COLOURS[index % len(style.COLOURS)]
        marker = MARKERS[index % len(MARKERS)]
        ranks = np.array([point.ranks for point in curve.points])
        spreads = [value(curve, point) for point in curve.points]
        middle, low, high = scale * np.array([(s.median, s.low, s.high) for s in spreads]).T
        axes.vlines(ranks, low, high, color=colour, linewidth=1.2)
        handles += axes.plot(ranks, middle, color=colour, marker=marker, markersize=5)
        shared = np.array([any(run.contended for run in point.runs) for point in curve.points])
        axes.plot(ranks[shared], middle[shared], marker, color=colour, markersize=5, mfc="white")
    ranks_axis(axes, (point.ranks for curve in curves for point in curve.points))
    nodes_axis(axes, curves)
    return handles


def scaling_figure(curves: list[Curve], least_efficiency: float) -> Figure:
    figure = style.new_figure(10.5, 3.8)
    time, speedup, efficiency = figure.subplots(1, 3)
    weak = curves[0].scaling == "weak"
    slowest = max(p.median("seconds_per_step") for curve in curves for p in curve.points)
    unit, scale = time_unit(slowest)
    handles = _draw(time, curves, _figure("seconds_per_step"), scale)
    _draw(speedup, curves, Curve.speedup, 1)
    _draw(efficiency, curves, Curve.efficiency, 100)

    ideal = {"color": style.GREY, "linestyle": "--", "linewidth": 1, "zorder": 1}
    for curve in curves:
        if base := curve.baseline:
            growth = np.array([curve.points[0].ranks, curve.points[-1].ranks]) / base.ranks
            seconds = base.median("seconds_per_step") / (np.ones(2) if weak else growth)
            time.plot(growth * base.ranks, seconds * scale, **ideal)
            speedup.plot(growth * base.ranks, growth, **ideal)
    handles.append(efficiency.axhline(100, **ideal))
    handles.append(efficiency.axhline(100 * least_efficiency, **ideal | {"linestyle": ":"}))
    if weak:
        time.set_ylim(0, 1.08 * time.get_ylim()[1])
    else:
        log_y(time)
    if any(curve.baseline for curve in curves):
        log_y(speedup)
    efficiency.set_ylim(0, 1.05 * efficiency.get_ylim()[1])

    bases = {curve.baseline.ranks for curve in curves if curve.baseline}
    against = "the baseline" if len(bases) != 1 else plural(min(bases), "rank")
    time.set_title(f"{curves[0].scaling.capitalize()} scaling: time per step ({unit})")
    speedup.set_title(f"{'Scaled speed-up' if weak else 'Speed-up'} over {against}")
    efficiency.set_title("Efficiency (%)")
    labels = [*(curve.label for curve in curves), "ideal", f"{100 * least_efficiency:g}% efficient"]
    legend_below(figure, handles, labels, _conditions(curves))
    return figure


def exposed_figure(curves: list[Curve]) -> Figure:
    figure = style.new_figure(10.5, 3.4)
    exposed, part = figure.subplots(1, 2)
    times = [abs(p.median("exposed_seconds")) for curve in curves for p in curve.points]
    unit, scale = time_unit(float(np.nan_to_num(times).max()))
    handles = _draw(exposed, curves, _figure("exposed_seconds"), scale)
    _draw(part, curves, _figure("exposed_share"), 100)
    for axes in (exposed, part):
        axes.axhline(0, color=style.GREY, linewidth=1, zorder=1)
    what = "exchange and reductions" if any(c.reduces for c in curves) else "exchange time"
    exposed.set_title(f"Exposed {what} per step ({unit})")
    part.set_title("The same, as a share of the step (%)")
    legend_below(figure, handles, [curve.label for curve in curves], _conditions(curves))
    return figure


def tails_and_energy_figure(curves: list[Curve]) -> Figure | None:
    """A panel for each that was measured."""
    points = [point for curve in curves for point in curve.points]
    measured = [key for key in TAILS_AND_ENERGY if any(p.median(key) > 0 for p in points)]
    if not measured:
        return None
    figure = style.new_figure(10.5, 3.4)
    panels = figure.subplots(1, len(measured), squeeze=False)[0]
    for axes, key in zip(panels, measured, strict=True):
        title, scale = TAILS_AND_ENERGY[key]
        handles = _draw(axes, curves, _figure(key), scale)
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
        axes.set_title(title)
    legend_below(figure, handles, [curve.label for curve in curves], _conditions(curves))
    return figure


def phases_figure(curves: list[Curve]) -> Figure:
    """Lines and not stacked bars: the phases overlap, so they do not add up to the step."""
    curves = curves[:MOST_PHASE_PANELS]
    columns = min(len(curves), 3)
    rows = math.ceil(len(curves) / columns)
    figure = style.new_figure(10.5, 0.6 + 2.9 * rows)
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).flatten()
    unit, scale = time_unit(max(p.median("seconds_per_step") for c in curves for p in c.points))
    handles: dict[str, Line2D] = {}
    for axes, curve in zip(panels, curves, strict=False):
        ranks = [point.ranks for point in curve.points]
        steps = [scale * point.median("seconds_per_step") for point in curve.points]
        (handles["whole step"],) = axes.plot(ranks, steps, "k--", marker="_", zorder=3)
        for name, label in PHASES.items():
            times = scale * np.array([point.phase(name, np.mean) for point in curve.points])
            if (times > 0).any():
                times[~(times > 0)] = np.nan
                (handles[label],) = axes.plot(
                    ranks, times, "o-", markersize=4, color=style.PHASE_COLOURS[name]
                )
        ranks_axis(axes, ranks, 14 if columns == 1 else 5)
        nodes_axis(axes, [curve])
        axes.set_title(f"Phases: {shortened(curve.label, 110 // columns - 8)}")
    for axes in panels[len(curves) :]:
        axes.set_visible(False)
    for axes in panels[::columns]:
        axes.set_ylabel(f"{unit} per step")
    log_y(panels[0])
    legend_below(
        figure, list(handles.values()), list(handles), _conditions(curves, " in some runs")
    )
    return figure


def _draw_ranks(axes: Axes, largest: Measurement, runs: Sequence[Measurement]) -> None:
    axes.plot(largest.slowness, ".", color=style.BLUE, ms=3 if largest.ranks > 256 else 9)
    for run in runs:
        slow = run.named_ranks(SLOW_RANKS)
        axes.plot(slow, run.slowness[slow], ".", color=style.RED, ms=9)
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    style.whole_ticks(axes.xaxis)
    axes.set_xlabel("rank")
    axes.set_title("Compute time over the usual time")


def _draw_suspects(axes: Axes, suspects: Sequence[Suspect]) -> None:
    rows = range(len(suspects))
    colours = [style.RED if s.code == SLOW_RANKS else style.ORANGE for s in suspects]
    bars = axes.barh(rows, [suspect.runs for suspect in suspects], 0.6, color=colours)
    axes.bar_label(bars, [suspect.code for suspect in suspects], padding=3, fontsize=9)
    axes.set_yticks(rows, [shortened(suspect.host, 24) for suspect in suspects])
    axes.set_ylim(max(len(suspects), 4) - 0.5, -0.5)
    axes.set_xlim(0, 1.3 * max(suspect.runs for suspect in suspects))
    style.whole_ticks(axes.xaxis)
    axes.grid(visible=False, axis="y")
    axes.set_xlabel("runs that name the host")
    axes.set_title("Hosts found slow")


def ranks_figure(run: Measurement, runs: list[Measurement], suspects: list[Suspect]) -> Figure:
    """The ranks of `run`, with those that any of `runs` found slow, and the hosts named."""
    figure = style.new_figure(10.5, max(2.8, 0.9 + 0.22 * len(suspects)))
    panels = figure.subplots(1, 2 if suspects else 1, squeeze=False)[0]
    _draw_ranks(panels[0], run, runs)
    if suspects:
        _draw_suspects(panels[1], suspects)
    return figure
