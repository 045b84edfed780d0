"""Runs the commands of docs/tutorial.md, with the configs shrunk."""

import math
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
import manual
from halotools.hdf5 import ResultFile
from halotools.lesson.cli import main as halolesson
from halotools.plot import timeline
from halotools.plot.cli import main as haloplot
from halotools.reader import Run
from lesson_cases import LESSON

TUTORIAL = harness.ROOT / "docs/tutorial.md"
RECORDED = harness.ROOT / "docs/h100"


@pytest.mark.usefixtures("roughly_drawn")
def test_every_command_works(tmp_path, monkeypatch, backend):
    manual.copy_small_configs(tmp_path, backend)
    (tmp_path / "docs").symlink_to(harness.ROOT / "docs")
    shutil.copytree(LESSON, tmp_path / "examples/lesson")
    monkeypatch.chdir(tmp_path)
    commands = manual.commands(TUTORIAL)
    commands = commands[commands.index(["pip", "install", "./scripts"]) + 1 :]  # test_install.py's
    plots = [words[1:] for words in commands if words[0] == "haloplot"]
    checks = [words[1:] for words in commands if words[0] == "halolesson"]
    runs = [
        [harness.program("haloapp"), *words[1:]] for words in commands if words[0] == "./haloapp"
    ]
    assert len(plots + checks + runs) == len(commands)
    assert [halolesson(words) for words in checks] == [1]

    with ThreadPoolExecutor(1 if backend == "cuda" else 3) as pool:
        list(pool.map(lambda words: harness.run_command(words, tmp_path), runs))
    assert [words for words in plots if haloplot(words) != 0] == []
    assert Run("serial.h5").summary["checksum"] == Run("high.h5").summary["checksum"]


@pytest.mark.parametrize("page", ["tutorial", "haloplot", "halolab"])
def test_every_picture_and_recorded_file_exists(page):
    text = (TUTORIAL.parent / f"{page}.md").read_text()
    names = re.findall(r"\b(?:img|h100)/[\w-]+\.\w+", text)
    assert names
    assert [name for name in names if not (TUTORIAL.parent / name).exists()] == []


@pytest.mark.parametrize("setting", ["schedule=serial", "priority=high"])
def test_the_lessons_table_is_the_recorded_runs(setting):
    summary = Run(RECORDED / f"{setting.split('=')[1]}.h5").summary
    keys = ("compute_seconds", "exchange_seconds", "seconds_per_step")
    cells = [f"`{setting}`", *(f"{1e3 * summary[key]:.2f} ms" for key in keys)]
    if (hidden := summary["hidden"]) is not None:
        cells.append(f"{hidden:.0%} +- {math.ceil(100 * summary['hidden_uncertainty'])}%")
    assert f"| {' | '.join(cells)} |" in TUTORIAL.read_text()


def test_a_timeline_is_titled_with_what_it_draws():
    runs = [Run(RECORDED / f"{name}.h5") for name in ("serial", "equal", "high")]
    serial, equal, high = timeline.draw_timeline(runs, timeline.Choice()).axes
    assert serial.get_title("left") == "serial.h5 schedule=serial"
    assert "priority=equal" in equal.get_title("left")
    assert "the steps drawn took 4.5 ms each" in equal.texts[-1].get_text()
    assert "the steps drawn" not in high.texts[-1].get_text()


def test_halolabs_manual_quotes_the_recorded_results():
    with ResultFile(RECORDED / "halolab.h5") as file:
        pack = file.table("priority/streams")["percent_of_bulk"][0]
        launch = file.table("threads/launches")["per_kernel_us"]
        depth = file.table("queue-depth/depth")["accepted"]
    text = " ".join((TUTORIAL.parent / "halolab.md").read_text().split())
    assert f"within {math.ceil(pack)}% of the bulk" in text
    assert f"about {launch[0] / launch[3]:.0f} times as many kernels" in text
    assert f"One stream accepts {depth[0]:,.0f} launches" in text
    assert f"there are {depth[3] / depth[0]:.0f} times as many" in text
