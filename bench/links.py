"""Counts how often haloapp --links names the right thing, and times the judging of 4,096 hosts.

usage: python3 bench/links.py [HALOAPP HOSTS...]

With arguments, it plants faults between that many emulated hosts. Without, it makes up a matrix.
"""

import ctypes
import importlib
import itertools
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
made_up = importlib.import_module("synthetic_links")

MBIT, RUNS, MANY = 300, 20, 4096
SELF, CHILDREN = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
Named = tuple[int, list[list[int]], list[str]]  # the status, the slow pairs and the slow hosts


def names(expected: Named, haloapp: str, hosts: int, *settings: str) -> bool:
    """A miss may not come again, so its figures are printed."""
    command = [ROOT / "scripts/on-hosts", hosts, f"rate={MBIT}mbit", *settings, "--", "-np", hosts]
    command += [haloapp, "--links", "--json", "backend=cpu", "grid_per_rank=128", "output=none"]
    done = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    summary = json.loads(done.stdout)
    pairs = sorted(sorted(pair["ranks"]) for pair in summary["slow_pairs"])
    right = (done.returncode, pairs, summary["slow_hosts"]) == expected
    if not right:
        shown = ("slow_hosts", "slow_pairs", "unconfirmed_pairs", "between_hosts")
        figures = {key: summary[key] for key in shown}
        print(f"{hosts} hosts, {settings}: status {done.returncode}, {figures}", flush=True)
    return right


def plant(haloapp: str, hosts: int) -> None:
    pairs = [list(pair) for pair in itertools.combinations(range(hosts), 2)]
    random.Random(hosts).shuffle(pairs)
    right: Counter[str] = Counter()
    for run in range(RUNS):
        (a, b), host = pairs[run % len(pairs)], run % hosts
        cases: dict[str, tuple[list[str], Named]] = {
            "slow pair": ([f"pair={a + 1}:{b + 1}:{MBIT // 3}mbit"], (4, [[a, b]], [])),
            "slow host": (
                [f"throttle={host + 1}:{MBIT // 2}mbit"],
                (4, sorted(pair for pair in pairs if host in pair), [f"node{host + 1}"]),
            ),
            "healthy": ([f"far={hosts // 2 + 1}:2"] * (run % 2), (0, [], [])),
        }
        for case, (settings, expected) in cases.items():
            right[case] += names(expected, haloapp, hosts, *settings)
    for case, count in right.items():
        print(f"{hosts} hosts, {case}: right in {count} of {RUNS}", flush=True)


def judged(seconds: np.ndarray, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Which pairs are slow, and which hosts are blamed."""
    build = [os.environ.get("CC", "cc"), "-O2", "-shared", "-fPIC", f"-I{ROOT}/src"]
    build += [f"{ROOT}/{name}.c" for name in ("bench/links_judge", "src/analysis/pairs_judge")]
    subprocess.run([*build, "-o", f"{folder}/judge.so"], check=True)
    times = [np.ascontiguousarray(t, "f4") for t in (made_up.healthy_times(MANY, 2) / 50, seconds)]
    slow, blamed = np.empty((MANY, MANY), bool), np.empty(MANY, bool)
    ctypes.CDLL(f"{folder}/judge.so").judge(MANY, *(a.ctypes for a in (*times, slow, blamed)))
    return slow, np.flatnonzero(blamed)


def make_up(folder: Path) -> None:
    seconds = made_up.healthy_times(MANY, seed=1)
    seconds[77] = seconds[:, 77] = 2 * seconds[77]
    seconds[5, 3000] = seconds[3000, 5] = 3e-4
    start = time.monotonic()
    slow, blamed = judged(seconds, folder)
    others = [pair for pair in np.argwhere(np.triu(slow)).tolist() if not set(pair) & {*blamed}]
    path = made_up.write_links(folder / "many.h5", seconds, 2 * slow, blamed)
    subprocess.run([sys.executable, ROOT / "scripts/haloplot", "report", path], check=True)
    kib = max(resource.getrusage(who).ru_maxrss for who in (SELF, CHILDREN))
    print(f"Named hosts {blamed.tolist()} and pairs {others}.")
    print(f"Judged and drawn in {time.monotonic() - start:.1f} s and {kib / 2**20:.2f} GiB.")


if __name__ == "__main__":
    if not sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            make_up(Path(scratch))
    for count in sys.argv[2:]:
        plant(sys.argv[1], int(count))
