"""Measures haloapp on this machine and prints a Markdown table. Needs only the standard library.

The status is 1 if a run fails or is wrong. A missed target is only marked: the targets are an
H100's, and another machine has its own speeds.
"""

import argparse
import functools
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import energy
import hypre
import lesson
from cases import CPU, GPU, NETWORK, Case, Figure

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("HALOAPP_BUILD", "build")
HALOAPP = str(BUILD / "haloapp")
MPIRUN = shlex.split(os.environ.get("MPIRUN") or "mpirun --oversubscribe")
TIMEOUT_SECONDS = 300
REFUSED = 2

Summary = dict[str, Any]


class RunError(Exception):
    def __init__(self, status: int, text: str) -> None:
        lines = text.strip().splitlines() or [f"status {status}"]
        super().__init__(next((x for x in reversed(lines) if x.startswith("haloapp:")), lines[0]))
        self.status = status


def launch(command: list[str], ranks: int = 1, mps: bool = False, hosts: str = "") -> str:
    if hosts:
        command = [
            str(ROOT / "scripts/on-hosts"),
            *hosts.split(),
            "--",
            "-np",
            str(ranks),
            *command,
        ]
    # One rank goes without a launcher, which would bind all of its threads to one core.
    elif ranks > 1:
        command = [*MPIRUN, "-np", str(ranks), *command]
    if mps:
        command = [str(ROOT / "scripts/with-mps"), *command]
    command = ["timeout", str(TIMEOUT_SECONDS), *command]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RunError(done.returncode, done.stderr)
    return done.stdout


@functools.cache
def haloapp(
    words: str, ranks: int = 1, mps: bool = False, hosts: str = "", _repeat: int = 0
) -> Summary:
    command = [HALOAPP, *words.split(), "output=none", "--json", "--quiet"]
    summary: Summary = json.loads(launch(command, ranks, mps, hosts))
    return summary


@functools.cache
def caller(
    name: str, words: str, ranks: int = 1, mps: bool = False, hosts: str = "", _repeat: int = 0
) -> Summary:
    """What a caller of the library measured, with haloapp's copy bandwidth at that size."""
    transport, edge = words.split()[:2]
    # This also refuses a transport that cannot run here.
    same = haloapp(f"grid={edge} loopback=on transport={transport} steps=0 analyze=off")
    output = launch([str(BUILD / name), *words.split()], ranks, mps, hosts)
    figures = {
        name: float(value)
        for name, value in re.findall(r"(\w+) (\S+?)(?: us|\n)", output.splitlines(True)[0])
    }
    return {
        "seconds_per_step": figures["step"] / 1e6,
        "compute_seconds": figures["compute"] / 1e6,
        "hidden": figures["hidden"],
        "effective_bandwidth_gbs": 16 * int(edge) ** 3 / figures["step"] / 1e3,
        "copy_bandwidth_gbs": same["copy_bandwidth_gbs"],
        "findings": [{"code": code} for code in re.findall(r"^(\w+): ", output, re.MULTILINE)],
    }


def figure_at(figure: Figure, summary: Summary, seconds_per_step: float) -> float:
    """The figure that this problem would have at that time per step."""
    speed = summary["seconds_per_step"] / seconds_per_step
    if figure == "of copy":
        return float(speed * summary["effective_bandwidth_gbs"] / summary["copy_bandwidth_gbs"])
    if figure == "GCell/s":
        return float(speed * summary["gcells_per_s"])
    if figure in ("ms/solve", "iterations"):
        return float(summary["step"] * (1e3 * seconds_per_step if figure == "ms/solve" else 1))
    if figure == "us/exchange":
        return float(summary["exchange_seconds"] * 1e6)
    if figure == "hidden" and summary["hidden"] is None:
        raise RunError(REFUSED, "`hidden` is lost in noise")
    return seconds_per_step * 1e6 if figure == "us/step" else float(summary["hidden"])


def show(figure: Figure, value: float) -> str:
    decimals = 3 if figure in ("of copy", "hidden") else 0 if value >= 100 else 2
    return f"{value:.{decimals}f}"


@dataclass(frozen=True)
class Bench:
    backend: str
    repeats: int
    textbook: str | None

    def runs(self, case: Case) -> list[Summary]:
        program: Callable[..., Summary] = functools.partial(caller, case.caller)
        words = case.words
        if not case.caller:
            program = haloapp
            words += f" backend={self.backend} initial=random"
            words += "" if case.analysed else " analyze=off"
        if "{half_compute_us}" in words:
            alone = program(words.format(half_compute_us=0), case.ranks, case.mps, case.hosts)
            words = words.format(half_compute_us=round(alone["compute_seconds"] / 2 * 1e6))
        if "{twice_exchange}" in words:
            trial = program(words.format(twice_exchange=100), case.ranks, case.mps, case.hosts)
            work = 100 * 2 * trial["exchange_seconds"] / trial["compute_seconds"]
            words = words.format(twice_exchange=round(work))
        return [
            program(words, case.ranks, case.mps, case.hosts, repeat)
            for repeat in range(self.repeats)
        ]

    def figures(self, case: Case) -> list[float]:
        return [figure_at(case.figure, run, run["seconds_per_step"]) for run in self.runs(case)]

    def verdict(self, case: Case) -> str:
        limit = case.at_least if case.at_least is not None else case.at_most
        if limit is None:
            return ""
        value, text = median(self.figures(case)), f"{limit:g}"
        if case.relative_to:
            base = median(self.figures(case.relative_to))
            limit, text = limit * base, f"{text} x {show(case.figure, base)}"
        if case.at_least is not None:
            return f">= {text}" + ("" if value >= limit else " MISSED")
        return f"<= {text}" + ("" if value <= limit else " MISSED")

    def textbook_figure(self, case: Case) -> str:
        if not case.textbook:
            return ""
        command = lesson.baseline(BUILD, case.textbook[0])
        if self.textbook:
            command = [self.textbook, *map(str, case.textbook)]
        figures = []
        for run in self.runs(case):
            output = launch(command, case.ranks, case.mps)
            found = re.search(r"priority ([0-9.]+)" if self.textbook else lesson.TIME, output)
            if not found:
                raise RunError(1, f"{self.textbook} printed no `priority MILLISECONDS`")
            figures.append(figure_at(case.figure, run, float(found[1]) / 1e3))
        return show(case.figure, median(figures))

    def row(self, case: Case) -> list[str]:
        runs, figures = self.runs(case), self.figures(case)
        codes = {finding["code"] for run in runs for finding in run["findings"]}
        return [
            f"{show(case.figure, median(figures))} {case.figure}",
            f"{show(case.figure, min(figures))} to {show(case.figure, max(figures))}",
            self.verdict(case),
            self.textbook_figure(case),
            f"{median(run['copy_bandwidth_gbs'] for run in runs):.0f}",
            ", ".join(sorted(codes)) if case.analysed else "",
        ]


def run_group(name: str, repeats: int, textbook: str | None) -> bool:
    if name == "energy":
        return energy.run_group(["timeout", str(TIMEOUT_SECONDS), HALOAPP])
    bench = Bench("cuda" if name in GPU else "cpu", repeats, textbook)
    print(f"\n### {name}\n")
    if name in ("lesson", "hypre"):
        try:
            if name == "lesson":
                haloapp("grid=8 steps=0 analyze=off backend=cuda")  # says why, if there is no GPU
            (lesson.measure if name == "lesson" else hypre.measure)(BUILD, launch, repeats)
        except RunError as error:
            print(f"FAILED: {error}")
            return False
        return True
    print("| ranks | settings | median | range | target | textbook | copy, GB/s | notes |")
    print("|---|---|---|---|---|---|---|---|")
    right = True
    for case in (GPU | CPU | NETWORK)[name]:
        try:
            cells = bench.row(case)
        except RunError as error:
            right &= error.status == REFUSED
            cells = ["not run" if error.status == REFUSED else "FAILED", *[""] * 4, str(error)]
        ranks = f"{case.ranks}, MPS" if case.mps else str(case.ranks)
        ranks += f", hosts `{case.hosts}`" if case.hosts else ""
        print(f"| {ranks} | `{case.words}` | {' | '.join(cells)} |", flush=True)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    groups = [*GPU, *CPU, *NETWORK, "energy", "hypre"]
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(groups)}; default: by backend")
    parser.add_argument(
        "--textbook",
        metavar="PROGRAM",
        help="a code to time in place of the lesson's solution. It takes the cells along a rank's "
        "edge and one of staged, device or peer, and prints `priority MILLISECONDS`",
    )
    parser.add_argument(
        "--repeats",
        type=int,
        default=3,
        choices=range(1, 100),
        metavar="N",
        help="runs of each case (default 3)",
    )
    options = parser.parse_args()
    if unknown := set(options.groups) - set(groups):
        parser.error(f"no such group: {', '.join(sorted(unknown))}")
    try:
        print(launch([HALOAPP, "--version"]), end="")
        on_gpu = haloapp("grid=8 steps=0 analyze=off")["config"]["backend"] == "cuda"
    except RunError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    results = [
        run_group(name, options.repeats, options.textbook)
        for name in options.groups or (GPU if on_gpu else CPU)
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
