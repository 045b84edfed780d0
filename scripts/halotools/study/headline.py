"""A curve in a few sentences."""

import math
from itertools import pairwise

from halotools.study.cautions import rank_counts
from halotools.study.curves import Curve, Point
from halotools.units import format_percent, format_seconds, plural

NEARLY_IDEAL = 0.95  # no cause is sought above this


def _cause(curve: Curve, base: Point, last: Point) -> str:
    """Splits the time lost against ideal scaling into compute and exposed exchange."""
    ideal = base.ranks / last.ranks if curve.scaling == "strong" else 1.0
    if curve.on_one_gpu:
        ideal *= last.ranks / base.ranks
    lost, compute = (
        last.median(key) - ideal * base.median(key)
        for key in ("seconds_per_step", "compute_seconds")
    )
    if math.isnan(compute):
        return "With analyze=off, the runs do not say why."
    share = min(max(compute / lost, 0.0), 1.0)
    if any(run.contended for run in last.runs):
        why = "ranks share a processor"
    elif curve.scaling == "strong":
        why = "small boxes, shared memory bandwidth or a slow rank"
    else:
        why = "shared memory bandwidth or a slow rank"
    text = (
        f"Of the {format_seconds(lost)} lost per step, {format_percent(1 - share)} is exposed "
        f"{'communication' if curve.reduces else 'exchange'} and {format_percent(share)} slower "
        f"compute{f' ({why})' * (share >= 0.25)}."
    )
    if curve.reduces:
        text += f" The reductions alone take {format_seconds(last.median('reduction_seconds'))}."
    return text


def _solve_text(base: Point, last: Point) -> str:
    """A larger grid may take more iterations, which an efficiency per iteration does not show."""
    before, iterations = (point.median("iterations") for point in (base, last))
    base_seconds, seconds = (point.median("solve_seconds") for point in (base, last))
    if math.isnan(seconds):
        return ""
    took = f"{plural(round(iterations), 'iteration')} and {format_seconds(seconds)}"
    text = f" The solve takes {took}"
    if base_seconds > 0 and before != iterations:
        text += (
            f", against {before:,.0f} and {format_seconds(base_seconds)} at "
            f"{rank_counts(base.runs)}; efficiency is per iteration, and leaves that change out"
        )
    return f"{text}."


def _job(point: Point) -> str:
    nodes = len(point.runs[0].hosts)
    return rank_counts(point.runs) + f" on {nodes:,} nodes" * (nodes > 1)


def _bend(curve: Curve, base: Point, least: float) -> str:
    share = f"{100 * least:g}%"
    for kept, point in pairwise(curve.points):
        if point.ranks > base.ranks and curve.efficiency(point).median < least:
            return (
                f" It first falls below {share} at {rank_counts(point.runs)}, so the largest job "
                f"that keeps {share} is {_job(kept)}."
            )
    return f" Every job keeps {share}, up to the largest: {_job(curve.points[-1])}."


def verdict(curve: Curve, least_efficiency: float) -> str:
    """Where the curve ends, where it bends, and why."""
    base, last = curve.baseline, curve.points[-1]
    kind = "" if curve.scaling in curve.label else f"{curve.scaling}, "
    text = (
        f"{curve.label} ({kind}{curve.size}): "
        f"{format_seconds(last.median('seconds_per_step'))} a step at {rank_counts(last.runs)}"
    )
    if base is None or base is last:
        return f"{text}.{_solve_text(last, last)}"
    if curve.on_one_gpu:  # the ideal is to lose nothing by splitting the work
        share = curve.speedup(last).median
        text += (
            f" on one shared GPU, which keeps {format_percent(share)} of its rate with "
            f"{rank_counts(base.runs)}."
        )
    else:
        share = curve.efficiency(last).median
        text += f", {format_percent(share)} efficient against {rank_counts(base.runs)}."
        text += _bend(curve, base, least_efficiency)
    if share < NEARLY_IDEAL:
        text += f" {_cause(curve, base, last)}"
    return text + _solve_text(base, last)
