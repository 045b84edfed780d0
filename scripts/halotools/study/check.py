"""Asks `haloapp --check` about a study's points before anything is written or queued."""

import json
import sys
import tempfile
from pathlib import Path

from halotools.errors import STATUS_BAD_INPUT, UserError
from halotools.study.folder import Settings, Study
from halotools.study.geometry import Triple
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


def checked_grid(study: Study, varied: Settings, ranks: int, config_file: Path | None) -> Triple:
    return tuple(json.loads(_check(study, varied, ranks, config_file))["config"]["grid"])


def single_rank_grid(study: Study, config_file: Path | None) -> str:
    """The size that the config file gives, under either key, or else haloapp's default."""
    lenient = {"process_grid": "auto", "loopback": "on"}
    try:
        return ",".join(map(str, checked_grid(study, study.curves()[0] | lenient, 1, config_file)))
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
        try:
            _check(study, launch.varied, launch.ranks, config_file)
            if not every_point:
                break
        except UserError as error:
            refused[launch.point] = str(error)
        except CheckFailed as error:
            print(f"halostudy: going on unchecked; --check failed: {error}", file=sys.stderr)
            break
    if len(refused) == len(points):
        raise UserError(refused[points[-1].point])
    return refused
