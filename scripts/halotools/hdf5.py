"""Opens the project's HDF5 files. Whatever is wrong with one becomes a one-line UserError."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np
from numpy.typing import NDArray

from halotools.errors import UserError
from halotools.kinds import ABSENT, Kind

FORMAT_VERSION = 1
LINKS_FORMAT = "haloapp-links"
WRITERS = {"haloapp": "haloapp", "halolab": "halolab", LINKS_FORMAT: "haloapp --links"}
# HDF5 reads at least this much at a time. With its own 64 KiB, one x plane costs the whole field.
SIEVE_BYTES = 256

# How h5py reports what HDF5 could not read.
READ_ERRORS = (OSError, RuntimeError, KeyError, ValueError, TypeError)

Table = dict[str, NDArray[Any]]  # columns by name; text columns hold str
Self = TypeVar("Self", bound="ResultFile")


def _plain(value: Any) -> Any:
    """An attribute as str, int, float, a tuple of those, or None for what is not finite."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, list):
        return tuple(_plain(item) for item in value)
    if isinstance(value, str):
        value = value.encode("utf-8", "surrogateescape")
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def measured(values: NDArray[Any]) -> NDArray[Any]:
    """An infinite figure counts as not measured, as in haloapp's JSON."""
    return np.where(np.isinf(values), np.nan, values) if values.dtype.kind == "f" else values


def _column(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind != "S":
        return measured(values)
    distinct, index = np.unique(values, return_inverse=True)  # few texts, in many rows
    return np.array([_plain(text) for text in distinct], dtype=object)[index]


def _failure(path: Path, error: Exception, fault: str) -> UserError:
    """An error that the system reported, such as a lost mount, says nothing about the file."""
    if isinstance(error, OSError) and error.errno:
        return UserError(f"cannot read {path}: {os.strerror(error.errno)}")
    return UserError(f"{path} is {fault}")


def _open(path: Path) -> h5py.File:
    try:
        path.open("rb").close()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    if not h5py.is_hdf5(path):
        raise UserError(f"{path} is not an HDF5 file; give an output of haloapp")
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_sieve_buf_size(SIEVE_BYTES)
    try:
        return h5py.File(h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, access))
    except BlockingIOError as error:
        raise UserError(f"{path} is open for writing in another program") from error
    except READ_ERRORS as error:
        raise _failure(path, error, "truncated or damaged") from error


class ResultFile:
    """An open file of haloapp or halolab. Use it in a `with`, or let it close when dropped."""

    def __init__(self, path: str | Path, expected: str | None = None) -> None:
        self.path = Path(path)
        self._file = _open(self.path)
        try:
            self.format = self._checked_format(expected)
        except UserError:
            self._file.close()
            raise

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def _checked_format(self, expected: str | None) -> str:
        name, version = map(self.attributes("/").get, ("format", "format_version"))
        if name not in WRITERS or not isinstance(version, int):
            raise UserError(f"{self.path} is an HDF5 file, but not an output of haloapp")
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.path} has format version {version}, and these tools read up to "
                f"{FORMAT_VERSION}; update them"
            )
        if expected and name != expected:
            raise UserError(
                f"{self.path} was written by {WRITERS[name]}; "
                f"this needs a file of {WRITERS[expected]}"
            )
        return str(name)

    def require(self, holds: object, otherwise: str) -> None:
        if not holds:
            raise UserError(f"cannot make sense of {self.path}, which may be damaged: {otherwise}")

    @contextmanager
    def reading(self, name: str, expected: type = object) -> Iterator[Any]:
        """The h5py object at a path. Keep the block to h5py's calls: a failure counts as damage."""
        try:
            item = self._file[name]
            self.require(isinstance(item, expected), f"{name} is not a {expected.__name__.lower()}")
            yield item
        except READ_ERRORS as error:
            raise _failure(self.path, error, f"damaged: cannot read {name}") from error

    def members(self, name: str) -> list[str]:
        """The names in a group; none if it is absent."""
        with self.reading("/") as root:
            if name not in root:
                return []
        with self.reading(name, h5py.Group) as group:
            return [_plain(member) for member in group]

    def _check(self, name: str, values: Table, kinds: dict[str, Kind]) -> None:
        for key, kind in kinds.items():
            self.require(kind(values.get(key, ABSENT)), f"{name} has no valid {key}")

    def attributes(self, name: str, **kinds: Kind) -> dict[str, Any]:
        """All of them, with the named ones checked."""
        with self.reading(name) as item:
            stored = dict(item.attrs)
        found = {_plain(key): _plain(value) for key, value in stored.items()}
        rows = {key: np.array([found[key]]) for key in kinds if found.get(key) is not None}
        self._check(name, rows, kinds)
        return found

    def array(self, name: str, selection: Any = ()) -> NDArray[Any]:
        """Reads only the selected part, such as np.s_[3, :, :]."""
        with self.reading(name, h5py.Dataset) as dataset:
            return np.asarray(dataset[selection])

    def table(self, name: str, /, **kinds: Kind) -> Table:
        """All columns, with the named ones checked."""
        rows = self.array(name)
        self.require(rows.ndim == 1 and rows.dtype.names, f"{name} is not a table")
        table = {column: _column(rows[column]) for column in rows.dtype.names or ()}
        self._check(name, table, kinds)
        return table
