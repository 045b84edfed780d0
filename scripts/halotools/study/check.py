"""Asks `haloapp --check` about a study's points before anything is written or queued.

Also keeps a study to the problems that it began with, although the files that it names can change.
"""

import contextlib
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from halotools.errors import STATUS_BAD_INPUT, UserError
from halotools.groups import differing, group_by
from halotools.reader import INPUT_KEYS, LINK_KEYS, setting_text
from halotools.study.folder import Launch, Settings, Study
from halotools.study.geometry import Triple
from halotools.study.measurement import Measurement
from halotools.study.process import complaint, run_process

CHECK_SECONDS = 60


class CheckFailed(OSError):
    """haloapp could not be asked, as on a login node where MPI does not start."""


def ask_haloapp(haloapp: str, words: list[str], ranks: int, directory: str = ".") -> str:
    """What --check prints. Raises UserError for a run that haloapp refuses."""
    command = [haloapp, *words, "--check", "--ranks", str(ranks), "--json"]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        status = run_process(command, directory, CHECK_SECONDS, out, err)
        out.seek(0)
        err.seek(0)
        printed, errors = (stream.read().decode("utf-8", "replace") for stream in (out, err))
    if status == STATUS_BAD_INPUT:
        raise UserError(complaint(errors))
    if status != 0:
        raise CheckFailed("it timed out" if status is None else complaint(errors))
    return printed


def _check(study: Study, varied: Settings, ranks: int, config_file: Path | None) -> str:
    return ask_haloapp(study.haloapp, study.words(varied, config_file), ranks, study.directory)


def link_off(study: Study, varied: Settings, ranks: int, config_file: Path | None) -> Settings:
    """Turns an emulated link off at the point that sends nothing, where haloapp would refuse it.

    A study of one rank only keeps that refusal: it would emulate nothing at all.
    """
    given = f"{[*study.settings, *varied]} {study.config!r}".lower()
    if ranks > 1 or max(study.ranks) == 1 or not re.search("link.(latency|bandwidth)", given):
        return {}
    if "loopback" in given:  # only haloapp knows whether the rank then sends
        with contextlib.suppress(UserError):
            with contextlib.suppress(CheckFailed):
                _check(study, varied, ranks, config_file)
            return {}
    return dict.fromkeys(LINK_KEYS, "0")


def _checked_grid(study: Study, varied: Settings, ranks: int, config_file: Path | None) -> Triple:
    varied = varied | link_off(study, varied, ranks, config_file)
    return tuple(json.loads(_check(study, varied, ranks, config_file))["config"]["grid"])


def single_rank_grid(study: Study, config_file: Path | None) -> str:
    """The size that the config file gives, under either key, or else haloapp's default."""
    lenient = {"process_grid": "auto", "loopback": "on"}
    try:
        return ",".join(map(str, _checked_grid(study, study.curves()[0] | lenient, 1, config_file)))
    except (CheckFailed, ValueError, KeyError) as error:
        raise UserError("cannot ask haloapp for the size; give grid= or grid_per_rank=") from error


def asks_for_cpus(study: Study, config_file: Path | None) -> bool:
    """Whether the config file has backend = cpu. False where haloapp cannot tell."""
    if study.config is None:
        return False
    try:
        printed = _check(study, study.curves()[0], study.ranks[-1], config_file)
        return bool(json.loads(printed)["config"]["backend"] == "cpu")
    except (CheckFailed, UserError, ValueError, KeyError):
        return False


def refused_points(study: Study, config_file: Path | None, every_point: bool) -> dict[str, str]:
    """Why, by point. A study with no valid point at all is bad input.

    Without `every_point` it stops at the first valid one: the rest fail as quickly when launched.
    """
    refused = {}
    points = [launch for launch in study.launches() if launch.repeat == 1]
    for launch in points:
        off = link_off(study, launch.varied, launch.ranks, config_file)
        try:
            _check(study, launch.varied | off, launch.ranks, config_file)
            if not every_point:
                break
        except UserError as error:
            refused[launch.point] = str(error)
        except CheckFailed as error:
            print(f"halostudy: going on unchecked; --check failed: {error}", file=sys.stderr)
            break
    # A point that runs without the link does not show that the link's keys are valid.
    if all(x.point in refused or link_off(study, x.varied, x.ranks, config_file) for x in points):
        raise UserError([*refused.values()][-1])
    return refused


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
    changed = set(differing([old.problem, new.problem]))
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
            if (grid := _checked_grid(study, launch.varied, launch.ranks, None)) != old.grid:
                was, now = setting_text(old.grid), setting_text(grid)
                raise _refusal(study, f"grid was {was}, now {now}")
