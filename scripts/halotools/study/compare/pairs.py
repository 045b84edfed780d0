"""Finds each new point's counterpart in the baseline."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path

from halotools.errors import UserError
from halotools.facts import dates
from halotools.groups import group_by
from halotools.reader import setting_text
from halotools.study.curves import Collection, gather
from halotools.study.folder import Settings, setting_words
from halotools.study.measurement import Measurement
from halotools.units import plural


@dataclass(eq=False)
class Entry:
    """What one side has of a point. It may have no usable run."""

    varied: Settings
    ranks: int
    runs: list[Measurement] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)  # the runs that failed verification
    failed: list[str] = field(default_factory=list)  # why, for each that crashed or timed out
    lost: list[str] = field(default_factory=list)  # the files that are absent or cannot be used
    launchers: list[str] = field(default_factory=list)
    absent: bool = False  # only the other side has this point

    @property
    def curve(self) -> str:
        return " ".join(setting_words(self.varied))

    @property
    def hosts(self) -> set[str]:
        return {host for run in self.runs for host in run.hosts}

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.curve, plural(self.ranks, "rank")]))

    def stand_in(self) -> "Entry":
        """For the side that lacks this point."""
        return Entry(self.varied, self.ranks, absent=True)


@dataclass
class Side:
    source: Path
    collection: Collection
    entries: list[Entry]

    @property
    def measured(self) -> str:
        """When its last run ended; empty if that is not recorded."""
        return max((run.created for run in self.collection.runs), default="")

    @property
    def loose(self) -> bool:
        """A folder of outputs, which does not say how many runs were meant to be there."""
        return self.source.is_dir() and not self.collection.studies

    def __str__(self) -> str:
        return f"{self.source}, measured {dates(self.collection.runs)}"


def read_side(source: Path) -> Side:
    collection = gather([source])
    entries: dict[Hashable, Entry] = {}

    def entry(varied: Settings, ranks: int) -> Entry:
        return entries.setdefault((frozenset(varied.items()), ranks), Entry(varied, ranks))

    for curve in collection.curves:
        for point in curve.points:
            own = entry(curve.varied, point.ranks)
            own.runs, own.launchers = own.runs + point.runs, curve.launchers
    wrong = {run.path: run for run in collection.wrong}
    for launch, record in collection.failed:
        own = entry(launch.varied, launch.ranks)
        if launch.wrong():
            own.wrong.append(str(launch.file(".h5").relative_to(launch.curve_folder)))
        else:
            own.failed.append(record.reason)
    failed = {launch.file(".h5") for launch, _ in collection.failed}
    for launch in (launch for study in collection.studies for launch in study.launches()):
        own, path = entry(launch.varied, launch.ranks), launch.file(".h5")
        if wrong.pop(path, None):
            own.wrong.append(path.name)
        elif path not in failed and all(run.path != path for run in own.runs):
            own.lost.append(path.name)
    for path, run in wrong.items():  # of no study
        entry({}, run.ranks).wrong.append(path.name)
    if not entries:
        why = f" ({collection.left_out[0]})" if collection.left_out else ""
        raise UserError(f"no finished run in {source}{why}")
    return Side(source, collection, sorted(entries.values(), key=lambda e: (e.curve, e.ranks)))


def pair_up(baseline: Side, new: Side) -> list[tuple[Entry, Entry]]:
    """By rank count and by what either side varies. Other settings may be the change under test."""
    keys = sorted({key for entry in baseline.entries + new.entries for key in entry.varied})

    def as_given(entry: Entry) -> Hashable:
        return entry.ranks, *map(entry.varied.get, keys)

    def as_run(entry: Entry) -> Hashable:
        """For a value that is spelled otherwise, or that only one side varies."""
        if not entry.runs:
            return entry
        config = entry.runs[0].config | {"grid_per_rank": entry.runs[0].cells_per_rank}
        return entry.ranks, *(setting_text(config.get(key)) for key in keys)

    counterparts: dict[Entry, Entry] = {}
    spellings: tuple[Callable[[Entry], Hashable], ...] = (as_given, as_run)
    for spelling in spellings:
        taken = set(counterparts.values())
        free = group_by((entry for entry in baseline.entries if entry not in taken), spelling)
        for entry in new.entries:
            if entry not in counterparts and (alike := free.get(spelling(entry))):
                counterparts[entry] = alike.pop(0)
    taken = set(counterparts.values())
    return [
        *((counterparts.get(entry) or entry.stand_in(), entry) for entry in new.entries),
        *((entry, entry.stand_in()) for entry in baseline.entries if entry not in taken),
    ]
