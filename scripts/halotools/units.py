"""Numbers as people read and type them. A figure that was not measured is None or NaN."""

import argparse
import contextlib
import math

NOT_MEASURED = "\N{EN DASH}"
IN_NOISE = "lost in noise"
MOST_HIDDEN_UNCERTAINTY = 0.3  # as in haloapp's own report; outputs do not record it
NOTABLE_UNCERTAINTY = 0.05


def amount(text: str) -> float:
    """From a command line."""
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit that suits a duration, and how many of it make a second."""
    if abs(seconds) >= 1 or not math.isfinite(seconds):
        return "s", 1.0
    return ("ms", 1e3) if abs(seconds) >= 1e-3 else ("\N{MICRO SIGN}s", 1e6)


def format_number(value: float | None, unit: str = "") -> str:
    """Three significant digits, with no exponent in everyday ranges."""
    if value is None or math.isnan(value):
        return NOT_MEASURED
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
    return f"{text} {unit}".rstrip()


def format_seconds(seconds: float | None) -> str:
    if seconds is None:
        return NOT_MEASURED
    unit, scale = time_unit(seconds)
    return format_number(seconds * scale, unit)


def format_joules(joules: float | None) -> str:
    if joules is None or math.isnan(joules):
        return NOT_MEASURED
    units = ("pJ", "nJ", "\N{MICRO SIGN}J", "mJ", "J", "kJ", "MJ")
    power = min(max(math.floor(math.log10(joules or 1) / 3), -4), 2)
    return format_number(joules / 1000.0**power, units[power + 4])


def format_change(ratio: float) -> str:
    return f"{round(100 * (ratio - 1), 1) + 0:+.1f}%"


def format_bytes(count: float) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB")
    power = min(int(math.log2(count) / 10), len(units) - 1) if count >= 1 else 0
    return format_number(count / 1024**power, units[power])


def format_percent(share: float) -> str:
    return NOT_MEASURED if math.isnan(share) else f"{round(100 * share, 0) + 0:.0f}%"


def format_residual(residual: float | None) -> str:
    return NOT_MEASURED if residual is None or math.isnan(residual) else f"{residual:.2e}"


def format_exposed(seconds: float | None, noise: float | None) -> str:
    if seconds is not None and noise is not None and seconds <= noise:
        return IN_NOISE
    return format_seconds(seconds)


def format_hidden(hidden: float | None, noise: float | None) -> str:
    """Never more confident than it was measured. Whatever exceeds 100% is itself noise."""
    if hidden is None or math.isnan(hidden):
        return NOT_MEASURED if noise is None or math.isnan(noise) else IN_NOISE
    noise = max(hidden - 1, noise or 0.0)
    if noise > MOST_HIDDEN_UNCERTAINTY:
        return IN_NOISE
    spread = f" \N{PLUS-MINUS SIGN} {math.ceil(100 * noise)}%" * (noise >= NOTABLE_UNCERTAINTY)
    return format_percent(min(hidden, 1)) + spread
