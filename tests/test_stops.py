"""Time limits and signals in every phase, silent ranks, and launchers that do not fit."""

import os
import signal
import time

import h5py
import pytest

import harness
from output_files import wait_for
from same import QUICK, Target

CPU = {"backend": "cpu", "grid": 16}
SLOW_LINK = CPU | {"loopback": True, "transport": "mpi", "link_latency_us": 300_000}
ENDLESS = CPU | {"steps": 10**9, "analyze": False, "transport": "mpi"}


def findings(result):
    return {finding["code"]: finding for finding in result.json["findings"]}


def wait_for_words(job, words):
    wait_for(lambda: words in job.result().stderr, job, pause=0.05)


def pid_of(job, rank):
    for pid in job.rank_pids():
        with open(f"/proc/{pid}/environ", "rb") as file:
            variables = file.read().split(b"\0")
        if {f"PMIX_RANK={rank}".encode(), f"PMI_RANK={rank}".encode()} & set(variables):
            return pid
    raise AssertionError(f"no process is rank {rank}")


def test_a_long_warm_up_is_cut_short_and_the_steps_are_made(haloapp):
    problem = CPU | {"steps": 5, "analyze": False, "ranks": 2}
    run = haloapp(warmup=10**9, time_limit=8, **problem)
    assert (run.json["step"], run.json["stopped_by"]) == (5, None)
    assert "the warm-up" in findings(run)["cut_short"]["text"]
    whole = haloapp(**problem)
    assert run.checksum == whole.checksum and "cut_short" not in findings(whole)


@pytest.mark.parametrize("transport", [pytest.param("mpi", marks=pytest.mark.slow), "auto"])
def test_every_job_on_a_slow_link_makes_steps(haloapp, transport):
    problem = SLOW_LINK | {"transport": transport, "steps": 1000, "restart": "auto"}
    first, second = (haloapp(time_limit=6, **problem) for _ in range(2))
    assert 0 < first.json["step"] == second.json["first_step"] < second.json["step"]
    assert "the analysis" in findings(second)["cut_short"]["text"]
    assert second.json["hidden"] is None and second.json["stopped_by"] == "time_limit"


def cut_trials(haloapp, fault, **settings):
    """Summaries of runs whose trials had timed neither rival, the first alone, and both."""
    cases = [Target("emulated").options(f"{fault} trial_parts={n}") for n in (1, 2, 7)]
    run = QUICK | {"loopback": True, "grid": 24, "steps": 3, "output": "none"}
    cases = [case | run | settings for case in cases]
    return [result.json for result in haloapp.run_many(cases)]


def test_a_trial_of_transports_that_is_cut_short_follows_its_times(haloapp):
    slow_at_first = "slow_link=20000 recovers_after=12"
    *untimed, timed = cut_trials(haloapp, slow_at_first, transport="auto")
    for summary in untimed:
        assert (summary["config"]["transport"], summary["trial_staged_seconds"]) == ("mpi", None)
    wins = timed["trial_staged_seconds"] < 0.9 * timed["trial_mpi_seconds"]
    assert timed["config"]["transport"] == ("staged" if wins else "mpi")


def test_a_trial_of_the_shell_that_is_cut_short_follows_its_times(haloapp):
    *untimed, timed = cut_trials(haloapp, "", transport="ipc", stencil="star19", shell="auto")
    for summary in untimed:
        assert (summary["one_piece"], summary["trial_one_piece_seconds"]) == (False, None)
    wins = timed["trial_one_piece_seconds"] < 0.98 * timed["trial_shell_seconds"]
    assert timed["one_piece"] == wins


def test_long_steps_are_not_queued_past_the_limit(haloapp):
    heavy = {"grid": 128, "work": 1000, "verify": False, "warmup": 0, "time_limit": 6}
    summary = haloapp(env={"OMP_NUM_THREADS": 1}, **ENDLESS | heavy).json
    assert summary["step"] == 1 or summary["step"] * summary["seconds_per_step"] < 6


def test_a_signal_ends_the_analysis(haloapp):
    with haloapp.start(ranks=None, warmup=0, **SLOW_LINK) as job:
        time.sleep(4)
        job.process.send_signal(signal.SIGUSR1)
        summary = job.wait().json
    assert (summary["stopped_by"], summary["step"]) == ("SIGUSR1", 0)
    assert summary["exchange_seconds"] is None


def test_a_job_that_can_make_no_step_says_why(haloapp):
    run = haloapp(time_limit=0.001, **CPU)
    assert (run.json["step"], run.json["stopped_by"]) == (0, "time_limit")
    assert "no step was made: of time_limit = 0.001 s, setting up took" in run.stderr


@pytest.mark.parametrize("fuse", [1, 3])
def test_a_signal_to_one_rank_stops_all_at_one_step(haloapp, fuse):
    problem = ENDLESS | {"ranks": 5, "grid": (8, 8, 40), "boundary": "neumann", "fuse": fuse}
    with haloapp.start(**problem | {"alpha": 1e-6}) as job:
        wait_for_words(job, "haloapp: step")
        os.kill(pid_of(job, 4), signal.SIGUSR1)
        stopped = job.wait().json
    assert (stopped["stopped_by"], stopped["verification"]) == ("SIGUSR1", "passed")
    unbroken = haloapp(**problem | {"alpha": 1e-6, "ranks": 1, "steps": stopped["step"]})
    assert unbroken.checksum == stopped["checksum"]


@pytest.mark.parametrize(
    ("silent", "phase", "settings"),
    [
        (0, "haloapp: step", {}),
        (3, "haloapp: step", {"transport": "staged"}),
        (2, "haloapp: warm-up step", {"warmup": 10**9}),
    ],
)
def test_a_stopped_rank_is_named_and_not_those_that_wait(haloapp, silent, phase, settings):
    problem = ENDLESS | {"ranks": 5, "process_grid": (1, 1, 5), "peer_timeout": 3} | settings
    with haloapp.start(env=harness.QUICK_EXIT, **problem) as job:
        wait_for_words(job, phase)
        os.kill(pid_of(job, silent), signal.SIGSTOP)
        lines = job.wait(status=1).stderr.splitlines()
    (verdict,) = [line for line in lines if "peer_timeout" in line]
    assert f"from rank {silent}, on " in verdict and verdict.count("rank") == 1


@pytest.mark.slow
def test_a_stopped_rank_ends_the_job_with_default_keys_and_never_with_0(haloapp):
    problem = ENDLESS | {"ranks": 2, "env": harness.QUICK_EXIT, "output": "none"}
    with haloapp.start(**problem) as usual, haloapp.start(peer_timeout=0, **problem) as patient:
        for job in (patient, usual):
            wait_for_words(job, "haloapp: step")
            os.kill(pid_of(job, 1), signal.SIGSTOP)
        assert "within peer_timeout = 120 s" in usual.wait(status=1, timeout=200).stderr
        for number in (signal.SIGCONT, signal.SIGUSR1):
            os.kill(pid_of(patient, 1), number)
        assert patient.wait().json["verification"] == "passed"


def test_a_stall_is_reported_with_its_rank(haloapp):
    with haloapp.start(ranks=3, **ENDLESS) as job:
        wait_for_words(job, "haloapp: step")
        pid = pid_of(job, 1)
        os.kill(pid, signal.SIGSTOP)
        time.sleep(3)
        os.kill(pid, signal.SIGCONT)
        os.kill(pid, signal.SIGUSR1)
        run = job.wait()
    assert findings(run)["stall"]["ranks"] == [1]
    assert run.json["step_p50_seconds"] <= run.json["step_p99_seconds"]
    assert run.json["step_p99_seconds"] <= run.json["step_max_seconds"]
    assert run.json["step_max_seconds"] > 2.5


def test_snapshots_that_cut_fused_steps_short_are_explained(haloapp):
    problem = CPU | {"steps": 8, "fuse": 4, "analyze": False}
    cut = findings(haloapp(snapshot_every=1, **problem))["fuse_cut_short"]
    assert "8 exchanges where fuse=4 needs 2" in cut["text"]
    assert "fuse_cut_short" not in findings(haloapp(snapshot_every=4, **problem))
    slow = haloapp(snapshot_every=1, **SLOW_LINK | {"link_latency_us": 5000}, steps=8, fuse=4)
    assert "noisy_timings" not in findings(slow) and slow.json["hidden"] is None


def test_a_file_that_never_answers_ends_the_job(haloapp):
    os.mkfifo(haloapp.folder / "hangs")
    with h5py.File(haloapp.folder / "a.h5", "w") as file:
        file["t"] = h5py.ExternalLink("hangs", "/t")
    run = haloapp(ranks=2, backend="cpu", initial="a.h5:/t", peer_timeout=1, status=1)
    assert "reading or writing a file has outlasted peer_timeout" in run.stderr


@pytest.mark.parametrize("size", ["PMI_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_a_launcher_that_mpi_does_not_know_is_refused(haloapp, size):
    if "Open MPI" not in haloapp("--version", ranks=None, json=False).stdout:
        pytest.skip("this MPI may read these variables itself")
    run = haloapp(ranks=None, env={size: 3}, status=2, **harness.TINY)
    assert f"started 3 processes ({size})" in run.stderr
    assert not list(haloapp.folder.glob("*.h5"))


def test_a_plain_run_inside_an_allocation_is_legal(haloapp):
    assert haloapp(ranks=None, env={"SLURM_NTASKS": 3}, **harness.TINY).json["ranks"] == 1


def test_the_report_gives_the_time_of_the_output(haloapp):
    summary = haloapp(steps=2, analyze=False, **CPU).json
    assert summary["output_gbs"] == pytest.approx(16**3 * 8 / summary["output_seconds"] / 1e9)
    assert haloapp(steps=2, analyze=False, output="none", **CPU).json["output_seconds"] is None


def test_an_output_that_is_kept_has_no_time(haloapp):
    problem = CPU | {"steps": 2, "analyze": False, "restart": "auto"}
    haloapp(**problem)
    assert haloapp(**problem).json["output_gbs"] is None


def test_steps_of_a_tenth_of_the_limit_are_still_made(haloapp):
    run = haloapp(time_limit=10, **SLOW_LINK | {"transport": "auto", "link_latency_us": 10**6})
    assert run.json["step"] > 0 and run.json["verification"] == "passed"
