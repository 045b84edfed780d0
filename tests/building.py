"""For tests that run make and the shell scripts, on copies of the sources and with stand-ins."""

import os
import shutil

from harness import ROOT, run_command

# What the make that started pytest passes down, and what would steer a build under test.
INHERITED = (
    "MAKEFLAGS MFLAGS MAKELEVEL BUILD CUDA CUDA_ARCH CUDA_HOME NCCL NCCL_HOME CFLAGS NVCCFLAGS "
    "NVSHMEM NVSHMEM_HOME KERNEL_TABLE "
    "PREFIX DESTDIR V CONDA_PREFIX"
)
CLEAN = dict.fromkeys(INHERITED.split())
SOURCES = (
    "src kernels mk scripts docs examples input Makefile README.md input.cfg environment.yml "
    ".gitattributes .gitignore"
)


def make(folder, *words, env=None, **options):
    return run_command(["make", *words], folder, env=CLEAN | (env or {}), **options)


def copy_sources(target):
    """The working tree without what was built or installed in it."""

    def ignore(folder, names):
        if folder == str(ROOT):
            return set(names) - set(SOURCES.split())
        return shutil.ignore_patterns("__pycache__", "*.egg-info", "build")(folder, names)

    shutil.copytree(str(ROOT), target, ignore=ignore)
    # In a tarball this already holds a commit.
    (target / "mk/commit").write_text("$Format:%H$\n")
    return target


def stand_in(folder, name, script):
    """Writes a shell script as a command, and returns an environment that finds it first."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def commit_all(folder):
    """Returns the commit as the build abbreviates it."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run_command([*git, "init", "-q"], folder)
    run_command([*git, "add", "--all"], folder)
    run_command([*git, "commit", "-q", "--no-gpg-sign", "--allow-empty", "-m", "test"], folder)
    return run_command([*git, "rev-parse", "--short=12", "HEAD"], folder).stdout.strip()
