"""Runs the built programs as a user would, under a time-out, and collects what they leave.

Tests reach this through the `haloapp` fixture; docs/testing.md has examples.
"""

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / os.environ.get("HALOAPP_BUILD", "build")).resolve()
MPIRUN = shlex.split(os.environ.get("MPIRUN") or "mpirun")
CORES = len(os.sched_getaffinity(0))
SEEDS = range(*map(int, os.environ.get("HALOAPP_SEEDS", "0:3").split(":")))
TIMEOUT = float(os.environ.get("HALOAPP_TEST_TIMEOUT", "120"))

# Any number of ranks, as any user, on shared memory or loopback. Each MPI ignores the others'
# variables, and what the user has set wins.
MPI_DEFAULTS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^tcp,ofi,uct,openib,usnic",
    "OMPI_MCA_mtl": "^ofi,psm,psm2",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "HYDRA_IFACE": "lo",
    "FI_PROVIDER": "shm,tcp",
    "FI_TCP_IFACE": "lo",
    "UCX_NET_DEVICES": "lo",
    # Jobs run side by side, and each takes the cores for its own.
    "OMP_WAIT_POLICY": "passive",
}

# Open MPI otherwise sleeps for a second or two after any non-zero exit status.
QUICK_EXIT = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}


def environment(changes=None):
    """The environment for anything that starts MPI. A value of None removes a variable."""
    merged = MPI_DEFAULTS | dict(os.environ) | (changes or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


def program(name):
    path = BUILD / name
    assert path.exists(), f"{path} is missing: run `make test`, or set HALOAPP_BUILD"
    return path


def arguments(settings):
    """key=value words: True is `on`, a tuple is a triple, and None leaves the key out."""

    def text(value):
        if isinstance(value, bool):
            return "on" if value else "off"
        return ",".join(map(str, value)) if isinstance(value, (tuple, list)) else str(value)

    return [f"{key}={text(value)}" for key, value in settings.items() if value is not None]


@dataclass(repr=False)
class Result:
    command: list
    folder: Path
    status: int
    stdout: str
    stderr: str

    def __repr__(self):
        return (
            f"$ {shlex.join(self.command)}\nin {self.folder}, status {self.status}\n"
            f"--- stdout\n{self.stdout[-3000:]}\n--- stderr\n{self.stderr[-3000:]}"
        )

    @functools.cached_property
    def json(self):
        return json.loads(self.stdout)

    @property
    def checksum(self):
        return self.json["checksum"]

    @property
    def messages(self):
        """haloapp's own lines on stderr, without the launcher's."""
        return [line for line in self.stderr.splitlines() if line.startswith("haloapp:")]

    def open(self, name="haloapp.h5"):
        return h5py.File(self.folder / name, "r")

    def fields(self, name="haloapp.h5"):
        """Every variable, as [variable, z, y, x]."""
        with self.open(name) as file:
            return np.stack([file[f"fields/u{v}"][...] for v in range(len(file["fields"]))])


def live_processes():
    """(pid, name, parent, session) of each process that is not a zombie."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            head, tail = stat.read_text().rsplit(")", 1)
            state, parent, _, session = tail.split()[:4]
            if state != "Z":
                yield int(stat.parent.name), head.split("(", 1)[1], int(parent), int(session)


class Job:
    """A running command with all that it starts. Leaving a `with` block kills what is left."""

    def __init__(self, command, folder, env=None):
        self.command = [str(word) for word in command]
        self.folder = Path(folder)
        # Launchers that share a temporary folder race to create and remove it.
        self.scratch = Path(tempfile.mkdtemp(prefix="halo"))
        self.env = environment({"TMPDIR": self.scratch} | (env or {}))
        with open(self.scratch / "out", "wb") as out, open(self.scratch / "err", "wb") as err:
            self.process = subprocess.Popen(
                self.command,
                cwd=folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def processes(self):
        """pid to name. Ranks leave the launcher's process group, and under MPICH its session."""
        table, found, count = list(live_processes()), {}, -1
        while count != len(found):
            count = len(found)
            for pid, name, parent, session in table:
                if session == self.process.pid or parent in found:
                    found[pid] = name
        return found

    def rank_pids(self):
        return sorted(pid for pid, name in self.processes().items() if name.startswith("halo"))

    def kill(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()

    def result(self):
        """What it has printed so far; the status is None while it runs."""
        out, err = ((self.scratch / name).read_text(errors="replace") for name in ("out", "err"))
        return Result(self.command, self.folder, self.process.poll(), out, err)

    def wait(self, status=0, timeout=TIMEOUT):
        """Fails the test on a time-out or another exit status; `status=None` accepts any."""
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s\n{self.result()}") from None
        result = self.result()
        assert status in (None, result.status), f"expected status {status}\n{result}"
        return result


def run_command(command, folder, *, env=None, status=0, timeout=TIMEOUT):
    """Any command, such as a script that calls mpirun itself."""
    with Job(command, folder, QUICK_EXIT | (env or {})) as job:
        return job.wait(status, timeout)


class Runner:
    """Launches haloapp in one folder. Keywords that are not named below are config keys."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.launches = 0

    def start(
        self, *words, ranks=1, json=True, env=None, folder=None, binary=None, fault=None, **settings
    ):
        """A Job, for a `with` block. `ranks=None` leaves out mpirun; `fault` is HALOAPP_FAULT."""
        binary = binary or ("haloapp" if fault is None else "haloapp-faulty")
        launcher = [] if ranks is None else [*MPIRUN, "-np", ranks]
        command = [*launcher, program(binary), *words, *arguments(settings)] + ["--json"] * json
        return Job(command, folder or self.folder, {"HALOAPP_FAULT": fault} | (env or {}))

    def __call__(self, *words, status=0, timeout=TIMEOUT, env=None, **options):
        """The Result of one job. Keywords that are neither these nor start()'s are config keys."""
        with self.start(*words, env=QUICK_EXIT | (env or {}), **options) as job:
            return job.wait(status, timeout)

    def run_many(self, cases, **common):
        """Runs each dict of keywords in a folder of its own, several at once; results in order.

        Prefer this to a loop, above all on a GPU.
        """
        # Most of a small run is start-up, which waits more than it computes. Under MPS a GPU
        # takes at most 48 clients.
        room = free = min(max(2 * CORES, 8), 24)
        freed = threading.Condition()

        def launch(number, case):
            nonlocal free
            options = common | case
            need = min(options.get("ranks") or 1, room)
            folder = self.folder / f"run{number}"
            folder.mkdir()
            with freed:
                freed.wait_for(lambda: free >= need)
                free -= need
            try:
                return self(*options.pop("words", ()), **({"folder": folder} | options))
            finally:
                with freed:
                    free += need
                    freed.notify_all()

        cases = list(cases)
        numbers = range(self.launches, self.launches + len(cases))
        self.launches += len(cases)
        with ThreadPoolExecutor(room) as pool:
            return list(pool.map(launch, numbers, cases))


TINY = {"grid": 8, "steps": 0, "warmup": 0, "analyze": False}


@functools.cache
def why_no_gpu():
    """None if CUDA tests can run. Asks the driver, so a broken backend fails and is not skipped."""
    with tempfile.TemporaryDirectory() as folder:
        smi = shutil.which("nvidia-smi")
        if not smi or "GPU " not in run_command([smi, "-L"], folder, status=None).stdout:
            return "no GPU"
        with Runner(folder)(backend="cpu", **TINY).open() as file:
            return "built without CUDA" if file["machine"].attrs["cuda_build"] == "none" else None


DIRECT = ("ipc", "nccl", "nvshmem")
NEED_OWN_GPU = ("nccl", "nvshmem")  # so one GPU runs them on one rank, with `loopback=on`


def lacks_transport(result):
    """Whether the build or the machine has none. One that is there but broken must fail tests."""
    absent = "is not CUDA-aware|build has no NCCL|built without NVSHMEM|cannot load (NCCL|NVSHMEM)"
    return result.status == 2 and bool(re.search(absent, result.stderr))


@functools.cache
def transports(backend):
    """Those that are installed here."""
    if backend == "cpu":
        return ("mpi", "staged")
    optional = ("mpi", *NEED_OWN_GPU)
    with tempfile.TemporaryDirectory() as folder:
        results = Runner(folder).run_many(
            [{"transport": name} for name in optional],
            backend=backend,
            loopback=True,
            status=None,
            **TINY,
        )
    refused = [name for name, r in zip(optional, results, strict=True) if lacks_transport(r)]
    return tuple(name for name in ("mpi", "staged", *NEED_OWN_GPU, "ipc") if name not in refused)
