"""A study over box sizes, on made-up runs whose answers are known."""

import math

import pytest

from halotools.study import opening, sizes
from halotools.study.cautions import cautions
from halotools.study.cli import main
from halotools.study.curves import collect
from halotools.study.folder import Record, Study
from study_tools import ParsedPage, read_csv
from synthetic_study import CG, write_point

SIDES = (16, 32, 64, 128)


def machine(latency=0.0, per_byte=0.0, **more):
    """A cell takes 1 ns, and nothing is hidden."""

    def summary(side):
        compute, sent = 1e-9 * side**3, 48 * side**2
        exchange = latency + per_byte * sent
        step = compute + exchange + more.get("reduction_seconds", 0)
        times = {"seconds_per_step": step, "compute_seconds": compute, "exchange_seconds": exchange}
        return times | {"message_bytes": sent, "launch_seconds": 1e-6} | more

    return summary


def sweep_of(folder, summaries, **options):
    """`summaries` has a list of repeats for each side."""
    for side, repeats in summaries.items():
        for number, summary in enumerate(repeats):
            write_point(
                folder / f"{side}-{number}.h5", 2, per_rank=side, summary=summary, **options
            )
    (sweep,) = sizes.sweeps(collect([folder]).curves)
    return sweep


@pytest.mark.parametrize(
    ("summary", "config", "words"),
    [
        (machine(latency=40e-6), {}, "45% of a step of 72.8 µs, bound by latency."),
        (machine(2e-6, per_byte=3e-10), {}, "66% of a step of 49.5 µs, bound by bandwidth."),
        (machine(12e-6, launch_seconds=3e-6), {}, "73% of a step of 44.8 µs, bound by launches."),
        (
            machine(9e-6, reduction_seconds=2e-5),
            CG,
            "53% of a step of 61.8 µs, bound by reductions.",
        ),
    ],
)
def test_the_smallest_box_and_what_bounds_the_next(tmp_path, summary, config, words):
    text = sizes.answer(sweep_of(tmp_path, {s: [summary(s)] for s in SIDES}, config=config))
    assert "still 80% of the step is 64×64×64 cells a rank" in text
    assert text.endswith(f"At 32×32×32 it is {words}")


@pytest.mark.parametrize(
    ("shares", "words"),
    [
        ([[0.85], [0.9]], "85% at the smallest, 16×16×16 cells a rank. The limit was not found"),
        (
            [[0.2], [0.799]],
            "under 80% of the step even at the largest box, 32×32×32 cells a rank: 79%",
        ),
        ([[0.9], [0.5], [0.9]], "not monotonic: it also reaches 80% at 16×16×16."),
        ([[0.9], [0.5], [0.9]], "is 64×64×64 cells a rank (90%)"),
        ([[0.5], [0.7, 0.85, 0.9]], "The repeats fall on both sides of 80% at 32×32×32."),
        ([[3.0], [0.5], [1.1]], "(100%). At 32×32×32 it is 50% of a step of 1 s, and no part"),
        ([[3.0], [0.5], [1.1]], "no usable timing of the computing at 16×16×16."),
        ([[math.nan], [math.nan]], "no smallest box can be given: with analyze=off"),
    ],
)
def test_an_answer_says_what_is_not_known(tmp_path, shares, words):
    summaries = {
        side: [{"seconds_per_step": 1.0, "compute_seconds": share} for share in repeats]
        for side, repeats in zip(SIDES, shares, strict=False)
    }
    config = {"analyze": "off" if math.isnan(shares[0][0]) else "on"}
    assert words in sizes.answer(sweep_of(tmp_path, summaries, config=config))


@pytest.mark.parametrize("shares", [(0.9, 0.9), (0.5, 0.9), (0.5, 0.5)])
def test_every_answer_says_if_nothing_was_sent(tmp_path, shares):
    silent = {"seconds_per_step": 1.0, "message_bytes": 0}
    sides = zip(SIDES, shares, strict=False)
    sweep = sweep_of(tmp_path, {side: [silent | {"compute_seconds": at}] for side, at in sides})
    assert "send no message" in sizes.answer(sweep)
    assert "nothing was communicated" in " ".join(opening._sizes([sweep]))


def test_sizes_too_alike_do_not_tell_latency_from_bandwidth(tmp_path):
    sweep = sweep_of(tmp_path, {side: [machine(1e-4)(side)] for side in (30, 32)})
    assert list(sweep.bounds) == ["the exchange"]


def test_sizes_that_chose_other_transports(tmp_path):
    study = Study(tmp_path, {}, {"grid": ["16", "32"]}, [2], 1)
    study.save()
    for launch, transport in zip(study.launches(), ("mpi", "staged"), strict=True):
        side = int(launch.varied["grid"])
        write_point(launch.file(".h5"), 2, grid=side, config={"transport": transport})
        launch.save(Record("ok", "", 0, 1.0, []))
    (text,) = cautions(collect([tmp_path]))
    assert "its sizes chose mpi, staged" in text


@pytest.mark.usefixtures("undrawn")
def test_each_transport_gets_its_answer_and_its_rows(tmp_path):
    latencies = {"mpi": 40e-6, "ipc": 8e-6}
    vary = {"grid_per_rank": ["64", "16", "32"], "transport": list(latencies)}
    study = Study(tmp_path, {}, vary, [8], 1)
    study.save()
    for launch in study.launches():
        side, transport = int(launch.varied["grid_per_rank"]), launch.varied["transport"]
        options = {
            "config": {"transport": transport},
            "summary": machine(latencies[transport])(side),
        }
        write_point(launch.file(".h5"), 8, per_rank=side, **options)
        launch.save(Record("ok", "", 0, 1.0, []))
    assert main(["report", str(tmp_path)]) == 0
    page = ParsedPage(tmp_path / "report.html")
    assert "On 8 processes with transport=mpi, each needs 64×64×64 cells; with fewer" in page.text
    assert "On 8 processes with transport=ipc, each needs 32×32×32 cells; with fewer" in page.text
    assert "efficien" not in page.text
    assert not page.warnings
    rows = read_csv(tmp_path / "report-sizes.csv")
    assert [(row["curve"], row["ranks"], row["cells_per_rank"]) for row in rows] == [
        (f"transport={name}", "8", str(side**3)) for name in latencies for side in SIDES[:3]
    ]
    figures = [float(rows[1][key]) for key in ("seconds_per_step", "compute_share")]
    assert figures == pytest.approx([72.768e-6, 32.768 / 72.768])


def test_a_run_that_sent_nothing_joins_the_curves_of_emulated_links(tmp_path):
    for ranks, latency in ((1, 0.0), (2, 50.0), (2, 90.0)):
        write_point(tmp_path / f"{latency}.h5", ranks, grid=32, config={"link_latency_us": latency})
    assert {c.label: [p.ranks for p in c.points] for c in collect([tmp_path]).curves} == {
        "link_latency_us=50": [1, 2],
        "link_latency_us=90": [1, 2],
    }
