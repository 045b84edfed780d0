"""The hosts whose links to other hosts fell against the baseline."""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import NormalDist

from halotools.groups import grouped
from halotools.reader import LINK_KEYS
from halotools.study.compare.noise import FALSE_ALARMS, few_repeats
from halotools.study.curves import median
from halotools.study.measurement import Ends, Measurement

LEAST_RATIO = 1.3  # of a link's times, however quiet the repeats are
ASSUMED_SCATTER = 0.1  # of a link's time between runs, where there are no repeats
LEAST_PARTNERS = 2  # one slow link does not say which end is at fault
LEAST_SHARE_OF_STEP = 0.05  # a smaller loss is within the jitter of a fast link

Runs = list[Measurement]
Ratios = dict[str, dict[str, list[float]]]  # by host, partner and direction


@dataclass(frozen=True)
class Fall:
    ratio: float  # how many times as long the least affected of its links takes
    partners: frozenset[str]


def _load(run: Measurement) -> Hashable:
    """What sets a healthy link's time: its bytes, and the ranks that share its adapter."""
    config = [run.config.get(key) for key in ("process_grid", "placement", *LINK_KEYS)]
    return *config, run.summary.get("message_bytes"), *sorted(Counter(run.seats["host"]).values())


def _times(runs: Runs) -> dict[Ends, list[float]]:
    links = (link for run in runs for link in run.link_seconds.items())
    return grouped((ends, seconds) for ends, seconds in links if ends[0] != ends[1])


def _scatter(times: dict[Ends, list[float]]) -> float:
    """Of the usual link's faster repeats. A disturbed one is only ever slower, and is not used."""
    gaps = [math.log(median(each) / min(each)) for each in times.values() if len(each) > 1]
    return median(gaps) if gaps else ASSUMED_SCATTER


def _ratios(
    old: dict[Ends, list[float]], new: dict[Ends, list[float]], least_seconds: float
) -> Ratios:
    """The best new time over the usual old one, from 1 up.

    A link that the baseline lacks is held against the baseline's slowest.
    """
    usual = {ends: median(times) for ends, times in old.items()}
    slowest = max(usual.values())
    ratios: Ratios = {}
    for ends, times in new.items():
        was, now = usual.get(ends, slowest), min(times)
        ratio = now / was if now - was > least_seconds else 1.0
        for host, partner in (ends, ends[::-1]):
            ratios.setdefault(host, {}).setdefault(partner, []).append(ratio)
    return ratios


def _confirmed(host: str, ratios: Ratios, bar: float) -> bool:
    """A single timing may be off by chance: both ways must be slow, against most other links."""
    pairs = ((a, b, both) for a, own in ratios.items() for b, both in own.items())
    others = median(min(both) for a, b, both in pairs if host not in (a, b))
    return min(map(min, ratios[host].values())) > bar * others


def fallen_hosts(before: Runs, after: Runs) -> dict[str, Fall]:
    """Those whose every link fell, and far more than another link of one of their partners.

    That other link clears the partner. So nobody is named if all links fell alike, and neither is
    a healthy host whose only partners are faulty.
    """
    old, new = _times(before), _times(after)
    if not old or not new or len(set(map(_load, before + after))) > 1:
        return {}
    step = median(run.figure("seconds_per_step") * run.config["fuse"] for run in before)
    ratios = _ratios(old, new, LEAST_SHARE_OF_STEP * step)
    scatter = max(_scatter(old), _scatter(new))
    noise = -NormalDist().inv_cdf(FALSE_ALARMS / len(ratios)) * scatter * math.sqrt(2)
    bar = max(LEAST_RATIO, math.exp(noise))
    best_link = {host: min(map(max, own.values())) for host, own in ratios.items()}
    fallen = {}
    for host, own in ratios.items():
        ratio, norm = best_link[host], min(best_link[partner] for partner in own)
        if len(own) < LEAST_PARTNERS or ratio <= bar * norm:
            continue
        if not few_repeats(before, after) or _confirmed(host, ratios, bar):
            fallen[host] = Fall(ratio, frozenset(own))
    return fallen
