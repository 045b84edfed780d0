"""Writes the tools' own outputs without ever costing the user a result."""

import os
from pathlib import Path

import h5py

from halotools.errors import STATUS_FAILURE, UserError


def write_file(path: Path, content: str | bytes) -> None:
    """Writes under a temporary name and renames. Refuses to replace an HDF5 file."""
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
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}", STATUS_FAILURE) from error
