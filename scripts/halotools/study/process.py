"""Turns a launcher template into a command, and runs a command under a time-out."""

import contextlib
import math
import os
import shlex
import signal
import subprocess
import textwrap
from pathlib import Path
from typing import IO

from halotools.errors import UserError

TAKE_RANKS_AS_N = ("mpirun", "mpiexec", "srun", "aprun")
GRACE_SECONDS = 10  # for a launcher to take its ranks down
COMMAND_WAS = "\nThe command was: "  # ends a log


def nodes_for(ranks: int, ranks_per_node: int) -> int:
    return math.ceil(ranks / ranks_per_node)


def launcher_words(template: str, ranks: int, ranks_per_node: int | None) -> list[str]:
    """The template is split as a shell would split it, but no shell ever sees it."""
    try:
        words = shlex.split(template)
    except ValueError as error:
        raise UserError(f"--launcher: {error}".lower()) from error
    if "{ranks}" not in template:
        if not words or Path(words[0]).name.split(".")[0] not in TAKE_RANKS_AS_N:
            raise UserError("--launcher needs {ranks}, as in 'mpirun -np {ranks}'")
        words[1:1] = ["-n", "{ranks}"]
    values = {"{ranks}": ranks}
    if ranks_per_node:
        values["{nodes}"] = nodes_for(ranks, ranks_per_node)
        values["{ranks_per_node}"] = min(ranks, ranks_per_node)
    elif "{nodes}" in template or "{ranks_per_node}" in template:
        raise UserError("{nodes} and {ranks_per_node} in --launcher need --ranks-per-node")
    for name, value in values.items():
        words = [word.replace(name, str(value)) for word in words]
    return words


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """Ranks may be on other hosts, so the launcher gets the chance to end them itself."""
    try:
        os.killpg(process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run_process(
    command: list[str], directory: str, timeout: float, stdout: IO[bytes], stderr: IO[bytes]
) -> int | None:
    """The exit status, or None after a time-out. Leaves nothing running, also if interrupted."""
    process = subprocess.Popen(
        command,
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    )
    try:
        return process.wait(timeout or None)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.returncode is None:
            _stop(process)


def log_tail(path: Path, size: int = 16384) -> str:
    """In whole lines, since half a secret would not be recognised."""
    try:
        with path.open("rb") as log:
            if log.seek(max(0, path.stat().st_size - size)):
                log.readline()
            return log.read().decode("utf-8", "replace").partition(COMMAND_WAS)[0]
    except FileNotFoundError:
        return ""


def complaint(log: str) -> str:
    """The line of a failed run's output that most likely says why."""
    if "not enough slots" in log:
        return "more ranks than cores; to allow that, add --oversubscribe to --launcher"
    lines = [line.strip() for line in log.splitlines() if line.strip("-= \t")]
    lines = [line for line in lines if not line.startswith("haloapp: step ")]  # progress
    own = [line.removeprefix("haloapp: ") for line in lines if line.startswith("haloapp: ")]
    return own[-1] if own else textwrap.shorten(lines[0], 300) if lines else "it printed nothing"
