"""A real GPU under several host names, so that MPI and NCCL run over TCP between real ranks."""

import functools
import sys
import tempfile

import pytest

import harness
from same import CG, LONG_RUN, QUICK, cpu_checksum, need_transport

pytestmark = pytest.mark.gpu
ON_HOSTS = harness.ROOT / "scripts/on-hosts"
CORNERS = LONG_RUN | {
    "steps": 60,
    "stencil": "box27",
    "boundary": ("periodic", "neumann", "periodic"),
}


def launch(folder, hosts, slots, command, **options):
    job = [ON_HOSTS, hosts, "gpu=on", f"slots={slots}", "--", "-np", hosts * slots, *command]
    return harness.run_command(job, folder, **options)


@functools.cache
def why_no_hosts():
    with tempfile.TemporaryDirectory() as folder:
        trial = launch(folder, 2, 1, ["hostname"], status=None)
    named = sorted(trial.stdout.split()) == ["node1", "node2"]
    return None if named else trial.stderr.strip()[-200:] or "it needs Open MPI 5"


@pytest.fixture
def on_hosts(tmp_path):
    if why_no_hosts():
        pytest.skip(f"no emulated hosts: {why_no_hosts()}")

    def run(hosts, *words, slots=1, status=0, fault=None, **settings):
        program = harness.program("haloapp-faulty" if fault else "haloapp")
        command = [program, *words, *harness.arguments(settings), "backend=cuda", "--json"]
        return launch(tmp_path, hosts, slots, command, status=status, env={"HALOAPP_FAULT": fault})

    return run


@pytest.mark.parametrize("transport", ["mpi", "staged", "nccl"])
def test_a_transport_gives_the_cpus_checksum(on_hosts, haloapp, transport):
    need_transport(transport)
    summary = on_hosts(3, transport=transport, **CORNERS).json
    assert (summary["hosts"], summary["checksum"]) == (3, cpu_checksum(haloapp, CORNERS))


def test_ipc_serves_its_host_and_mpi_the_others(on_hosts, haloapp):
    summary = on_hosts(2, slots=2, transport="ipc", **CORNERS).json
    assert summary["direct_messages"] and summary["mpi_messages"]
    assert summary["checksum"] == cpu_checksum(haloapp, CORNERS)


def test_nccl_reduces_on_the_gpu(on_hosts, haloapp):
    need_transport("nccl")
    problem = CG | QUICK | {"grid": 20, "shift": 0.1, "initial": "random", "output": "none"}
    summary = on_hosts(3, transport="nccl", **problem).json
    assert summary["reductions_on_device"] and summary["converged"]
    assert summary["checksum"] == cpu_checksum(haloapp, problem)


def test_a_stopped_rank_under_nccl_is_named(on_hosts):
    need_transport("nccl")
    settings = LONG_RUN | {"transport": "nccl", "peer_timeout": 4}
    result = on_hosts(3, fault="stall_at=50 rank=1", status=1, **settings)
    assert "no halo from rank 1, on node2," in result.stderr


@pytest.mark.usefixtures("on_hosts")
def test_the_library(tmp_path):
    pytest.importorskip("cupy")
    pytest.importorskip("mpi4py")
    need_transport("nccl")
    script = harness.ROOT / "tests/bindings/random_arrays.py"
    command = [sys.executable, "-m", "mpi4py", script, "device", "nccl,mpi,staged", 0, 3]
    path = f"{harness.ROOT / 'scripts'}:{harness.ROOT / 'tests'}"
    env = {"HALO_LIBRARY": harness.program("libhalo.so"), "PYTHONPATH": path}
    assert "passed 3" in launch(tmp_path, 2, 1, command, env=env).stdout


@pytest.mark.parametrize(("transport", "slots"), [("nccl", 1), ("ipc", 2)])
def test_links(on_hosts, transport, slots):
    need_transport(transport)
    summary = on_hosts(3, "--links", slots=slots, transport=transport, grid=96).json
    assert (summary["pairs_timed"], summary["slow_pairs"]) == (3 * slots, [])
