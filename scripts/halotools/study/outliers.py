"""Hosts and links that are slow in most of the runs that they took part in."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from halotools.study.measurement import Measurement, lower_median

SLOW_HOST, SLOW_LINK = 1.2, 2.0  # times the median of their peers


@dataclass(frozen=True)
class Standing:
    host: str
    peer: str  # a link's destination; empty for a host
    ratio: float  # the median over runs
    runs: int


def _standings(ratios: dict[tuple[str, str], list[float]]) -> list[Standing]:
    """The slowest first. The lower median, so that one bad run of two names nobody."""
    found = [Standing(*names, median_low(each), len(each)) for names, each in ratios.items()]
    return sorted(found, key=lambda standing: -standing.ratio)


def _note_worst(
    ratios: dict[tuple[str, str], list[float]], names: list[tuple[str, str]], values: list[float]
) -> None:
    worst: dict[tuple[str, str], float] = {}
    for name, value in zip(names, values, strict=True):
        if value > worst.get(name, 0.0):
            worst[name] = value
    for name, value in worst.items():
        ratios[name].append(value)


def judged_runs(runs: list[Measurement]) -> list[Measurement]:
    return [run for run in runs if run.ranks > 1 and not run.contended]


def rank_ratios(run: Measurement) -> NDArray[np.float64]:
    """Each rank's compute time per cell over the run's median; NaN without analysis."""
    return run.cell_seconds / (lower_median(run.cell_seconds) or np.nan)


def host_standings(runs: list[Measurement]) -> list[Standing]:
    """A host is as slow as its slowest rank, timed without its neighbours."""
    ratios: dict[tuple[str, str], list[float]] = defaultdict(list)
    for run in judged_runs(runs):
        _note_worst(ratios, [(host, "") for host in run.seats["host"]], rank_ratios(run).tolist())
    return _standings(ratios)


def link_standings(runs: list[Measurement]) -> list[Standing]:
    """By the hosts at the two ends, since a rank's neighbours change with the rank count."""
    ratios: dict[tuple[str, str], list[float]] = defaultdict(list)
    for run in judged_runs(runs):
        hosts, links = run.seats["host"], run.links
        ends = list(zip(hosts[links.source], hosts[links.destination], strict=True))
        _note_worst(ratios, ends, links.ratio.tolist())
    return _standings(ratios)
