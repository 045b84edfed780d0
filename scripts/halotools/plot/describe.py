"""The words that go with a run's pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from halotools.reader import Run, setting_text
from halotools.units import format_percent, format_seconds

IN_NOISE = "lost in noise"
MOST_HIDDEN_UNCERTAINTY = 0.3  # as in haloapp's own report


def short_names(paths: Sequence[Path]) -> list[str]:
    """File names, with their folders only where the names alone would repeat."""
    names = [path.name for path in paths]
    names = names if len(set(names)) == len(names) else [str(path) for path in paths]
    return [printable(name) for name in names]


def printable(text: str) -> str:
    """Without control characters and undecodable bytes, which XML and fonts cannot hold."""
    return "".join(character if character.isprintable() else "?" for character in text)


def differing_keys(runs: Sequence[Run]) -> list[str]:
    keys = dict.fromkeys(key for run in runs for key in run.config if key != "output")
    return [key for key in keys if len({run.config.get(key) for run in runs}) > 1]


def settings(run: Run, keys: Sequence[str]) -> str:
    return " ".join(f"{key}={setting_text(run.config[key])}" for key in keys if key in run.config)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ranges(numbers: Sequence[int]) -> str:
    """As "0-3, 8"."""
    ordered = np.unique(numbers)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def hardware(run: Run) -> str:
    gpus = [name for name in dict.fromkeys(run.seats["gpu_name"]) if name]
    return ", ".join(gpus) or "CPU backend"


def exposed_text(run: Run) -> str:
    exposed, noise = run.summary.get("exposed_seconds"), run.summary.get("exposed_uncertainty")
    if exposed is not None and noise is not None and exposed <= noise:
        return IN_NOISE
    return format_seconds(exposed)


def hidden_text(run: Run) -> str | None:
    """The share of the possible overlap achieved, never more confident than it was measured."""
    hidden, noise = run.summary.get("hidden"), run.summary.get("hidden_uncertainty")
    if hidden is None:
        return None
    if noise is not None and noise > MOST_HIDDEN_UNCERTAINTY:
        return IN_NOISE
    spread = f" \N{PLUS-MINUS SIGN} {format_percent(noise)}" if noise and noise >= 0.05 else ""
    return format_percent(hidden) + spread


def headline(run: Run) -> str:
    parts = [f"{format_seconds(run.summary.get('seconds_per_step'))} a step"]
    if hidden := hidden_text(run):
        parts.append(f"hidden: {hidden}")
    if run.summary.get("emulated"):
        parts.append("emulated link")
    if run.summary.get("verification") == "failed":
        parts.append("VERIFICATION FAILED")
    return ", ".join(parts)


def caveats(run: Run) -> list[str]:
    """What a reader must know before trusting the run's timings."""
    summary, notes = run.summary, []
    if summary.get("verification") == "failed":
        notes.append("Verification failed: the field is wrong, so the timings mean nothing.")
    if summary.get("emulated"):
        link = settings(
            run, [k for k in ("link_latency_us", "link_bandwidth_gbs") if run.config.get(k)]
        )
        notes.append(f"The network was emulated ({link}).")
    if (sharing := summary.get("ranks_per_gpu") or 0) > 1:
        how = "under MPS" if summary.get("mps") else "by time slices, without MPS"
        notes.append(f"Up to {sharing} ranks shared one GPU, {how}.")
    if summary.get("shares_cores"):
        notes.append("Ranks shared cores: there were more threads than cores.")
    if summary.get("stopped_by"):
        notes.append(f"The run was stopped at step {summary['step']} by {summary['stopped_by']}.")
    return notes
