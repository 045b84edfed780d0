"""Keeps a study to the problems that it began with, although the files that it names can change."""

import contextlib
from collections.abc import Iterator

from halotools.errors import UserError
from halotools.groups import group_by
from halotools.reader import INPUT_KEYS, setting_text
from halotools.study.check import CheckFailed, checked_grid
from halotools.study.folder import Launch, Study
from halotools.study.measurement import Measurement


def _references(launches: list[Launch]) -> Iterator[tuple[Launch, Measurement]]:
    """A finished run of each curve that has one."""
    for alike in group_by(launches, lambda launch: launch.curve_folder).values():
        for launch in filter(Launch.finished, alike):
            with contextlib.suppress(UserError):  # the report names a damaged file
                yield launch, Measurement(launch.file(".h5"))
                break


def _refusal(study: Study, change: str) -> UserError:
    return UserError(
        f"{study.folder} holds runs of another problem ({change}); restore the files that it "
        "read, or name a new folder with --output"
    )


def _changes(old: Measurement, new: Measurement, one_curve: bool) -> set[str]:
    """The lines of `problem` that differ although they may not."""
    lines = old.problem.keys() & new.problem.keys()
    changed = {line for line in lines if old.problem[line] != new.problem[line]}
    same_names = (key for key in INPUT_KEYS if old.config.get(key) == new.config.get(key))
    volumes = {f"{key}_checksum" for key in same_names} & lines
    if one_curve:
        weak = not volumes and old.cells_per_rank == new.cells_per_rank
        return changed - {"grid"} if weak else changed
    # Keys such as `precision` change a volume's checksum, but not its shape.
    return changed if changed <= volumes else changed & {"grid"} if volumes else set()


def refuse_other_problem(study: Study, launch: Launch) -> None:
    """After a run, since only a run reads the values. One that does not belong is set aside."""
    new = Measurement(launch.file(".h5"))
    related = [x for x in study.launches() if new.volumes or x.varied == launch.varied]
    for other, old in _references([other for other in related if other != launch]):
        if changed := _changes(old, new, other.varied == launch.varied):
            launch.set_aside()
            key = min(changed)
            raise _refusal(study, f"{key} was {old.problem[key]}, now {new.problem[key]}")


def refuse_other_grid(study: Study) -> None:
    """Before anything is run or queued."""
    for launch, old in _references(study.launches()):
        with contextlib.suppress(CheckFailed, ValueError, KeyError):  # the first run will tell
            if (grid := checked_grid(study, launch.varied, launch.ranks, None)) != old.grid:
                was, now = setting_text(old.grid), setting_text(grid)
                raise _refusal(study, f"grid was {was}, now {now}")
