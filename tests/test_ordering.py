"""The real step code, recorded on the emulated GPU: nothing races, overlap is possible, and every
wait is needed."""

import itertools
import shutil

import pytest

import harness
from ordering import Graph
from same import PROBLEM, QUICK, Target

TARGET = Target("emulated")
ROUTES = {
    "mpi": {"transport": "mpi"},
    "staged": {"transport": "staged"},
    "ipc": {"transport": "ipc", "graph": False},
    "ipc-graph": {"transport": "ipc", "graph": True},
    "ipc-with-mpi": {"transport": "ipc", "ranks": 3, "process_grid": (1, 3, 1), "ipc_ranks": 2},
    "nccl": {"transport": "nccl", "graph": False},
    "nccl-graph": {"transport": "nccl", "graph": True},
    "nvshmem": {"transport": "nvshmem", "graph": False},
    "nvshmem-graph": {"transport": "nvshmem", "graph": True},
}
# Each leaves ghosts that the bulk lane fills and, in two ranks' boxes, an interior.
STEPS = {
    "plain": {"stencil": "box27", "boundary": ("neumann", "periodic", "periodic")},
    "one-pass": {"fuse": 2, "variables": 2, "process_grid": (2, 1, 1)},
    "step-by-step": {"fuse": 3, "boundary": ("periodic", "periodic", "dirichlet")}
    | TARGET.options("record step_by_step"),
}
SCHEDULES = {"boundary": {}, "bulk": {"launch_first": "bulk"}, "serial": {"schedule": "serial"}}


def make_cases():
    """Every route with every kind of step and, in a Latin square, with every schedule."""
    cases = {}
    for i, (route, route_settings) in enumerate(ROUTES.items()):
        for j, (step, step_settings) in enumerate(STEPS.items()):
            schedule = list(SCHEDULES)[(i + j) % len(SCHEDULES)]
            case = {"ranks": 2, "process_grid": (1, 2, 1)} | step_settings | route_settings
            # A graph holds 16 exchanges: two replays, then steps that fill no graph and no `fuse`.
            exchanges = 34 if case.get("graph") else 5
            case["steps"] = exchanges * case.get("fuse", 1) + 1
            case["grid"] = tuple(12 * ranks if ranks > 1 else 4 for ranks in case["process_grid"])
            cases[f"{route} {step} {schedule}"] = case | SCHEDULES[schedule]
    alone = {"ranks": 1, "loopback": True, "grid": 7, "fuse": 2, "steps": 7}
    # Three rounds, of which the one along x is with the rank itself.
    axes = {"exchange": "axes", "ranks": 4, "process_grid": (1, 2, 2), "loopback": True}
    for i, route in enumerate(ROUTES):
        step, schedule = list(STEPS)[i % len(STEPS)], list(SCHEDULES)[i // 2 % len(SCHEDULES)]
        case = STEPS[step] | ROUTES[route] | SCHEDULES[schedule] | axes | {"boundary": "periodic"}
        case["steps"] = (18 if case.get("graph") else 5) * case.get("fuse", 1) + 1
        cases[f"{route} {step} {schedule} axes"] = case | {"grid": (12, 24, 24)}
    landing = cases["ipc plain serial"] | {"schedule": "overlap"}
    return cases | {
        "ipc loopback": alone | {"transport": "ipc", "graph": False},
        "staged loopback": alone | {"transport": "staged", "fuse": 1, "launch_first": "bulk"},
        "ipc-with-staged": cases["ipc-with-mpi plain bulk"] | {"cuda_aware": False},
        "ipc corners": {"ranks": 4, "grid": 6, "stencil": "box27", "transport": "ipc"},
        "ipc plain bulk": landing | SCHEDULES["bulk"],
        "ipc wide": landing | {"stencil": "star13", "reduce_every": 2},
        "ipc-graph wide": landing
        | {"stencil": "star13", "reduce_every": 1, "graph": True, "steps": 17},
        "mpi wide": landing | {"stencil": "star13", "transport": "mpi", "launch_first": "bulk"},
        "ipc plain mailboxes": landing | TARGET.options("record refuse_open=2"),
        "ipc plain loopback": landing | {"loopback": True, "stencil": "star7"},
    }


LAYERS = {"equation": "wave", "speed": "layers"}
EQUATIONS = {
    "wave": LAYERS | STEPS["plain"],
    "wave-fused": LAYERS | {"fuse": 3, "boundary": ("periodic", "periodic", "dirichlet")},
    "cg": {"equation": "poisson", "solver": "cg"} | STEPS["plain"],
    "pipelined": {"equation": "poisson", "solver": "pipelined"},
    "reduce_every": {"reduce_every": 2} | STEPS["plain"],
    "wave-reduce_every": LAYERS | {"fuse": 2, "reduce_every": 2},
}


def make_equation_cases():
    """Each overlapped on ipc, where their messages land, and on other routes."""
    cases = {}
    others = ["nccl-graph", "mpi", "staged", "nccl", "nvshmem", "ipc-with-mpi"]
    for i, ((name, equation), other) in enumerate(zip(EQUATIONS.items(), others, strict=True)):
        routes = [("ipc", i % 2), (other, (i + 1) % 3)]
        if "wave" not in name:
            routes.append((["ipc-graph", "nccl-graph", "nvshmem-graph"][i % 3], i % 2))
        for route, number in routes:
            schedule = list(SCHEDULES)[number]
            case = {"ranks": 2, "process_grid": (1, 2, 1)} | equation | ROUTES[route]
            case["steps"] = (32 if case.get("graph") else 5) * case.get("fuse", 1)
            case["grid"] = (4, 12 * case["ranks"], 4)
            if "solver" in case:  # near its end, a solve fills no more graphs
                case["tolerance"] = 1e-15
            cases[f"{route} {name} {schedule}"] = case | SCHEDULES[schedule]
    return cases


CASES = make_cases() | make_equation_cases()


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    runner = harness.Runner(tmp_path_factory.mktemp("ordering"))
    common = PROBLEM | QUICK | TARGET.options("record") | {"verify": False, "output": "none"}
    results = runner.run_many(CASES.values(), **common)
    return {
        name: Graph(result.folder, CASES[name]["ranks"])
        for name, result in zip(CASES, results, strict=True)
    }


@pytest.mark.parametrize("name", CASES)
def test_conflicting_operations_are_ordered(graphs, name):
    assert graphs[name].conflicts
    assert not graphs[name].races()
    assert all(
        rank.replays == CASES[name].get("graph", rank.replays) for rank in graphs[name].ranks
    )


@pytest.mark.parametrize("name", CASES)
def test_bulk_and_exchange_are_tied_only_in_the_serial_schedule(graphs, name):
    for rank in graphs[name].ranks:
        assert len(rank.steps()) >= 3
        assert all(step.sends and step.arrivals for step in rank.steps())
    # Before and after its iterations, a solve applies the stencil with no overlap.
    steps = slice(-1 - CASES[name]["steps"], -1) if "solver" in CASES[name] else slice(None)
    assert bool(graphs[name].lost_overlaps(steps)) == (CASES[name].get("schedule") == "serial")


def source_of(wait):
    """Names a wait's code, for a failure's message."""
    if "0x" not in wait or not shutil.which("addr2line"):
        return wait
    address = hex(int(wait.split()[-1], 16) - 1)
    command = ["addr2line", "-ipse", harness.program("haloapp-faulty"), address]
    return f"{wait}: {harness.run_command(command, harness.ROOT).stdout}"


def test_dropping_any_one_wait_causes_a_race(graphs):
    waits = set().union(*(graph.kinds_of_wait() for graph in graphs.values()))
    assert {"host waits", "flag", "free ghosts"} < waits
    needless = [
        source_of(wait)
        # A message's own order protects no memory: each end has a buffer to itself.
        for wait in sorted(waits - {"mpi", "nccl"})
        if not any(wait in graph.kinds_of_wait() and graph.races(wait) for graph in graphs.values())
    ]
    assert not needless


def test_a_pack_that_lands_needs_its_wait_for_free_ghosts(graphs):
    for name, graph in graphs.items():
        case = CASES[name]
        lands = case["transport"] == "ipc" and case.get("fuse", 1) == 1
        lands &= "axes" not in name and "mailboxes" not in name
        assert bool(graph.landings) == lands, name
        # Where only the shell reads the ghosts, its last message has said that they are free.
        # So has a pipelined reduction, which follows every rank's last pass.
        if "wave" in name or "wide" in name or "pipelined" in name:
            continue
        # A flag always races without its own wait, so look for a race on the ghosts.
        races = graph.races("free ghosts") if lands else []
        reader = "vectors on" if "solver" in case else "sweep on"
        assert any(reader in race and "land on" in race for race in races) == lands, name


def test_the_next_step_needs_its_wait_for_the_vector_passes(graphs):
    graph = graphs["ipc cg boundary"]
    (wait,) = graph.kinds_of_wait() - graphs["ipc plain loopback"].kinds_of_wait()
    races = [race for race in graph.races(wait) if "vectors on" in race]
    assert any("land on" in race for race in races)


def test_only_a_cuda_aware_mpi_is_given_device_memory(graphs):
    for name, graph in graphs.items():
        if "staged" in name:
            assert graph.mpi_buffers == {"allocate_pinned"}, name
        elif "mpi" in name:
            assert graph.mpi_buffers == {"allocate_device"}, name


@pytest.mark.parametrize("transport", ["staged", *harness.DIRECT])
@pytest.mark.parametrize("analyze", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_verification_analysis_and_output_race_with_nothing(haloapp, transport, analyze):
    settings = {"grid": (4, 8, 4), "steps": 3, "snapshot_every": 2, "transport": transport}
    # The analysis repeats steps for a set time, so fast ones would make a huge record.
    slowed = TARGET.options("record delay_pack=16" if analyze else "record")
    result = haloapp(ranks=2, analyze=analyze, **settings, **slowed)
    assert not Graph(result.folder, 2).races()


def test_snapshots_checks_and_a_solves_end_race_with_nothing(haloapp):
    early = {"equation": "poisson", "shift": 30, "tolerance": 1e-3}
    cases = [LAYERS | {"reduce_every": 3}, early, early | {"solver": "pipelined"}]
    cases.append(early | {"preconditioner": "multigrid", "steps": None})
    settings = QUICK | {"grid": (4, 8, 4), "steps": 6, "snapshot_every": 2, "transport": "ipc"}
    for result in haloapp.run_many(cases, ranks=2, **settings, **TARGET.options("record")):
        assert result.json["converged"] is not False, result
        assert not Graph(result.folder, 2).races(), result


@pytest.fixture(scope="module")
def library_graphs(tmp_path_factory):
    """By transport, and by the calls that tests/library/ordered_calls.c makes."""
    ranks = {"direct": 2, "axes": 4}
    every = itertools.product(
        ("mpi", "staged", *harness.DIRECT), ("step", "split", "together"), ranks
    )
    cases = {words: {"words": words, "ranks": ranks[words[-1]]} for words in every}
    for words in ("mpi trial", "staged trial", "ipc trial", "ipc graph", "nccl graph"):
        name = (*words.split(), "direct")
        cases[name] = {"words": name, "ranks": 2}
    for transport in ("mpi", "staged", *harness.DIRECT):
        name = (transport, "reverse", "axes")
        cases[name] = {"words": name, "ranks": 4}
    # halo_begin polls once, and a message that was already there would look like one it waited for.
    for words, case in cases.items():
        if words[1] == "split":
            case["fault"] = "emulate_gpu record slow_link=100000"
    # Some ranks wait for MPI between their rounds, and one does not.
    cases["ipc-with-mpi", "together", "axes"] = cases["ipc", "together", "axes"] | {
        "fault": "emulate_gpu record no_peer_access rank=0"
    }
    results = harness.Runner(tmp_path_factory.mktemp("library")).run_many(
        cases.values(), binary="tests/library/ordered_calls", json=False, fault="emulate_gpu record"
    )
    return {
        name: Graph(result.folder, cases[name]["ranks"])
        for name, result in zip(cases, results, strict=True)
    }


def test_the_librarys_calls_race_with_nothing_on_the_callers_stream(library_graphs):
    for case, graph in library_graphs.items():
        assert graph.conflicts, case
        assert not graph.races(), case


def test_the_library_lets_a_callers_work_overlap(library_graphs):
    for (transport, calls, _), graph in library_graphs.items():
        precedes = graph.precedes()
        for rank in graph.ranks if calls == "split" else ():
            for sweep, exchange in zip(rank.callers_sweeps, rank.exchanges[:-1], strict=True):
                assert not any(precedes(sweep, n) for n in (*exchange.sends, exchange.end))
                assert not any(precedes(n, sweep) for n in exchange.arrivals), transport
        if calls == "step":
            assert all(len(rank.steps()) >= 3 for rank in graph.ranks), transport
            assert not graph.lost_overlaps(), transport


def test_dropping_any_wait_for_or_by_the_callers_stream_causes_a_race(library_graphs):
    # Work on the caller's stream waits only for calls on other streams, and this caller has one.
    on_its_own = ("trial", "graph", "reverse")
    graphs = [graph for name, graph in library_graphs.items() if name[1] not in on_its_own]
    waits = set().union(*(graph.handovers for graph in graphs))
    assert len(waits) >= 4
    assert not [w for w in waits if not any(w in g.handovers and g.races(w) for g in graphs)]
