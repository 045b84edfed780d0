"""Runs the commands of docs/tutorial.md, with the configs shrunk."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

import harness
from halotools.plot.cli import main as haloplot
from halotools.reader import Run

TUTORIAL = harness.ROOT / "docs/tutorial.md"
SMALL = {"grid": 16, "steps": 4, "link_latency_us": 200}


def tutorial_commands():
    blocks = re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]


def copy_small_configs(folder, backend):
    (folder / "input").mkdir()
    for config in (harness.ROOT / "input").glob("*.cfg"):
        text = config.read_text()
        for key, value in SMALL.items():
            text = re.sub(rf"(?m)^{key} = \S+", f"{key} = {value}", text)
        text += "" if re.search(r"(?m)^backend", text) else f"backend = {backend}\n"
        (folder / "input" / config.name).write_text(text)


def as_built(words, backend):
    replacements = {
        "./haloapp": [harness.program("haloapp")],
        "./halolab": [harness.program("tests/halolab_fake")],
        "mpirun": harness.MPIRUN,
        "scripts/with-mps": [harness.ROOT / "scripts/with-mps"] if backend == "cuda" else [],
    }
    return [part for word in words for part in replacements.get(word, [word])]


def test_every_command_works(tmp_path, monkeypatch, backend):
    copy_small_configs(tmp_path, backend)
    (tmp_path / "docs").symlink_to(harness.ROOT / "docs")
    monkeypatch.chdir(tmp_path)
    commands = tutorial_commands()
    plots = [words[1:] for words in commands if words[0] == "scripts/haloplot"]
    runs = [as_built(words, backend) for words in commands if words[0] != "scripts/haloplot"]
    assert len(runs) >= 8
    assert len(plots) >= 4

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
