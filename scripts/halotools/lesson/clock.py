"""Replays one rank's graph on a simulated clock, from the durations of a step's parts.

An operation starts once all that it follows has ended. A bulk kernel fills the GPU, so another
kernel waits for its end, or with a higher priority only for a free place. Copies take turns in
each direction. A message takes the host's time, in the call that completes its receive.
"""

import graphlib
import heapq
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from halotools.errors import UserError
from halotools.groups import grouped
from halotools.lesson.record import FREE_STEPS, Operation, Record

RECORDED = Path(__file__).with_name("h100.json")
TRANSFERS = {"copy_out": "copy_out", "copy_in": "copy_in", "message_wait": "messages"}
KERNELS = {"bulk": "bulk", "boundary": "pack", "unpack": "unpack"}
PARTS = [
    *KERNELS.values(),
    *(f"{name}_{kind}" for name in TRANSFERS.values() for kind in ("pinned", "pageable", "empty")),
    "launch",
    "pack_with_priority",
]


@dataclass(frozen=True)
class Durations:
    """What bench/lesson_parts.c measured. Transfers are of all six faces."""

    about: str
    seconds: dict[str, float]

    @staticmethod
    def read(path: Path) -> "Durations":
        try:
            data = json.loads(path.read_bytes())
            seconds = {name: 1e-6 * data[name] for name in PARTS}
            about = f"{data['gpu']}, one rank of {data['edge']}^3, work {data['work']}"
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{path} is not a file from `make bench BENCH=lesson`: {error}"
            ) from None
        if not all(0 < value < math.inf for value in seconds.values()):
            raise UserError(f"{path} has a duration that is not a positive number")
        return Durations(about, seconds)

    def transfer(self, name: str, operation: Operation, faces_bytes: int, pieces: int = 1) -> float:
        empty = self.seconds[f"{name}_empty"]
        full = self.seconds[f"{name}_{'pageable' if operation.pageable else 'pinned'}"]
        return empty / pieces + max(full - empty, 0) * operation.size / faces_bytes

    def alone(self, operation: Operation, faces_bytes: int) -> float:
        phase = operation.phase
        if phase in TRANSFERS:
            pieces = 6 if phase == "message_wait" else 1
            return self.transfer(TRANSFERS[phase], operation, faces_bytes, pieces)
        if phase in KERNELS:  # one that is given pinned memory works at the speed of a copy
            bus = self.transfer("copy_out", operation, faces_bytes) if operation.size else 0
            return max(self.seconds[KERNELS[phase]], bus)
        if phase == "sleep":
            return 1e-6 * operation.size
        if phase == "host_copy":
            return self.transfer("messages", operation, faces_bytes)
        return self.seconds[{"launch": "launch", "other": "unpack"}[phase]] if phase else 0.0


@dataclass(frozen=True)
class Span:
    operation: Operation
    ready: float
    start: float
    end: float


@dataclass(frozen=True)
class Timeline:
    spans: list[Span] = field(default_factory=list)
    starts: list[float] = field(default_factory=list)  # of the timed steps' bulk kernels

    @property
    def seconds_per_step(self) -> float | None:
        steps = len(self.starts) - 1
        return (self.starts[-1] - self.starts[0]) / steps if steps > 0 else None

    def exposed(self) -> Iterator[tuple[Operation, float]]:
        """The work between the timed steps' bulk kernels, and what each adds to a mean step."""
        bulks = [span for span in self.spans if span.operation.phase == "bulk"]
        gaps = [
            (one.end, other.start)
            for one, other in itertools.pairwise(bulks)
            if self.starts and self.starts[0] <= one.start < self.starts[-1]
        ]
        for span in self.spans:
            seconds = sum(
                max(min(span.end, end) - max(span.start, start), 0) for start, end in gaps
            )
            if seconds and span.operation.phase not in ("launch", "bulk"):
                yield span.operation, seconds / (len(self.starts) - 1)

    def exposed_seconds(self) -> dict[str, float]:
        names = KERNELS | TRANSFERS
        parts = grouped((names.get(work.phase, work.phase), each) for work, each in self.exposed())
        return {name: sum(seconds) for name, seconds in parts.items()}


class Clock:
    def __init__(self, durations: Durations, faces_bytes: int) -> None:
        self.durations, self.faces_bytes = durations, faces_bytes
        self.bulk: Span | None = None  # the latest
        self.engines = {"copy_out": 0.0, "copy_in": 0.0}  # when each is free

    def place(self, operation: Operation, ready: float) -> Span:
        start, seconds = max(ready, self.engines.get(operation.phase, 0)), self.durations.seconds
        if operation.needs_sms and self.bulk and ready < self.bulk.end:
            ours, theirs = operation.stream, self.bulk.operation.stream
            start = self.bulk.end
            if ours and theirs and ours.priority < theirs.priority and operation.phase != "bulk":
                start = min(start, ready + max(seconds["pack_with_priority"] - seconds["pack"], 0))
        span = Span(
            operation, ready, start, start + self.durations.alone(operation, self.faces_bytes)
        )
        if operation.phase in self.engines:
            self.engines[operation.phase] = span.end
        if operation.phase == "bulk":
            self.bulk = span
        return span


def replay(record: Record, durations: Durations) -> Timeline:
    graph, clock = record.graph, Clock(durations, record.trial.faces_bytes)
    earlier = {node: [first for first, _ in edges] for node, edges in enumerate(graph.edges)}
    sorter = graphlib.TopologicalSorter(earlier)
    sorter.prepare()
    spans: dict[int, Span] = {}
    waiting: list[tuple[float, bool, bool, int]] = []
    while sorter.is_active():
        for node in sorter.get_ready():
            ready = max((spans[first].end for first in earlier[node]), default=0.0)
            # Of two kernels that become ready together either may start, so take the unlucky order.
            operation = graph.labels[node]
            heapq.heappush(waiting, (ready, operation.needs_sms, operation.phase != "bulk", node))
        ready, *_, node = heapq.heappop(waiting)
        spans[node] = clock.place(graph.labels[node], ready)
        sorter.done(node)
    # A bulk kernel with no pack of its own is extra work, not a step.
    bulks = [step.bulk for step in record.steps if step.pack is not None]
    starts = [spans[bulk].start for bulk in bulks if bulk is not None]
    return Timeline([spans[node] for node in sorted(spans)], starts[FREE_STEPS:])
