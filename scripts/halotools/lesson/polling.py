"""Answers CUDA's queries, cudaEventElapsedTime and the MPI_Test calls, with no regard to real time.

Nothing promises that a query succeeds, so the answer is "not yet" until the program is in a loop
that only a "yes" can end: each turn compares the same values as the turn before. Once no rank can
do anything else, what would end first is granted.
"""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol, TypeVar

from halotools.lesson.findings import BlockedError, UnsupportedError
from halotools.lesson.record import Record

SAME_TURNS = 4  # before a query counts as a loop
MOST_TURNS = 32  # of a loop that counts its tries or reads the clock


class Awaited(Protocol):
    def lateness(self) -> int | None:
        """Lower for what ends sooner; None if it cannot end as things stand."""

    def describe(self) -> str: ...


Target = TypeVar("Target", bound=Awaited)


class SpinningError(BlockedError):
    pass


class Polls:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._refusals: dict[Awaited, list[int]] = defaultdict(list)  # the decisions at each
        self._granted: set[Awaited] = set()

    @property
    def under_way(self) -> bool:
        return bool(self._refusals)

    def in_turn(self, targets: Sequence[Target]) -> Sequence[Target]:
        """The last first, except in a lucky run, so that no program relies on the order."""
        return targets if self._record.trial.lucky else targets[::-1]

    def _spins_on(self, target: Awaited) -> bool:
        sums = [*self._refusals[target][-SAME_TURNS:], self._record.decisions]
        turns = {(later - earlier) % 2**64 for earlier, later in itertools.pairwise(sums)}
        return len(sums) > SAME_TURNS and len(turns) == 1

    def ended(self, targets: Sequence[Target]) -> Target | None:
        lucky = self._record.trial.lucky
        for target in self.in_turn(targets):
            if target in self._granted or (lucky and target.lateness() is not None):
                self.progressed()
                return target
        if all(self._spins_on(target) for target in targets):
            raise SpinningError(targets[0].describe())
        for target in targets:
            self._refusals[target].append(self._record.decisions)
        if all(len(self._refusals[target]) > MOST_TURNS for target in targets):
            raise UnsupportedError(
                "is in a loop that tests a count or reads the clock, so it may give up",
                "Nothing limits how long the work takes. Loop until the query succeeds, or wait.",
            )
        return None

    def progressed(self) -> None:
        """A loop that gets somewhere is not yet waiting for the other things that it polls."""
        self._refusals.clear()

    def soonest(self) -> int | None:
        return min((n for t in self._refusals if (n := t.lateness()) is not None), default=None)

    def release(self) -> None:
        """Grants what ends soonest, if anything can, and lets the loop go on."""
        if (soonest := self.soonest()) is not None:
            self._granted.update(t for t in self._refusals if t.lateness() == soonest)
        self._refusals.clear()
