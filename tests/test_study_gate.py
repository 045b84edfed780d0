"""A gate is green only on evidence: compare and the floors, on made-up studies."""

import json
import shutil
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

from halotools.study.cli import main
from halotools.study.curves import collect
from halotools.study.floors import Floors, host_rates
from halotools.study.folder import Record, Study
from study_tools import ParsedPage, read_csv
from synthetic_study import report_slow_links, write_point, write_study

pytestmark = pytest.mark.usefixtures("undrawn")
CRASH = Record("failed", "status 139: Segmentation fault", 139, 1.0, [])
DATES = {"old": "2025-01-06T10:00:00Z", "new": "2025-01-13T10:00:00Z"}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("healthy")
    for name, date in DATES.items():
        for launch in write_study(folder / name, [1, 2], repeats=3, grid=32).launches():
            with h5py.File(launch.file(".h5"), "a") as file:
                file["machine"].attrs["created"] = date
    return folder


@pytest.fixture
def point(healthy, tmp_path, monkeypatch):
    """Makes the studies `old` and `new`, and gives the new repeats on 2 ranks."""
    shutil.copytree(healthy, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Study.load(tmp_path / "new").launches()[::2]


def gate(*flags, old="old", new="new"):
    """The status, with which the JSON and the JUnit file must agree, and the verdicts."""
    status = main(["compare", old, new, "-o", "out.html", *flags])
    with open("out.json") as file:
        result = json.load(file)
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert result["status"] == status
    assert (suite.get("errors") == suite.get("failures") == "0") == (status == 0)
    return status, [each["verdict"] for each in result["points"]]


def edit(launch, **summary):
    with h5py.File(launch.file(".h5"), "a") as file:
        file["summary"].attrs.update(summary)


def crash_then_succeed(launch):
    launch.file(".log").touch()
    launch.save(CRASH)
    launch.set_aside()
    write_point(launch.file(".h5"), 2, grid=32)
    launch.save(Record("ok", "", 0, 1.0, []))


def test_a_healthy_machine_passes_with_its_dates(point, tmp_path, capsys):
    assert gate("--strict") == (0, ["same", "same"])
    shown = [capsys.readouterr().out, ParsedPage(tmp_path / "out.html").text]
    for text in (*shown, (tmp_path / "out.xml").read_text()):
        assert all(date in text for date in DATES.values())
    assert main(["report", "new"]) == 0
    for table in ("runs", "points"):
        assert read_csv(f"new/report-{table}.csv")[0]["measured"] == DATES["new"]


FAULTS = {
    "crash": (lambda x: x.save(CRASH), 1, "failed"),
    "time-out": (lambda x: x.save(Record("timeout", "no end", None, 9.0, [])), 1, "failed"),
    "crash, then luck": (crash_then_succeed, 1, "failed"),
    "signal": (lambda x: edit(x, stopped_by="SIGTERM"), 1, "failed"),
    "time limit": (lambda x: edit(x, stopped_by="time_limit", step=7), 1, "failed"),
    "killed": (lambda x: x.save(Record("running", "", None, 0.0, [])), 1, "missing"),
    "no record": (lambda x: x.file(".json").unlink(), 1, "missing"),
    "damaged record": (lambda x: x.file(".json").write_text("{"), 1, "missing"),
    "no output": (lambda x: x.file(".h5").unlink(), 1, "missing"),
    "damaged output": (lambda x: x.file(".h5").write_text("?"), 1, "missing"),
    "unchecked": (lambda x: edit(x, verification="skipped", step=7), 1, "inconclusive"),
    "halos only": (lambda x: edit(x, answer_checked=0, step=7), 1, "inconclusive"),
    "status 3": (lambda x: x.save(Record("failed", "", 3, 1.0, [])), 3, "wrong"),
    "unverified": (lambda x: edit(x, verification="failed"), 3, "wrong"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_bad_repeat_fails_the_gate(point, fault):
    spoil, status, verdict = FAULTS[fault]
    spoil(point[1])
    assert gate() == (status, ["same", verdict])


@pytest.mark.parametrize("fault", ["crash", "damaged output"])
def test_a_study_with_no_usable_run_is_a_failure(point, tmp_path, fault):
    spoil, status, verdict = FAULTS[fault]
    for launch in Study.load(tmp_path / "new").launches():
        spoil(launch)
    assert gate() == (status, [verdict] * 2)


@pytest.mark.parametrize("delays", [(1.0, 1.5, 2.2), (0.6, 1.0, 1.7)])
def test_noise_is_no_pass(point, delays):
    for launch, delay in zip(point, delays, strict=True):
        write_point(launch.file(".h5"), 2, grid=32, delay=delay)
    assert gate() == (1, ["same", "inconclusive"])


def test_what_befell_the_baseline_raises_no_alarm(point, tmp_path):
    first, *others = Study.load(tmp_path / "old").launches()
    first.save(CRASH)
    assert gate()[0] == 0
    for launch in (*others, *point):
        edit(launch, stopped_by="time_limit")
    assert gate()[0] == 0


def test_only_strict_fails_a_new_point_that_ran(point, tmp_path):
    write_study(tmp_path / "small", [1], repeats=3, grid=32)
    assert gate(old="small") == (0, ["same", "new"])
    assert gate("--strict", old="small")[0] == 1
    assert gate(new="small") == (1, ["same", "missing"])
    point[0].save(CRASH)
    assert gate(old="small") == (1, ["same", "failed"])


def test_the_baselines_own_runs_are_refused(point):
    shutil.copytree("old", "copy")
    assert gate(new="old") == gate(new="copy") == (2, ["not new"] * 2)
    shutil.copy("old/runs/all/ranks000002-repeat3.h5", point[0].file(".h5"))
    assert gate() == (2, ["same", "not new"])


@pytest.mark.parametrize("fault", ["crash", "no output", "damaged output", "copy"])
def test_a_folder_of_outputs_needs_as_many_runs_as_the_baseline(point, fault):
    assert gate(new="new/runs")[0] == 0
    if fault == "copy":
        shutil.copy(point[0].file(".h5"), point[1].file(".h5"))
    else:
        FAULTS[fault][0](point[1])
    assert gate(new="new/runs")[0] == 1


def test_a_report_with_a_wrong_answer_is_status_3(point):
    edit(point[0], checksum="other")
    assert main(["report", "new"]) == 3


def slowed(*pairs, named=(), ranks=slice(None)):
    """The links between those hosts take 11 times as long, and the findings name these hosts."""

    def change(file):
        hosts, links = file["machine/ranks"]["host"].astype(str), file["timings/links"][()]
        ends = zip(hosts[links["source"]], hosts[links["destination"]], strict=True)
        slow = np.array([{a, b} in [{f"node{n}" for n in pair} for pair in pairs] for a, b in ends])
        slow &= np.isin(links["source"], np.arange(len(hosts))[ranks])
        links["seconds"][slow] *= 11
        file["timings/links"][...] = links
        if named:
            blamed = np.isin(hosts, [f"node{n}" for n in named])
            report_slow_links(file, links[slow], np.flatnonzero(blamed), 11)

    return change


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        (slowed(), []),  # although an edge's message carries far less than the floor
        (slowed((0, 1), named=(0, 1)), [0, 1]),
        (slowed((0, 1), named=(1,)), [1]),
        (slowed((0, 1), ranks=slice(1)), [0, 1]),
        (slowed((0, 1), (0, 3)), [0]),
        (slowed((0, 5), named=(0, 5)), [0, 5]),  # which share only edges
        (slowed((2,), named=(2,)), [2]),
    ],
)
def test_a_floor_applies_to_the_worst_link_and_fails_the_end_that_is_blamed(
    tmp_path, change, failed
):
    collection = collect([write_point(tmp_path / "a.h5", 32, grid=64, edit=change)])
    hosts = host_rates(collection, Floors(link_gbs=7))
    assert {host.host: host.verdict for host in hosts} == {
        f"node{n}": "fail" if n in failed else "pass" for n in range(8)
    }


def test_a_slow_link_in_one_repeat_of_a_smaller_job_is_status_4(tmp_path, capsys):
    launches = write_study(tmp_path, [16, 32], grid=64, repeats=3).launches()
    smaller = next(launch for launch in launches if launch.ranks == 16)
    write_point(smaller.file(".h5"), 16, grid=64, edit=slowed((0, 1), named=(0, 1)))
    assert main(["report", str(tmp_path), "--min-link-gbs", "5"]) == 4
    assert "Every host" not in capsys.readouterr().out
