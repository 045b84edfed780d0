"""libhalo for mpi4py, with NumPy, CuPy, PyTorch or like arrays. halo.h says what each call does.

Arrays are indexed [z, y, x], and here every triple is in that order too, as an array's shape is.
A flat grid may leave out its leading axes.
"""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, byref, c_double, c_int, c_int32, c_int64, c_void_p
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from halotools.halo import c, streams
from halotools.halo.arrays import Memory, memory_of
from halotools.halo.errors import BadArgumentError, HaloError, UnavailableError, WrongGhostsError
from halotools.halo.fields import Field, component_order, describe, high_walls

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = [
    "BadArgumentError",
    "Cells",
    "Field",
    "Halo",
    "HaloError",
    "HaloSet",
    "Kernel",
    "Times",
    "UnavailableError",
    "WrongGhostsError",
    "shift",
]

Cells = tuple[slice, ...]
Kernel = Callable[[Cells], object]


@dataclass(frozen=True)
class Times:
    """Seconds are per step, on the slowest rank. What could not be measured is NaN."""

    step_seconds: float
    compute_seconds: float
    split_seconds: float
    exchange_seconds: float
    exposed: float
    exposed_uncertainty: float
    hidden: float
    hidden_uncertainty: float
    transport: str
    findings: dict[str, str]  # code to text
    one_piece: bool  # step() runs the kernel on the whole box, and then exchanges
    accumulate_seconds: float  # if the set has been through accumulate()


def shift(cells: Cells, by: Sequence[int]) -> Cells:
    """The neighbours of `cells`: u[shift(cells, (0, 0, -1))] are those to the left along x."""
    return tuple(slice(s.start + step, s.stop + step) for s, step in zip(cells, by, strict=True))


class Halo:
    """A grid, split over the ranks of `comm`. One value for a triple stands for every axis.

    owned: this rank's cells, as slices of the whole grid; `box` takes the same form.
    shape: the shape of an array with room for the ghosts; see also staggered_shape().
    inner: this rank's cells, as slices of such an array.
    """

    def __init__(
        self,
        comm: MPI.Comm,
        grid: Sequence[int],
        depth: int | Sequence[int],
        *,
        boundary: str | Sequence[str] = "periodic",
        corners: bool = False,
        memory: str = "host",
        box: Cells | None = None,
        process_grid: int | Sequence[int] = 0,
        shell: int | Sequence[int] = 0,
        transport: str = "auto",
        cuda_aware: bool | None = None,
        loopback: bool = False,
        link_latency_us: float = 0,
        link_bandwidth_gbs: float = 0,
        peer_timeout: float = 0,
        exchange: str = "direct",
        reserve_sms: int = 0,
        split: bool | None = None,
    ) -> None:
        c.check_same_mpi()
        with _agreed(comm):
            if np.ndim(grid) != 1 or not 1 <= len(grid) <= 3:
                raise ValueError(f"grid is {grid!r}; give its cells as (z, y, x), (y, x) or (x,)")
            axes = len(grid)
            walls = [boundary] * axes if isinstance(boundary, str) else boundary
            walls_as_numbers = [c.number("boundary", wall, c.BOUNDARIES) for wall in walls]
            options = c.Options(
                size=ctypes.sizeof(c.Options),
                grid=c.xyz("grid", grid, axes, c_int64, missing=1),
                depth=c.xyz("depth", depth, axes, c_int32),
                boundary=c.xyz("boundary", walls_as_numbers, axes, c_int32),
                corners=bool(corners),
                memory=c.number("memory", memory, c.MEMORIES),
                box=c.Box() if box is None else _box(box, grid),
                process_grid=c.xyz("process_grid", process_grid, axes, c_int32),
                shell=c.xyz("shell", shell, axes, c_int32),
                transport=transport.encode(),
                cuda_aware=c.number("cuda_aware", cuda_aware, c.CHOICES),
                loopback=bool(loopback),
                link_latency_us=link_latency_us,
                link_bandwidth_gbs=link_bandwidth_gbs,
                peer_timeout=peer_timeout,
                exchange=c.number("exchange", exchange, c.EXCHANGES),
                reserve_sms=reserve_sms,
                split=c.number("split", split, c.CHOICES),
            )
        self._handle = c_void_p()
        c.check(c.library().halo_create_fortran(comm.py2f(), options, byref(self._handle)))
        self._comm = comm.Dup()
        self._on_gpu = memory == "device"
        self._depth: list[int] = options.depth[:axes]  # x first
        self._sets: list[HaloSet] = []
        _open.add(self)

        self.owned: Cells = _slices(c.library().halo_owned(self._handle), [0] * axes)
        sizes = [(s.stop - s.start, d) for s, d in zip(self.owned, self._depth[::-1], strict=True)]
        self._walls = [wall != "periodic" for wall in walls]
        self._last = [s.stop == n for s, n in zip(self.owned, grid, strict=True)]
        self.shape: tuple[int, ...] = tuple(n + 2 * d for n, d in sizes)
        self.inner: Cells = tuple(slice(d, d + n) for n, d in sizes)

    def __enter__(self) -> Halo:
        return self

    def __exit__(self, exception: type[BaseException] | None, *_: object) -> None:
        # An exception may be this rank's alone, and closing would wait for the others.
        if exception is None:
            self.close()

    def close(self) -> None:
        """Frees the handle and its sets."""
        c.check(c.library().halo_free(self._handle))
        if self._handle:
            self._handle = c_void_p()
            self._comm.Free()
            _open.remove(self)
            while self._sets:
                self._sets[-1]._forget()

    def staggered_shape(self, stagger: int | Sequence[int]) -> tuple[int, ...]:
        """`shape`, with one more point along each axis that has 1."""
        extra = np.broadcast_to(stagger, len(self.shape)).tolist()
        return tuple(n + more for n, more in zip(self.shape, extra, strict=True))

    def points(self, cells: Cells, stagger: int | Sequence[int], wall: Any = None) -> Cells:
        """A staggered array's points in `cells`, such as `inner` or a kernel's.

        Each cell has the point on its low face, and the last one before a wall also has the point
        on that wall. `wall` is the Field's, if it has one.
        """
        extra = np.broadcast_to(stagger, len(cells)).tolist()
        walls = np.logical_or(self._walls, high_walls(wall, len(cells))) & self._last
        ends = [s.stop == inner.stop for s, inner in zip(cells, self.inner, strict=True)] & walls
        return tuple(
            slice(s.start, s.stop + n * int(end))
            for s, n, end in zip(cells, extra, ends, strict=True)
        )

    def bind(self, *arrays: Any, stagger: Any = 0, width: Any = None, wall: Any = None) -> HaloSet:
        """Arrays of any type and strides, whose halos travel together.

        Axes after the grid's own travel with their point. The keywords are those of a Field, and
        hold for each array that is not given as one.
        """
        if not self._handle:
            raise BadArgumentError("the Halo is closed")
        fields = [a if isinstance(a, Field) else Field(a, stagger, width, wall) for a in arrays]
        with _agreed(self._comm):
            memories = [memory_of(field.array, self._on_gpu) for field in fields]
            parts = self._describe(fields, memories)
        orders = [component_order(memory, len(self.shape)) for memory in memories]
        own = [(len(parts), order) for order in orders if len(order) > 1]
        if any(theirs != own for theirs in self._comm.allgather(own)):
            raise BadArgumentError(
                "an array has several axes after the grid's own, and their layout differs by rank"
            )
        handle, described = c_void_p(), (c.Array * len(parts))(*parts)
        c.check(c.library().halo_bind(self._handle, len(parts), described, byref(handle)))
        self._sets.append(HaloSet(self, handle, fields, memories))
        return self._sets[-1]

    def _describe(self, fields: list[Field], memories: list[Memory]) -> list[c.Array]:
        pairs = zip(fields, memories, strict=True)
        return [part for field, memory in pairs for part in describe(field, memory, self.shape)]


class HaloSet:
    """What Halo.bind() returns.

    `stream` is a CuPy or PyTorch stream, or a cudaStream_t as a number. By default it is the one
    that is current for the first array.
    """

    def __init__(
        self, halo: Halo, handle: c_void_p, fields: list[Field], memories: list[Memory]
    ) -> None:
        self._halo, self._handle, self._memories = halo, handle, memories
        self._fields = [replace(field, array=None) for field in fields]
        self.arrays: tuple[Any, ...] = tuple(field.array for field in fields)

    def rebind(self, *arrays: Any) -> None:
        """Turns to other arrays, of the same types, shapes and strides. Not collective."""
        if not self._handle:
            raise BadArgumentError("the set is unbound")
        try:
            memories = [memory_of(array, self._halo._on_gpu) for array in arrays]
        except Exception as error:
            raise BadArgumentError(str(error)) from error
        given, bound = ([memory.layout for memory in some] for some in (memories, self._memories))
        if given != bound:
            raise BadArgumentError(f"the set's arrays are {bound}, but these are {given}")
        data = [part.data for part in self._halo._describe(self._fields, memories)]
        c.check(c.library().halo_rebind(self._handle, (c_void_p * len(data))(*data)))
        self.arrays, self._memories = arrays, memories

    def unbind(self) -> None:
        """Lets go of the arrays before the Halo is closed."""
        c.check(c.library().halo_unbind(self._handle))
        if self._handle:
            self._forget()

    def exchange(self, stream: Any = None) -> None:
        """Fills the ghosts."""
        c.check(c.library().halo_exchange(self._handle, self._address(stream)))

    def accumulate(self, stream: Any = None) -> None:
        """The exchange in reverse: adds every ghost to the point that it copies."""
        c.check(c.library().halo_accumulate(self._handle, self._address(stream)))

    def begin(self, stream: Any = None) -> None:
        """Until end(), leave the ghosts alone and write no cell within the depth of a face."""
        c.check(c.library().halo_begin(self._handle, self._address(stream)))

    def progress(self) -> bool:
        """Moves the halos between begin() and end(). True once end() has nothing to wait for."""
        done = c_int()
        c.check(c.library().halo_progress(self._handle, byref(done)))
        return bool(done)

    def end(self, stream: Any = None) -> None:
        c.check(c.library().halo_end(self._handle, self._address(stream)))

    @contextlib.contextmanager
    def exchanging(self, stream: Any = None) -> Iterator[None]:
        """begin() and end() around a `with` block."""
        self.begin(stream)
        try:
            yield
        finally:
            self.end(stream)

    def step(self, kernel: Kernel, stream: Any = None) -> None:
        """Has kernel(cells) compute array[cells], as halo.h says, and fills the ghosts.

        In a staggered array, it computes array[halo.points(cells, stagger)].

        With CuPy or PyTorch, the stream for the kernel's work is current while it runs. If it
        raises, the exception comes out of this call on its rank.
        """
        with self._callback(kernel) as callback:
            c.check(c.library().halo_step(self._handle, callback, None, self._address(stream)))

    def check(self, stream: Any = None) -> None:
        """Raises WrongGhostsError on every rank if any ghost differs from its owner's cell."""
        wrong = c_int64()
        try:
            c.check(c.library().halo_check(self._handle, self._address(stream), byref(wrong)))
        except WrongGhostsError as error:
            error.count = wrong.value
            raise

    def measure(self, kernel: Kernel, stream: Any = None) -> Times:
        """Times step() and its parts, and leaves every bound array as one step() would."""
        found, address = POINTER(c.Times)(), self._address(stream)
        with self._callback(kernel) as callback:
            c.check(c.library().halo_measure(self._handle, callback, None, address, byref(found)))
        times = found.contents
        findings: dict[str, str] = {}
        for line in times.findings.decode().splitlines():
            code, _, text = line.partition(": ")
            findings[code] = f"{findings[code]}\n{text}" if code in findings else text
        numbers = {
            name: getattr(times, name) for name, kind, *_ in c.Times._fields_ if kind is c_double
        }
        return Times(
            **numbers,
            transport=times.transport.decode(),
            findings=findings,
            one_piece=bool(times.one_piece),
        )

    def _forget(self) -> None:
        self._halo._sets.remove(self)
        self._handle, self.arrays, self._memories = c_void_p(), (), []

    def _address(self, stream: Any) -> int | None:
        if not self._halo._on_gpu or not self._handle:
            return None
        return streams.current_for(self.arrays[0]) if stream is None else streams.address(stream)

    @contextlib.contextmanager
    def _callback(self, kernel: Kernel) -> Iterator[Any]:
        """ctypes would drop an exception. It waits here while the rank ends its exchange."""
        raised: list[BaseException] = []

        def run(box: Any, stream: int | None, _user: None) -> None:
            try:
                if not raised:
                    with streams.using(stream or 0, self.arrays if self._halo._on_gpu else ()):
                        kernel(_slices(box.contents, self._halo._depth))
            except BaseException as exception:
                raised.append(exception)

        yield c.Kernel(run)
        if raised:
            raise raised[0]


# The library may write to a bound array until its handle is closed, so none may be collected.
_open: set[Halo] = set()


@contextlib.contextmanager
def _agreed(comm: MPI.Comm) -> Iterator[None]:
    """If the block fails on any rank, raises on all, so that none waits for the others in vain."""
    problem = None
    try:
        yield
    except Exception as error:
        problem = f"on rank {comm.rank}, {error}"
    for first in filter(None, comm.allgather(problem)):
        raise BadArgumentError(first)


def _box(cells: Cells, grid: Sequence[int]) -> c.Box:
    if len(cells) != len(grid) or not all(type(s) is slice and s.step in (None, 1) for s in cells):
        raise ValueError(f"box is {cells!r}; give a slice without a step for each axis")
    low, high, _ = zip(*(s.indices(n) for s, n in zip(cells, grid, strict=True)), strict=True)
    return c.Box(c.xyz("box", low, len(grid), c_int64), c.xyz("box", high, len(grid), c_int64, 1))


def _slices(box: c.Box, offsets: Sequence[int]) -> Cells:
    """From x first to x last, on as many axes as there are offsets."""
    return tuple(slice(box.low[i] + by, box.high[i] + by) for i, by in enumerate(offsets))[::-1]
