"""Whether a point's change in time is more than its noise.

The test is Student's, one-sided, on the logarithms of the repeats' times. Other work on a machine
only ever adds time, and one disturbed run would widen that test enough to hide any change. So it
is also made on the quiet step, which disturbances do not move, and without each side's slowest run.
These tests share the point's chance of a false alarm.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from halotools.study.curves import Spread, median
from halotools.study.measurement import Measurement

FALSE_ALARMS = 0.02  # of whole comparisons between equals, whatever their number of points
ENOUGH_REPEATS = 3  # on each side, to measure the noise
ASSUMED_SCATTER = 0.015  # between runs, at the least, where there are too few repeats
SPANS = 32  # into which the timed loop is cut
QUIET_SHARE = 0.1  # of those spans are faster than the quiet step
PARTS = 5  # of the timed loop, whose scatter stands in for repeats
MEAN, QUIET = "mean step", "quiet step"

Reals = NDArray[np.float64]


@cache
def _student_tail(freedom: int) -> tuple[Reals, Reals]:
    """With t = sqrt(freedom) tan(angle), the density is a power of the angle's cosine."""
    angles = np.linspace(math.pi / 2, 0, 20_001)
    density = np.cos(angles) ** (freedom - 1)
    tail = np.append(0, np.cumsum(density[1:] + density[:-1]))
    return tail / tail[-1] / 2, angles


def critical_t(chance: float, freedom: int) -> float:
    """The value that Student's t exceeds with this chance. The tools do not depend on SciPy."""
    return math.sqrt(freedom) * math.tan(np.interp(chance, *_student_tail(freedom)))


@dataclass(frozen=True)
class Test:
    shift: float  # of the mean logarithm
    error: float  # of that shift
    freedom: int
    tries: float = 1  # a test on chosen runs counts as this many


def _test(before: Reals, after: Reals, least_scatter: float = 0.0, tries: float = 1) -> Test:
    freedom = len(before) + len(after) - 2
    squares = len(before) * before.var() + len(after) * after.var()
    scatter = max(math.sqrt(squares / max(freedom, 1)), least_scatter)
    if least_scatter:
        freedom = max(freedom, 2 * ENOUGH_REPEATS - 2)
    error = scatter * math.sqrt(1 / len(before) + 1 / len(after))
    return Test(float(after.mean() - before.mean()), error, freedom, tries)


@dataclass(frozen=True)
class Change:
    """Of one figure at one point."""

    figure: str
    before: Spread
    after: Spread
    tests: list[Test]
    disturbance: float = 1.0  # the ratio that other work on the machine may account for

    @staticmethod
    def of(figure: str, before: Sequence[float], after: Sequence[float], drift: float) -> "Change":
        """`drift` is the relative error that a single run shows by itself."""
        old, new = np.log(np.sort(before)), np.log(np.sort(after))
        if min(len(old), len(new)) < ENOUGH_REPEATS:
            tests = [_test(old, new, math.hypot(ASSUMED_SCATTER, drift))]
        else:
            # Of n runs, any n - 1 may lie close by chance, and half the time those are the fastest.
            tests = [_test(old, new), _test(old[:-1], new[:-1], tries=len(old) * len(new) / 4)]
        return Change(figure, Spread.of(before), Spread.of(after), tests)

    @property
    def ratio(self) -> float:
        return self.after.median / self.before.median

    @property
    def lost_seconds(self) -> float:
        return self.after.median / self.disturbance - self.before.median

    def noise(self, chance: float) -> float:
        """The ratio that equal machines exceed with at most this chance."""
        return self.disturbance * math.exp(
            min(
                critical_t(chance / len(self.tests) / test.tries, test.freedom) * test.error
                + abs(test.shift - math.log(self.ratio))  # the ratio is of medians, not of means
                for test in self.tests
            )
        )


def _spans(values: Reals) -> Reals:
    """Means over an even number of samples: neighbours on a slow link take turns at being early."""
    width = min(len(values), 2 * math.ceil(len(values) / SPANS / 2))
    return np.asarray(values[: len(values) // width * width].reshape(-1, width).mean(axis=1))


def _quiet(spans: Reals) -> float:
    return float(np.quantile(spans, QUIET_SHARE))


def _drift(runs: list[Reals], figure: Callable[[Reals], float]) -> float:
    """The relative error of one run's figure, by its scatter over the parts of the timed loop."""
    variances = [
        np.log(list(map(figure, parts))).var(ddof=1) / len(parts)
        for spans in runs
        if len(spans) > 1 and (parts := np.array_split(spans, min(PARTS, len(spans))))
    ]
    return math.sqrt(np.mean(variances)) if variances else 0.0


def changes(before: list[Measurement], after: list[Measurement]) -> list[Change]:
    """Of the mean step, and then of the quiet step if every run kept its steps' times."""
    means = [[run.figure("seconds_per_step") for run in side] for side in (before, after)]
    if not all(run.step_seconds.size and (run.step_seconds > 0).all() for run in before + after):
        return [Change.of(MEAN, means[0], means[1], 0.0)]
    old, new = ([_spans(run.step_seconds) for run in side] for side in (before, after))
    mean = Change.of(MEAN, means[0], means[1], _drift(old + new, np.mean))
    if any(run.found("other_work") for run in after):
        was, now = (median(spans.mean() / _quiet(spans) for spans in side) for side in (old, new))
        mean = replace(mean, disturbance=max(now / was, 1.0))
    drift = _drift(old + new, _quiet)
    return [mean, Change.of(QUIET, list(map(_quiet, old)), list(map(_quiet, new)), drift)]


def chance_per_figure(points: list[list[Change]]) -> float:
    """Benjamini and Hochberg's rule: strict for one slow point among many, mild where many are."""
    slow = len(points)
    while True:
        chance = FALSE_ALARMS / len((MEAN, QUIET)) * max(slow, 1) / max(len(points), 1)
        found = sum(any(c.ratio > c.noise(chance) for c in point) for point in points)
        if found >= slow:
            return chance
        slow = found
