"""Writes the tools' own outputs without ever costing the user a result."""

import itertools
import os
import sys
from pathlib import Path

import h5py

from halotools.errors import STATUS_FAILURE, UserError
from halotools.text import printable

MARK_BYTES = 1 << 16  # of a file's start and end, in which its mark is sought


def _is_marked(path: Path, mark: bytes) -> bool:
    with path.open("rb") as file:
        start = file.read(MARK_BYTES + len(mark))
        file.seek(max(0, path.stat().st_size - MARK_BYTES))
        return not start or mark in start or mark in file.read()


def _keep(path: Path) -> None:
    names = (Path(f"{path}.kept{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    print(printable(f"{path} held something else, which is kept as {kept.name}"), file=sys.stderr)


def write_file(path: Path, content: str | bytes, mark: bytes = b"") -> None:
    """Writes under a temporary name and renames. Refuses to replace an HDF5 file.

    Every output of this kind holds `mark`. A file without it is somebody else's, and is kept.
    """
    if path.is_file() and h5py.is_hdf5(path):
        raise UserError(f"{path} is an HDF5 file, and is not replaced; choose another output")
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # such as /dev/stdout
        path.write_bytes(data)
        return
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(data)
            if path.exists() and not _is_marked(path, mark):
                _keep(path)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}", STATUS_FAILURE) from error
