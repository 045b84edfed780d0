"""A curve in a few sentences."""

import math
from itertools import pairwise

import numpy as np

from halotools.study.cautions import rank_counts
from halotools.study.curves import Curve, Point
from halotools.units import format_percent, format_seconds, plural

NEARLY_IDEAL = 0.95  # no cause is sought above this
BEYOND_IDEAL = 1.1  # above this, the baseline is in doubt


def share_of_ideal(curve: Curve) -> float:
    """At the largest job. On one GPU, the ideal is to lose nothing by splitting the work."""
    return (curve.speedup if curve.on_one_gpu else curve.efficiency)(curve.points[-1]).median


def loss(curve: Curve, base: Point, last: Point) -> tuple[float, float]:
    """The seconds lost against ideal scaling, and the share of them that is slower compute."""
    ideal = base.ranks / last.ranks if curve.scaling == "strong" else 1.0
    if curve.on_one_gpu:
        ideal *= last.ranks / base.ranks
    lost, compute = (
        last.median(key) - ideal * base.median(key)
        for key in ("seconds_per_step", "compute_seconds")
    )
    return lost, float(np.clip(compute / lost, 0, 1))


def _reductions(last: Point, exposed: float) -> str:
    """They are timed apart from the step, and so may seem to outlast what they are a part of."""
    seconds = last.median("reduction_seconds")
    if seconds <= exposed:
        return f" The reductions alone take {format_seconds(seconds)}."
    if exposed > 0 and seconds <= last.median("seconds_per_step"):
        return " The reductions alone could account for that communication."
    return ""


def _cause(curve: Curve, base: Point, last: Point) -> str:
    lost, share = loss(curve, base, last)
    if math.isnan(share):
        return "With analyze=off, the runs do not say why."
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
    return text + _reductions(last, (1 - share) * lost)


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


def bend(curve: Curve, base: Point, least: float) -> tuple[Point, Point] | None:
    """The largest job that keeps this efficiency, and the first that does not."""
    for kept, point in pairwise(curve.points):
        if point.ranks > base.ranks and curve.efficiency(point).median < least:
            return kept, point
    return None


def _bend_text(curve: Curve, base: Point, least: float) -> str:
    share = f"{100 * least:g}%"
    if found := bend(curve, base, least):
        kept, point = found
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
    share = share_of_ideal(curve)
    if share > BEYOND_IDEAL and base.noisy:
        text += f". The repeats at {rank_counts(base.runs)} are too noisy to hold it against."
    elif curve.on_one_gpu:
        text += (
            f" on one shared GPU, which keeps {format_percent(share)} of its rate with "
            f"{rank_counts(base.runs)}."
        )
    else:
        text += f", {format_percent(share)} efficient against {rank_counts(base.runs)}."
        text += _bend_text(curve, base, least_efficiency)
    if share < NEARLY_IDEAL:
        text += f" {_cause(curve, base, last)}"
    return text + _solve_text(base, last)
