"""Turns what a rank did into findings: its answer, its races and its overlap."""

from collections.abc import Iterator
from typing import cast

from halotools.groups import group_by
from halotools.lesson import clock
from halotools.lesson.findings import Finding
from halotools.lesson.job import Rank
from halotools.lesson.kernels import Answer
from halotools.lesson.names import Names
from halotools.lesson.record import (
    DEFAULT_STREAM,
    EVENT,
    FREE_STEPS,
    HOST_WAITS,
    MAY_WAIT,
    STREAM_ORDER,
    Block,
    Operation,
    Step,
    Stream,
)
from halotools.ordering import Access

WITHIN_PERCENT = 10  # of the solution's step, which on the H100's clock is its bulk kernel's time
LEAKING_STEPS = 20  # a line that leaves something behind in more steps than this will go on
# These can take as long as a step, and the simulated clock has no duration for them.
UNTIMED = ("cudaMalloc", "cudaMallocHost", "cudaHostAlloc", "cudaHostRegister")
FACE_NAMES = [f"{side} {axis}" for axis in "xyz" for side in ("low", "high")]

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
        for transfer in self.rank.mpi.active.values():
            start = self.operations[transfer.start]
            text = f"Nothing waits for the end of {self.name(start)}."
            hint = "Complete every request with MPI_Wait, MPI_Waitall or a loop on MPI_Test."
            yield Finding("unfinished_request", text, hint, self.program.lines_of(start.site))
        yield from self.message_races()
        for first, second in self.graph.unordered(MAY_WAIT):
            yield self.race(first, second)
        yield from self.leaks()
        for step in self.rank.record.steps[FREE_STEPS:]:
            # In a lucky run, a mere query of the bulk kernel acts as a wait for it.
            if step.bulk is not None and not self.rank.trial.lucky:
                yield from self.lost_overlap(step, step.bulk) or self.queued(step, step.bulk)

    def leaks(self) -> Iterator[Finding]:
        for site, made in group_by(self.rank.record.held.values(), lambda each: each.site).items():
            if (steps := len({each.step for each in made})) > LEAKING_STEPS:
                text = (
                    f"{self.name(made[0])} runs in {steps} steps, and nothing frees what it makes."
                )
                hint = "Make it once before the loop, or a long run will have no room left."
                yield Finding("leak", text, hint, self.program.lines_of(site))

    def race(self, first: Access, second: Access) -> Finding:
        one, other = self.operations[first.begin], self.operations[second.begin]
        allocation = cast(Block, first.allocation).allocation
        buffer = self.names.buffer(allocation)
        # The two fields swap names in every step.
        is_field = allocation and any(
            self.rank.record.allocation_at(step.field_read) is allocation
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

    def untimed_work(self) -> Iterator[Finding]:
        timed = range(FREE_STEPS, len(self.rank.record.steps) - 1)
        calls = (each for each in self.operations if each.call in UNTIMED and each.step in timed)
        for site, made in group_by(calls, lambda each: each.site).items():
            if len({each.step for each in made}) > 1:
                text = (
                    f"{self.name(made[0])} runs again and again in the loop. It is slow, and "
                    "halolesson cannot tell how much longer it makes a step."
                )
                hint = "Allocate and pin each buffer once, before the loop."
                yield Finding("unsupported", text, hint, self.program.lines_of(site))

    def exposed_work(self, within_percent: float) -> Iterator[Finding]:
        """Messages that overlap are not enough, if other work lies outside the bulk kernel."""
        if self.rank.trial.lucky:
            return
        durations = clock.Durations.read(clock.RECORDED)  # the same verdict with any --durations
        timeline = clock.replay(self.rank.record, durations)
        if timeline.seconds_per_step is None:
            return
        percent = round(100 * (timeline.seconds_per_step / durations.seconds["bulk"] - 1), 1)
        if percent <= within_percent:
            return
        text = (
            f"On the simulated clock a step takes {percent:g}% longer than the solution's, and "
            f"the limit is {within_percent:g}%."
        )
        hint = (
            "Launch the bulk kernel once a step, and run all else during it: on a stream of the "
            "exchange's own, with cudaMemcpyAsync and pinned memory."
        )
        sites = dict.fromkeys(operation.site for operation, _ in timeline.exposed())
        yield Finding("no_overlap", text, hint, self.program.lines_of(*sites))


def _wrong_answer(rank: Rank, answer: Answer) -> Finding:
    text = f"Rank {rank.number}'s answer is wrong."
    hint = (
        "Each step must pack, send, receive and unpack all six faces, in that order. What "
        "leaves through face f belongs in the neighbour's face f ^ 1. Each rank must "
        "take its neighbours and box.place from one periodic grid, as task.c does."
    )
    faces = [f"{n} ({name})" for n, name in enumerate(FACE_NAMES) if answer.wrong_faces >> n & 1]
    if answer.wrong_faces < 0:
        text += " The field never got its starting values."
        hint = "Call launch_fill on the field that the first step reads."
    elif faces:
        which = f"face{'s' * (len(faces) > 1)} {', '.join(faces)}"
        text += f" Step {answer.wrong_step} was the first to read wrong ghosts, at {which}."
    elif answer.steps != rank.trial.steps:
        text += f" The field has been through {answer.steps} steps, not {rank.trial.steps}."
        hint = "Make box.steps steps, swap the fields after each, and check the newer one."
    return Finding("wrong_answer", text, hint, rank.program.lines_of(answer.site))


def _answers(ranks: list[Rank]) -> Iterator[Finding]:
    answers = {rank: answer for rank in ranks if (answer := rank.kernels.answer)}
    if len(answers) < len(ranks):
        text = "A rank never checks its answer after the steps that were asked for."
        yield Finding("wrong_answer", text, "Call largest_error after box.steps steps.")
    elif wrong := [rank for rank, answer in answers.items() if not answer.right]:
        # An error spreads, so the rank that met it first is nearest to its cause.
        first = min(wrong, key=lambda rank: answers[rank].wrong_step)
        yield _wrong_answer(first, answers[first])
    else:
        yield from (rank.exit_finding() for rank in ranks if rank.status)


def job_findings(ranks: list[Rank]) -> Iterator[Finding]:
    yield from _answers(ranks)
    for rank in ranks:
        yield from Judge(rank).findings()
    trial = ranks[0].trial
    sharing = trial.ranks_per_host
    used, *others = {rank.gpu.used for rank in ranks[:sharing]}
    if min(sharing, trial.gpus) > 1 and used is not None and not others:
        text = f"All {sharing} ranks work on GPU {used}, though their host has {trial.gpus}."
        yield Finding("shared_gpu", text, "Keep task.c's call of cudaSetDevice.")
