"""Planted faults: a wrong halo is status 3, and a broken job ends with a message."""

import socket

import pytest

import harness
from output_files import ALONE
from reference import DTYPE
from same import CG, PIPELINED, PROBLEM, QUICK, WAVE, Target, assert_same, on_gpus

LAST_STEP = 24  # later than any trial step
SMALL = {"grid": (16, 13, 11), "steps": LAST_STEP, "process_grid": (2, 1, 1), **QUICK}


@pytest.mark.parametrize("precision", DTYPE)
def test_wrong_halos_are_status_3_and_leave_no_file(haloapp, backend, precision):
    target = Target(backend)
    planted = [
        ("stale_from=2 rank=1", {}),
        (f"stale_at={LAST_STEP} rank=1", {}),
        ("swap_halos=1", {}),
        ("drop_corner rank=0", {"stencil": "box27", "loopback": True}),
    ]
    # On a GPU one rank shows as much, and starts sooner.
    alone = {"ranks": 1, "process_grid": 1, "loopback": True} if backend == "cuda" else {}
    cases = [
        target.route(1 if alone else 2, -number)
        | target.options(fault.split()[0] if alone else fault)
        | settings
        | alone
        for number, (fault, settings) in enumerate(planted, 1 + (precision == "single"))
    ]
    results = haloapp.run_many(cases, status=3, precision=precision, **SMALL)
    for result in results:
        assert result.json["verification"] == "failed", result
        assert "wrong ghosts" in result.stderr, result
        assert not list(result.folder.iterdir()), result
    assert [result.json["step"] for result in results] == [0, LAST_STEP, 0, 0]


@on_gpus()
def test_wrong_halos_are_status_3_where_messages_land(haloapp, target):
    planted = [
        (f"stale_at={LAST_STEP}", {"graph": False}, LAST_STEP),
        ("stale_at=32", {"graph": True, "steps": 32}, 32),  # the end of a second graph
        ("stale_from=2", {"graph": True}, 0),
        ("swap_halos=2", {"graph": True}, 0),
        ("drop_corner", {"graph": False, "stencil": "box27"}, 0),
    ]
    cases = [settings | target.options(fault) for fault, settings, _ in planted]
    alone = SMALL | {"process_grid": 1, "loopback": True, "transport": "ipc"}
    for result, (*_, step) in zip(haloapp.run_many(cases, status=3, **alone), planted, strict=True):
        assert "wrong ghosts" in result.stderr, result
        assert result.json["step"] == step, result


def test_the_closed_form_catches_one_stale_halo_in_mid_run(haloapp):
    result = haloapp(
        ranks=2, backend="cpu", fault="stale_at=21", status=3, transport="mpi", **SMALL
    )
    assert "closed form" in result.stderr


@pytest.mark.parametrize(
    ("equation", "check"),
    [(WAVE, "energy"), (CG, "true residual"), (PIPELINED, "true residual")],
    ids=["wave", "cg", "pipelined"],
)
def test_wrong_halos_are_status_3_for_every_equation(haloapp, backend, equation, check):
    planted = {"stale_at=21": check, "swap_halos=3": "wrong ghosts", "drop_corner": "wrong ghosts"}
    common = SMALL | ALONE | equation | {"stencil": "box27", "process_grid": 1, "loopback": True}
    cases = [Target(backend).options(fault) for fault in planted]
    results = haloapp.run_many(cases, transport="staged", status=3, **common)
    for words, result in zip(planted.values(), results, strict=True):
        assert any(words in c["text"] and not c["passed"] for c in result.json["checks"]), result
        assert not list(result.folder.iterdir()), result


def test_a_decayed_closed_form_counts_for_nothing(haloapp):
    result = haloapp(backend="cpu", grid=6, precision="single", steps=2000, **QUICK)
    with result.open() as file:
        counted = {row["text"][:11]: row["counted"] for row in file["summary/checks"][...]}
    assert counted.pop(b"closed form") == 0
    assert all(counted.values())


def test_modes_are_not_zero_on_an_axis_of_one_cell(haloapp):
    cases = [{"boundary": kind} for kind in ("periodic", "dirichlet", "neumann")]
    for result in haloapp.run_many(cases, backend="cpu", grid=(16, 1, 16), steps=2, **QUICK):
        assert abs(result.fields()).max() > 0.1, result


def check_ten_thousand_steps(haloapp, target, ranks):
    problem = {"grid": (11, 7, 5), "alpha": 1e-4, "steps": 10_000, "loopback": ranks == 1}
    routes = target.routes(ranks)
    right = assert_same(haloapp, routes, timeout=400, **problem, **target.options())[0]
    with_graph = [route for route in routes if route["graph"]]
    (stale,) = haloapp.run_many(
        [PROBLEM | QUICK | problem | (with_graph or routes)[0]],
        timeout=400,
        status=3,
        **target.options("stale_at=9990 rank=0"),
    )
    assert stale.checksum != right.checksum and "total: moved by" in stale.stderr


def test_ten_thousand_steps_agree_and_one_stale_halo_shows(haloapp, target):
    check_ten_thousand_steps(haloapp, target, 2 if target.name == "cpu" else 1)


@pytest.mark.slow
def test_ten_thousand_steps_on_an_uneven_split(haloapp, target):
    seats = haloapp(ranks=3, output="none", **harness.TINY, **target.options()).json
    if target.name == "cuda" and seats["ranks_per_gpu"] > 1 and not seats["mps"]:
        pytest.skip("time slices would make this take minutes; run it under scripts/with-mps")
    check_ten_thousand_steps(haloapp, target, 3)


@on_gpus()
def test_a_field_that_cannot_be_mapped_leaves_the_mailboxes(haloapp, target):
    # A rank opens its neighbour's mailbox, and then each of its two time levels.
    cases = [target.options(f"record refuse_open={first} rank=1") for first in (2, 3, 4)]
    results = assert_same(haloapp, cases, ranks=2, transport="ipc", graph=False)
    for result, mapped in zip(results, (False, False, True), strict=True):
        assert result.json["mpi_messages"] == 0
        take_turns = result.json["ranks_per_gpu"] > 1 and not result.json["mps"]
        for rank in (0, 1):
            record = (result.folder / f"record.{rank}.jsonl").read_text()
            assert ('"land"' in record) == (mapped and not take_turns), result


@on_gpus()
@pytest.mark.parametrize("fault", ["drop_writes", "refuse_open"])
def test_a_link_that_fails_is_replaced_by_mpi(haloapp, target, fault):
    ring = {"ranks": 3, "process_grid": (3, 1, 1), "transport": "ipc"}
    cases = [ring | target.options(planted) for planted in (f"{fault} rank=1", None)]
    broken, healthy = (result.json for result in assert_same(haloapp, cases))
    assert (broken["direct_messages"], broken["mpi_messages"]) == (2, 4)
    assert (healthy["direct_messages"], healthy["mpi_messages"]) == (6, 0)
    assert "ipc_link_failed" in {finding["code"] for finding in broken["findings"]}
    assert "ipc_link_failed" not in {finding["code"] for finding in healthy["findings"]}


@pytest.mark.gpu
def test_ipc_works_on_links_without_atomics(haloapp):
    cases = [
        {"ranks": ranks, "loopback": True, "graph": graph, "steps": 40}
        for ranks in (1, 2)
        for graph in (False, True)
    ]
    for result in assert_same(
        haloapp, cases, backend="cuda", transport="ipc", fault="no_peer_atomics"
    ):
        assert result.json["mpi_messages"] == 0


@on_gpus()
def test_a_driver_that_cannot_tell_leaves_mps_unknown(haloapp, target):
    (result,) = assert_same(
        haloapp, [{"ranks": 2, "transport": "ipc"} | target.options("old_driver")]
    )
    codes = {finding["code"] for finding in result.json["findings"]}
    assert result.json["mps"] is None
    assert ("mps_unknown" in codes) == (result.json["ranks_per_gpu"] > 1)
    assert "gpu_time_sliced" not in codes


@pytest.mark.gpu
def test_a_network_error_under_nccl_is_reported(haloapp):
    if "nccl" not in harness.transports("cuda"):
        pytest.skip("no NCCL")
    build = ["cc", "-shared", "-fPIC", harness.ROOT / "tests/failing_nccl.c", "-o", "libnccl.so.2"]
    harness.run_command([*build, "-Wl,-soname,libnccl.so.2"], haloapp.folder)
    env = {"LD_PRELOAD": haloapp.folder / "libnccl.so.2"}
    result = haloapp(grid=256, loopback=True, transport="nccl", env=env, status=1, **QUICK)
    assert "an NCCL transfer failed: remote process exited" in result.stderr


# Killing an MPS client with work under way can upset the other clients, so on CUDA this stays out
# of the quick run and its jobs take turns.
@on_gpus(pytest.mark.slow)
def test_a_peer_that_stalls_or_dies_ends_the_job(haloapp, target):
    routes = [route for route in target.routes(2) if route["transport"] in harness.DIRECT]
    common = SMALL | {"steps": 1000, "peer_timeout": 5 if target.name == "cuda" else 2}
    stalled = [route | target.options("stall_at=50 rank=1") for route in routes]
    mixed = routes[0] | {"ranks": 3, "process_grid": (3, 1, 1), "ipc_ranks": 2}
    stalled.append(mixed | target.options("stall_at=50 rank=1"))
    cases = stalled[:1] if target.name == "cuda" else stalled
    for case, result in zip(cases, haloapp.run_many(cases, status=1, **common), strict=True):
        assert "peer_timeout" in result.stderr, result
        assert case["transport"] == "nccl" or "no halo from rank 1," in result.stderr, result
    died = haloapp(status=None, **routes[1], **common, **target.options("die_at=50 rank=1"))
    assert died.status != 0
    assert not list(died.folder.glob("*.h5"))


def test_a_failed_mpi_call_names_rank_host_and_call(haloapp):
    result = haloapp(ranks=2, backend="cpu", fault="fail_mpi=30 rank=1", status=1, **SMALL)
    (line,) = [line for line in result.stderr.splitlines() if line.startswith("haloapp")]
    assert f"rank 1 on {socket.gethostname().split('.')[0]}" in line
    assert "MPI_Start failed" in line


def test_a_misspelt_fault_is_not_ignored(haloapp):
    assert "stael_at" in haloapp(fault="stael_at=3", grid=8, backend="cpu", status=1).stderr
