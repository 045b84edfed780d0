"""Which backend, GPU, cores and instruction set each rank gets."""

import pytest

import harness

SMALL = {"grid": (70, 40, 36), "steps": 5, "initial": "random", "analyze": False, "output": "none"}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def cluster(haloapp):
    """Seats such as "a01" are explained in fake_machine.c."""

    def run(seats, backend="auto", env=None, **options):
        words = seats.split()
        env = {"OMP_NUM_THREADS": None} | (env or {})
        binary = "tests/machine_fake"
        return haloapp(
            backend, *words, ranks=len(words), binary=binary, json=False, env=env, **options
        )

    return run


def column(found, key):
    return [seat[key] for seat in found["seats"]]


def test_ranks_go_round_the_gpus_of_their_own_host(cluster):
    found = cluster("b01 a0123 b01 b01 a0123").json
    assert column(found, "host") == [0, 1, 0, 0, 1]
    assert column(found, "gpu") == ["b0", "a0", "b1", "b0", "a1"]
    assert column(found, "gpu_ranks") == [2, 1, 1, 2, 1]
    assert (found["backend"], found["hosts"], found["gpus"]) == ("cuda", 2, 4)
    assert (found["ranks_per_gpu"], found["time_sliced"]) == (2, True)


def test_one_visible_gpu_each_is_told_apart_by_uuid(cluster):
    found = cluster("a2 a0 a1").json
    assert (found["gpus"], found["ranks_per_gpu"], found["time_sliced"]) == (3, 1, False)


def test_a_gpu_shared_under_mps_is_not_time_sliced(cluster):
    found = cluster("a0 a0", env={"FAKE_MPS": 1}).json
    assert (found["gpus"], found["ranks_per_gpu"], found["time_sliced"]) == (1, 2, False)


@pytest.mark.parametrize(
    ("seats", "transport", "threads"),
    [("a0 b0", "nccl", 2), ("a0 a1", "nccl", 1), ("a0 b0", "ipc", 1)],
)
def test_nccl_counts_its_proxy_thread_across_hosts(cluster, seats, transport, threads):
    found = cluster(seats, env={"FAKE_TRANSPORT": transport}).json
    assert column(found, "threads") == [threads, threads]


def test_auto_says_why_it_took_the_cpu(cluster):
    found = cluster("a b").json
    assert (found["backend"], found["why_cpu"], found["gpus"]) == ("cpu", "no driver", 0)


def test_the_cpu_backend_leaves_cuda_alone(cluster):
    found = cluster("a0 b", backend="cpu").json
    assert (found["backend"], found["why_cpu"], found["cuda_calls"]) == ("cpu", "", 0)


@pytest.mark.parametrize("wanted", ["auto", "cuda"])
def test_a_mix_names_the_hosts(cluster, wanted):
    message = cluster("a0 b c0 b", backend=wanted, status=1).stderr
    assert "host-a, host-c have a GPU, but ranks on host-b have none (no driver)" in message


@pytest.mark.parametrize("wanted", ["auto", "cuda"])
def test_a_gpu_that_cannot_be_used_is_status_2(cluster, wanted):
    message = cluster("a0 b! c0", backend=wanted, status=2).stderr
    assert "ranks on host-b have a GPU but cannot use it (it is busy)" in message


def test_a_driver_that_is_too_old_does_not_mean_the_cpu(haloapp):
    if "not built in" in haloapp("--version", ranks=None, json=False).stdout:
        pytest.skip("built without CUDA")
    build = ["cc", "-shared", "-fPIC", harness.ROOT / "tests/old_driver.c", "-o", "libcuda.so.1"]
    harness.run_command([*build, "-Wl,-soname,libcuda.so.1"], haloapp.folder)
    old = {"ranks": None, "env": {"LD_PRELOAD": haloapp.folder / "libcuda.so.1"}} | SMALL
    (message,) = haloapp(status=2, **old).messages
    assert "cannot use it (CUDA driver version is insufficient" in message
    assert haloapp(backend="cpu", **old).json["verification"] == "passed"


def test_cuda_without_a_gpu_names_the_way_out(haloapp):
    result = haloapp(ranks=2, backend="cuda", env=NO_GPU, status=1, **SMALL)
    assert result.stderr.count("no rank has a GPU") == 1
    assert "backend=cpu" in result.stderr


def test_the_cpu_refuses_what_needs_a_gpu(haloapp):
    cases = [{"transport": "ipc"}, {"transport": "nccl"}, {"graph": "on"}]
    results = haloapp.run_many(cases, ranks=2, env=NO_GPU, status=2, **SMALL)
    for case, result in zip(cases, results, strict=True):
        assert f"{next(iter(case))}: " in result.stderr
        assert result.stderr.count("this run is on the CPU") == 1


def test_default_threads_fit_the_cores(cluster):
    for seats in ("a", "a a a"):
        found = cluster(seats).json
        ranks = len(found["seats"])
        assert ranks <= sum(column(found, "threads")) <= max(ranks, harness.CORES)
        assert ranks <= harness.CORES or all(column(found, "shares_cores"))


def test_binding_threads_does_not_hide_cores(cluster):
    assert cluster("a", env={"OMP_PROC_BIND": "true"}).json == cluster("a").json


def test_omp_num_threads_is_honoured(cluster):
    found = cluster("a", env={"OMP_NUM_THREADS": harness.CORES + 1}).json
    assert column(found, "threads") == [harness.CORES + 1]
    assert column(found, "shares_cores") == [True]


def test_threads_and_instruction_sets_give_the_same_field(haloapp):
    settings = [{"OMP_NUM_THREADS": threads} for threads in (1, 2, harness.CORES + 1)]
    settings += [{"HALOAPP_SIMD": simd} for simd in ("portable", "avx2", "avx512")]
    cases = [{"env": env, "fuse": fuse} for env in settings for fuse in (1, 3)]
    results = haloapp.run_many(cases, backend="cpu", status=None, **SMALL)
    ran = [result for result in results if "this processor has no avx" not in result.stderr]
    assert [result.status for result in ran] == [0] * len(ran)
    assert len({result.checksum for result in ran}) == 1


def test_an_unknown_instruction_set_is_bad_input(haloapp):
    result = haloapp(ranks=2, backend="cpu", env={"HALOAPP_SIMD": "sse9"}, status=2, **SMALL)
    assert result.stderr.count("is not portable, avx2 or avx512") == 1


def test_backend_cpu_in_a_file_never_loads_the_gpu_driver(haloapp):
    def looks_for_driver(backend, *words):
        (haloapp.folder / "a.cfg").write_text(f"backend = {backend}\n")
        env = {"LD_DEBUG": "libs", "OMPI_COMM_WORLD_LOCAL_RANK": 0}
        run = haloapp("a.cfg", *words, ranks=None, env=env, output="none", **harness.TINY)
        return "libcuda.so" in run.stderr

    if not looks_for_driver("auto") or looks_for_driver("auto", "backend=cpu"):
        pytest.skip("needs a build with CUDA, and an MPI that does not load the driver itself")
    assert not looks_for_driver("cpu")
