"""Runs a program's ranks in turn, each until it must wait, so that every run is the same."""

import contextlib
import functools
import inspect
import re
import signal
import struct
import subprocess
from collections.abc import Callable
from types import MethodType

from halotools.lesson import crashes
from halotools.lesson.findings import BadCallError, BlockedError, FatalError, Finding
from halotools.lesson.gpu import Gpu
from halotools.lesson.kernels import Kernels
from halotools.lesson.network import Mpi, Network
from halotools.lesson.polling import Polls, SpinningError
from halotools.lesson.process import SILENT_SECONDS, Process, Question
from halotools.lesson.program import COPY, Program
from halotools.lesson.record import Memory, Record
from halotools.lesson.trials import DEFAULT_EDGE, DEFAULT_WORK, Trial

# For a rank. The solution needs a small part of each.
MOST_QUESTIONS, MOST_NODES, MOST_ACCESSES = 20_000, 6_000, 100_000
MORE_FOR_A_STEP = 300  # questions or nodes
MOST_BLOCKS, MORE_FOR_A_CELL = 5_000_000, 50  # of the program's own code
MOST_IDLE_ROUNDS = 30  # of polling for something that cannot end, before that is a deadlock
LOOP_HINT = "Does the loop's condition ever change?"


@functools.cache
def _parameters(method: Callable[..., object]) -> list[str]:
    return list(inspect.signature(method).parameters)[1:]


class Rank:
    """Each `on_WHAT` here answers stand_in/host.c, libc.c or checker.c."""

    def __init__(
        self, program: Program, trial: Trial, process: Process, network: Network, number: int
    ) -> None:
        self.program, self.process, self.number = program, process, number
        self.trial, self.record = trial, Record(trial)
        self.polls = Polls(self.record)
        self.gpu = Gpu(self.record, self.polls)
        self.kernels = Kernels(self.gpu)
        self.mpi = Mpi(self.record, self.polls, network, number)
        self.handlers: dict[str, MethodType] = {
            name.removeprefix("on_"): getattr(part, name)
            for part in (self, self.gpu, self.kernels, self.mpi)
            for name in dir(part)
            if name.startswith("on_")
        }
        self.question: Question | None = None
        self.questions = 0
        self.calls: set[tuple[int, str]] = set()  # each site, and what it called
        self.naps: set[tuple[int, int]] = set()  # each site and step that has slept
        self.blocked: BlockedError | None = None
        self.status: int | None = None
        self.exit_site = 0

    def fatal(self, code: str, text: str, hint: str, there: int = 0) -> FatalError:
        """{here} in the text becomes the line of the call under way."""
        site, at = self.record.site, self.program.at
        text = text.replace("{here}", at(site)).replace("{there}", at(there))
        return FatalError(Finding(code, text, hint, self.program.lines_of(site, there)))

    def too_long(self, text: str, hint: str) -> FatalError:
        if self.trial.edge == DEFAULT_EDGE:  # it has ended on a small box, so it may only be slow
            text = "The program does more than halolesson can follow, and was stopped at {here}."
            return self.fatal("unsupported", text, "Use fewer calls, and less work on the host.")
        return self.fatal("endless_loop", text, hint)

    def on_most_blocks(self) -> int:
        return MOST_BLOCKS + MORE_FOR_A_CELL * self.trial.steps * self.trial.edge**3

    def on_tick(self) -> int:
        """Milliseconds between two readings of a clock. They differ between runs and ranks."""
        return 1000 if self.trial.lucky and self.number % 2 == 0 else 1

    def on_refuse(self, *, data: bytes) -> None:
        raise BadCallError(data.decode())

    def on_exit(self) -> None:
        self.exit_site = self.record.site

    def on_endless(self) -> None:
        raise self.too_long("A loop at or just after {here} does not end.", LOOP_HINT)

    def on_unset(self) -> None:
        text = (
            "At {here}, the program compares a variable that was never set. halolesson cannot "
            "tell whether the outcome matters."
        )
        hint = (
            "Give it a value first. MPI_Reduce sets only the root's result, and a call that "
            "succeeds does not set a status's MPI_ERROR."
        )
        raise self.fatal("unsupported", text, hint)

    def on_sleep(self, microseconds: int) -> None:
        # How often a loop polls is halolesson's doing, so only its first nap in a step counts.
        nap = self.record.site, len(self.record.steps)
        if not (self.polls.under_way and nap in self.naps):
            self.record.on_host(phase="sleep", size=microseconds)
        self.naps.add(nap)

    def on_acquire(self, handle: int) -> None:
        self.record.acquire(handle)

    def on_release(self, handle: int) -> None:
        self.record.release(handle)

    def on_touch(self, *, data: bytes) -> None:
        record, nodes = self.record, {}
        record.call = "the host's code"
        for site, writes, begin, end in struct.iter_unpack("4q", data):
            record.site = site
            if record.memory_at(begin) == Memory.DEVICE:
                raise BadCallError(
                    "uses device memory directly, which crashes on a real GPU",
                    "Copy it with cudaMemcpy or cudaMemcpyAsync.",
                )
            if site not in nodes:
                nodes[site] = record.on_host()
            record.use(begin, end - begin, bool(writes), nodes[site])

    def has_gone_on_too_long(self) -> bool:
        graph, more = self.record.graph, MORE_FOR_A_STEP * self.trial.steps
        return (
            self.questions > MOST_QUESTIONS + more
            or len(graph.labels) > MOST_NODES + more
            or len(graph.accesses) > MOST_ACCESSES
            or len(self.record.steps) > 4 * self.trial.steps + 20
        )

    def answer(self, question: Question) -> None:
        self.record.call, self.record.site = question.call, question.site
        self.record.caller, self.record.decisions = question.caller, question.decisions
        self.calls.add((question.site, question.call))
        if question.what not in self.handlers:
            raise self.fatal("crash", "The program overwrote memory.", "Check every array's size.")
        if self.has_gone_on_too_long():
            text = "The program goes on far too long, and was stopped at {here}."
            raise self.too_long(text, f"{LOOP_HINT} It should make box.steps steps.")
        handler = self.handlers[question.what]
        parameters = _parameters(handler.__func__)
        data = {"data": question.data} if "data" in parameters else {}
        try:
            result = handler(*question.arguments[: len(parameters) - len(data)], **data)
        except BadCallError as error:
            text = f"At {{here}}, {self.record.call} {error}."
            raise self.fatal(error.code, text, error.hint, error.there) from None
        self.process.answer(*(result if isinstance(result, tuple) else (result or 0, b"")))

    def advance(self) -> bool:
        """Runs until the rank waits or ends. Returns whether it got anywhere."""
        before = self.questions
        try:
            while self.status is None:
                self.question = self.question or self.process.next_question()
                if self.question:
                    self.answer(self.question)
                else:
                    self.end()
                self.question, self.blocked = None, None
                self.questions += 1
        except BlockedError as reason:
            self.blocked = reason
        except (TimeoutError, subprocess.TimeoutExpired):
            text = f"Rank {self.number} did nothing for {SILENT_SECONDS} s, after {{here}}."
            raise self.fatal("endless_loop", text, "Does it wait for input or a signal?") from None
        return self.questions > before

    def end(self) -> None:
        self.status = self.process.status()
        if report := crashes.split(self.process.errors())[1]:
            line = crashes.innermost_line(report, self.program.line)
            in_call = line == self.program.line(self.record.site)
            call = self.record.call if in_call else "the host's code"
            raise FatalError(crashes.explain(report, line, call, self.last_words()))
        if not self.mpi.finalized:
            raise FatalError(self.exit_finding(" before MPI_Finalize"))

    def last_words(self) -> str:
        words = crashes.split(self.process.errors())[0]
        return words and f" It said: {re.sub(rf'.*{COPY}:', 'line ', words)}"

    def exit_finding(self, when: str = "") -> Finding:
        status = self.status or 0
        how = f"status {status}" if status >= 0 else f"'{signal.strsignal(-status)}'"
        text = f"Rank {self.number} ended with {how}{when}.{self.last_words()}"
        hint = "Every rank should reach MPI_Finalize, and return 0."
        return Finding("exit", text, hint, self.program.lines_of(self.exit_site))


def _deadlock(program: Program, ranks: list[Rank]) -> FatalError:
    places: dict[int, Rank] = {}
    for rank in ranks:
        places.setdefault(rank.record.site, rank)
    waits = [
        f"Rank {rank.number} waits in {rank.record.call} at {program.at(site)} for {rank.blocked}."
        for site, rank in places.items()
    ]
    hint = (
        "A send may wait for its receive, however small the message, so post receives first or "
        "use MPI_Isend. Each receive needs a send with its tag, from the rank that it names."
    )
    if any(rank.question and rank.question.what == "collective" for rank in ranks):
        hint = f"All ranks must make the same collective calls, in the same order. {hint}"
    text = " ".join([f"No rank of {ranks[0].mpi.network.ranks} can go on.", *waits])
    return FatalError(Finding("deadlock", text, hint, program.lines_of(*places)))


def _run_to_the_end(program: Program, ranks: list[Rank]) -> None:
    idle_rounds = 0
    while running := [rank for rank in ranks if rank.status is None]:
        progress = [rank.advance() for rank in running]
        if any(progress):
            continue
        spinning = [rank for rank in running if isinstance(rank.blocked, SpinningError)]
        soonest = {rank: n for rank in spinning if (n := rank.polls.soonest()) is not None}
        idle_rounds = 0 if soonest else idle_rounds + 1
        if not spinning or idle_rounds > MOST_IDLE_ROUNDS:
            raise _deadlock(program, running)
        first = [rank for rank, n in soonest.items() if n == min(soonest.values())]
        for rank in first or spinning:
            rank.polls.release()


def run(program: Program, trial: Trial) -> list[Rank]:
    """Returns the ranks once all have ended, or raises FatalError."""
    network, ranks = Network(trial.ranks), []
    command = [str(program.executable), str(trial.edge), str(trial.steps), str(DEFAULT_WORK)]
    with contextlib.ExitStack() as stack:
        for number in range(trial.ranks):
            local_rank = number % trial.ranks_per_host
            process = Process(command, program.executable.parent, number, local_rank)
            stack.callback(process.close)
            ranks.append(Rank(program, trial, process, network, number))
        _run_to_the_end(program, ranks)
    return ranks
