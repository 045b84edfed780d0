"""What a study's page says first, and how its panels are drawn."""

import math
from xml.etree import ElementTree

import pytest

from halotools.study import figures, panels
from halotools.study.cli import main
from halotools.study.compare import charts
from halotools.study.compare.pairs import read_side
from halotools.study.compare.verdicts import Comparison
from halotools.study.curves import collect
from halotools.study.headline import verdict
from halotools.study.opening import opening
from study_tools import ParsedPage, read_csv
from synthetic_study import CG, append_rows, write_point, write_study


def other_work(file):
    append_rows(
        file, "summary/findings", {"code": [b"other_work"], "text": [b""], "rank_count": [0]}
    )


def timed(folder, steps, compute=None, **options):
    """`steps` has each rank count's repeats."""
    for ranks, repeats in steps.items():
        for number, step in enumerate(repeats):
            summary = {"seconds_per_step": step, "compute_seconds": compute or step}
            summary |= options.get("summary", {})
            own = options | {"summary": summary}
            write_point(folder / f"{ranks}-{number}.h5", ranks, per_rank=32, **own)
    return collect([folder])


def test_the_verdict_in_plain_words(tmp_path):
    lead = opening(timed(tmp_path, {1: [1.0], 2: [1.1], 8: [2.0]}, 1.0), [], [], [], 0.8)
    assert (lead.alarms, lead.panel.name) == ([], "efficiency")
    assert lead.sentences == [
        "8 processes work 4 times as fast as 1 on a job that grows with them, which is 50% of the "
        "ideal; up to 2 processes reach 80% of it. Most of the loss is communication between the "
        "processes."
    ]


def test_the_fastest_solver_is_the_one_that_ends_first(tmp_path):
    for name, step, iterations in (("none", 1.0, 500), ("multigrid", 5.0, 8)):
        options = {"config": CG | {"preconditioner": name}}
        options["summary"] = {"step": iterations, "converged": True, "gcells_per_s": 1 / step}
        timed(tmp_path / name, {1: [step], 2: [step]}, **options)
    lead = opening(collect([tmp_path]), [], [], [], 0.8)
    assert "preconditioner=multigrid, the fastest of 2" in lead.sentences[0]


def test_a_solver_is_held_against_other_equations_by_its_step(tmp_path):
    solved = {"step": 8, "converged": True, "gcells_per_s": 0.2}
    timed(tmp_path / "poisson", {1: [5.0], 2: [5.0]}, config=CG, summary=solved)
    timed(tmp_path / "diffusion", {1: [1.0], 2: [1.0]}, summary={"gcells_per_s": 1.0})
    lead = opening(collect([tmp_path]), [], [], [], 0.8)
    assert "equation=diffusion, the fastest of 2" in lead.sentences[0]


@pytest.mark.parametrize(("busy", "alarms"), [(1, 0), (2, 1)])
def test_other_work_is_an_alarm_if_most_runs_had_it(tmp_path, busy, alarms):
    for number in range(3):
        write_point(
            tmp_path / f"{number}.h5", 2, grid=32, edit=other_work if number < busy else None
        )
    assert len(opening(collect([tmp_path]), [], [], [], 0.8).alarms) == alarms


@pytest.mark.usefixtures("undrawn")
def test_other_work_comes_first_and_noise_is_called_noise(tmp_path, capsys):
    for number, hidden in enumerate((0.4, math.nan, math.nan)):
        summary = {"hidden": hidden, "hidden_uncertainty": 0.1, "checksum": str(number)}
        write_point(tmp_path / f"{number}.h5", 2, grid=32, summary=summary, edit=other_work)
    assert main(["report", str(tmp_path)]) == 3
    assert capsys.readouterr().out.startswith("Other work was using the machine during 3 of 3")
    page = ParsedPage(tmp_path / "report.html")
    assert [text[:10] for text in page.warnings[:2]] == ["Other work", "At least o"]
    assert page.text.index("Other work") < page.text.index("A step takes")
    assert "lost in noise" in page.text
    assert read_csv(tmp_path / "report-points.csv")[0]["hidden"] == ""


@pytest.mark.parametrize(
    ("reductions", "ending"),
    [(0.4, "alone take 400 ms."), (1.2, "could account for that communication."), (9, "compute.")],
)
def test_reductions_never_outlast_the_time_lost(tmp_path, reductions, ending):
    summary = {"reduction_seconds": reductions, "converged": 0}
    (curve,) = timed(tmp_path, {1: [1.0], 8: [1.5]}, 1.0, config=CG, summary=summary).curves
    assert verdict(curve, 0.8).endswith(ending)


def compared(folder, old, new):
    sides = (
        read_side(write_point(folder / f"{name}.h5", 2, grid=32, summary=summary))
        for name, summary in (("old", old), ("new", new))
    )
    return Comparison(*sides, 0.05)


def test_the_causes_of_a_regression_fit_within_it(tmp_path):
    old = {"seconds_per_step": 10, "compute_seconds": 4, "exchange_seconds": 4, "hidden": 0}
    new = {"seconds_per_step": 12, "compute_seconds": 10, "exchange_seconds": 6, "hidden": 0}
    (outcome,) = compared(tmp_path, old, new).outcomes
    assert outcome.causes == pytest.approx({"compute": 1.5, "exchange": 0.5})


def test_overlap_that_is_lost_in_noise_is_no_cause(tmp_path):
    old = {"seconds_per_step": 10, "compute_seconds": 10, "exchange_seconds": 5, "hidden": 1}
    (outcome,) = compared(
        tmp_path, old, old | {"seconds_per_step": 15, "hidden": math.nan}
    ).outcomes
    assert (outcome.verdict, outcome.causes) == ("slower", {})


def test_a_noisy_baseline_stretches_no_axis_and_makes_no_headline(tmp_path):
    collection = timed(tmp_path, {1: [1.0, 5.0, 6.0], 2: [1.0]})
    (axes,) = panels.alone(figures.scaling_panels(collection.curves, 0.8)["efficiency"]).axes
    assert axes.get_ylim() == (0, 150)
    assert [text.get_text() for text in axes.texts] == ["500"]
    assert "too noisy" in verdict(collection.curves[0], 0.8)
    assert "vary too much" in opening(collection, [], [], [], 0.8).sentences[0]


def test_a_comparisons_axes_end_at_twice_the_time(tmp_path):
    comparison = compared(tmp_path, {"seconds_per_step": 1}, {"seconds_per_step": 6})
    (changes,) = charts.changes_figure(comparison).axes
    (trend,) = charts.trend_figure(charts.trend([comparison]), ["old", "new"], 0.05).axes
    assert changes.get_xlim()[1] == trend.get_ylim()[1] == 100
    assert [text.get_text() for text in (*changes.texts, *trend.texts)] == ["500", "500"]


def test_a_panel_alone_fits_a_column_with_its_legend_and_caution(tmp_path):
    vary = {"initial": ["modes", "a/long/path/" * 8]}
    write_study(tmp_path, [1, 8], grid=64, vary=vary, summary={"emulated": 1, "shares_cores": 1})
    figure = panels.alone(figures.scaling_panels(collect([tmp_path]).curves, 0.8)["time"])
    figure.savefig(tmp_path / "a.svg")
    assert ElementTree.parse(tmp_path / "a.svg").getroot().get("width") == "244.8pt"
    drawn, (legend,), (axes,) = figure.get_tightbbox(), figure.legends, figure.axes
    assert 0 <= drawn.x0 < drawn.x1 <= 3.4
    assert 0 <= drawn.y0 < drawn.y1 <= figure.get_figheight()
    assert not legend.get_tightbbox().overlaps(axes.get_tightbbox())
    assert [text.get_text()[:9] for text in legend.texts] == [" initial=", " initial=", " ideal"]
    assert any("emulated" in text.get_text() for text in figure.texts)
    assert {text.get_fontsize() for text in (*legend.texts, *axes.get_yticklabels())} == {8}
