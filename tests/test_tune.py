"""--tune: what it varies, what it leaves alone, and the config that it writes."""

import os

import h5py
import numpy as np
import pytest

import harness
from same import Target

KNOBS = ("process_grid", "transport", "graph", "fuse", "exchange", "schedule", "reserve_sms")
PROBLEM = {"grid": (24, 20, 16), "initial": "random", "alpha": 0.01, "seed": 3, "analyze": False}
UNHURRIED = {"HALOAPP_TUNE_SECONDS": 1000}


def tune(haloapp, *words, **options):
    return haloapp("--tune", *words, **({"env": UNHURRIED} | PROBLEM | options))


def tried(result, knob, outcome="passed"):
    return {str(c[knob]) for c in result.json["candidates"] if c["outcome"] == outcome}


def test_the_tuned_config_reproduces_the_winner_on_the_same_problem(haloapp, backend, tmp_path):
    result = tune(haloapp, ranks=2, backend=backend, output="my run.h5", steps=9)
    assert os.listdir(tmp_path) == [result.json["tuned_file"]] == ["my run.tuned.cfg"]
    assert result.json["complete"]
    assert tried(result, "fuse") == {"1", "2", "3", "4"}
    assert tried(result, "process_grid") == {"[1, 1, 2]", "[1, 2, 1]", "[2, 1, 1]"}
    assert tried(result, "exchange") == {"direct"}  # with one axis that sends, axes is the same
    assert tried(result, "transport") >= {"staged", "ipc" if backend == "cuda" else "mpi"}
    assert tried(result, "graph") == ({"on", "off"} if backend == "cuda" else {"off"})
    passed = [c for c in result.json["candidates"] if c["outcome"] == "passed"]
    assert passed == sorted(passed, key=lambda c: c["seconds_per_step"])
    assert passed[0] == result.json["candidates"][0]

    steps = result.json["check_steps"]
    again = haloapp("my run.tuned.cfg", ranks=2, steps=steps)
    assert {k: again.json["config"][k] for k in KNOBS} == {k: passed[0][k] for k in KNOBS}
    plain = haloapp(backend="cpu", steps=steps, **PROBLEM)
    assert {c["checksum"] for c in passed} == {again.checksum} == {plain.checksum}
    assert "steps = 9\n" in (tmp_path / "my run.tuned.cfg").read_text()


def test_what_the_user_set_is_kept_and_so_is_a_weak_grid(haloapp, tmp_path):
    settings = {"grid": None, "grid_per_rank": (16, 12, 8), "fuse": 1, "output": "none"}
    result = tune(haloapp, ranks=2, backend="cpu", **settings)
    assert tried(result, "transport") == {"mpi", "staged"}
    assert len(result.json["candidates"]) == 2
    assert tried(result, "process_grid") == {"[1, 1, 2]"}
    assert "grid_per_rank = 16,12,8\n" in (tmp_path / "haloapp.tuned.cfg").read_text()


def test_axes_is_tried_only_where_it_differs_and_kept_where_it_was_set(haloapp):
    cases = [{}, {"fuse": 1}, {"fuse": 1, "stencil": "box27"}, {"exchange": "axes"}]
    common = PROBLEM | {"backend": "cpu", "loopback": True, "transport": "mpi", "env": UNHURRIED}
    free, star, box, fixed = haloapp.run_many(cases, words=["--tune"], **common)
    fuses = {c["fuse"] for c in free.json["candidates"] if c["exchange"] == "axes"}
    assert fuses
    assert 1 not in fuses
    assert tried(star, "exchange") == {"direct"}
    assert tried(box, "exchange") == {"direct", "axes"}
    assert box.json["config"]["exchange"] == box.json["candidates"][0]["exchange"]
    assert (tried(fixed, "exchange"), len(fixed.json["candidates"])) == ({"axes"}, 4)


HURRIED = {"backend": "cpu", "ranks": None, "env": {"HALOAPP_TUNE_SECONDS": 1e-6}}


def test_it_never_replaces_an_output(haloapp, tmp_path):
    path = tmp_path / "haloapp.tuned.cfg"
    haloapp(steps=1, output=path.name, backend="cpu", **PROBLEM)
    before = path.read_bytes()
    assert "haloapp.tuned.cfg is an HDF5 file" in tune(haloapp, status=2, **HURRIED).stderr
    assert path.read_bytes() == before


def test_a_config_that_was_edited_or_is_for_something_else_is_kept(haloapp, tmp_path):
    path, earlier = tmp_path / "haloapp.tuned.cfg", []

    def kept():
        return [file.read_text() for file in sorted(tmp_path.glob("*.kept*"))]

    def edit(old, new):
        path.write_text(path.read_text().replace(old, new))
        earlier.append(path.read_text())

    tune(haloapp, **HURRIED)
    tune(haloapp, fuse=2, **HURRIED)
    assert kept() == []
    edit("fuse = 2", "fuse = 3")
    assert "kept as haloapp.tuned.cfg.kept1" in haloapp(path.name, "--tune", **HURRIED).stderr
    haloapp(path.name, "--tune", **HURRIED)
    edit("fuse = 3", "fuse = 3 # mine")
    for change in ({}, {"seed": 4}, {"seed": 4, "ranks": 2}):
        tune(haloapp, **HURRIED | change)
        assert kept() == earlier
        earlier.append(path.read_text())
    tune(haloapp, overwrite=True, **HURRIED)
    assert kept() == earlier[:-1]
    assert "overwrite = off" in path.read_text()


def test_one_rank_tries_no_transport_and_skips_what_cannot_run(haloapp, backend):
    result = tune(haloapp, backend=backend, stencil="star13", grid=(16, 16, 5))
    assert tried(result, "transport") == {"auto"}
    assert (tried(result, "fuse"), tried(result, "fuse", "skipped")) == ({"1", "2"}, {"3", "4"})
    assert "halo is deeper" in result.json["candidates"][-1]["reason"]


def test_check_and_tune_take_the_grid_from_a_users_volume(haloapp, tmp_path):
    with h5py.File(tmp_path / "volume.h5", "w") as file:
        file["u"] = np.arange(6 * 8 * 10).reshape(6, 8, 10)
    settings = {"grid": None, "initial": "volume.h5:/u", "backend": "cpu", "fuse": 2}
    assert haloapp("--check", "--ranks", 4, **settings).json["config"]["grid"] == [10, 8, 6]
    assert tune(haloapp, **settings).json["config"]["grid"] == [10, 8, 6]
    assert haloapp("haloapp.tuned.cfg", steps=0).fields()[0, 5, 7, 9] == 479


def test_it_stops_when_the_time_is_up_and_says_so(haloapp, tmp_path):
    hurried = {"HALOAPP_TUNE_SECONDS": 1e-6}
    link = {"loopback": True, "link_latency_us": 10}
    report = tune(haloapp, backend="cpu", env=hurried, json=False, **link).stdout
    assert "emulated link: 1 candidate in" in report
    assert "Time ran out" in report
    assert "Wrote haloapp.tuned.cfg" in report
    assert "fuse = 1\n" in (tmp_path / "haloapp.tuned.cfg").read_text()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"output": "missing/run.h5"}, "cannot write missing/run.tuned.cfg"),
        ({"grid": 100_000}, "would fit"),
        ({"env": {"HALOAPP_TUNE_SECONDS": "soon"}}, "HALOAPP_TUNE_SECONDS"),
    ],
)
def test_a_refusal_writes_nothing(haloapp, tmp_path, settings, expected):
    result = tune(haloapp, ranks=2, backend="cpu", status=2, **settings)
    assert result.stderr.count(expected) == 1
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("drop_corner", "wrong ghosts"),  # only fused steps send corners
        ("stale_at=4", "checksum"),  # the halo check ends at exchange 3
    ],
)
def test_a_wrong_candidate_is_status_3_and_keeps_the_old_config(haloapp, tmp_path, fault, reason):
    (tmp_path / "haloapp.tuned.cfg").write_text("steps = 1\n")
    fixed = {"backend": "cpu", "loopback": True, "transport": "mpi", "exchange": "direct"}
    result = tune(haloapp, verify=False, fault=fault, status=3, **fixed)
    assert tried(result, "fuse", "failed") == {"2", "3", "4"}
    assert reason in result.json["candidates"][-1]["reason"]
    assert result.json["tuned_file"] is None
    assert (tmp_path / "haloapp.tuned.cfg").read_text() == "steps = 1\n"


def test_on_an_emulated_gpu_each_route_is_tried_or_skipped_with_its_reason(haloapp):
    options = {"ranks": 2, "backend": "cuda", "fuse": 1, "process_grid": (2, 1, 1)}
    every, graphs = haloapp.run_many(
        [{"cuda_aware": False}, {"graph": True}],
        words=["--tune"],
        fault="emulate_gpu",
        env=UNHURRIED,
        **PROBLEM | options,
    )
    assert tried(every, "transport") == {"staged", "ipc", "nccl", "nvshmem"}
    assert tried(every, "graph") == {"on", "off"}
    assert tried(every, "reserve_sms") == {"0", "4", "12"}
    mpi = next(c for c in every.json["candidates"] if c["transport"] == "mpi")
    assert "not CUDA-aware" in mpi["reason"]
    assert tried(graphs, "transport") == {"ipc", "nccl", "nvshmem"}
    assert tried(graphs, "graph") == {"on"}


def test_the_documented_command_tries_resident_second_and_says_why_it_cannot_run(haloapp):
    options = Target("emulated").options() | {"fuse": 1, "ranks": None, "shell": "auto"}
    result = tune(haloapp, harness.ROOT / "input.cfg", **options)
    assert "schedule=resident" in result.stderr.splitlines()[1]
    (resident,) = (c for c in result.json["candidates"] if c["schedule"] == "resident")
    assert resident["outcome"] == "skipped"
    assert "resident needs a GPU" in resident["reason"]
