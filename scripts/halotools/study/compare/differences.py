"""What differs between the two sides' configs and machines, at the points that both ran."""

from collections import defaultdict
from dataclasses import dataclass

from halotools.facts import CLOCKS, facts_of, tuning_names
from halotools.groups import grouped
from halotools.reader import setting_text
from halotools.study.compare.pairs import Entry
from halotools.study.curves import median
from halotools.study.masking import masked_launcher
from halotools.study.measurement import Measurement
from halotools.text import listing
from halotools.units import format_number

NOT_RECORDED = "not recorded"
NOTABLE_CLOCK_CHANGE = 0.03

Change = tuple[str, str, str, str]  # kind, name, baseline, new


@dataclass(frozen=True)
class Difference:
    kind: str  # config or machine
    name: str
    baseline: str
    new: str
    hosts: list[str]  # empty: all of them
    points: list[str]  # likewise


def _spelled(values: set[str]) -> str:
    return listing(sorted(values), separator=" | ")


def _config(entry: Entry) -> dict[str, set[str]]:
    values = grouped(item for run in entry.runs for item in run.config.items())
    return {key: set(map(setting_text, own)) for key, own in values.items() if key != "output"}


def _clocks(runs: list[Measurement], column: str) -> dict[str, float]:
    """Each host's lowest."""
    tables = (run.seats for run in runs if column in run.seats)
    read = (x for seats in tables for x in zip(seats["host"], seats[column].tolist(), strict=True))
    by_host = grouped((host, clock) for host, clock in read if clock > 0)
    return {host: min(clocks) for host, clocks in by_host.items()}


def _clock_changes(old: Entry, new: Entry) -> dict[Change, set[str]]:
    """A clock is measured, so it always differs a little."""
    found = {}
    for column in CLOCKS:
        before, after = _clocks(old.runs, column), _clocks(new.runs, column)
        usual = median(before.values())
        pairs = {host: (before.get(host, usual), clock) for host, clock in after.items()}
        moved = {h: (a, b) for h, (a, b) in pairs.items() if abs(b / a - 1) > NOTABLE_CLOCK_CHANGE}
        if moved:
            was, now = (format_number(median(side)) for side in zip(*moved.values(), strict=True))
            found["machine", column, was, now] = set(moved)
    return found


def _machine_changes(old: Entry, new: Entry) -> dict[Change, set[str]]:
    """Each with its hosts. One that the baseline lacks differs if no host there was like it."""
    variables = tuning_names(old.runs + new.runs)
    before, after = facts_of(old.runs, variables), facts_of(new.runs, variables)
    found, hosts = defaultdict(set, _clock_changes(old, new)), new.hosts
    for name in sorted(before.keys() & after.keys()):
        anywhere = set().union(*before[name].values())
        for host, values in after[name].items():
            was = before[name].get(host)
            if values != was if was else not values <= anywhere:
                change = ("machine", name, _spelled(was or anywhere), _spelled(values))
                found[change].add(host)
    if one_sided := sorted(before.keys() - after.keys()):
        found["machine", listing(one_sided, 30), "recorded", NOT_RECORDED] = hosts
    if one_sided := sorted(after.keys() - before.keys()):
        found["machine", listing(one_sided, 30), NOT_RECORDED, "recorded"] = hosts
    return found


def differences(pairs: list[tuple[Entry, Entry]]) -> list[Difference]:
    hosts: dict[Change, set[str]] = defaultdict(set)
    points: dict[Change, list[str]] = defaultdict(list)
    for old, new in pairs:
        before, after = _config(old), _config(new)
        for key in sorted(before.keys() & after.keys()):
            if before[key] != after[key]:
                points["config", key, _spelled(before[key]), _spelled(after[key])].append(new.name)
        if old.launchers != new.launchers and old.launchers and new.launchers:
            known = tuning_names(old.runs + new.runs)
            shown = [{masked_launcher(x, known) for x in side.launchers} for side in (old, new)]
            points["config", "launcher", _spelled(shown[0]), _spelled(shown[1])].append(new.name)
        for change, where in _machine_changes(old, new).items():
            hosts[change] |= where
            points[change].append(new.name)
    was, now = ({host for pair in pairs for host in pair[side].hosts} for side in (0, 1))
    found = [
        Difference(
            *change,
            hosts=sorted(hosts[change]) if hosts[change] != now else [],
            points=names if len(names) < len(pairs) and not hosts[change] else [],
        )
        for change, names in sorted(points.items())
    ]
    if was != now:
        gone, come = (listing(sorted(some)) or "none" for some in (was - now, now - was))
        found.append(Difference("machine", "hosts that the other lacks", gone, come, [], []))
    return found
