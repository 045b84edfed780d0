"""From an array and what the caller says of it, to halo.h's description."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from ctypes import c_int8, c_int64
from dataclasses import dataclass
from typing import Any

from halotools.halo import c
from halotools.halo.arrays import Memory


@dataclass(frozen=True, eq=False)
class Field:
    """An array for Halo.bind(), with its place on the grid. One value stands for every axis.

    stagger: for each axis, 1 if the array lies on the cells' faces, and so has one more point.
    width: for each axis, the ghost layers to fill, or a pair for its low and high side. None fills
        all of them.
    wall: for each axis, "dirichlet", "neumann" or "open", or such a pair. None is the Halo's own
        `boundary`.
    """

    array: Any
    stagger: Any = 0
    width: Any = None
    wall: Any = None


def component_order(memory: Memory, axes: int) -> list[int]:
    """The axes after the grid's own that have several values, from the slowest to the fastest."""
    shape, strides = memory.layout.shape, memory.layout.strides
    several = [axis for axis in range(axes, len(shape)) if shape[axis] > 1]
    return sorted(several, key=lambda axis: -abs(strides[axis]))


def describe(field: Field, memory: Memory, plain_shape: tuple[int, ...]) -> Iterator[c.Array]:
    """Mostly one description, but several if the components are not evenly spaced."""
    axes, layout = len(plain_shape), memory.layout
    stagger = c.xyz("stagger", field.stagger, axes, c_int8)
    wanted = tuple(n + more for n, more in zip(plain_shape, stagger[:axes][::-1], strict=True))
    if layout.shape[:axes] != wanted:
        nearly = all(n - m in (0, 1) for n, m in zip(layout.shape, plain_shape, strict=False))
        hint = "; give `stagger` for just those axes that have one more point" if nearly else ""
        raise ValueError(f"an array's shape is {layout.shape}, not {wanted}{hint}")
    if 0 in layout.shape:
        raise ValueError(f"an array's shape is {layout.shape}, so it has no values")
    # To the library, strides of zero mean packed.
    if any(n > 1 and not step for n, step in zip(layout.shape, layout.strides, strict=True)):
        raise ValueError(f"an array's strides, {layout.strides} values, repeat its values")

    others = [(layout.shape[i], layout.strides[i]) for i in component_order(memory, axes)]
    components, spacing = others.pop() if others else (1, 0)
    while others and others[-1][1] == components * spacing:
        components *= others.pop()[0]
    if math.prod(n for n, _ in others) > c.MOST_ARRAYS:
        raise ValueError("an array's axes after the grid's own have too many gaps between them")
    for steps in itertools.product(*(range(0, n * stride, stride) for n, stride in others)):
        yield c.Array(
            data=memory.address + sum(steps) * layout.value_bytes,
            value_bytes=layout.value_bytes,
            stride=c.xyz("strides", layout.strides[:axes], axes, c_int64),
            components=components,
            component_stride=spacing,
            type=c.TYPES.index(layout.type),
            stagger=stagger,
            width=_sides("width", field.width, axes, _width),
            wall=_sides("wall", field.wall, axes, _wall),
        )


def high_walls(wall: Any, axes: int) -> list[bool]:
    """Whether a Field's `wall` puts one at the high end of each axis."""
    return [bool(pair[1]) for pair in _sides("wall", wall, axes, _wall)[:axes]][::-1]


def _width(layers: Any) -> int:
    if layers not in range(128):
        raise ValueError(f"width {layers!r} is not 0 to 127, or None for all layers")
    return int(layers) or c.NONE


def _wall(word: Any) -> int:
    return 1 + c.number("wall", word, c.BOUNDARIES[1:])


def _sides(name: str, given: Any, axes: int, encode: Callable[[Any], int]) -> Any:
    def spread(value: Any, count: int, what: str) -> list[Any]:
        values = list(value) if hasattr(value, "__len__") and not isinstance(value, str) else None
        if values is not None and len(values) != count:
            raise ValueError(f"{name} {value!r} needs one value, or {count} for the {what}")
        return values or [value] * count

    pairs = [spread(value, 2, "sides") for value in spread(given, axes, "axes")]
    numbers: list[Any] = [
        tuple(0 if side is None else encode(side) for side in pair) for pair in pairs
    ]
    return (c_int8 * 2 * 3)(*numbers[::-1])
