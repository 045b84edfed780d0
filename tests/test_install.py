"""make install, make dist and pip: the installed commands work away from the sources."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from bindings import needs
from building import commit_all, copy_sources, make
from harness import BUILD, CORES, MPIRUN, ROOT, run_command

BUILT = ("haloapp", "halolab", "libhalo.a", "libhalo.so", "halo.pc")
SMALL = ("grid=24", "steps=10")


def run_job_and_report(prefix, folder):
    folder.mkdir()
    path = f"{prefix / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"

    def run(*command):
        return run_command(command, folder, env={"PATH": path, "PYTHONPATH": None})

    config = prefix / "share/haloapp/input.cfg"
    job = run(*MPIRUN, "-np", 8, prefix / "bin/haloapp", config, *SMALL, "backend=cpu", "--json")
    assert job.json["verification"] == "passed"
    run("haloplot", "report", "haloapp.h5")
    (page,) = folder.glob("*.html")
    assert job.checksum in page.read_text()
    for command in ("halolab", "halostudy", "with-mps"):
        assert command in run(command, "--help").stdout
    run("halolesson", "check", "--no-picture", prefix / "share/haloapp/examples/lesson/solution.c")


def install(*where):
    """The programs under test, whatever settings they were built with."""
    as_built = [f"--assume-old={BUILD / name}" for name in BUILT]
    make(ROOT, "install", f"BUILD={BUILD}", "CUDA=no", *as_built, *where)


@pytest.mark.slow
@needs.command("reframe")
def test_the_installed_reframe_check_finds_the_installed_programs(tmp_path):
    install(f"PREFIX={tmp_path}/prefix")
    files = tmp_path / "prefix/share/haloapp/reframe"
    check = ["reframe", "-C", files / "one_host.py", "-c", files / "haloapp_check.py", "--run"]
    settings = "backend=cpu", "settings=grid=32", "forbidden_findings=none", "min_gcells=1e-6"
    check += [word for setting in settings for word in ("-S", setting)]
    assert "P: gcells_per_rank" in run_command(check, tmp_path, env={"HOME": tmp_path}).stdout


def test_a_staged_install_works_once_moved_and_uninstalls(tmp_path):
    stage, prefix = tmp_path / "the stage", tmp_path / "a prefix"
    install(f"DESTDIR={stage}", f"PREFIX={prefix}")
    assert not prefix.exists()
    Path(f"{stage}{prefix}").rename(prefix)
    assert (prefix / "share/doc/haloapp/docs/building.md").exists()
    assert (prefix / "share/doc/haloapp/docs/../examples/heat.cu").exists()
    run_job_and_report(prefix, tmp_path / "work")

    (prefix / "bin/other").touch()
    make(ROOT, "uninstall", f"PREFIX={prefix}")
    assert [path.name for path in prefix.rglob("*") if not path.is_dir()] == ["other"]


def from_tarball(origin, folder):
    make(origin, "dist")
    (tarball,) = origin.glob("haloapp-*.tar.gz")
    run_command(["tar", "-xf", tarball], folder)
    return folder / tarball.name.removesuffix(".tar.gz")


def from_clone(origin, folder):
    run_command(["git", "clone", "-q", origin.as_uri(), "clone"], folder)
    return folder / "clone"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("obtain", [from_tarball, from_clone])
def test_installed_commands_outlive_their_sources(tmp_path, obtain):
    origin, prefix = copy_sources(tmp_path / "origin"), tmp_path / "prefix"
    commit = commit_all(origin)
    sources = obtain(origin, tmp_path)
    make(sources, f"-j{CORES}", "install", "CUDA=no", f"PREFIX={prefix}", timeout=1800)
    shutil.rmtree(sources)
    shutil.rmtree(origin)
    assert commit in run_command([prefix / "bin/haloapp", "--version"], tmp_path).stdout
    run_job_and_report(prefix, tmp_path / "work")


@pytest.mark.slow
def test_pip_installs_the_tools_alone(haloapp, tmp_path):
    checksum = haloapp(*SMALL, ranks=2).checksum
    sources, tools = copy_sources(tmp_path / "sources"), tmp_path / "laptop/bin"
    run_command([sys.executable, "-m", "venv", "laptop"], tmp_path)
    run_command([tools / "pip", "install", sources / "scripts"], tmp_path, timeout=1800)
    shutil.rmtree(sources)
    alone = {"PATH": tools, "PYTHONPATH": None}
    run_command([tools / "haloplot", "report", "haloapp.h5"], tmp_path, env=alone)
    (page,) = tmp_path.glob("*.html")
    assert checksum in page.read_text()
    assert "predict" in run_command([tools / "halostudy", "--help"], tmp_path, env=alone).stdout
    shutil.copy(ROOT / "examples/lesson/solution.c", tmp_path)
    run_command([tools / "halolesson", "check", "solution.c"], tmp_path, env={"PYTHONPATH": None})


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_manuals_pip_command_installs_the_binding_from_git(tmp_path):
    origin, prefix = copy_sources(tmp_path / "origin"), tmp_path / "prefix"
    commit_all(origin)
    as_built = [f"--assume-old={BUILD / name}" for name in BUILT]
    make(ROOT, "install", f"BUILD={BUILD}", "CUDA=no", *as_built, f"PREFIX={prefix}")
    run_command([sys.executable, "-m", "venv", "own"], tmp_path)
    command = re.search(r"^pip install .*git\+URL.*", (ROOT / "docs/library.md").read_text(), re.M)
    env = {"PATH": f"{tmp_path}/own/bin:{prefix}/bin:{os.environ['PATH']}"}
    env |= {"PYTHONPATH": None, "HALO_LIBRARY": None}
    install = command[0].replace("URL", f"file://localhost{origin}")
    run_command(["bash", "-ec", install], tmp_path, env=env, timeout=1800)
    example = [*MPIRUN, "-np", 2, "python", "-m", "mpi4py", origin / "examples/heat.py"]
    assert "checksum" in run_command(example, tmp_path, env=env).stdout
