"""Two runs side by side: settings, speed and fields. Fields are read a few megabytes at a time."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halotools.errors import STATUS_WRONG_RESULT, UserError
from halotools.plot import describe
from halotools.reader import INPUT_KEYS, Run, setting_text
from halotools.text import aligned, printable
from halotools.units import NOT_MEASURED, format_number, format_seconds

CHUNK_CELLS = 1 << 20


@dataclass
class Difference:
    cells: int = 0  # that differ
    largest: float = 0.0  # infinite where only one side is finite
    where: tuple[int, ...] = ()  # x, y, z of the largest


def chunks(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Boxes of at most CHUNK_CELLS that cover the shape, each contiguous in the file."""
    sizes = [max(1, min(n, CHUNK_CELLS // math.prod(shape[i + 1 :]))) for i, n in enumerate(shape)]
    starts = (range(0, n, size) for n, size in zip(shape, sizes, strict=True))
    for corner in itertools.product(*starts):
        yield tuple(slice(low, low + size) for low, size in zip(corner, sizes, strict=True))


def _unequal(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.bool_]:
    """Bit for bit in one precision; by value across two."""
    if a.dtype == b.dtype:
        a, b = a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}")
    return np.asarray(a != b)


def field_difference(first: Run, second: Run, variable: str) -> Difference:
    found = Difference()
    for box in chunks(first.field_shape(variable)):
        a, b = first.field(variable, box), second.field(variable, box)
        unequal = _unequal(a, b)
        if not unequal.any():
            continue
        found.cells += int(np.count_nonzero(unequal))
        with np.errstate(invalid="ignore", over="ignore"):
            gaps = np.abs(a.astype(np.float64) - b)
        gaps[np.isnan(gaps)] = np.inf
        gaps[~unequal] = -1
        peak = np.unravel_index(np.argmax(gaps), gaps.shape)
        if gaps[peak] > found.largest or not found.where:
            found.largest = float(gaps[peak])
            found.where = tuple(int(s.start + i) for s, i in zip(box, peak, strict=True))[::-1]
    return found


def _print_table(title: str, rows: list[tuple[str, str, str]]) -> None:
    rows = [(title, "A", "B"), *((f"  {key}", a, b) for key, a, b in rows)]
    print("", *aligned(rows), sep="\n")


def _print_settings(first: Run, second: Run) -> None:
    keys = [key for key in first.config | second.config if key != "output"]

    def texts(run: Run) -> dict[str, str]:
        settings = {key: setting_text(run.config.get(key, NOT_MEASURED)) for key in keys}
        return settings | {
            "(ranks)": str(run.ranks),
            "(step reached)": str(run.summary["step"]),
            **{f"({k} values)": run.problem.get(f"{k}_checksum", NOT_MEASURED) for k in INPUT_KEYS},
            "(hardware)": describe.hardware(run),
        }

    a, b = texts(first), texts(second)
    if rows := [(key, a[key], b[key]) for key in a if a[key] != b[key]]:
        _print_table("Settings that differ", rows)
    else:
        print("\nThe settings are the same.")


def _print_speed(first: Run, second: Run) -> None:
    def texts(run: Run) -> dict[str, str]:
        return {
            "seconds_per_step": format_seconds(run.summary.get("seconds_per_step")),
            "gcells_per_s": format_number(run.summary.get("gcells_per_s")),
            "exposed_seconds": describe.exposed_text(run),
            "hidden": describe.hidden_text(run),
            "reduction_seconds": format_seconds(run.summary.get("reduction_seconds")),
        }

    a, b = texts(first), texts(second)
    rows = [(key, a[key], b[key]) for key in a]
    if rows[-1] == ("reduction_seconds", NOT_MEASURED, NOT_MEASURED):
        rows.pop()
    _print_table("Speed", rows)
    rates = [run.summary.get("gcells_per_s") for run in (first, second)]
    if rates[0] and rates[1]:
        print(f"B updates cells {rates[1] / rates[0]:.3f} times as fast as A.")
    for name, run in (("A", first), ("B", second)):
        for note in filter(None, [describe.solution(run), *describe.caveats(run)]):
            print(f"{name}: {note}")


def _checksums_agree(first: Run, second: Run, tolerance: float | None) -> bool:
    lacking = next(run.path for run in (first, second) if not run.variables)
    if tolerance is not None:
        raise UserError(f"--tolerance needs fields, and {lacking} holds none")
    a, b = (run.summary.get("checksum") for run in (first, second))
    if not a or not b:
        raise UserError(f"{lacking} holds no fields, and a checksum is missing too")
    agree = bool(a == b)
    print(f"{lacking} holds no fields, so only checksums were compared: {a} and {b}.")
    return agree


def _fields_agree(first: Run, second: Run, tolerance: float | None) -> bool:
    shapes = [[run.field_shape(name) for name in run.variables] for run in (first, second)]
    if first.variables != second.variables or shapes[0] != shapes[1]:
        print("The grids or the numbers of variables are not the same.")
        return False
    agree = True
    for variable, shape in zip(first.variables, shapes[0], strict=True):
        found = field_difference(first, second, variable)
        if found.cells:
            print(
                f"{variable}: {found.cells:,} of {math.prod(shape):,} cells differ, by up to "
                f"{found.largest:.3g} at x,y,z = {setting_text(found.where)}"
            )
            agree = agree and tolerance is not None and found.largest <= tolerance
    return agree


def compare(first: Run, second: Run, tolerance: float | None) -> int:
    """Prints the comparison, and returns the exit status."""
    print(printable(f"A: {first.path}"), printable(f"B: {second.path}"), sep="\n")
    equations = dict.fromkeys(map(describe.equation, (first, second)))
    print(printable(f"Equation: {' against '.join(equations)}"))
    _print_settings(first, second)
    _print_speed(first, second)
    print()
    check = _fields_agree if first.variables and second.variables else _checksums_agree
    if not check(first, second, tolerance):
        print("The fields differ.")
        return STATUS_WRONG_RESULT
    print(
        "The fields are identical."
        if tolerance is None
        else f"The fields agree within {tolerance:g}."
    )
    return 0
