"""What the tests of outputs and restarts share."""

import os
import shutil
import subprocess
import time
import warnings
from unittest import mock

import pytest

import harness

# Diffusion forgets; this problem does not. The rest keeps a run short.
QUICK = {"warmup": 0, "analyze": False, "backend": "cpu", "transport": "mpi"}
PROBLEM = QUICK | {"grid": (17, 13, 11), "initial": "random", "alpha": 1e-4}
ENDLESS = PROBLEM | {"steps": 10**9}
# One rank with no launcher starts soonest.
ALONE = {"ranks": None, "env": {"OMPI_MCA_ess_singleton_isolated": 1, "OMP_NUM_THREADS": 1}}


def netcdf_libraries():
    """xarray and netCDF4, or a skip."""
    # netCDF4 points HDF5_PLUGIN_PATH at its own filters, which haloapp would inherit.
    with mock.patch.dict(os.environ), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the NumPy that its wheel was built with
        pytest.importorskip("h5netcdf")
        return pytest.importorskip("xarray"), pytest.importorskip("netCDF4")


def on(backend):
    return {"backend": backend, "transport": "staged"}


def snapshot(step, stem="haloapp"):
    return f"{stem}.{step:09d}.h5"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def temporaries(folder):
    return sorted(path.name for path in folder.glob("haloapp-*"))


def wait_for(condition, job, pause=0.01):
    deadline = time.monotonic() + harness.TIMEOUT
    while not (result := condition()):
        assert job.process.poll() is None or condition(), job.result()
        assert time.monotonic() < deadline, job.result()
        time.sleep(pause)
    return result


def preloaded(source, tmp_path_factory):
    """The environment that preloads one of the C files in tests/."""
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    library = tmp_path_factory.getbasetemp() / f"{source}.so"
    if not library.exists():
        flags = ["-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library]
        harness.run_command(["cc", *flags, harness.ROOT / "tests" / source, "-ldl"], library.parent)
    return {"LD_PRELOAD": library}


def in_own_mounts(script, folder):
    """Runs a shell script that may mount things, which only it sees."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    trial = [*unshare, "mount", "-t", "tmpfs", "none", str(folder)]
    if (
        not shutil.which("unshare")
        or subprocess.run(trial, capture_output=True, check=False).returncode
    ):
        pytest.skip("cannot mount a private file system here")
    return harness.run_command([*unshare, "sh", "-c", script], folder, status=None)
