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

FORMAT_VERSION = 1
FORMATS = ("haloapp", "halolab")
# HDF5 reads at least this much at a time. With its own 64 KiB, one x plane costs the whole field.
SIEVE_BYTES = 256

Table = dict[str, NDArray[Any]]  # columns by name; text columns hold str
Self = TypeVar("Self", bound="ResultFile")


def _plain(value: Any) -> Any:
    """An attribute as str, int, float, a tuple of those, or None for NaN."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, list):
        return tuple(_plain(item) for item in value)
    if isinstance(value, str):
        value = value.encode("utf-8", "surrogateescape")
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    return None if isinstance(value, float) and math.isnan(value) else value


def _column(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind != "S":
        return values
    distinct, index = np.unique(values, return_inverse=True)  # few texts, in many rows
    return np.array([_plain(text) for text in distinct], dtype=object)[index]


def _open(path: Path) -> h5py.File:
    try:
        with path.open("rb"):
            pass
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
    except (OSError, RuntimeError, KeyError, ValueError) as error:
        raise UserError(f"{path} is truncated or damaged") from error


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
        with self.reading("/") as root:
            name, version = (_plain(root.attrs.get(key)) for key in ("format", "format_version"))
        if name not in FORMATS or not isinstance(version, int):
            raise UserError(f"{self.path} is an HDF5 file, but not an output of haloapp")
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.path} has format version {version}, and these tools read up to "
                f"{FORMAT_VERSION}; update them"
            )
        if expected and name != expected:
            raise UserError(f"{self.path} was written by {name}; this needs a file of {expected}")
        return str(name)

    @contextmanager
    def reading(self, name: str) -> Iterator[Any]:
        """The h5py object at a path, with any failure to read it reported as damage."""
        try:
            yield self._file[name]
        except (
            OSError,
            RuntimeError,
            LookupError,
            ValueError,
            TypeError,
            AttributeError,
        ) as error:
            raise UserError(f"{self.path} is damaged: cannot read {name}") from error

    def members(self, name: str) -> list[str]:
        """The names in a group; none if it is absent."""
        with self.reading("/") as root:
            return list(root[name]) if name in root else []

    def attributes(self, name: str) -> dict[str, Any]:
        with self.reading(name) as item:
            return {key: _plain(value) for key, value in item.attrs.items()}

    def array(self, name: str, selection: Any = ()) -> NDArray[Any]:
        """Reads only the selected part, such as np.s_[3, :, :]."""
        with self.reading(name) as dataset:
            return np.asarray(dataset[selection])

    def table(self, name: str) -> Table:
        with self.reading(name) as dataset:
            rows = dataset[()]
            return {column: _column(rows[column]) for column in rows.dtype.names}
