"""halostudy compare, on made-up studies whose answers are known."""

import json
import re
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

import harness
from halotools.study.cli import main
from halotools.study.compare import noise
from halotools.study.compare.pairs import read_side
from halotools.study.compare.verdicts import Comparison
from halotools.study.folder import Record
from study_tools import ParsedPage
from synthetic_study import (
    CG,
    append_rows,
    describe_hosts,
    slow_compute,
    write_point,
    write_study,
)

KEPT = harness.ROOT / "tests/data/format1.h5"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def compared(tmp_path):
    """Two single runs on 16 ranks, each with its own options of write_point."""

    def call(old, new, **both):
        sides = (
            read_side(write_point(tmp_path / name, **{"ranks": 16, "grid": 1024} | both | own))
            for name, own in (("old.h5", old), ("new.h5", new))
        )
        return Comparison(*sides, 0.05)

    return call


def compare(*words, status):
    assert main(["compare", *map(str, words), "-o", "out.html"]) == status
    with open("out.json") as file:
        return json.load(file)


def verdicts(result):
    return {point["name"]: point["verdict"] for point in result["points"]}


def is_slower(points):
    """Each point is (times before, times after), and stands for both figures."""
    changes = noise.pooled([[noise.Change.of("", *point, drift=0.0)] for point in points])
    chance = noise.chance_per_figure(changes)
    return [change.ratio > max(1.05, change.noise(chance)) for (change,) in changes]


@pytest.mark.parametrize(
    ("chance", "freedom", "value"),
    [(0.05, 1, 6.3138), (0.005, 2, 9.9248), (0.001, 4, 7.1732), (0.0005, 30, 3.6460)],
)
def test_students_t_is_that_of_the_tables(chance, freedom, value):
    assert noise.critical_t(chance, freedom) == pytest.approx(value, rel=1e-4)


@pytest.mark.parametrize("scatter", [[0.2], [0.2] * 6, [0.2] + [0.02] * 5])
def test_equal_but_noisy_machines_seldom_raise_an_alarm(scatter):
    trials, sigma = 300, np.reshape(scatter, (-1, 1, 1))
    times = np.random.default_rng(1).lognormal(0, sigma, (trials, len(scatter), 2, 3))
    assert sum(any(is_slower(study)) for study in times) <= noise.FALSE_ALARMS * trials


def test_one_slow_point_among_many_is_found():
    times = np.random.default_rng(1).lognormal(0, 0.015, (20, 40, 2, 3))
    times[:, 0, 1] *= 1.15
    assert all(is_slower(study) == [True] + [False] * 39 for study in times)


@pytest.mark.parametrize(
    ("before", "after", "slower"),
    [
        ([1, 1.001, 1.002], [1.04, 1.041, 1.042], False),  # beyond the noise alone
        ([0.8, 1, 1.2], [0.9, 1.1, 1.3], False),  # beyond the threshold alone
        ([1, 1.01, 1.02], [1, 1.01, 9], False),
        ([1, 1.01, 4], [3.5, 3.52, 9], True),
        ([1, 1.01, 1.02], [1.2, 1.3, 1.6], True),  # erratic, but never as fast as before
        ([0.8, 1, 1.2], [2.1, 3.5, 9], True),
        ([1, 1.01], [2.1, 6], True),
        ([1], [1.06], False),
        ([1], [1.15], True),
        ([1, 1.01], [1.15], True),
    ],
)
def test_a_regression_exceeds_both_threshold_and_noise(before, after, slower):
    assert is_slower([(before, after)]) == [slower]


def stalls(*, blame_other_work, every):
    def edit(file):
        steps = file["timings/step"][()]
        stalled = steps.copy()
        stalled[:, ::every] *= 1 + every / 2
        file["timings/step"][...] = stalled
        file["summary"].attrs["seconds_per_step"] *= stalled.mean() / steps.mean()
        if blame_other_work:
            finding = {"code": [b"other_work"], "text": [b""], "rank_count": [0]}
            append_rows(file, "summary/findings", finding)

    return {"edit": edit}


@pytest.mark.parametrize(
    ("new", "verdict", "figure", "causes"),
    [
        (stalls(blame_other_work=False, every=100), "inconclusive", "mean step", []),
        (stalls(blame_other_work=False, every=20), "slower", "mean step", ["stalls"]),
        (stalls(blame_other_work=True, every=20), "inconclusive", "mean step", []),
        (stalls(blame_other_work=False, every=100) | {"delay": 1.12}, "slower", "quiet step", []),
    ],
)
def test_stalls_count_unless_they_are_chance_or_other_work(compared, new, verdict, figure, causes):
    (outcome,) = compared({}, new).outcomes
    assert (outcome.verdict, outcome.changes[0].figure) == (verdict, figure)
    assert [*outcome.causes] == causes


def test_a_slow_down_beside_other_work_asks_for_idle_hosts(compared):
    (outcome,) = compared({}, stalls(blame_other_work=True, every=20)).outcomes
    assert "run again on idle hosts" in outcome.reason


@pytest.mark.parametrize(("busy", "verdict"), [(False, "faster"), (True, "slower")])
def test_a_faster_mean_counts_unless_the_baseline_was_disturbed(compared, busy, verdict):
    (outcome,) = compared(stalls(blame_other_work=busy, every=20), {"delay": 1.12}).outcomes
    assert outcome.verdict == verdict


def test_where_other_work_ran_single_quiet_steps_decide(compared):
    busy = stalls(blame_other_work=True, every=2)
    (outcome,) = compared(busy, busy | {"delay": 1.12}).outcomes
    (quiet,) = (change for change in outcome.changes if change.figure == "quiet step")
    undisturbed = compared({}, {}).outcomes[0].changes[0].before.median
    assert quiet.before.median == pytest.approx(undisturbed, rel=0.03)
    assert outcome.verdict == "slower"


def parts(step, compute, exchange, **more):
    times = {"seconds_per_step": step, "compute_seconds": compute, "exchange_seconds": exchange}
    return {
        "summary": times | {"hidden": (compute + exchange - step) / min(compute, exchange)} | more
    }


@pytest.mark.parametrize(
    ("old", "new", "causes"),
    [
        (parts(10, 10, 1), parts(12, 12, 4), ["compute"]),  # the exchange is still hidden
        (parts(10, 1, 10), parts(12, 4, 12), ["exchange"]),
        (parts(10, 1, 14), parts(12, 1, 13), ["exchange"]),  # disturbed while timed alone
        (parts(10, 5, 5), parts(15, 7, 8), ["exchange", "compute"]),
        (parts(10, 10, 5), parts(15, 10, 5), ["overlap"]),
        (parts(10, 8, 1, reduction_seconds=2), parts(13, 8, 1, reduction_seconds=5), ["reduction"]),
        (parts(10, np.nan, np.nan), parts(13, np.nan, np.nan), []),
    ],
)
def test_the_cause_is_the_part_that_cost_the_time(compared, old, new, causes):
    (outcome,) = compared(old, new).outcomes
    assert (outcome.verdict, [*outcome.causes]) == ("slower", causes)


def computing(ratio, *hosts):
    return {"edit": lambda file: slow_compute(file, ratio, *hosts)}


def slow_link(latency_us=9000):
    return {"config": {"link_latency_us": latency_us}, "slow_link_host": "node1"}


@pytest.mark.parametrize(
    ("old", "new", "hosts"),
    [
        ({}, computing(1.18, "node2"), ["node2"]),  # too little for the finding slow_ranks
        ({}, computing(1.3), ["node0", "node1", "node2", "node3"]),
        ({}, computing(1.3, "spare2") | {"host": "spare"}, ["spare2"]),
        (computing(1.2, "node0"), computing(1.6, "node2"), ["node2"]),
        ({}, computing(1.3, "node2") | {"summary": {"shares_cores": 1}}, []),
        ({}, slow_link(), ["node1"]),
        (slow_link(0), slow_link(), []),  # as slow before, so it explains no change
    ],
)
def test_only_hosts_that_slowed_are_named(compared, old, new, hosts):
    (outcome,) = compared(old, new, grid=2048).outcomes
    assert (outcome.verdict, list(outcome.hosts)) == ("slower", hosts)


@pytest.mark.parametrize(
    ("new", "status", "words"),
    [
        ({"config": {"transport": "mpi"}, "delay": 1.02}, 0, "1 same"),
        ({"delay": 0.5}, 0, "1 faster"),
        ({"summary": {"checksum": "f"}, "delay": 2}, 3, "was 0123456789abcdef, now f"),
        ({"summary": {"checksum": "f"}, "ranks": 8}, 3, "now f"),
        ({"summary": {"verification": "failed"}}, 3, "new.h5 failed verification"),
        ({"summary": {"checksum": "f", "step": 7}}, 0, "answers were not compared"),
        ({"summary": {"checksum": "f"}, "grid": 512}, 2, "another problem: grid was"),
        ({"config": CG}, 2, "equation was diffusion, now poisson"),
        ({"ranks": 8}, 2, "1 missing, 1 new"),
    ],
)
def test_statuses(compared, new, status, words):
    comparison = compared({}, new)
    said = [comparison.headline, *comparison.warnings, *(o.reason for o in comparison.outcomes)]
    assert comparison.status(strict=False) == status
    assert words in " ".join(said)


def test_what_differs_is_given_with_its_hosts(compared):
    def upgraded(file):
        describe_hosts(
            file,
            [("UCX_TLS", "tcp", 4)],
            kernel="6.6",
            pcie_width=lambda host: 8 if host == "node2" else 16,
            gpu_clock_mhz=lambda host: 1200.0 if host == "node3" else 1975.0,
        )

    new = {"edit": upgraded, "config": {"priority": "equal"}}
    found = compared({"edit": describe_hosts}, new).differences
    assert {each.name: (each.baseline, each.new, each.hosts) for each in found} == {
        "priority": ("high", "equal", []),
        "kernel": ("6.1", "6.6", []),
        "pcie_width": ("16", "8", ["node2"]),
        "gpu_clock_mhz": ("1,980", "1,200", ["node3"]),
        "UCX_TLS": ("unset", "tcp", ["node1"]),
    }
    (older,) = compared({}, {"edit": upgraded}).differences
    assert older.baseline == "not recorded"
    assert "UCX_TLS" in older.name
    (moved,) = compared({}, {"host": "spare"}, edit=describe_hosts).differences
    assert moved.new == "spare0, spare1, spare2, spare3"


def test_points_pair_by_what_was_varied(tmp_path):
    old = write_study(tmp_path / "old", [2], grid=32, vary={"transport": ["mpi", "staged"]})
    new = write_point(tmp_path / "new.h5", 2, grid=32, config={"transport": "staged"})
    outcomes = Comparison(read_side(old.folder), read_side(new), 0.05).outcomes
    assert {o.old.curve: o.verdict for o in outcomes} == {
        "transport=staged": "same",
        "transport=mpi": "missing",
    }


def test_each_size_in_a_folder_of_outputs_is_a_point(tmp_path):
    for side, delay in (("old", 1), ("new", 3)):
        write_point(tmp_path / side / "a.h5", 2, grid=32, delay=delay)
        write_point(tmp_path / side / "b.h5", 2, grid=64)
    outcomes = Comparison(read_side(tmp_path / "old"), read_side(tmp_path / "new"), 0.05).outcomes
    assert {o.new.curve: o.verdict for o in outcomes} == {
        "grid=32,32,32": "slower",
        "grid=64,64,64": "same",
    }


@pytest.mark.usefixtures("undrawn")
def test_no_point_passes_in_silence(tmp_path, capsys):
    write_study(tmp_path / "old", [1, 2, 4, 8, 16], grid=32)
    _, waiting, damaged, failed, _ = write_study(
        tmp_path / "new", [1, 2, 4, 8, 32], grid=32
    ).launches()
    waiting.file(".json").unlink()
    damaged.file(".h5").write_text("?")
    failed.save(Record("timeout", "no end after 600 s", None, 600.0, []))
    expected = {"1 rank": "same", "2 ranks": "failed", "4 ranks": "missing"}
    expected |= {"8 ranks": "missing", "16 ranks": "missing", "32 ranks": "new"}
    assert verdicts(compare("old", "new", status=1)) == expected
    for text in (capsys.readouterr().out, ParsedPage(tmp_path / "out.html").text):
        assert "2 ranks: failed: 1 new run failed: no end after 600 s" in text
    counts = ElementTree.parse("out.xml").find("testsuite").attrib
    assert [counts[key] for key in ("tests", "errors", "skipped")] == ["6", "4", "1"]


@pytest.mark.usefixtures("undrawn")
def test_the_last_study_is_judged_and_the_others_make_a_trend(tmp_path):
    for week, latency in enumerate((1000, 2000, 1010, 1200)):
        write_study(
            tmp_path / f"w{week}", [8], repeats=3, grid=32, config={"link_latency_us": latency}
        )
    result = compare("w0", "w1", "w2", status=0)
    assert list(map(verdicts, result["earlier"])) == [{"8 ranks": "slower"}]
    assert "Trend" in ParsedPage(tmp_path / "out.html").text
    (point,) = compare("w0", "w3", status=4)["points"]
    assert (point["change"], point["causes"]) == (pytest.approx(0.19, abs=0.005), ["exchange"])
    assert "slower exchange adds" in ElementTree.parse("out.xml").find(".//failure").get("message")
    compare("w0", "w3", "--threshold", "20", status=0)


@pytest.mark.usefixtures("roughly_drawn")
def test_users_and_machines_text_stays_text(tmp_path, capsys):
    odd = '<script>]]>&"$\\frac{$--\x1b[2J\x01'
    study = {"grid": 1024, "host": odd, "vary": {"initial": [odd]}}
    write_study(tmp_path / odd, [8], edit=describe_hosts, **study)

    def edit(file):
        describe_hosts(file, [(odd, odd, 0)], kernel=odd)
        slow_compute(file, 2, f"{odd}1")

    write_study(tmp_path / "new", [8], edit=edit, **study)
    result = compare(
        odd, odd, "new", "--title", odd, "--system", "\udcff", "--format=svg", status=4
    )
    assert list(result["points"][0]["hosts"]) == [f"{odd}1"]
    shown = odd.replace("\x1b", "?").replace("\x01", "?")
    page = ParsedPage(tmp_path / "out.html")
    assert "script" not in page.tags
    for text in (page.text, capsys.readouterr().out):
        assert f"{shown}1" in text
        assert "\x1b" not in text
    assert ElementTree.parse("out.xml").find("testsuite").get("name") == f"?: {shown}"
    for name in ("out-changes.svg", "out-trend.svg"):
        assert ElementTree.parse(name).getroot().tag.endswith("svg")


@pytest.mark.usefixtures("undrawn")
def test_what_cannot_be_compared_gets_one_line(tmp_path, capsys):
    good = write_point(tmp_path / "good.h5", 2, grid=32)
    (tmp_path / "cut.h5").write_bytes(good.read_bytes()[:3000])
    h5py.File("foreign.h5", "w").close()
    (tmp_path / "empty").mkdir()
    write_point(
        tmp_path / "ranks.h5", 2, grid=32, edit=lambda f: describe_hosts(f, [("A", "b", 2)])
    )
    for bad in ("cut.h5", "foreign.h5", "empty", "absent", "ranks.h5"):
        assert main(["compare", "good.h5", bad]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert bad in line
    assert not list(tmp_path.glob("compare*"))
    compare(good, KEPT, status=2)
    assert "another problem" in capsys.readouterr().err
    assert ElementTree.parse("out.xml").find("testsuite").get("errors") == "1"


@pytest.mark.parametrize(
    "damage", [{"ranks": [1.5]}, {"vary": {"a": [[1]]}}, {"settings": 3}, {"config": True}]
)
def test_a_damaged_definition_is_bad_input(tmp_path, capsys, damage):
    (tmp_path / "study.json").write_text(json.dumps({"study_version": 1, "config": False} | damage))
    assert main(["compare", ".", "."]) == 2
    assert re.search("study.json is damaged|input.cfg is missing", capsys.readouterr().err)


def test_a_page_cannot_replace_the_definition_of_a_study(tmp_path, capsys):
    write_study(tmp_path / "old", [1], grid=8)
    assert main(["compare", "old", "old", "-o", "old/study.html"]) == 2
    assert "study.json defines a study" in capsys.readouterr().err


@pytest.mark.usefixtures("undrawn")
def test_a_real_run_against_the_kept_file(haloapp):
    problem = {"grid": (12, 10, 8), "variables": 2, "initial": "random", "steps": 20}
    new = haloapp(ranks=2, backend="cpu", analyze=False, **problem).folder / "haloapp.h5"
    result = compare(KEPT, new, "--threshold", "1e9", status=0)
    assert not any("answers" in text for text in result["warnings"])
    assert any("cpu_model" in each["name"] for each in result["differences"])
