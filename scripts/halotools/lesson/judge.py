"""Turns what a rank did into findings: its answer, its races and its overlap."""

import itertools
from collections.abc import Iterator

from halotools.lesson import clock
from halotools.lesson.findings import Finding
from halotools.lesson.job import Rank
from halotools.lesson.names import Names
from halotools.lesson.record import (
    DEFAULT_STREAM,
    EVENT,
    HOST_WAITS,
    MAY_WAIT,
    STREAM_ORDER,
    Operation,
    Step,
    Stream,
)
from halotools.ordering import Access

MOST_EXPOSED = 0.25  # of the bulk kernel's time, on the H100's clock
FREE_STEPS = 2  # need not overlap, so that a program may warm up as it likes

# By the first link of the chain that leads from the bulk kernel to the exchange.
TIES = {
    STREAM_ORDER: (
        "is behind {bulk} on {stream}",
        "A stream runs one thing after another. Give the exchange a stream of its own.",
    ),
    DEFAULT_STREAM: (
        "waits for {bulk}, because the default stream and blocking streams wait for each other",
        "Create streams with cudaStreamNonBlocking, and name one in every launch and copy. "
        "cudaMemcpy uses the default stream.",
    ),
    EVENT: (
        "makes a stream wait for {bulk}",
        "The exchange needs the last step's bulk kernel, not this one. Move the wait earlier.",
    ),
    HOST_WAITS: (
        "makes the host wait for {bulk}",
        "Until the messages have arrived, wait only for the exchange's own stream or event. "
        "Many MPIs move a message only during an MPI call.",
    ),
    MAY_WAIT: (
        "may make the host wait for {bulk}",
        "Allocating and freeing can wait for the whole GPU. Do both outside the loop.",
    ),
}


class Judge:
    def __init__(self, rank: Rank) -> None:
        self.program, self.rank, self.names = rank.program, rank, Names(rank)
        self.graph = rank.record.graph
        self.operations = self.graph.labels
        self.guaranteed = rank.record.guaranteed
        self.possible = self.graph.precedes()

    def name(self, operation: Operation) -> str:
        return f"{operation.call} at {self.program.at(operation.site)}"

    def findings(self) -> Iterator[Finding]:
        yield from self.answer()
        for transfer in self.rank.mpi.active.values():
            start = self.operations[transfer.start]
            text = f"Nothing waits for the end of {self.name(start)}."
            hint = "Complete every request with MPI_Wait, MPI_Waitall or a loop on MPI_Test."
            yield Finding("unfinished_request", text, hint, self.program.lines_of(start.site))
        yield from self.message_races()
        for first, second in self.graph.unordered(MAY_WAIT):
            yield self.race(first, second)
        for step in self.rank.record.steps[FREE_STEPS:]:
            if step.bulk is not None:
                yield from self.lost_overlap(step, step.bulk) or self.queued(step, step.bulk)

    def answer(self) -> Iterator[Finding]:
        if not self.rank.kernels.errors:
            text = "The program never checks its answer."
            yield Finding("wrong_answer", text, "Call largest_error after box.steps steps.")
            return
        error, right, site = self.rank.kernels.errors[-1]
        if not right:
            how = f"off by {error:.1e}" if error < float("inf") else "not a number"
            hint = (
                "Each step must pack, send, receive and unpack all six faces, in that order. What "
                "leaves through face f belongs in the neighbour's face f ^ 1."
            )
            text = f"Rank {self.rank.number}'s answer is {how}."
            yield Finding("wrong_answer", text, hint, self.program.lines_of(site))
        elif self.rank.status:
            yield self.rank.exit_finding()

    def race(self, first: Access, second: Access) -> Finding:
        one, other = self.operations[first.begin], self.operations[second.begin]
        buffer = self.names.buffer(first.allocation)
        # The two fields swap names in every step.
        is_field = any(
            self.rank.record.allocation_at(step.field_read) is first.allocation
            for step in self.rank.record.steps
        )
        memory = f"a field (allocated as {buffer})" if is_field else buffer
        held = not one.stream or one.phase.startswith("copy")
        code = "buffer_reused" if held and (second.writes or not one.stream) else "race"
        text = (
            f"{self.name(other)} {'writes' if second.writes else 'reads'} {memory} while "
            f"{self.name(one)}{' of the step before' * (one.step == other.step - 1 >= 0)} "
            f"may still be {'writing' if first.writes else 'reading'} it."
        )
        earlier, later = self.program.at(one.site), self.program.at(other.site)
        if not one.stream:
            hint = f"MPI holds a buffer until its request ends. Wait for that before {later}."
        elif not other.stream:
            hint = (
                f"The host and MPI know nothing of streams. Before {later}, make the host wait for "
                f"{self.names.stream(one.stream)}, or for an event recorded on it."
            )
        else:
            hint = (
                f"Record an event on {self.names.stream(one.stream)} after {earlier}, and "
                f"make {self.names.stream(other.stream)} wait for it before {later}. "
                "A wait sees only what was recorded before it."
            )
        if one.pageable and one.stream:
            hint += " A copy with pageable memory may return before it has ended."
        return Finding(code, text, hint, self.program.lines_of(one.site, other.site), buffer)

    def message_races(self) -> Iterator[Finding]:
        for receive in self.rank.mpi.open_to_the_next_step():
            start = self.operations[receive.start]
            text = (
                f"{self.name(start)} takes a message from any rank, so a fast neighbour's face of "
                "the next step can arrive in place of a slow neighbour's face of this one."
            )
            hint = "Name the neighbour in each receive, or give each face a tag of its own."
            yield Finding("race", text, hint, self.program.lines_of(start.site))

    def unset_stream(self, operation: Operation) -> str:
        gpu = self.rank.gpu
        if operation.stream is gpu.default and any(each.site for each in gpu.every_stream):
            return " A global stream variable that nothing has set means the default stream."
        return ""

    def lost_overlap(self, step: Step, bulk: int) -> list[Finding]:
        ties = self.possible.ties(bulk, step.sends + step.arrivals, step.arrivals + step.sent)
        if not ties:
            return []
        first, last = ties[0]
        kernel = self.operations[bulk]
        if last == bulk:
            culprit = self.operations[first]
            text = f"{self.name(kernel)} starts only after {self.name(culprit)} has ended."
            hint = "Launch the bulk kernel before the host waits for any message."
        else:
            # Events only pass the wait on, and so does other work that merely shares the stream.
            chain = [(self.operations[node], why) for node, why in self.graph.path(first, last)]
            culprit, why = next(
                (operation, why)
                for operation, why in chain
                if operation.stream is not kernel.stream or operation.phase not in ("", "bulk")
            )
            what, hint = TIES[why]
            hint += self.unset_stream(culprit) if why == STREAM_ORDER else ""
            stream = self.names.stream(kernel.stream or Stream())
            text = (
                f"{self.name(culprit)} {what.format(bulk=self.name(kernel), stream=stream)}, "
                "so the messages travel after the bulk kernel, not during it."
            )
        return [Finding("no_overlap", text, hint, self.program.lines_of(kernel.site, culprit.site))]

    def starts_first(self, node: int, bulk: int) -> bool:
        """Whether it is ready to run before the bulk kernel is launched."""
        launch = self.operations[bulk].issued
        earlier = (n for n in range(node) if self.operations[n].phase and self.guaranteed(n, node))
        return node < bulk and all(self.guaranteed(n, launch) for n in earlier)

    def queued(self, step: Step, bulk: int) -> Iterator[Finding]:
        """The kernels that the sends wait for, and that nothing puts ahead of the bulk kernel."""
        kernel = self.operations[bulk]
        for node in range(step.pack or 0, max(step.sends, default=0)):
            small = self.operations[node]
            if not (small.needs_sms and small.stream and kernel.stream) or node == bulk:
                continue
            if small.stream.priority < kernel.stream.priority or self.guaranteed(node, bulk):
                continue
            # A bulk kernel of higher priority overtakes the blocks that have not yet started.
            if small.stream.priority == kernel.stream.priority and self.starts_first(node, bulk):
                continue
            if any(self.guaranteed(node, send) for send in step.sends):
                streams = [small.stream, kernel.stream]
                priorities = " and ".join(
                    f"{self.names.stream(each)} has priority {each.priority}" for each in streams
                )
                text = (
                    f"{self.name(small)} can queue behind every block of {self.name(kernel)}, and "
                    f"the messages wait for it: {priorities}."
                )
                hint = (
                    "Give the exchange's stream a higher priority, which is a lower number. "
                    "cudaDeviceGetStreamPriorityRange gives the lowest first, then the highest."
                    + self.unset_stream(small)
                )
                sites = [small.site, kernel.site, *map(self.names.origin, streams)]
                yield Finding("pack_queued", text, hint, self.program.lines_of(*sites))

    def exposed_copies(self) -> Iterator[Finding]:
        """Messages that overlap are not enough, if long copies lie outside the bulk kernel."""
        durations = clock.Durations.read(clock.RECORDED)  # the same verdict with any --durations
        spans = clock.replay(self.rank.record, durations)
        exposed = (clock.seconds_per_step(spans) or 0) / durations.seconds["bulk"] - 1
        if exposed <= MOST_EXPOSED:
            return
        bulks = [span for span in spans if span.operation.phase == "bulk"][FREE_STEPS:]
        outside = [
            span.operation.site
            for span in spans
            if span.operation.phase not in ("", "launch", "bulk")
            and any(one.end <= span.start < other.start for one, other in itertools.pairwise(bulks))
        ]
        text = (
            f"On the simulated clock a step takes {exposed:.0%} longer than its bulk kernel, "
            "because this work runs between one bulk kernel and the next."
        )
        hint = "Copy with cudaMemcpyAsync and pinned memory, on a stream of the exchange's own."
        yield Finding("no_overlap", text, hint, self.program.lines_of(*dict.fromkeys(outside)))
