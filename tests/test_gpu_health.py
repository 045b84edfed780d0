"""What a right answer does not show: stray accesses, races, and the memory that a run holds."""

import contextlib
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import harness
from same import QUICK, need_transport

pytestmark = [pytest.mark.gpu, pytest.mark.slow]

MIB = 2**20
SLOWED = 5 * harness.TIMEOUT  # racecheck takes minutes over kernels that work in shared memory
WALLS = "boundary=periodic,dirichlet,neumann"
# Every kernel family, with odd sizes so that tiles hang over each edge.
FAMILIES = [
    "transport=staged stencil=star7 variables=2",
    "transport=ipc stencil=star25 precision=single",
    f"transport=ipc stencil=star19 fuse=2 {WALLS}",
    f"transport=staged stencil=box27 {WALLS}",
    "transport=ipc stencil=star7 fuse=4",
    f"transport=staged stencil=box27 fuse=3 precision=single {WALLS}",
    "transport=ipc stencil=star13 fuse=2",
    f"transport=ipc equation=wave speed=layers stencil=star25 precision=single {WALLS}",
    f"transport=ipc stencil=star25 shell=off reduce_every=2 {WALLS}",
    "transport=staged stencil=star19 precision=single shell=off",
    "transport=staged equation=wave fuse=2 reduce_every=2",
    f"transport=ipc equation=poisson {WALLS}",
    f"transport=ipc equation=poisson preconditioner=multigrid grid=72,40,24 steps=2 {WALLS}",
    "transport=staged equation=poisson solver=pipelined stencil=box27 precision=single",
]


def assert_sanitizer_is_clean(folder, tool, jobs):
    """Each job is a rank count and haloapp's words."""
    if not shutil.which("compute-sanitizer"):
        pytest.skip("no compute-sanitizer")
    # UCX probes pointers with calls that fail by design.
    sanitizer = ["compute-sanitizer", "--tool", tool, "--report-api-errors", "no"]
    common = "grid=67,37,19 steps=7 loopback=on graph=off backend=cuda output=none"

    def run(job):
        ranks, words = job
        command = [*harness.MPIRUN, "-np", ranks, *sanitizer, "--error-exitcode", 9]
        settings = dict(word.split("=") for word in f"{common} {words}".split())
        command += [harness.program("haloapp"), *harness.arguments(settings | QUICK)]
        return harness.run_command(command, folder, timeout=SLOWED)

    with ThreadPoolExecutor(len(jobs)) as pool:
        for result in pool.map(run, jobs):
            assert re.search(r"SUMMARY: 0 (errors|hazards)", result.stdout), result
            assert "verification passed" in result.stdout, result


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck"])
def test_compute_sanitizer_is_clean(tmp_path, tool):
    jobs = [(1, words) for words in FAMILIES]
    jobs += [(1, f"schedule=resident stencil={name} {WALLS}") for name in ("star7", "box27")]
    jobs += [(1, "transport=ipc stencil=box27 exchange=axes reserve_sms=8")]
    if tool == "memcheck":
        sharing = [name for name in harness.transports("cuda") if name not in harness.NEED_OWN_GPU]
        jobs += [(2, f"transport={name}") for name in sharing]
    assert_sanitizer_is_clean(tmp_path, tool, jobs)


def test_compute_sanitizer_is_clean_on_nvshmem(tmp_path):
    # The other tools have nothing to find: it adds no shared memory, and zeroes all it allocates.
    # This needs an idle GPU, because NVSHMEM is very slow to start under the tool.
    need_transport("nvshmem")
    words = "transport=nvshmem stencil=box27"
    assert_sanitizer_is_clean(tmp_path, "memcheck", [(1, words), (1, f"{words} exchange=axes")])


def device_bytes():
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return MIB * sum(map(int, subprocess.check_output(query).split()))


def peak_bytes(haloapp, **settings):
    """The most device and host memory seen while one rank runs on otherwise idle GPUs."""
    device = host = 0
    deadline = time.monotonic() + harness.TIMEOUT
    with haloapp.start(backend="cuda", output="none", **QUICK, **settings) as job:
        while job.process.poll() is None and time.monotonic() < deadline:
            device = max(device, device_bytes())
            for pid in job.rank_pids():
                with contextlib.suppress(OSError, TypeError):  # it has just ended
                    status = Path(f"/proc/{pid}/status").read_text()
                    host = max(host, 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1]))
        assert job.wait(timeout=1).json["verification"] == "passed"
    return device, host


@pytest.mark.parametrize(("transport", "graph"), [("ipc", True), ("ipc", False), ("mpi", False)])
def test_a_hundred_thousand_more_steps_take_no_more_memory(haloapp, transport, graph):
    if transport not in harness.transports("cuda"):
        pytest.skip("MPI is not CUDA-aware")
    route = {"grid": 128, "loopback": True, "transport": transport, "graph": graph}
    few, many = (peak_bytes(haloapp, steps=steps, **route) for steps in (20_000, 120_000))
    print(f"device grew by {many[0] - few[0]} bytes, host by {many[1] - few[1]}")
    assert many[0] <= few[0]
    assert many[1] - few[1] < 2 * MIB


def test_the_device_holds_two_copies_of_the_field_and_little_else(haloapp):
    route = {"loopback": True, "transport": "staged"}
    context = peak_bytes(haloapp, grid=8, steps=10_000, **route)[0]
    used = peak_bytes(haloapp, grid=512, steps=200, **route)[0] - context
    print(f"{used / (2 * 8 * 512**3):.3f} times two copies")
    assert 1 <= used / (2 * 8 * 512**3) < 1.1
