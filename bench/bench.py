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
from pathlib import Path
from typing import Any

from cases import CPU, GPU, Case, Figure

ROOT = Path(__file__).resolve().parent.parent
HALOAPP = str(ROOT / os.environ.get("HALOAPP_BUILD", "build") / "haloapp")
MPIRUN = shlex.split(os.environ.get("MPIRUN") or "mpirun --oversubscribe")
TIMEOUT_SECONDS = 300
REFUSED = 2

Summary = dict[str, Any]


class RunError(Exception):
    def __init__(self, status: int, text: str) -> None:
        lines = text.strip().splitlines() or [f"status {status}"]
        super().__init__(next((x for x in reversed(lines) if x.startswith("haloapp:")), lines[0]))
        self.status = status


def launch(command: list[str], ranks: int = 1, mps: bool = False) -> str:
    # One rank goes without a launcher, which would bind all of its threads to one core.
    if ranks > 1:
        command = [*MPIRUN, "-np", str(ranks), *command]
    if mps:
        command = [str(ROOT / "scripts/with-mps"), *command]
    command = ["timeout", str(TIMEOUT_SECONDS), *command]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RunError(done.returncode, done.stderr)
    return done.stdout


@functools.cache
def haloapp(words: str, ranks: int = 1, mps: bool = False) -> Summary:
    command = [HALOAPP, *words.split(), "output=none", "--json", "--quiet"]
    summary: Summary = json.loads(launch(command, ranks, mps))
    return summary


def measure(case: Case, backend: str) -> Summary:
    words = f"{case.words} backend={backend} initial=random"
    if "{half_compute_us}" in words:
        alone = haloapp(words.format(half_compute_us=0), case.ranks, case.mps)
        words = words.format(half_compute_us=round(alone["compute_seconds"] / 2 * 1e6))
    if case.figure != "hidden":
        words += " analyze=off"
    return haloapp(words, case.ranks, case.mps)


def figure_at(figure: Figure, summary: Summary, seconds_per_step: float) -> float:
    """The figure that this problem would have at that time per step."""
    speed = summary["seconds_per_step"] / seconds_per_step
    if figure == "of copy":
        return float(speed * summary["effective_bandwidth_gbs"] / summary["copy_bandwidth_gbs"])
    if figure == "GCell/s":
        return float(speed * summary["gcells_per_s"])
    return seconds_per_step * 1e6 if figure == "us/step" else float(summary["hidden"])


def figure_of(case: Case, backend: str) -> float:
    summary = measure(case, backend)
    return figure_at(case.figure, summary, summary["seconds_per_step"])


def show(figure: Figure, value: float) -> str:
    return (
        f"{value:.3f}"
        if figure in ("of copy", "hidden")
        else f"{value:.{0 if value >= 100 else 2}f}"
    )


def verdict(case: Case, backend: str) -> str:
    limit = case.at_least if case.at_least is not None else case.at_most
    if limit is None:
        return ""
    value, text = figure_of(case, backend), f"{limit:g}"
    if case.relative_to:
        base = figure_of(case.relative_to, backend)
        limit, text = limit * base, f"{text} x {show(case.figure, base)}"
    if case.at_least is not None:
        return f">= {text}" + ("" if value >= limit else " MISSED")
    return f"<= {text}" + ("" if value <= limit else " MISSED")


def textbook_figure(case: Case, backend: str, program: str | None) -> str:
    if not program or not case.textbook:
        return ""
    edge, mode = case.textbook
    output = launch([program, str(edge), mode], case.ranks, case.mps)
    found = re.search(r"priority ([0-9.]+)", output)
    if not found:
        raise RunError(1, f"{program} printed no `priority MILLISECONDS`")
    return show(case.figure, figure_at(case.figure, measure(case, backend), float(found[1]) / 1e3))


def row(case: Case, backend: str, textbook: str | None) -> list[str]:
    summary = measure(case, backend)
    findings = [finding["code"] for finding in summary["findings"]]
    return [
        f"{show(case.figure, figure_of(case, backend))} {case.figure}",
        verdict(case, backend),
        textbook_figure(case, backend, textbook),
        f"{summary['copy_bandwidth_gbs']:.0f}",
        ", ".join(findings) if case.figure == "hidden" else "",
    ]


def run_group(name: str, textbook: str | None) -> bool:
    backend = "cuda" if name in GPU else "cpu"
    print(f"\n### {name}\n")
    print("| ranks | settings | measured | target | textbook | copy, GB/s | findings |")
    print("|---|---|---|---|---|---|---|")
    right = True
    for case in (GPU | CPU)[name]:
        try:
            cells = row(case, backend, textbook)
        except RunError as error:
            right &= error.status == REFUSED
            cells = ["not run" if error.status == REFUSED else "FAILED", "", "", "", str(error)]
        ranks = f"{case.ranks}, MPS" if case.mps else str(case.ranks)
        print(f"| {ranks} | `{case.words}` | {' | '.join(cells)} |", flush=True)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    groups = [*GPU, *CPU]
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(groups)}; default: by backend")
    parser.add_argument(
        "--textbook",
        metavar="PROGRAM",
        help="another halo code to time beside haloapp: see docs/performance.md",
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
        run_group(name, options.textbook) for name in options.groups or (GPU if on_gpu else CPU)
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
