"""Executes examples/lesson/lab.ipynb, as Jupyter and Colab would."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import harness
from building import commit_all, copy_sources, stand_in
from halotools.lesson import notebook
from lesson_cases import LESSON, SOLUTION, TASK

PICTURED = ["program", "timelines"]
# All that a check may run. There is no MPI and no nvcc among them.
TOOLS = ("cc", "as", "ld", "nm", "objcopy", "objdump", "addr2line")


def cells(path):
    return {cell["id"]: cell for cell in json.loads(path.read_text())["cells"]}


def execute(python, path, tmp_path, env):
    """Returns what each cell printed, and the cells that drew a picture."""
    (tmp_path / "bin").mkdir()
    for tool in TOOLS:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    env = {"PATH": f"{Path(python).parent}:{tmp_path / 'bin'}", "CC": None, **env}
    env |= {"IPYTHONDIR": tmp_path / "ipython", "JUPYTER_RUNTIME_DIR": tmp_path / "jupyter"}
    run = "from nbclient.cli import main; main()"
    command = [python, "-c", run, "--inplace", path]
    harness.run_command(command, path.parent, env=env, timeout=1800)
    outputs = {name: cell.get("outputs", []) for name, cell in cells(path).items()}
    printed = {name: "".join("".join(o.get("text", "")) for o in outputs[name]) for name in outputs}
    drawn = [
        name for name in outputs if any("image/png" in o.get("data", {}) for o in outputs[name])
    ]
    return printed, drawn


def test_the_notebook_holds_the_task():
    source = "".join(cells(LESSON / "lab.ipynb")["program"]["source"])
    assert source + "\n" == "%%halolesson mine.c\n" + TASK


def test_the_notebook_runs_to_its_end(tmp_path):
    pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    lesson = tmp_path / "examples/lesson"
    shutil.copytree(LESSON, lesson, ignore=shutil.ignore_patterns("solution.c", "mine.c"))
    (tmp_path / "docs").symlink_to(harness.ROOT / "docs")
    env = {"PYTHONPATH": harness.ROOT / "scripts"}
    printed, drawn = execute(sys.executable, lesson / "lab.ipynb", tmp_path, env)
    assert "mine.c: failed: 1 finding\n  no_overlap" in printed["program"]
    cell = ["%%halolesson mine.c", *TASK.splitlines()]
    line = cell.index("    launch_bulk(box, u, next, 0);") + 1
    assert f"{line} | launch_bulk" in printed["program"]
    assert "mine.c was not run" in printed["gpu"]
    assert drawn == PICTURED


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("uploaded", [False, True], ids=["clone", "upload"])
def test_a_student_needs_only_pip(tmp_path, uploaded):
    origin, home = copy_sources(tmp_path / "origin"), tmp_path / "home"
    commit_all(origin)
    if uploaded:
        home.mkdir()
        archive = ["git", "archive", "--prefix=haloapp/", "-o", home / "haloapp.zip", "HEAD"]
        harness.run_command(archive, origin)
        path = home / "lab.ipynb"
    else:
        harness.run_command(["git", "clone", "-c", "core.symlinks=false", origin, home], tmp_path)
        path = home / "examples/lesson/lab.ipynb"
    solved = json.loads((LESSON / "lab.ipynb").read_text())
    for cell in solved["cells"]:
        if cell["id"] == "program":
            cell["source"] = "%%halolesson mine.c\n" + SOLUTION
    path.write_text(json.dumps(solved))
    python, alone = tmp_path / "venv/bin/python", {"PYTHONPATH": None}
    harness.run_command([sys.executable, "-m", "venv", "venv"], tmp_path)
    install = [python, "-m", "pip", "install", "ipykernel", "nbclient"]
    harness.run_command(install, tmp_path, env=alone, timeout=1800)
    printed, drawn = execute(python, path, tmp_path, alone)
    assert "mine.c: passed" in printed["program"]
    assert drawn == PICTURED


@pytest.mark.parametrize(
    ("platform", "compiler", "words"),
    [("darwin", "cc", "Colab"), ("win32", "cc", "WSL"), ("linux", "no-such-cc", "install gcc")],
)
def test_a_machine_that_cannot_check_says_why(
    tmp_path, monkeypatch, capsys, platform, compiler, words
):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setenv("CC", compiler)
    assert notebook.halolesson(str(tmp_path / "mine.c"), TASK) is None
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert (tmp_path / "mine.c").read_text().endswith(TASK)


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("nvcc") and shutil.which("mpicxx")), reason="needs nvcc, MPI")
def test_the_gpu_cell_builds_and_starts_the_program(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", stand_in(tmp_path, "nvidia-smi", "echo 'GPU 0: a mock'")["PATH"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    notebook.run_on_gpu(str(LESSON / "task.c"), LESSON)
    line = TASK.splitlines().index("    CUDA(cudaGetDeviceCount(&gpus));") + 1
    assert f"task.c:{line}: " in capsys.readouterr().out


@pytest.mark.gpu
def test_the_gpu_cell_times_the_program(capsys):
    notebook.run_on_gpu(str(LESSON / "solution.c"), LESSON)
    assert "the answer is right" in capsys.readouterr().out
