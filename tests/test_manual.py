"""Runs what the manual shows, on tiny sizes: that is what users are promised.

test_tutorial.py and test_extending.py follow their own pages, and test_examples.py builds the
library's programs.
"""

import glob
import re
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest

import harness
import manual
from bindings import needs
from halotools.lesson.cli import main as halolesson
from halotools.plot.cli import main as haloplot
from halotools.study.cli import main as halostudy
from lesson_cases import LESSON
from study_tools import real_haloapp
from synthetic_links import healthy_times, write_links
from synthetic_study import write_study

ELSEWHERE = ("tutorial", "extending", "testing")  # the last is for developers
PAGES = [
    harness.ROOT / "README.md",
    *(page for page in sorted(harness.ROOT.glob("docs/*.md")) if page.stem not in ELSEWHERE),
]
NEEDS_A_GPU = re.compile("reserve_sms=")
SHRUNK = {
    r"\b(grid|grid_per_rank)=\d+": r"\1=16",
    r"--vary grid [\d ]+": "--vary grid 8 16 ",
    r"\bsteps=\S+": "steps=4",
    r"\bsnapshot_every=\d+": "snapshot_every=2",
    r"(link_latency_us[= ])\d+( \d+)*": r"\g<1>200",
    r"-np \d+": "-np 2",
    r" --submit": "",
}


def shown(page, *programs):
    """The page's commands that start with one of these programs, shrunk."""
    for words in manual.commands(page):
        line = shlex.join(words)
        if Path(words[0]).name in programs and not NEEDS_A_GPU.search(line):
            for large, small in SHRUNK.items():
                line = re.sub(large, small, line)
            yield shlex.split(line)


def launched(words):
    launcher = harness.MPIRUN if words[0] == "mpirun" else []
    rest = words[1:] if launcher else words
    return launcher + [harness.program("haloapp") if x == "./haloapp" else x for x in rest]


def globbed(words):
    return [name for word in words for name in sorted(glob.glob(word)) or [word]]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in harness.environment().items():
        monkeypatch.setenv(name, value)


def test_haloapps_commands(tmp_path):
    def follow(page):
        folder = tmp_path / page.stem
        folder.mkdir()
        manual.copy_small_configs(folder, "cpu")
        with h5py.File(folder / "scan.h5", "w") as file:
            file["density"] = np.ones((8, 8, 8))
        runs = [words for words in shown(page, "mpirun", "haloapp") if "./haloapp" in words]
        for words in runs:
            # Tuning lasts as long as it may.
            harness.run_command(launched(words) + ["time_limit=2"] * ("--tune" in words), folder)
        return len(runs)

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(follow, PAGES)) >= 10


@pytest.mark.usefixtures("roughly_drawn")
def test_haloplots_commands(haloapp):
    haloapp(ranks=None, grid=12, steps=4, snapshot_every=2, backend="cpu", output="run.h5")
    for name in ("haloapp", "equal", "high", "a", "b"):
        shutil.copy("run.h5", f"{name}.h5")
    shutil.copy(harness.ROOT / "docs/h100/reserve.h5", "halolab.h5")
    write_links("haloapp.links.h5", healthy_times(4, seed=1))
    commands = [words for page in PAGES for words in shown(page, "haloplot")]
    assert commands
    assert [words for words in commands if haloplot(globbed(words[1:])) != 0] == []


@pytest.mark.usefixtures("undrawn")
def test_halostudys_commands(tmp_path, capsys):
    manual.copy_small_configs(tmp_path, "cpu")
    for name in ("accepted", "week1", "week2"):
        write_study(tmp_path / name, [2], grid=64)
    for seed, name in enumerate(("accepted", "haloapp")):
        write_links(f"{name}.links.h5", healthy_times(4, seed))
    commands = [words[1:] for page in PAGES for words in shown(page, "halostudy")]
    assert {words[0] for words in commands} == {"run", "slurm", "report", "compare", "predict"}
    for words in commands:
        here = {
            "run": ["--ranks", "2", "--repeats", "1", *map(str, real_haloapp())],
            "slurm": ["--haloapp", str(harness.program("haloapp"))],
            "predict": ["--max-ranks", "8"],
        }
        # Tiny runs reach no floor, and their times may fit no model.
        statuses = [4] if "--min-gcells" in words else [0, 1] if "--validate" in words else [0]
        statuses = [2] if words == ["report", "queued"] else statuses  # nothing was submitted
        status = halostudy(words + here.get(words[0], []))
        complaints = capsys.readouterr().err
        assert status in statuses, (words, complaints)
        assert "internal error" not in complaints


@pytest.mark.slow
def test_halolessons_commands(tmp_path):
    (tmp_path / "class").mkdir()
    for name in ("task.c", "class/ada.c"):
        shutil.copy(LESSON / "solution.c", name)
    shutil.copy(LESSON / "lesson.h", tmp_path)
    commands = [words for page in PAGES for words in shown(page, "halolesson")]
    assert {halolesson(globbed(words[1:])) for words in commands} == {0}


def test_the_program_that_reads_an_output(haloapp, capsys):
    result = haloapp(ranks=None, grid=(4, 4, 130), steps=2, backend="cpu", analyze=False)
    (program,) = manual.blocks("docs/output.md", "python")
    exec(program, {})
    assert float(capsys.readouterr().out) == pytest.approx(result.json["gcells_per_s"], rel=1e-4)


@needs.package("mpi4py")
def test_the_librarys_python_program(tmp_path):
    (program,) = manual.blocks("docs/library.md", "python")
    env = {"HALO_LIBRARY": harness.program("libhalo.so"), "PYTHONPATH": harness.ROOT / "scripts"}
    command = [*harness.MPIRUN, "-np", 2, sys.executable, "-c", program]
    assert re.fullmatch(r"[-+.e\d\s]+", harness.run_command(command, tmp_path, env=env).stdout)
