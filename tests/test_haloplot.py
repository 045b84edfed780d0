"""haloplot: what its pictures and pages hold, and how it meets bad files."""

import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from matplotlib.image import imread

import harness
from halotools import style
from halotools.plot import compare, field, timeline
from halotools.plot.cli import main
from halotools.reader import PHASES, Run
from halotools.units import format_hidden
from same import Target
from synthetic_output import STEP, TRACED_STEPS, table, write_run

PNG = b"\x89PNG"
AWKWARD = "<b>&$\\nope{$ é"  # markup, mathtext that cannot be parsed, and not ASCII


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def haloplot(capsys):
    def call(*words, status=0):
        assert main([str(word) for word in words]) == status, capsys.readouterr()
        return capsys.readouterr()

    return call


class Html(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def numbered(shape=(5, 4, 3)):
    return np.arange(np.prod(shape), dtype=float).reshape(shape)


def bars(axes):
    """(begin, end, hatched) of each bar, in the axis's unit."""
    return sorted(
        (*np.round(path.get_extents().intervalx, 6).tolist(), bool(collection.get_hatch()))
        for collection in axes.collections
        for path in collection.get_paths()
        if len(path.vertices) > 2
    )


def test_every_command_takes_a_real_run(haloapp, haloplot, tmp_path):
    haloapp(ranks=2, grid=(12, 10, 8), steps=5, backend="cpu", link_latency_us=100)
    output = haloapp.folder / "haloapp.h5"
    haloplot("report", output, "-o", "page.html")
    page = Html("page.html")
    for words in ("12 x 10 x 8", "2 ranks", "was emulated", "Timeline", "message wait", "passed"):
        assert words in page.text
    assert page.tags.count("img") == 5
    assert all(source.startswith("data:image/png") for source in page.sources)
    haloplot("timeline", output, "-o", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {"bulk", "boundary", "message_wait", "unpack"} <= {event["name"] for event in events}
    assert "identical" in haloplot("compare", output, output).out


@pytest.mark.usefixtures("undrawn")
def test_a_solvers_page_and_trace(haloapp, haloplot):
    solved = haloapp(ranks=None, equation="poisson", grid=6, steps=500, backend="cpu")
    output = solved.folder / "haloapp.h5"
    haloplot("report", output, "-o", "page.html")
    text = Html("page.html").text
    ended = f"Converged after {solved.json['step']} iterations"
    for words in ("poisson (solver=cg)", ended, "reductions alone", "vector passes"):
        assert words in text
    assert f"{solved.json['residual']:.2e}" in text
    figure = timeline.draw_timeline([Run(output)], timeline.Choice())
    assert figure.axes[0].get_yticklabels()[-1].get_text() == "reduction"
    assert {"vector passes", "reduction"} <= {t.get_text() for t in figure.legends[0].get_texts()}


@pytest.mark.parametrize("analyze", [True, False])
def test_a_multigrid_page_has_its_levels(haloapp, haloplot, analyze):
    solve = {"equation": "poisson", "preconditioner": "multigrid", "grid": 16, "backend": "cpu"}
    haloplot(
        "report",
        haloapp(ranks=2, analyze=analyze, **solve).folder / "haloapp.h5",
        "-o",
        "page.html",
    )
    text = Html("page.html").text
    assert "preconditioner=multigrid" in text and "8 x 8 x 8" in text
    assert ("Time above the dashes" in text) == analyze


def test_the_default_steps_show_a_rare_reduction():
    with h5py.File(write_run("a.h5", ranks=1), "r+") as file:
        spans = file.pop("timings/trace")[()]
        columns = {name: spans[name] for name in spans.dtype.names}
        columns["phase"][-1] = columns["lane"][-1] = b"reduction"
        file["timings/trace"] = table(**columns)
    assert set(timeline.chosen_spans(Run("a.h5"), timeline.Choice())["step"]) == {2, 3}
    assert set(timeline.chosen_spans(Run(write_run("b.h5")), timeline.Choice())["step"]) == {1, 2}


def test_compare_names_the_equations_and_how_a_solver_ended(haloplot):
    unsolved = {"converged": 0, "residual": 0.025, "reduction_seconds": 3e-5}
    solver = {"equation": "poisson", "solver": "cg", "tolerance": 1e-5}
    write_run("a.h5", config={"equation": "wave", "reduce_every": 4})
    text = haloplot("compare", "a.h5", write_run("b.h5", config=solver, summary=unsolved)).out
    assert "wave (reduce_every=4) against poisson (solver=cg)" in text
    assert "B: Not converged after 100 iterations: the relative residual is 2.50e-02" in text
    assert "30 µs" in text


def test_the_kept_file_has_the_settings_of_a_new_diffusion_run(haloapp, haloplot):
    kept = harness.ROOT / "tests/data/format1.h5"
    problem = {"grid": (12, 10, 8), "variables": 2, "initial": "random", "steps": 20}
    new = haloapp(ranks=None, backend="cpu", analyze=False, **problem).folder / "haloapp.h5"
    text = haloplot("compare", kept, new).out
    assert "Equation: diffusion\n" in text
    assert "reduce_every" not in text


def test_a_step_with_no_unpack_is_drawn(haloapp, haloplot):
    settings = {"grid": 8, "steps": 2, "transport": "ipc"} | Target("emulated").options()
    for loopback, phases in ((True, {"boundary", "message_wait", "bulk"}), (False, {"bulk"})):
        output = haloapp(loopback=loopback, **settings).folder / "haloapp.h5"
        haloplot("timeline", output, "-o", "steps.png")
        haloplot("timeline", output, "-o", "trace.json")
        events = json.loads(Path("trace.json").read_text())["traceEvents"]
        assert {event["name"] for event in events} & set(PHASES) == phases


@pytest.mark.usefixtures("undrawn")
def test_the_pages_settings_repeat_the_run(haloapp, haloplot):
    problem = {"alpha": 1 / 30, "boundary": "periodic,neumann,dirichlet", "initial": "random"}
    first = haloapp(ranks=None, grid=(6, 5, 4), steps=3, backend="cpu", analyze=False, **problem)
    haloplot("report", first.folder / "haloapp.h5", "-o", "page.html")
    Path("again.cfg").write_text(Path("page.html").read_text().split("<pre>")[1].split("</pre>")[0])
    assert haloapp(Path("again.cfg").resolve(), ranks=None).checksum == first.checksum


def test_a_run_that_measured_nothing_still_gets_a_page(haloapp, haloplot):
    haloapp(ranks=None, grid=4, steps=0, backend="cpu", analyze=False, write_fields=False)
    output = haloapp.folder / "haloapp.h5"
    haloplot("report", output, "-o", "page.html")
    assert "img" not in Html("page.html").tags
    assert "analyze=on" in haloplot("timeline", output, status=2).err
    assert "write_fields=on" in haloplot("field", output, status=2).err


def test_the_kept_file_of_format_1_is_drawn(haloplot):
    shutil.copy(harness.ROOT / "tests/data/format1.h5", "kept.h5")
    for command in ("report", "timeline", "field"):
        haloplot(command, "kept.h5")
    assert "Field" in Html("kept.html").text
    for name in ("kept.timeline.png", "kept.field.png"):
        assert Path(name).read_bytes().startswith(PNG)


def test_time_beyond_a_kernels_time_alone_is_hatched():
    run = Run(write_run("a.h5", ranks=1))
    drawn = bars(timeline.draw_timeline([run], timeline.Choice(steps=[range(1, 2)])).axes[0])
    assert [bar for bar in drawn if bar[2]] == [(10, 500, True)]  # microseconds
    assert (500, 600, False) in drawn
    assert (0, 800, False) in drawn
    assert len(drawn) == len(STEP) + 1


def test_a_kernel_that_was_slow_by_itself_is_not_hatched():
    with h5py.File(write_run("a.h5", ranks=1), "r+") as file:
        trace = file["timings/trace"][:]
        trace = trace[np.isin(trace["phase"], [b"bulk", b"boundary"])]
        trace["alone"] = np.where(trace["phase"] == b"bulk", 4e-4, 1e-5)
        del file["timings/trace"]
        file["timings/trace"] = trace
    spans = timeline.chosen_spans(Run("a.h5"), timeline.Choice())
    assert set(spans["phase"][timeline.held_up(spans) > 0]) == {"boundary"}


def test_runs_share_one_scale_and_are_titled_by_what_differs():
    write_run("a.h5")
    with h5py.File(write_run("b.h5", config={"priority": "equal"}), "r+") as file:
        file["timings/trace"]["end"] = file["timings/trace"]["end"] + 8e-3
    upper, lower = timeline.draw_timeline([Run("a.h5"), Run("b.h5")], timeline.Choice()).axes
    assert upper.get_xlim() == lower.get_xlim()
    assert upper.get_xlim()[1] > 9.9
    assert [axes.get_title("left") for axes in (upper, lower)] == [
        "a.h5 priority=high",
        "b.h5 priority=equal",
    ]


def test_the_chrome_trace_holds_every_span_of_every_run(haloplot):
    haloplot("timeline", write_run("a.h5", 6), write_run("b.h5", 1), "-o", "t.json")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert len(spans) == 7 * TRACED_STEPS * len(STEP)
    named = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    assert {(span["pid"], span["tid"]) for span in spans} == named
    assert len(named) == 7 * 5
    pack = next(s for s in spans if s["name"] == "boundary" and s["args"]["step"] == 2)
    assert (pack["ts"], pack["dur"], pack["args"]["held_up_us"]) == (2010, 590, 490)


def test_thousands_of_ranks_give_a_short_page_that_shows_the_slow_one(haloplot):
    run = Run(write_run("big.h5", 4096, slow=3001))
    assert set(timeline.chosen_spans(run, timeline.Choice())["rank"]) == {0, 1, 2, 3001}
    haloplot("report", "big.h5")
    assert "node750" in Html("big.html").text
    assert Path("big.html").stat().st_size < 1 << 20
    assert "--ranks" in haloplot("timeline", "big.h5", "--ranks", "0-99", status=2).err


def test_users_text_stays_text(haloplot):
    name = f"{AWKWARD}.h5"
    write_run(name, host=AWKWARD, fields=[numbered()], config={"stencil": AWKWARD})
    haloplot("report", name, "-o", "page.html")
    page = Html("page.html")
    assert page.text.count(AWKWARD) >= 5
    assert page.tags.count("b") == Path("page.html").read_text().count('class="tile"')
    haloplot("timeline", name, "-o", "lanes.svg")
    assert ElementTree.parse("lanes.svg").getroot().tag.endswith("svg")


@pytest.mark.usefixtures("undrawn")
def test_a_page_never_overstates(haloplot):
    summary = {"hidden_uncertainty": 0.8, "verification": "failed", "ranks_per_gpu": 2}
    haloplot("report", write_run("a.h5", config={"fuse": 4}, summary=summary))
    text = Html("a.html").text
    for words in ("lost in noise", "Verification failed", "without MPS"):
        assert words in text
    assert "59%" not in text
    assert "of copy bandwidth" not in text


@pytest.mark.usefixtures("undrawn")
def test_repeated_work_is_no_share_of_copy_bandwidth(haloplot):
    haloplot("report", write_run("a.h5"), write_run("b.h5", config={"work": 8}))
    assert "of copy bandwidth" in Html("a.html").text
    assert "of copy bandwidth" not in Html("b.html").text


@pytest.mark.parametrize(
    ("hidden", "noise", "text"),
    [
        (0.99, 0.01, "99%"),
        (0.25, 0.171, "25% ± 18%"),
        (1.125, 0.01, "100% ± 13%"),
        (1.56, 0.11, "lost in noise"),
        (0.5, float("nan"), "50%"),
    ],
)
def test_hidden_is_quoted_with_its_noise_and_never_above_all(hidden, noise, text):
    assert format_hidden(hidden, noise) == text


def test_each_slice_shows_its_own_cells():
    values = numbered()
    run = Run(write_run("a.h5", fields=[-values, values]))
    figure = field.draw_field([run], "u1", [("z", 4), ("y", None), ("x", 0)])
    panels = [axes for axes in figure.axes if axes.images]
    expected = [(values[4], "xy"), (values[:, 2], "xz"), (values[:, :, 0], "yz")]
    for axes, (cells, names) in zip(panels, expected, strict=True):
        np.testing.assert_array_equal(axes.images[0].get_array(), cells)
        assert axes.get_xlabel() + axes.get_ylabel() == names


def test_long_sides_are_sampled_and_cells_that_are_not_finite_are_counted():
    values = numbered((1, 2, 2000))
    values[0, 0, 0] = np.nan
    axes = field.draw_field([Run(write_run("a.h5", fields=[values]))], "u0", [("z", 0)]).axes[0]
    assert axes.images[0].get_array().shape == (2, 500)
    assert axes.get_xlabel() == "x (one cell in 4)"
    assert "1 not finite" in axes.get_title("left")


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="no count of bytes read")
def test_slices_read_a_small_part_of_the_file():
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    values = np.zeros((64, 64, 512))
    run = Run(write_run("a.h5", fields=[values]))
    before = bytes_read()
    for plane in field.MIDDLE_PLANES:
        field.read_slice(run, "u0", plane)
    assert bytes_read() - before < values.nbytes / 8


def test_compare_gives_settings_speed_and_the_place_of_a_difference(haloplot, monkeypatch):
    monkeypatch.setattr(compare, "CHUNK_CELLS", 2)
    changed = numbered()
    changed[4, 1, 2] += 0.25
    changed[0, 0, 1] += 0.125
    write_run("a.h5", fields=[numbered(), numbered()])
    write_run(
        "b.h5",
        fields=[numbered(), changed],
        config={"priority": "equal"},
        summary={"gcells_per_s": 150.0},
    )
    text = haloplot("compare", "a.h5", "b.h5", status=3).out
    assert ["priority", "high", "equal"] in [line.split() for line in text.splitlines()]
    assert "stencil" not in text
    assert "1.500 times" in text
    assert "u1: 2 of 60 cells differ, by up to 0.25 at x,y,z = 2,1,4" in text
    haloplot("compare", "a.h5", "b.h5", "--tolerance", "0.25")
    haloplot("compare", "a.h5", "b.h5", "--tolerance", "0.2", status=3)


@pytest.mark.parametrize(
    ("first", "second", "flags", "status"),
    [
        ([[[[np.nan]]]], [[[[1.0]]]], ["--tolerance", "1e300"], 3),
        ([[[[0.0]]]], [[[[-0.0]]]], [], 3),
        ([[[[0.5]]]], np.float32([[[[0.5]]]]), [], 0),
        ([[[[0.1]]]], np.float32([[[[0.1]]]]), [], 3),
        ([[[[1.0, 1.0]]]], [[[[1.0], [1.0]]]], [], 3),
        ([[[[1.0]]]], [[[[1.0]]], [[[1.0]]]], [], 3),
    ],
)
def test_compare_at_the_edges(haloplot, first, second, flags, status):
    write_run("a.h5", fields=np.asarray(first))
    write_run("b.h5", fields=np.asarray(second))
    assert (
        "fields differ" in haloplot("compare", "a.h5", "b.h5", *flags, status=status).out
    ) == bool(status)


def test_compare_falls_back_on_checksums(haloplot):
    write_run("a.h5", fields=[numbered()])
    assert "only checksums" in haloplot("compare", "a.h5", write_run("b.h5")).out
    haloplot("compare", "a.h5", write_run("c.h5", summary={"checksum": "ff"}), status=3)


def test_compare_needs_far_less_memory_than_a_field(monkeypatch):
    monkeypatch.setattr(compare, "CHUNK_CELLS", 1 << 14)
    values = np.ones((2, 2, 1 << 19))  # even a row is many chunks
    runs = Run(write_run("a.h5", fields=[values])), Run(write_run("b.h5", fields=[-values]))
    tracemalloc.start()
    found = compare.field_difference(*runs, "u0")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.cells, found.largest) == (values.size, 2)
    assert peak < values.nbytes / 8


@pytest.mark.usefixtures("undrawn")
def test_no_two_outputs_share_a_page(haloplot):
    names = ["run_a0.1", "run_a0.05", "b", "b.h5", "c.h5"]
    haloplot("report", *map(write_run, names))
    pages = ["run_a0.1", "run_a0.05", "b", "b.h5", "c"]
    for name, page in zip(names, pages, strict=True):
        assert f"output = {name}\n" in Html(f"{page}.html").text


@pytest.mark.parametrize(("count", "tiles"), [(60, 60), (130, field.MOST_TILES)])
def test_many_snapshots_make_a_contact_sheet(haloplot, monkeypatch, count, tiles):
    def snapshot(step):
        own = {"config": {"output": "run.h5"}, "summary": {"step": step}}
        return write_run(f"run.{step:03}.h5", fields=[numbered((4, 4, 4)) * step], **own)

    drawn = []
    monkeypatch.setattr("halotools.plot.cli.save_figure", lambda figure, _: drawn.append(figure))
    haloplot("field", *map(snapshot, range(count)))
    (figure,) = drawn
    labels = [text.get_text() for text in figure.axes[0].texts]
    assert len(figure.axes[0].images) == len(set(labels)) == tiles
    assert (labels[0], labels[-1]) == ("step 0", f"step {count - 1}")
    style.save_figure(figure, Path("sheet.png"))
    assert max(imread("sheet.png").shape) < 2000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["timeline", "--ranks", "2"], "ranks 0-1 only"),
        (["timeline", "--steps", "1-99999999999"], "steps 0-3 only"),
        (["timeline", "-o", "a.gif"], ".png, .svg or .pdf"),
        (["timeline", "--title", "x", "--title", "y"], "once for each"),
        (["field", "--plane", "x=3"], "x runs from 0 to 2"),
        (["field", "--variable", "1"], "only u0"),
        (["report", "-o", "a.h5"], "not replaced"),
        (["lab"], "written by haloapp"),
    ],
)
def test_a_bad_request_names_the_fix_and_costs_nothing(haloplot, words, message):
    before = write_run(Path("a.h5"), fields=[numbered()]).read_bytes()
    assert message in haloplot(*words, "a.h5", status=2).err
    assert Path("a.h5").read_bytes() == before
    assert os.listdir() == ["a.h5"]


def test_the_launcher_turns_to_the_checkouts_environment(tmp_path):
    shutil.copytree(harness.ROOT / "scripts", "scripts", ignore=shutil.ignore_patterns(".*"))
    bare = [sys.executable, "-S", "-E", "scripts/haloplot", "--version"]  # -S: no libraries
    alone = subprocess.run(bare, capture_output=True, text=True, check=False, timeout=60)
    assert (alone.returncode, len(alone.stderr.splitlines())) == (1, 1)
    assert "pip install h5py" in alone.stderr

    python = tmp_path / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    assert subprocess.check_output(bare, text=True, timeout=60).startswith("haloplot 1.")


@pytest.mark.usefixtures("roughly_drawn")
def test_the_page_has_the_parts_beside_the_step_and_saves_its_figures(haloplot):
    summary = {"compute_seconds": 8e-4, "exchange_seconds": 3e-4, "joules_per_step": 0.5}
    haloplot("report", write_run("a.h5", 1, summary=summary), "--format", "pdf")
    for words in ("1 msa step800 µscompute alone300 µsexchange alone", "500 mJ"):
        assert words in Html("a.html").text
    for name in ("parts", "timeline", "steps"):
        picture = Path(f"a-{name}.pdf").read_bytes()
        assert picture.startswith(b"%PDF")
        assert b"/Type3" not in picture
