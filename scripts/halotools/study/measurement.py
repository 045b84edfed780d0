"""What a study keeps of one output file, and the figures that follow from it."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from halotools.kinds import amount, count, optional, text, triple, whole
from halotools.reader import INPUT_KEYS, LINK_KEYS, Pattern, Run, setting_text

# Config keys that follow from the rank count, or have no bearing on the time of a step.
INCIDENTAL_KEYS = (
    "grid", "grid_per_rank", "process_grid", "steps", "warmup", "analyze", "verify", "output",
    "write_fields", "snapshot_every", "restart", "time_limit", "peer_timeout", "cuda_aware",
    "read_back", "overwrite",
)  # fmt: skip
CONFIG_KINDS = {
    **dict.fromkeys(("stencil", "precision", "boundary", "backend", "transport"), text),
    **dict.fromkeys(("variables", "fuse", "halo_depth"), count),
    **dict.fromkeys(("link_latency_us", "link_bandwidth_gbs"), optional(amount)),
    "process_grid": triple(count),
    "steps": optional(whole),
}
SIZE_KEYS = {"weak": "grid_per_rank", "strong": "grid"}
MOST_OVERRUN = 1.25  # a part that takes longer alone than this many steps was disturbed
FACES = (4, 10, 12, 14, 16, 22)  # among a link's 27 directions
# The parts of a file that are read before it closes.
KEPT = (
    "config", "summary", "machine", "findings", "seats", "phases", "cell_seconds", "slowness",
    "problem", "slow_links", "tuning",
)  # fmt: skip

Ends = tuple[str, str]  # the hosts of a link: its source and its destination


class Measurement(Run):
    """A run whose file is closed again: a study has thousands, and their samples are large."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self:
            # Only checks what a study needs beyond the reader's own checks.
            self.table("/machine/ranks", local_ranks=count)
            self.attributes("/config", **CONFIG_KINDS)
            self.attributes("/summary", launch_seconds=optional(amount))
            for part in KEPT:
                getattr(self, part)
            # Through the timed loop, over a few ranks: all keep one pace, and all can be 300 MB.
            self.loop_seconds = self._samples("/timings/step", 1 + self.ranks // 64).mean(axis=0)
            # Each of the slowest link from one host to another, or to itself.
            self.link_gbs, self.link_seconds = _slowest_links(self)
        self.pattern = Pattern.of(self.config, self.summary)

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(self.config["grid"])

    @property
    def cells_per_rank(self) -> tuple[float, ...]:
        return tuple(n / p for n, p in zip(self.grid, self.config["process_grid"], strict=True))

    def size(self, scaling: str) -> tuple[float, ...]:
        """The cells that a study of this kind keeps fixed."""
        return self.cells_per_rank if scaling == "weak" else self.grid

    @property
    def sends(self) -> bool:
        return bool(self.summary.get("message_bytes"))

    @property
    def overlaps(self) -> bool:
        return self.config.get("schedule") != "serial" and not self.summary.get("one_piece")

    @cached_property
    def derived(self) -> dict[str, float]:
        """Figures that follow from the summary's."""
        step, joules = self._stored("seconds_per_step"), self._stored("joules_per_step")
        steps = self.summary["step"] - (self.summary.get("first_step") or 0)
        # Only a run that went all the way from the first iteration to the tolerance has a solution.
        solved = self.summary.get("converged") and not self.summary.get("first_step")
        computing = self._stored("compute_seconds") / (step or math.nan)
        usual = self._stored("step_p50_seconds") or math.nan
        return {
            "iterations": self.summary["step"] if self.solves else math.nan,
            "solve_seconds": steps * step if solved else math.nan,
            "solution_joules": steps * joules if solved or not self.solves else math.nan,
            "cell_joules": joules / math.prod(self.grid) / self.config["variables"],  # per update
            "exposed_share": self._stored("exposed_seconds") / (step or math.nan),
            "compute_share": min(computing, 1.0) if computing <= MOST_OVERRUN else math.nan,
            "gcells_per_rank": self._stored("gcells_per_s") / self.ranks,
            "p99_over_median": self._stored("step_p99_seconds") / usual,
            "max_over_median": self._stored("step_max_seconds") / usual,
        }

    @property
    def question(self) -> tuple[object, ...]:
        """Runs that agree in this must give one checksum."""
        # A solver's last iteration is part of its answer, so what counts is where it was to end.
        ran_out = self.solves and not self.summary.get("stopped_by")
        end = self.config.get("steps") if ran_out else self.summary["step"]
        return (end, self.config.get("tolerance"), frozenset(self.problem.items()))

    @property
    def volumes(self) -> tuple[object, ...]:
        """What the files of `initial` and `speed` held; empty if it read none."""
        held = [self.problem.get(f"{key}_checksum") for key in INPUT_KEYS]
        return (self.grid, *held) if any(held) else ()

    @property
    def identity(self) -> tuple[object, ...]:
        """Shared only with copies of its file."""
        return self.created, self.config.get("output"), self.summary.get("seconds_per_step")

    @cached_property
    def host_cell_seconds(self) -> dict[str, float]:
        """Compute time per cell of each host's slowest rank; NaN without analysis."""
        order = np.argsort(self.cell_seconds)  # the last one stays
        return dict(zip(self.seats["host"][order], self.cell_seconds[order].tolist(), strict=True))

    @property
    def contended(self) -> bool:
        """Its ranks compete for a processor, so one rank's time says nothing about its hardware."""
        return self.ranks_per_gpu > 1 or bool(self.summary.get("shares_cores"))

    @property
    def hidden_in_noise(self) -> bool:
        return math.isnan(self.figure("hidden")) and self.figure("hidden_uncertainty") >= 0

    def figure(self, key: str) -> float:
        """Of the summary, or derived from it. NaN if it was not measured."""
        return float(self.derived[key]) if key in self.derived else self._stored(key)

    def _stored(self, key: str) -> float:
        value = self.summary.get(key)
        return math.nan if value is None else float(value)

    def settings(self) -> dict[str, str]:
        """The keys that bear on speed, less a transport or a link that was never used."""
        unused = INCIDENTAL_KEYS if self.sends else (*INCIDENTAL_KEYS, *LINK_KEYS)
        return {
            key: setting_text(value)
            for key, value in self.config.items()
            if key not in unused and (key, value) != ("transport", "auto")
        }


def _slowest_links(run: Run) -> tuple[dict[Ends, float], dict[Ends, float]]:
    """In GB/s, and in seconds. The message of an edge or a corner is too small to have a rate.

    So it gets one only if haloapp found it slow, as that many times slower than the usual face.
    """
    links, hosts = run.links, run.seats["host"]
    faces = np.isin(links["direction"], FACES) & (links["source"] != links["destination"])
    timed = faces & (links["seconds"] > 0)
    seconds = links["seconds"][timed]
    rates = links["bytes"][timed] / seconds / 1e9

    def by_ends(values: NDArray[np.float64], order: NDArray[np.intp]) -> dict[Ends, float]:
        """The last one stays."""
        ends = (hosts[links[end][timed][order]] for end in ("source", "destination"))
        return dict(zip(zip(*ends, strict=True), values[order].tolist(), strict=True))

    found = by_ends(rates, np.argsort(-rates))
    usual = float(np.median(rates)) if found else math.nan
    small = {
        (hosts[link.source], hosts[link.destination]): usual * link.usual_seconds / link.seconds
        for link in sorted(run.slow_links, key=lambda link: link.seconds)
        if link.seconds > 0
    }
    return small | found, by_ends(seconds, np.argsort(seconds))
