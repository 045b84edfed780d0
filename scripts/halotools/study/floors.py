"""Each host's own rates, held against a site's floors."""

import math
from collections import defaultdict
from dataclasses import dataclass

from halotools.errors import UserError
from halotools.study.curves import Collection, median
from halotools.study.measurement import Measurement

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
    link_gbs: float
    verdict: str
    reason: str


def _gcells(run: Measurement) -> dict[str, float]:
    updates = run.config["variables"] / 1e9
    return {host: updates / s for host, s in run.host_cell_seconds.items() if s > 0}


def _link_gbs(run: Measurement) -> dict[str, float]:
    """The slower of its fastest link in and out, so that one bad neighbour cannot fail a host."""
    alone = len(run.hosts) == 1  # then the links within the host are all there is
    sent: dict[str, float] = defaultdict(float)
    received: dict[str, float] = defaultdict(float)
    for (source, destination), rate in run.link_gbs.items():
        if alone or source != destination:
            sent[source] = max(sent[source], rate)
            received[destination] = max(received[destination], rate)
    return {host: min(rate, received[host]) for host, rate in sent.items() if host in received}


def _behind(run: Measurement) -> dict[str, str]:
    """The hosts whose only neighbour has others too, each with that neighbour."""
    peers: dict[str, list[str]] = defaultdict(list)
    for source, destination in run.link_gbs:
        peers[source] += [destination] * (source != destination)
    return {
        host: own[0] for host, own in peers.items() if len(own) == 1 < len(peers.get(own[0], []))
    }


def _largest_jobs(collection: Collection) -> list[dict[str, list[Measurement]]]:
    """For each curve, each host's runs on the most ranks: a small job does not load a host."""
    found = []
    for curve in collection.curves:
        jobs: dict[str, list[Measurement]] = {}
        for point in curve.points:
            own = defaultdict(list)
            for run in point.runs:
                for host in run.hosts:
                    own[host].append(run)
            jobs |= own
        found.append(jobs)
    return found


def _worst_medians(
    jobs: list[dict[str, list[Measurement]]], rates: dict[Measurement, dict[str, float]]
) -> dict[str, float]:
    """The median over repeats, on the curve where that is lowest."""
    found: dict[str, float] = {}
    for host, runs in (item for curve in jobs for item in curve.items()):
        rate = median(rates[run].get(host, math.nan) for run in runs)
        if rate < found.get(host, math.inf):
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
    jobs = _largest_jobs(collection)
    runs = {run for curve in jobs for some in curve.values() for run in some}
    gcells = _worst_medians(jobs, {run: _gcells(run) for run in runs})
    links = _worst_medians(jobs, {run: _link_gbs(run) for run in runs})
    if floors.gcells and not gcells:
        raise UserError("--min-gcells needs runs with analyze=on")
    if floors.link_gbs and not links:
        raise UserError("--min-link-gbs needs runs on several ranks, with analyze=on")
    behind = {run: _behind(run) for run in runs}
    busy = {host for run in runs for host in run.seats["host"][run.named_ranks("other_work")]}
    found = []
    for host in sorted({host for curve in jobs for host in curve}):
        rates = gcells.get(host, math.nan), links.get(host, math.nan)
        link = _held("link GB/s", rates[1], floors.link_gbs)
        peers = {behind[run].get(host, "") for curve in jobs for run in curve.get(host, [])}
        if link[0] == FAIL and all(links.get(peer, math.inf) < floors.link_gbs for peer in peers):
            link = NOT_JUDGED, f"its only links are to {min(peers)}, which is below the floor"
        verdicts, reasons = zip(_held("GCell/s", rates[0], floors.gcells), link, strict=True)
        verdict = min(verdicts, key=GRAVEST_FIRST.index)
        excuse = ", but other work ran on it" * (verdict == FAIL and host in busy)
        found.append(HostRates(host, *rates, verdict, "; ".join(filter(None, reasons)) + excuse))
    return sorted(found, key=lambda h: (GRAVEST_FIRST.index(h.verdict), gcells.get(h.host, 0)))
