"""What 1.0.0 had and later releases replaced, kept so that programs written against it work.

haloapp's own code does not use any of it, beyond filling the fields that those programs expect.
The standings compare times with fixed limits and can blame a healthy host, so halostudy prints
haloapp's findings instead.

Each name is imported by the module that used to define it. To avoid a circle, the functions here
import from those modules only when they are called.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from halotools.hdf5 import Table
    from halotools.study.curves import Collection
    from halotools.study.geometry import Triple
    from halotools.study.measurement import Measurement
    from halotools.study.outliers import Standing

FAR_FROM_MEDIAN = 0.15
MOST_NAMED_HOSTS = 5
PROBLEM_KEYS = ("grid", "stencil", "precision", "variables", "boundary", "alpha", "initial", "seed")
SEAT_COLUMNS = ("host", "threads", "local_rank", "local_ranks", "gpu_name", "driver_version")
SLOW_HOST, SLOW_LINK = 1.2, 2.0  # times the median of their peers


def _splits(ranks: int) -> Iterator[Triple]:
    small = [n for n in range(1, math.isqrt(ranks) + 1) if ranks % n == 0]
    divisors = sorted({*small, *(ranks // n for n in small)})
    for x, y in itertools.product(divisors, repeat=2):
        if ranks % (x * y) == 0:
            yield x, y, ranks // (x * y)


def most_cubic_split(ranks: int) -> Triple:
    return min(_splits(ranks), key=sum)


def cheapest_split(config: dict[str, Any], grid: Triple, ranks: int) -> Triple | None:
    """None if every split leaves a box thinner than its halo."""
    from halotools.study.geometry import halo_depth, rank_load

    depth = halo_depth(config)
    fitting = (
        parts
        for parts in _splits(ranks)
        if all(cells // count >= depth for cells, count in zip(grid, parts, strict=True))
    )
    return min(fitting, key=lambda parts: rank_load(config, grid, parts).bytes, default=None)


@dataclass(frozen=True)
class SearchingSplitter:
    """For a Machine that was given no Splitter: it tries every split, and asks no haloapp."""

    def halo_depth(self, config: dict[str, Any], fuse: int) -> int:
        from halotools.study.geometry import halo_depth

        least = config | {"halo_depth": 0}
        deepened = halo_depth(config) > halo_depth(least)
        return halo_depth((config if deepened else least) | {"fuse": fuse})

    def process_grids(
        self, config: dict[str, Any], size_key: str, size: Triple, counts: list[int]
    ) -> dict[int, Triple]:
        if size_key == "grid":
            return {n: parts for n in counts if (parts := cheapest_split(config, size, n))}
        return {n: most_cubic_split(n) for n in counts if cheapest_split(config, size, 1)}


@dataclass(frozen=True)
class LinkRatios:
    """Each link's time over the median of those like it in the same run."""

    source: NDArray[np.int64]
    destination: NDArray[np.int64]
    ratio: NDArray[np.float64]


def link_ratios(links: Table, hosts: NDArray[Any]) -> LinkRatios:
    """Links are alike if they match in path, rough size and whether they leave the host."""
    timed = (links["seconds"] > 0) & (links["bytes"] > 0)
    source, destination = links["source"][timed], links["destination"][timed]
    seconds, paths = links["seconds"][timed], links["path"][timed]
    host = np.unique(hosts, return_inverse=True)[1]
    reach = (source != destination).astype(int) + (host[source] != host[destination])
    kind = np.round(2 * np.log2(links["bytes"][timed])).astype(np.int64) * 3 + reach
    for path in set(paths):
        kind = 2 * kind + (paths == path)
    ratio = np.empty(len(seconds))
    for each in np.unique(kind):
        alike = kind == each
        ratio[alike] = seconds[alike] / np.median(seconds[alike])
    return LinkRatios(source, destination, ratio)


def lower_median(values: NDArray[np.float64]) -> float:
    return float(np.sort(values)[(len(values) - 1) // 2])


def judged_runs(runs: list[Measurement]) -> list[Measurement]:
    return [run for run in runs if run.ranks > 1 and not run.contended]


def rank_ratios(run: Measurement) -> NDArray[np.float64]:
    """Each rank's compute time per cell over the run's lower median; NaN without analysis."""
    return run.cell_seconds / (lower_median(run.cell_seconds) or np.nan)


def _standings(by_run: Iterable[Iterable[tuple[str, str, float]]]) -> list[Standing]:
    """From (host, peer, ratio): the worst of each run, and of those the lower median."""
    from halotools.study.outliers import Standing

    ratios = defaultdict(list)
    for cases in by_run:
        worst: dict[tuple[str, str], float] = {}
        for host, peer, ratio in cases:
            if ratio > worst.get((host, peer), 0.0):
                worst[host, peer] = ratio
        for ends, ratio in worst.items():
            ratios[ends].append(ratio)
    found = [Standing(*ends, median_low(each), len(each)) for ends, each in ratios.items()]
    return sorted(found, key=lambda standing: -standing.ratio)


def host_standings(runs: list[Measurement]) -> list[Standing]:
    """Every host, the slowest first."""
    return _standings(
        zip(run.seats["host"], itertools.repeat(""), rank_ratios(run).tolist())
        for run in judged_runs(runs)
    )


def link_standings(runs: list[Measurement]) -> list[Standing]:
    """Every pair of hosts with a link, the slowest first."""
    return _standings(
        zip(hosts[links.source], hosts[links.destination], links.ratio.tolist(), strict=True)
        for hosts, links in ((run.seats["host"], run.links) for run in judged_runs(runs))
    )


def write_tables(
    stem: Path, collection: Collection, hosts: list[Standing], links: list[Standing]
) -> None:
    """STEM-points.csv, STEM-runs.csv and STEM-slow.csv."""
    from halotools.study.tables import write_run_tables

    slow_hosts = [host for host in hosts if host.ratio >= SLOW_HOST]
    slow_links = [link for link in links if link.ratio >= SLOW_LINK]
    write_run_tables(stem, collection, slow_hosts, slow_links)
