"""halostudy run, slurm, report, compare and predict."""

import importlib
import io
import signal
import sys

from halotools.errors import run_command
from halotools.study.arguments import parse

# Each command is a function of its name in its module. That is imported on use: Matplotlib is slow
# to load, and a batch job has no need of it.
MODULES = {
    "run": "halotools.study.runner",
    "slurm": "halotools.study.slurm",
    "report": "halotools.study.report",
    "compare": "halotools.study.compare.command",
    "predict": "halotools.study.predict",
}


def _dispatch(argv: list[str]) -> int:
    command, args = parse(argv)
    return int(getattr(importlib.import_module(MODULES[command]), command)(args))


def main(argv: list[str] | None = None) -> int:
    # A closed terminal or a cancelled job must take the running ranks down, as Ctrl-C does.
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a path or a unit that the locale cannot spell
        sys.stdout.reconfigure(errors="backslashreplace")
    return run_command("halostudy", lambda: _dispatch(sys.argv[1:] if argv is None else argv))
