"""The charts of one run's timings. They stay readable at thousands of ranks."""

import functools
from statistics import median_low

import numpy as np
from matplotlib.figure import Figure

from halotools import style
from halotools.hdf5 import Table
from halotools.reader import Run
from halotools.units import format_seconds, time_unit

MOST_BARS = 64
PARTS = {
    "compute_seconds": ("compute alone", style.BLUE),
    "exchange_seconds": ("exchange alone", style.GREEN),
    "reduction_seconds": ("reductions alone", style.WINE),
    "serial_seconds": ("one after the other", "#bbbbbb"),
    "seconds_per_step": ("the step", "#222222"),
}


def draw_parts(run: Run) -> Figure:
    keys = [key for key in PARTS if run.summary.get(key) is not None]
    seconds = np.array([run.summary[key] for key in keys])
    labels, colours = zip(*map(PARTS.__getitem__, keys), strict=True)
    unit, scale = time_unit(seconds.max())
    figure = style.new_figure(10, 0.7 + 0.3 * len(keys))
    axes = figure.subplots()
    bars = axes.barh(labels, scale * seconds, 0.65, color=colours)
    axes.bar_label(bars, list(map(format_seconds, seconds)), padding=4)
    axes.set(xlabel=f"time per step ({unit})", xlim=(0, 1.1 * scale * seconds.max()))
    axes.invert_yaxis()
    axes.grid(visible=False, axis="y")
    return figure


def draw_levels(levels: Table) -> Figure:
    """On a logarithmic axis, where work that followed the cells would fall in a straight line."""
    figure = style.new_figure(10, 3)
    axes = figure.subplots()
    unit, scale = time_unit(float(levels["compute_seconds"][0]))
    numbers = levels["level"]
    for key in ("compute_seconds", "exchange_seconds"):
        label, colour = PARTS[key]
        seconds = np.where(levels[key] > 0, levels[key], np.nan)
        axes.plot(numbers, scale * seconds, marker="o", color=colour, label=label)
    style.log_axis(axes, "y")
    axes.set_ylim(axes.get_ylim())
    ideal = scale * levels["compute_seconds"][0] / 8.0**numbers
    axes.plot(numbers, ideal, "--", color=style.GREY, label="in proportion to the cells")
    axes.set(xlabel="level", ylabel=f"time per V-cycle ({unit})", xticks=numbers)
    style.legend_below(figure, *axes.get_legend_handles_labels(), columns=3)
    return figure


def draw_steps(run: Run) -> Figure:
    seconds = run.step_seconds
    typical, slowest = np.median(seconds, axis=0), seconds.max(axis=0)
    unit, scale = time_unit(float(np.median(typical)))
    steps = (run.summary.get("first_step") or 0) + run.steps_per_sample * np.arange(
        1, len(typical) + 1
    )
    steps = np.minimum(steps, run.summary["step"])
    figure = style.new_figure(10, 3)
    axes = figure.subplots()
    line = functools.partial(axes.plot, steps, marker="." if len(steps) <= 50 else "")
    if len(seconds) == 1:
        line(scale * typical, linewidth=1)
    else:
        line(scale * slowest, color=style.RED, linewidth=0.8, label="slowest rank")
        line(scale * typical, color=style.BLUE, linewidth=1.2, label="median rank")
        style.legend_below(figure, *axes.get_legend_handles_labels(), columns=2)
    highest = 1.08 * scale * np.nan_to_num(slowest).max()
    axes.set(xlabel="step", ylabel=f"time per step ({unit})", ylim=(0, highest or 1))
    style.whole_ticks(axes.xaxis)
    return figure


def draw_ranks(run: Run) -> Figure | None:
    """None if nothing was measured rank by rank."""
    compute = run.rank_timings["compute_seconds"]
    unit, scale = time_unit(float(np.nan_to_num(compute).max()))
    series = {
        f"compute alone ({unit} a step)": scale * compute,
        "copy bandwidth (GB/s)": run.rank_timings["copy_bandwidth_gbs"],
    }
    series = {label: values for label, values in series.items() if np.isfinite(values).any()}
    if not series:
        return None
    figure = style.new_figure(10, 3)
    panels = figure.subplots(1, len(series), squeeze=False)[0]
    slow = run.named_ranks("slow_ranks")
    for axes, (label, values) in zip(panels, series.items(), strict=True):
        if len(values) <= MOST_BARS:
            axes.bar(range(len(values)), values)
            axes.bar(slow, values[slow], color=style.RED)
        else:
            axes.plot(values, ".", markersize=3)
            axes.plot(slow, values[slow], "o", color=style.RED, markersize=5)
        usual = median_low(values[np.isfinite(values)].tolist())  # as haloapp's median
        axes.axhline(usual, color="#222222", linewidth=0.8, linestyle="--")
        axes.set(xlabel="rank", ylabel=label, ylim=(0, 1.08 * np.nanmax(values) or 1))
        style.whole_ticks(axes.xaxis)
        axes.grid(visible=False, axis="x")
    return figure
