"""The hosts and links that haloapp found slow, gathered over runs. Nothing is judged here."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from halotools.groups import grouped
from halotools.study.curves import median
from halotools.study.measurement import Measurement

SLOW_RANKS, SLOW_LINKS = "slow_ranks", "slow_links"  # the findings' codes


@dataclass(frozen=True)
class Standing:
    host: str
    peer: str  # a link's destination; empty for a host
    ratio: float  # its time over the usual one: the median over those runs; NaN if not recorded
    runs: int  # that found it slow
    blamed: tuple[str, ...] = ()  # of those two, the hosts that a finding names


@dataclass(frozen=True)
class Suspect:
    """A host that a finding names."""

    host: str
    code: str
    ratio: float
    runs: int
    judged_runs: int  # that it took part in


def analysed_runs(runs: list[Measurement]) -> list[Measurement]:
    return [run for run in runs if run.ranks > 1 and np.isfinite(run.cell_seconds).all()]


def _slow_hosts(run: Measurement) -> list[Standing]:
    hosts, ratios = run.seats["host"], run.slowness
    ranks = run.named_ranks(SLOW_RANKS)
    return [Standing(hosts[rank], "", float(ratios[rank]), 1, (hosts[rank],)) for rank in ranks]


def _slow_links(run: Measurement) -> list[Standing]:
    """By the hosts at the ends, since a rank's neighbours change with the rank count."""
    hosts = run.seats["host"]
    named = run.named_hosts(SLOW_LINKS)
    found = []
    for link in run.slow_links:
        ends = hosts[link.source], hosts[link.destination]
        ratio = link.seconds / (link.usual_seconds or np.nan)
        found.append(Standing(*ends, ratio, 1, tuple(named.intersection(ends))))
    unlisted = named.difference(*(standing.blamed for standing in found))  # as in older files
    return found + [Standing(host, "", np.nan, 1, (host,)) for host in unlisted]


def _gathered(by_run: list[list[Standing]]) -> list[Standing]:
    """The slowest first. Within a run, the worst case counts."""
    cases = grouped(((s.host, s.peer), (run, s)) for run, found in enumerate(by_run) for s in found)
    gathered = []
    for ends, alike in cases.items():
        worst = list(map(max, grouped((run, s.ratio) for run, s in alike).values()))
        blamed = sorted({host for _, standing in alike for host in standing.blamed})
        gathered.append(Standing(*ends, median(worst), len(worst), tuple(blamed)))
    return sorted(gathered, key=lambda s: (-np.nan_to_num(s.ratio), s.host, s.peer))


def found_slow_hosts(runs: list[Measurement]) -> list[Standing]:
    return _gathered([_slow_hosts(run) for run in runs])


def found_slow_links(runs: list[Measurement]) -> list[Standing]:
    return _gathered([_slow_links(run) for run in runs])


def suspects(runs: list[Measurement]) -> list[Suspect]:
    """The most often named first."""
    took_part = Counter(host for run in analysed_runs(runs) for host in run.hosts)
    found = []
    for code, slow in ((SLOW_RANKS, _slow_hosts), (SLOW_LINKS, _slow_links)):
        by_run = [
            [Standing(host, "", s.ratio, 1) for s in slow(run) for host in s.blamed] for run in runs
        ]
        found += [
            Suspect(s.host, code, s.ratio, s.runs, took_part[s.host]) for s in _gathered(by_run)
        ]
    return sorted(found, key=lambda suspect: -suspect.runs)
