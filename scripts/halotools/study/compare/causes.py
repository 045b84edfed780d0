"""Which part of the step slowed a point, and on which hosts."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from statistics import NormalDist

import numpy as np

from halotools.groups import grouped
from halotools.study.compare.links import fallen_hosts
from halotools.study.compare.noise import ASSUMED_SCATTER, FALSE_ALARMS, Change
from halotools.study.curves import Spread, median
from halotools.study.measurement import Measurement
from halotools.study.outliers import SLOW_LINKS

PARTS = COMPUTE, EXCHANGE, REDUCTION = "compute", "exchange", "reduction"
OVERLAP, STALLS = "overlap", "stalls"  # where no part is slower alone
LEAST_SHARE = 1 / 3  # of the time lost, for a part or a host to be named
MAD_TO_SIGMA = 1.4826
# The findings that put a slow part down to a host.
FINDINGS = {
    COMPUTE: ("slow_ranks", "gpu_throttled"),
    EXCHANGE: ("slow_links", "pcie_degraded", "far_from_gpu"),
    REDUCTION: ("slow_links",),
    STALLS: ("stall",),
}

Runs = list[Measurement]


def part_seconds(runs: Runs) -> dict[str, float]:
    """Each part alone, at its best: these timings are short, and easily disturbed."""
    return {part: Spread.of(run.figure(f"{part}_seconds") for run in runs).low for part in PARTS}


def _hidden(runs: Runs) -> float:
    return float(np.clip(np.nan_to_num(median(run.figure("hidden") for run in runs)), 0, 1))


def _step(parts: dict[str, float], hidden: float) -> float:
    """The definition of `hidden`, solved for the step."""
    compute, exchange, reduction = (float(np.nan_to_num(parts[part])) for part in PARTS)
    return compute + exchange - hidden * min(compute, exchange) + reduction


def _within(parts: dict[str, float], step: float) -> dict[str, float]:
    """A part that outlasts the whole step was disturbed."""
    return {part: float(np.minimum(seconds, step)) for part, seconds in parts.items()}


def causes(before: Runs, after: Runs, changes: list[Change]) -> dict[str, float]:
    """What explains much of the time lost, with the seconds that it costs, the costliest first.

    A part costs what its change alone would add to the step: nothing, if it is still hidden.
    Parts are timed apart from the step, so their costs are scaled to fit within the time lost.
    """
    step, lost = changes[0].before.median, changes[0].lost_seconds
    old, new = _within(part_seconds(before), step), _within(part_seconds(after), step + lost)
    if math.isnan(old[COMPUTE] + new[COMPUTE]):
        return {}
    hidden = _hidden(before)
    unknown = all(run.hidden_in_noise for run in after)
    steady = min(change.lost_seconds for change in changes)
    explanations = (
        {part: _step(old | {part: new[part]}, hidden) - _step(old, hidden) for part in PARTS},
        {STALLS: lost - max(steady, 0.0)},
        {} if unknown else {OVERLAP: _step(new, _hidden(after)) - _step(new, hidden)},
    )
    for costs in explanations:
        if named := [cause for cause, cost in costs.items() if cost >= LEAST_SHARE * lost]:
            total = sum(costs[cause] for cause in named)
            fit = lost / total if total > lost else 1.0
            return {cause: fit * costs[cause] for cause in sorted(named, key=lambda c: -costs[c])}
    return {}


def _usually_named(runs: Runs, code: str) -> set[str]:
    """The hosts that a finding names in most of their runs."""
    took_part = Counter(host for run in runs for host in run.hosts)
    named = Counter(host for run in runs for host in run.named_hosts(code))
    return {host for host, count in named.items() if 2 * count > took_part[host]}


def _log_times(runs: Runs) -> dict[str, list[float]]:
    times = (item for run in runs for item in run.host_cell_seconds.items())
    return grouped((host, math.log(seconds)) for host, seconds in times if seconds > 0)


def _slower_hosts(before: Runs, after: Runs, threshold: float) -> dict[str, float]:
    """How many times as long each computes, at its best, as at its worst in the baseline.

    haloapp holds a host against its peers, which misses a small loss or one that most share. A host
    that the baseline lacks is held against the baseline's slowest.
    """
    old, new = _log_times(before), _log_times(after)
    if not old or not new or any(run.contended or run.found("other_work") for run in after):
        return {}
    every = np.concatenate(list(old.values()))
    scatter = max(MAD_TO_SIGMA * np.median(abs(every - np.median(every))), ASSUMED_SCATTER)
    noise = -NormalDist().inv_cdf(FALSE_ALARMS / len(new)) * scatter * math.sqrt(2)
    slowest = [every.max()]
    growth = {host: min(times) - max(old.get(host, slowest)) for host, times in new.items()}
    whole = part_seconds(after)[COMPUTE] / part_seconds(before)[COMPUTE]
    least = max(noise, math.log1p(threshold), math.log1p(LEAST_SHARE * (whole - 1)))
    return {host: math.exp(grown) for host, grown in growth.items() if grown > least}


def slow_hosts(
    before: Runs, after: Runs, parts: Collection[str] | None, threshold: float
) -> dict[str, str]:
    """Each with its evidence. What the baseline already said of a host explains no change.

    `parts` is None if the step is not slower. Links still count then: overlap or noise hid them.
    """
    evidence, fallen = defaultdict(list), fallen_hosts(before, after)
    for host, fall in fallen.items():
        evidence[host].append(f"its links take {fall.ratio:.1f} times as long")
    # A finding names both ends of a link where a single run cannot tell them apart.
    cleared = {host for fall in fallen.values() for host in fall.partners} - fallen.keys()
    if parts and COMPUTE in parts:
        for host, ratio in _slower_hosts(before, after, threshold).items():
            evidence[host].append(f"computes {ratio - 1:.0%} longer")
    suspected = () if parts is None else parts or PARTS
    for code in dict.fromkeys(code for part in suspected for code in FINDINGS.get(part, ())):
        for host in _usually_named(after, code) - _usually_named(before, code):
            if code != SLOW_LINKS or host not in cleared:
                evidence[host].append(code)
    return {host: ", ".join(evidence[host]) for host in sorted(evidence)}
