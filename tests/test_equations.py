"""What holds for every equation: one answer on any machine, and snapshots that restart it."""

import os
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest

import harness
from output_files import ALONE, on, snapshot, wait_for
from same import CG, PIPELINED, PROBLEM, QUICK, WAVE, assert_same
from test_xdmf import series

COMMON = PROBLEM | {"stencil": "star13", "boundary": ("neumann", "periodic", "dirichlet")}
SOLVE = {"steps": 1000, "shift": 0.5}
PROBLEMS = {
    "wave": COMMON | WAVE | {"steps": 20, "variables": 2},
    "cg": COMMON | CG | SOLVE,
    "pipelined": COMMON | PIPELINED | SOLVE,
}
ONE_CPU = QUICK | ALONE | {"backend": "cpu"}
FIGURES = ("checksum", "step", "residual", "converged", "verification")


def figures(result):
    return {key: result.json[key] for key in FIGURES}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """Each problem on 3 ranks, with a snapshot every 7 steps."""
    runner = harness.Runner(tmp_path_factory.mktemp("unbroken"))
    results = runner.run_many(PROBLEMS.values(), ranks=3, snapshot_every=7, **on("cpu"), **QUICK)
    return dict(zip(PROBLEMS, results, strict=True))


@pytest.mark.parametrize("name", PROBLEMS)
def test_ranks_threads_and_instruction_sets_change_no_bit(haloapp, backend, unbroken, name):
    cases = [{"ranks": 8, "process_grid": 2, **on(backend)}, ALONE | {"backend": backend}]
    if backend == "cpu":  # the other runs take the widest set that the processor has
        has_avx512 = "avx512vl" in Path("/proc/cpuinfo").read_text()
        cases[0]["env"] = {"HALOAPP_SIMD": "avx2" if has_avx512 else None}
        cases[1]["env"] = ALONE["env"] | {"HALOAPP_SIMD": "portable", "OMP_NUM_THREADS": 3}
    for result in assert_same(haloapp, cases, **PROBLEMS[name]):
        assert figures(result) == figures(unbroken[name]), result


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_restart_elsewhere_ends_bit_identical(haloapp, backend, unbroken, name):
    restart = unbroken[name].folder / snapshot(7)
    way = on(backend) | QUICK | {"ranks": 2, "fuse": 2 if name == "wave" else 1}
    result = haloapp(restart=restart, **PROBLEMS[name], **way)
    assert result.json["first_step"] == 7
    assert figures(result) == figures(unbroken[name])


def test_a_snapshot_holds_the_state_and_xdmf_shows_only_the_field(unbroken):
    states = {"wave": ["previous0", "previous1"], "cg": list("pr"), "pipelined": list("prswz")}
    for name, result in unbroken.items():
        with result.open(snapshot(7)) as file:
            assert sorted(file["state"]) == states[name]
        last = result.json["step"]
        files = {step: snapshot(step) for step in range(7, last, 7)} | {last: "haloapp.h5"}
        xdmf = result.folder / "haloapp.xmf"
        assert series(xdmf) == [(step, f"./{file}:/fields/u0") for step, file in files.items()]
        assert "/state" not in xdmf.read_text()


def test_a_solve_that_has_ended_goes_on_only_for_a_tolerance_that_it_can_reach(haloapp, unbroken):
    beyond = PROBLEMS["pipelined"] | {"tolerance": 1e-30, "status": 3}
    stalled = haloapp(**beyond, **ONE_CPU)
    assert stalled.json["step"] < beyond["steps"]
    converged = PROBLEMS["cg"] | {"restart": unbroken["cg"].folder / "haloapp.h5"}
    cases = [
        beyond | {"restart": stalled.folder / "haloapp.h5"},
        converged,
        converged | {"tolerance": 1e-13},
    ]
    still, done, tighter = haloapp.run_many(cases, **ONE_CPU)
    assert figures(still) == figures(stalled)
    assert figures(done) == figures(unbroken["cg"])
    assert tighter.json["step"] > done.json["step"] and tighter.json["residual"] <= 1e-13


def test_a_damaged_state_is_refused(haloapp, unbroken):
    def nudge(group, name):
        group[name][5, 5, 5] = np.nextafter(group[name][5, 5, 5], 9)

    damages = [
        ("wave", lambda state: nudge(state, "previous1")),
        ("pipelined", lambda state: nudge(state, "z")),
        ("cg", lambda state: state.attrs.modify("rr", 2 * state.attrs["rr"])),
        ("cg", lambda state: state.pop("p")),
    ]
    cases = []
    for number, (name, damage) in enumerate(damages):
        path = shutil.copy(unbroken[name].folder / snapshot(7), haloapp.folder / f"{number}.h5")
        with h5py.File(path, "r+") as file:
            damage(file["state"])
        cases.append(PROBLEMS[name] | {"restart": path})
    for result in haloapp.run_many(cases, status=2, **ONE_CPU):
        (message,) = result.messages
        assert "is damaged" in message


def test_another_equation_solver_or_speed_is_refused(haloapp, unbroken):
    with h5py.File(haloapp.folder / "speeds.h5", "w") as file:
        file["a"] = file["copy"] = np.ones(PROBLEM["grid"][::-1])
        file["b"] = file["a"][...]
        file["b"][1, 2, 3] = 0.5
    speed = {name: {"speed": f"{haloapp.folder}/speeds.h5:/{name}"} for name in ("a", "b", "copy")}
    first = haloapp(**PROBLEMS["wave"] | speed["a"], **ONE_CPU)
    own = PROBLEMS["wave"] | {"restart": first.folder / "haloapp.h5", "steps": 21}
    wave, cg = (
        PROBLEMS[name] | {"restart": unbroken[name].folder / snapshot(7)} for name in ("wave", "cg")
    )
    changes = {
        "equation=wave, this run has equation=diffusion": wave | dict.fromkeys(WAVE),
        "speed=layers, this run has speed=uniform": wave | {"speed": "uniform"},
        "solver=cg, this run has solver=pipelined": cg | PIPELINED,
        "shift=0.5, this run has shift=0.25": cg | {"shift": 0.25},
        "this run has speed_checksum=": own | speed["b"],
    }
    cases = [*changes.values(), own | speed["copy"] | {"status": 0}]
    *refused, renamed = haloapp.run_many(cases, status=2, **ONE_CPU)
    for words, result in zip(changes, refused, strict=True):
        (message,) = result.messages
        assert words in message
    assert renamed.json["first_step"] == 20


@pytest.mark.parametrize("solver", ["cg", "pipelined"])
def test_a_signal_stops_a_solve_that_then_restarts_to_the_same_bits(haloapp, solver):
    problem = PROBLEMS[solver] | QUICK | {"backend": "cpu", "shift": 0}
    slow = {"transport": "mpi", "link_latency_us": 10_000, "snapshot_every": 3}
    with haloapp.start(ranks=2, **problem, **slow) as job:
        wait_for((haloapp.folder / snapshot(3)).exists, job)
        os.kill(job.rank_pids()[-1], signal.SIGUSR1)
        stopped = job.wait().json
    assert (stopped["stopped_by"], stopped["converged"]) == ("SIGUSR1", False)
    cases = [{"restart": haloapp.folder / "haloapp.h5"}, {}]
    resumed, whole = haloapp.run_many(cases, **problem, **ALONE)
    assert resumed.json["first_step"] == stopped["step"]
    assert figures(resumed) == figures(whole)
