"""The command line of halostudy."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from halotools import __version__
from halotools.errors import UserError
from halotools.study.folder import DEFAULT_LAUNCHER, Settings
from halotools.units import amount

SETTING = re.compile(r"([A-Za-z][\w-]*)=(.*)", re.DOTALL)
SBATCH_OPTIONS = ("account", "partition", "qos", "time", "nodelist", "exclude", "constraint")

EXAMPLES = """examples:
  halostudy run grid=512 --ranks 1 2 4 8 -o strong
  halostudy run input.cfg grid_per_rank=256 --ranks 1 2 4 8 --vary transport mpi staged -o weak
  halostudy slurm grid_per_rank=512 --nodes 1 2 4 8 --gpus-per-node 4 --time 20 --submit -o big
  halostudy report strong weak -o both.html
  halostudy compare last-week this-week --threshold 5
  halostudy predict weak --latency-us 2 --bandwidth-gbs 25"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999,999,999")
    return int(text)


def percent(text: str) -> float:
    return amount(text.removesuffix("%"))


def key_name(text: str) -> str:
    return text.lower().replace("-", "_")


def split_words(words: list[str]) -> tuple[list[Path], Settings]:
    """Paths, and key=value settings."""
    paths: list[Path] = []
    settings: Settings = {}
    for word in words:
        match = SETTING.fullmatch(word)
        if not match or Path(word).exists():
            paths.append(Path(word))
        elif settings.setdefault(key_name(match[1]), match[2]) != match[2]:
            raise UserError(f"{match[1]} is given twice; to sweep it, use --vary {match[1]} V1 V2")
    return paths, settings


def take_list(values: list[str], belongs: Callable[[str], object], words: list[str]) -> list[str]:
    """A flag's own values. argparse also hands it the settings that follow: those join `words`."""
    end = next((i for i, value in enumerate(values) if not belongs(value)), len(values))
    words += values[end:]
    return values[:end]


def _study_arguments(parser: Parser, launcher: str) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="CONFIG | key=value", help="as for haloapp")
    add("-o", "--output", type=Path, default=Path("study"), metavar="FOLDER",
        help="holds the study; naming an existing one resumes it (default: study)")  # fmt: skip
    add("--ranks", nargs="+", metavar="N", help="rank counts (default: 1 2 4 8)")
    add("--nodes", nargs="+", metavar="N", help="node counts, instead of --ranks")
    add("--ranks-per-node", type=count, metavar="N")
    add("--vary", nargs="+", action="append", default=[], metavar=("KEY", "VALUE"),
        help="a curve for each value; given again, for each combination")  # fmt: skip
    add("--strong", action="store_true", help="keep the total size fixed, as grid= does")
    add("--weak", action="store_true", help="keep the size per rank fixed, as grid_per_rank= does")
    add("--repeats", type=count, metavar="N", help="runs of each point (default: 3)")
    add("--timeout", type=amount, metavar="SECONDS", help="for each run (default: 600; 0: none)")
    add("--launcher", metavar="TEMPLATE",
        help=f"with {{ranks}}, {{nodes}} and {{ranks_per_node}} (default: {launcher})")  # fmt: skip
    add("--haloapp", metavar="PATH", help="default: the one beside these tools, or on PATH")
    add("--no-check", action="store_true", help="do not ask haloapp --check first")


def _run_arguments(parser: Parser) -> None:
    _study_arguments(parser, DEFAULT_LAUNCHER)
    add = parser.add_argument
    add("--only", nargs="+", metavar="CURVE/RANKS", help="only these points of an existing study")
    add("--no-report", action="store_true", help="do not write the report at the end")
    add("--quiet", action="store_true", help="print only failures")


def _slurm_arguments(parser: Parser) -> None:
    _study_arguments(parser, "srun")
    add = parser.add_argument
    add("--gpus-per-node", metavar="[TYPE:]N",
        help="implies backend=cuda, and is the default of --ranks-per-node")  # fmt: skip
    add("--cpus-per-rank", type=count, metavar="N")
    for name in SBATCH_OPTIONS:
        add(f"--{name}", help="as for sbatch")
    add("--exclusive", action="store_true", help="share no node with other jobs")
    add("--sbatch", action="append", default=[], metavar="NAME[=VALUE]",
        help="any other long option of sbatch; may be given again")  # fmt: skip
    add("--preamble", action="append", default=[], metavar="CODE | FILE",
        help="shell code to run first, such as 'module load cuda'; may be given again")  # fmt: skip
    add("--one-allocation", action="store_true", help="one job for all, not one for each point")
    add("--submit", action="store_true", help="hand the jobs to sbatch")


def _page_arguments(parser: Parser, default: str, title: str = "") -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="PAGE | FOLDER", help=f"default: {default}")
    add("--format", choices=("png", "svg", "pdf"), default="png", help="of the separate figures")
    if title:
        add("--title", default=title, metavar="TEXT", help=f"of the page (default: {title})")
        add("--system", default="", metavar="NAME", help="the machine's name, put before the title")


def _report_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="STUDY | FILE", help="folders or outputs (default: study)")
    add("--baseline", type=count, metavar="RANKS", help="default: each curve's fewest ranks")
    add("--efficiency", type=percent, default=80.0, metavar="PERCENT",
        help="name the largest job that keeps this (default: %(default)g)")  # fmt: skip
    add("--min-gcells", type=amount, default=0.0, metavar="RATE",
        help="status 4 if a host has a rank that computes fewer GCell/s")  # fmt: skip
    add("--min-link-gbs", type=amount, default=0.0, metavar="RATE",
        help="status 4 if a host's slowest link carries fewer GB/s")  # fmt: skip
    _page_arguments(parser, "report.html in the first study", "haloapp scaling study")


def _compare_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "baseline",
        type=Path,
        metavar="BASELINE",
        help="a study folder, or an output of haloapp or of its --links",
    )
    add("new", type=Path, nargs="+", metavar="NEW",
        help="the same; of several, the last is judged and the page shows the trend")  # fmt: skip
    add("--threshold", type=percent, default=5.0, metavar="PERCENT",
        help="status 4 if a point is slower by this and by its noise (default: 5)")  # fmt: skip
    add("--strict", action="store_true", help="status 1 also if the baseline lacks a point")
    add("--json", action="store_true", help="print the JSON instead of the table")
    _page_arguments(parser, "compare.html in the last study", "haloapp against its baseline")


def _predict_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="STUDY | FILE | key=value",
        help="the runs to fit, and the grid=, grid_per_rank= and fuse= to project")  # fmt: skip
    add("--latency-us", type=amount, metavar="US", help="of the network, one way")
    add("--bandwidth-gbs", type=amount, metavar="GBS", help="of the network, in 1e9 B/s per rank")
    add("--ranks-per-node", type=count, metavar="N",
        help="larger runs use the network (default: the most measured on a host)")  # fmt: skip
    add("--max-ranks", type=count, default=100_000, metavar="N", help="default: 100000")
    add("--haloapp", metavar="PATH",
        help="asked for the splits (default: the one beside these tools, or on PATH)")  # fmt: skip
    add("--validate", nargs="+", default=[], metavar="STUDY",
        help="runs to leave out of the fit and compare the model with")  # fmt: skip
    _page_arguments(parser, "predict.html in the first study")


COMMANDS = {
    "run": (_run_arguments, "run a strong or weak scaling study, or resume one"),
    "slurm": (_slurm_arguments, "write a study as sbatch jobs, and submit them"),
    "report": (_report_arguments, "write an HTML page, CSV tables and figures"),
    "compare": (_compare_arguments, "say whether a study is slower than a baseline, and why"),
    "predict": (_predict_arguments, "fit a model to runs, and project it to a larger machine"),
}


def parse(argv: list[str]) -> tuple[str, argparse.Namespace]:
    """Two stages, because argparse cannot mix flags and settings freely under sub-commands."""
    top = Parser(
        prog="halostudy",
        description="Scaling studies with haloapp.\n\n"
        + "\n".join(f"  {name:8} {text}" for name, (_, text) in COMMANDS.items()),
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"halostudy {__version__}")
    top.add_argument("command", choices=COMMANDS, help="each has its own --help")
    command = top.parse_args(argv[:1]).command
    add_arguments, description = COMMANDS[command]
    parser = Parser(prog=f"halostudy {command}", description=description)
    add_arguments(parser)
    return command, parser.parse_intermixed_args(argv[1:])
