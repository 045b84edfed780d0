"""Times the lesson's programs, and apart from them the parts that halolesson's clock adds up."""

import json
from collections.abc import Callable
from pathlib import Path
from re import findall
from statistics import median

PROGRAMS = ("task", "no_priority", "solution")
TIME = r"([0-9.]+) ms a step"


def baseline(build: Path, edge: int) -> list[str]:
    """The solution on haloapp's own problem, whose bulk kernel does its work once."""
    steps = 2000 if edge <= 64 else 60
    return [str(build / "examples/lesson/solution"), str(edge), str(steps), "1"]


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
    print("| program | median | range |")
    print("|---|---|---|")
    for name, runs in times.items():
        print(f"| {name} | {median(runs):.2f} ms | {min(runs):.2f} to {max(runs):.2f} |")
    print(f"\nThe parts' durations are in {path}.")
