"""preconditioner=multigrid: the answer, its bits on any ranks, and the levels' figures."""

import re

import h5py
import numpy as np
import pytest

import reference
from halotools.plot import cli as haloplot
from output_files import ALONE
from same import CG, QUICK
from test_poisson import sparse_operator

MULTIGRID = CG | {"preconditioner": "multigrid", "shift": 0, "tolerance": 1e-8}
MIXED = ("dirichlet", "neumann", "periodic")


def test_few_iterations_at_any_size_reach_a_residual_that_scipy_confirms(haloapp, backend):
    cases = [
        {"grid": 32, "boundary": "dirichlet"},
        {"grid": 64, "boundary": "neumann"},
        {"grid": (48, 16, 32), "boundary": MIXED, "shift": 0.3},
        {"grid": (256, 8, 8), "boundary": "periodic"},  # a long coarsest level
        {"grid": (30, 26, 22), "boundary": MIXED},  # an odd one
        {"grid": (3, 5, 7), "boundary": "dirichlet"},  # it is the only one
        {"grid": (120, 8, 8), "boundary": "neumann", "precision": "single", "tolerance": 1e-4},
    ]
    problems = [MULTIGRID | case for case in cases]
    results = haloapp.run_many(problems, backend=backend, **QUICK, **ALONE)
    for problem, result in zip(problems, results, strict=True):
        assert result.json["converged"] and result.json["step"] <= 10, result
        grid, u = reference.triple(problem["grid"]), result.fields().astype(float).ravel()
        f = reference.random_field(grid, precision=problem.get("precision", "double")).ravel()
        f = f.astype(float) - (result.json["rhs_mean"] or 0)
        matrix = sparse_operator(grid, "star7", problem["boundary"], problem["shift"])
        assert np.linalg.norm(f - matrix @ u) <= 1.1 * problem["tolerance"] * np.linalg.norm(f)


def test_the_bits_are_the_same_on_any_ranks_and_through_a_restart(haloapp, target):
    problem = MULTIGRID | QUICK | {"grid": (64, 32, 32), "boundary": MIXED}
    routes = [route for route in target.routes(3) if not route["graph"]]
    ways = [
        {"ranks": 3},
        {"ranks": 7, "schedule": "serial"},
        {"ranks": 8, "process_grid": 2, "placement": "shuffle", "launch_first": "bulk"},
    ]
    cases = [routes[n % len(routes)] | way for n, way in enumerate(ways)]
    cases += [route | {"loopback": True} for route in target.routes(1) if not route["graph"]]
    cases.append({"ranks": 2, "steps": 3})
    *results, stopped = haloapp.run_many(cases, **problem, **target.options())
    plain = haloapp(**problem, backend="cpu", **ALONE)
    results.append(
        haloapp(
            restart=stopped.folder / "haloapp.h5", output="on.h5", **problem, **target.options()
        )
    )
    assert results[-1].json["first_step"] == 3
    assert {(r.checksum, r.json["step"]) for r in results} == {(plain.checksum, 8)}
    assert [level["whole"] for level in results[2].json["levels"]] == [False] * 2 + [True] * 3
    other = problem | {"preconditioner": "none", "restart": stopped.folder / "haloapp.h5"}
    assert "preconditioner=multigrid, this run has solver=cg" in haloapp(status=2, **other).stderr


def test_rounding_does_not_mislead_a_singular_solve_of_a_smooth_problem(haloapp, target):
    grid = (256, 8, 8)
    with h5py.File(haloapp.folder / "ramp.h5", "w") as file:
        file["f"] = np.broadcast_to(np.arange(grid[0], dtype=float), grid[::-1])
    problem = MULTIGRID | QUICK | {"grid": grid, "boundary": "neumann", "tolerance": 5e-12}
    problem |= {"initial": f"{haloapp.folder}/ramp.h5:/f"}
    plain = haloapp(backend="cpu", **problem, **ALONE)
    assert plain.json["converged"] and plain.json["step"] <= 12
    problem |= target.options() | target.route(2, -2)
    haloapp(**problem | {"steps": plain.json["step"] - 2})
    assert haloapp(restart="auto", **problem).checksum == plain.checksum


def test_a_converged_singular_solve_restarts_to_a_tighter_tolerance(haloapp):
    grid = (512, 16, 16)
    wave = np.cos(np.pi * (np.arange(grid[0]) + 0.5) / grid[0])
    with h5py.File(haloapp.folder / "wave.h5", "w") as file:
        file["f"] = np.broadcast_to(wave, grid[::-1])
    problem = MULTIGRID | QUICK | ALONE | {"grid": grid, "boundary": "neumann", "steps": 14}
    problem |= {"initial": "wave.h5:/f", "backend": "cpu"}
    first = haloapp(**problem | {"tolerance": 1e-10}).json
    second = haloapp(restart="haloapp.h5", output="none", **problem | {"tolerance": 2e-11}).json
    assert first["converged"] and second["converged"] and second["step"] > first["step"]


def test_a_singular_solve_that_stalls_writes_the_u_whose_mean_is_0(haloapp):
    smooth = {"grid": (256, 8, 8), "initial": "gaussian", "precision": "single"}
    problem = CG | QUICK | ALONE | smooth | {"shift": 0, "boundary": "neumann", "steps": 5000}
    u = haloapp(status=3, backend="cpu", **problem).fields()
    assert abs(u.mean(dtype=np.float64)) <= np.finfo(u.dtype).eps * np.abs(u).max()


def test_what_it_cannot_solve_is_refused_with_a_way_out(haloapp):
    cases = {
        r"grid: .* stops at 125,125,125; the nearest that works is grid=512,512,512": {"grid": 500},
        r"nearest that works is grid=256,256,8": {"grid": (256, 256, 1)},
        r"nearest that works is grid_per_rank=48,48,48": {"grid_per_rank": 50, "ranks": 2},
        r"grid_per_rank: .* use even numbers": {
            "grid_per_rank": (8, 8, 5),
            "process_grid": (1, 1, 2),
            "ranks": 2,
        },
        r"use fewer ranks": {"grid": (8, 8, 4), "process_grid": (1, 1, 3), "ranks": 3},
        r"gather a level of 3.\d+ GiB": {"words": ["--check", "--ranks", 761], "grid": 1536},
        r"stencil: box27 .* use star7": {"stencil": "box27"},
        r"solver: pipelined .* use cg": {"solver": "pipelined"},
        r"halo_depth: 2 .* use auto": {"halo_depth": 2},
        r"preconditioner: equation = wave": {"equation": "wave", "shift": None, "tolerance": None},
    }
    results = haloapp.run_many(
        [MULTIGRID | case for case in cases.values()], backend="cpu", status=2
    )
    for words, result in zip(cases, results, strict=True):
        (message,) = result.messages
        assert re.search(words, message), result


def test_the_memory_guard_counts_the_levels_and_offers_a_grid_that_halves(haloapp):
    problem = MULTIGRID | {"backend": "cpu"}
    run = haloapp(grid=64, ranks=2, steps=0, **problem, **QUICK).json
    plain = haloapp(grid=64, ranks=2, steps=0, **problem | {"preconditioner": "none"}, **QUICK).json
    assert run["memory_bytes"] - plain["memory_bytes"] > 8 * 64**3 / 2 * (1 + 3 / 8)
    (message,) = haloapp(grid=65536, status=2, **problem, **ALONE).messages
    offered = re.search(r"grid=(\S+) would fit", message)[1]
    assert haloapp("--check", grid=offered, **problem, **ALONE).json["largest_box"][0] >= 64
    (message,) = haloapp(grid_per_rank=8192, ranks=5, status=2, **problem).messages
    assert int(re.search(r"grid_per_rank=(\d+)\S* would fit", message)[1]) >= 64


def test_a_link_that_fails_on_a_coarse_level_alone_is_reported(haloapp):
    # A rank opens two mailboxes and four fields for the finest level.
    cases = [{"fault": f"emulate_gpu refuse_open={first} rank=1"} for first in (7, 100)]
    problem = MULTIGRID | QUICK | {"grid": 64, "ranks": 3, "transport": "ipc"}
    broken, healthy = haloapp.run_many(cases, **problem)
    assert broken.checksum == healthy.checksum and broken.json["mpi_messages"] == 0
    assert "ipc_link_failed" in {finding["code"] for finding in broken.json["findings"]}
    assert "ipc_link_failed" not in {finding["code"] for finding in healthy.json["findings"]}


def test_a_wrong_message_is_caught_unless_it_changes_nothing(haloapp):
    problem = MULTIGRID | QUICK | {"grid": (64, 32, 32), "boundary": MIXED, "ranks": 2}
    problem |= {"backend": "cpu", "transport": "mpi", "status": None}
    # An iteration has ten exchanges.
    faults = [{"fault": f"zero_at={n} rank=0"} for n in range(30, 40)]
    healthy, *results = haloapp.run_many([{}, *faults], **problem)
    assert all(r.status == 3 or r.checksum == healthy.checksum for r in results)
    assert sum(r.status == 3 for r in results) >= 7


@pytest.mark.parametrize(("latency", "bound"), [(8000, True), (0, False)])
def test_a_run_says_what_each_level_costs(haloapp, latency, bound):
    size = 32 if bound else 96
    settings = {"grid": (2 * size, size, size), "boundary": "dirichlet", "backend": "cpu"}
    settings |= (
        {"ranks": 2, "process_grid": (2, 1, 1), "link_latency_us": latency} if bound else ALONE
    )
    result = haloapp(**MULTIGRID, **settings, warmup=0, transport="mpi")
    levels = result.json["levels"]
    codes = {finding["code"] for finding in result.json["findings"]}
    # An iteration waits 15 latencies, 6 of them on coarse levels. Busy cores can dwarf those.
    if bound and result.json["seconds_per_step"] > 22 * latency / 1e6:
        assert "other_work" in codes
    else:
        assert ("coarse_levels_bound" in codes) == bound
    assert all(level["compute_seconds"] > 0 for level in levels)
    if bound:
        assert [level["box"][0] for level in levels] == [32, 16, 16, 8, 4]
        assert [level["messages"] for level in levels] == [4, 5, 0, 0, 0]
        assert (
            levels[1]["message_bytes"] == 5 * 8 * 16**2 and levels[2]["gathered_bytes"] > 8 * 1024
        )
        assert all(
            level["exchange_seconds"] >= n * latency / 1e6
            for level, n in zip(levels, (4, 5, 1), strict=False)
        )
    with result.open() as file:
        assert file["timings/levels"]["grid"].tolist() == [level["grid"] for level in levels]


def test_the_automatic_split_leaves_every_box_two_cells_thick(haloapp):
    result = haloapp(**MULTIGRID | {"grid": (4, 4, 8), "ranks": 6, "analyze": False})
    assert result.json["converged"]
    assert [level["level"] for level in result.json["levels"]] == [0, 1]


def test_a_timeline_is_refused_with_the_true_cause(haloapp, capsys):
    haloapp(grid=8, backend="cpu", **MULTIGRID, **QUICK, **ALONE)
    assert haloplot.main(["timeline", str(haloapp.folder / "haloapp.h5")]) == 2
    assert "multigrid records none" in capsys.readouterr().err


def test_a_weak_grid_is_split_so_that_it_halves(haloapp):
    summary = haloapp("--check", "--ranks", 9, grid_per_rank=(256, 256, 16), **MULTIGRID).json
    assert summary["config"]["process_grid"] == [1, 1, 9]
