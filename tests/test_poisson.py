"""equation=poisson: the solution, and the ways in which a solve ends."""

import itertools
import math
import re

import h5py
import numpy as np
import pytest

import reference
from output_files import ALONE
from reference import RADIUS
from same import CG, PIPELINED, PROBLEM, QUICK, assert_near_reference, assert_same

SOLVERS = (CG, PIPELINED)
SOLVE = PROBLEM | {"steps": 5000}
WALLS = ("periodic", "dirichlet", "neumann")


def solve(haloapp, backend, problems):
    return haloapp.run_many(problems, backend=backend, **QUICK, **ALONE)


def sparse_operator(grid, stencil, boundary, shift):
    """A Kronecker product of three 1-D shifts for each of the stencil's points."""
    sparse = pytest.importorskip("scipy.sparse")

    def shifted(size, kind, step):
        cell = np.arange(size) + step
        beyond = (cell < 0) | (cell >= size)
        source = np.where(beyond & (kind != "periodic"), -1 - cell, cell) % size
        sign = np.where(beyond & (kind == "dirichlet"), -1.0, 1.0)
        return sparse.csr_matrix((sign, (np.arange(size), source)), (size, size))

    matrix = shift * sparse.identity(math.prod(grid))
    for offset, weight in reference.weights(stencil).items():
        x, y, z = map(shifted, grid, reference.triple(boundary), offset)
        matrix -= weight * sparse.kron(z, sparse.kron(y, x))
    return matrix.tocsc()


def test_solutions_and_iteration_counts_agree_with_scipy(haloapp, backend):
    linalg = pytest.importorskip("scipy.sparse.linalg")
    problems = [
        SOLVE
        | solver
        | {"stencil": stencil, "grid": (11, 8, 7), "shift": (0, 0.05)[n % 3 > 0]}
        | {"boundary": tuple(WALLS[(n + axis) % 3] for axis in range(3))}
        | {"precision": "single" if n in (2, 7) else "double"}
        for n, (stencil, solver) in enumerate(itertools.product(RADIUS, SOLVERS))
    ]
    for problem, result in zip(problems, solve(haloapp, backend, problems), strict=True):
        assert_near_reference(haloapp, problem, result)
        assert (result.json["converged"], result.json["stopped_by"]) == (True, None), result
        tolerance = {"double": 1e-10, "single": 1e-5}[problem["precision"]]
        assert result.json["config"]["tolerance"] == tolerance

        matrix = sparse_operator(*(problem[k] for k in ("grid", "stencil", "boundary", "shift")))
        f = reference.random_field(problem["grid"]).ravel()
        iterates = []
        linalg.cg(matrix, f, rtol=0, atol=tolerance * np.linalg.norm(f), callback=iterates.append)
        # Near its precision's limit, the pipelined method has to start again from u.
        near_limit = (problem["precision"], problem["solver"]) == ("single", "pipelined")
        slack = len(iterates) if near_limit else 2
        assert abs(result.json["step"] - len(iterates)) <= slack, result
        exact = linalg.spsolve(matrix, f)
        error = np.linalg.norm(result.fields().ravel() - exact) / np.linalg.norm(exact)
        assert error < 20 * tolerance, result


def test_transports_and_schedules_give_the_same_bits_and_iterations(haloapp, target):
    ways = [{"exchange": "axes"}, {"schedule": "serial"}, {"launch_first": "bulk"}]
    routes = target.routes(1)
    cases = [
        route | solver | ways[n % 3]
        for n, (solver, route) in enumerate(itertools.product(SOLVERS, routes))
    ]
    problem = SOLVE | {"stencil": "box27", "shift": 0.5, "loopback": True}
    problem["boundary"] = ("periodic", "periodic", "dirichlet")
    results = assert_same(haloapp, cases, **problem, **target.options())
    assert all(result.json["converged"] for result in results)


def test_a_sweep_that_is_repeated_adds_its_dot_product_once(haloapp, backend):
    cases = [{"work": 3}, {"fault": "slow_rank=2"}]
    assert_same(haloapp, cases, **SOLVE | CG | {"shift": 0.5}, backend=backend)


def test_a_solve_that_runs_out_of_steps_is_the_textbook_iterate(haloapp, backend):
    problems = [PROBLEM | solver | {"initial": None} for solver in SOLVERS]
    for problem, result in zip(problems, solve(haloapp, backend, problems), strict=True):
        assert (result.json["step"], result.json["converged"]) == (5, False)
        assert_near_reference(haloapp, problem | {"initial": "random"}, result)


def right_hand_side(folder, value):
    with h5py.File(folder / f"{value}.h5", "w") as file:
        file["f"] = np.full(PROBLEM["grid"][::-1], float(value))
    return f"{folder}/{value}.h5:/f"


@pytest.mark.parametrize("solver", SOLVERS, ids=["cg", "pipelined"])
def test_easy_and_impossible_solves_end_cleanly(haloapp, backend, solver):
    cases = [
        {"initial": right_hand_side(haloapp.folder, 0)},
        {"initial": right_hand_side(haloapp.folder, 3), "shift": 0.5},
        {"initial": "modes", "shift": 1},
        {"tolerance": 1e-30, "precision": "single", "shift": 0.1, "status": 3},
    ]
    zero, constant, modes, beyond = solve(haloapp, backend, [SOLVE | solver | c for c in cases])
    assert [zero.json[key] for key in ("step", "residual", "converged")] == [0, 0, True]
    assert not zero.fields().any()
    # As many iterations as the right-hand side has eigenvectors.
    assert (constant.json["step"], constant.json["converged"]) == (1, True)
    assert np.allclose(constant.fields(), 6, rtol=1e-14, atol=0)
    assert (modes.json["step"], modes.json["converged"]) == (3, True)
    assert (beyond.json["converged"], beyond.json["verification"]) == (False, "failed")
    assert beyond.json["step"] < SOLVE["steps"] and beyond.json["residual"] < 1e-6


def test_a_solve_runs_to_its_tolerance_unless_steps_is_given(haloapp):
    problem = CG | {
        "grid": (600, 2, 2),
        "shift": 0,
        "boundary": ("dirichlet", "neumann", "neumann"),
    }
    unlimited, limited = solve(haloapp, "cpu", [problem, problem | {"steps": 100}])
    assert unlimited.json["converged"] and unlimited.json["step"] > 500
    assert (limited.json["converged"], limited.json["step"]) == (False, 100)
    with unlimited.open() as file:
        assert file["timings/step"].shape == (1, unlimited.json["step"])
    plan = haloapp("--check", snapshot_every=5, **problem, **ALONE).json
    assert plan["snapshots"] is None


def test_a_solve_of_more_iterations_than_samples_times_them_all(haloapp):
    walls = ("dirichlet", "neumann", "neumann")
    problem = CG | {"grid": (10_500, 1, 1), "shift": 0, "boundary": walls, "tolerance": 1e-6}
    (result,) = solve(haloapp, "cpu", [problem])
    with result.open() as file:
        samples = file["timings/step"]
        assert samples.attrs["steps_per_sample"] == 2
        assert samples.shape == (1, math.ceil(result.json["step"] / 2))
        assert samples[0].mean() == pytest.approx(result.json["seconds_per_step"], rel=0.1)


def true_residual(result, f):
    """In the widest reals that NumPy has."""
    config, u = result.json["config"], result.fields().astype(np.longdouble)
    product = config["shift"] * u - reference.laplacian(u, config["stencil"], config["boundary"])
    return float(np.linalg.norm(f - product) / np.linalg.norm(f))


def test_the_pipelined_method_refreshes_before_it_drifts(haloapp, backend):
    problem = PIPELINED | {"precision": "single", "grid": 64, "boundary": "neumann", "steps": 5000}
    (result,) = solve(haloapp, backend, [problem])
    assert result.json["converged"] and result.json["step"] < 1000
    assert true_residual(result, reference.random_field(64)) < 1.1e-5


@pytest.mark.parametrize("solver", SOLVERS, ids=["cg", "pipelined"])
def test_a_solve_that_cannot_converge_is_status_3_and_writes_its_best(haloapp, backend, solver):
    ones = {"initial": right_hand_side(haloapp.folder, 1)}
    cases = [
        {"grid": 16, "shift": 1e-20, "steps": 1000},
        {"shift": 1e-9, "precision": "single", "stencil": "star25"},
        {"shift": 1e-300, "verify": False},
        ones | {"shift": 1e-15},
        ones | {"shift": 1e-20},
        ones | {"shift": 1e-44, "precision": "single"},
    ]
    problems = [SOLVE | solver | {"steps": None, "status": 3} | case for case in cases]
    for problem, result in zip(problems, solve(haloapp, backend, problems), strict=True):
        f = reference.random_field(problem["grid"])
        actual = true_residual(result, f if problem["initial"] == "random" else np.ones(f.shape))
        assert "above tolerance" in result.stderr and not result.json["converged"], result
        assert 0.9 * actual <= result.json["residual"] <= 1, result


@pytest.mark.parametrize("solver", SOLVERS, ids=["cg", "pipelined"])
def test_a_stop_saves_nothing_far_worse_than_it_had_and_restarts(haloapp, backend, solver):
    # The residual rises ten thousandfold while the solver finds the mean.
    problem = solver | QUICK | ALONE | {"backend": backend, "grid": 12, "shift": 1e-10}
    problem |= {"tolerance": 1e-4}
    whole = haloapp(snapshot_every=4, **problem)
    lowest, held = 1, []
    for path in sorted(haloapp.folder.glob("haloapp.0*.h5")):
        with h5py.File(path) as file:
            residual = file["summary"].attrs["residual"]
            held += [path] * int(file["state"].attrs["kept_answers"])
            u = file["fields/u0"][...][np.newaxis]
        actual = reference.residual(u, reference.random_field(12), "star7", "periodic", 1e-10)
        assert actual <= 1.1 * residual <= 25 * lowest, path
        lowest = min(lowest, residual)
    restarts = haloapp.run_many([{"restart": path} for path in (held[0], held[-1])], **problem)
    for result in restarts:
        assert (result.checksum, result.json["step"]) == (whole.checksum, whole.json["step"])


@pytest.mark.parametrize("solver", SOLVERS, ids=["cg", "pipelined"])
def test_without_a_shift_or_a_dirichlet_wall_the_mean_is_removed(haloapp, backend, solver):
    noise = reference.random_field(PROBLEM["grid"])[0]
    cases = [  # f, and its precision
        (noise + 3, "double"),
        (noise - 1e9, "double"),
        (noise + 1e4, "single"),
        (np.full(noise.shape, 0.1), "double"),
    ]
    walls = ("neumann", "periodic", "neumann")
    problems = []
    for number, (f, precision) in enumerate(cases):
        with h5py.File(haloapp.folder / f"f{number}.h5", "w") as file:
            file["f"] = f
        initial = f"{haloapp.folder}/f{number}.h5:/f"
        problems.append(SOLVE | solver | {"initial": initial, "precision": precision})
        problems[-1] |= {"shift": 0, "boundary": walls}
    results = solve(haloapp, backend, problems)
    for (given, precision), result in zip(cases, results, strict=True):
        f, u = given.astype(reference.DTYPE[precision]).astype(np.longdouble), result.fields()
        assert result.json["converged"] and result.json["answer_checked"], result
        assert result.json["rhs_mean"] == pytest.approx(float(f.mean()), rel=1e-9)
        assert abs(u.mean(dtype=np.float64)) <= np.finfo(u.dtype).eps * np.abs(u).max()
        if np.ptp(f):
            f -= f.flat[0]
            assert true_residual(result, f - f.mean()) < 1.1 * result.json["config"]["tolerance"]
        else:
            assert not u.any()

    # The same bits on other ranks, and through a restart.
    common = problems[0] | QUICK | {"backend": backend}
    assert not haloapp(ranks=3, **common | {"steps": 7}).json["converged"]
    assert haloapp(ranks=2, restart="auto", **common).checksum == results[0].checksum


def test_a_solves_eta_follows_its_residual_and_not_its_steps(haloapp):
    problem = CG | QUICK | {"backend": "cpu", "grid": 8, "shift": 1, "steps": 1_000_000}
    result = haloapp(ranks=None, loopback=True, link_latency_us=35_000, **problem)
    assert result.json["rhs_mean"] is None
    found = re.search(r"elapsed 0:00:(\d+), relative residual \S+, ETA 0:00:(\d+)", result.stderr)
    assert found, result
    seconds = result.json["step"] * result.json["seconds_per_step"]
    assert seconds / 2 < int(found[1]) + int(found[2]) < 2 * seconds


def test_a_solve_that_needs_no_iteration_replaces_the_earlier_output(haloapp):
    problem = SOLVE | CG | QUICK | {"backend": "cpu"}
    assert haloapp(**problem).fields().any()
    zero = haloapp(**problem | {"initial": right_hand_side(haloapp.folder, 0)})
    assert not zero.fields().any()


def test_a_point_source_leaves_zeros_at_a_wall_that_pass_the_ghost_check(haloapp, backend):
    source = right_hand_side(haloapp.folder, 0)
    with h5py.File(haloapp.folder / "0.h5", "r+") as file:
        file["f"][5, 6, 8] = 1
    problems = [PROBLEM | s | {"initial": source, "boundary": "dirichlet"} for s in SOLVERS]
    for problem, result in zip(problems, solve(haloapp, backend, problems), strict=True):
        assert_near_reference(haloapp, problem, result)


def test_a_right_hand_side_whose_squares_would_not_fit_is_refused(haloapp):
    cases = [{"initial": right_hand_side(haloapp.folder, value)} for value in (1e200, 1e-200)]
    for value in (1e-40, 1e-50):  # the second would become 0
        cases.append({"initial": right_hand_side(haloapp.folder, value), "precision": "single"})
    cases.append(cases[-1] | {"equation": "diffusion"})
    cases.append({"equation": "wave", "precision": "single", "speed": cases[2]["initial"]})
    for result in solve(haloapp, "cpu", [SOLVE | CG | case | {"status": 2} for case in cases]):
        (message,) = result.messages
        assert "use another unit" in message
