"""Seeded random sets of arrays, against model.py. Each seed cuts the ranks into two jobs.

    random_arrays.py host|device TRANSPORT[,TRANSPORT...] FIRST_SEED END_SEED

Whole allocations are compared, so a write to padding or to an unwanted ghost fails too.
"""

import importlib
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from mpi4py import MPI

from bindings import model
from halotools.halo import BadArgumentError, Field, Halo, WrongGhostsError

MEMORY, TRANSPORTS = sys.argv[1], sys.argv[2].split(",")
xp = importlib.import_module("cupy" if MEMORY == "device" else "numpy")
NUMBERS = ["f2", "f4", "f8", "f8", "c8", "c16", "i1", "u2", "i4", "i8"]
MERE_BYTES = ["V3", "V8", "V12", "V40"]
WALLS = ["dirichlet", "neumann", "open"]


def pick(draw, choices):
    return choices[draw.integers(len(choices))]


def draw_options(draw, comm):
    axes = pick(draw, [1, 2, 3, 3, 3])
    parts, left = [1] * axes, comm.size
    for factor in range(2, comm.size + 1):
        while left % factor == 0:
            parts[draw.integers(axes)] *= factor
            left //= factor
    depth = draw.integers(4, size=axes).tolist()
    spread = pick(draw, [3, 3, 3, 20])
    # An axis that is not split may be thinner than its halo.
    sizes = [
        (max(d, 1) if n > 1 else 1) + draw.integers(spread, size=n)
        for d, n in zip(depth, parts, strict=True)
    ]
    place = np.unravel_index(draw.permutation(comm.size)[comm.rank], parts)
    box = tuple(
        slice(int(s[:i].sum()), int(s[: i + 1].sum())) for s, i in zip(sizes, place, strict=True)
    )
    return {
        "grid": [int(s.sum()) for s in sizes],
        "depth": depth,
        "boundary": [pick(draw, ["periodic"] * 3 + WALLS) for _ in range(axes)],
        "corners": bool(draw.integers(3)),
        "loopback": bool(draw.integers(2)),
        "exchange": pick(draw, ["direct", "axes"]),
        "split": pick(draw, [True, True, False]),
    } | pick(draw, [{"box": box}, {"process_grid": parts}])


def draw_keywords(draw, options, thinnest):
    """A Field's, with a pair for every axis."""
    plain = not draw.integers(4) and any(options["depth"])
    keywords = {"stagger": [], "width": [], "wall": []}
    for depth, boundary, cells in zip(options["depth"], options["boundary"], thinnest, strict=True):
        widths = [None] if plain else [None, None, *range(depth + 1)]
        keywords["width"].append([pick(draw, widths) for _ in range(2)])
        high = keywords["width"][-1][1]
        may_stagger = not plain and cells > (depth if high is None else high)
        keywords["stagger"].append(int(draw.integers(2) and may_stagger))
        walls = [None] if plain or draw.integers(3) else WALLS + [None] * (boundary != "periodic")
        keywords["wall"].append([pick(draw, walls) for _ in range(2)])
    if not any(options["depth"]):
        keywords["stagger"][-1] = 1
    return keywords


class Array:
    """`draw` is the same on every rank, and `own` is this rank's."""

    def __init__(self, draw, own, halo, options, thinnest):
        self.keywords = keywords = draw_keywords(draw, options, thinnest)
        lines, negates = [], False
        for axis, depth in enumerate(options["depth"]):
            width = [depth if w is None else w for w in keywords["width"][axis]]
            walls = [w or options["boundary"][axis] for w in keywords["wall"][axis]]
            negates |= "dirichlet" in walls
            cells, stagger = options["grid"][axis], keywords["stagger"][axis]
            lines.append(model.line(cells, halo.owned[axis], depth, stagger, width, walls))
        self.model = model.Model(lines, options["corners"])
        self.dtype = np.dtype(pick(draw, NUMBERS * 3 + MERE_BYTES * (not negates)))
        self.components = pick(draw, [(), (), (), (3,), (5,), (2, 3)])
        self.shape = halo.staggered_shape(keywords["stagger"]) + self.components
        # The ranks must agree on how several axes of components lie.
        self.draw_strides(draw if len(self.components) > 1 else own)

    def draw_strides(self, draw):
        """Any order of axes, with padding, gaps between points and axes that run backwards."""
        plain, axes = not draw.integers(3), len(self.shape)
        self.strides, self.first, self.bytes = [0] * axes, 0, self.dtype.itemsize
        for axis in range(axes)[::-1] if plain else draw.permutation(axes):
            stride = self.bytes + (0 if plain else pick(draw, [0, 0, 1, 2])) * self.dtype.itemsize
            backwards = not plain and not draw.integers(5)
            self.strides[axis] = -stride if backwards else stride
            self.first += stride * (self.shape[axis] - 1) * backwards
            self.bytes = stride * self.shape[axis]

    def any_bits(self, draw, shape):
        return (
            np.frombuffer(draw.bytes(math.prod(shape) * self.dtype.itemsize), self.dtype)
            .reshape(shape)
            .copy()
        )

    def numbers(self, draw, exact):
        """Exact ones are whole and small, so the order of a sum does not matter."""
        parts = (
            draw.integers(-2, 3, (2, *self.shape))
            if exact
            else draw.uniform(0, 9, (2, *self.shape))
        )
        return (parts[0] + 1j * parts[1] if self.dtype.kind == "c" else parts[0]).astype(self.dtype)

    def allocation(self, values):
        memory = np.full(self.bytes, 0x55, np.uint8)
        self.view(memory)[...] = values
        return memory

    def view(self, memory):
        return np.ndarray(self.shape, self.dtype, memory, self.first, self.strides)

    def bytes_view(self, memory):
        shape, strides = (*self.shape, self.dtype.itemsize), (*self.strides, 1)
        if xp is np:
            return np.ndarray(shape, np.uint8, memory, self.first, strides)
        return xp.ndarray(shape, np.uint8, memory.data + self.first, strides=strides)

    def bindable(self, memory):
        if isinstance(memory, np.ndarray):
            return self.view(memory)
        interface = {"shape": self.shape, "strides": tuple(self.strides), "typestr": self.dtype.str}
        interface["data"] = (memory.data.ptr + self.first, False)
        return SimpleNamespace(__cuda_array_interface__=interface, memory=memory)


def to_host(memory):
    return memory if isinstance(memory, np.ndarray) else memory.get()


class Case:
    def __init__(self, draw, own, comm, halo, options):
        self.draw, self.own, self.comm, self.halo, self.options = draw, own, comm, halo, options
        thinnest = np.min(
            comm.allgather([cells.stop - cells.start for cells in halo.owned]), axis=0
        )
        thinnest = np.where(thinnest == options["grid"], math.inf, thinnest)  # if it is not split
        self.arrays = [
            Array(draw, own, halo, options, thinnest) for _ in range(draw.integers(1, 6))
        ]
        self.set = None

    def load(self, values):
        """Puts the values into new memory, and binds or rebinds that."""
        self.memories = [
            xp.asarray(a.allocation(v)) for a, v in zip(self.arrays, values, strict=True)
        ]
        if self.set:
            self.set.rebind(*map(Array.bindable, self.arrays, self.memories))
        else:
            self.set = self.bind(self.halo, self.memories)

    def bind(self, halo, memories):
        pairs = zip(self.arrays, memories, strict=True)
        return halo.bind(
            *(Field(array.bindable(memory), **array.keywords) for array, memory in pairs)
        )

    def values(self):
        return [a.view(to_host(m)).copy() for a, m in zip(self.arrays, self.memories, strict=True)]

    def assert_holds(self, values):
        for array, memory, expected in zip(self.arrays, self.memories, values, strict=True):
            np.testing.assert_array_equal(
                to_host(memory), array.allocation(expected), err_msg=str(vars(array))
            )

    def kernel_from(self, values):
        """Copies the points that belong to its cells."""
        sources = [xp.asarray(a.allocation(v)) for a, v in zip(self.arrays, values, strict=True)]

        def kernel(cells):
            for array, memory, source in zip(self.arrays, self.memories, sources, strict=True):
                points = self.halo.points(cells, array.keywords["stagger"], array.keywords["wall"])
                array.bytes_view(memory)[points] = array.bytes_view(source)[points]

        return kernel

    def check_exchange(self, way):
        junk, start, expected = [], [], []
        for array in self.arrays:
            whole = array.any_bits(self.draw, array.model.whole_shape + array.components)
            junk.append(array.any_bits(self.own, array.shape))
            start.append(junk[-1].copy())
            start[-1][array.model.owned] = whole[array.model.source][array.model.owned]
            expected.append(array.model.exchanged(start[-1], whole))
        self.load(junk if way in ("step", "measure") else start)
        if way == "exchange":
            self.set.exchange()
        elif way == "exchanging":
            with self.set.exchanging():
                self.set.progress()
        elif way == "step":
            self.set.step(self.kernel_from(start))
        else:
            times = self.set.measure(self.kernel_from(start))
            assert times.step_seconds > 0 and (times.accumulate_seconds > 0) == self.adds()
        self.assert_holds(expected)
        self.set.check()

    def check_the_check(self):
        """It must find a wrong bit in any ghost that is filled."""
        values, number = self.values(), self.draw.integers(len(self.arrays))
        places = np.argwhere(self.arrays[number].model.filled)
        if spoils := self.comm.rank == self.draw.integers(self.comm.size) and len(places):
            value = values[number][(*pick(self.own, places), ...)].reshape(-1).view(np.uint8)
            value[self.own.integers(len(value))] ^= 1
        self.load(values)
        if self.comm.allreduce(bool(spoils)):
            with pytest.raises(WrongGhostsError):
                self.set.check()

    def adds(self):
        return all(array.dtype.kind != "V" for array in self.arrays)

    def check_accumulate(self):
        start = [array.numbers(self.own, exact=True) for array in self.arrays]
        self.load(start)
        self.set.accumulate()
        for array, before, after in zip(self.arrays, start, self.values(), strict=True):
            added = self.comm.allreduce(array.model.deposit(before))[array.model.source]
            before[array.model.owned] += added[array.model.owned]
            np.testing.assert_array_equal(after, before, err_msg=str(vars(array)))
        self.assert_holds(self.values())  # so the padding is as it was

    def check_transposition(self):
        """(exchange x) . y = x . (accumulate y), with no word from the model but who owns what."""
        xs, ys = ([array.numbers(self.own, exact=True) for array in self.arrays] for _ in range(2))
        for array, x in zip(self.arrays, xs, strict=True):
            x[~array.model.owned] = 0
        self.load(xs)
        self.set.exchange()
        exchanged = self.values()
        self.load(ys)
        self.set.accumulate()
        for x, y, ex, ay in zip(xs, ys, exchanged, self.values(), strict=True):
            wide = x.dtype if x.dtype.kind in "iu" else complex  # integers wrap around
            products = np.stack([ex, x]).astype(wide) * np.stack([y, ay]).astype(wide)
            left, right = self.comm.allreduce(products.reshape(2, -1).sum(1, dtype=wide))
            assert left == right

    def check_same_bits(self):
        """Sums that round are the same on the host, through another transport."""
        start = [array.numbers(self.own, exact=False) for array in self.arrays]
        self.load(start)
        self.set.accumulate()
        memories = list(map(Array.allocation, self.arrays, start))
        with Halo(self.comm, **self.options, transport="staged") as halo:
            self.bind(halo, memories).accumulate()
        self.assert_holds(list(map(Array.view, self.arrays, memories)))


def run_case(seed, comm, measures):
    draw, own = (
        np.random.default_rng([seed, comm.size]),
        np.random.default_rng([seed, 0, comm.rank]),
    )
    options = draw_options(draw, comm)
    transport = TRANSPORTS[seed % len(TRANSPORTS)]
    with Halo(comm, **options, memory=MEMORY, transport=transport) as halo:
        case = Case(draw, own, comm, halo, options)
        for way in ("exchange", "exchanging", "step"):
            case.check_exchange(way)
        case.check_the_check()
        if case.adds():
            case.check_accumulate()
            case.check_transposition()
            case.check_same_bits()
        else:
            with pytest.raises(BadArgumentError, match="cannot be added"):
                case.set.accumulate()
        if measures:
            case.check_exchange("measure")


WORLD = MPI.COMM_WORLD
SEEDS = range(int(sys.argv[3]), int(sys.argv[4]))
for seed in SEEDS:
    if WORLD.rank == 0:
        print("seed", seed, flush=True)
    job = WORLD.Split(WORLD.rank < seed % (WORLD.size // 2 + 1))
    with np.errstate(all="ignore"):
        run_case(seed, job, measures=seed == SEEDS[0])
    job.Free()
WORLD.Barrier()
if WORLD.rank == 0:
    print("passed", len(SEEDS))
