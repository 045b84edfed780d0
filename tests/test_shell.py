"""The forms of a step: a shell and an interior or one piece, and sweeps that store their faces."""

import itertools

import pytest

from ordering import Graph, read_record
from same import CG, PIPELINED, QUICK, WAVE, Target, assert_same, on_gpus
from test_analysis import findings
from test_solver import WALLS

SINGLE = {"precision": "single"}
# On a GPU, the sweeps of all these store the faces that they send.
PACKING = [
    {"stencil": "star13", "variables": 2} | SINGLE,
    {"stencil": "star19", "variables": 3, "reduce_every": 2},
    {"stencil": "star25", "halo_depth": 5},
    {"stencil": "star25", "reduce_every": 3} | SINGLE,
    {"stencil": "star25"} | WAVE | SINGLE,
    {"stencil": "box27", "exchange": "axes"} | WAVE,
    {"stencil": "box27", "reduce_every": 1} | WAVE,
    {"stencil": "star19"} | CG,
]
SPLITS = [(2, 1, 1), (1, 2, 1), (2, 1, 2)]


@on_gpus()
def test_a_sweep_stores_its_faces_wherever_they_go(haloapp, target):
    # On a real GPU, interiors hold several tiles, and rows end on a vector or within one.
    sizes = [(176, 44, 36), (171, 41, 33)] if target.name == "cuda" else [(13, 12, 11)]
    cases = []
    for (n, problem), shell in itertools.product(enumerate(PACKING), (True, False)):
        split = SPLITS[n % len(SPLITS)]
        routes = [r for r in target.routes(split[0] * split[1] * split[2]) if not r["graph"]]
        ipc = next(route for route in routes if route["transport"] == "ipc")
        way = ipc if n % 2 == shell else routes[n // 2 % 2]
        grid = tuple(a * b for a, b in zip(sizes[n // 2 % len(sizes)], split, strict=True))
        where = {"grid": grid, "process_grid": split, "boundary": WALLS[n % len(WALLS)]}
        cases.append(problem | way | where | {"shell": shell, "loopback": n % 3 == 1})
    results = assert_same(haloapp, cases, steps=6, **target.options())
    for case, result in zip(cases, results, strict=True):
        assert result.json["one_piece"] == (not case["shell"]), result


LONG_X = {"stencil": "star13", "variables": 8, "grid": (12, 96, 48), "steps": 3}
LONG_X |= {"ranks": 4, "process_grid": (2, 2, 1), "transport": "ipc"}


@on_gpus()
def test_some_faces_may_land_while_others_go_by_mailbox(haloapp, target):
    cases = [{"graph": graph, "shell": graph} for graph in (False, True)]
    assert_same(haloapp, cases, **LONG_X, **target.options())


def test_x_faces_land_only_if_they_have_few_rows(haloapp):
    run = LONG_X | QUICK | Target("emulated").options("record") | {"graph": False, "verify": False}
    ends = []
    for result in haloapp.run_many([{}, {"variables": 1}], output="none", **run):
        lines = read_record(result.folder)
        step = itertools.dropwhile(lambda line: line["what"] != "land", lines)
        ends.append(next(line["what"] for line in step if line.get("ends_exchange")))
    assert ends == ["move", "handshake"]  # an unpack, or none


def test_any_step_can_be_taken_in_one_piece(haloapp, target):
    problems = [{}, {"fuse": 3}, WAVE | {"fuse": 2, "reduce_every": 2}, CG]
    route = target.routes(2)[0] | target.options() | {"shell": False}
    for result in assert_same(haloapp, problems, grid=(13, 24, 11), steps=6, **route):
        assert result.json["one_piece"], result
        assert result.json["trial_shell_seconds"] is None
        assert "one piece" in findings(result)["one_piece"]["text"]


@pytest.mark.parametrize("graph", [False, True])
def test_one_piece_queues_no_more_than_the_serial_schedule(haloapp, graph):
    run = {"grid": 16, "stencil": "star13", "loopback": True, "transport": "ipc", "steps": 40}
    run |= Target("emulated").options("record") | QUICK | {"shell": False, "graph": graph}
    queued = []
    for result in haloapp.run_many([{}, {"schedule": "serial"}], output="none", **run):
        lines = read_record(result.folder)
        queued.append([(x["what"], x["lane"]) for x in lines if x["what"] in ("sweep", "wait")])
    assert len(queued[0]) >= run["steps"]
    assert queued[0] == queued[1]


def test_the_warm_up_does_not_decide_which_graph_is_timed(haloapp):
    run = {"grid": 16, "stencil": "star13", "loopback": True, "transport": "ipc", "steps": 16}
    run |= Target("emulated").options("record") | {"analyze": False, "verify": False}
    levels = set()
    for result in haloapp.run_many([{"warmup": 5}, {"warmup": 6}], **run):
        lines = read_record(result.folder)
        last = max(i for i, line in enumerate(lines) if line["what"] == "sweep")
        written = next(line["address"] for line in lines[last:] if line["what"] == "writes")
        arrays = [line for line in lines if line["what"] == "allocate_device"]
        (level,) = (i for i, a in enumerate(arrays) if 0 <= written - a["address"] < a["bytes"])
        levels.add(level)
    assert len(levels) == 1


def test_one_lane_has_no_race_even_beside_a_rank_with_two(haloapp):
    # Nine rows are split into five and four, and only the five have an interior.
    forms = [{"shell": False, "grid": (4, 24, 4)}, {"grid": (4, 9, 4)}]
    problems = [{"reduce_every": 3}, WAVE, PIPELINED | {"shift": 1e-3}]
    run = {"ranks": 2, "process_grid": (1, 2, 1), "stencil": "star13", "transport": "ipc"}
    run |= Target("emulated").options("record") | QUICK | {"steps": 35, "initial": "random"}
    cases = [form | problem for form, problem in itertools.product(forms, problems)]
    for result in haloapp.run_many(cases, output="none", **run):
        graph = Graph(result.folder, 2)
        assert result.json["one_piece"]
        assert all(rank.replays for rank in graph.ranks)
        assert graph.conflicts
        assert not graph.races()


@on_gpus()
def test_auto_takes_the_form_that_won_its_trial(haloapp, target):
    run = {"grid": 64, "stencil": "star19", "loopback": True, "transport": "ipc", "steps": 3}
    run |= target.options() | QUICK | {"shell": "auto", "output": "none"}
    cases = [{}, {"priority": "equal"}, {"launch_first": "bulk"}, {"schedule": "serial"}]
    cases.insert(0, {"grid": (6, 32, 32)})  # has no interior, and so nothing to try
    thin, tried, *asked, serial = (result.json for result in haloapp.run_many(cases, **run))
    wins = tried["trial_one_piece_seconds"] < 0.98 * tried["trial_shell_seconds"]
    assert tried["one_piece"] == wins
    assert [(run["one_piece"], run["trial_shell_seconds"]) for run in asked] == [(False, None)] * 2
    for summary in (thin, serial):
        assert (summary["one_piece"], summary["trial_shell_seconds"]) == (True, None)
    assert len({run["checksum"] for run in (tried, *asked, serial)}) == 1


@on_gpus()
def test_a_pack_that_a_sweep_saves_is_not_called_overlap(haloapp, target):
    run = {"grid": 32, "stencil": "star13", "loopback": True, "transport": "staged", "steps": 4}
    cases = [{"shell": True}, {"shell": False}]
    split, whole = (r.json for r in haloapp.run_many(cases, **run, **target.options()))
    assert split["hidden_uncertainty"] is not None
    assert whole["hidden"] is None
    assert whole["exposed_seconds"] is not None
    assert split["phases"]["bulk"]
    assert whole["phases"]["bulk"] is None


def test_the_cpu_keeps_its_shell_without_a_trial(haloapp):
    summary = haloapp(backend="cpu", grid=16, loopback=True, **WAVE, **QUICK).json
    assert (summary["one_piece"], summary["trial_shell_seconds"]) == (False, None)


@pytest.mark.parametrize("key", ["priority=equal", "launch_first=bulk", "reserve_sms=4"])
def test_one_piece_refuses_what_needs_two_kernels(haloapp, key):
    result = haloapp("--check", key, shell=False, ranks=None, json=False, status=2)
    assert f"{key.split('=')[0]}: " in result.stderr
    assert "shell = off" in result.stderr
