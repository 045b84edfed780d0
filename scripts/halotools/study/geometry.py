"""What one rank computes and sends, for splits too large to run."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

RADIUS = {"star7": 1, "star13": 2, "star19": 3, "star25": 4, "box27": 1}

Triple = tuple[int, ...]


@dataclass(frozen=True)
class Load:
    """Of the busiest rank."""

    cells: int  # of all variables
    messages: int  # per exchange
    bytes: int


def halo_depth(config: dict[str, Any]) -> int:
    return max(int(config.get("halo_depth") or 0), RADIUS[config["stencil"]] * int(config["fuse"]))


def _neighbours(config: dict[str, Any], parts: Triple) -> list[int]:
    """On how many sides of each axis a rank has a neighbour to send to."""
    kinds = str(config["boundary"]).replace(",", " ").split() * 3
    loopback = config.get("loopback") == "on"
    return [
        2 * (count > 1 or loopback) if kind == "periodic" else min(count - 1, 2)
        for kind, count in zip(kinds, parts, strict=False)
    ]


def rank_load(config: dict[str, Any], grid: Triple, parts: Triple) -> Load:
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
    variables, value_bytes = config["variables"], 8 if config["precision"] == "double" else 4
    return Load(math.prod(box) * variables, messages, sent * variables * value_bytes)


def _splits(ranks: int) -> Iterator[Triple]:
    small = [n for n in range(1, math.isqrt(ranks) + 1) if ranks % n == 0]
    divisors = sorted({*small, *(ranks // n for n in small)})
    for x, y in itertools.product(divisors, repeat=2):
        if ranks % (x * y) == 0:
            yield x, y, ranks // (x * y)


def most_cubic_split(ranks: int) -> Triple:
    return min(_splits(ranks), key=sum)


def cheapest_split(config: dict[str, Any], grid: Triple, ranks: int) -> Triple | None:
    """None if every split leaves a box thinner than its halo."""
    depth = halo_depth(config)
    fitting = (
        parts
        for parts in _splits(ranks)
        if all(cells // count >= depth for cells, count in zip(grid, parts, strict=True))
    )
    return min(fitting, key=lambda parts: rank_load(config, grid, parts).bytes, default=None)
