"""Whether a point's change in time is more than its noise.

The test is Student's, one-sided, on the logarithms of the repeats' times. Other work on a machine
only ever adds time, and one disturbed run would widen that test enough to hide any change. So it
is also made on the median step, which stalls do not move, and without each side's slowest run.
These tests share the point's chance of a false alarm.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from halotools.study.curves import Spread
from halotools.study.measurement import Measurement

FALSE_ALARMS = 0.02  # of whole comparisons between equals, whatever their number of points
ENOUGH_REPEATS = 3  # on each side, to measure the noise
ASSUMED_SCATTER = 0.015  # between runs, at the least, where there are too few repeats
SPANS = 32  # of the timed loop, whose median is the median step
PARTS = 5  # of the timed loop, whose scatter stands in for repeats
MEAN, MEDIAN = "mean step", "median step"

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

    def noise(self, chance: float) -> float:
        """The ratio that equal machines exceed with at most this chance."""
        return math.exp(
            min(
                critical_t(chance / len(self.tests) / test.tries, test.freedom) * test.error
                + abs(test.shift - math.log(self.ratio))  # the ratio is of medians, not of means
                for test in self.tests
            )
        )


def _means(values: Reals, count: int) -> Reals:
    """Of up to `count` spans, each of an even number of samples where there are two.

    Neighbours on a slow network take turns at being early.
    """
    width = min(len(values), 2 * math.ceil(len(values) / count / 2))
    return np.asarray(values[: len(values) // width * width].reshape(-1, width).mean(axis=1))


def _drift(parts: Sequence[float]) -> float:
    return float(np.log(parts).std(ddof=1)) / math.sqrt(len(parts)) if len(parts) > 1 else 0.0


def _figures(run: Measurement) -> dict[str, tuple[float, float]]:
    """Each with its drift."""
    steps, mean = run.step_seconds[run.step_seconds > 0], run.figure("seconds_per_step")
    if not steps.size:
        return {MEAN: (mean, 0.0)}
    spans = _means(steps, SPANS)
    parts = np.array_split(spans, min(PARTS, len(spans)))
    return {
        MEAN: (mean, _drift([part.mean() for part in parts])),
        MEDIAN: (float(np.median(spans)), _drift([float(np.median(part)) for part in parts])),
    }


def changes(before: list[Measurement], after: list[Measurement]) -> list[Change]:
    """Of the mean step, and then of the median step if all runs have one."""
    runs, found = [_figures(run) for run in before + after], []
    for figure in (MEAN, MEDIAN):
        if all(figure in run for run in runs):
            times, drifts = zip(*(run[figure] for run in runs), strict=True)
            drift = math.sqrt(np.mean(np.square(drifts)))
            found.append(Change.of(figure, times[: len(before)], times[len(before) :], drift))
    return found


def chance_per_figure(points: list[list[Change]]) -> float:
    """Benjamini and Hochberg's rule: strict for one slow point among many, mild where many are."""
    slow = len(points)
    while True:
        chance = FALSE_ALARMS / len((MEAN, MEDIAN)) * max(slow, 1) / max(len(points), 1)
        found = sum(any(c.ratio > c.noise(chance) for c in point) for point in points)
        if found >= slow:
            return chance
        slow = found
