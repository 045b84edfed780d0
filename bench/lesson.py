"""Times the lesson's programs, and apart from them the parts that halolesson's clock adds up."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from re import findall
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "examples/lesson"
PROGRAMS = ("task", "no_priority", "solution")
TIME = r"([0-9.]+) ms a step"


def baseline(build: Path, edge: int) -> list[str]:
    """The solution on haloapp's own problem, whose bulk kernel does its work once."""
    steps = 2000 if edge <= 64 else 60
    return [str(build / "examples/lesson/solution"), str(edge), str(steps), "1"]


def modelled(folder: Path, durations: Path) -> list[float]:
    """Milliseconds a step. halolesson's status is 1 here, since two of the programs fail it."""
    sources = [SOURCES / "task.c", folder / "no_priority.c", SOURCES / "solution.c"]
    words = ["check", "--json", "--no-picture", "--durations", durations, *sources]
    command = [sys.executable, str(ROOT / "scripts/halolesson"), *map(str, words)]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
    if not output:
        sys.exit(f"bench: halolesson did not run; the parts' durations are in {durations}")
    return [1e3 * file["modelled_seconds_per_step"] for file in json.loads(output)["files"]]


def measure(build: Path, launch: Callable[[list[str]], str], repeats: int) -> None:
    folder = build / "examples/lesson"
    parts = []
    times: dict[str, list[float]] = {name: [] for name in PROGRAMS}
    # In turns, because the speed of the host's copies drifts.
    for _ in range(repeats):
        parts.append(json.loads(launch([str(build / "bench/lesson_parts")])))
        for name in PROGRAMS:
            times[name] += map(float, findall(TIME, launch([str(folder / name)])))
    durations = {
        key: round(median(run[key] for run in parts), 3) if isinstance(value, float) else value
        for key, value in parts[0].items()
    }
    path = folder / "durations.json"
    path.write_text(json.dumps(durations, indent=2) + "\n")
    print("| program | median | range | simulated clock | its error |")
    print("|---|---|---|---|---|")
    for (name, runs), model in zip(times.items(), modelled(folder, path), strict=True):
        print(
            f"| `{name}.c` | {median(runs):.2f} ms | {min(runs):.2f} to {max(runs):.2f} "
            f"| {model:.2f} ms | {model / median(runs) - 1:+.0%} |"
        )
    print(f"\nFor this GPU's timelines: halolesson check --durations {path} FILE.c")
