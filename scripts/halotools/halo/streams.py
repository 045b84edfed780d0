"""The streams of CuPy and PyTorch. Whoever has their arrays has imported them."""

from __future__ import annotations

import contextlib
import functools
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from halotools.halo.errors import BadArgumentError

_ARRAY_CLASSES = {"cupy": "ndarray", "torch": "Tensor"}


def framework_of(array: Any) -> str | None:
    for name, array_class in _ARRAY_CLASSES.items():
        if isinstance(array, getattr(sys.modules.get(name), array_class, ())):
            return name
    return None


def _frameworks_for(array: Any) -> list[str]:
    """Any other array is most likely a wrapper, or is computed on by one that has been imported."""
    own = framework_of(array)
    return [own] if own else [name for name in _ARRAY_CLASSES if name in sys.modules]


def address(stream: Any) -> int:
    for name in ("ptr", "cuda_stream"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    return int(stream.__cuda_stream__()[1] if hasattr(stream, "__cuda_stream__") else stream)


def current_for(array: Any) -> int:
    if not framework_of(array):
        own = getattr(array, "__cuda_array_interface__", {}).get("stream")
        if own is not None:
            return int(own)
    for name in _frameworks_for(array):
        cuda = sys.modules[name].cuda
        return address(cuda.get_current_stream() if name == "cupy" else cuda.current_stream())
    return 0


@contextlib.contextmanager
def using(stream: int, arrays: Sequence[Any]) -> Iterator[None]:
    """Makes the stream current for all that computes on these arrays."""
    names = {name for array in arrays for name in _frameworks_for(array)}
    if arrays and not names:
        raise BadArgumentError(
            "on a GPU, a kernel gets its stream through CuPy or PyTorch; with other arrays, "
            "use exchanging()"
        )
    with contextlib.ExitStack() as stack:
        if "cupy" in names:
            # Leaving a `with` block forgets a stream that was chosen with use().
            stack.callback(sys.modules["cupy"].cuda.get_current_stream().use)
            stack.enter_context(_cupy_stream(stream))
        if "torch" in names:
            cuda = sys.modules["torch"].cuda
            own = cuda.ExternalStream(stream) if stream else cuda.default_stream()
            stack.enter_context(cuda.stream(own))
        yield


@functools.cache
def _cupy_stream(stream: int) -> Any:
    # CuPy 14 deprecates this for Stream.from_external, which CuPy 13 lacks.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return sys.modules["cupy"].cuda.ExternalStream(stream)
