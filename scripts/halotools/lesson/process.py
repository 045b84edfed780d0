"""One rank's process, and the socket on which stand_in/checker.c asks its questions."""

import contextlib
import os
import socket
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

QUESTION = struct.Struct("32s40sqqq8qq")
# Only for a program that waits in the operating system: one that computes is stopped by a count.
SILENT_SECONDS = 10
# Every crash leaves a report on standard error, for crashes.py.
SANITIZERS = {
    "ASAN_OPTIONS": "symbolize=0:handle_abort=1:handle_sigill=1:detect_leaks=0:"
    "detect_stack_use_after_return=1:allocator_may_return_null=1:verify_asan_link_order=0",
    "UBSAN_OPTIONS": "symbolize=0:print_stacktrace=1",
}
# Where launchers put a rank's number on its host, from which some programs choose their GPU.
LOCAL_RANK = ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID")


@dataclass(frozen=True)
class Question:
    what: str
    call: str
    site: int
    caller: int
    decisions: int
    arguments: list[int]
    data: bytes


class Process:
    def __init__(self, command: list[str], folder: Path, rank: int, local_rank: int) -> None:
        self._errors = folder / f"stderr.{rank}"
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(SILENT_SECONDS)
        self._reader = self._socket.makefile("rb")
        settings = SANITIZERS | dict.fromkeys(LOCAL_RANK, str(local_rank))
        with theirs, self._errors.open("wb") as errors:
            self._child = subprocess.Popen(
                command,
                cwd=folder,
                env=os.environ | settings | {"HALOLESSON_SOCKET": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
            )

    def next_question(self) -> Question | None:
        """None once the process has ended."""
        try:
            header = self._reader.read(QUESTION.size)
        except ConnectionResetError:  # it has ended without reading an answer
            return None
        if len(header) < QUESTION.size:
            return None
        what, call, site, caller, decisions, *arguments, size = QUESTION.unpack(header)
        names = (name.partition(b"\0")[0].decode(errors="replace") for name in (what, call))
        data = self._reader.read(size)
        return Question(next(names), next(names), site, caller, decisions, arguments, data)

    def answer(self, number: int, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # the next question finds that it has ended
            self._socket.sendall(struct.pack("q", number) + data)

    def status(self) -> int:
        return self._child.wait(SILENT_SECONDS)

    def errors(self) -> str:
        return self._errors.read_text("utf-8", "replace")

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._reader.close()
        self._socket.close()
