"""halostudy report, on made-up runs whose answers are known."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

from halotools.errors import UserError
from halotools.study import figures
from halotools.study.cautions import cautions
from halotools.study.cli import main
from halotools.study.curves import collect
from halotools.study.floors import Floors, host_rates
from halotools.study.folder import Record
from halotools.study.headline import verdict
from halotools.study.outliers import suspects
from halotools.study.panels import alone
from halotools.study.tables import cell
from study_tools import ParsedPage, read_csv
from synthetic_study import CG, describe_hosts, write_point, write_study


def timed(folder, seconds, compute=None, **size):
    for ranks, step in seconds.items():
        summary = {"seconds_per_step": step, "compute_seconds": (compute or seconds)[ranks]}
        write_point(folder / f"{ranks}.h5", ranks, summary=summary, **size)
    return collect([folder])


def test_strong_efficiency_against_a_chosen_baseline(tmp_path):
    collection = timed(tmp_path, {1: 10.0, 2: 4.0, 8: 2.0}, grid=64)
    collection.set_baseline(2)
    (curve,) = collection.curves
    assert curve.scaling == "strong"
    assert [curve.speedup(p).median for p in curve.points] == pytest.approx([0.4, 1, 2])
    assert [curve.efficiency(p).median for p in curve.points] == pytest.approx([0.8, 1, 0.5])
    with pytest.raises(UserError, match="they have 1, 2, 8"):
        collection.set_baseline(4)


def test_weak_efficiency_and_why_it_falls(tmp_path):
    steps, compute = {1: 1.0, 2: 1.1, 8: 2.0}, {1: 1.0, 2: 1.0, 8: 1.1}
    (curve,) = timed(tmp_path, steps, compute, per_rank=32).curves
    assert curve.scaling == "weak"
    assert curve.speedup(curve.points[-1]).median == pytest.approx(4)
    for part in ("50% efficient against 1 rank", "80% at 8 ranks", "90% is exposed exchange"):
        assert part in verdict(curve, 0.8)


@pytest.mark.parametrize(("size", "work"), [({"grid": 64}, 1), ({"per_rank": 32}, 8)])
def test_ranks_on_one_gpu_are_held_against_that_gpu(tmp_path, size, work):
    for ranks, step, compute in ((1, 1.0, 1.0), (8, 1.25 * work, 1.05 * work)):
        times = {"seconds_per_step": step, "compute_seconds": compute}
        summary = times | {"gpus": 1, "ranks_per_gpu": ranks}
        write_point(tmp_path / f"{ranks}.h5", ranks, summary=summary, **size)
    text = verdict(collect([tmp_path]).curves[0], 0.8)
    assert "on one shared GPU, which keeps 80% of its rate with 1 rank" in text
    assert "80% is exposed exchange" in text


@pytest.mark.usefixtures("undrawn")
def test_4096_ranks(tmp_path):
    write_study(tmp_path, [64, 4096], repeats=3, grid=1024, slow=1234, slow_link_host="node77")
    assert main(["report", str(tmp_path)]) == 0
    page = ParsedPage(tmp_path / "report.html")
    assert len(page.text) < 12_000
    assert [source[:11] for source in page.sources] == ["data:image/"] * 5
    assert {path.stem.removeprefix("report-") for path in tmp_path.glob("*.png")} == {
        *("verdict", "strong", "strong-time", "strong-speedup", "strong-efficiency"),
        *("strong-exposed", "strong-exposed-time", "strong-exposed-share"),
        *("strong-phases", "strong-phases-1", "ranks", "ranks-compute", "ranks-hosts"),
    }
    assert "worth a check: node308, node77." in page.text
    assert not page.warnings
    assert "node77 (slow_links in 3 of its 3 runs)" in page.text
    slow = read_csv(tmp_path / "report-slow.csv")
    assert {(row["kind"], row["host"]) for row in slow} == {("host", "node308"), ("link", "node77")}
    base, _ = read_csv(tmp_path / "report-points.csv")
    spread = [float(base[f"efficiency{end}"]) for end in ("_min", "", "_max")]
    assert spread == pytest.approx([1 / 1.04, 1, 1 / 0.98])


@pytest.mark.usefixtures("undrawn")
def test_a_healthy_study_does_not_hide_a_throttled_one(tmp_path, monkeypatch):
    healthy = write_study(tmp_path / "healthy", [64], repeats=3, grid=256).folder
    throttled = write_study(tmp_path / "throttled", [64], grid=256, slow_link_host="node3").folder
    drawn, draw = [], figures.rank_panels
    monkeypatch.setattr(figures, "rank_panels", lambda *on: drawn.extend(draw(*on)) or drawn)
    assert main(["report", str(healthy), str(throttled), "-o", str(tmp_path / "a.html")]) == 0
    assert {row["blamed"] for row in read_csv(tmp_path / "a-slow.csv")} == {"node3"}
    assert [label.get_text() for label in alone(drawn[1]).axes[0].get_yticklabels()] == ["node3"]
    text = ParsedPage(tmp_path / "a.html").text
    for words in ("Found slow: node3 (slow_links in 1 of its 4 runs).", "node3 →", "Check node3"):
        assert words in text


@pytest.mark.parametrize(("dropped", "named"), [("slow_links", ["node3"]), ("finding_ranks", [])])
def test_hosts_are_named_by_haloapps_findings_alone(tmp_path, dropped, named):
    path = write_point(tmp_path / "a.h5", 64, grid=256, slow_link_host="node3")
    with h5py.File(path, "a") as file:
        rows = file.pop(f"summary/{dropped}")[()]
        if not named:  # older files have no table of slow links, but all have this one
            file[f"summary/{dropped}"] = rows[:0]
    assert [suspect.host for suspect in suspects(collect([path]).runs)] == named


def test_a_rank_is_as_slow_as_haloapp_says(haloapp):
    haloapp(ranks=2, grid=12, steps=2, backend="cpu", transport="mpi")
    (run,) = collect([haloapp.folder / "haloapp.h5"]).runs
    # Of two, haloapp takes the faster as the usual one.
    assert run.slowness == pytest.approx(run.cell_seconds / run.cell_seconds.min(), rel=1e-12)


def test_an_older_file_keeps_its_ratio_over_the_median(tmp_path):
    (run,) = collect([write_point(tmp_path / "a.h5", 2, grid=64, slow=1)]).runs
    assert run.slowness == pytest.approx([1 / 1.25, 1.5 / 1.25], rel=0.03)


def test_one_path_with_other_values_is_another_problem(haloapp, tmp_path):
    for value in (1.0, 2.0):
        with h5py.File(tmp_path / "start.h5", "w") as file:
            file["t"] = np.full((4, 4, 4), value)
        start = f"{tmp_path}/start.h5:/t"
        output = tmp_path / f"runs/from{value}"
        output.parent.mkdir(exist_ok=True)
        haloapp(ranks=None, initial=start, steps=2, backend="cpu", analyze=False, output=output)
    collection = collect([tmp_path / "runs"])
    text = " ".join(cautions(collection))
    assert len(collection.runs) == 2
    assert "these are 2 problems" in text
    assert "Checksums differ" not in text


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"summary": {"ranks_per_gpu": 2, "gpus": 1, "mps": 1}}, "shared one GPU, up to 2"),
        ({"summary": {"ranks_per_gpu": 2, "gpus": 1}}, "without MPS"),
        ({"summary": {"shares_cores": 1}}, "Shared cores: at 2 ranks"),
        ({"summary": {"emulated": 1}}, "Emulated link"),
        ({"summary": {"checksum": "bad"}}, "Checksums differ"),
        ({"summary": {"verification": "failed"}}, "failed verification"),
        ({"summary": {"verification": "skipped"}}, "Unverified"),
        ({"config": {"transport": "mpi"}}, "transport is mpi at 2 ranks; staged at 1 rank"),
        ({"config": {"precision": "single"}, "summary": {"checksum": "other"}}, "precision is"),
    ],
)
def test_warnings(tmp_path, change, warning):
    larger, _ = write_study(tmp_path, [1, 2], grid=32).launches()
    assert cautions(collect([tmp_path])) == []
    write_point(larger.file(".h5"), 2, grid=32, **change)
    (text,) = cautions(collect([tmp_path]))
    assert warning in text


def test_a_change_of_launcher_is_not_comparable(tmp_path):
    launch, _ = write_study(tmp_path, [1, 2], grid=32).launches()
    launch.save(replace(launch.record(), launcher="srun"))
    (text,) = cautions(collect([tmp_path]))
    assert "srun" in text


def test_loose_files_make_a_curve_for_each_transport(tmp_path):
    for name, ranks in {"auto": 1, "mpi": 2, "staged": 2}.items():
        write_point(tmp_path / f"{name}.h5", ranks, grid=32, config={"transport": name})
    curves = collect(list(tmp_path.iterdir())).curves
    assert {curve.label: [point.ranks for point in curve.points] for curve in curves} == {
        "transport=mpi": [1, 2],
        "transport=staged": [1, 2],
    }


def test_studies_of_different_sizes_are_not_comparable(tmp_path):
    folders = [write_study(tmp_path / str(n), [1, 2], grid=n).folder for n in (32, 64)]
    (text,) = cautions(collect(folders))
    assert "differ in size" in text


def test_a_damaged_file_costs_only_itself(tmp_path, capsys):
    damaged = write_study(tmp_path, [1, 2], grid=32).launches()[0].file(".h5")
    damaged.write_bytes(damaged.read_bytes()[:3000])
    assert "truncated" in cautions(collect([tmp_path]))[0]
    (tmp_path / "study.json").write_text("[]")
    (tmp_path / "empty").mkdir()
    for source in (damaged, tmp_path, tmp_path / "empty", tmp_path / "absent"):
        assert main(["report", str(source)]) == 2
        assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.mark.usefixtures("roughly_drawn")
def test_users_text_stays_text(tmp_path):
    hostile = '=1+1"<script>$\\frac{$&amp;'
    study = write_study(
        tmp_path / "s", [1, 8], grid=32, host=hostile, slow=5, vary={"initial": [hostile]}
    )
    assert main(["report", str(study.folder), "-o", str(tmp_path / "a.html"), "--format=svg"]) == 0
    page = ParsedPage(tmp_path / "a.html")
    assert "script" not in page.tags
    assert f"{hostile}1" in page.text
    assert "<script" not in (tmp_path / "a-strong.svg").read_text()
    assert read_csv(tmp_path / "a-slow.csv")[0]["host"] == f"'{hostile}1"
    assert read_csv(tmp_path / "a-runs.csv")[0]["config_initial"] == f"'{hostile}"


def test_csv_cells():
    assert [cell(text) for text in ("-x", "+x", "@x", " =x", "\tx")] == [
        *("'-x", "'+x", "'@x", "' =x", "'\tx")
    ]
    assert [cell(value) for value in (-1.5, 7, True, None, float("nan"))] == [
        *("-1.5", "7", "1", "", "")
    ]


@pytest.mark.usefixtures("undrawn")
def test_a_weak_study_of_a_solver_tells_iterations_from_their_speed(tmp_path):
    for ranks, iterations in ((1, 100), (8, 200)):
        summary = {"step": iterations, "seconds_per_step": 0.01, "checksum": str(ranks)}
        write_point(tmp_path / f"{ranks}.h5", ranks, per_rank=32, config=CG, summary=summary)
    assert main(["report", str(tmp_path)]) == 0
    page = ParsedPage(tmp_path / "report.html")
    for words in ("100% efficient", "200 iterations and 2 s, against 100 and 1 s", "9.00e-11"):
        assert words in page.text
    assert "vector passes" in page.text
    assert not page.warnings
    rows = read_csv(tmp_path / "report-points.csv")
    assert [(r["iterations"], r["solve_seconds"]) for r in rows] == [("100", "1"), ("200", "2")]


@pytest.mark.parametrize(
    ("config", "summary", "warnings"),
    [
        ({}, {"step": 101}, ["Checksums differ"]),
        ({"tolerance": 1e-12}, {}, ["Not comparable"]),
        ({}, {"step": 50, "converged": 0, "stopped_by": "time_limit"}, ["Not converged"]),
    ],
)
def test_a_solver_must_end_alike_on_any_ranks(tmp_path, config, summary, warnings):
    larger, _ = write_study(tmp_path, [1, 2], grid=32, config=CG).launches()
    summary = summary | {"checksum": "other"}
    write_point(larger.file(".h5"), 2, grid=32, config=CG | config, summary=summary)
    collection = collect([tmp_path])
    assert [" ".join(text.split()[:2]).strip(":") for text in cautions(collection)] == warnings
    assert ("The solve takes" in verdict(collection.curves[0], 0.8)) == ("converged" not in summary)


def test_another_velocity_model_is_another_problem(tmp_path):
    for ranks in (1, 2):
        wave = {"equation": "wave", "speed": "v.h5:/v"}
        path = write_point(tmp_path / f"{ranks}.h5", ranks, grid=32, config=wave)
        with h5py.File(path, "a") as file:
            file.attrs["problem"] += f"speed_checksum={ranks}\n"
    (text,) = cautions(collect([tmp_path]))
    assert "speed=v.h5:/v held other values" in text


def test_a_stored_study_of_two_volumes_makes_two_curves(tmp_path):
    for launch in write_study(tmp_path, [1, 2], grid=32, config={"speed": "v.h5:/v"}).launches():
        with h5py.File(launch.file(".h5"), "a") as file:
            file.attrs["problem"] += f"speed_checksum={launch.ranks}\n"
    assert [len(curve.runs) for curve in collect([tmp_path]).curves] == [1, 1]


def test_a_file_with_no_equation_is_of_diffusion(tmp_path):
    configs = {1: {}, 2: {"equation": "diffusion", "reduce_every": 0}, 4: CG}
    for ranks, config in configs.items():
        write_point(tmp_path / f"{ranks}.h5", ranks, grid=32, config=config)
    collection = collect([tmp_path])
    assert {curve.label: [p.ranks for p in curve.points] for curve in collection.curves} == {
        "equation=diffusion": [1, 2],
        "equation=poisson": [4],
    }
    assert any("differ in equation" in text for text in cautions(collection))


@pytest.mark.usefixtures("undrawn")
def test_the_page_names_the_system_its_nodes_its_tails_and_its_energy(tmp_path):
    for ranks, step in ((4, 1.0), (8, 1.2), (16, 2.0), (32, 1.2)):
        summary = {"seconds_per_step": step, "joules_per_step": 500.0 * ranks}
        summary |= {"step_p50_seconds": step, "step_p99_seconds": 7.0, "step_max_seconds": 11.0}
        write_point(
            tmp_path / f"{ranks}.h5", ranks, per_rank=1000, summary=summary, edit=describe_hosts
        )
    flags = ["--title", "Acceptance", "--system", "Made-up", "--efficiency", "75"]
    assert main(["report", str(tmp_path), *flags]) == 0
    text = ParsedPage(tmp_path / "report.html").text
    for words in (
        "Made-up: Acceptance",
        "keeps 75% is 8 ranks on 2 nodes",
        "7 s11 s2 kJ500 nJ200 kJ",
    ):
        assert words in text
    assert "cpu_modelMade-up CPU" in text
    assert read_csv(tmp_path / "report-points.csv")[0]["solution_joules"] == "200000"
    (nodes,) = (
        alone(figures.scaling_panels(collect([tmp_path]).curves, 0.75)["time"]).axes[0].child_axes
    )
    assert [label.get_text() for label in nodes.get_xticklabels()] == ["8", "4", "2", "1"]


def test_an_unfinished_solve_has_no_energy_to_solution(tmp_path):
    summary = {"joules_per_step": 2.0, "converged": 0}
    (run,) = collect([write_point(tmp_path / "a.h5", 1, grid=8, config=CG, summary=summary)]).runs
    assert np.isnan(run.figure("solution_joules"))


@pytest.mark.usefixtures("undrawn")
def test_floors_fail_the_slow_hosts_and_not_their_neighbours(tmp_path, capsys):
    write_study(tmp_path, [64], grid=2048, slow=21, slow_link_host="node3")
    assert main(["report", str(tmp_path), "--min-gcells", "140", "--min-link-gbs", "5"]) == 4
    hosts = read_csv(tmp_path / "report-hosts.csv")
    assert [row["verdict"] for row in hosts] == ["fail"] * 2 + ["pass"] * 14
    failed = {row["host"]: row["reason"].split(maxsplit=1)[1] for row in hosts[:2]}
    assert failed == {"node5": "GCell/s is below 140", "node3": "link GB/s is below 5"}
    assert "Below a floor: node5" in capsys.readouterr().out
    assert main(["report", str(tmp_path), "--min-gcells", "100", "--min-link-gbs", "1"]) == 0


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("status", [1, 3])
def test_floors_do_not_pass_a_study_whose_largest_job_failed(tmp_path, status):
    largest, _ = write_study(tmp_path, [1, 8], grid=2048).launches()
    largest.save(Record("failed", "", status, 1.0, []))
    assert main(["report", str(tmp_path), "--min-gcells", "1"]) == status


def test_a_host_whose_only_neighbour_is_slow_is_not_blamed(tmp_path):
    collection = collect([write_point(tmp_path / "a.h5", 16, grid=64)])
    links = collection.runs[0].link_gbs
    links.clear()
    for a, b, rate in ((0, 1, 1.0), (1, 2, 1.0), (2, 3, 9.0)):
        links[f"node{a}", f"node{b}"] = links[f"node{b}", f"node{a}"] = rate
    assert {h.host: h.verdict for h in host_rates(collection, Floors(link_gbs=5))} == {
        "node0": "not judged",
        "node1": "fail",
        "node2": "pass",
        "node3": "pass",
    }


def test_a_floor_that_nothing_measures_is_refused(tmp_path, capsys):
    assert main(["report", str(write_point(tmp_path / "a.h5", 1, grid=8)), "--min-link-gbs=1"]) == 2
    assert "needs runs on several ranks" in capsys.readouterr().err
