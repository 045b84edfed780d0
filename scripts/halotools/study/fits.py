"""Chooses which runs each model is fitted to, and which it is validated on."""

from dataclasses import dataclass, field

from halotools.errors import UserError
from halotools.study.cautions import rank_counts
from halotools.study.curves import group_alike, median
from halotools.study.folder import Settings, setting_words
from halotools.study.measurement import SIZE_KEYS, Measurement
from halotools.study.model import Model, fit_model
from halotools.text import listing

# One model covers every value of these: they are its inputs, or have no bearing on it.
MODELLED_KEYS = (
    "fuse", "halo_depth", "schedule", "loopback", "link_latency_us", "link_bandwidth_gbs",
    "boundary", "alpha", "courant", "shift", "tolerance", "initial", "seed",
)  # fmt: skip


@dataclass
class Fit:
    """The model of one kind of run, such as one transport."""

    label: str
    model: Model
    runs: list[Measurement]
    held_out: list[Measurement]
    notes: list[str] = field(default_factory=list)

    def median_error(self, runs: list[Measurement]) -> float:
        return median(abs(self.model.error(run)) for run in runs)


def select_runs(runs: list[Measurement], settings: Settings) -> list[Measurement]:
    """Settings other than the size and fuse choose among the runs."""
    wanted = {k: v for k, v in settings.items() if k not in (*SIZE_KEYS.values(), "fuse")}
    for key, value in wanted.items():
        if key.startswith("link_"):
            raise UserError(f"{key}: give the network as --latency-us and --bandwidth-gbs")
        known = [run.settings()[key] for run in runs if key in run.settings()]
        if value.lower() not in known:
            have = f"they have {listing(known)}" if known else "the model does not take that key"
            raise UserError(f"no run to fit has {key}={value}; {have}")
        fitting = (value.lower(), None) if key == "transport" else (value.lower(),)  # or sent none
        runs = [run for run in runs if run.settings().get(key) in fitting]
    return runs


def _fit_alike(label: str, runs: list[Measurement], held_out: list[Measurement]) -> Fit:
    notes = []
    kept = [run for run in runs if not run.summary.get("shares_cores")]
    if not any(run.sends for run in kept):
        kept = runs
        notes.append("The fitted runs shared cores, so the terms describe time slicing.")
    if kept[0].config["backend"] == "cpu":
        threads = max(kept, key=lambda run: (run.sends, run.ranks)).seats["threads"][0]
        kept = [run for run in kept if run.seats["threads"][0] == threads]
    if dropped := [run for run in runs if run not in kept]:
        notes.append(
            f"Not fitted: the runs at {rank_counts(dropped)}, which shared cores or had another "
            "number of threads per rank."
        )
    return Fit(label, fit_model(kept), kept, held_out, notes)


def fit_groups(runs: list[Measurement], held_out: list[Measurement]) -> list[Fit]:
    fits = []
    for distinct, alike in group_alike(runs + held_out, MODELLED_KEYS):
        label = " ".join(setting_words(distinct))
        own = [run for run in alike if run not in held_out]
        if not own:
            raise UserError(f"--validate: no run to fit is like those with {label}")
        fits.append(_fit_alike(label, own, [run for run in alike if run in held_out]))
    return fits
