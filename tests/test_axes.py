"""exchange=axes: edges and corners ride with the faces, and the field stays the same."""

import pytest

import harness
from same import LONG_RUN, QUICK, assert_same, cpu_checksum, on_gpus

WALLS = ("dirichlet", "periodic", "neumann")
FLAT = {"process_grid": (2, 2, 1)}


def test_every_route_takes_three_rounds_to_itself(haloapp, target):
    steps = [{"stencil": "box27", "variables": 2}, {"fuse": 3, "precision": "single"}]
    cases = [route | step for route in target.routes(1) for step in steps]
    results = assert_same(
        haloapp, cases, exchange="axes", loopback=True, steps=53, alpha=0.01, **target.options()
    )
    assert {run.json["direct_messages"] + run.json["mpi_messages"] for run in results} == {6}


def test_walls_and_wrapping_axes_beside_axes_that_send(haloapp, target):
    cases = [
        (8, {"process_grid": 2, "stencil": "box27", "boundary": WALLS, "halo_depth": 2}),
        (4, {"process_grid": (2, 1, 2), "fuse": 4, "launch_first": "bulk"}),
        (4, FLAT | {"stencil": "star13", "fuse": 2, "boundary": WALLS, "schedule": "serial"}),
        (6, {"process_grid": (1, 3, 2), "stencil": "box27", "fuse": 2, "boundary": "dirichlet"}),
        (4, FLAT | {"stencil": "box27", "loopback": True, "analyze": True}),
    ]
    cases = [case | target.route(ranks, -n) for n, (ranks, case) in enumerate(cases, 1)]
    assert_same(haloapp, cases, exchange="axes", steps=9, **target.options())


@on_gpus()
def test_ipc_and_mpi_relay_each_others_cells(haloapp, target):
    cases = [
        FLAT | {"stencil": "box27", "loopback": True},
        {"process_grid": (1, 2, 2), "fuse": 2, "cuda_aware": False},
    ]
    common = {"ranks": 4, "transport": "ipc", "ipc_ranks": 2, "exchange": "axes"}
    for result in assert_same(haloapp, cases, **common, **target.options()):
        assert result.json["direct_messages"]
        assert result.json["mpi_messages"]


@pytest.mark.gpu
def test_ten_thousand_steps_in_three_rounds(haloapp, shared_gpus):
    problem = LONG_RUN | {"stencil": "box27", "boundary": WALLS}
    expected = cpu_checksum(haloapp, problem)
    common = {"ranks": 8, "process_grid": 2, "backend": "cuda", "exchange": "axes"}
    for transport in ("ipc", harness.transports("cuda")[0]):  # as a graph; through the host
        assert haloapp(transport=transport, **common, **problem).checksum == expected


def test_messages_too_large_for_one_pack(haloapp, backend):
    problem = {"grid": (70, 66, 68), "stencil": "box27", "variables": 8, "steps": 2}
    case = problem | {"halo_depth": 16, "loopback": True, "transport": "staged"}
    assert_same(haloapp, [case], exchange="axes", backend=backend)


@pytest.mark.parametrize(
    ("settings", "messages", "rounds"),
    [
        ({"stencil": "box27", "process_grid": 3}, 6, 3),
        ({"fuse": 2, "process_grid": (9, 1, 3)}, 4, 2),
        ({"stencil": "star25", "process_grid": 3}, 6, 1),
    ],
)
def test_check_counts_the_same_bytes_in_fewer_messages(haloapp, settings, messages, rounds):
    direct, axes = (
        haloapp("--check", "--ranks", 27, ranks=None, exchange=exchange, **settings).json
        for exchange in ("direct", "axes")
    )
    assert (axes["messages"], axes["rounds"], direct["rounds"]) == (messages, rounds, 1)
    assert axes["edge_bytes"] == axes["corner_bytes"] == 0
    for key in ("message_bytes", "memory_bytes", "host_memory_bytes"):
        assert axes[key] == direct[key]


def test_the_report_names_it_and_the_ghost_check_sees_a_wrong_halo(haloapp):
    settings = QUICK | {"grid": 6, "fuse": 2, "loopback": True, "backend": "cpu", "steps": 2}
    settings |= {"exchange": "axes", "transport": "mpi"}
    report = " ".join(haloapp(json=False, **settings).stdout.split())
    assert "6 messages through MPI in 3 sends" in report
    assert "exchange=axes, in 3 rounds" in report
    assert haloapp(fault="swap_halos=3", status=3, **settings).json["verification"] == "failed"
