"""What the busiest rank of a split computes, sends and reduces."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from halotools.reader import Pattern

Triple = tuple[int, ...]


@dataclass(frozen=True)
class Load:
    """Of the busiest rank."""

    cells: int  # of all variables
    messages: int  # per exchange
    bytes: int
    rounds: int = 1  # each waits for the one before
    reductions: float = 0.0  # per step
    hops: int = 1  # of each: the levels of a tree of ranks
    reductions_overlap: bool = False
    reductions_on_device: bool = False


def _neighbours(config: dict[str, Any], parts: Triple) -> list[int]:
    """On how many sides of each axis a rank has a neighbour to send to."""
    kinds = str(config["boundary"]).replace(",", " ").split() * 3
    loopback = config.get("loopback") == "on"
    return [
        2 * (count > 1 or loopback) if kind == "periodic" else min(count - 1, 2)
        for kind, count in zip(kinds, parts, strict=False)
    ]


def rank_load(config: dict[str, Any], pattern: Pattern, grid: Triple, parts: Triple) -> Load:
    box = [math.ceil(cells / count) for cells, count in zip(grid, parts, strict=True)]
    depth, sides = config["halo_depth"], _neighbours(config, parts)
    messages = sent = 0
    for across in itertools.product((False, True), repeat=3):
        if sum(across) == 1 or (pattern.corners and any(across)):
            directions = math.prod(itertools.compress(sides, across))
            messages += directions
            sent += directions * math.prod(
                depth if x else n for x, n in zip(across, box, strict=True)
            )
    rounds = 1
    if pattern.corners and config.get("exchange") == "axes":  # the same bytes, with the faces
        messages, rounds = sum(sides), max(1, sum(map(bool, sides)))
    variables, value_bytes = config["variables"], 8 if config["precision"] == "double" else 4
    sent *= pattern.exchanged_arrays * variables * value_bytes
    hops = max(1, (math.prod(parts) - 1).bit_length())
    reductions = pattern.reductions_per_step, hops, pattern.reductions_overlap
    return Load(
        math.prod(box) * variables,
        messages,
        sent,
        rounds,
        *reductions,
        pattern.reductions_on_device,
    )
