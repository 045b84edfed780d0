"""From the command line of `run` or `slurm` to a study: a new one, or an earlier one extended."""

import os
import re
import shutil
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from halotools.errors import UserError
from halotools.study.arguments import SETTING, count, key_name, split_words, take_list
from halotools.study.check import asks_for_cpus, single_rank_grid
from halotools.study.folder import CONFIG_COPY, Study
from halotools.study.process import launcher_words

DEFAULT_RANKS = [1, 2, 4, 8]
CONFIG_MAX_BYTES = 1 << 20
# Slurm's ways to ask for at least one GPU.
ASKS_FOR_GPUS = re.compile(
    r"(--gpus[a-z-]*[= ]|(?<!\S)-G ?)(\S+:)?0*[1-9]|--gres[= ]\S*gpu(?!\S*:0\b)"
)


def _counts(flag: str, values: list[str] | None, words: list[str]) -> list[int]:
    if values is None:
        return []
    own = take_list(values, re.compile(r"[-0-9., ]+").fullmatch, words) or values[:1]
    try:
        return [count(text) for text in " ".join(own).replace(",", " ").split() or own]
    except ArgumentTypeError as error:
        raise UserError(f"{flag}: {error}") from error


def _varied(groups: list[list[str]], words: list[str]) -> dict[str, list[str]]:
    def is_value(word: str) -> bool:
        return not SETTING.fullmatch(word) and not word.endswith(".cfg")

    vary: dict[str, list[str]] = {}
    for key, *rest in groups:
        values = take_list(rest, is_value, words)
        if not values or not re.fullmatch(r"[A-Za-z][\w-]*", key):
            raise UserError(f"--vary {key}: give a key and its values, as in --vary fuse 1 2 4")
        vary[key_name(key)] = list(dict.fromkeys(vary.get(key_name(key), []) + values))
    return vary


def find_haloapp(given: str | None) -> str:
    checkout, installed = Path(__file__).resolve().parents[3], Path(sys.argv[0]).parent
    places = [checkout / "haloapp", installed / "haloapp", "haloapp", "./haloapp"]
    for place in [given, f"./{given}"] if given else places:
        if found := shutil.which(str(place)):
            return os.path.abspath(found)
    what = f"cannot run {given}" if given else "cannot find haloapp"
    raise UserError(f"{what}; build it with make, or name it with --haloapp")


def _locate(study: Study, given: str | None) -> None:
    """A study holds whole paths, which go stale when it or the checkout is moved."""
    before = study.directory, study.haloapp
    if not os.path.isdir(study.directory):
        study.directory = os.getcwd()
        print(f"halostudy: {before[0]} has gone; runs start in {study.directory}", file=sys.stderr)
    if given or not study.haloapp:
        study.haloapp = find_haloapp(given)
    elif not shutil.which(study.haloapp):
        moved = Path(study.directory, os.path.relpath(study.haloapp, before[0]))
        study.haloapp = find_haloapp(shutil.which(str(moved)))
        print(f"halostudy: {before[1]} has gone; using {study.haloapp}", file=sys.stderr)


def _read_config(paths: list[Path]) -> bytes | None:
    if len(paths) > 1:
        raise UserError(
            f"{paths[0]} and {paths[1]}: give one config file, and the rest as key=value"
        )
    if not paths:
        return None
    try:
        with paths[0].open("rb") as file:
            return file.read(CONFIG_MAX_BYTES + 1)  # enough for haloapp to refuse it
    except OSError as error:
        raise UserError(f"cannot read the config file {paths[0]}: {error.strerror}") from error


def _refuse_contradictions(study: Study, args: Namespace) -> None:
    keys = study.settings.keys() | study.vary.keys()
    if both := study.settings.keys() & study.vary.keys():
        raise UserError(f"{min(both)} is both set and varied; keep one of the two")
    if "output" in keys:
        raise UserError("a study names its own output files; choose its folder with --output")
    if args.weak and args.strong:
        raise UserError("a study is either --weak or --strong; run two")
    if args.weak and "grid" in keys:
        raise UserError("grid= fixes the total size; with --weak, give grid_per_rank=")
    if args.strong and "grid_per_rank" in keys:
        raise UserError("grid_per_rank= grows with the ranks; with --strong, give grid=")


def _choose_ranks(
    study: Study, ranks: list[int], nodes: list[int], earlier: Study | None
) -> list[int]:
    if ranks and nodes:
        raise UserError("give --ranks or --nodes, not both")
    if nodes and not study.ranks_per_node:
        raise UserError("--nodes needs --ranks-per-node")
    asked = ranks or [n * (study.ranks_per_node or 1) for n in nodes]
    return sorted({*asked, *(earlier.ranks if earlier else [])}) or DEFAULT_RANKS


def _require_gpus(study: Study) -> None:
    """With backend=auto, a node that has lost its GPUs would go on to measure its CPUs."""
    if "backend" not in study.vary and study.settings.get("backend", "auto").lower() == "auto":
        study.settings = study.settings | {"backend": "cuda"}


def define_study(args: Namespace, sbatch: Sequence[str] = ()) -> tuple[Study, Path | None]:
    """The study, and the config file as the user named it. Writes nothing."""
    words = list(args.words)
    ranks, nodes = _counts("--ranks", args.ranks, words), _counts("--nodes", args.nodes, words)
    vary = _varied(args.vary, words)
    for kind in ("weak", "strong"):  # without the dashes, too
        if kind in words and not Path(kind).is_file():
            words.remove(kind)
            setattr(args, kind, True)
    paths, settings = split_words(words)

    folder = args.output.absolute()
    earlier = Study.load(folder)
    study = replace(earlier) if earlier else Study(folder, directory=os.getcwd())
    _locate(study, args.haloapp)
    if not earlier or paths or settings or vary:
        study = replace(study, settings=settings, vary=vary, config=_read_config(paths))
        study.directory = os.getcwd()
    for option in ("repeats", "timeout", "launcher", "ranks_per_node"):
        if getattr(args, option) is not None:
            setattr(study, option, getattr(args, option))
    study.ranks = _choose_ranks(study, ranks, nodes, earlier)
    launcher_words(study.launcher, 1, study.ranks_per_node)
    _refuse_contradictions(study, args)
    study.launches()  # refuses too many
    config_file = paths[0] if paths else None
    had_gpus = earlier and earlier.settings.get("backend") == "cuda"
    has_gpus = had_gpus or ASKS_FOR_GPUS.search(" ".join([study.launcher, *sbatch]))
    if has_gpus and not asks_for_cpus(study, config_file):
        for each in filter(None, (study, earlier)):
            _require_gpus(each)

    size_key = "grid_per_rank" if args.weak else "grid"
    if (args.weak or args.strong) and size_key not in study.settings | study.vary:
        study.settings = study.settings | {size_key: single_rank_grid(study, config_file)}
    if earlier:
        study.extend(earlier)
        study.repeats = max(study.repeats, earlier.repeats)
    elif config_file and (folder / CONFIG_COPY).exists():
        raise UserError(f"{folder} already has an {CONFIG_COPY}; name a new folder with --output")
    return study, config_file
