"""The overlap figures, the trace and the findings, end to end.

Nothing here asserts a speed. Findings are provoked by causes far larger than a busy machine's
noise; tests/unit/test_findings.c covers the thresholds.
"""

import re
import shutil
import time

import numpy as np
import pytest

import harness
from same import Target, on_gpus

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
QUICK = {"steps": 4, "warmup": 1, "write_fields": False, "env": ONE_THREAD}
CPU = QUICK | {"backend": "cpu", "transport": "mpi"}
PHASES = ["boundary", "copy_out", "message_wait", "copy_in", "unpack", "bulk"]
REDUCING_PHASES = ["vectors", "reduction"]
PASS_KEYS = ["compute_seconds", "exchange_seconds", "serial_seconds"]


def findings(result):
    return {finding["code"]: finding for finding in result.json["findings"]}


def table(result, name):
    with result.open() as file:
        return file[f"timings/{name}"][...]


def spans(trace, rank, step, phase):
    return trace[(trace["rank"] == rank) & (trace["step"] == step) & (trace["phase"] == phase)]


def test_figures_follow_their_definitions(haloapp, backend):
    summary = haloapp(ranks=2, backend=backend, grid=32, variables=2, **QUICK).json
    step, compute, exchange = (summary[key] for key in ["seconds_per_step", *PASS_KEYS[:2]])
    assert min(step, compute, exchange, summary["serial_seconds"]) > 0
    assert summary["gcells_per_s"] == pytest.approx(2 * 32**3 / step / 1e9)
    assert summary["exposed_seconds"] == pytest.approx(step - compute)
    hidden = pytest.approx((compute + exchange - step) / min(compute, exchange))
    assert summary["hidden"] == (None if summary["hidden_uncertainty"] > 1 else hidden)
    assert summary["hidden_uncertainty"] > 0
    assert summary["copy_bandwidth_gbs"] > 0
    assert summary["emulated"] is False


def test_what_was_not_measured_is_null(haloapp):
    cases = [{"ranks": 1}, {"schedule": "serial"}, {"analyze": False}, {"steps": 0}]
    runs = haloapp.run_many(cases, ranks=2, grid=16, **CPU)
    alone, serial, plain, untimed = (run.json for run in runs)
    assert [run.json["hidden"] for run in runs] == [None] * 4
    assert all(run.json["copy_bandwidth_gbs"] > 0 for run in runs)
    assert alone["phases"]["message_wait"] is None
    assert serial["exposed_seconds"] is not None
    assert [plain[key] for key in [*PASS_KEYS, "exposed_seconds"]] == [None] * 4
    assert plain["phases"] == dict.fromkeys(PHASES + REDUCING_PHASES)
    assert untimed["seconds_per_step"] is None
    assert untimed["compute_seconds"] > 0


def test_analysis_leaves_the_result_alone(haloapp, backend):
    common = QUICK | {"backend": backend, "grid": (17, 13, 11), "initial": "random", "ranks": 2}
    runs = haloapp.run_many([{"analyze": False}, {}, {"fuse": 3}], **common)
    assert len({run.checksum for run in runs}) == 1


def check_trace(trace, ranks, latency):
    """Cause comes before effect, within a rank and across ranks."""
    slack = 1e-3  # for setting the clocks
    assert sorted(set(trace["rank"])) == list(range(ranks))
    assert trace["begin"].min() == pytest.approx(0, abs=1e-9)
    assert np.all(trace["end"] >= trace["begin"])
    for step in set(trace["step"]):
        for rank in range(ranks):
            pack, out, wait, into, unpack, bulk = (
                spans(trace, rank, step, phase.encode()) for phase in PHASES
            )
            assert (len(out), len(wait), len(into), len(bulk)) == (2, 1, 2, 1)
            assert pack["end"].min() <= out["begin"].min() + slack
            assert wait["end"][0] <= into["begin"].max() + slack
            assert into["end"].max() <= unpack["end"].max() + slack
            sent = spans(trace, (rank + 1) % ranks, step, b"copy_out")["end"].min()
            assert wait["end"][0] >= sent + latency - slack


def test_tables_and_trace(haloapp, backend):
    latency = 0.01
    result = haloapp(
        ranks=2,
        backend=backend,
        grid=(24, 16, 32),
        process_grid=(1, 1, 2),
        transport="staged",
        link_latency_us=latency * 1e6,
        **QUICK,
    )
    assert result.json["emulated"] is True
    assert result.json["exchange_seconds"] >= latency

    trace = table(result, "trace")
    check_trace(trace, 2, latency)
    kernels = np.isin(trace["phase"], [b"boundary", b"unpack", b"bulk"])
    assert np.array_equal(np.isfinite(trace["alone"]), kernels)

    links = table(result, "links")
    assert sorted(links[["source", "destination", "direction"]].tolist()) == [
        (0, 1, 4),
        (0, 1, 22),
        (1, 0, 4),
        (1, 0, 22),
    ]
    assert set(links["bytes"]) == {24 * 16 * 8}
    assert set(links["path"]) == {b"staged"}
    assert links["seconds"].max() >= latency / 2  # a rank may leave the barrier late

    assert table(result, "ranks")["compute_seconds"].max() <= result.json["compute_seconds"]
    for name in PHASES:
        spread = result.json["phases"][name]
        samples = np.sort(table(result, f"phases/{name}"))
        medians = samples[:, (samples.shape[1] - 1) // 2]
        assert spread["slowest_rank"] == medians.argmax() or medians[0] == medians[1]
        expected = [medians.min(), medians.mean(), medians.max()]
        assert [spread[key] for key in ("min", "mean", "max")] == pytest.approx(expected)


def test_a_rank_with_another_clock_is_put_on_rank_0s(haloapp):
    shifted = ["unshare", "--time", "--monotonic", "1000", "--fork"]
    if not shutil.which("unshare") or (
        harness.run_command([*shifted, "true"], haloapp.folder, status=None).status
    ):
        pytest.skip("no time namespaces")
    settings = ["backend=cpu", "grid=16", "process_grid=1,1,2", "transport=staged", "steps=2"]
    rank = [harness.program("haloapp"), *settings]
    command = [*harness.MPIRUN, "-np", 1, *rank, ":", "-np", 1, *shifted, *rank]
    trace = table(harness.run_command(command, haloapp.folder, env=ONE_THREAD), "trace")
    assert set(trace["rank"]) == {0, 1}
    assert trace["end"].max() < 100


def test_fused_figures_are_per_step(haloapp):
    latency = 0.02
    result = haloapp(grid=16, fuse=4, loopback=True, link_latency_us=latency * 1e6, **CPU)
    waits = spans(table(result, "trace"), 0, 0, b"message_wait")
    wait = waits["end"][0] - waits["begin"][0]
    assert wait >= latency
    assert table(result, "phases/message_wait")[0, 0] == pytest.approx(wait / 4)


def test_the_boundary_queues_only_without_priority(haloapp, backend):
    size = {"cpu": {"grid": 64, "work": 20}, "cuda": {"grid": 512}}[backend]
    common = QUICK | size | {"backend": backend, "transport": "staged", "loopback": True}
    equal, high = (
        findings(haloapp(priority=priority, launch_first="bulk", **common))
        for priority in ("equal", "high")
    )
    assert equal["boundary_queued"]["ranks"] == [0]
    assert "priority=high" in equal["boundary_queued"]["text"]
    assert "boundary_queued" not in high
    assert "messages_late" not in equal


def test_a_pack_that_waits_to_land_is_queued_only_without_priority(haloapp):
    common = QUICK | {"ranks": 2, "grid": 32, "work": 40, "transport": "ipc", "verify": False}
    emulated = Target("emulated").options
    equal = haloapp(priority="equal", launch_first="bulk", **common, **emulated())
    assert "boundary_queued" in findings(equal)
    beside_slow = haloapp(**common, **emulated("slow_rank=6 rank=1"))
    assert not {"boundary_queued", "messages_late"} & set(findings(beside_slow))
    # It did wait for the slow rank. In any one step, it may itself have been late for a core.
    trace = table(beside_slow, "trace")
    waits = [spans(trace, 0, step, b"message_wait")[0] for step in set(trace["step"])]
    longest = max(free["end"] - free["begin"] for free in waits)
    assert longest > table(beside_slow, "ranks")["compute_seconds"][0]


@on_gpus()
def test_a_step_may_have_no_unpack_or_no_exchange_at_all(haloapp, target):
    cases = [{"loopback": True, "transport": "ipc"}, {}, {"json": False}]
    landed, alone, report = haloapp.run_many(cases, grid=16, **QUICK, **target.options())
    for result, had in ((landed, {"boundary", "message_wait", "bulk"}), (alone, {"bulk"})):
        assert list(result.json["phases"]) == PHASES + REDUCING_PHASES
        assert {name for name, spread in result.json["phases"].items() if spread} == had
        assert not table(result, "phases/unpack").any()
        assert min(result.json[key] for key in PASS_KEYS) > 0
        assert (result.json["hidden_uncertainty"] is None) == (result is alone)
    assert "exchange alone" in report.stdout
    assert not re.search(r"\b(nan|inf|unpack)\b", report.stdout)


def test_findings_about_the_size_of_the_parts(haloapp):
    heavy = {"grid": 48, "work": 50}
    cases = [
        {"grid": (16, 7, 16), "stencil": "star13", "loopback": True, "link_latency_us": 30000},
        {"grid": 1},
        heavy | {"loopback": True, "schedule": "serial", "link_latency_us": 5000},
        heavy | {"loopback": True, "link_latency_us": 2000},
        heavy | {"loopback": True},
    ]
    slow_link, tiny, serial, overlapped, fast = map(findings, haloapp.run_many(cases, **CPU))
    assert "fuse=3" in slow_link["exchange_bound"]["text"]  # all that 7 cells allow
    assert {"launch_bound", "nothing_to_overlap"} <= set(tiny)
    assert "serial_schedule" in serial
    assert not {"launch_bound", "nothing_to_overlap", "serial_schedule"} & set(overlapped)
    assert "exchange_bound" not in fast


def test_axes_is_not_offered_where_it_would_pay_the_latency_three_times(haloapp):
    result = haloapp(grid=32, stencil="box27", loopback=True, link_latency_us=2000, **CPU)
    assert result.json["mpi_sends"] > 6
    assert "axes" not in str(result.json["findings"])


def test_a_slow_rank_is_named_and_not_its_neighbour(haloapp):
    result = haloapp(ranks=2, grid=64, fault="slow_rank=100 rank=1", **CPU)
    found = findings(result)
    with result.open() as file:
        host = file["machine/ranks"]["host"][1].decode()
    assert (found["slow_ranks"]["ranks"], found["slow_ranks"]["hosts"]) == ([1], [host])
    assert f"rank 1 on {host}" in found["slow_ranks"]["text"]
    assert not {"messages_late", "load_imbalance"} & set(found)
    assert result.json["phases"]["bulk"]["slowest_rank"] == 1


@pytest.mark.parametrize("fault", ["source=2", "rank=2"])
def test_slow_links_are_laid_to_the_rank_that_they_share(haloapp, fault):
    settings = CPU | {"grid": 16, "process_grid": (1, 1, 4), "steps": 1, "verify": False}
    result = haloapp(ranks=4, fault=f"slow_link=40000 {fault}", **settings)
    assert findings(result)["slow_links"]["ranks"] == [2]


def test_a_link_that_is_slow_everywhere_is_no_outlier(haloapp):
    settings = CPU | {"grid": 16, "process_grid": (1, 1, 2), "steps": 1, "verify": False}
    assert "slow_links" not in findings(haloapp(ranks=2, link_latency_us=30000, **settings))


def test_an_uneven_split_is_load_imbalance(haloapp):
    settings = CPU | {"grid": (128, 128, 3), "process_grid": (1, 1, 2), "work": 4}
    # A busy machine can hide a box that is twice as large, so that rank is slowed as well.
    result = haloapp(ranks=2, fault="slow_rank=8 rank=0", **settings)
    assert findings(result)["load_imbalance"]["ranks"] == [0]


def test_oversubscribed_cores_are_found_without_the_passes(haloapp):
    cases = [{"env": {"OMP_NUM_THREADS": threads}} for threads in (harness.CORES + 1, 1)]
    crowded, roomy = map(findings, haloapp.run_many(cases, grid=8, analyze=False, **CPU))
    assert crowded["cores_oversubscribed"]["ranks"] == [0]
    assert "cores_oversubscribed" not in roomy


@pytest.mark.gpu
def test_time_slicing_is_found_where_a_gpu_is_shared_without_mps(haloapp):
    result = haloapp(ranks=2, backend="cuda", grid=32, analyze=False, **QUICK)
    sliced = result.json["ranks_per_gpu"] > 1 and not result.json["mps"]
    assert ("gpu_time_sliced" in findings(result)) == sliced


@on_gpus()
def test_direct_links_have_a_latency_of_their_own(haloapp, target):
    cases = [
        route | target.options()
        for ranks in (1, 2)
        for route in target.routes(ranks)
        if route["transport"] in ("ipc", "nccl", "nvshmem") and not route["graph"]
    ]
    for result in haloapp.run_many(cases, grid=16, loopback=True, **QUICK):
        links = table(result, "links")
        assert len(links) == 6 * result.json["ranks"]
        assert np.all(
            (links["latency_seconds"] > 0) & (links["latency_seconds"] <= links["seconds"])
        )


@pytest.mark.gpu
def test_another_process_on_the_gpu_is_other_work(haloapp):
    if haloapp(backend="cuda", **harness.TINY).json["mps"]:
        pytest.skip("clients of one MPS server take no turns")
    common = {"backend": "cuda", "grid": 256, "output": "none"}
    with haloapp.start(steps=10**9, analyze=False, **common) as other:
        while "step" not in other.result().stderr:
            assert other.result().status is None, other.result()
            time.sleep(0.1)
        assert "GPU" in findings(haloapp(steps=4, **common))["other_work"]["text"]
