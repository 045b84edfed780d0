"""haloapp --links, and what haloplot and halostudy make of its output."""

import json
import math
import os
import re
import shutil
import signal
import time

import h5py
import numpy as np
import pytest

import harness
from halotools.links import SLOW, Links
from halotools.plot import cli as haloplot
from halotools.plot.links import MOST_CELLS, draw_links, draw_panels
from halotools.study import cli as halostudy
from ordering import read_record
from same import Target
from synthetic_links import healthy_times, write_links

SMALL = {"grid": 48, "backend": "cpu"}
LATE = "slow_link=80000 least_bytes=64"  # us, which no busy core explains


def pairs_in(result, key="slow_pairs"):
    return sorted(pair["ranks"] for pair in result.json[key])


def unblamed(result):
    """Other tests keep the cores busy, which may leave a sound pair in doubt, but never slow."""
    assert result.status == 0 or (result.status == 1 and "seemed slow" in result.stderr), result
    assert result.json["slow_pairs"] == result.json["slow_hosts"] == result.json["slow_ranks"] == []
    return result.json


@pytest.mark.parametrize("ranks", [2, 5, 6])
def test_every_pair_is_timed_with_the_runs_largest_message(haloapp, ranks):
    problem = SMALL | {"process_grid": (1, 1, ranks), "variables": 3}
    result = haloapp("--links", ranks=ranks, status=None, **problem)
    summary = unblamed(result)
    assert summary["pairs"] == summary["pairs_timed"] == math.comb(ranks, 2)
    assert summary["pairs_judged"] + summary["pairs_too_quick"] == summary["pairs"] * (ranks > 3)
    assert summary["message_bytes"] == 48 * 48 * 3 * 8
    with result.open("haloapp.links.h5") as file:
        seconds = file["within_hosts/seconds"][...]
    assert np.array_equal(np.isnan(seconds), np.eye(ranks, dtype=bool))
    assert np.array_equal(seconds, seconds.T, equal_nan=True)
    rates = np.sort(1e-9 * summary["message_bytes"] / seconds[np.triu_indices(ranks, 1)])
    assert summary["min_gbs"] == pytest.approx(rates[0])
    assert summary["median_gbs"] == pytest.approx(rates[len(rates) // 2])


def test_every_transport_carries_the_messages(haloapp, target):
    routes = [route for route in target.routes(3) if not route["graph"]]
    routes.append(
        routes[-1] | {"transport": "ipc", "ipc_ranks": 2} if len(routes) > 2 else routes[0]
    )
    for route, result in zip(
        routes,
        haloapp.run_many(routes, words=["--links"], grid=48, **target.options()),
        strict=True,
    ):
        assert result.json["config"]["transport"] == route["transport"]
        assert (result.json["pairs_timed"], result.json["pairs_wrong"]) == (3, 0)


def test_a_bad_link_is_told_from_a_bad_rank(haloapp):
    cases = [{"fault": f"{LATE} rank=3 source=1"}, {"fault": f"{LATE} rank=2", "ranks": 4}]
    link, rank = haloapp.run_many(cases, words=["--links"], ranks=5, status=4, **SMALL)
    assert (pairs_in(link), link.json["slow_ranks"]) == ([[1, 3]], [])
    assert link.json["slow_pairs"][0]["ratio"] > 1.5
    assert (pairs_in(rank), rank.json["slow_ranks"]) == ([[0, 2], [1, 2], [2, 3]], [2])


def test_a_disturbed_timing_is_not_kept_though_the_pair_is_no_suspect(haloapp):
    summary = haloapp("--links", ranks=2, fault=f"{LATE} rank=1 recovers_after=6", **SMALL).json
    assert 1e-9 * summary["message_bytes"] / summary["min_gbs"] < 0.06


def test_a_disturbance_that_outlasts_the_confirmations_convicts_no_pair(haloapp):
    fault = f"{LATE} rank=3 source=1 recovers_after=16"
    unblamed(haloapp("--links", ranks=4, fault=fault, status=None, **SMALL))


def test_a_rank_that_waits_for_a_core_is_in_doubt_and_not_slow(haloapp):
    fault = "slow_link=30000 least_bytes=64 blocking queued=10 rank=3 source=1"
    result = haloapp("--links", ranks=4, fault=fault, status=1, **SMALL)
    assert [1, 3] in pairs_in(result, "unconfirmed_pairs") and not result.json["slow_pairs"]
    assert "other work on the cores" in result.stderr


@pytest.mark.parametrize("sign", ["blocking queued=0", "queued=10"])
def test_neither_pauses_nor_queueing_alone_excuse_a_very_slow_link(haloapp, sign):
    result = haloapp("--links", ranks=4, fault=f"{LATE} {sign} rank=3 source=1", status=4, **SMALL)
    assert [1, 3] in pairs_in(result)


def test_queueing_without_pauses_excuses_as_long_as_a_slow_copy_takes(haloapp):
    fault = "slow_link=4000 least_bytes=64 queued=10 rank=3 source=1"
    faces = {"grid": (512, 512, 16), "process_grid": (1, 1, 4), "backend": "cpu"}  # of 2 MiB
    unblamed(haloapp("--links", ranks=4, fault=fault, status=None, **faces))


@pytest.mark.slow
@pytest.mark.skipif(harness.CORES < 2, reason="needs two cores")
def test_ranks_that_take_turns_on_one_core_are_not_slow(tmp_path):
    """A message in fragments needs both ends to copy, and they poll all the while."""
    first, second, *_ = os.sched_getaffinity(0)
    job = [harness.program("haloapp"), "--links", "--json", "backend=cpu", "grid=512,512,16"]
    job += ["process_grid=1,1,4"]
    shared, alone = (
        ["-np", n, "taskset", "-c", core, *job] for n, core in ((3, first), (1, second))
    )
    fragments = {"OMPI_MCA_btl_vader_single_copy_mechanism": "none"}
    command = [*harness.MPIRUN, *shared, ":", *alone]
    unblamed(harness.run_command(command, tmp_path, env=fragments, status=None))


def test_a_changed_message_is_a_wrong_result(haloapp):
    result = haloapp("--links", ranks=3, fault="flip_bit rank=2 source=0", status=3, **SMALL)
    assert pairs_in(result, "wrong_pairs") == [[0, 2]]


def test_a_dead_link_is_named_with_both_its_ends(haloapp):
    fault = "slow_link=100000000 rank=2 source=1"
    result = haloapp("--links", ranks=3, fault=fault, peer_timeout=1, status=1, **SMALL)
    assert set(re.search(r"from rank (\d), on .* to rank (\d),", result.stderr).groups()) == set(
        "12"
    )


def assert_file_has_the_timed_pairs(result):
    with result.open("haloapp.links.h5") as file:
        timed = np.isfinite(file["within_hosts/seconds"][...]).sum()
    assert timed == 2 * result.json["pairs_timed"]


def test_a_time_limit_leaves_what_was_covered_and_passes_no_machine(haloapp):
    slow = {"ranks": 8, "link_latency_us": 20_000}  # a round takes 0.8 s, and there are seven
    result = haloapp("--links", time_limit=6, status=1, **slow, **SMALL)
    assert (result.json["stopped_by"], result.json["slow_pairs"]) == ("time_limit", [])
    assert 0 < result.json["pairs_timed"] < result.json["pairs"] == 28
    assert_file_has_the_timed_pairs(result)
    result = haloapp("--links", ranks=3, link_latency_us=20_000, time_limit=2.5, status=1, **SMALL)
    assert f"time_limit left {3 - result.json['pairs_timed']} pair" in result.stderr
    late = {"fault": "slow_link=80000 rank=0 source=1", "time_limit": 6, "output": "none"}
    result = haloapp("--links", ranks=4, status=1, **late, **SMALL)
    assert [0, 1] in pairs_in(result, "unconfirmed_pairs") and not result.json["slow_pairs"]
    assert "no time to make sure" in result.stderr


@pytest.mark.slow
def test_a_signal_leaves_what_was_covered_and_passes_no_machine(haloapp):
    with haloapp.start("--links", ranks=8, link_latency_us=100_000, **SMALL) as job:
        time.sleep(6)  # a round takes 4 s, and there are seven
        job.process.send_signal(signal.SIGUSR1)
        result = job.wait(status=1)
    assert f"SIGUSR1 left {28 - result.json['pairs_timed']} pairs untimed" in result.stderr
    assert_file_has_the_timed_pairs(result)


def test_the_gravest_pairs_are_listed_though_suspects_would_fill_the_list(tmp_path):
    listed = harness.run_command([harness.program("tests/pairs_fake")], tmp_path).stdout
    assert (listed[:3], len(listed)) == ("321", 10_000)


@pytest.mark.parametrize("transport", ["mpi", "ipc"])
def test_all_rounds_share_a_few_buffers_on_the_gpu(haloapp, transport):
    """UCX does not let go of a neighbour's buffer that was freed."""
    gpu = SMALL | Target("emulated").options("record") | {"transport": transport}
    summary = unblamed(haloapp("--links", ranks=3, status=None, **gpu))
    lines = read_record(haloapp.folder)
    large = [line["what"] for line in lines if line.get("bytes", 0) >= summary["message_bytes"]]
    assert 3 <= large.count("allocate_device") <= 5
    assert large.count("host_writes") >= 4  # or a lost message could pass on the last one's bytes


def test_messages_too_small_to_show_half_the_rate_are_not_judged(haloapp):
    summary = unblamed(haloapp("--links", ranks=4, grid=8, backend="cpu", status=None))
    assert summary["pairs_judged"] == 6 - summary["pairs_too_quick"] < 6


def test_no_file_is_lost_and_bad_input_is_one_line(haloapp):
    folder = haloapp.folder
    haloapp(ranks=2, **harness.TINY)
    (folder / "run.cfg").write_text("output = haloapp.h5\n")
    for _ in range(2):
        haloapp("--links", "run.cfg", ranks=2, **SMALL)
    haloapp("--links", ranks=2, overwrite=True, **SMALL)
    names = {"haloapp.h5", "haloapp.links.h5", "haloapp.links.h5.kept1"}
    assert {path.name for path in folder.glob("*.h5*")} == names
    cases = {
        "is not an output of --links": {"ranks": 2, "output": folder / "haloapp.h5"},
        "there is only one": {},
        "one at a time": {"words": ["--links", "--tune"]},
        "nccl needs a GPU for each rank": {"ranks": 2, "transport": "nccl"}
        | Target("emulated").options("old_driver"),
    }
    results = haloapp.run_many(cases.values(), words=["--links"], status=2, **SMALL)
    for words, result in zip(cases, results, strict=True):
        (line,) = result.messages
        assert words in line


@pytest.mark.usefixtures("roughly_drawn")
def test_the_tools_take_a_real_output(haloapp, capsys):
    folder = haloapp.folder
    unblamed(haloapp("--links", ranks=4, output="good.h5", status=None, **SMALL))
    haloapp("--links", ranks=4, output="bad.h5", fault=f"{LATE} rank=3 source=1", status=4, **SMALL)
    good, bad = str(folder / "good.h5"), str(folder / "bad.h5")
    assert haloplot.main(["report", bad]) == haloplot.main(["links", bad]) == 0
    assert "Slow link between local ranks 1 and 3 of" in (folder / "bad.html").read_text()
    assert (folder / "bad.png").exists()
    assert halostudy.main(["compare", good, bad, "-o", str(folder)]) == 4
    assert haloplot.main(["timeline", bad]) == 2
    assert "was written by haloapp --links" in capsys.readouterr().err


@pytest.mark.usefixtures("undrawn")
def test_an_ordinary_runs_page_says_how_few_pairs_it_saw(haloapp):
    haloapp(ranks=5, process_grid=(1, 1, 5), grid=20, steps=2, backend="cpu")
    assert haloplot.main(["report", str(haloapp.folder / "haloapp.h5")]) == 0
    assert "5 of the 10 pairs of ranks, or 50%" in (haloapp.folder / "haloapp.html").read_text()


def test_one_bad_pair_among_many_stays_on_the_map(tmp_path):
    seconds = healthy_times(3 * MOST_CELLS, seed=1)
    seconds[5, 700] = seconds[700, 5] = 3e-4
    links = Links(write_links(tmp_path / "many.h5", seconds, SLOW * (seconds > 2e-4)))
    (image,) = draw_links(links).axes[0].images
    assert image.get_array().shape == (MOST_CELLS, MOST_CELLS)
    assert image.get_array().min() == pytest.approx(links.gbs(3e-4))


def test_only_timed_pairs_are_marked(tmp_path):
    (matrix,) = Links(write_links(tmp_path / "l.h5", healthy_times(3, seed=1), blamed=[1])).matrices
    figure = draw_panels([(matrix, matrix.seconds, matrix.touching(matrix.blamed))], "s")
    (marks,) = figure.axes[0].lines
    assert sorted(marks.get_xydata().tolist()) == [[0, 1], [1, 0], [1, 2], [2, 1]]


@pytest.mark.usefixtures("undrawn")
def test_the_page_says_that_pairs_fell_back_to_mpi(tmp_path):
    path = write_links(tmp_path / "l.h5", healthy_times(4, seed=1))
    with h5py.File(path, "r+") as file:
        file["summary"].attrs["pairs_fell_back"] = 2
    assert haloplot.main(["report", str(path)]) == 0
    assert "2 pairs, which went through MPI" in (tmp_path / "l.html").read_text()


def slowed(seconds, factor, *hosts):
    """All pairs, those of one host, or one pair."""
    chosen = np.zeros(seconds.shape, bool)
    chosen[hosts] = True
    return np.where(chosen | chosen.T, factor * seconds, seconds)


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("hosts", [4, 5, 60])
@pytest.mark.parametrize(
    ("change", "status", "named", "reason"),
    [
        ((1,), 0, [], ""),
        ((0.7,), 0, [], ""),
        ((1.15,), 0, [], "cannot tell from chance"),
        ((1.4,), 4, [], "Most pairs take longer"),
        ((2, 2), 4, ["<n2>"], "with most partners: <n2> ("),
        ((3, 1, 3), 4, [], "baseline: <n1> and <n3>."),
        ((math.nan, 1, 3), 1, [], "only in the baseline: 1 pair."),
    ],
)
def test_compare_holds_each_pair_against_its_own_baseline(
    tmp_path, capsys, hosts, change, status, named, reason
):
    """The far half of the machine is slower in both, and the new job has its hosts backwards."""
    far = np.arange(hosts) >= hosts // 2
    layout = np.where(far[:, np.newaxis] != far, 3, 1)
    old = write_links(tmp_path / "old.h5", layout * healthy_times(hosts, seed=1))
    seconds = slowed(layout * healthy_times(hosts, seed=2), *change)
    new = write_links(tmp_path / "new.h5", seconds, order=slice(None, None, -1))
    assert halostudy.main(["compare", str(old), str(new), "-o", str(tmp_path), "--json"]) == status
    summary = json.loads(capsys.readouterr().out)
    assert summary["hosts"] == named
    reason = reason.replace("<n1> and <n3>", "<n3> and <n1>")
    assert [reason in text for text in summary["reasons"]] == [True] * bool(reason)
    assert "<n" not in (tmp_path / "compare.html").read_text()


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("factor", [1.5, 5])
def test_compare_blames_one_bad_host_of_three_and_not_the_network(tmp_path, capsys, factor):
    old = write_links(tmp_path / "old.h5", healthy_times(3, seed=1))
    new = write_links(tmp_path / "new.h5", slowed(healthy_times(3, seed=2), factor, 1))
    assert halostudy.main(["compare", str(old), str(new), "-o", str(tmp_path), "--json"]) == 4
    summary = json.loads(capsys.readouterr().out)
    assert (summary["hosts"], len(summary["reasons"])) == (["<n1>"], 1)


@pytest.mark.usefixtures("undrawn")
def test_compare_fails_no_machine_for_a_few_microseconds(tmp_path):
    old = write_links(tmp_path / "old.h5", 0.1 * healthy_times(5, seed=1))
    new = write_links(tmp_path / "new.h5", 0.15 * healthy_times(5, seed=2))
    assert halostudy.main(["compare", str(old), str(new), "-o", str(tmp_path)]) == 0


@pytest.mark.usefixtures("undrawn")
def test_compare_passes_no_pair_that_neither_run_timed(tmp_path, capsys):
    times = (slowed(healthy_times(5, seed), math.nan, 1, 3) for seed in (1, 2))
    files = [str(write_links(tmp_path / f"{n}.h5", seconds)) for n, seconds in enumerate(times)]
    assert halostudy.main(["compare", *files, "-o", str(tmp_path), "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["reasons"] == ["Timed in neither: 1 pair."]


def test_compare_refuses_what_is_not_comparable(tmp_path, capsys):
    old = write_links(tmp_path / "old.h5", healthy_times(4, seed=1))
    copy = shutil.copy(old, tmp_path / "copy.h5")
    other, broken = (write_links(tmp_path / n, healthy_times(4, seed=2)) for n in ("a.h5", "b.h5"))
    with h5py.File(other, "r+") as file, h5py.File(broken, "r+") as second:
        file.attrs["message_bytes"] = 1024
        second["between_hosts/seconds"][0, 1] = -1
    cases = {copy: "the baseline's own run", other: "messages of 1 KiB", broken: "may be damaged"}
    for new, words in cases.items():
        assert halostudy.main(["compare", str(old), str(new), "-o", str(tmp_path)]) == 2
        assert words in capsys.readouterr().err
