"""What the busiest rank of a split computes, sends and reduces."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

RADIUS = {"star7": 1, "star13": 2, "star19": 3, "star25": 4, "box27": 1}

Triple = tuple[int, ...]


@dataclass(frozen=True)
class Reductions:
    """The global reductions of a step."""

    count: float = 0.0
    overlapped: bool = False  # with the stencil and its exchange, but not with the vector passes
    hops: int = 1  # the levels of a tree of ranks

    @staticmethod
    def of(config: dict[str, Any], ranks: int) -> "Reductions":
        """Neither a file nor --check gives these rules, so a test holds them to haloapp's trace."""
        solver, every = config.get("solver"), config.get("reduce_every")
        count = {"cg": 2, "pipelined": 1}.get(str(solver), 1 / every if every else 0)
        return Reductions(count, solver == "pipelined", max(1, (ranks - 1).bit_length()))


@dataclass(frozen=True)
class Load:
    """Of the busiest rank."""

    cells: int  # of all variables
    messages: int  # per exchange
    bytes: int
    rounds: int = 1  # each waits for the one before
    # Not compared, so that a load still equals Load(cells, messages, bytes) on any rank count.
    reductions: Reductions = field(default=Reductions(), compare=False)


def halo_depth(config: dict[str, Any]) -> int:
    """haloapp's configs state it, so RADIUS serves those made by hand and may lack a stencil."""
    least = RADIUS.get(config["stencil"], 1) * int(config["fuse"])
    return max(int(config.get("halo_depth") or 0), least)


def _neighbours(config: dict[str, Any], parts: Triple) -> list[int]:
    """On how many sides of each axis a rank has a neighbour to send to."""
    kinds = str(config["boundary"]).replace(",", " ").split() * 3
    loopback = config.get("loopback") == "on"
    return [
        2 * (count > 1 or loopback) if kind == "periodic" else min(count - 1, 2)
        for kind, count in zip(kinds, parts, strict=False)
    ]


def rank_load(config: dict[str, Any], grid: Triple, parts: Triple, arrays: int = 1) -> Load:
    """`arrays` of each variable are exchanged."""
    box = [math.ceil(cells / count) for cells, count in zip(grid, parts, strict=True)]
    depth, sides = halo_depth(config), _neighbours(config, parts)
    corners = config["stencil"] == "box27" or config["fuse"] > 1
    messages = sent = 0
    for across in itertools.product((False, True), repeat=3):
        if sum(across) == 1 or (corners and any(across)):
            directions = math.prod(itertools.compress(sides, across))
            messages += directions
            sent += directions * math.prod(
                depth if x else n for x, n in zip(across, box, strict=True)
            )
    rounds = 1
    if corners and config.get("exchange") == "axes":  # the same bytes, in the faces' messages
        messages, rounds = sum(sides), max(1, sum(map(bool, sides)))
    variables, value_bytes = config["variables"], 8 if config["precision"] == "double" else 4
    sent *= arrays * variables * value_bytes
    reductions = Reductions.of(config, math.prod(parts))
    return Load(math.prod(box) * variables, messages, sent, rounds, reductions)


def exchanged_arrays(config: dict[str, Any], message_bytes: int) -> int:
    """How many make up the bytes that haloapp gives for this config: a fused wave has two."""
    one = rank_load(config, config["grid"], config["process_grid"]).bytes
    return max(1, round(message_bytes / one)) if one else 1
