"""The words that go with a run's pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from halotools.reader import Run, emulated_link, setting_text
from halotools.text import printable
from halotools.units import format_exposed, format_hidden, format_residual, format_seconds, plural


def short_names(paths: Sequence[Path]) -> list[str]:
    """File names, with their folders only where the names alone would repeat."""
    names = [path.name for path in paths]
    names = names if len(set(names)) == len(names) else [str(path) for path in paths]
    return [printable(name) for name in names]


def settings(run: Run, keys: Sequence[str]) -> str:
    return " ".join(f"{key}={setting_text(run.config[key])}" for key in keys if key in run.config)


def ranges(numbers: Sequence[int]) -> str:
    """As "0-3, 8"."""
    ordered = np.unique(numbers)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def hardware(run: Run) -> str:
    gpus = [name for name in dict.fromkeys(run.seats["gpu_name"]) if name]
    return ", ".join(gpus) or "CPU backend"


def equation(run: Run) -> str:
    """With the settings that choose its pattern of communication, as "poisson (solver=cg)"."""
    keys = ("solver", "preconditioner", "reduce_every")
    how = settings(run, [key for key in keys if run.config.get(key) not in (None, 0, "", "none")])
    return f"{run.config['equation']}{f' ({how})' * bool(how)}"


def solution(run: Run) -> str:
    """How a solver ended. Empty for an equation that has none."""
    summary = run.summary
    if not run.solves:
        return ""
    mean = summary.get("rhs_mean")
    return (
        f"{'Converged' if summary['converged'] else 'Not converged'} after "
        f"{plural(summary['step'], 'iteration')}: the relative residual is "
        f"{format_residual(summary.get('residual'))}, with {settings(run, ['tolerance'])}."
    ) + ("" if mean is None else f" The right-hand side's mean of {mean:.6g} was removed.")


def exposed_text(run: Run) -> str:
    summary = run.summary
    return format_exposed(summary.get("exposed_seconds"), summary.get("exposed_uncertainty"))


def hidden_text(run: Run) -> str:
    return format_hidden(run.summary.get("hidden"), run.summary.get("hidden_uncertainty"))


def headline(run: Run) -> str:
    parts = [equation(run), f"{format_seconds(run.summary.get('seconds_per_step'))} a step"]
    if (reductions := run.summary.get("reduction_seconds")) is not None:
        parts.append(f"reductions alone: {format_seconds(reductions)}")
    if run.summary.get("hidden_uncertainty") is not None:
        parts.append(f"{'exchange ' * (reductions is not None)}hidden: {hidden_text(run)}")
    if run.ranks_per_gpu > 1:
        parts.append("shared GPU")
    if run.summary.get("shares_cores"):
        parts.append("shared cores")
    if run.summary.get("emulated"):
        parts.append("emulated link")
    if run.summary.get("verification") == "failed":
        parts.append("VERIFICATION FAILED")
    return ", ".join(parts)


def caveats(run: Run) -> list[str]:
    """What a reader must know before trusting the run's timings."""
    summary, notes = run.summary, []
    if summary.get("verification") == "failed":
        notes.append("Verification failed: the field is wrong, or short of its tolerance.")
    if summary.get("emulated"):
        notes.append(f"The network was emulated ({emulated_link(run.config)}).")
    if run.ranks_per_gpu > 1:
        how = {
            True: ", under MPS",
            False: ", by time slices, without MPS",
            None: ", perhaps without MPS",
        }
        notes.append(f"Up to {run.ranks_per_gpu} ranks shared one GPU{how[summary.get('mps')]}.")
    if summary.get("shares_cores"):
        notes.append("Ranks shared cores: there were more threads than cores.")
    if summary.get("stopped_by"):
        notes.append(f"The run was stopped at step {summary['step']} by {summary['stopped_by']}.")
    return notes
