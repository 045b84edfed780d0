"""What only transport=nvshmem has. The tests that go through every route cover the rest."""

import re
import shutil

import pytest

import harness
from same import LONG_RUN, Target, assert_same, cpu_checksum, need_transport, on_gpus

EMULATED = Target("emulated")
# No two boxes are alike, and the walls leave each rank other neighbours.
UNEVEN = {"grid": (37, 29, 21), "stencil": "box27", "boundary": ("periodic", "neumann", "periodic")}
CUBE = {"ranks": 8, "process_grid": (2, 2, 2), "transport": "nvshmem"}


def test_ranks_with_unequal_messages_allocate_alike(haloapp):
    (result,) = assert_same(haloapp, [CUBE | UNEVEN], steps=40, **EMULATED.options())
    assert result.json["mpi_messages"] == 0


def test_a_gpu_that_is_shared_without_mps_is_refused(haloapp):
    options = EMULATED.options("old_driver")  # which also puts every rank on one GPU
    result = haloapp(ranks=3, grid=12, transport="nvshmem", status=2, **options)
    assert result.stderr.count("under MPS with CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=33 or less") == 1
    assert not harness.lacks_transport(result)


def test_the_heap_counts_towards_the_memory_that_a_problem_needs(haloapp):
    # The field takes 3.3 of the emulated GPU's 4 GiB.
    problem = {"grid": 600, "loopback": True, "ranks": None} | EMULATED.options()
    cases = [{"transport": name, "words": ["--check"]} for name in ("ipc", "nvshmem")]
    cases.append({"transport": "nvshmem", "status": 2})
    ipc, nvshmem, refused = haloapp.run_many(cases, **problem)
    assert ipc.json["memory_bytes"] < 4 * 2**30 < nvshmem.json["memory_bytes"]
    assert "(with NVSHMEM's heap)" in refused.stderr


@on_gpus()
def test_the_library_refuses_a_full_gpu_before_nvshmem_can_end_the_process(haloapp, target):
    if target.name == "cuda":
        need_transport("nvshmem")
    result = haloapp(
        "full",
        binary="tests/library/gpu_limits",
        json=False,
        fault=target.options()["fault"],
        env={"NVSHMEM_IGNORE_CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 1},
    )
    # For each of 100,000 ranks: two steps of 512 MiB to start, and then one to allocate.
    assert re.findall(r"heap may take (\S+ TiB)", result.stdout) == ["97.7 TiB", "48.8 TiB"]


@pytest.mark.gpu
def test_tune_starts_and_ends_nvshmem_again_and_again(haloapp):
    need_transport("nvshmem")
    settings = {"grid": 16, "loopback": True, "transport": "nvshmem", "fuse": 1, "reserve_sms": 0}
    result = haloapp("--tune", backend="cuda", **settings)
    assert [c["outcome"] for c in result.json["candidates"]] == ["passed", "passed"]


@pytest.mark.gpu
def test_ten_thousand_steps_on_eight_ranks_under_mps_or_a_refusal(haloapp):
    need_transport("nvshmem")
    if not shutil.which("nvidia-cuda-mps-control"):
        pytest.skip("no MPS")
    problem = LONG_RUN | UNEVEN
    expected = cpu_checksum(haloapp, problem)

    def under_mps(percentage, graph, status):
        words = harness.arguments(problem | CUBE | {"ranks": None, "graph": graph})
        limit = ["env", f"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE={percentage}"]  # not for the daemon
        job = [*harness.MPIRUN, "-np", 8, harness.program("haloapp"), *words, "--json"]
        command = [harness.ROOT / "scripts/with-mps", *limit, *job]
        one_gpu = {"CUDA_VISIBLE_DEVICES": 0}
        return harness.run_command(command, haloapp.folder, env=one_gpu, status=status)

    assert "PERCENTAGE=12 or less" in under_mps(13, False, 2).stderr
    for graph in (False, True):
        assert under_mps(12, graph, 0).checksum == expected
