"""Answers cudaEventQuery, cudaStreamQuery and the MPI_Test calls, with no regard to real time.

Nothing promises that one query succeeds, so the answer is "not yet" until the program is plainly
looping on it. Once no rank can do anything else, what would end first is granted.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol, TypeVar

from halotools.lesson.findings import BlockedError

SPINS = 4  # refusals before a query counts as a loop


class Awaited(Protocol):
    def lateness(self) -> int | None:
        """Lower for what ends sooner; None if it cannot end as things stand."""

    def describe(self) -> str: ...


Target = TypeVar("Target", bound=Awaited)


class SpinningError(BlockedError):
    pass


class Polls:
    def __init__(self) -> None:
        self._refusals: Counter[Awaited] = Counter()
        self._granted: set[Awaited] = set()

    def ended(self, targets: Sequence[Target]) -> Target | None:
        for target in reversed(targets):  # the last first, so that no program relies on the order
            if target in self._granted:
                self.progressed()
                return target
        if all(self._refusals[target] >= SPINS for target in targets):
            raise SpinningError(targets[0].describe())
        self._refusals.update(targets)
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
