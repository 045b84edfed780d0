"""libhalo for mpi4py communicators and NumPy or CuPy arrays. halo.h says what each call does.

Arrays are indexed [z, y, x], and here every triple is in that order too, as an array's shape is.
A flat grid may leave out its leading axes.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from mpi4py import MPI

Cells = tuple[slice, ...]
Kernel = Callable[[Cells], object]


class HaloError(RuntimeError):
    """MPI, CUDA or the system failed, or a neighbour fell silent. Also the base of the others."""


class BadArgumentError(HaloError, ValueError):
    """The call was refused, and the handle is as it was."""


class UnavailableError(HaloError):
    """bind() or measure() could not get memory, and the handle is as it was."""


class WrongGhostsError(HaloError):
    """From check()."""

    count = 0  # over all ranks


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


def shift(cells: Cells, by: Sequence[int]) -> Cells:
    """The neighbours of `cells`: u[shift(cells, (0, 0, -1))] are those to the left along x."""
    return tuple(slice(c.start + step, c.stop + step) for c, step in zip(cells, by, strict=True))


class Halo:
    """A grid, split over the ranks of `comm`. One value for a triple stands for every axis.

    owned: this rank's cells, as slices of the whole grid; `box` takes the same form.
    shape: the shape of an array with room for the ghosts.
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
        with _agreed(comm):
            if np.ndim(grid) != 1 or not 1 <= len(grid) <= 3:
                raise ValueError(f"grid is {grid!r}; give its cells as (z, y, x), (y, x) or (x,)")
            axes = len(grid)
            walls = [boundary] * axes if isinstance(boundary, str) else boundary
            walls_as_numbers = [_number("boundary", wall, _BOUNDARIES) for wall in walls]
            options = _Options(
                size=ctypes.sizeof(_Options),
                grid=_xyz("grid", grid, axes, c_int64, missing=1),
                depth=_xyz("depth", depth, axes, c_int32),
                boundary=_xyz("boundary", walls_as_numbers, axes, c_int32),
                corners=bool(corners),
                memory=_number("memory", memory, _MEMORIES),
                box=_Box() if box is None else _box(box, grid),
                process_grid=_xyz("process_grid", process_grid, axes, c_int32),
                shell=_xyz("shell", shell, axes, c_int32),
                transport=transport.encode(),
                cuda_aware=_number("cuda_aware", cuda_aware, _CHOICES),
                loopback=bool(loopback),
                link_latency_us=link_latency_us,
                link_bandwidth_gbs=link_bandwidth_gbs,
                peer_timeout=peer_timeout,
                exchange=_number("exchange", exchange, _EXCHANGES),
                reserve_sms=reserve_sms,
                split=_number("split", split, _CHOICES),
            )
        self._handle = c_void_p()
        _check(_library().halo_create_fortran(comm.py2f(), options, byref(self._handle)))
        self._comm = comm.Dup()
        self._on_gpu = memory == "device"
        self._depth: list[int] = options.depth[:axes]  # x first
        self._sets: list[HaloSet] = []
        _open.add(self)

        self.owned: Cells = _slices(_library().halo_owned(self._handle), [0] * axes)
        sizes = [(c.stop - c.start, d) for c, d in zip(self.owned, self._depth[::-1], strict=True)]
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
        _check(_library().halo_free(self._handle))
        if self._handle:
            self._handle = c_void_p()
            self._comm.Free()
            _open.remove(self)
            while self._sets:
                self._sets[-1]._forget()

    def bind(self, *arrays: Any) -> HaloSet:
        """Arrays of float32 or of float64, with any strides, whose halos travel together."""
        if not self._handle:
            raise BadArgumentError("the Halo is closed")
        with _agreed(self._comm):
            described = (_Array * len(arrays))(*map(self._describe, arrays))
        handle = c_void_p()
        _check(_library().halo_bind(self._handle, len(arrays), described, byref(handle)))
        self._sets.append(HaloSet(self, handle, arrays))
        return self._sets[-1]

    def _describe(self, array: Any) -> _Array:
        # Whoever has a CuPy array has imported CuPy.
        memory, module = ("device", "cupy") if self._on_gpu else ("host", "numpy")
        if module not in sys.modules or not isinstance(array, sys.modules[module].ndarray):
            raise TypeError(f"memory is '{memory}', so bind a {module}.ndarray, not {type(array)}")
        # Only the buffer travels, so a subclass must keep no part of the value beside it.
        plain = (sys.modules[module].ndarray, np.memmap, np.matrix)
        if type(array) not in plain and getattr(array, "__dict__", None) != {}:
            raise TypeError(
                f"a {type(array).__name__} holds more than its values, such as a mask or a unit, "
                f"and that would not travel; bind a plain {module}.ndarray, with NaN for a mask"
            )
        if array.dtype not in (np.float32, np.float64):
            raise TypeError(f"an array holds {array.dtype}; use float32 or float64")
        if array.shape != self.shape:
            raise ValueError(f"an array's shape is {array.shape}, not {self.shape}")
        # To the library, strides of zero mean packed.
        if not any(array.strides) or any(stride % array.itemsize for stride in array.strides):
            raise ValueError(f"an array's strides, {array.strides} bytes, are not whole values")
        interface = array.__cuda_array_interface__ if self._on_gpu else array.__array_interface__
        address, read_only = interface["data"]
        if read_only:
            raise ValueError("an array is read-only")
        strides = [stride // array.itemsize for stride in array.strides]
        return _Array(address, array.itemsize, _xyz("strides", strides, array.ndim, c_int64))


class HaloSet:
    """What Halo.bind() returns. `stream` is a CuPy stream, by default the current one."""

    def __init__(self, halo: Halo, handle: c_void_p, arrays: tuple[Any, ...]) -> None:
        self._halo, self._handle, self.arrays = halo, handle, arrays

    def unbind(self) -> None:
        """Lets go of the arrays before the Halo is closed."""
        _check(_library().halo_unbind(self._handle))
        if self._handle:
            self._forget()

    def exchange(self, stream: Any = None) -> None:
        """Fills the ghosts."""
        _check(_library().halo_exchange(self._handle, self._address(stream)))

    def begin(self, stream: Any = None) -> None:
        """Until end(), leave the ghosts alone and write no cell within the depth of a face."""
        _check(_library().halo_begin(self._handle, self._address(stream)))

    def progress(self) -> bool:
        """Moves the halos between begin() and end(). True once end() has nothing to wait for."""
        done = c_int()
        _check(_library().halo_progress(self._handle, byref(done)))
        return bool(done)

    def end(self, stream: Any = None) -> None:
        _check(_library().halo_end(self._handle, self._address(stream)))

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

        With CuPy, the kernel runs with the stream for its work current. If it raises, the exception
        comes out of this call on its rank.
        """
        with self._callback(kernel) as callback:
            _check(_library().halo_step(self._handle, callback, None, self._address(stream)))

    def check(self, stream: Any = None) -> None:
        """Raises WrongGhostsError on every rank if any ghost differs from its owner's cell."""
        wrong = c_int64()
        try:
            _check(_library().halo_check(self._handle, self._address(stream), byref(wrong)))
        except WrongGhostsError as error:
            error.count = wrong.value
            raise

    def measure(self, kernel: Kernel, stream: Any = None) -> Times:
        """Times step() and its parts, and leaves every bound array as one step() would."""
        found, address = POINTER(_Times)(), self._address(stream)
        with self._callback(kernel) as callback:
            _check(_library().halo_measure(self._handle, callback, None, address, byref(found)))
        times = found.contents
        findings: dict[str, str] = {}
        for line in times.findings.decode().splitlines():
            code, _, text = line.partition(": ")
            findings[code] = f"{findings[code]}\n{text}" if code in findings else text
        numbers = {name: getattr(times, name) for name in _TIMES_NUMBERS}
        return Times(
            **numbers,
            transport=times.transport.decode(),
            findings=findings,
            one_piece=bool(times.one_piece),
        )

    def _forget(self) -> None:
        self._halo._sets.remove(self)
        self._handle, self.arrays = c_void_p(), ()

    def _address(self, stream: Any) -> int | None:
        if not self._halo._on_gpu:
            return None
        return int((_cuda().get_current_stream() if stream is None else stream).ptr)

    @contextlib.contextmanager
    def _callback(self, kernel: Kernel) -> Iterator[Any]:
        """ctypes would drop an exception. It waits here while the rank ends its exchange."""
        raised: list[BaseException] = []

        def run(box: Any, stream: int | None, _user: None) -> None:
            try:
                if not raised:
                    with _current(stream or 0) if self._halo._on_gpu else contextlib.nullcontext():
                        kernel(_slices(box.contents, self._halo._depth))
            except BaseException as exception:
                raised.append(exception)

        yield _Kernel(run)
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


# ---- CuPy's streams


def _cuda() -> Any:
    return sys.modules["cupy"].cuda


@functools.cache
def _external_stream(address: int) -> Any:
    # CuPy 14 deprecates this for Stream.from_external, which CuPy 13 lacks.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return _cuda().ExternalStream(address)


@contextlib.contextmanager
def _current(address: int) -> Iterator[None]:
    before = _cuda().get_current_stream()
    try:
        with _external_stream(address):
            yield
    finally:
        before.use()  # leaving a `with` block forgets a stream that was chosen with use()


# ---- halo.h

_ERRORS = {1: HaloError, 2: BadArgumentError, 3: WrongGhostsError, 4: UnavailableError}
_BOUNDARIES = ("periodic", "dirichlet", "neumann", "open")
_MEMORIES = ("host", "device")
_EXCHANGES = ("direct", "axes")
_CHOICES = (None, True, False)
_TIMES_NUMBERS = [name for name, kind in Times.__annotations__.items() if kind == "float"]


class _Box(ctypes.Structure):
    _fields_ = (("low", c_int64 * 3), ("high", c_int64 * 3))


class _Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("grid", c_int64 * 3),
        ("depth", c_int32 * 3),
        ("boundary", c_int32 * 3),
        ("corners", c_int32),
        ("memory", c_int32),
        ("box", _Box),
        ("process_grid", c_int32 * 3),
        ("shell", c_int32 * 3),
        ("transport", c_char_p),
        ("cuda_aware", c_int32),
        ("loopback", c_int32),
        ("link_latency_us", c_double),
        ("link_bandwidth_gbs", c_double),
        ("peer_timeout", c_double),
        ("exchange", c_int64),
        ("reserve_sms", c_int64),
        ("split", c_int32),
        ("graph", c_int32),  # never set: a callback's address does not tell its kernel
    )


class _Array(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("value_bytes", c_int64),
        ("stride", c_int64 * 3),
        ("shape", c_int64 * 3),
        ("reserved", c_int64 * 4),
    )


class _Times(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, c_double) for name in _TIMES_NUMBERS),
        ("transport", c_char_p),
        ("findings", c_char_p),
        ("one_piece", c_int64),
    )


_Kernel = ctypes.CFUNCTYPE(None, POINTER(_Box), c_void_p, c_void_p)
_CALLS: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "halo_create_fortran": (c_int, c_int, POINTER(_Options), c_void_p),
    "halo_free": (c_int, c_void_p),
    "halo_owned": (_Box, c_void_p),
    "halo_bind": (c_int, c_void_p, c_int, POINTER(_Array), c_void_p),
    "halo_unbind": (c_int, c_void_p),
    "halo_exchange": (c_int, c_void_p, c_void_p),
    "halo_begin": (c_int, c_void_p, c_void_p),
    "halo_progress": (c_int, c_void_p, c_void_p),
    "halo_end": (c_int, c_void_p, c_void_p),
    "halo_step": (c_int, c_void_p, _Kernel, c_void_p, c_void_p),
    "halo_check": (c_int, c_void_p, c_void_p, c_void_p),
    "halo_measure": (c_int, c_void_p, _Kernel, c_void_p, c_void_p, c_void_p),
    "halo_error": (c_char_p,),
}


@functools.cache
def _library() -> ctypes.CDLL:
    package = Path(__file__).resolve().parent
    nearby = (package / "../../build/libhalo.so", package / "../../../lib/libhalo.so")
    name = os.environ.get("HALO_LIBRARY") or next(filter(Path.exists, nearby), "libhalo.so.1")
    try:
        library = ctypes.CDLL(str(name))
    except OSError as error:
        raise HaloError(f"cannot load libhalo ({error}); set HALO_LIBRARY to its path") from None
    for call, (result, *arguments) in _CALLS.items():
        function = getattr(library, call)
        function.restype, function.argtypes = result, arguments
    return library


def _check(status: int) -> None:
    if status:
        text = _library().halo_error().decode(errors="replace")
        # The library's triples are x first, so its grid[0] is the caller's grid[2].
        text = re.sub(r"(-?\d+)(, ?)(-?\d+), ?(-?\d+)", r"\4\2\3\2\1", text)
        raise _ERRORS[status](re.sub(r"\[([012])\]", lambda i: f" along {'xyz'[int(i[1])]}", text))


def _number(name: str, word: object, words: Sequence[object]) -> int:
    if word not in words:
        raise ValueError(f"{name} {word!r} is not one of {', '.join(map(str, words))}")
    return words.index(word)


def _xyz(name: str, values: int | Iterable[int], axes: int, kind: Any, missing: int = 0) -> Any:
    given = list(values) if isinstance(values, Iterable) else [values] * axes
    if len(given) != axes:
        raise ValueError(f"{name} has {len(given)} values, but the grid has {axes} axes")
    triple = (kind * 3)(*given[::-1], *[missing] * (3 - axes))
    if triple[:axes] != given[::-1]:  # ctypes cuts off what does not fit
        raise ValueError(f"{name} is too large: {values}")
    return triple


def _box(cells: Cells, grid: Sequence[int]) -> _Box:
    if len(cells) != len(grid) or not all(type(c) is slice and c.step in (None, 1) for c in cells):
        raise ValueError(f"box is {cells!r}; give a slice without a step for each axis")
    low, high, _ = zip(*(c.indices(n) for c, n in zip(cells, grid, strict=True)), strict=True)
    return _Box(_xyz("box", low, len(grid), c_int64), _xyz("box", high, len(grid), c_int64, 1))


def _slices(box: _Box, offsets: Sequence[int]) -> Cells:
    """From x first to x last, on as many axes as there are offsets."""
    return tuple(slice(box.low[i] + by, box.high[i] + by) for i, by in enumerate(offsets))[::-1]
