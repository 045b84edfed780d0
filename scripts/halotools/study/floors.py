"""Each host's own rates, held against a site's floors."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from halotools.errors import UserError
from halotools.groups import grouped
from halotools.study.curves import Collection, median
from halotools.study.measurement import Ends, Measurement
from halotools.study.outliers import SLOW_LINKS, found_slow_links
from halotools.text import listing

FAIL, NOT_JUDGED, PASS = "fail", "not judged", "pass"
GRAVEST_FIRST = (FAIL, NOT_JUDGED, PASS, "")  # empty: no floor was set


@dataclass(frozen=True)
class Floors:
    gcells: float = 0.0  # 0: none
    link_gbs: float = 0.0


@dataclass(frozen=True)
class HostRates:
    host: str
    gcells: float  # of its slowest rank, computing alone
    link_gbs: float  # of its slowest link, less those that the other end is blamed for
    verdict: str
    reason: str


def _links(collection: Collection, floor: float) -> tuple[dict[Ends, float], dict[Ends, set[str]]]:
    """Each link's rate in the job where that is lowest, and whom a slow one is laid to."""
    rates: dict[Ends, float] = {}
    named: dict[Ends, set[str]] = {}
    points = (point for curve in collection.curves for point in curve.points)
    for point in sorted(points, key=lambda point: point.ranks):  # a larger job knows better
        found = {host for run in point.runs for host in run.named_hosts(SLOW_LINKS)}
        confirmed = defaultdict(list)
        for run in point.runs:
            for slow in found_slow_links([run]):
                ends = slow.host, slow.peer
                confirmed[ends].append(run.link_gbs.get(ends, math.inf))
        for ends in {ends for run in point.runs for ends in run.link_gbs}:
            rate = median(run.link_gbs.get(ends, math.nan) for run in point.runs)
            # Good repeats do not outvote one in which haloapp timed it again, and found it slow.
            rate = min([rate, *confirmed.get(ends, [])])
            if rate < rates.get(ends, math.inf):
                rates[ends] = rate
            if rate < floor:
                named[ends] = found.intersection(ends) or named.get(ends, set())
    # Where the findings name neither end, their rule applies: the one with more slow partners.
    partners = Counter(host for pair in set(map(frozenset, named)) for host in pair)
    return rates, {
        ends: hosts or {host for host in ends if partners[host] == max(partners[h] for h in ends)}
        for ends, hosts in named.items()
    }


def _host_links(collection: Collection, floor: float) -> tuple[dict[str, float], dict[str, str]]:
    """Each host's worst rate, and the reason for each that only reaches hosts which are blamed."""
    rates, blamed = _links(collection, floor)
    worst: dict[str, float] = {}
    judged = set()
    behind: dict[str, set[str]] = defaultdict(set)
    for ends, rate in rates.items():
        for host in ends:
            if host not in blamed.get(ends, ends):
                behind[host] |= blamed[ends]
                continue
            worst[host] = min(rate, worst.get(host, math.inf))
            if ends[0] != ends[1] or rate < floor:
                judged.add(host)
    return worst, {
        host: f"its only links are to {listing(sorted(peers))}, which is below the floor"
        for host, peers in behind.items()
        if host not in judged
    }


def _gcells(run: Measurement) -> list[tuple[str, float]]:
    updates = run.config["variables"] / 1e9
    return [(host, updates / s if s > 0 else math.nan) for host, s in run.host_cell_seconds.items()]


def _worst_gcells(collection: Collection) -> dict[str, float]:
    """Each host's median over repeats, on the curve where that is lowest."""
    found: dict[str, float] = {}
    for curve in collection.curves:
        largest_job: dict[str, list[float]] = {}  # a small one does not load a host
        for point in curve.points:
            largest_job |= grouped(rate for run in point.runs for rate in _gcells(run))
        for host, rates in largest_job.items():
            if (rate := median(rates)) < found.get(host, math.inf):
                found[host] = rate
    return found


def _held(what: str, rate: float, floor: float) -> tuple[str, str]:
    if not floor or rate >= floor:
        return PASS * bool(floor), ""
    if math.isnan(rate):
        return NOT_JUDGED, f"no {what} was measured"
    return FAIL, f"{rate:.4g} {what} is below {floor:g}"


def host_rates(collection: Collection, floors: Floors) -> list[HostRates]:
    """The gravest first, and then the slowest."""
    runs, gcells = collection.runs, _worst_gcells(collection)
    links, behind = _host_links(collection, floors.link_gbs)
    if floors.gcells and not gcells:
        raise UserError("--min-gcells needs runs with analyze=on")
    if floors.link_gbs and not links:
        raise UserError("--min-link-gbs needs runs on several ranks, with analyze=on")
    busy = {host for run in runs for host in run.named_hosts("other_work")}
    found = []
    for host in sorted({host for run in runs for host in run.hosts}):
        rates = gcells.get(host, math.nan), links.get(host, math.nan)
        link = _held("link GB/s", rates[1], floors.link_gbs)
        if host in behind:
            link = NOT_JUDGED, behind[host]
        verdicts, reasons = zip(_held("GCell/s", rates[0], floors.gcells), link, strict=True)
        verdict = min(verdicts, key=GRAVEST_FIRST.index)
        excuse = ", but other work ran on it" * (verdict == FAIL and host in busy)
        found.append(HostRates(host, *rates, verdict, "; ".join(filter(None, reasons)) + excuse))
    return sorted(found, key=lambda h: (GRAVEST_FIRST.index(h.verdict), gcells.get(h.host, 0)))
