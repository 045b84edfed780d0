"""What runs recorded of their machine, as text."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from halotools.reader import HOST_KINDS, Run, TuningVariable
from halotools.text import listing
from halotools.units import format_number

Facts = dict[str, dict[str, set[str]]]  # the values seen, by name and host

CLOCKS = ("gpu_clock_mhz", "gpu_memory_clock_mhz")
READINGS = (*CLOCKS, "gpu_celsius", "gpu_joules")  # which differ from run to run
DESCRIBED = ("gpu_name", "threads", *(column for column in HOST_KINDS if column not in READINGS))
UNKNOWN, NONE, UNSET = "unknown", "none", "unset"


def _spelled(column: str, value: str | float) -> str:
    if isinstance(value, str):
        return value or NONE
    if not value >= (0 if column == "gpu_numa_node" else 1):
        return UNKNOWN
    if column.endswith("_version"):  # CUDA's
        return f"{value // 1000:g}.{value % 1000 // 10:g}"
    return f"{value:g}"


def _held(name: str, tuning: list[TuningVariable], hosts: frozenset[str]) -> set[tuple[str, str]]:
    """Each host with its values of one variable."""
    held = {
        (host, variable.value)
        for variable in tuning
        if variable.name == name
        for host in (hosts if variable.host is None else [variable.host])
    }
    return held | {(host, UNSET) for host in hosts - {host for host, _ in held}}


def facts_of(runs: Sequence[Run], variables: set[str]) -> Facts:
    """The build, the hardware, and the named tuning variables, set or not."""
    seen: dict[str, set[tuple[str, Any]]] = defaultdict(set)  # host and value
    for run in runs:
        for name in (name for name in run.machine if name != "created"):
            seen[name].update((host, str(run.machine[name])) for host in run.hosts)
        for column in (column for column in DESCRIBED if column in run.seats):
            values = np.nan_to_num(run.seats[column], nan=-1).tolist()
            seen[column].update(zip(run.seats["host"], values, strict=True))
        for name in sorted(variables) if run.tuning is not None else []:
            seen[name] |= _held(name, run.tuning or [], run.hosts)
    facts: Facts = {name: defaultdict(set) for name in seen}
    for name, pairs in seen.items():
        for host, value in pairs:
            facts[name][host].add(_spelled(name, value))
    return facts


def tuning_names(runs: Sequence[Run]) -> set[str]:
    return {variable.name for run in runs for variable in run.tuning or []}


def dates(runs: Sequence[Run]) -> str:
    """When the first and the last of them ended."""
    created = sorted(run.created for run in runs if run.created)
    return listing(created[:1] + created[-1:], 2, " to ") or UNKNOWN


def machine_rows(runs: Sequence[Run]) -> list[tuple[str, str]]:
    """For a page: each fact that is known, with the values that it took on any host."""
    hosts = sorted({host for run in runs for host in run.hosts})
    rows = [(f"hosts ({len(hosts):,})", listing(hosts))]
    for name, by_host in facts_of(runs, tuning_names(runs)).items():
        if (values := set().union(*by_host.values())) - {NONE, UNKNOWN}:
            rows.append((name, listing(sorted(values), separator=" | ")))
    for column in (*CLOCKS, "gpu_celsius"):
        read = [x for run in runs for x in run.seats.get(column, np.empty(0)).tolist() if x > 0]
        if read:
            rows.append((column, listing(map(format_number, (min(read), max(read))), 2, " to ")))
    return [*rows, ("measured", dates(runs))]
