"""What a column or an attribute must hold.

A reader names the kind of all that it uses, so that a fault in a file is found as the file is read.
Any later failure is then known to be the tools' own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Kind = Callable[[NDArray[Any]], object]  # true of a valid column; an attribute is one row
ABSENT = np.array([None])


def text(values: NDArray[Any]) -> object:
    return values.ndim == 1 and set(map(type, values.tolist())) <= {str}


def number(values: NDArray[Any]) -> object:
    """NaN is a figure that was not measured."""
    return values.ndim == 1 and values.dtype.kind in "biuf"


def finite(values: NDArray[Any]) -> object:
    return number(values) and np.isfinite(values).all()


def amount(values: NDArray[Any]) -> object:
    return number(values) and not (values < 0).any()


def whole(values: NDArray[Any]) -> object:
    return amount(values) and values.dtype.kind != "f"


def count(values: NDArray[Any]) -> object:
    return whole(values) and values.all()


def below(limit: int) -> Kind:
    return lambda values: whole(values) and (values < limit).all()


def triple(kind: Kind) -> Kind:
    return lambda values: values.shape[1:] == (3,) and kind(values.ravel())


def optional(kind: Kind) -> Kind:
    """Also for an attribute that is NaN."""
    return lambda values: values is ABSENT or kind(values)
