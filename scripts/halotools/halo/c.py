"""halo.h for ctypes, and finding the library."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from ctypes import (
    POINTER,
    c_char_p,
    c_double,
    c_int,
    c_int8,
    c_int32,
    c_int64,
    c_size_t,
    c_void_p,
)
from pathlib import Path
from typing import Any

from halotools.halo.errors import BadArgumentError, HaloError, UnavailableError, WrongGhostsError

ERRORS = {1: HaloError, 2: BadArgumentError, 3: WrongGhostsError, 4: UnavailableError}
BOUNDARIES = ("periodic", "dirichlet", "neumann", "open")
MEMORIES = ("host", "device")
EXCHANGES = ("direct", "axes")
CHOICES = (None, True, False)
_FLOATS = ("float16", "bfloat16", "float32", "float64")
TYPES = ("untyped", *_FLOATS, "int8", "int16", "int32", "int64", "bytes")
NONE, MOST_ARRAYS = -1, 64


class Box(ctypes.Structure):
    _fields_ = (("low", c_int64 * 3), ("high", c_int64 * 3))


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("grid", c_int64 * 3),
        ("depth", c_int32 * 3),
        ("boundary", c_int32 * 3),
        ("corners", c_int32),
        ("memory", c_int32),
        ("box", Box),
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


class Array(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("value_bytes", c_int64),
        ("stride", c_int64 * 3),
        ("shape", c_int64 * 3),
        ("reserved", c_int8 * 4),
        ("components", c_int32),
        ("component_stride", c_int64),
        ("type", c_int8),
        ("stagger", c_int8 * 3),
        ("width", c_int8 * 2 * 3),
        ("wall", c_int8 * 2 * 3),
    )


class Times(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((f"{part}_seconds", c_double) for part in ("step", "compute", "split", "exchange")),
        ("exposed", c_double),
        ("exposed_uncertainty", c_double),
        ("hidden", c_double),
        ("hidden_uncertainty", c_double),
        ("transport", c_char_p),
        ("findings", c_char_p),
        ("one_piece", c_int64),
        ("accumulate_seconds", c_double),
    )


Kernel = ctypes.CFUNCTYPE(None, POINTER(Box), c_void_p, c_void_p)
CALLS: dict[str, tuple[Any, ...]] = {  # the result, then the arguments
    "halo_create_fortran": (c_int, c_int, POINTER(Options), c_void_p),
    "halo_free": (c_int, c_void_p),
    "halo_owned": (Box, c_void_p),
    "halo_bind": (c_int, c_void_p, c_int, POINTER(Array), c_void_p),
    "halo_unbind": (c_int, c_void_p),
    "halo_rebind": (c_int, c_void_p, c_void_p),
    "halo_accumulate": (c_int, c_void_p, c_void_p),
    "halo_exchange": (c_int, c_void_p, c_void_p),
    "halo_begin": (c_int, c_void_p, c_void_p),
    "halo_progress": (c_int, c_void_p, c_void_p),
    "halo_end": (c_int, c_void_p, c_void_p),
    "halo_step": (c_int, c_void_p, Kernel, c_void_p, c_void_p),
    "halo_check": (c_int, c_void_p, c_void_p, c_void_p),
    "halo_measure": (c_int, c_void_p, Kernel, c_void_p, c_void_p, c_void_p),
    "halo_error": (c_char_p,),
}


def _likely_folders() -> Iterator[Path]:
    package = Path(__file__).resolve().parent.parent
    yield package / "../../build"  # the sources
    yield package / "../../../lib"  # make install
    if shutil.which("pkg-config"):
        asked = ["pkg-config", "--variable=libdir", "halo"]
        if said := subprocess.run(asked, capture_output=True, check=False).stdout.strip():
            yield Path(os.fsdecode(said).replace("\\ ", " "))
    if program := shutil.which("haloapp"):
        yield Path(program).resolve().parent / "../lib"
    for name in ("CMAKE_PREFIX_PATH", "LD_LIBRARY_PATH"):
        for folder in filter(None, os.environ.get(name, "").split(os.pathsep)):
            yield Path(folder) / ("lib" if name == "CMAKE_PREFIX_PATH" else "")
    for prefix in (sys.prefix, os.path.expanduser("~/.local"), "/usr/local"):
        yield Path(prefix) / "lib"


@functools.cache
def library() -> ctypes.CDLL:
    soname = "libhalo.so.1"
    installed = filter(os.path.exists, (folder / soname for folder in _likely_folders()))
    name = os.environ.get("HALO_LIBRARY") or next(installed, soname)
    try:
        loaded = ctypes.CDLL(str(name))
        for call, (result, *arguments) in CALLS.items():
            function = getattr(loaded, call)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        raise HaloError(
            f"cannot load libhalo ({error}); install this release's, and put its haloapp on PATH "
            "or set HALO_LIBRARY to its path"
        ) from None
    return loaded


def check_same_mpi() -> None:
    """mpi4py has started its MPI. If the library's has not started, that is another one."""
    started = c_int()
    if library().MPI_Initialized(ctypes.byref(started)) or not started:
        text = ctypes.create_string_buffer(1 << 16)  # more than any MPI's version string
        library().MPI_Get_library_version(text, ctypes.byref(c_int()))
        versions = (
            sys.modules["mpi4py.MPI"].Get_library_version(),
            text.value.decode(errors="replace"),
        )
        ours, theirs = (" ".join(re.split("[,\n]", version)[0].split()) for version in versions)
        raise HaloError(
            f"the two MPIs differ: mpi4py uses {ours}, but libhalo uses {theirs}; "
            "build both against the same installation"
        )


def check(status: int) -> None:
    if status:
        text = library().halo_error().decode(errors="replace")
        # The library's triples are x first, so its grid[0] is the caller's grid[2].
        text = re.sub(r"(-?\d+)(, ?)(-?\d+), ?(-?\d+)", r"\4\2\3\2\1", text)
        raise ERRORS[status](re.sub(r"\[([012])\]", lambda i: f" along {'xyz'[int(i[1])]}", text))


def number(name: str, word: object, words: Sequence[object]) -> int:
    if word not in words:
        raise ValueError(f"{name} {word!r} is not one of {', '.join(map(str, words))}")
    return words.index(word)


def xyz(name: str, values: int | Iterable[int], axes: int, kind: Any, missing: int = 0) -> Any:
    given = list(values) if isinstance(values, Iterable) else [values] * axes
    if len(given) != axes:
        raise ValueError(f"{name} has {len(given)} values, but the grid has {axes} axes")
    triple = (kind * 3)(*given[::-1], *[missing] * (3 - axes))
    if triple[:axes] != given[::-1]:  # ctypes cuts off what does not fit
        raise ValueError(f"{name} is too large: {values}")
    return triple
