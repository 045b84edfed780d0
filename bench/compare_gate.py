"""Measures `halostudy compare` on real runs: false alarms, and planted slow-downs caught.

Each trial repeats a small study whose steps an emulated link dominates, and runs it once more with
that link 15% slower. Both are compared with the trial before. Run it on an idle machine. The status
is 1 if there is more than one false alarm in 20, or a slow-down is missed or not laid to the
exchange. A folder that already holds the studies is only compared again.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

HALOSTUDY = [sys.executable, str(Path(__file__).resolve().parent.parent / "scripts/halostudy")]
STUDY = ["backend=cpu", "transport=mpi", "loopback=on", "grid=16", "steps=40", "warmup=2"]
SLOW_DOWN, UNCLEAR, REGRESSION = 1.15, 1, 4


def study(folder: Path, latency_us: float, args: argparse.Namespace) -> Path:
    command = [*HALOSTUDY, "run", *STUDY, f"link_latency_us={latency_us:g}", "-o", str(folder)]
    command += ["--ranks", *args.ranks, "--repeats", args.repeats]
    subprocess.run([*command, "--no-check", "--no-report", "--quiet"], check=True)
    return folder


def compare(baseline: Path, new: Path) -> Any:
    command = [*HALOSTUDY, "compare", str(baseline), str(new), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def described(result: Any) -> str:
    points = (f"{p['change']:+.1%} (noise {p['noise']:.1%})" for p in result["points"])
    return f"status {result['status']}, {', '.join(points)}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--latency-us", type=float, default=3000)
    parser.add_argument("--ranks", nargs="+", default=["1", "2"])
    parser.add_argument("--repeats", default="3")
    args = parser.parse_args()
    os.environ.setdefault("OMP_NUM_THREADS", "1")

    alarms = unclear = caught = laid = 0
    baseline = study(args.folder / "same0", args.latency_us, args)
    for trial in range(1, args.trials + 1):
        slowed = study(args.folder / f"slow{trial}", SLOW_DOWN * args.latency_us, args)
        repeat = study(args.folder / f"same{trial}", args.latency_us, args)
        same, slow = compare(baseline, repeat), compare(baseline, slowed)
        alarms += same["status"] != 0
        unclear += same["status"] == UNCLEAR
        caught += slow["status"] == REGRESSION
        causes = {tuple(p["causes"]) for p in slow["points"] if p["verdict"] == "slower"}
        laid += causes == {("exchange",)}
        print(f"{trial:2}  repeat: {described(same)}; slowed: {described(slow)}", flush=True)
        baseline = repeat
    print(f"Of {args.trials} repeats, {alarms} did not pass; {unclear} of those were inconclusive.")
    print(f"Of {args.trials} slow-downs, {caught} were caught, and {laid} laid to the exchange.")
    return int(alarms > args.trials / 20 or laid < args.trials)


if __name__ == "__main__":
    sys.exit(main())
