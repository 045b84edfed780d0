"""Marks that skip a test where its compiler or Python package is missing."""

import shutil
import subprocess
from importlib.util import find_spec

import pytest


def command(name):
    # MPI's wrappers exist even where the compiler behind them does not.
    works = (
        shutil.which(name)
        and subprocess.run([name, "--version"], capture_output=True, check=False).returncode == 0
    )
    return pytest.mark.skipif(not works, reason=f"needs {name}")


def package(name):
    return pytest.mark.skipif(not find_spec(name), reason=f"needs {name}")
