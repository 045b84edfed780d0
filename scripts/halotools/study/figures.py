"""The panels of the report's figures."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from halotools import style
from halotools.reader import PHASES
from halotools.study import sizes
from halotools.study.axes import (
    MARKERS,
    cells_axis,
    confine,
    from_zero,
    log_y,
    nodes_axis,
    ranks_axis,
)
from halotools.study.cautions import disturbed
from halotools.study.curves import Curve, Point, Spread
from halotools.study.measurement import Measurement
from halotools.study.outliers import SLOW_RANKS, Suspect
from halotools.study.panels import Legend, Panel, shortened
from halotools.study.sizes import Sweep
from halotools.units import plural, time_unit

MOST_PHASE_PANELS = 12
MOST_EFFICIENCY, LEAST_EXPOSED = 1.5, -0.25  # where the axes end; the second of the step
TAILS_AND_ENERGY = {  # each figure's panel, title and scale
    "p99_over_median": ("p99", "99th percentile over the median step", 1),
    "max_over_median": ("longest", "Longest step over the median", 1),
    "cell_joules": ("energy", "GPU energy per cell update (nJ)", 1e9),
}
IDEAL: dict[str, Any] = {"color": style.GREY, "linestyle": "--", "linewidth": 1, "zorder": 1}
MARK: dict[str, Any] = IDEAL | {"linestyle": ":"}

Value = Callable[[Curve, Point], Spread]


def _points(lines: Iterable[Curve | Sweep]) -> list[Point]:
    return [point for line in lines for point in line.points]


def _caution(runs: list[Measurement], where: str) -> str:
    shared = [run for run in runs if run.ranks_per_gpu > 1]
    one_gpu = all(run.summary.get("gpus") == 1 for run in shared)
    notes = {
        "other work ran beside most runs": bool(disturbed(runs)),
        f"ranks shared {'one GPU' if one_gpu else 'GPUs'}{where}": bool(shared),
        f"ranks shared cores{where}": any(run.summary.get("shares_cores") for run in runs),
        "emulated link": any(run.summary.get("emulated") for run in runs),
    }
    text = "; ".join(note for note, holds in notes.items() if holds)
    return f"Caution: {text}" if text else ""


def _conditions(lines: Iterable[Curve | Sweep]) -> str:
    runs = [run for point in _points(lines) for run in point.runs]
    return _caution(runs, " at the hollow markers")


def _step_unit(lines: Iterable[Curve | Sweep]) -> tuple[str, float]:
    return time_unit(max(point.median("seconds_per_step") for point in _points(lines)))


def _line(
    axes: Axes,
    index: int,
    places: Sequence[float],
    points: list[Point],
    spreads: list[Spread],
    scale: float,
) -> Line2D:
    """Through the medians, with a bar from the least to the greatest repeat."""
    colour, marker = style.COLOURS[index % len(style.COLOURS)], MARKERS[index % len(MARKERS)]
    x = np.array(places)
    middle, low, high = scale * np.array([(s.median, s.low, s.high) for s in spreads]).T
    axes.vlines(x, low, high, color=colour, linewidth=1.2)
    (line,) = axes.plot(x, middle, color=colour, marker=marker, markersize=5)
    shared = np.array([any(run.contended for run in point.runs) for point in points])
    axes.plot(x[shared], middle[shared], marker, color=colour, markersize=5, mfc="white")
    return line


def _by_ranks(axes: Axes, curves: list[Curve], value: Value | str, scale: float) -> Legend:
    """`value` may be a figure's key."""
    legend: Legend = {}
    for index, curve in enumerate(curves):
        spreads = [
            p.spread(value) if isinstance(value, str) else value(curve, p) for p in curve.points
        ]
        legend[curve.label] = _line(
            axes, index, [p.ranks for p in curve.points], curve.points, spreads, scale
        )
    ranks_axis(axes, (point.ranks for point in _points(curves)))
    nodes_axis(axes, curves)
    return legend


def _by_size(axes: Axes, sweeps: list[Sweep], key: str, scale: float) -> Legend:
    legend: Legend = {}
    for index, sweep in enumerate(sweeps):
        spreads = [point.spread(key) for point in sweep.points]
        cells = list(map(sizes.cells, sweep.points))
        legend[sweep.label] = _line(axes, index, cells, sweep.points, spreads, scale)
    cells_axis(axes, map(sizes.cells, _points(sweeps)))
    return legend


def _ideal(axes: Axes, curves: list[Curve], value: Callable[[Point, float], float]) -> Legend:
    """`value` gets the baseline, and how many times its ranks a job has."""
    legend: Legend = {}
    for curve in curves:
        if base := curve.baseline:
            ends = [curve.points[0].ranks, curve.points[-1].ranks]
            (legend["ideal"],) = axes.plot(
                ends, [value(base, n / base.ranks) for n in ends], **IDEAL
            )
    return legend


def _time(curves: list[Curve], axes: Axes) -> Legend:
    weak, (unit, scale) = curves[0].scaling == "weak", _step_unit(curves)
    legend = _by_ranks(axes, curves, "seconds_per_step", scale)
    legend |= _ideal(
        axes,
        curves,
        lambda base, times: scale * base.median("seconds_per_step") / (1 if weak else times),
    )
    (from_zero if weak else log_y)(axes)
    axes.set_title(f"{curves[0].scaling.capitalize()} scaling: time per step ({unit})")
    return legend


def _against(curves: list[Curve]) -> str:
    bases = {curve.baseline.ranks for curve in curves if curve.baseline}
    return "the baseline" if len(bases) != 1 else plural(min(bases), "rank")


def _speedup(curves: list[Curve], axes: Axes) -> Legend:
    legend = _by_ranks(axes, curves, Curve.speedup, 1)
    legend |= _ideal(axes, curves, lambda _, times: times)
    if any(curve.baseline for curve in curves):
        log_y(axes)
    what = "Scaled speed-up" if curves[0].scaling == "weak" else "Speed-up"
    axes.set_title(f"{what} over {_against(curves)}")
    return legend


def _of_ideal(curves: list[Curve], value: Value, axes: Axes) -> Legend:
    legend = _by_ranks(axes, curves, value, 100) | {"ideal": axes.axhline(100, **IDEAL)}
    from_zero(axes)
    confine(axes, "y", 0, 100 * MOST_EFFICIENCY)
    return legend


def _efficiency(curves: list[Curve], least: float, axes: Axes) -> Legend:
    axes.set_title("Efficiency (%)")
    legend = _of_ideal(curves, Curve.efficiency, axes)
    return legend | {f"{100 * least:g}% efficient": axes.axhline(100 * least, **MARK)}


def _rate_kept(curves: list[Curve], axes: Axes) -> Legend:
    axes.set_title(f"The GPU's rate, against {_against(curves)} (%)")
    return _of_ideal(curves, Curve.speedup, axes)


def scaling_panels(curves: list[Curve], least_efficiency: float) -> dict[str, Panel]:
    draws = {
        "time": partial(_time, curves),
        "speedup": partial(_speedup, curves),
        "efficiency": partial(_efficiency, curves, least_efficiency),
    }
    if all(curve.on_one_gpu for curve in curves):
        draws["speedup"] = partial(_rate_kept, curves)
    return {name: Panel(name, draw, _conditions(curves)) for name, draw in draws.items()}


def _compute_share(sweeps: list[Sweep], axes: Axes) -> Legend:
    legend = _by_size(axes, sweeps, sizes.COMPUTE_SHARE, 100)
    axes.set_ylim(0, 105)
    axes.set_title("Computing's share of the step (%)")
    return legend | {f"{sizes.ENOUGH:.0%} of the step": axes.axhline(100 * sizes.ENOUGH, **MARK)}


def _step_by_size(sweeps: list[Sweep], axes: Axes) -> Legend:
    unit, scale = _step_unit(sweeps)
    legend = _by_size(axes, sweeps, "seconds_per_step", scale)
    log_y(axes)
    axes.set_title(f"Time per step ({unit})")
    return legend


def _rate_by_size(sweeps: list[Sweep], axes: Axes) -> Legend:
    legend = _by_size(axes, sweeps, "gcells_per_rank", 1)
    from_zero(axes)
    axes.set_title("GCell/s per rank")
    return legend


def size_panels(sweeps: list[Sweep]) -> dict[str, Panel]:
    draws = {"share": _compute_share} if any(sweep.measured for sweep in sweeps) else {}
    draws |= {"rate": _rate_by_size, "time": _step_by_size}
    return {n: Panel(n, partial(draw, sweeps), _conditions(sweeps)) for n, draw in draws.items()}


def exposed_panels(curves: list[Curve]) -> list[Panel]:
    what = "exchange and reductions" if any(c.reduces for c in curves) else "exchange time"
    times = [abs(point.median("exposed_seconds")) for point in _points(curves)]
    unit, scale = time_unit(float(np.nan_to_num(times).max()))
    step = max(point.median("seconds_per_step") for point in _points(curves))

    def draw(key: str, scale: float, whole: float, title: str, axes: Axes) -> Legend:
        legend = _by_ranks(axes, curves, key, scale)
        axes.axhline(0, color=style.GREY, linewidth=1, zorder=1)
        confine(axes, "y", LEAST_EXPOSED * scale * whole, 1.05 * scale * whole)
        axes.set_title(f"Exposed {what} {title}")
        return legend

    draws = {
        "time": partial(draw, "exposed_seconds", scale, step, f"per step ({unit})"),
        "share": partial(draw, "exposed_share", 100, 1, "(% of the step)"),
    }
    return [Panel(name, draw, _conditions(curves), 3.0) for name, draw in draws.items()]


def tails_and_energy_panels(curves: list[Curve]) -> list[Panel]:
    """One for each that was measured."""

    def draw(key: str, title: str, scale: float, axes: Axes) -> Legend:
        legend = _by_ranks(axes, curves, key, scale)
        from_zero(axes)
        axes.set_title(title)
        return legend

    return [
        Panel(name, partial(draw, key, title, scale), _conditions(curves), 3.0)
        for key, (name, title, scale) in TAILS_AND_ENERGY.items()
        if any(point.median(key) > 0 for point in _points(curves))
    ]


def phase_panels(curves: list[Curve]) -> list[Panel]:
    """Lines and not stacked bars: the phases overlap, so they do not add up to the step."""
    unit, scale = _step_unit(curves)

    def draw(curve: Curve, axes: Axes) -> Legend:
        ranks = [point.ranks for point in curve.points]
        steps = [scale * point.median("seconds_per_step") for point in curve.points]
        legend: Legend = {"whole step": axes.plot(ranks, steps, "k--", marker="_", zorder=3)[0]}
        for name, label in PHASES.items():
            times = scale * np.array([point.phase(name, np.mean) for point in curve.points])
            if (times > 0).any():
                times[~(times > 0)] = np.nan
                colour = style.PHASE_COLOURS[name]
                (legend[label],) = axes.plot(ranks, times, "o-", markersize=4, color=colour)
        ranks_axis(axes, ranks)
        nodes_axis(axes, [curve])
        log_y(axes)
        axes.set_ylabel(f"{unit} per step")
        axes.set_title(textwrap.fill(f"Phases: {shortened(curve.label, 60)}", 34))
        return legend

    return [
        Panel(str(number), partial(draw, curve), _caution(curve.runs, " in some runs"), 3.1)
        for number, curve in enumerate(curves[:MOST_PHASE_PANELS], 1)
    ]


def _ranks(largest: Measurement, runs: Sequence[Measurement], axes: Axes) -> Legend:
    size = 3 if largest.ranks > 256 else 9
    (dots,) = axes.plot(largest.slowness, ".", color=style.BLUE, ms=size)
    legend: Legend = {f"a run on {plural(largest.ranks, 'rank')}": dots}
    for run in runs:
        if slow := run.named_ranks(SLOW_RANKS):
            (dots,) = axes.plot(slow, run.slowness[slow], ".", color=style.RED, ms=9)
            legend["found slow in any run"] = dots
    from_zero(axes)
    style.whole_ticks(axes.xaxis)
    axes.set_xlabel("rank")
    axes.set_title("Compute time over the usual time")
    return legend


def _suspects(suspects: Sequence[Suspect], axes: Axes) -> Legend:
    rows = range(len(suspects))
    colours = [style.RED if s.code == SLOW_RANKS else style.ORANGE for s in suspects]
    bars = axes.barh(rows, [suspect.runs for suspect in suspects], 0.6, color=colours)
    axes.set_yticks(rows, [shortened(suspect.host, 24) for suspect in suspects])
    axes.set_ylim(max(len(suspects), 4) - 0.5, -0.5)
    style.whole_ticks(axes.xaxis)
    axes.grid(visible=False, axis="y")
    axes.set_xlabel("runs that name the host")
    axes.set_title("Hosts found slow")
    return {suspect.code: bar for suspect, bar in zip(suspects, bars, strict=True)}


def rank_panels(run: Measurement, runs: list[Measurement], suspects: list[Suspect]) -> list[Panel]:
    """The ranks of `run`, with those that any of `runs` found slow, and the hosts named."""
    caution = _caution(runs, " in some runs")
    panels = [Panel("compute", partial(_ranks, run, runs), caution, 2.6)]
    if suspects:
        height = max(2.6, 0.7 + 0.22 * len(suspects))
        panels.append(Panel("hosts", partial(_suspects, suspects), caution, height))
    return panels
