"""The figures of a comparison."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from halotools import style
from halotools.study.axes import MARKERS, confine
from halotools.study.compare import verdicts
from halotools.study.compare.verdicts import Comparison
from halotools.study.curves import Point
from halotools.study.panels import legend_below, shortened

VERDICT_COLOURS = {
    verdicts.WRONG: style.WINE,
    verdicts.SLOWER: style.RED,
    verdicts.INCONCLUSIVE: style.ORANGE,
    verdicts.SAME: style.BLUE,
    verdicts.FASTER: style.GREEN,
}
BAND = "#dddddd"
MOST_CHANGE = 100  # in percent: where the axes end, unless the threshold needs more
MOST_POINTS, MOST_LINES, MOST_LABELS = 40, 6, 16  # a seventh line would be grey like the rest


def _limit(threshold: float) -> float:
    return max(MOST_CHANGE, 150 * threshold)


def changes_figure(comparison: Comparison) -> Figure:
    """Of many points, the gravest."""
    ranked = sorted(comparison.compared, key=lambda o: verdicts.GRAVEST_FIRST.index(o.verdict))
    shown = [outcome for outcome in comparison.compared if outcome in ranked[:MOST_POINTS]]
    figure = style.new_figure(10.5, 1.3 + 0.27 * len(shown))
    axes = figure.subplots()
    threshold, limit = 100 * comparison.threshold, _limit(comparison.threshold)
    reach, dots = [0.0, 1.5 * threshold], {}
    for row, outcome in enumerate(shown):
        change, colour = outcome.changes[0], VERDICT_COLOURS.get(outcome.verdict, style.GREY)
        ends = np.array([change.after.low, change.after.median, change.after.high])
        low, middle, high = 100 * (ends / change.before.median - 1)
        band = 100 * (np.array([1 / outcome.noise, outcome.noise]) - 1)
        axes.barh(row, band[1] - band[0], 0.7, left=band[0], color=BAND)
        axes.hlines(row, low, high, color=colour)
        (dots[outcome.verdict],) = axes.plot(middle, row, "o", color=colour)
        reach += [min(low, limit), min(high, limit)]
    margin = 0.08 * (max(reach) - min(reach)) + threshold / 2 + 1
    axes.set(xlim=(min(reach) - margin, max(reach) + margin), ylim=(len(shown) - 0.5, -0.5))
    confine(axes, "x", -math.inf, limit)
    axes.axvline(0, color=style.GREY, linewidth=1)
    line = axes.axvline(threshold, color="black", linewidth=1, linestyle="--")
    axes.set_yticks(range(len(shown)), [shortened(o.new.name, 50) for o in shown])
    axes.grid(visible=False, axis="y")
    axes.set_title("Time per step against the baseline (%)")
    handles = [*dots.values(), line, Patch(color=BAND)]
    emulated = any(run.summary.get("emulated") for run in comparison.new.collection.runs)
    legend_below(
        figure, handles, [*dots, "threshold", "noise"], "Caution: emulated link" * emulated
    )
    return figure


def trend(comparisons: list[Comparison]) -> dict[str, list[float]]:
    """Each baseline point's time in every study, over its own; NaN where it was not compared."""
    lines: dict[str, list[float]] = {}
    for index, comparison in enumerate(comparisons, 1):
        for old, new in ((outcome.old, outcome.new) for outcome in comparison.compared):
            was, now = (Point(e.ranks, e.runs).median("seconds_per_step") for e in (old, new))
            lines.setdefault(old.name, [1.0] + [math.nan] * len(comparisons))[index] = now / was
    return lines


def trend_figure(lines: dict[str, list[float]], names: list[str], threshold: float) -> Figure:
    """The points that rose highest get a colour, and lead the legend."""
    figure = style.new_figure(10.5, 3.8)
    axes = figure.subplots()
    handles: dict[str, Line2D] = {}
    for place, name in enumerate(sorted(lines, key=lambda name: -np.nanmax(lines[name]))):
        change = 100 * (np.array(lines[name]) - 1)
        if place < MOST_LINES:
            marker, layer = MARKERS[place % len(MARKERS)], 3 + MOST_LINES - place
            (handles[name],) = axes.plot(change, marker=marker, markersize=5, zorder=layer)
        else:
            axes.plot(change, ".-", color="#bbbbbb", linewidth=1)
    handles["threshold"] = axes.axhline(100 * threshold, color="black", linewidth=1, ls="--")
    confine(axes, "y", -math.inf, _limit(threshold))
    ticks = range(len(names))[:: -math.ceil(len(names) / MOST_LABELS)]
    axes.set_xticks(ticks, [shortened(names[i], 24) for i in ticks], rotation=20, ha="right")
    axes.set_title("Mean step against the baseline (%), study by study")
    legend_below(figure, list(handles.values()), list(handles), "")
    return figure
