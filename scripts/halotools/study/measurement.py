"""What a report or a model needs of one output file, read once so that the file can close."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halotools.errors import UserError
from halotools.hdf5 import Table
from halotools.reader import Finding, Run, setting_text

# Config keys that decide the field's values, with `step`.
PROBLEM_KEYS = ("grid", "stencil", "precision", "variables", "boundary", "alpha", "initial", "seed")
# Those that follow from the rank count, or have no bearing on the time of a step.
INCIDENTAL_KEYS = (
    "grid", "grid_per_rank", "process_grid", "steps", "warmup", "analyze", "verify", "output",
    "write_fields", "snapshot_every", "restart", "time_limit", "peer_timeout", "cuda_aware",
)  # fmt: skip
SEAT_COLUMNS = ("host", "threads", "local_rank", "local_ranks", "gpu_name", "driver_version")


@dataclass(frozen=True)
class LinkRatios:
    """Each link's time over the median of those like it in the same run."""

    source: NDArray[np.int64]
    destination: NDArray[np.int64]
    ratio: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Measurement:
    path: Path
    config: dict[str, Any]
    summary: dict[str, Any]
    machine: dict[str, Any]
    findings: list[Finding]
    seats: Table
    phases: dict[str, NDArray[np.float64]]  # seconds a step, by rank
    cell_seconds: NDArray[np.float64]  # compute time per cell, by rank
    links: LinkRatios

    @property
    def ranks(self) -> int:
        return int(self.summary["ranks"])

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(self.config["grid"])

    @property
    def cells_per_rank(self) -> tuple[float, ...]:
        return tuple(n / p for n, p in zip(self.grid, self.config["process_grid"], strict=True))

    @property
    def sends(self) -> bool:
        return bool(self.summary.get("message_bytes"))

    @property
    def ranks_per_gpu(self) -> int:
        """1 on the CPU."""
        return int(self.summary.get("ranks_per_gpu") or 1)

    @property
    def contended(self) -> bool:
        """Its ranks compete for a processor, so one rank's time says nothing about its hardware."""
        return self.ranks_per_gpu > 1 or bool(self.summary.get("shares_cores"))

    def figure(self, key: str) -> float:
        """NaN if it was not measured."""
        value = self.summary.get(key)
        return math.nan if value is None else float(value)

    def settings(self) -> dict[str, str]:
        """The keys that bear on speed, less a transport that was never used."""
        return {
            key: setting_text(value)
            for key, value in self.config.items()
            if key not in INCIDENTAL_KEYS and (key, value) != ("transport", "auto")
        }


def lower_median(values: NDArray[np.float64]) -> float:
    """Of two, the faster: the mean would hide half of the difference."""
    return float(np.sort(values)[(len(values) - 1) // 2])


def _link_ratios(links: Table, hosts: NDArray[Any]) -> LinkRatios:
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


def _gather(run: Run) -> Measurement:
    seats = run.seats
    cells = np.prod(seats["box_high"] - seats["box_low"], axis=1, dtype=float)
    for key in (*PROBLEM_KEYS, "process_grid", "fuse", "backend", "transport"):
        if key not in run.config:
            raise KeyError(key)
    return Measurement(
        path=run.path,
        config=run.config,
        summary=run.summary,
        machine=run.machine,
        findings=run.findings,
        seats={column: seats[column] for column in SEAT_COLUMNS},
        phases={name: np.median(times, axis=1) for name, times in run.phases.items() if times.size},
        cell_seconds=run.rank_timings["compute_seconds"] / cells,
        links=_link_ratios(run.links, seats["host"]),
    )


def read_measurement(path: Path) -> Measurement:
    with Run(path) as run:
        try:
            return _gather(run)
        except (LookupError, ValueError, TypeError) as error:
            raise UserError(f"{path} is damaged: its tables do not fit together") from error
