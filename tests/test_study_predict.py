"""halostudy predict. How well it matches real timings is for scripts/validate-model."""

import json
from dataclasses import asdict

import h5py
import pytest

import harness
import synthetic_study as made_up
from halotools import older
from halotools.errors import UserError
from halotools.reader import Pattern, Run
from halotools.study.cli import main
from halotools.study.curves import collect
from halotools.study.geometry import Load, rank_load
from halotools.study.measurement import Measurement
from halotools.study.model import Model, Network, device_load, fit_model, fit_pair
from halotools.study.splits import Splitter
from study_tools import ParsedPage, read_csv
from synthetic_output import table

STAR7 = made_up.CONFIG | {"stencil": "star7", "precision": "double", "fuse": 1}

# The figures are rendered only in test_projection_takes_the_given_network.
undrawn = pytest.mark.usefixtures("undrawn")


@pytest.fixture(autouse=True)
def mpi_may_start(monkeypatch):
    for name, value in harness.MPI_DEFAULTS.items():
        monkeypatch.setenv(name, harness.environment().get(name, value))


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    for ranks in (1, 2, 4, 8, 64):
        for grid in (64, 1024):
            made_up.write_point(folder / f"{ranks}-{grid}.h5", ranks, grid=grid)
    return folder


def test_the_fit_recovers_a_known_machine(measured):
    model = fit_model(collect([measured]).runs)
    assert model.compute[1] == pytest.approx((made_up.LAUNCH, made_up.PER_CELL), rel=1e-6, abs=0)
    assert model.handling == pytest.approx((made_up.PER_MESSAGE, made_up.PER_BYTE), rel=1e-6, abs=0)
    assert model.network.latency == pytest.approx(made_up.LATENCY)
    assert 1 / model.network.per_byte == pytest.approx(made_up.BANDWIDTH)
    assert model.unhidden == made_up.UNHIDDEN
    assert not model.lumped


def test_no_term_is_negative_or_guessed():
    assert fit_pair([(1, 1), (1, 2)], [1, 4], [1, 4])[0] == 0
    assert fit_pair([(1, 10), (1, 10)], [5, 5], [5, 5]) == pytest.approx((0, 0.5))


def test_overlap_and_fuse():
    model, load = Model({1: (0, 1.0)}, (1.0, 0), unhidden=0.5), Load(10, 2, 0)
    assert model.step_seconds(load, 1, False, [Network(5)]) == 17
    assert model.step_seconds(load, 1, True, [Network(5)]) == 11
    assert model.step_seconds(load, 1, True, [Network(30)]) == 32
    assert model.step_seconds(load, 2, True, [Network(30)]) == 16


@pytest.mark.parametrize(
    ("reductions", "overlap", "hop", "seconds"),
    [
        (2, False, 1, 10 + 2 * 3),
        (1, True, 1, 10),
        (1, True, 2, 6 + 2 * 3),  # longer than the stencil, which alone can hide it
        (1 / 4, False, 8, 10 + 8 * 3 / 4),
        (0, False, 8, 10),
    ],
)
def test_only_a_pipelined_reduction_is_hidden(reductions, overlap, hop, seconds):
    load = Load(10, 2, 0, reductions=reductions, hops=3, reductions_overlap=overlap)
    model = Model({1: (0, 1.0)}, (0, 0), vectors=0.6)
    assert model.step_seconds(load, 1, True, [Network(hop=hop)]) == pytest.approx(seconds)


@pytest.mark.parametrize("solver", [made_up.CG, made_up.PIPELINED])
def test_the_fit_recovers_known_reductions(tmp_path, solver):
    for ranks, grid in ((2, 64), (2, 1024), (4, 256), (8, 64), (64, 1024)):
        made_up.write_point(tmp_path / f"{ranks}-{grid}.h5", ranks, grid=grid, config=solver)
    slow_link = solver | {"link_latency_us": 300.0}
    made_up.write_point(tmp_path / "emulated.h5", 4, grid=128, config=slow_link)
    runs = collect([tmp_path]).runs
    model = fit_model(runs)
    assert model.reduction == pytest.approx((made_up.START, made_up.PER_HOP), rel=1e-6, abs=0)
    assert model.network.hop == pytest.approx(made_up.NETWORK_HOP)
    assert [model.error(run) for run in runs] == pytest.approx([0] * 6, abs=1e-6)


def test_an_unknown_solver_is_not_modelled_as_if_it_had_no_reductions(tmp_path):
    made_up.write_point(tmp_path / "a.h5", 2, grid=64, config=made_up.CG | {"solver": "gmres"})
    with pytest.raises(UserError, match="does not know"):
        fit_model(collect([tmp_path]).runs)


@undrawn
def test_multigrid_is_not_projected(tmp_path, capsys):
    made_up.write_point(
        tmp_path / "a.h5", 2, grid=64, config=made_up.CG | {"preconditioner": "multigrid"}
    )
    assert main(["predict", str(tmp_path)]) == 2
    assert "does not know multigrid" in capsys.readouterr().err


def test_a_solver_is_projected_unfused_and_slows_with_log2_of_the_ranks(tmp_path, capsys):
    for ranks in (2, 4):
        made_up.write_point(tmp_path / f"{ranks}.h5", ranks, grid=64, config=made_up.CG)
    made_up.write_point(tmp_path / "diffusion.h5", 2, grid=64)
    words = ["predict", str(tmp_path), "solver=cg", "--haloapp", str(harness.program("haloapp"))]
    assert main([*words, "fuse=2"]) == 2
    assert "each iteration needs the reductions" in capsys.readouterr().err
    assert not list(tmp_path.glob("predict*"))
    assert main([*words, "--latency-us", "100", "--max-ranks", "4096"]) == 0
    rows = read_csv(tmp_path / "predict-model.csv")
    assert {row["fuse"] for row in rows} == {"1"}
    weak = {r["ranks"]: r for r in rows if (r["scaling"], r["schedule"]) == ("weak", "overlap")}
    for column in ("seconds_per_step", "reduction_seconds"):
        growth = float(weak["4096"][column]) - float(weak["512"][column])
        assert growth == pytest.approx(2 * 3 * (made_up.PER_HOP + 100e-6))


def test_reductions_and_a_fused_waves_messages_are_haloapps(haloapp):
    cases = [
        {"equation": "poisson", "ranks": 3},
        {"equation": "poisson", "solver": "pipelined", "ranks": 2},
        {"equation": "wave", "fuse": 2, "reduce_every": 2, "ranks": 2},
    ]
    latency = 1e-3
    common = {"grid": 12, "steps": 2, "backend": "cpu", "transport": "mpi"}
    for result in haloapp.run_many(cases, link_latency_us=round(1e6 * latency), **common):
        (run,) = collect([result.folder / "haloapp.h5"]).runs
        load = device_load(run)
        assert load.bytes == run.summary["message_bytes"]
        assert older.pattern(run.config).items() <= run.summary.items()
        with Run(run.path) as file:
            trace = file.trace
        last = (trace["rank"] == 0) & (trace["step"] == trace["step"].max())
        begin, end = (trace[e][last & (trace["phase"] == "reduction")] for e in ("begin", "end"))
        bulk_begins = trace["begin"][last & (trace["phase"] == "bulk")].min()
        assert len(begin) == load.reductions * run.config["fuse"]
        assert (end - begin).min() > 0.999 * load.hops * latency
        assert (begin[0] < bulk_begins) == load.reductions_overlap


@undrawn
def test_haloapp_is_asked_what_fuse_does_to_an_equation(tmp_path):
    wave = {"equation": "wave", "reduce_every": 6}  # which rules out fuse=4
    made_up.write_point(tmp_path / "a.h5", 2, grid=64, config=wave)
    words = [tmp_path, "--max-ranks", 2, "--haloapp", harness.program("haloapp")]
    assert main(["predict", *map(str, words)]) == 0
    rows = [row for row in read_csv(tmp_path / "predict-model.csv") if row["ranks"] == "2"]
    sent = {row["fuse"]: int(row["message_bytes"]) for row in rows if row["scaling"] == "strong"}
    assert sent == {"1": 2 * 64 * 64 * 8, "3": 2 * 3 * (2 * 64 * 64 * 8)}
    with pytest.raises(UserError, match="no haloapp"):
        Splitter().pattern(Measurement(tmp_path / "a.h5"), fuse=2)


def test_an_exchange_by_axes_has_fewer_messages_and_a_latency_for_each_round():
    config = STAR7 | {"fuse": 2, "halo_depth": 2, "boundary": "periodic"}
    direct, axes, flat, star = (
        rank_load(config | change, Pattern.of(config | change, {}), (64, 64, 64), parts)
        for change, parts in [
            ({}, (4, 4, 4)),
            ({"exchange": "axes"}, (4, 4, 4)),
            ({"exchange": "axes", "boundary": "neumann"}, (2, 1, 4)),
            ({"exchange": "axes", "fuse": 1}, (4, 4, 4)),
        ]
    )
    counts = [(load.messages, load.rounds) for load in (direct, axes, flat, star)]
    assert counts == [(26, 1), (6, 3), (3, 2), (6, 1)]
    assert axes.bytes == direct.bytes
    assert Network(latency=5).seconds(axes) == 15


def test_message_sizes_are_haloapps(haloapp):
    cases = [
        {"ranks": 1, "loopback": True, "fuse": 2, "precision": "single"},
        {"ranks": 2, "stencil": "star13", "variables": 3, "halo_depth": 3},
        {"ranks": 4, "stencil": "box27", "process_grid": (2, 2, 1), "loopback": True},
        {"ranks": 4, "stencil": "box27", "process_grid": (2, 2, 1), "exchange": "axes"},
        {"ranks": 4, "process_grid": (2, 1, 2), "boundary": ("neumann", "dirichlet", "periodic")},
    ]
    for result in haloapp.run_many(cases, grid=(16, 12, 8), steps=2, analyze=False, backend="cpu"):
        run = Measurement(result.folder / "haloapp.h5")
        load = device_load(run)
        assert load.bytes == run.summary["message_bytes"]
        assert load.messages * run.ranks == run.summary["mpi_messages"]
        assert older.pattern(run.config).items() <= run.summary.items()


def test_check_gives_the_pattern(haloapp):
    keys = {"equation": "wave", "stencil": "star13", "fuse": 2, "reduce_every": 4}
    printed = haloapp("--check", ranks=None, **keys).json
    printed["reductions_on_device"] = False  # only a run finds that out
    assert asdict(Pattern(2, True, 2, 0.25, False, False)).items() <= printed.items()


@undrawn
def test_a_stencil_that_the_tools_do_not_know_is_projected(tmp_path):
    config, recorded = {"stencil": "box125", "halo_depth": 3}, {"stencil_radius": 2, "corners": 1}
    made_up.write_point(tmp_path / "a.h5", 2, grid=64, config=config, summary=recorded)
    assert main(["predict", str(tmp_path), "fuse=1", "--max-ranks", "4"]) == 0
    rows = [row for row in read_csv(tmp_path / "predict-model.csv") if row["ranks"] == "4"]
    sent = {int(row["message_bytes"]) for row in rows if row["scaling"] == "strong"}
    assert sent == {8 * 64 * ((32 + 2 * 3) ** 2 - 32**2)}


def test_loads_that_differ_only_in_reductions_are_not_equal():
    config = STAR7 | made_up.CG
    solving, plain = (
        rank_load(each, Pattern.of(each, {}), (8, 8, 8), (2, 1, 1)) for each in (config, STAR7)
    )
    assert solving.bytes == plain.bytes
    assert solving != plain


@pytest.mark.parametrize("asked", [True, False])
def test_no_box_is_thinner_than_its_halo(asked):
    splitter = Splitter(str(harness.program("haloapp")) if asked else None)
    config = STAR7 | {"halo_depth": 4}
    assert splitter.process_grids(config, "grid", (16, 16, 16), [64, 128]) == {64: (4, 4, 4)}


@undrawn
def test_splits_are_haloapps(measured, tmp_path):
    program = harness.program("haloapp")
    words = [measured, "grid=1024", "fuse=1", "--max-ranks", 6, "--haloapp", program]
    assert main(["predict", *map(str, words), "-o", str(tmp_path)]) == 0
    rows = [row for row in read_csv(tmp_path / "predict-model.csv") if row["scaling"] == "strong"]
    splits = {row["ranks"]: row["process_grid"] for row in rows}
    assert splits["4"] == "1,2,2"
    for ranks in "26":
        check = [program, "grid=1024", "--check", "--ranks", ranks, "--json"]
        config = json.loads(harness.run_command(check, tmp_path).stdout)["config"]
        assert splits[ranks] == ",".join(map(str, config["process_grid"]))


@pytest.mark.parametrize("within_a_host", [True, False])
@pytest.mark.parametrize("grids", [(64, 64, 68, 72), (64, 96, 128, 256)])
@undrawn
def test_a_network_that_the_runs_cannot_resolve(tmp_path, capsys, within_a_host, grids):
    for number, grid in enumerate(grids):
        stuck = {"exchange_seconds": 0.065, "seconds_per_step": 0.065}
        made_up.write_point(tmp_path / f"{number}.h5", 8, grid=grid, summary=stuck)
    if within_a_host:
        made_up.write_point(tmp_path / "within.h5", 2, grid=64)
    assert main(["predict", str(tmp_path), "--max-ranks", "1", "fuse=1"]) == 0
    text = capsys.readouterr().out
    assert "cannot separate the network's latency from its bandwidth" in text
    assert text.count("(not separated)") == 2


def test_projection_takes_the_given_network(measured, tmp_path):
    words = ["grid_per_rank=100", "--latency-us", "1000", "--bandwidth-gbs", "1", "-o", tmp_path]
    assert main(["predict", str(measured), *map(str, words)]) == 0
    last = {
        (row["scaling"], row["schedule"], row["fuse"]): float(row["seconds_per_step"])
        for row in read_csv(tmp_path / "predict-model.csv")
        if row["ranks"] == "100000"
    }
    assert len(last) == 8
    sent = 6 * 100 * 100 * 8
    exchange = 6 * made_up.PER_MESSAGE + sent * made_up.PER_BYTE + 1e-3 + sent / 1e9
    compute = made_up.LAUNCH + 1e6 * made_up.PER_CELL
    assert last["weak", "overlap", "1"] == pytest.approx(exchange)
    assert last["weak", "serial", "1"] == pytest.approx(exchange + compute)
    assert last["weak", "overlap", "4"] < exchange
    warnings = ParsedPage(tmp_path / "predict.html").warnings
    assert "a model, not a measurement" in warnings[0]
    assert "fuse=4 was not measured" in warnings[1]


@undrawn
def test_assumptions_that_flatter_are_warned_of(tmp_path):
    with h5py.File(made_up.write_point(tmp_path / "a.h5", 2, grid=64), "a") as file:
        del file["summary/findings"]
        file["summary/findings"] = table(code=["messages_late"], text=["late"], rank_count=[0])
    words = [tmp_path, "--latency-us", 2, "--max-ranks", 2]
    assert main(["predict", *map(str, words)]) == 0
    warnings = " ".join(ParsedPage(tmp_path / "predict.html").warnings)
    assert "Give --bandwidth-gbs." in warnings
    assert "read the serial lines" in warnings
    assert "No fitted run overlapped" not in warnings


@undrawn
def test_a_run_in_one_piece_is_fitted_as_serial(tmp_path):
    for grid in (64, 1024):
        made_up.write_point(tmp_path / f"{grid}.h5", 2, grid=grid, summary={"one_piece": 1})
    runs = collect([tmp_path]).runs
    for run in runs:
        serial = run.figure("compute_seconds") + run.figure("exchange_seconds")
        assert fit_model(runs).run_seconds(run) == pytest.approx(serial)
    assert main(["predict", str(tmp_path), "--max-ranks", "2"]) == 0
    assert "shell=on" in " ".join(ParsedPage(tmp_path / "predict.html").warnings)


def test_a_solve_in_one_piece_keeps_its_vector_passes(haloapp):
    result = haloapp(
        grid=16, equation="poisson", steps=4, loopback=True, shell=False, backend="cpu"
    )
    assert 0 < fit_model(collect([result.folder]).runs).vectors < 1


@pytest.mark.parametrize(("delay", "status"), [(1.0, 0), (1.3, 1)])
@undrawn
def test_validation_on_runs_left_out(measured, tmp_path, delay, status):
    slow_link = {"link_latency_us": 500.0}
    left_out = made_up.write_point(tmp_path / "x.h5", 2, grid=96, config=slow_link, delay=delay)
    words = [measured, left_out, "--validate", left_out, "-o", tmp_path, "--max-ranks", 8]
    assert main(["predict", *map(str, words)]) == status
    (row,) = (row for row in read_csv(tmp_path / "predict-runs.csv") if row["fitted"] == "0")
    assert float(row["error"]) == pytest.approx(1 / delay - 1, abs=1e-6)


@pytest.mark.parametrize(
    "words",
    [["grid=1,024"], ["fuse=9"], ["transport=nccl"], ["link_latency_us=1"], ["--latency-us=-1"]],
)
def test_bad_input_is_one_line(measured, tmp_path, capsys, words):
    assert main(["predict", str(measured), "-o", str(tmp_path), *words]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
    assert not list(tmp_path.iterdir())
