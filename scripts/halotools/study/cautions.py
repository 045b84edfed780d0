"""What a reader must know before trusting a study's curves."""

from collections.abc import Iterable, Iterator

from halotools.facts import tuning_names
from halotools.groups import differing, group_by, grouped
from halotools.reader import INPUT_KEYS, emulated_link
from halotools.study.curves import NOISY_SPREAD, Collection, Curve
from halotools.study.masking import masked_launcher
from halotools.study.measurement import Measurement
from halotools.text import listing
from halotools.units import plural

WORKLOAD_KEYS = ("equation", "stencil", "precision", "variables", "work", "backend")


def rank_counts(runs: Iterable[Measurement]) -> str:
    counts = sorted(run.ranks for run in runs)
    text = listing(counts) if len(set(counts)) <= 6 else f"{counts[0]} to {counts[-1]}"
    return f"{text} rank{'s' * (counts[-1] > 1)}"


def disturbed(runs: list[Measurement]) -> int:
    """How many reported other work, if most did."""
    busy = sum(run.found("other_work") for run in runs)
    return busy if 2 * busy > len(runs) else 0


def sharing(runs: list[Measurement]) -> Iterator[str]:
    shared = [run for run in runs if run.ranks_per_gpu > 1]
    ways = {
        True: ", under MPS",
        False: ", in time slices without MPS",
        None: ", perhaps without MPS",
    }
    for how, some in group_by(shared, lambda run: ways[run.summary.get("mps")]).items():
        what = "one GPU" if all(run.summary.get("gpus") == 1 for run in some) else "GPUs"
        yield (
            f"Shared GPU: at {rank_counts(some)}, ranks shared {what}, up to "
            f"{max(run.ranks_per_gpu for run in some)} to a GPU{how}. These points show the cost "
            "of splitting the work, not how it scales over more GPUs."
        )
    if crowded := [run for run in runs if run.summary.get("shares_cores")]:
        yield (
            f"Shared cores: at {rank_counts(crowded)}, there were more threads than cores. "
            "These points show time slicing, not scaling."
        )


def emulation(runs: list[Measurement]) -> Iterator[str]:
    if emulated := [run for run in runs if run.summary.get("emulated")]:
        links = (emulated_link(run.config) for run in emulated)
        yield (
            f"Emulated link: in {len(emulated)} of {len(runs)} runs the messages were held back "
            f"to mimic a network ({listing(links)}). These are not this machine's times."
        )


def checksums(runs: list[Measurement]) -> Iterator[str]:
    for same in group_by((run for run in runs if run.problem), lambda run: run.question).values():
        sums = group_by(same, lambda run: run.summary.get("checksum"))
        if len(sums) > 1:
            sides = (
                f"{checksum} at {rank_counts(some)} ({some[0].path.name})"
                for checksum, some in sums.items()
            )
            yield (
                "Checksums differ between runs of one problem, so at least one result is wrong: "
                f"{listing(sides, 4)}."
            )


def _changed_inputs(runs: list[Measurement], key: str) -> Iterator[str]:
    def source(run: Measurement) -> tuple[object, ...]:
        return run.config.get(key), run.config["variables"], run.config["precision"]

    for (name, *_), alike in group_by(runs, source).items():
        contents = group_by(alike, lambda run: run.problem.get(f"{key}_checksum"))
        contents.pop(None, None)
        if len(contents) > 1:
            sides = (f"{rank_counts(some)} ({some[0].path.name})" for some in contents.values())
            yield (
                f"Different problems: {key}={name} held other values from run to run, so these "
                f"are {len(contents)} problems, each with its own checksum: {listing(sides, 4)}."
            )


def _conditions(run: Measurement) -> dict[str, str]:
    """What has to stay the same along a curve."""
    found = run.settings() | {
        "GPU": listing(sorted(set(run.seats["gpu_name"]))),
        "haloapp build": f"{run.machine.get('haloapp_version')} {run.machine.get('commit')}",
        "MPI library": str(run.machine.get("mpi_version")),
    }
    if run.config["backend"] == "cpu":
        found["threads per rank"] = listing(sorted(set(run.seats["threads"].tolist())))
    return found


def _along_curve(curve: Curve) -> Iterator[str]:
    conditions = {run: _conditions(run) for run in curve.runs}
    for key in differing(conditions.values()):
        values = grouped((found[key], run) for run, found in conditions.items() if key in found)
        sides = "; ".join(f"{value} at {rank_counts(some)}" for value, some in values.items())
        fix = " Set OMP_NUM_THREADS to keep it equal." if key == "threads per rank" else ""
        yield f"Not comparable along {curve.label}: {key} is {sides}.{fix}"
    if len(curve.launchers) > 1:
        shown = (masked_launcher(each, tuning_names(curve.runs)) for each in curve.launchers)
        yield f"Not comparable along {curve.label}: it was started by {' and by '.join(shown)}."
    if curve.baseline is None and curve.scales:
        yield f"{curve.label} has no run at the baseline, and so no speed-up or efficiency."


def _traits(curve: Curve) -> dict[str, object]:
    config = curve.runs[0].config
    size = "swept" if curve.family else curve.size
    found = {"size": size} | {key: config[key] for key in WORKLOAD_KEYS if key in config}
    return found | ({"baseline": curve.baseline.ranks} if curve.baseline else {})


def _between_curves(curves: list[Curve]) -> Iterator[str]:
    for scaling, some in group_by(curves, lambda curve: curve.scaling).items():
        if traits := differing(_traits(curve) for curve in some if curve.scales):
            yield (
                f"Not comparable with each other: the {scaling} scaling curves differ in "
                f"{listing(traits)}. Read each against its own baseline."
            )


def _between_sizes(curves: list[Curve]) -> Iterator[str]:
    """Each size makes its own choice of transport=auto."""
    for family, some in group_by(curves, lambda curve: curve.family).items():
        used = sorted({run.config["transport"] for c in some for run in c.runs if run.sends})
        if family and len(used) > 1:
            yield f"Not comparable along {family}: its sizes chose {listing(used)}. Set transport."


def _noise(curves: list[Curve]) -> Iterator[str]:
    noisy = [
        f"{curve.label} at {rank_counts(point.runs)}"
        for curve in curves
        for point in curve.points
        if point.noisy
    ]
    if noisy:
        yield f"Noisy: repeats differ by more than {NOISY_SPREAD:.0%} for {listing(noisy, 6)}."


def _unsolved(curves: list[Curve]) -> Iterator[str]:
    short = [
        f"{curve.label} at {rank_counts(runs)}"
        for curve in curves
        if (runs := [run for run in curve.runs if run.solves and not run.summary["converged"]])
    ]
    if short:
        yield (
            f"Not converged: {listing(short, 6)}. The time of an iteration holds, but there is no "
            "time to solution; for that, raise steps or tolerance."
        )


def _gaps(collection: Collection) -> Iterator[str]:
    wrong = [launch for launch, _ in collection.failed if launch.wrong()]
    if wrong:
        yield f"Verification failed in {plural(len(wrong), 'run')} ({wrong[0]}): a wrong result."
    if collection.failed:
        yield f"Incomplete: {plural(len(collection.failed), 'run')} failed; the report has logs."
    if collection.waiting:
        yield f"Incomplete: {plural(len(collection.waiting), 'run')} not made yet."
    if collection.left_out:
        yield f"Left out: {listing(collection.left_out, 5)}."
    if unverified := [r for r in collection.runs if r.summary.get("verification") == "skipped"]:
        yield f"Unverified: {plural(len(unverified), 'run')} had verify=off."


def cautions(collection: Collection) -> list[str]:
    """The gravest first."""
    runs = collection.runs
    return [
        *checksums(runs),
        *_gaps(collection),
        *(text for key in INPUT_KEYS for text in _changed_inputs(runs, key)),
        *sharing(runs),
        *emulation(runs),
        *(text for curve in collection.curves for text in _along_curve(curve)),
        *_between_curves(collection.curves),
        *_between_sizes(collection.curves),
        *_noise(collection.curves),
        *_unsolved(collection.curves),
    ]
