"""Whom the Python tools blame: a file for its own faults, and never for theirs."""

import errno
import os
import random
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import harness
from halotools.plot import charts, cli
from halotools.study import cli as study_cli
from halotools.study import figures
from synthetic_output import write_run

KEPT = harness.ROOT / "tests/data/format1.h5"
SPOILED_FILES = int(os.environ.get("HALOAPP_SPOILED_FILES", "3"))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def refusal(capsys):
    """The one line that a command ends with."""

    def call(*words, status=2, main=cli.main):
        assert main([str(word) for word in words]) == status, capsys.readouterr()
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return call


def spoil(path, how):
    if how == "missing":
        path.unlink()
    elif how == "text":
        path.write_text("grid = 64\n")
    elif how == "truncated":
        os.truncate(path, path.stat().st_size // 2)
    else:
        with h5py.File(path, "r+") as file:
            if how == "foreign":
                file.attrs["format"] = [1.5, 2.5]
            elif how == "newer":
                file.attrs["format_version"] = 2
            else:
                del file["summary"]


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("missing", "No such file"),
        ("text", "not an HDF5 file"),
        ("truncated", "truncated"),
        ("foreign", "not an output of haloapp"),
        ("newer", "format version 2"),
        ("gutted", "damaged"),
    ],
)
def test_a_bad_file_gets_one_line_from_every_command(refusal, how, words):
    spoil(write_run(Path("bad.h5"), fields=[np.ones((2, 2, 2))]), how)
    for command in (["report"], ["timeline"], ["field"], ["compare", "bad.h5"]):
        line = refusal(*command, "bad.h5")
        assert "bad.h5" in line
        assert words in line
    assert set(os.listdir()) <= {"bad.h5"}


def test_a_readable_file_full_of_nonsense_gets_one_line(refusal):
    with h5py.File(write_run("bad.h5"), "r+") as file:
        file["timings/trace"]["rank"] = file["timings/trace"]["rank"] + 7
    line = refusal("timeline", "bad.h5")
    assert "bad.h5, which may be damaged" in line


@pytest.mark.parametrize("fault", [ValueError, TypeError, KeyError, AttributeError])
def test_a_fault_of_the_tools_is_not_blamed_on_the_file(refusal, monkeypatch, fault):
    def fail(*_):
        raise fault("ours")

    monkeypatch.setattr(charts, "draw_steps", fail)
    monkeypatch.setattr(figures, "ranks_axis", fail)
    for main in (cli.main, study_cli.main):
        line = refusal("report", KEPT, "-o", "page.html", status=1, main=main)
        assert "internal error at halotools/" in line
        assert "damaged" not in line


def test_a_fault_of_the_system_is_not_blamed_on_the_file(refusal, monkeypatch):
    def fail(*_):
        raise OSError(errno.ESTALE, "")

    monkeypatch.setattr(h5py.Dataset, "__getitem__", fail)
    assert refusal("timeline", KEPT, "-o", "a.png").endswith(os.strerror(errno.ESTALE))


def spoil_one_item(file, choose):
    """Removes one group, dataset or attribute, or puts something of another kind in its place."""
    names = []
    file.visit(names.append)
    name, odd = choose(names), choose([None, "text", -1, np.nan, np.zeros((2, 2))])
    owner = file
    if file[name].attrs and choose([True, True, False]):
        owner, name = file[name].attrs, choose(sorted(file[name].attrs))
    del owner[name]
    if odd is not None:
        owner[name] = odd
    return name, odd


@pytest.mark.parametrize("seed", range(SPOILED_FILES))
@pytest.mark.usefixtures("roughly_drawn")
def test_a_fault_in_the_file_is_never_an_internal_error(capsys, seed):
    with h5py.File(shutil.copy(KEPT, "bad.h5"), "r+") as file:
        change = spoil_one_item(file, random.Random(seed).choice)
    for main in (cli.main, study_cli.main):
        status = main(["report", "bad.h5"])
        complaint = capsys.readouterr().err
        assert status == 0 or (status == 2 and "bad.h5" in complaint), (change, complaint)
