"""halolesson's command line."""

import argparse
import dataclasses
import json
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from halotools import __version__
from halotools.errors import UserError, run_command
from halotools.groups import group_by
from halotools.lesson import picture
from halotools.lesson.check import Result, check
from halotools.lesson.clock import RECORDED, Durations
from halotools.lesson.program import build_stand_in
from halotools.plot.timeline import MOST_RUNS, draw_panels
from halotools.style import PICTURE_FORMATS, save_figure
from halotools.text import printable
from halotools.units import format_seconds, plural

VERDICTS = ("passed", "failed", "not compiled")
MOST_SHOWN = 6  # findings; --json has all
WIDTH = 100


def _paragraph(text: str, first: str, rest: str) -> str:
    """Lines after the first are a compiler's, and keep their shape."""
    sentence, *others = (printable(line) for line in text.split("\n"))
    wrapped = textwrap.wrap(
        sentence,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=False,
    )
    return "\n".join([*wrapped, *(rest + line for line in others)])


def _print(result: Result) -> None:
    why = plural(len(result.findings), "finding") if result.findings else ""
    verdict = f"{VERDICTS[result.status]}: {why or 'right, free of races and overlapped'}"
    print(printable(f"{result.path}: {verdict}"))
    for finding in result.findings[:MOST_SHOWN]:
        print(_paragraph(f"{finding.code}: {finding.text}", "  ", "    "))
        for line in finding.lines:
            for text in result.source[line - 1 : line]:
                print(f"    {line:4} | {printable(text.strip().expandtabs(1))}")
        print(_paragraph(f"Hint: {finding.hint}", "    ", "    "))
    if len(result.findings) > MOST_SHOWN:
        print(f"  and {len(result.findings) - MOST_SHOWN} more, which --json lists")
    if result.seconds_per_step:
        print(f"  On the simulated clock, a step takes {format_seconds(result.seconds_per_step)}.")


def _as_json(result: Result, drawn: Path | None) -> dict[str, Any]:
    return {
        "file": str(result.path),
        "status": result.status,
        "verdict": VERDICTS[result.status],
        "findings": [dataclasses.asdict(finding) for finding in result.findings],
        "modelled_seconds_per_step": result.seconds_per_step,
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
    durations = Durations.read(arguments.durations)
    results = []
    with tempfile.TemporaryDirectory(prefix="halolesson-") as folder:
        stand_in = build_stand_in(Path(folder))
        for path in arguments.files:
            results.append(check(path, stand_in, durations))
            if not arguments.json:
                _print(results[-1])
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
        "2: it does not compile. The files run as you, with no sandbox.",
    )
    command.add_argument("files", nargs="+", type=Path, metavar="FILE.c")
    command.add_argument("--json", action="store_true", help="print one JSON object instead")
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
