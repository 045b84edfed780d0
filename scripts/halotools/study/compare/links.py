"""The hosts whose links to other hosts fell against the baseline."""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from statistics import NormalDist

from halotools.groups import grouped
from halotools.reader import LINK_KEYS
from halotools.study.compare.noise import FALSE_ALARMS
from halotools.study.curves import median
from halotools.study.measurement import Ends, Measurement

LEAST_RATIO = 1.3  # of a link's times, however quiet the repeats are
ASSUMED_SCATTER = 0.1  # of a link's time between runs, where there are no repeats
LEAST_PARTNERS = 2  # one slow link does not say which end is at fault
LEAST_SHARE_OF_STEP = 0.05  # a smaller loss is within the jitter of a fast link

Runs = list[Measurement]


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
) -> dict[str, dict[str, float]]:
    """By host and partner: the best new time over the usual old one, in the worse direction.

    A link that the baseline lacks is held against the baseline's slowest.
    """
    usual = {ends: median(times) for ends, times in old.items()}
    slowest = max(usual.values())
    ratios: dict[str, dict[str, float]] = {}
    for ends, times in new.items():
        was, now = usual.get(ends, slowest), min(times)
        for host, partner in (ends, ends[::-1]):
            own = ratios.setdefault(host, {})
            own[partner] = max(own.get(partner, 1), now / was if now - was > least_seconds else 1)
    return ratios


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
    least = {host: min(own.values()) for host, own in ratios.items()}
    return {
        host: Fall(least[host], frozenset(own))
        for host, own in ratios.items()
        if len(own) >= LEAST_PARTNERS and least[host] > bar * min(map(least.__getitem__, own))
    }
