"""One output file of haloapp, as docs/output.md describes it. Each part is read on first use."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halotools.errors import UserError
from halotools.hdf5 import ResultFile, Table

PHASES = ("boundary", "copy_out", "message_wait", "copy_in", "unpack", "bulk")


@dataclass(frozen=True)
class Finding:
    code: str
    text: str
    ranks: tuple[int, ...]
    hosts: tuple[str, ...]  # of each of those ranks


def setting_text(value: object) -> str:
    """A config value as the command line spells it."""
    if isinstance(value, tuple):
        return ",".join(map(setting_text, value))
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


class Run(ResultFile):
    """In `summary`, a figure that was not measured is None; in arrays it is NaN."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path, "haloapp")

    def _attributes_with(self, group: str, *required: str) -> dict[str, Any]:
        attributes = self.attributes(group)
        for key in required:
            if key not in attributes:
                raise UserError(f"{self.path} is damaged: {group} lacks {key}")
        return attributes

    @cached_property
    def config(self) -> dict[str, Any]:
        """Triples are tuples in x, y, z order."""
        return self._attributes_with("/config", "grid")

    @cached_property
    def summary(self) -> dict[str, Any]:
        return self._attributes_with("/summary", "ranks", "step")

    @cached_property
    def machine(self) -> dict[str, Any]:
        return self.attributes("/machine")

    @cached_property
    def seats(self) -> Table:
        """/machine/ranks: each rank's host, cores, GPU and box."""
        return self.table("/machine/ranks")

    @cached_property
    def findings(self) -> list[Finding]:
        table, named = self.table("/summary/findings"), self.table("/summary/finding_ranks")
        findings = []
        for row, (code, text) in enumerate(zip(table["code"], table["text"], strict=True)):
            own = named["finding"] == row
            ranks, hosts = named["rank"][own].tolist(), named["host"][own].tolist()
            findings.append(Finding(code, text, tuple(ranks), tuple(hosts)))
        return findings

    @cached_property
    def checks(self) -> Table:
        return self.table("/summary/checks")

    @cached_property
    def step_seconds(self) -> NDArray[np.float64]:
        """[ranks, samples]"""
        return self.array("/timings/step")

    @cached_property
    def steps_per_sample(self) -> int:
        return int(self.attributes("/timings/step").get("steps_per_sample", 1))

    @cached_property
    def phases(self) -> dict[str, NDArray[np.float64]]:
        """[ranks, samples] for each phase, in the order of a step; empty without analysis."""
        present = self.members("/timings/phases")
        return {name: self.array(f"/timings/phases/{name}") for name in PHASES if name in present}

    @cached_property
    def rank_timings(self) -> Table:
        return self.table("/timings/ranks")

    @cached_property
    def links(self) -> Table:
        return self.table("/timings/links")

    @cached_property
    def trace(self) -> Table:
        return self.table("/timings/trace")

    @cached_property
    def variables(self) -> list[str]:
        """u0, u1, ...; none with write_fields=off."""
        return sorted(self.members("/fields"), key=lambda name: (len(name), name))

    def field_shape(self, variable: str) -> tuple[int, int, int]:
        """(nz, ny, nx)"""
        with self.reading(f"/fields/{variable}") as dataset:
            nz, ny, nx = dataset.shape
        return nz, ny, nx

    def field(self, variable: str, selection: Any) -> NDArray[Any]:
        """Reads only the selected cells, as [z, y, x]."""
        return self.array(f"/fields/{variable}", selection)
