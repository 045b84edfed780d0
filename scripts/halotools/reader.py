"""One output file of haloapp, as docs/output.md describes it. Each part is read on first use."""

import re
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from halotools import older
from halotools.hdf5 import ResultFile, Table, measured
from halotools.kinds import (
    Kind,
    amount,
    below,
    count,
    finite,
    number,
    optional,
    text,
    triple,
    whole,
)

PHASES = {  # in the order of a step, each with its label
    "boundary": "boundary and pack",
    "copy_out": "copy out",
    "message_wait": "message wait",
    "copy_in": "copy in",
    "unpack": "unpack",
    "bulk": "bulk",
    "vectors": "vector passes",
    "reduction": "reduction",
}
# Keys of some equations only, each with the line of `problem` which shows that it was used.
EQUATION_KEYS = {key: key for key in ("alpha", "courant", "speed", "shift", "solver")}
EQUATION_KEYS["tolerance"] = EQUATION_KEYS["preconditioner"] = "solver"
LINK_KEYS = ("link_latency_us", "link_bandwidth_gbs")
INPUT_KEYS = ("initial", "speed")  # may name a dataset, whose checksum is then in the problem
# The summary's keys that the tools compute with.
SUMMARY_KINDS = {
    **dict.fromkeys(("first_step", "hosts", "gpus", "ranks_per_gpu"), whole),
    **dict.fromkeys(("message_bytes", "network_bytes"), whole),
    **dict.fromkeys(("seconds_per_step", "compute_seconds", "exchange_seconds"), amount),
    **dict.fromkeys(("serial_seconds", "step_p50_seconds", "step_p99_seconds"), amount),
    **dict.fromkeys(("step_max_seconds", "gcells_per_s", "network_gbs"), amount),
    **dict.fromkeys(("effective_bandwidth_gbs", "copy_bandwidth_gbs"), amount),
    **dict.fromkeys(("exposed_seconds", "exposed_uncertainty"), number),
    **dict.fromkeys(("hidden", "hidden_uncertainty", "rhs_mean"), number),
    **dict.fromkeys(("reduction_seconds", "residual"), amount),
    **dict.fromkeys(("joules_per_step", "reductions_per_step"), amount),
    **dict.fromkeys(("converged", "corners", "reductions_overlap"), whole),
    "reductions_on_device": whole,
    **dict.fromkeys(("stencil_radius", "exchanged_arrays"), count),
}
# Columns of /machine/ranks that describe a host. Older files lack most.
HOST_KINDS = {
    **dict.fromkeys(("cpu_model", "kernel", "numa_nodes", "network_adapter"), text),
    **dict.fromkeys(("cpus", "gpu_pci", "gpu_throttle"), text),
    **dict.fromkeys(("gpu_numa_node", "pcie_generation", "pcie_width"), number),
    **dict.fromkeys(("pcie_max_generation", "pcie_max_width"), number),
    **dict.fromkeys(("driver_version", "runtime_version"), whole),
    **dict.fromkeys(("gpu_clock_mhz", "gpu_max_clock_mhz", "gpu_memory_clock_mhz"), number),
    **dict.fromkeys(("gpu_power_limit_watts", "gpu_celsius", "gpu_joules"), number),
}


@dataclass(frozen=True)
class Finding:
    code: str
    text: str
    ranks: tuple[int, ...]
    hosts: tuple[str, ...]  # of each of those ranks


@dataclass(frozen=True)
class SlowLink:
    source: int
    destination: int
    seconds: float
    usual_seconds: float  # of similar links


@dataclass(frozen=True)
class TuningVariable:
    """A setting of MPI, UCX, NCCL or CUDA."""

    name: str
    value: str
    host: str | None  # None: all


@dataclass(frozen=True)
class Pattern:
    """What a step sends and reduces, by haloapp's own account."""

    stencil_radius: int
    corners: bool
    exchanged_arrays: int  # of each variable
    reductions_per_step: float
    reductions_overlap: bool  # with the stencil and its exchange, but not with the vector passes
    reductions_on_device: bool  # and then they overlap only the stencil

    @staticmethod
    def of(config: dict[str, Any], recorded: dict[str, Any]) -> "Pattern":
        """`recorded` is a summary, or what --check printed."""
        found = older.pattern(config) | {k: v for k, v in recorded.items() if v is not None}
        return Pattern(*(found[each.name] for each in fields(Pattern)))


def setting_text(value: object) -> str:
    """A config value as the command line spells it."""
    if isinstance(value, tuple):
        return ",".join(map(setting_text, value))
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def emulated_link(config: dict[str, Any]) -> str:
    """Its settings, as the command line spells them."""
    return " ".join(f"{key}={setting_text(config[key])}" for key in LINK_KEYS if config.get(key))


class Run(ResultFile):
    """In `summary`, a figure that was not measured is None; in arrays it is NaN."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path, "haloapp")

    @cached_property
    def config(self) -> dict[str, Any]:
        """Triples are tuples in x, y, z order. A key that the equation does not use is absent."""
        kinds = {"equation": optional(text), "solver": optional(text)}
        kinds |= {"reduce_every": optional(whole), "tolerance": optional(amount)}
        found = self.attributes("/config", grid=triple(count), fuse=count, **kinds)
        found |= {key: value for key, value in older.LATER_KEYS.items() if key not in found}
        unused = [
            k for k, line in EQUATION_KEYS.items() if self.problem.get(line, "none") == "none"
        ]
        return {key: value for key, value in found.items() if not self.problem or key not in unused}

    @cached_property
    def summary(self) -> dict[str, Any]:
        figures = {key: optional(kind) for key, kind in SUMMARY_KINDS.items()}
        return self.attributes("/summary", ranks=count, step=whole, **figures)

    @cached_property
    def problem(self) -> dict[str, str]:
        """What decides the field's values, as haloapp itself lists it."""
        lines = self.attributes("/", problem=optional(text)).get("problem") or ""
        return dict(line.partition("=")[::2] for line in lines.splitlines())

    @cached_property
    def machine(self) -> dict[str, Any]:
        return self.attributes("/machine", created=optional(text))

    @property
    def ranks(self) -> int:
        return int(self.summary["ranks"])

    @property
    def solves(self) -> bool:
        """A step is an iteration, and the run ends when it has converged."""
        return self.summary.get("converged") is not None

    @cached_property
    def hosts(self) -> frozenset[str]:
        return frozenset(self.seats["host"])

    @property
    def ranks_per_gpu(self) -> int:
        """1 on the CPU."""
        return int(self.summary.get("ranks_per_gpu") or 1)

    @property
    def answer_checked(self) -> bool:
        """By haloapp itself. Older files say only whether it verified at all."""
        return bool(
            self.summary.get("answer_checked", self.summary.get("verification") == "passed")
        )

    @property
    def created(self) -> str:
        """In UTC; empty if that is not recorded."""
        return self.machine.get("created") or ""

    @property
    def _rank(self) -> Kind:
        return below(self.ranks)

    def _by_rank(self, name: str, **kinds: Kind) -> Table:
        table = self.table(name, rank=self._rank, **kinds)
        self.require(len(table["rank"]) == self.ranks, f"{name} lacks a row per rank")
        return table

    def _samples(self, name: str, stride: int = 1) -> NDArray[np.float64]:
        values = self.array(name, np.s_[::stride])
        fits = values.ndim == 2 and len(values) == len(range(0, self.ranks, stride))
        self.require(fits and number(values.ravel()), f"{name} lacks a row of times per rank")
        return measured(values)

    @cached_property
    def seats(self) -> Table:
        """/machine/ranks: each rank's host, cores, GPU and box."""
        described = {column: optional(kind) for column, kind in HOST_KINDS.items()}
        return self._by_rank(
            "/machine/ranks", host=text, threads=whole, gpu_name=text, gpu_uuid=text, **described
        )

    @cached_property
    def tuning(self) -> list[TuningVariable] | None:
        """/machine/settings. None for an older file, which does not say what was set."""
        if "settings" not in self.members("/machine"):
            return None
        kinds: dict[str, Kind] = {"name": text, "value": text}
        kinds["rank"] = lambda ranks: number(ranks) and self._rank(ranks[ranks != -1])
        table, hosts = self.table("/machine/settings", **kinds), self.seats["host"]
        return [
            TuningVariable(name, value, hosts[rank] if rank >= 0 else None)
            for name, value, rank in zip(table["name"], table["value"], table["rank"], strict=True)
        ]

    @cached_property
    def findings(self) -> list[Finding]:
        table = self.table("/summary/findings", code=text, text=text)
        named = self.table("/summary/finding_ranks", finding=whole, rank=self._rank, host=text)
        findings = []
        for row, (code, words) in enumerate(zip(table["code"], table["text"], strict=True)):
            own = named["finding"] == row
            ranks, hosts = named["rank"][own].tolist(), named["host"][own].tolist()
            findings.append(Finding(code, words, tuple(ranks), tuple(hosts)))
        return findings

    def found(self, code: str) -> bool:
        return any(finding.code == code for finding in self.findings)

    def named_ranks(self, code: str) -> list[int]:
        return [rank for finding in self.findings if finding.code == code for rank in finding.ranks]

    def named_hosts(self, code: str) -> set[str]:
        return set(self.seats["host"][self.named_ranks(code)])

    @cached_property
    def slow_links(self) -> list[SlowLink]:
        """Those that the finding `slow_links` counts. Older files do not list them."""
        if "slow_links" not in self.members("/summary"):
            return []
        kinds = {"source": self._rank, "destination": self._rank}
        kinds |= {"seconds": amount, "usual_seconds": amount}
        table = self.table("/summary/slow_links", **kinds)
        return [SlowLink(*row) for row in zip(*(table[key].tolist() for key in kinds), strict=True)]

    @cached_property
    def checks(self) -> Table:
        return self.table("/summary/checks", passed=whole, counted=whole, text=text)

    @cached_property
    def step_seconds(self) -> NDArray[np.float64]:
        """[ranks, samples]"""
        return self._samples("/timings/step")

    @cached_property
    def steps_per_sample(self) -> int:
        found = self.attributes("/timings/step", steps_per_sample=optional(count))
        return found.get("steps_per_sample") or 1

    @cached_property
    def phases(self) -> dict[str, NDArray[np.float64]]:
        """Each rank's median seconds a step, for each phase that has samples, in a step's order."""
        present = self.members("/timings/phases")
        samples = ((n, self._samples(f"/timings/phases/{n}")) for n in PHASES if n in present)
        return {name: np.sort(t)[:, (t.shape[1] - 1) // 2] for name, t in samples if t.size}

    @cached_property
    def rank_timings(self) -> Table:
        return self._by_rank("/timings/ranks", compute_seconds=amount, copy_bandwidth_gbs=amount)

    @cached_property
    def cell_seconds(self) -> NDArray[np.float64]:
        """Compute time per cell, by rank."""
        boxes = self._by_rank("/machine/ranks", box_low=triple(whole), box_high=triple(whole))
        sides = boxes["box_high"] - boxes["box_low"]
        self.require((sides > 0).all(), "/machine/ranks has an empty box")
        return np.asarray(self.rank_timings["compute_seconds"] / sides.prod(axis=1, dtype=float))

    @cached_property
    def slowness(self) -> NDArray[np.float64]:
        """Compute time over the usual one, by rank; NaN without analysis."""
        if "slowness" not in self.members("/summary"):
            return older.slowness(self.cell_seconds)
        return self._by_rank("/summary/slowness", ratio=amount)["ratio"]

    @cached_property
    def levels(self) -> Table | None:
        """Multigrid's, from the finest."""
        if "levels" not in self.members("/timings"):
            return None
        kinds: dict[str, Kind] = dict.fromkeys(
            ("level", "whole", "messages", "message_bytes", "gathered_bytes"), whole
        )
        kinds |= dict.fromkeys(("compute_seconds", "exchange_seconds"), number)
        return self.table(
            "/timings/levels",
            box=lambda boxes: boxes.shape[1:] == (3,) and whole(boxes.ravel()),
            **kinds,
        )

    @property
    def links(self) -> Table:
        return self.table(
            "/timings/links",
            source=self._rank,
            destination=self._rank,
            direction=below(27),
            bytes=whole,
            seconds=number,
            path=text,
            latency_seconds=optional(number),
            bandwidth_gbs=optional(number),
        )

    @cached_property
    def trace(self) -> Table:
        return self.table(
            "/timings/trace",
            rank=self._rank,
            step=whole,
            phase=text,
            lane=text,
            begin=finite,
            end=finite,
            alone=number,
        )

    @cached_property
    def variables(self) -> list[str]:
        """u0, u1, ...; none with write_fields=off."""
        names = (name for name in self.members("/fields") if re.fullmatch(r"u[0-9]+", name))
        return sorted(names, key=lambda name: (len(name), name))

    def field_shape(self, variable: str) -> tuple[int, int, int]:
        """(nz, ny, nx)"""
        with self.reading(f"/fields/{variable}", h5py.Dataset) as dataset:
            shape, kind = dataset.shape or (), dataset.dtype.str[1:]
        is_field = len(shape) == 3 and all(shape) and kind in ("f4", "f8")
        self.require(is_field, f"/fields/{variable} is not a volume of reals")
        nz, ny, nx = map(int, shape)
        return nz, ny, nx

    def field(self, variable: str, selection: Any) -> NDArray[Any]:
        """Reads only the selected cells, as [z, y, x]."""
        return self.array(f"/fields/{variable}", selection)
