"""The splits and patterns of runs that were never made, from haloapp where there is one."""

import contextlib
import functools
import json
import math
from dataclasses import dataclass
from typing import Any

from halotools.errors import UserError
from halotools.older import BEFORE_EQUATIONS
from halotools.reader import Pattern, setting_text
from halotools.study.check import CheckFailed, ask_haloapp
from halotools.study.define import find_haloapp
from halotools.study.folder import setting_words
from halotools.study.geometry import Triple
from halotools.study.measurement import Measurement


@functools.cache
def _check(haloapp: str, ranks: int, *words: str) -> Any:
    return json.loads(ask_haloapp(haloapp, ["output=none", *words], ranks))


def _halving_split(cells: Triple, ranks: int) -> Triple:
    """Cuts the longest side of the box by each prime factor in turn."""
    factors, factor = [], 2
    while ranks > 1:
        while ranks % factor == 0:
            factors.append(factor)
            ranks //= factor
        factor = factor + 1 if factor * factor < ranks else ranks
    parts = [1, 1, 1]
    for factor in reversed(factors):
        parts[max((2, 1, 0), key=lambda axis: cells[axis] / parts[axis])] *= factor
    return tuple(parts)


@dataclass(frozen=True)
class Splitter:
    haloapp: str | None = None  # None where the tools were installed alone
    caveat: str = ""  # why there is none

    @staticmethod
    def find(given: str | None) -> "Splitter":
        try:
            haloapp = find_haloapp(given)
        except UserError:
            if given:
                raise
            return Splitter(caveat="There is no haloapp to ask")
        try:
            if "process_grids" in _check(haloapp, 1):
                return Splitter(haloapp)
            return Splitter(caveat=f"{haloapp} is older than these tools")
        except (CheckFailed, UserError, ValueError) as error:
            return Splitter(caveat=f"{haloapp} --check failed ({error})")

    def pattern(self, run: Measurement, fuse: int) -> Pattern:
        """Of that run, had it had another `fuse`. Raises UserError if refused, or not known."""
        config = run.config
        # An older haloapp lacks these keys, so they are given only where they matter.
        later = {key: config[key] for key, was in BEFORE_EQUATIONS.items() if config[key] != was}
        settings = later | {key: config[key] for key in ("stencil", "boundary")}
        known = {"stencil_radius": run.pattern.stencil_radius}
        try:
            if self.haloapp:
                known |= _check(self.haloapp, 2, f"fuse={fuse}", *sorted(setting_words(settings)))
            elif later:
                raise UserError("there is no haloapp to say what it would send")
        except UserError:
            if fuse > 1:  # what could run fused can also run unfused
                raise
        return Pattern.of(config | {"fuse": fuse}, known)

    def process_grids(
        self, config: dict[str, Any], size_key: str, size: Triple, counts: list[int]
    ) -> dict[int, Triple]:
        """By rank count. Leaves out counts whose boxes would be thinner than their halo."""
        if not self.haloapp:
            weak = size_key == "grid_per_rank"
            guesses = {n: _halving_split((1, 1, 1) if weak else size, n) for n in counts}
            return {
                ranks: parts
                for ranks, parts in guesses.items()
                if min(n if weak else n // p for n, p in zip(size, parts, strict=True))
                >= config["halo_depth"]
            }
        settings = {size_key: size} | {key: config[key] for key in ("boundary", "halo_depth")}
        words = [f"{key}={setting_text(value)}" for key, value in settings.items()]
        found = []
        with contextlib.suppress(UserError):  # haloapp would refuse that run
            found += _check(self.haloapp, 1, *words)["process_grids"]  # for the powers of two
            for ranks in (count for count in counts if count.bit_count() > 1):
                found.append(_check(self.haloapp, ranks, *words)["config"]["process_grid"])
        return {math.prod(parts): tuple(parts) for parts in found if math.prod(parts) in counts}
