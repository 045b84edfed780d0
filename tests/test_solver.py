"""Every stencil, precision, boundary and option gives the reference's field, on each backend."""

import itertools

import h5py
import numpy as np
import pytest

from reference import DTYPE, RADIUS
from same import LONG_RUN, QUICK, assert_same, cpu_checksum, need_transport, on_gpus

KERNELS = list(itertools.product(RADIUS, DTYPE))
WALLS = list(itertools.permutations(("periodic", "dirichlet", "neumann")))


def test_every_kernel_across_its_tile_edges(haloapp, backend):
    # In 7 steps, fuse=4 also runs 3 steps at once, and fuse=2 a single step on its deep halo.
    grids = [(261, 51, 133), (519, 99, 19)] if backend == "cuda" else [(69, 19, 23), (37, 35, 17)]
    cases = [
        {
            "stencil": stencil,
            "precision": precision,
            "grid": grids[number % 4 in (1, 2)],
            "boundary": WALLS[number % len(WALLS)],
            "fuse": fuse,
            "loopback": (number + fuse // 2) % 2 == 0,
        }
        for number, (stencil, precision) in enumerate(KERNELS)
        for fuse in (1, 2, 4)
    ]
    # Rows with no padding, where a vector holds ghosts of two rows.
    cases += [
        {"grid": (60, 9, 7), "precision": "single", "fuse": 2},
        {"grid": (58, 9, 7), "fuse": 3},
    ]
    assert_same(haloapp, cases, backend=backend, steps=7, transport="staged")


def test_fused_steps_across_ranks(haloapp, target):
    cases = [
        (4, {"fuse": 4, "process_grid": (2, 2, 1), "grid": (41, 23, 19), "boundary": WALLS[0]}),
        (2, {"fuse": 3, "process_grid": (1, 1, 2), "stencil": "box27", "variables": 2}),
        (3, {"fuse": 2, "stencil": "star19", "grid": (19, 47, 13), "boundary": WALLS[3]}),
        (2, {"fuse": 3, "stencil": "star13", "grid": (53, 23, 25), "precision": "single"}),
        (2, {"fuse": 2, "halo_depth": 5, "schedule": "serial", "work": 2}),
        (2, {"fuse": 4, "process_grid": (2, 1, 1), "launch_first": "bulk"}),
    ]
    cases = [case | target.route(ranks, -n) for n, (ranks, case) in enumerate(cases, 1)]
    assert_same(haloapp, cases, steps=11, **target.options())


def test_fusing_keeps_signed_zeros_and_subnormals_at_walls(haloapp, backend, tmp_path):
    random = np.random.default_rng(1)
    cases = []
    for stencil, precision in (("star7", "double"), ("box27", "single"), ("star13", "single")):
        # Lone values spread too slowly to reach most zeros, and fade into subnormals and -0.
        tiny = np.finfo(DTYPE[precision]).smallest_subnormal
        u = random.choice([0.0, -0.0], (21, 19, 23)).astype(DTYPE[precision])
        u[:7] = -0.0
        u[random.random(u.shape) < 0.02] = -tiny
        u[-1, -1, -1], u[0, 0, 0] = 1, -1000 * tiny
        with h5py.File(tmp_path / "zeros.h5", "a") as file:
            file[stencil] = u
        problem = {"stencil": stencil, "precision": precision, "grid": u.shape[::-1]}
        problem["initial"] = f"{tmp_path}/zeros.h5:/{stencil}"
        cases += [problem | {"fuse": 4}, problem | {"fuse": 2, "ranks": 2}]
    for result in assert_same(haloapp, cases, backend=backend, boundary="dirichlet", steps=4):
        fields = result.fields()
        assert np.count_nonzero(fields == 0) > 1000
        assert np.any((fields != 0) & (np.abs(fields) < np.finfo(fields.dtype).tiny))


def test_schedules_and_options_leave_the_field_alone(haloapp, target):
    options = [
        {"schedule": "serial", "halo_depth": 3},
        {"priority": "equal", "launch_first": "bulk", "work": 3},
        {"priority": "inverted", "loopback": True, "warmup": 3},
        {"launch_first": "bulk", "analyze": True, "halo_depth": 2},
        {"schedule": "serial", "loopback": True, "analyze": True},
    ]
    cases = [case | target.route(2, -n) for n, case in enumerate(options, 1)]
    cases.append({"ranks": 4, "placement": "shuffle", "transport": "auto", "graph": "auto"})
    cases.append({"ranks": None, "loopback": True, "link_latency_us": 50})
    problem = {"variables": 3, "boundary": ("periodic", "neumann", "periodic"), "steps": 37}
    assert_same(haloapp, cases, alpha=0.01, **problem, **target.options())


def test_many_variables_in_the_deepest_halo(haloapp, backend):
    problem = {"variables": 64, "grid": (16, 33, 17), "stencil": "box27", "precision": "single"}
    case = {"ranks": 2, "halo_depth": 16, "boundary": WALLS[2], "steps": 2, "seed": 2**40 + 7}
    assert_same(haloapp, [problem | case], backend=backend)


def test_initial_states(haloapp, backend):
    cases = [
        {"initial": "modes", "boundary": WALLS[1], "stencil": "star25", "grid": (17, 13, 21)},
        {"initial": "modes", "boundary": WALLS[4], "stencil": "box27", "precision": "single"},
        {"initial": "gaussian", "boundary": "neumann"},
        {"initial": "random", "steps": 0, "seed": 5},
    ]
    results = assert_same(haloapp, cases, backend=backend, ranks=2, variables=2)
    for result in results:
        first, second = result.fields()
        assert np.abs(first - second).max() > 1e-3
    for modes in results[:2]:
        assert 0 < modes.json["closed_form_error"] <= modes.json["closed_form_tolerance"] < 1e-4
    bump = results[2].fields()[0]
    assert np.unravel_index(bump.argmax(), bump.shape) == (5, 6, 8)


def test_grid_per_rank_is_the_same_problem_as_its_global_grid(haloapp):
    weak = haloapp(ranks=4, grid_per_rank=(5, 6, 7), process_grid=(2, 1, 2), backend="cpu", **QUICK)
    assert weak.fields().shape == (1, 14, 6, 10)
    assert weak.checksum == haloapp(grid=(10, 6, 14), backend="cpu", **QUICK).checksum


def test_message_bytes_are_those_of_the_halo(haloapp):
    cases = [{}, {"stencil": "box27"}, {"halo_depth": 3, "variables": 2, "precision": "single"}]
    results = haloapp.run_many(cases, grid=(6, 5, 4), loopback=True, backend="cpu", **QUICK)
    faces = 2 * (6 * 5 + 5 * 4 + 6 * 4)
    expected = [8 * faces, 8 * (8 * 7 * 6 - 6 * 5 * 4), 4 * 2 * 3 * faces]
    assert [result.json["message_bytes"] for result in results] == expected


def test_halos_for_one_rank_travel_together(haloapp, target):
    cube = {"ranks": 8, "process_grid": 2, "grid": (7, 9, 11), "stencil": "box27", "variables": 2}
    wide = {"ranks": 2, "process_grid": (1, 1, 2), "grid": (40, 40, 6), "stencil": "star7"}
    route = {"transport": target.routes(2)[0]["transport"]} | target.options()
    small, large = (result.json for result in assert_same(haloapp, [cube, wide], **route))
    assert (small["mpi_messages"], small["mpi_sends"]) == (8 * 26, 8 * 7)
    on_gpu = target.name != "cpu" and route["transport"] == "mpi"
    assert (large["mpi_messages"], large["mpi_sends"]) == (4, 2 if on_gpu else 4)


def test_a_bundle_of_host_buffers_stays_within_the_eager_limit(haloapp):
    # Two faces of 2048 bytes would make 4096, and Open MPI's shared memory takes 4040 at once.
    cases = [{"grid": (16, rows, 8)} for rows in (14, 16)]
    common = {"backend": "cpu", "transport": "mpi", "boundary": ("neumann", "neumann", "periodic")}
    results = haloapp.run_many(cases, ranks=None, loopback=True, steps=1, **common, **QUICK)
    assert [result.json["mpi_sends"] for result in results] == [1, 2]


@pytest.mark.gpu
def test_ten_thousand_steps_with_bundled_messages(haloapp, shared_gpus):
    need_transport("mpi")
    problem = LONG_RUN | {"stencil": "box27"}
    result = haloapp(ranks=8, process_grid=2, backend="cuda", transport="mpi", **problem)
    assert (result.json["mpi_messages"], result.json["mpi_sends"]) == (8 * 26, 8 * 7)
    assert result.checksum == cpu_checksum(haloapp, problem)


@on_gpus()
def test_ipc_serves_remote_neighbours_through_mpi_in_the_same_step(haloapp, target):
    cases = [
        {"ranks": 4, "ipc_ranks": 2, "process_grid": (4, 1, 1), "stencil": "box27"},
        {"ranks": 3, "ipc_ranks": 2, "fuse": 2, "cuda_aware": False},
    ]
    if target.name == "emulated":
        cases.append({"ranks": 3} | target.options("no_peer_access rank=0"))
    results = assert_same(haloapp, cases, transport="ipc", steps=9, **target.options())
    counts = [(result.json["direct_messages"], result.json["mpi_messages"]) for result in results]
    assert counts == [(4, 4), (2, 4), (2, 4)][: len(cases)]
