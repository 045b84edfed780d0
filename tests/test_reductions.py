"""Global reductions: reduce_every, and what the analysis says of them."""

import pytest

import harness
from output_files import ALONE
from same import CG, PIPELINED, QUICK, WAVE, Target, assert_same, on_gpus
from test_analysis import findings, spans, table

LATENCY = 0.02
SLOW_LINK = {"grid": 8, "steps": 4, "warmup": 0, "loopback": True, "link_latency_us": 1e6 * LATENCY}
CASES = {
    "cg": CG,
    "pipelined": PIPELINED,
    "often": {"reduce_every": 1},
    "seldom": {"reduce_every": 1000},
    "none": {},
}


def test_reduce_every_changes_no_bit_and_finds_the_largest_magnitude(haloapp, target):
    routes = target.routes(2)
    cases = [
        *(route | {"reduce_every": 1, "variables": 2, "steps": 35} for route in routes),
        # A batch holds several periods, or a period several batches.
        *(routes[-1] | {"reduce_every": every, "steps": 60} for every in (3, 20)),
        routes[0] | WAVE | {"reduce_every": 3, "fuse": 3},
        routes[0] | {"reduce_every": 2, "fuse": 2, "precision": "single", "work": 2},
        routes[0] | {"reduce_every": 3, "stencil": "star25", "grid": (99, 21, 17), "shell": False},
    ]
    for result in assert_same(haloapp, cases, steps=6, **target.options()):
        with result.open() as file:
            checks = file["summary/checks"]["text"]
        assert b"the last reduction gave the field's largest magnitude" in checks


def saved_numbers(result):
    with result.open() as file:
        return dict(file["state"].attrs)


# They converge, stall at the rounding floor, keep an earlier u, drift, and find no way forward.
SOLVES = [
    {"shift": 0.1},
    {"shift": 1e-3, "precision": "single", "tolerance": 1e-9},
    {"shift": 1e-4, "initial": "gaussian", "steps": 7},
    {"shift": 0, "boundary": "neumann", "initial": "gaussian", "precision": "single"},
    {"shift": 1e-12, "precision": "single", "initial": "gaussian"},
]


@on_gpus()
@pytest.mark.parametrize("method", [CG, PIPELINED], ids=["cg", "pipelined"])
def test_a_device_that_decides_comes_to_the_hosts_numbers(haloapp, target, method):
    routes = [route for route in target.routes(2) if route["transport"] in harness.DIRECT]
    routes = [routes[1], {"ranks": 1}, *routes[::-1]]
    common = QUICK | method | {"grid": (17, 13, 11), "initial": "random", "status": None}
    hosts = haloapp.run_many(SOLVES, backend="cpu", **common)
    cases = [solve | routes[i % len(routes)] for i, solve in enumerate(SOLVES)]
    devices = haloapp.run_many(cases, **common, **target.options())
    for host, device in zip(hosts, devices, strict=True):
        assert device.json["reductions_on_device"] and not host.json["reductions_on_device"]
        assert device.status == host.status, device
        for figure in ("checksum", "step", "residual", "verification"):
            assert device.json[figure] == host.json[figure], device
        assert saved_numbers(device) == saved_numbers(host), device
    assert {host.status for host in hosts} == {0, 3}
    assert any(saved_numbers(host)["kept"] for host in hosts)


def test_any_number_of_ranks_reduces_to_the_same_bits(haloapp):
    """In one round, in two, in one long row, and with a prime that is left to MPI."""
    layouts = [(7, "nvshmem"), (8, "ipc"), (9, "nccl"), (12, "ipc"), (13, "ipc"), (17, "ipc")]
    cases = [{"ranks": ranks, "transport": name} for ranks, name in layouts]
    results = assert_same(haloapp, cases, **CG, verify=True, **Target("emulated").options())
    assert [result.json["reductions_on_device"] for result in results] == [True] * 5 + [False]


def test_reductions_through_mpi_rule_out_a_graph(haloapp):
    options = CG | QUICK | Target("emulated").options() | {"grid": 12, "steps": 2}
    for transport in ("mpi", "staged"):
        assert not haloapp(transport=transport, **options).json["reductions_on_device"]
    # The mailboxes and fields of the halo are mapped, but not those of the reduction.
    options |= Target("emulated").options("refuse_open=4") | {"ranks": 2, "transport": "ipc"}
    summary = haloapp(**options).json
    assert not summary["reductions_on_device"] and summary["mpi_messages"] == 0
    assert "go through MPI" in haloapp(graph=True, status=2, **options).stderr


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def slowed(request, tmp_path_factory):
    runner = harness.Runner(tmp_path_factory.mktemp("slowed"))
    common = SLOW_LINK | ALONE | {"backend": request.param, "transport": "staged"}
    return dict(zip(CASES, runner.run_many(CASES.values(), **common), strict=True))


def test_a_slow_link_makes_the_step_reduction_bound(slowed):
    expected = {
        "cg": (2, "solver=pipelined"),
        "often": (1, "Raise reduce_every"),
    }
    for name, (per_step, advice) in expected.items():
        assert slowed[name].json["reduction_seconds"] >= 0.9 * per_step * LATENCY, name
        assert advice in findings(slowed[name])["reduction_bound"]["text"]
    # On one rank, a pipelined reduction takes no longer than the exchange beside it.
    assert slowed["pipelined"].json["reduction_seconds"] >= 0.9 * LATENCY
    assert "reduction_bound" not in findings(slowed["pipelined"])


def test_a_rare_reduction_is_spread_over_its_steps(slowed):
    assert 0.9 * LATENCY / 1000 <= slowed["seldom"].json["reduction_seconds"] < LATENCY / 2
    assert "reduction_bound" not in findings(slowed["seldom"])


def test_the_analysis_leaves_the_result_alone(haloapp, slowed):
    plain = {key: SLOW_LINK[key] for key in ("grid", "steps")} | QUICK | ALONE
    results = haloapp.run_many(CASES.values(), backend="cpu", **plain)
    assert [result.checksum for result in results] == [slowed[name].checksum for name in CASES]


def test_a_step_without_reductions_reports_none(slowed):
    summary = slowed["none"].json
    assert [summary[key] for key in ("reduction_seconds", "residual", "converged")] == [None] * 3
    assert summary["phases"]["reduction"] is summary["phases"]["vectors"] is None
    assert "reduction_bound" not in findings(slowed["none"])


def test_the_trace_shows_that_only_a_pipelined_reduction_overlaps_the_stencil(slowed):
    for name, reductions, passes in [("cg", 2, 2), ("pipelined", 1, 1)]:
        trace = table(slowed[name], "trace")
        overlapped = []
        for step in sorted(set(trace["step"]))[1:]:
            (bulk,), vectors, reduced = (
                spans(trace, 0, step, phase) for phase in (b"bulk", b"vectors", b"reduction")
            )
            assert list(reduced["lane"]) == [b"reduction"] * reductions
            assert list(vectors["lane"]) == [b"bulk"] * passes
            assert (reduced["end"] - reduced["begin"]).min() >= 0.99 * LATENCY
            overlapped.append(reduced["begin"][0] < bulk["begin"] < reduced["end"][0])
        assert any(overlapped) == (name == "pipelined")
