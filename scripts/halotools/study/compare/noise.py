"""Whether a point's change in time is more than its noise.

The test is Student's, one-sided, on the logarithms of the repeats' times. With a few repeats it is
blunt, so it is made in several ways, which share the point's chance of a false alarm:

- on the mean step, and on the quiet step, which stalls and other work do not move;
- with all runs, and without each side's slowest, since one disturbed run could hide any change;
- with the point's own scatter, and with that of the whole study, which is better known;
- with the baseline's scatter alone, since a fault often makes the new runs erratic as well as slow.

Whatever the scatter, a wide gap between all old runs and all new ones is not noise.
"""

import math
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from halotools.study.curves import Spread, median
from halotools.study.measurement import Measurement

FALSE_ALARMS = 0.02  # of whole comparisons between equals, whatever their number of points
ENOUGH_REPEATS = 3  # on each side, to measure the noise
ASSUMED_SCATTER = 0.015  # between runs, at the least, where there are too few repeats
FASTEST_SHARE = 0.3  # a test on the fastest run errs about this often, for each error on the mean
SPANS = 32  # into which the timed loop is cut
QUIET_SHARE = 0.1  # of those spans are faster than the quiet step
PARTS = 5  # of the timed loop, whose scatter stands in for repeats
MEAN, QUIET = "mean step", "quiet step"

Reals = NDArray[np.float64]


def few_repeats(old: Sized, new: Sized) -> bool:
    return min(len(old), len(new)) < ENOUGH_REPEATS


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
    variance: float  # of one run's logarithm
    weight: float  # the shift's variance over that
    freedom: int
    tries: float = 1  # a test on chosen runs counts as this many
    share: float = 1  # its false alarms, over those of a plain test
    assumed: bool = False  # there were too few repeats to measure the variance

    @staticmethod
    def of(before: Reals, after: Reals, tries: float = 1) -> "Test":
        freedom = len(before) + len(after) - 2
        variance = (len(before) * before.var() + len(after) * after.var()) / max(freedom, 1)
        weight = 1 / len(before) + 1 / len(after)
        return Test(after.mean() - before.mean(), variance, weight, freedom, tries)

    def margin(self, chance: float) -> float:
        error = math.sqrt(self.variance * self.weight)
        return error * critical_t(chance / self.tries, self.freedom)


@dataclass(frozen=True)
class Change:
    """Of one figure at one point."""

    figure: str
    before: Spread
    after: Spread
    tests: list[Test]
    wide_gap: float  # the fastest new run over the slowest old one
    disturbance: float = 1.0  # the ratio that other work on the machine may account for

    @staticmethod
    def of(figure: str, before: Sequence[float], after: Sequence[float], drift: float) -> "Change":
        """`drift` is the relative error that a single run shows by itself."""
        old, new = np.log(np.sort(before)), np.log(np.sort(after))
        test = Test.of(old, new)
        if few_repeats(old, new):
            variance = max(test.variance, ASSUMED_SCATTER**2 + drift**2)
            freedom = max(test.freedom, 2 * ENOUGH_REPEATS - 2)
            tests = [replace(test, variance=variance, freedom=freedom, assumed=True)]
        else:
            # Of n runs, any n - 1 may lie close by chance, and half the time those are the fastest.
            tests = [test, Test.of(old[:-1], new[:-1], tries=len(old) * len(new) / 4)]
            # Only the fastest new run counts here, so that disturbed ones cannot raise an alarm.
            shift, variance = new[0] - old.mean(), old.var(ddof=1)
            tests.append(Test(shift, variance, test.weight, len(old) - 1, share=FASTEST_SHARE))
        wide_gap = 1 + 2 / min(len(old), len(new))  # threefold for single runs, 1.67 for three
        return Change(figure, Spread.of(before), Spread.of(after), tests, wide_gap)

    @property
    def ratio(self) -> float:
        return self.after.median / self.before.median

    @property
    def lost_seconds(self) -> float:
        return self.after.median / self.disturbance - self.before.median

    def noise(self, chance: float) -> float:
        """The ratio that equal machines exceed with at most this chance."""
        each = chance / sum(test.share for test in self.tests)
        tested = min(
            test.margin(each)
            + abs(test.shift - math.log(self.ratio))  # the ratio is of medians, not of means
            for test in self.tests
        )
        gap = self.after.low / self.before.high
        return self.disturbance * min(math.exp(tested), self.ratio * self.wide_gap / gap)


def _spans(values: Reals) -> Reals:
    """Means over an even number of samples: neighbours on a slow link take turns at being early."""
    width = min(len(values), 2 * math.ceil(len(values) / SPANS / 2))
    return np.asarray(values[: len(values) // width * width].reshape(-1, width).mean(axis=1))


def _quiet(spans: Reals) -> float:
    return float(np.quantile(spans, QUIET_SHARE))


def _fastest(steps: Reals) -> float:
    return float(steps.min())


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
    if not all(run.loop_seconds.size and (run.loop_seconds > 0).all() for run in before + after):
        return [Change.of(MEAN, means[0], means[1], 0.0)]
    # Where other work took the cores, only single steps may have gone undisturbed.
    busy = any(run.found("other_work") for run in before + after)
    cut, quiet = (np.asarray, _fastest) if busy else (_spans, _quiet)
    old, new = ([cut(run.loop_seconds) for run in side] for side in (before, after))
    mean = Change.of(MEAN, means[0], means[1], _drift(old + new, np.mean))
    if any(run.found("other_work") for run in after):
        was, now = (median(spans.mean() / quiet(spans) for spans in side) for side in (old, new))
        mean = replace(mean, disturbance=max(now / was, 1.0))
    drift = _drift(old + new, quiet)
    return [mean, Change.of(QUIET, list(map(quiet, old)), list(map(quiet, new)), drift)]


def pooled(points: list[list[Change]]) -> list[list[Change]]:
    """Adds the test that takes the whole study's scatter, or the point's own if that is larger."""

    def with_pool(change: Change) -> Change:
        pool = [c.tests[0] for point in points for c in point if c.figure == change.figure]
        pool = [test for test in pool if not test.assumed]
        own, total = change.tests[0], sum(test.variance for test in pool)
        if len(pool) < 2 or not total:
            return change
        # Satterthwaite's count, which gains nothing where one point has most of the scatter.
        freedom = round(total**2 / sum(test.variance**2 / test.freedom for test in pool))
        test = replace(own, variance=max(own.variance, total / len(pool)), freedom=freedom)
        return replace(change, tests=[*change.tests, test])

    return [list(map(with_pool, point)) for point in points]


def chance_per_figure(points: list[list[Change]]) -> float:
    """Benjamini and Hochberg's rule: strict for one slow point among many, mild where many are."""
    slow = len(points)
    while True:
        chance = FALSE_ALARMS / len((MEAN, QUIET)) * max(slow, 1) / max(len(points), 1)
        found = sum(any(c.ratio > c.noise(chance) for c in point) for point in points)
        if found >= slow:
            return chance
        slow = found
