"""halolesson's command line."""

import argparse
import dataclasses
import json
import math
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from halotools import __version__
from halotools.errors import UserError, run_command
from halotools.groups import group_by
from halotools.lesson import picture
from halotools.lesson.check import Result, check
from halotools.lesson.clock import RECORDED, Durations
from halotools.lesson.judge import WITHIN_PERCENT
from halotools.lesson.program import build_stand_in
from halotools.lesson.report import report
from halotools.plot.timeline import MOST_RUNS, draw_panels
from halotools.style import PICTURE_FORMATS, save_figure
from halotools.text import printable


def _as_json(result: Result, drawn: Path | None) -> dict[str, Any]:
    return {
        "file": str(result.path),
        "status": result.status,
        "verdict": result.verdict,
        "findings": [dataclasses.asdict(finding) for finding in result.findings],
        "modelled_seconds_per_step": result.seconds_per_step,
        "exposed_seconds": result.timeline.exposed_seconds(),
        "picture": drawn and str(drawn),
    }


def _draw(results: Sequence[Result], durations: Durations, path: Path) -> Path | None:
    """A picture that cannot be written changes no verdict."""
    try:
        save_figure(draw_panels([picture.panel(result, durations) for result in results]), path)
    except UserError as error:
        print(f"halolesson: {error}", file=sys.stderr)
        return None
    return path


def _check(arguments: argparse.Namespace) -> int:
    output = arguments.output
    if output and output.suffix.lower().lstrip(".") not in PICTURE_FORMATS:
        raise UserError(f"{output}: a picture's name must end in .png, .svg or .pdf")
    if output and len(arguments.files) > MOST_RUNS:
        raise UserError(f"one picture holds {MOST_RUNS} files; leave --output out to get one each")
    if not 0 <= arguments.within < math.inf:
        raise UserError(f"--within takes a percentage of 0 or more, not {arguments.within:g}")
    durations = Durations.read(arguments.durations)
    results = []
    with tempfile.TemporaryDirectory(prefix="halolesson-") as folder:
        stand_in = build_stand_in(Path(folder))
        for path in arguments.files:
            results.append(check(path, stand_in, durations, arguments.within))
            if not arguments.json:
                print(report(results[-1]))
    timed = (result for result in results if result.seconds_per_step and not arguments.no_picture)
    pictures = group_by(timed, lambda result: output or result.path.with_suffix(".timeline.png"))
    drawn: dict[Path, Path] = {}
    for path, group in pictures.items():
        if _draw(group, durations, path):
            drawn |= {result.path: path for result in group}
            if not arguments.json:
                print(f"wrote {printable(str(path))}")
    if arguments.json:
        files = [_as_json(result, drawn.get(result.path)) for result in results]
        print(json.dumps({"durations": durations.about, "files": files}, indent=2))
    return max(result.status for result in results)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="halolesson", description="Judges a student's halo step, without a GPU or MPI."
    )
    parser.add_argument("--version", action="version", version=f"halolesson {__version__}")
    command = parser.add_subparsers(dest="command", required=True).add_parser(
        "check",
        help="compile, run and judge files that began as examples/lesson/task.c",
        epilog="The status is the worst file's. 0: right, free of races and overlapped; 1: not; "
        "2: it cannot be judged. The files run as you, with no sandbox.",
    )
    command.add_argument("files", nargs="+", type=Path, metavar="FILE.c")
    command.add_argument("--json", action="store_true", help="print one JSON object instead")
    command.add_argument(
        "--within",
        type=float,
        default=WITHIN_PERCENT,
        metavar="PERCENT",
        help="fail a step that is more than this much longer than the solution's (%(default)s)",
    )
    pictures = command.add_mutually_exclusive_group()
    pictures.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="PICTURE",
        help="one .png, .svg or .pdf of all timelines (default: FILE.timeline.png for each)",
    )
    pictures.add_argument("--no-picture", action="store_true", help="draw no timeline")
    command.add_argument(
        "--durations",
        type=Path,
        default=RECORDED,
        metavar="FILE",
        help="for the simulated clock, from `make bench BENCH=lesson` (default: an H100's)",
    )
    return parser


def main(words: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(words)
    return run_command("halolesson", lambda: _check(arguments))
