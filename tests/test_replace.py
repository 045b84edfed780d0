"""A file is replaced only by one that supersedes it. Anything else is kept."""

import os
import shutil
import signal
from contextlib import ExitStack

import h5py
import numpy as np
import pytest

import harness
from output_files import (
    ALONE,
    PROBLEM,
    QUICK,
    contents,
    preloaded,
    snapshot,
    temporaries,
    wait_for,
)

SMALL = PROBLEM | ALONE
WAVE = SMALL | {"equation": "wave", "alpha": None}
SOLVE = SMALL | {"equation": "poisson", "alpha": None, "steps": 1000}


def kept(folder):
    return {name: data for name, data in contents(folder).items() if ".kept" in name}


def step_of(path):
    with h5py.File(path) as file:
        return file.attrs["step"]


def copies(source, cases):
    """Each case with its own copy of that folder's files, for run_many."""
    files = contents(source)
    for number, case in enumerate(cases):
        (folder := source / f"copy{number}").mkdir()
        for name, data in files.items():
            (folder / name).write_bytes(data)
        yield case | {"folder": folder}


def test_a_result_that_is_not_superseded_is_kept_unless_overwrite_is_on(haloapp):
    settings = QUICK | ALONE | {"grid": 16, "steps": 1000, "analyze": True}
    haloapp(**settings)
    first = contents(haloapp.folder)["haloapp.h5"]
    changes = {
        "is at step 1000, past this run's 5": {"steps": 5},
        "is at step 1000, past this run's 0": {"steps": 0},
        "it has grid=16,16,16, this run has grid=8,8,8": {"grid": 8},
        "holds /fields,": {"write_fields": False},
        "holds /timings/phases/": {"analyze": False},
    }
    cases = [*changes.values(), *(case | {"overwrite": True} for case in changes.values())]
    results = haloapp.run_many(copies(haloapp.folder, cases), **settings)
    for words, result in zip(changes, results[: len(changes)], strict=True):
        (line,) = result.messages
        assert words in line
        assert line.endswith("it is kept as haloapp.h5.kept1")
        assert kept(result.folder) == {"haloapp.h5.kept1": first}
    for result in results[len(changes) :]:
        assert (result.messages, kept(result.folder)) == ([], {})
        assert contents(result.folder)["haloapp.h5"] != first


def test_snapshots_are_kept_by_the_same_rule(haloapp):
    haloapp(steps=4, snapshot_every=2, **SMALL)
    before = contents(haloapp.folder)
    result = haloapp(steps=2, snapshot_every=2, seed=2, **SMALL)
    assert len(result.messages) == 2
    assert kept(haloapp.folder) == {f"{n}.kept1": before[n] for n in ("haloapp.h5", snapshot(2))}
    assert contents(haloapp.folder)[snapshot(4)] == before[snapshot(4)]


def test_the_same_command_twice_leaves_no_extra_file(haloapp):
    with h5py.File(haloapp.folder / "zero.h5", "w") as file:
        file["f"] = np.zeros((11, 13, 17))
    cases = [
        {"snapshot_every": 2, "analyze": True},
        {"write_fields": False},
        {"steps": 0},
        {"restart": "auto"},
        WAVE | {"variables": 2, "precision": "single", "ranks": 3},
        SOLVE | {"solver": "pipelined"},
        SOLVE | {"initial": f"{haloapp.folder}/zero.h5:/f"},
        {"grid": (255, 257, 65), "steps": 0, "verify": False, "ranks": 2},  # over one transfer
    ]
    cases = list(copies(haloapp.folder, cases))
    firsts = haloapp.run_many(cases, **SMALL | {"steps": 4})
    names = [set(os.listdir(result.folder)) for result in firsts]
    for before, again in zip(names, haloapp.run_many(cases, **SMALL | {"steps": 4}), strict=True):
        assert set(os.listdir(again.folder)) == before, again


def add_a_column(file):
    del file["timings/ranks"]
    file["timings/ranks"] = np.zeros(1, [("rank", "i4"), ("mine", "f8")])


def put(path, value):
    def change(file):
        file.pop(path, None)
        file[path] = value

    return change


def note(path, name="note"):
    return lambda file: file[path].attrs.create(name, 7.0)


def set_a_value(path):
    def change(file):
        file[path][-1] = 7

    return change


EDITS = [
    put("mine", [1, 2]),
    put("timings/phases/mine", [1, 2]),
    put("fields/u1", [1, 2]),
    put("fields/u0", np.zeros((2, 2, 2))),
    put("soft", h5py.SoftLink("/nowhere")),
    put("timings/links", h5py.ExternalLink("other.h5", "/")),
    lambda file: file.create_group("summary/empty"),
    lambda file: put("machine/alias", file["x"])(file),
    add_a_column,
    note("/"),
    note("config"),
    note("fields/u0"),
    set_a_value("fields/u0"),
    set_a_value("state/previous0"),
    set_a_value("z"),
]


@pytest.mark.parametrize("restart", ["auto", "none"])
def test_a_file_with_anything_of_the_users_is_kept(haloapp, restart):
    haloapp(steps=2, snapshot_every=2, **WAVE)
    cases, edited = list(copies(haloapp.folder, [{}] * len(EDITS))), []
    for case, change in zip(cases, EDITS, strict=True):
        with h5py.File(case["folder"] / "haloapp.h5", "r+") as file:
            change(file)
        edited.append({"haloapp.h5.kept1": contents(case["folder"])["haloapp.h5"]})
    results = haloapp.run_many(cases, steps=4, restart=restart, **WAVE)
    for result, expected in zip(results, edited, strict=True):
        assert kept(result.folder) == expected, result
        assert step_of(result.folder / "haloapp.h5") == 4


def test_a_file_of_an_older_release_is_superseded(haloapp):
    shutil.copy(harness.ROOT / "tests/data/format1.h5", haloapp.folder / "haloapp.h5")
    (haloapp.folder / "haloapp.xmf").write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        "<!-- Written by haloapp, which replaces it in every run. -->\n<Xdmf/>\n"
    )
    settings = {"grid": (12, 10, 8), "alpha": None, "variables": 2, "analyze": True}
    haloapp(steps=20, **SMALL | settings)
    assert sorted(contents(haloapp.folder)) == ["haloapp.h5", "haloapp.xmf"]


def test_overwrite_replaces_a_newer_format_but_no_other_programs_file(haloapp):
    with h5py.File(haloapp.folder / "haloapp.h5", "w") as file:
        file.attrs.update(format="haloapp", format_version=2)
    haloapp(steps=1, overwrite=True, **SMALL)
    assert kept(haloapp.folder) == {}
    (haloapp.folder / "haloapp.h5").write_text("notes")
    assert "not a haloapp output" in haloapp(steps=1, overwrite=True, status=2, **SMALL).stderr


def test_a_converged_solve_gives_way_only_to_a_better_one(haloapp):
    solve = SOLVE | {"grid": (40, 3, 3), "boundary": "neumann"}
    every = haloapp(output="all.h5", snapshot_every=1, **solve | {"steps": 20})
    residuals = {}
    for step in range(1, 21):
        with every.open(snapshot(step, "all")) as file:
            residuals[step] = file["summary"].attrs["residual"]
    step = next(step for step in range(1, 20) if residuals[step + 1] > residuals[step])
    loose = {"tolerance": 1.001 * residuals[step]}
    assert haloapp(**solve | loose).json["step"] == step
    assert "with a smaller residual" in haloapp(**solve | {"steps": step + 1}).stderr
    haloapp(**solve | loose)
    assert haloapp(**solve).messages == []
    assert "past this run's" in haloapp(**solve | loose).stderr


def test_a_solves_other_u_is_state_that_a_later_step_supersedes(haloapp):
    solve = SOLVE | {"grid": 8, "ranks": 2}
    with haloapp(**solve | {"steps": 10}).open() as file:
        assert "other_u" in file["state"]
    with haloapp(**solve).open() as file:
        assert "other_u" not in file["state"]
    assert kept(haloapp.folder) == {}


def test_an_index_is_kept_once_it_is_edited(haloapp):
    haloapp(steps=2, **SMALL)
    index = haloapp.folder / "haloapp.xmf"
    index.write_text(edited := index.read_text().replace('Value="2"', 'Value="0.2"'))
    haloapp(steps=2, **SMALL)
    assert kept(haloapp.folder) == {"haloapp.xmf.kept1": edited.encode()}


def test_taken_names_and_hard_links_are_left_alone(haloapp):
    folder = haloapp.folder
    haloapp(steps=2, **SMALL)
    first = contents(folder)["haloapp.h5"]
    os.link(folder / "haloapp.h5", folder / "haloapp.h5.kept1")
    (folder / "haloapp.h5.kept2").symlink_to("nowhere")
    (folder / "haloapp.h5.kept3").mkdir()
    haloapp(steps=1, **SMALL)
    assert kept(folder) == {"haloapp.h5.kept1": first, "haloapp.h5.kept4": first}
    assert (folder / "haloapp.h5.kept2").is_symlink()


def test_a_name_too_long_to_keep_is_found_before_the_first_step(haloapp):
    settings = SMALL | {"output": "x" * 250 + ".h5"}
    haloapp(steps=2, **settings)
    assert "too long a name to be kept" in haloapp(steps=10**9, status=2, **settings).stderr


def test_jobs_that_finish_at_the_same_moment_all_survive(haloapp, tmp_path_factory):
    haloapp(steps=1, **SMALL)
    env = ALONE["env"] | preloaded("naming_faults.c", tmp_path_factory) | {"NAMING_PAUSE_MS": 150}
    with ExitStack() as stack:
        cases = [SMALL | {"seed": seed, "steps": 2, "env": env} for seed in (1, 2, 3)]
        jobs = [stack.enter_context(haloapp.start(**case)) for case in cases]
        checksums = {job.wait().checksum for job in jobs}
    for path in haloapp.folder.glob("haloapp.h5*"):
        with h5py.File(path) as file:
            checksums.discard(file["summary"].attrs["checksum"])
    assert checksums == set()


def test_a_kill_before_any_change_of_name_loses_nothing(haloapp, tmp_path_factory):
    haloapp(steps=4, **SMALL)
    first = contents(haloapp.folder)["haloapp.h5"]
    env = ALONE["env"] | preloaded("naming_faults.c", tmp_path_factory)
    cases = [{"env": env | {"NAMING_DIE_AT": call}} for call in (1, 2, 3)]
    killed = haloapp.run_many(copies(haloapp.folder, cases), steps=2, status=-9, **SMALL)
    assert [step_of(result.folder / "haloapp.h5") for result in killed] == [4, 4, 2]
    for result in killed:
        assert first in contents(result.folder).values()
        haloapp(steps=5, restart="auto", folder=result.folder, **SMALL)
        assert temporaries(result.folder) == []


def test_timings_never_cost_the_checkpoint_they_started_from(haloapp):
    haloapp(steps=10, **SMALL)
    before = contents(haloapp.folder)
    settings = SMALL | {"restart": "./haloapp.h5", "write_fields": False}
    assert "haloapp.h5 stays as it is" in haloapp(steps=10, **settings).stderr
    assert contents(haloapp.folder) == before
    haloapp(steps=20, **settings)
    assert kept(haloapp.folder) == {"haloapp.h5.kept1": before["haloapp.h5"]}
    assert haloapp(steps=12, restart="haloapp.h5.kept1", **SMALL).json["first_step"] == 10


def test_a_run_stopped_in_its_warm_up_keeps_the_earlier_output(haloapp):
    haloapp(steps=5, **SMALL)
    before = contents(haloapp.folder)
    with haloapp.start(steps=5, **SMALL | {"warmup": 10**6, "grid": 128}) as job:
        wait_for(lambda: "warm-up step" in job.result().stderr, job)
        os.kill(job.process.pid, signal.SIGTERM)
        stopped = job.wait()
    assert (stopped.json["step"], stopped.json["stopped_by"]) == (0, "SIGTERM")
    assert "stays as it is, at step 5: this run made no step" in stopped.stderr
    assert contents(haloapp.folder) == before


def test_a_job_killed_after_its_last_snapshot_is_finished_by_the_next(haloapp):
    haloapp(steps=10, snapshot_every=10, **SMALL)
    haloapp(steps=4, **SMALL)
    result = haloapp(steps=10, restart="auto", **SMALL)
    assert result.json["first_step"] == 10
    assert np.array_equal(result.fields(), result.fields(snapshot(10)))


def test_timings_alone_give_way_to_a_snapshots_field_and_are_kept(haloapp):
    haloapp(steps=10, snapshot_every=10, **SMALL)
    haloapp(steps=10, write_fields=False, overwrite=True, **SMALL)
    timings = contents(haloapp.folder)["haloapp.h5"]
    result = haloapp(steps=10, restart="auto", **SMALL)
    assert result.json["first_step"] == 10
    assert np.array_equal(result.fields(), result.fields(snapshot(10)))
    assert contents(haloapp.folder)["haloapp.h5.kept1"] == timings


def test_a_damaged_file_behind_a_link_is_kept_and_so_is_the_link(haloapp):
    link, scratch = haloapp.folder / "haloapp.h5", haloapp.folder / "scratch"
    scratch.mkdir()
    link.symlink_to("scratch/real.h5")
    haloapp(steps=3, snapshot_every=2, **SMALL)
    damaged = link.read_bytes()[:1000]
    link.write_bytes(damaged)
    haloapp(steps=5, restart="auto", **SMALL)
    assert link.is_symlink()
    assert step_of(link) == 5
    assert contents(scratch)["real.h5.kept1"] == damaged


def test_an_output_named_like_a_snapshot_is_never_shared(haloapp):
    haloapp(steps=2, snapshot_every=2, **SMALL)
    haloapp(steps=1, output=snapshot(4), **SMALL)
    before = contents(haloapp.folder)
    first = haloapp(steps=1, output=snapshot(2), status=2, **SMALL)
    second = haloapp(steps=4, snapshot_every=4, status=2, **SMALL)
    assert "is another output's snapshot" in first.stderr
    assert "is another run's output" in second.stderr
    assert contents(haloapp.folder) == before


def test_a_link_does_not_make_two_names_share_a_file(haloapp):
    haloapp(steps=4, snapshot_every=2, **SMALL)
    (haloapp.folder / "latest.h5").symlink_to(snapshot(2))
    (haloapp.folder / "b.000000001.h5").symlink_to("haloapp.h5")
    before = contents(haloapp.folder)
    haloapp(steps=1, output="latest.h5", status=2, **SMALL)
    haloapp(steps=1, output="b.h5", snapshot_every=1, status=2, **SMALL)
    assert contents(haloapp.folder) == before


def test_snapshots_under_the_former_name_are_found_by_their_owner_alone(haloapp):
    haloapp(steps=4, snapshot_every=2, output="run_a0.1", **SMALL)
    for step in (2, 4):
        new, former = (haloapp.folder / snapshot(step, s) for s in ("run_a0.1.files", "run_a0"))
        shutil.move(new, former)
    (haloapp.folder / "run_a0.1").unlink()
    settings = SMALL | {"steps": 6, "restart": "auto"}
    assert haloapp(output="run_a0.05", seed=2, **settings).json["first_step"] == 0
    assert haloapp(output="run_a0.1", **settings).json["first_step"] == 4
    assert snapshot(2, "run_a0") in (haloapp.folder / "run_a0.1.files.xmf").read_text()
