"""A study over sizes: the smallest box that still mostly computes, and what bounds a smaller."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from halotools.groups import grouped
from halotools.study.curves import Curve, Point
from halotools.text import listing
from halotools.units import format_percent, format_seconds, plural

COMPUTE_SHARE = "compute_share"
ENOUGH = 0.8  # of the step
LATENCY, BANDWIDTH, LAUNCHES, REDUCTIONS = "latency", "bandwidth", "launches", "reductions"
EXCHANGE = "the exchange"  # where the sizes are too alike to take it apart
EXCHANGE_LAUNCHES = 3  # to pack, to move and to unpack
DISTINCT_BYTES = 2  # messages must differ by this factor to show what a byte costs
LEAST_EXPLAINED = 1 / 3  # of the time beside the computing, for a bound to be named


def cells(point: Point) -> float:
    """Of the mean rank."""
    return math.prod(point.runs[0].grid) / point.ranks


def box(point: Point) -> str:
    sides = (f"{round(side, 1):.10g}" for side in point.runs[0].cells_per_rank)
    return "\N{MULTIPLICATION SIGN}".join(sides)


def share(point: Point) -> float:
    return point.median(COMPUTE_SHARE)


def share_text(point: Point) -> str:
    """A share that falls short is never rounded up to the mark."""
    value = share(point)
    return format_percent(min(value, ENOUGH - 0.01) if value < ENOUGH else value)


def _best(point: Point, key: str) -> float:
    """At its best: the timings of the parts are short, and easily disturbed."""
    return float(np.nan_to_num(point.spread(key).low))


@dataclass
class Sweep:
    """One curve's sizes on one rank count, from the smallest box."""

    curve: str
    ranks: int
    points: list[Point]

    @property
    def label(self) -> str:
        return f"{self.curve}, {plural(self.ranks, 'rank')}"

    @property
    def sends(self) -> bool:
        return any(run.sends for point in self.points for run in point.runs)

    @cached_property
    def measured(self) -> list[Point]:
        return [point for point in self.points if not math.isnan(share(point))]

    @cached_property
    def enough(self) -> list[Point]:
        """The largest boxes, down to the answer: a smaller one that does as well is no safe one."""
        return list(takewhile(lambda point: share(point) >= ENOUGH, reversed(self.measured)))[::-1]

    @property
    def short(self) -> Point | None:
        """The largest box that falls short."""
        return next((point for point in reversed(self.measured) if share(point) < ENOUGH), None)

    @property
    def strays(self) -> list[Point]:
        """Those that compute enough although a larger box does not."""
        return [p for p in self.measured if share(p) >= ENOUGH and p not in self.enough]

    def _byte_seconds(self, point: Point) -> float:
        """Of its exchange, by the slope to the nearest size whose messages differ enough."""
        own = _best(point, "message_bytes")
        sizes = [(_best(other, "message_bytes"), other) for other in self.measured]
        larger = [each for each in sizes if each[0] >= DISTINCT_BYTES * own]
        smaller = [each for each in sizes if each[0] <= own / DISTINCT_BYTES]
        if not own or not larger + smaller:
            return math.nan
        sent, other = larger[0] if larger else smaller[-1]
        near, far = (_best(each, "exchange_seconds") for each in (point, other))
        return float(np.clip(own * (far - near) / (sent - own), 0, near))

    def _exchange_bound(self, point: Point) -> str:
        by_bytes = self._byte_seconds(point)
        if math.isnan(by_bytes):
            return EXCHANGE if point.runs[0].sends else ""
        fixed = _best(point, "exchange_seconds") - by_bytes
        if by_bytes > fixed:
            return BANDWIDTH
        config = point.runs[0].config
        launches = EXCHANGE_LAUNCHES * _best(point, "launch_seconds") / config["fuse"]
        return (
            LAUNCHES if 2 * launches > fixed and config.get("schedule") != "resident" else LATENCY
        )

    def bound(self, point: Point) -> str:
        """What takes most of the rest of the step. Empty if that is short, or if nothing does."""
        if not share(point) < ENOUGH:
            return ""
        rest = (1 - share(point)) * point.median("seconds_per_step")
        reductions, exchange = (_best(point, f"{p}_seconds") for p in ("reduction", "exchange"))
        if reductions + exchange < LEAST_EXPLAINED * rest:
            return ""
        # Computing may hide the exchange, but not a reduction that the step waits for.
        if not point.runs[0].pattern.reductions_overlap:
            exchange = min(exchange, rest - reductions)
        return REDUCTIONS if reductions > exchange else self._exchange_bound(point)

    @property
    def bounds(self) -> dict[str, Point]:
        """Each with the largest box that it bounds, from the largest down."""
        found = grouped((self.bound(point), point) for point in reversed(self.measured))
        return {bound: points[0] for bound, points in found.items() if bound}


def sweeps(curves: list[Curve]) -> list[Sweep]:
    """The largest jobs first."""
    found = grouped(((c.family, p.ranks), p) for c in curves if c.family for p in c.points)
    every = (Sweep(*key, sorted(points, key=cells)) for key, points in found.items())
    return sorted(every, key=lambda sweep: -sweep.ranks)


def _shortfall(sweep: Sweep, point: Point) -> str:
    bound, step = sweep.bound(point), format_seconds(point.median("seconds_per_step"))
    why = f"bound by {bound}" if bound else "and no part that was timed alone explains the rest"
    return f"{share_text(point)} of a step of {step}, {why}"


def _finding(sweep: Sweep) -> str:
    mark, short = f"{ENOUGH:.0%} of the step", sweep.short
    if short is None:
        least = sweep.enough[0]
        advice = ": add smaller sizes" * sweep.sends
        return (
            f"computing is at least {mark} at every size, and {share_text(least)} at the smallest, "
            f"{box(least)} cells a rank. The limit was not found{advice}."
        )
    if not sweep.enough:
        return (
            f"computing is under {mark} even at the largest box, {box(short)} cells a rank: "
            f"{_shortfall(sweep, short)}. The limit was not found: add larger sizes."
        )
    least = sweep.enough[0]
    return (
        f"the smallest box at which computing is still {mark} is {box(least)} cells a rank "
        f"({share_text(least)}). At {box(short)} it is {_shortfall(sweep, short)}."
    )


def doubts(sweep: Sweep) -> list[str]:
    """Why the answer may not hold."""
    unsure = [
        point
        for point in filter(None, [sweep.short, *sweep.enough[:1]])
        if (each := point.spread(COMPUTE_SHARE)).low < ENOUGH <= each.high
    ]
    cases = {
        f"The share is not monotonic: it also reaches {ENOUGH:.0%} at": sweep.strays,
        f"The repeats fall on both sides of {ENOUGH:.0%} at": unsure,
        "There is no usable timing of the computing at": [
            point for point in sweep.points if point not in sweep.measured
        ],
    }
    return [f"{text} {listing(map(box, points))}." for text, points in cases.items() if points]


def why_no_answer(sweep: Sweep) -> str:
    if any(point.median("compute_seconds") > 0 for point in sweep.points):
        return "the timings contradict each other"
    off = any(point.runs[0].config.get("analyze") == "off" for point in sweep.points)
    return f"{'with analyze=off, ' * off}the runs did not time the computing alone"


def answer(sweep: Sweep) -> str:
    if not sweep.measured:
        return f"{sweep.label}: no smallest box can be given: {why_no_answer(sweep)}."
    further = (
        f"At {box(point)}, the bound is {bound}."
        for bound, point in sweep.bounds.items()
        if point is not sweep.short
    )
    silent = ["These runs send no message; add ranks, or loopback=on."] * (not sweep.sends)
    return " ".join([f"{sweep.label}: {_finding(sweep)}", *further, *doubts(sweep), *silent])
