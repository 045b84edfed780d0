"""Snapshots, restarts and clean stops."""

import os
import shutil
import signal

import h5py
import numpy as np
import pytest

import harness
import reference
from output_files import ALONE, ENDLESS, PROBLEM, QUICK, contents, on, snapshot, wait_for

STEPS = 20


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A run to step 20, with snapshots at 7 and 14."""
    runner = harness.Runner(tmp_path_factory.mktemp("unbroken"))
    return runner(ranks=3, steps=STEPS, snapshot_every=7, **PROBLEM)


@pytest.fixture
def earlier(unbroken, tmp_path):
    """A copy of that run's files, in the folder where the test runs."""
    return shutil.copytree(unbroken.folder, tmp_path, dirs_exist_ok=True)


def test_each_snapshot_is_the_output_of_a_shorter_run(haloapp, unbroken):
    names = [snapshot(7), snapshot(14), "haloapp.h5", "haloapp.xmf"]
    assert sorted(contents(unbroken.folder)) == names
    shorter = haloapp(ranks=1, steps=14, **PROBLEM)
    assert np.array_equal(unbroken.fields(snapshot(14)), shorter.fields())
    with unbroken.open(snapshot(14)) as file:
        assert (file.attrs["step"], file.attrs["snapshot"]) == (14, 1)
        assert file["summary"].attrs["checksum"] == shorter.checksum
        assert file["timings/step"].shape == (3, 14)


def test_snapshots_hold_the_timings_so_far_but_do_not_grow(haloapp):
    result = haloapp(steps=5001, snapshot_every=1667, **PROBLEM | ALONE | {"grid": 4})
    sizes = [(haloapp.folder / snapshot(step)).stat().st_size for step in (1667, 5001)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)
    with result.open() as output, result.open(snapshot(5001)) as last:
        seconds, means = output["timings/step"][0], last["timings/step"]
        each = means.attrs["steps_per_sample"] // output["timings/step"].attrs["steps_per_sample"]
        expected = [seconds[i : i + each].mean() for i in range(0, len(seconds), each)]
        assert means[0] == pytest.approx(expected)


def test_a_restart_elsewhere_ends_bit_identical(haloapp, unbroken, backend):
    cases = [{"ranks": 1}, {"ranks": 2, "fuse": 3, "snapshot_every": 5}, {"ranks": 5}]
    settings = PROBLEM | on(backend) | {"steps": STEPS, "restart": unbroken.folder / snapshot(7)}
    for result in haloapp.run_many(cases, **settings):
        assert (result.json["first_step"], result.json["verification"]) == (7, "passed")
        assert np.array_equal(result.fields(), unbroken.fields())


def test_a_restart_is_checked_against_the_closed_form(haloapp):
    settings = QUICK | {"grid": 12, "variables": 2, "precision": "single", "restart": "auto"}
    assert haloapp(ranks=1, steps=3, **settings).json["first_step"] == 0
    summary = haloapp(ranks=2, steps=6, seed=9, **settings).json  # modes use no seed
    assert summary["first_step"] == 3
    assert summary["closed_form_error"] <= summary["closed_form_tolerance"]


def test_auto_takes_the_furthest_file(haloapp, unbroken, earlier):
    haloapp(ranks=1, steps=10, **PROBLEM)
    shutil.copy(unbroken.folder / "haloapp.h5", earlier / snapshot(19, "haloapp2"))
    result = haloapp(ranks=2, steps=STEPS, restart="auto", **PROBLEM)
    assert (result.json["first_step"], result.checksum) == (14, unbroken.checksum)


def test_one_job_too_many_keeps_the_finished_output(haloapp, unbroken, earlier):
    before = contents(earlier)
    extra = haloapp(ranks=2, steps=STEPS, restart="auto", **PROBLEM)
    assert (extra.json["first_step"], extra.checksum) == (STEPS, unbroken.checksum)
    assert contents(earlier) == before

    # A damaged output at that step gives way, and is kept.
    shutil.copy(earlier / "haloapp.h5", earlier / snapshot(STEPS))
    flip_a_value(earlier / "haloapp.h5")
    mended = haloapp(ranks=2, steps=STEPS, restart="auto", **PROBLEM)
    assert np.array_equal(mended.fields(), unbroken.fields())
    assert "kept as haloapp.h5.kept1" in mended.stderr


def test_another_problem_is_refused_by_name(haloapp, unbroken):
    changes = {
        "grid=17,13,11, this run has grid=13,17,11": {"grid": (13, 17, 11)},
        "stencil=star7, this run has stencil=box27": {"stencil": "box27"},
        "precision=double, this run has precision=single": {"precision": "single"},
        "variables=1, this run has variables=2": {"variables": 2},
        "boundary=periodic, this": {"boundary": "periodic,periodic,neumann"},
        "it has alpha=0.0001, this": {"alpha": 1.0000001e-4},
        "initial=random, this run has initial=modes": {"initial": "modes"},
        "seed=1, this run has seed=2": {"seed": 2},
        "at step 20, past steps=19": {"steps": 19},
        "absent.h5 does not exist": {"restart": "absent.h5"},
    }
    settings = PROBLEM | {"ranks": 1, "status": 2, "restart": unbroken.folder / "haloapp.h5"}
    for words, result in zip(changes, haloapp.run_many(changes.values(), **settings), strict=True):
        assert result.stderr.count(words) == 1, result
        assert contents(result.folder) == {}


def test_auto_never_continues_from_an_older_runs_snapshot(haloapp, earlier):
    haloapp(ranks=1, steps=8, snapshot_every=4, seed=2, **PROBLEM)
    before = contents(earlier)
    result = haloapp(ranks=2, steps=STEPS, restart="auto", seed=2, status=2, **PROBLEM)
    assert result.stderr.count(f"{snapshot(14)} is of another problem") == 1
    assert contents(earlier) == before


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def flip_a_value(path):
    with h5py.File(path, "r+") as file:
        file["fields/u0"][5, 5, 5] = np.nextafter(file["fields/u0"][5, 5, 5], 2)


def change_the_step(path):
    with h5py.File(path, "r+") as file:
        file.attrs["step"] = 19


def break_the_dataset(path):
    with h5py.File(path, "r") as file:
        address = h5py.h5o.get_info(file["fields/u0"].id).addr
    overwrite(path, address + 20, b"\xff" * 8)


DAMAGE = {
    "value": flip_a_value,
    "step": change_the_step,
    "dataset": break_the_dataset,
    "problem": lambda path: overwrite(path, path.read_bytes().index(b"seed=1"), b"seed=2"),
    "start": lambda path: overwrite(path, 0, bytes(4096)),
    "truncated": lambda path: os.truncate(path, path.stat().st_size - 1),
    "empty": lambda path: os.truncate(path, 0),
}


def damaged_copies(unbroken, folder, names):
    for kind, damage in DAMAGE.items():
        copy = shutil.copytree(unbroken.folder, folder / kind)
        for name in names:
            damage(copy / name)
        yield {"folder": copy}


def test_auto_passes_over_damage(haloapp, unbroken):
    names = ["haloapp.h5", snapshot(14)]
    settings = PROBLEM | {"ranks": 2, "steps": STEPS, "snapshot_every": 7, "restart": "auto"}
    for result in haloapp.run_many(damaged_copies(unbroken, haloapp.folder, names), **settings):
        for name in names:
            assert result.stderr.count(f"passes over {name}, which is damaged") == 1, result
        assert "HDF5-DIAG" not in result.stderr
        assert result.json["first_step"] == 7
        assert np.array_equal(result.fields(), unbroken.fields())
    assert (haloapp.folder / "start/haloapp.h5.kept1").read_bytes().startswith(bytes(4096))


@pytest.mark.parametrize("restart", ["auto", "haloapp.h5"])
@pytest.mark.parametrize("kind", ["value", "truncated"])
def test_damage_never_becomes_a_fresh_start(haloapp, earlier, restart, kind):
    for path in earlier.glob("*.h5"):
        DAMAGE[kind](path)
    before = contents(earlier)
    result = haloapp(ranks=1, status=2, restart=restart, **PROBLEM)
    assert "haloapp.h5 is damaged" in result.stderr
    assert contents(earlier) == before


def test_a_newer_format_is_named(haloapp, earlier):
    with h5py.File(earlier / "haloapp.h5", "r+") as file:
        file.attrs["format_version"] = 2
    result = haloapp(ranks=2, status=2, restart="auto", **PROBLEM)
    assert result.stderr.count("has format version 2") == 1


def test_timings_alone_are_no_restart(haloapp):
    haloapp(ranks=1, steps=2, write_fields=False, **PROBLEM)
    assert "no fields" in haloapp(ranks=1, status=2, restart="haloapp.h5", **PROBLEM).stderr
    result = haloapp(ranks=1, steps=2, restart="auto", **PROBLEM)
    assert "no fields" in result.stderr
    assert result.json["first_step"] == 0


def test_the_kept_version_1_file_restarts(haloapp):
    settings = QUICK | {"grid": (12, 10, 8), "initial": "random", "variables": 2, "steps": 30}
    kept = harness.ROOT / "tests/data/format1.h5"
    result = haloapp(ranks=3, restart=kept, **settings)
    assert result.json["first_step"] == 20
    expected = reference.advance(reference.random_field((12, 10, 8), 2), 30)
    assert np.allclose(result.fields(), expected, rtol=0, atol=1e-14)


def check_stop(haloapp, stopped, reason):
    """The output is what an unbroken run has at that step, and a restart goes on from it."""
    step = stopped.json["step"]
    assert stopped.json["stopped_by"] == reason
    assert reference.checksum(stopped.fields()) == int(stopped.checksum, 16)
    resumed = haloapp(ranks=3, steps=step + 2, restart="auto", **PROBLEM)
    assert (resumed.json["first_step"], resumed.json["stopped_by"]) == (step, None)
    assert resumed.checksum == haloapp(ranks=1, steps=step + 2, output="none", **PROBLEM).checksum


def test_time_limit_stops_restartably(haloapp, backend):
    check_stop(haloapp, haloapp(ranks=2, time_limit=1.5, **ENDLESS | on(backend)), "time_limit")


@pytest.mark.parametrize(
    ("name", "to_launcher"), [("SIGUSR1", True), ("SIGUSR1", False), ("SIGTERM", False)]
)
def test_a_signal_to_one_process_stops_all_ranks(haloapp, name, to_launcher):
    with haloapp.start(ranks=2, snapshot_every=500, **ENDLESS) as job:
        wait_for((haloapp.folder / snapshot(500)).exists, job)
        os.kill(job.process.pid if to_launcher else job.rank_pids()[-1], signal.Signals[name])
        stopped = job.wait()
    # Some launchers announce the signal on standard output.
    stopped.stdout = stopped.stdout[stopped.stdout.index("{") :]
    check_stop(haloapp, stopped, name)
