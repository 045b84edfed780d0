"""Sorts the runs of studies and loose files into scaling curves."""

import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from halotools.errors import STATUS_BAD_INPUT, STATUS_FAILURE, STATUS_WRONG_RESULT, UserError
from halotools.facts import tuning_names
from halotools.groups import differing, group_by
from halotools.links import is_links
from halotools.reader import Run, setting_text
from halotools.study import masking
from halotools.study.folder import Launch, Record, Settings, Study, setting_words
from halotools.study.measurement import SIZE_KEYS, Measurement

NOISY_SPREAD = 0.2  # slowest less fastest repeat, over the median


def median(values: Iterable[float]) -> float:
    """Of those that were measured."""
    measured = [value for value in values if not math.isnan(value)]
    return statistics.median(measured) if measured else math.nan


def size_text(scaling: str, cells: Iterable[float]) -> str:
    sides = " \N{MULTIPLICATION SIGN} ".join(f"{n:.10g}" for n in cells)
    return f"{sides} cells {'per rank' if scaling == 'weak' else 'in all'}"


@dataclass(frozen=True)
class Spread:
    """The median, least and greatest over repeats."""

    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Iterable[float]) -> "Spread":
        measured = [value for value in values if not math.isnan(value)] or [math.nan]
        return Spread(median(measured), min(measured), max(measured))

    @property
    def range_text(self) -> str:
        low, high = (100 * (end / self.median - 1) for end in (self.low, self.high))
        return f"\N{MINUS SIGN}{abs(low):.0f}/+{high:.0f}%"


@dataclass(frozen=True)
class Point:
    ranks: int
    runs: list[Measurement]

    def spread(self, key: str) -> Spread:
        return Spread.of(run.figure(key) for run in self.runs)

    def median(self, key: str) -> float:
        return self.spread(key).median

    @property
    def hidden(self) -> float:
        """NaN if most runs lost it in noise: the others would speak for them."""
        lost = sum(run.hidden_in_noise for run in self.runs)
        return math.nan if 2 * lost > len(self.runs) else self.median("hidden")

    @property
    def noisy(self) -> bool:
        seconds = self.spread("seconds_per_step")
        return seconds.high - seconds.low > NOISY_SPREAD * seconds.median

    def phase(self, name: str, over_ranks: Callable[..., float]) -> float:
        return median(
            float(over_ranks(run.phases[name])) for run in self.runs if name in run.phases
        )


@dataclass
class Curve:
    label: str
    scaling: str  # strong or weak
    runs: list[Measurement]
    launchers: list[str] = field(default_factory=list)  # the templates, if it is from a study
    varied: Settings = field(default_factory=dict)  # what tells it from its study's other curves
    family: str = ""  # the label less the size, if other curves differ from it only in that
    baseline: Point | None = field(init=False)
    points: list[Point] = field(init=False)

    def __post_init__(self) -> None:
        by_ranks = group_by(self.runs, lambda run: run.ranks)
        self.points = [Point(ranks, by_ranks[ranks]) for ranks in sorted(by_ranks)]
        self.baseline = self.points[0]

    @property
    def size(self) -> str:
        return size_text(self.scaling, self.runs[0].size(self.scaling))

    @property
    def scales(self) -> bool:
        """False for one size of a sweep on one rank count, which is only a point of that sweep."""
        return len(self.points) > 1 or not self.family

    @property
    def on_one_gpu(self) -> bool:
        """More ranks brought no more hardware."""
        return self.points[-1].ranks > 1 and all(run.figure("gpus") == 1 for run in self.runs)

    @property
    def reduces(self) -> bool:
        """Its exposed time includes global reductions."""
        return any(run.figure("reduction_seconds") >= 0 for run in self.runs)

    def efficiency(self, point: Point) -> Spread:
        """Cells per second and rank, against the baseline's median."""
        if self.baseline is None:
            return Spread.of([])
        ideal = self.baseline.median("seconds_per_step")
        if self.scaling == "strong":
            ideal *= self.baseline.ranks / point.ranks
        seconds = point.spread("seconds_per_step")
        return Spread(ideal / seconds.median, ideal / seconds.high, ideal / seconds.low)

    def speedup(self, point: Point) -> Spread:
        """Cells per second against the baseline's median: in a weak study, the scaled speed-up."""
        share = self.efficiency(point)
        ideal = point.ranks / self.baseline.ranks if self.baseline else math.nan
        return Spread(share.median * ideal, share.low * ideal, share.high * ideal)


@dataclass
class Collection:
    curves: list[Curve] = field(default_factory=list)
    studies: list[Study] = field(default_factory=list)
    failed: list[tuple[Launch, Record]] = field(default_factory=list)
    waiting: list[Launch] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # why, for each file
    wrong: list[Measurement] = field(default_factory=list)  # left out: they failed verification

    @property
    def runs(self) -> list[Measurement]:
        return [run for curve in self.curves for run in curve.runs]

    @property
    def status(self) -> int:
        """0 if every run was made, at the first attempt, and can be used."""
        if self.wrong or any(launch.wrong() for launch, _ in self.failed):
            return STATUS_WRONG_RESULT
        return STATUS_FAILURE if self.failed or self.waiting or self.left_out else 0

    def masked(self, output: str) -> str:
        """What a launch printed, fit to be shown."""
        return masking.masked_output(output, *self._secrets)

    @cached_property
    def _secrets(self) -> tuple[list[str], set[str]]:
        known, secrets = tuning_names(self.runs), []
        launchers = {record.launcher for _, record in self.failed}
        for launcher in launchers | {study.launcher for study in self.studies}:
            secrets += masking.launcher_secrets(launcher, known)
        for script in (path for s in self.studies for path in s.folder.glob("slurm/*.sbatch*")):
            secrets += masking.script_secrets(script.read_text(errors="replace"), known)
        return list(set(secrets)), known

    def set_baseline(self, ranks: int) -> None:
        for curve in self.curves:
            curve.baseline = next((p for p in curve.points if p.ranks == ranks), None)
        if not any(curve.baseline for curve in self.curves):
            measured = ", ".join(map(str, sorted({run.ranks for run in self.runs})))
            raise UserError(f"--baseline {ranks}: no run has that many ranks; they have {measured}")


def _usable(run: Measurement, collection: Collection) -> bool:
    if run.summary.get("verification") == "failed":
        collection.left_out.append(f"{run.path} failed verification")
        collection.wrong.append(run)
    elif not run.figure("seconds_per_step") > 0:
        collection.left_out.append(f"{run.path} timed no step")
    else:
        return True
    return False


def _try_reading(path: Path, collection: Collection) -> list[Measurement]:
    """One bad file in a folder must not cost the report on the others."""
    try:
        run = Measurement(path)
    except UserError as error:
        collection.left_out.append(str(error))
        return []
    return [run] if _usable(run, collection) else []


def _less_size(varied: Settings) -> Settings:
    return {key: value for key, value in varied.items() if key not in SIZE_KEYS.values()}


def _add_study(study: Study, name: str, collection: Collection) -> None:
    def label(varied: Settings) -> str:
        return " ".join([name, *setting_words(varied)]).strip() or study.folder.name

    collection.studies.append(study)
    swept = any(len(study.vary.get(key, ())) > 1 for key in SIZE_KEYS.values())
    for launches in group_by(study.launches(), lambda launch: launch.curve_folder).values():
        runs, launchers = [], set()
        for launch in launches:
            record = launch.record()
            if record and launch.finished():
                launchers.add(record.launcher)
                runs += _try_reading(launch.file(".h5"), collection)
            elif not record or not record.failed:
                collection.waiting.append(launch)
            for attempt in (*launch.earlier_attempts(), launch):
                if (ending := attempt.record()) and ending.failed:
                    collection.failed.append((attempt, ending))
        varied, problems = launches[0].varied, group_by(runs, lambda run: run.volumes)
        for number, alike in enumerate(problems.values(), 1):
            grows = len({run.grid for run in alike}) > 1
            scaling = "weak" if grows or "grid_per_rank" in study.settings | varied else "strong"
            own = label(varied) + f", problem {number}" * (len(problems) > 1)
            family = label(_less_size(varied)) * swept
            collection.curves.append(Curve(own, scaling, alike, sorted(launchers), varied, family))


def group_alike(
    runs: list[Measurement], ignored: Iterable[str] = ()
) -> list[tuple[dict[str, str], list[Measurement]]]:
    """Runs of equal settings, each group with the settings that tell it from the others.

    A run that sent nothing has no transport or link, and joins each group that it otherwise fits.
    """
    ignored = {"graph", *ignored}
    groups: list[tuple[dict[str, str], list[Measurement]]] = []
    for run in sorted(runs, key=lambda run: ("transport" not in run.settings(), not run.sends)):
        own = {key: value for key, value in run.settings().items() if key not in ignored}
        homes = [members for settings, members in groups if own.items() <= settings.items()]
        for members in homes:
            members.append(run)
        if not homes:
            groups.append((own, [run]))
    # A key that only one equation has tells no more than the equation does.
    telling = differing(settings for settings, _ in groups)
    return [
        ({key: value for key, value in settings.items() if key in telling}, members)
        for settings, members in groups
    ]


def _add_loose_runs(runs: list[Measurement], collection: Collection) -> None:
    for distinct, alike in group_alike(runs):
        strong = list(group_by(alike, lambda run: run.grid).values())
        weak = list(group_by(alike, lambda run: run.cells_per_rank).values())
        scaling, sizes = ("weak", weak) if len(weak) < len(strong) else ("strong", strong)
        swept = len({(run.ranks, run.grid) for run in alike}) > len({run.ranks for run in alike})
        for members in sizes:
            curve, words = Curve("", scaling, members, varied=distinct), setting_words(distinct)
            curve.family = (" ".join(words) or "runs") * swept
            if len(sizes) > 1:
                words.append(curve.size)
                size = setting_text(members[0].size(scaling))
                curve.varied = distinct | {SIZE_KEYS[scaling]: size}
            curve.label = " ".join(words) or "runs"
            collection.curves.append(curve)


def _is_output(path: Path) -> bool:
    """An output may have any name. What is called .h5 and cannot be read is worth a warning."""
    if not path.is_file() or path.suffix == ".tmp":  # still being written
        return False
    try:
        if is_links(path):
            return False
        with Run(path) as run:
            return not run.attributes("/").get("snapshot")
    except UserError:
        return path.suffix == ".h5"


def gather(sources: list[Path]) -> Collection:
    """Each source is a study, a folder of outputs, or one output. There may be no usable run."""
    collection, loose = Collection(), []
    sources = list({source.resolve(): source for source in sources}.values())
    for source in sources:
        if not source.is_dir():
            run = Measurement(source)
            loose += [run] if _usable(run, collection) else []
        elif study := Study.load(source.absolute()):
            namesakes = sum(other.resolve().name == source.resolve().name for other in sources)
            name = str(source) if namesakes > 1 else source.resolve().name
            _add_study(study, name if len(sources) > 1 else "", collection)
        else:
            for path in filter(_is_output, sorted(source.rglob("*"))):
                loose += _try_reading(path, collection)
            for path in sorted(source.rglob("*.json")):  # of studies further down
                if path.is_file() and (record := Record.read(path)) and record.failed:
                    collection.left_out.append(f"{path} records a failed run")
    _add_loose_runs(loose, collection)
    collection.failed = [
        (launch, replace(record, reason=collection.masked(record.reason)))
        for launch, record in collection.failed
    ]
    return collection


def collect(sources: list[Path]) -> Collection:
    """As gather(), for a command that needs a run."""
    collection = gather(sources)
    if not collection.curves:
        why = [*collection.left_out, *(record.reason for _, record in collection.failed)]
        detail = f" ({why[0]})" if why else ""
        status = collection.status if collection.failed or collection.wrong else STATUS_BAD_INPUT
        raise UserError(f"no finished run in {', '.join(map(str, sources))}{detail}", status)
    return collection
