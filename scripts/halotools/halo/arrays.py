"""Where an array's values lie, by NumPy's or CUDA's array interface, or by DLPack."""

from __future__ import annotations

import ctypes
import math
import sys
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

import numpy as np

from halotools.halo import c
from halotools.halo.streams import framework_of


class Layout(NamedTuple):
    type: str  # of its numbers, from c.TYPES
    value_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in values, and 0 along an axis of one


class Memory(NamedTuple):
    address: int
    layout: Layout
    owner: Any  # keeps it alive


def memory_of(array: Any, on_gpu: bool) -> Memory:
    _refuse_more_than_values(array)
    interface = "__cuda_array_interface__" if on_gpu else "__array_interface__"
    # PyTorch's interface cannot name bfloat16.
    if framework_of(array) != "torch" and hasattr(array, interface):
        return _from_interface(array if on_gpu else np.asarray(array), interface)
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array, on_gpu)
    raise TypeError(
        f"memory is '{'device' if on_gpu else 'host'}', so bind an array with {interface} or "
        f"DLPack, not {type(array)}"
    )


def _refuse_more_than_values(array: Any) -> None:
    """Only the buffer travels, so a subclass must keep no part of the value beside it."""
    for module in filter(None, map(sys.modules.get, ("numpy", "cupy"))):
        plain = type(array) in (module.ndarray, np.memmap, np.matrix)
        if isinstance(array, module.ndarray) and not plain and getattr(array, "__dict__", 0) != {}:
            raise TypeError(
                f"a {type(array).__name__} holds more than its values, such as a mask or a unit, "
                f"and that would not travel; bind a plain ndarray, with NaN for a mask"
            )


def _layout(kind: str, value_bytes: int, shape: Any, byte_strides: Any) -> Layout:
    """`kind` is as in a NumPy dtype, or "bfloat". Without strides, the last axis is the fastest."""
    bits = 8 * value_bytes // (2 if kind == "c" else 1)
    name = {"f": "float", "c": "float", "i": "int", "u": "int"}.get(kind, kind) + str(bits)
    if byte_strides is None:
        byte_strides = [value_bytes * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    used = [stride if n > 1 else 0 for n, stride in zip(shape, byte_strides, strict=True)]
    if not value_bytes or any(stride % value_bytes for stride in used):
        raise ValueError(f"an array's strides, {tuple(byte_strides)} bytes, are not whole values")
    strides = tuple(stride // value_bytes for stride in used)
    return Layout(name if name in c.TYPES else "bytes", value_bytes, tuple(shape), strides)


def _from_interface(array: Any, name: str) -> Memory:
    interface = getattr(array, name)
    dtype = array.dtype if isinstance(array, np.ndarray) else np.dtype(interface["typestr"])
    address, read_only = interface["data"]
    if dtype.hasobject or not dtype.isnative:
        raise TypeError(f"an array holds {dtype}, which another rank cannot read as it is")
    if interface.get("mask") is not None:
        raise TypeError("an array has a mask, and that would not travel")
    if read_only:
        raise ValueError("an array is read-only")
    layout = _layout(dtype.kind, dtype.itemsize, interface["shape"], interface.get("strides"))
    return Memory(address, layout, array)


# ---- dlpack.h

_DEVICES_OF_HOST, _DEVICES_OF_GPU = (1, 3, 13), (2, 13)  # 3 is pinned memory, and 13 managed
_KINDS = {0: "i", 1: "u", 2: "f", 4: "bfloat", 5: "c"}
_READ_ONLY, _COPIED = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager", c_void_p * 2),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _from_dlpack(array: Any, on_gpu: bool) -> Memory:
    if array.__dlpack_device__()[0] not in (_DEVICES_OF_GPU if on_gpu else _DEVICES_OF_HOST):
        memory, place = ("device", "on a CUDA GPU") if on_gpu else ("host", "in host memory")
        raise TypeError(f"memory is '{memory}', but a {type(array).__name__} is not {place}")
    # Each call has a stream of its own, so the export need not wait for one.
    options = {"stream": -1} if array.__dlpack_device__()[0] == _DEVICES_OF_GPU[0] else {}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # from before DLPack 1.0
        capsule = array.__dlpack__(**options)
    name = _capsule_name(capsule)
    if name == b"dltensor_versioned":
        versioned = _VersionedTensor.from_address(_capsule_pointer(capsule, name))
        tensor, writable = versioned.tensor, not versioned.flags & (_READ_ONLY | _COPIED)
    else:
        tensor = _Tensor.from_address(_capsule_pointer(capsule, name))
        writable = _takes_assignment(array)
    if not writable:
        raise ValueError("an array is read-only")
    value_bytes, shape = tensor.bits * tensor.lanes // 8, tensor.shape[: tensor.ndim]
    strides = [value_bytes * s for s in tensor.strides[: tensor.ndim]] if tensor.strides else None
    kind = _KINDS.get(tensor.code, "V") if tensor.lanes == 1 else "V"
    address = (tensor.data or 0) + tensor.byte_offset
    return Memory(address, _layout(kind, value_bytes, shape, strides), capsule)


def _takes_assignment(array: Any) -> bool:
    """The older DLPack cannot say that an array is immutable, as JAX's are."""
    try:
        if framework_of(array) != "torch" and hasattr(array, "__setitem__"):
            array[:0] = array[:0]
    except (TypeError, ValueError):
        return False
    return True
