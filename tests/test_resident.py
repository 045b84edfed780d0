"""schedule=resident: the same bits as the other schedules, or a refusal with its reason."""

import itertools
import os
import re
import signal

import pytest

import harness
from output_files import wait_for
from same import LONG_RUN, QUICK, assert_same, cpu_checksum

RESIDENT = {"schedule": "resident", "backend": "cuda"}
WALLS = ["periodic", "dirichlet", "neumann"]


def test_settings_that_one_kernel_cannot_honour_are_refused(haloapp):
    conflicts = {
        "backend": "cpu",
        "transport": "nccl",
        "graph": True,
        "fuse": 2,
        "halo_depth": 2,
        "exchange": "axes",
        "reserve_sms": 8,
        "shell": False,
        "work": 2,
        "priority": "equal",
        "launch_first": "bulk",
        "link_latency_us": 5,
    }
    cases = [{key: value} for key, value in conflicts.items()]
    results = haloapp.run_many(cases, ranks=None, schedule="resident", status=2)
    for key, result in zip(conflicts, results, strict=True):
        assert re.search(rf"{key}: \S+ does not go with schedule = resident", result.stderr), result


def test_a_machine_without_a_gpu_is_refused(haloapp):
    result = haloapp(grid=8, schedule="resident", env={"CUDA_VISIBLE_DEVICES": ""}, status=2)
    assert "resident needs a GPU" in result.stderr


@pytest.mark.gpu
def test_every_stencil_and_precision_on_one_rank(haloapp):
    stencils = ["star7", "box27", "star13", "star19", "star25"]
    cases = [
        {
            "stencil": stencil,
            "precision": precision,
            "boundary": tuple(WALLS[(number + axis) % 3] for axis in range(3)),
            "variables": 1 + number % 3,
            "loopback": number % 2 == 0,
            "steps": 259,
        }
        for number, (stencil, precision) in enumerate(
            itertools.product(stencils, ["double", "single"])
        )
    ]
    cases += [{"grid": 1}, {"grid": (3000, 2, 1), "stencil": "box27"}, {"grid": (99, 101, 97)}]
    results = assert_same(haloapp, [{"grid": (37, 29, 23)} | case for case in cases], **RESIDENT)
    assert not any(result.json["one_piece"] for result in results)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("stencil", "precision", "split"),
    [
        ("star7", "double", (2, 2, 2)),
        ("box27", "single", (2, 2, 2)),
        ("box27", "double", (3, 1, 2)),
    ],
)
def test_ten_thousand_steps_on_an_uneven_split(haloapp, shared_gpus, stencil, precision, split):
    problem = LONG_RUN | {"stencil": stencil, "precision": precision, "grid": (41, 27, 35)}
    for boundary in ("periodic", ("neumann", "periodic", "dirichlet")):
        problem["boundary"] = boundary
        ranks = split[0] * split[1] * split[2]
        resident = haloapp(ranks=ranks, process_grid=split, **problem, **RESIDENT)
        assert resident.json["verification"] == "passed"
        assert resident.checksum == cpu_checksum(haloapp, problem)


@pytest.mark.gpu
def test_the_analysis_snapshots_and_a_restart_leave_the_field_alone(haloapp):
    problem = {"grid": 40, "initial": "random", "alpha": 1e-3, "loopback": True}
    first = haloapp(steps=200, snapshot_every=70, **problem, **RESIDENT).json
    assert first["compute_seconds"] > 0 and first["exchange_seconds"] > 0
    assert (first["hidden"], first["config"]["transport"]) == (None, "ipc")
    second = haloapp(steps=333, restart="auto", **problem, **RESIDENT).json
    assert second["first_step"] == 200
    whole = haloapp(steps=333, backend="cpu", output="none", **problem, **QUICK)
    assert second["checksum"] == whole.checksum


@pytest.mark.gpu
def test_tune_tries_it_unless_a_schedule_is_set(haloapp):
    problem = {"grid": 24, "backend": "cuda", "fuse": 1, "words": ["--tune"]}
    free, held = haloapp.run_many([{}, {"schedule": "overlap"}], **problem)
    assert {c["schedule"] for c in free.json["candidates"] if c["outcome"] == "passed"} == {
        "overlap",
        "resident",
    }
    assert {c["schedule"] for c in held.json["candidates"]} == {"overlap"}


@pytest.mark.gpu
def test_the_findings_name_it_where_it_runs_and_nowhere_else(haloapp):
    small = {"backend": "cuda", "grid": 16, "loopback": True, "transport": "staged", "fuse": 2}
    small |= {"steps": 20, "output": "none"}
    cases = [{}, {"grid": 256}, {"ranks": 2, "fault": "old_driver"}]
    fits, too_large, shared = haloapp.run_many(cases, **small)
    advice = {"schedule": "resident", "transport": "auto", "fuse": 1}
    assert f"try {' '.join(harness.arguments(advice))}." in str(fits.json["findings"]), fits
    assert haloapp(**small | advice | QUICK).checksum == fits.checksum
    assert "resident" not in str(too_large.json["findings"])
    assert shared.json["ranks_per_gpu"] == 1 or "resident" not in str(shared.json["findings"])


@pytest.mark.gpu
def test_a_box_that_is_too_large_is_told_what_would_fit(haloapp):
    refusal = haloapp(grid=400, status=2, **RESIDENT).stderr
    edge = int(re.search(r"grid_per_rank=(\d+) would fit", refusal)[1])
    haloapp(grid_per_rank=edge + 1, status=2, **RESIDENT)
    assert haloapp(grid_per_rank=edge, **QUICK, **RESIDENT).json["verification"] == "passed"


@pytest.mark.gpu
def test_ranks_that_may_take_turns_are_refused(haloapp):
    result = haloapp(ranks=2, grid=16, fault="old_driver", status=None, **RESIDENT)
    if result.status == 0 and result.json["ranks_per_gpu"] == 1:
        pytest.skip("each rank has a GPU")
    assert result.status == 2 and "with-mps" in result.stderr, result


@pytest.mark.gpu
def test_a_neighbour_out_of_reach_is_refused(haloapp, shared_gpus):
    result = haloapp(ranks=2, grid=16, ipc_ranks=1, status=2, **RESIDENT)
    assert "within reach of ipc" in result.stderr


@pytest.mark.gpu
def test_blocks_that_never_meet_are_refused(haloapp, shared_gpus):
    result = haloapp(ranks=2, grid=16, fault="no_resident rank=1", status=2, **RESIDENT)
    assert "in a trial they did not" in result.stderr


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("sent", "status"),
    [(signal.SIGUSR1, 0), pytest.param(signal.SIGSTOP, 1, marks=pytest.mark.slow)],
)
def test_a_signal_stops_the_run_and_a_silent_rank_ends_it(haloapp, shared_gpus, sent, status):
    endless = {"grid": 32, "steps": 10**9, "peer_timeout": 2, "env": harness.QUICK_EXIT}
    with haloapp.start(ranks=2, **endless, **QUICK, **RESIDENT) as job:
        wait_for(lambda: "ETA" in job.result().stderr, job, pause=0.05)
        os.kill(job.rank_pids()[-1], sent)
        result = job.wait(status)
    assert "peer_timeout" in result.stderr if status else result.json["stopped_by"] == "SIGUSR1"
