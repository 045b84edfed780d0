"""The group `hypre`: a multigrid solve on 2 CPU ranks beside hypre's, as whole programs."""

import json
import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from cases import MULTIGRID

EDGE, RANKS, TARGET = 192, 2, 0.5
PROBLEM = f"grid={EDGE} {MULTIGRID} boundary=dirichlet initial=random backend=cpu"
# hypre's program makes no trials and checks nothing either.
VARIANTS = ("analyze=off verify=off warmup=0 transport=mpi", "analyze=off")
DEBIAN = "-isystem /usr/include/hypre -lHYPRE"

Launch = Callable[[list[str], int], str]


def timed(launch: Launch, command: list[str]) -> tuple[float, float, float]:
    """Its iterations, and the seconds of its solve and of the whole program."""
    start = time.perf_counter()
    summary = json.loads(launch(command, RANKS))
    whole = time.perf_counter() - start
    return summary["step"], summary["step"] * summary["seconds_per_step"], whole


def measure(build: Path, launch: Launch, repeats: int) -> None:
    program, source = str(build / "hypre"), str(Path(__file__).with_suffix(".c"))
    flags = shlex.split(os.environ.get("HYPRE_FLAGS") or DEBIAN)
    launch([os.environ.get("MPICC") or "mpicc", "-O2", source, "-o", program, *flags], 1)
    haloapp = [str(build / "haloapp"), *PROBLEM.split(), "output=none", "--json", "--quiet"]
    commands = {"hypre": [program, str(EDGE)]}
    commands |= {f"haloapp `{words}`": [*haloapp, *words.split()] for words in VARIANTS}
    rounds = [[timed(launch, command) for command in commands.values()] for _ in range(repeats)]

    print("| code | iterations | solve, s | whole program, s | range | over hypre's | target |")
    print("|---|---|---|---|---|---|---|")
    hypre = median(runs[0][2] for runs in rounds)
    for number, name in enumerate(commands):
        iterations, solves, wholes = zip(*(runs[number] for runs in rounds), strict=True)
        ratio = median(wholes) / hypre
        target = f"<= {TARGET}" + " MISSED" * (ratio > TARGET) if number == 1 else ""
        print(
            f"| {name} | {median(iterations):g} | {median(solves):.2f} | {median(wholes):.2f} "
            f"| {min(wholes):.2f} to {max(wholes):.2f} | {ratio:.2f} | {target} |"
        )
