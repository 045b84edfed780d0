"""The output file: what it holds, and that writing it never costs an earlier one."""

import math
import os
import re
import shlex
import signal
from contextlib import ExitStack

import h5py
import numpy as np
import pytest

import harness
import reference
from output_files import (
    ENDLESS,
    PROBLEM,
    QUICK,
    contents,
    in_own_mounts,
    netcdf_libraries,
    on,
    preloaded,
    snapshot,
    temporaries,
    wait_for,
)

PHASES = {"boundary", "copy_out", "message_wait", "copy_in", "unpack", "bulk"}
PHASES |= {"vectors", "reduction"}


def command(ranks, **settings):
    launcher = [*harness.MPIRUN, "-np", str(ranks)] if ranks else []
    words = harness.arguments(PROBLEM | settings)
    return shlex.join([*launcher, str(harness.program("haloapp")), "--quiet", *words])


def check_summary(file, summary):
    scalars = {key: value for key, value in summary.items() if key not in ("config", "findings")}
    scalars |= {"output_seconds": None, "output_gbs": None}  # a file cannot hold its own time
    for key, stored in file["summary"].attrs.items():
        if scalars[key] is None:
            assert math.isnan(stored), key
        else:
            assert stored == (
                pytest.approx(scalars[key]) if isinstance(stored, float) else scalars[key]
            )
    named = file["summary/finding_ranks"][...]
    assert summary["findings"] == [
        {
            "code": row["code"].decode(),
            "text": row["text"].decode(),
            "ranks": named["rank"][named["finding"] == i].tolist(),
            "hosts": [host.decode() for host in named["host"][named["finding"] == i]],
        }
        for i, row in enumerate(file["summary/findings"][...])
    ]


def test_the_file_holds_what_the_docs_list(haloapp, backend):
    settings = PROBLEM | on(backend) | {"analyze": True, "variables": 2, "steps": 7}
    result = haloapp(ranks=3, **settings)
    docs = (harness.ROOT / "docs/output.md").read_text()
    with result.open() as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("haloapp", 1)
        assert (file.attrs["step"], file.attrs["snapshot"]) == (7, 0)
        assert file["config"].attrs["grid"].tolist() == [17, 13, 11]
        assert file["fields/u1"].shape == (11, 13, 17)
        check_summary(file, result.json)

        ranks = file["machine/ranks"][...]
        assert ranks["rank"].tolist() == file["timings/ranks"]["rank"].tolist() == [0, 1, 2]
        assert (ranks["box_high"] - ranks["box_low"]).prod(axis=1).sum() == 17 * 13 * 11
        step = file["timings/step"]
        assert step.shape == (3, math.ceil(7 / step.attrs["steps_per_sample"]))
        assert (step[...] > 0).all()
        assert set(file["timings/phases"]) == PHASES
        assert set(file["timings/links"]["destination"]) == {0, 1, 2}
        assert set(file["timings/trace"]["rank"]) == {0, 1, 2}
        assert file["summary/checks"]["passed"].min() == 1

        names = [*file.attrs, *file["machine"].attrs]
        file.visititems(
            lambda _, item: names.extend(getattr(item, "dtype", np.dtype(int)).names or ())
        )
        assert [name for name in names if f"`{name}`" not in docs] == []


@pytest.mark.filterwarnings("ignore:.*unsupported [cC]ompound")  # netCDF4 skips tables with text
@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
def test_xarray_names_the_axes(haloapp, engine):
    xr, _ = netcdf_libraries()
    result = haloapp(ranks=3, steps=1, variables=2, **PROBLEM | {"grid": (6, 6, 2)})
    path = haloapp.folder / "haloapp.h5"
    with xr.open_dataset(path, group="fields", engine=engine) as data:
        assert data["u0"].dims == data["u1"].dims == ("z", "y", "x")
        assert np.array_equal(data["u1"], result.fields()[1])
    with xr.open_dataset(path, engine=engine) as axes:
        assert axes["z"].to_numpy().tolist() == [0.5, 1.5]
        assert np.array_equal(axes["x"], np.arange(6) + 0.5)


def test_the_axes_are_dimension_scales(haloapp):
    with haloapp(steps=0, variables=2, **PROBLEM).open() as file:
        field = file["fields/u1"]
        for dimension, name in enumerate("zyx"):
            assert field.dims[dimension].keys() == [name]
            assert h5py.h5ds.is_attached(field.id, file[name].id, dimension)


def test_the_stored_config_repeats_the_run(haloapp, backend):
    cases = [
        {"ranks": 1, "grid": (4, 100, 100), "seed": 2**63 - 1, "initial": "random"},
        {
            "ranks": 3,
            "grid_per_rank": (9, 8, 10),
            "stencil": "star13",
            "fuse": 2,
            "alpha": 1 / 30,
            "boundary": "neumann,periodic,dirichlet",
            "placement": "shuffle",
            "link_latency_us": 1.125,
            "time_limit": "277:46:40",
            "output": "my run #1.h5",
        },
    ]
    repeats = []
    firsts = haloapp.run_many(cases, backend=backend, steps=5, analyze=False)
    for case, first in zip(cases, firsts, strict=True):
        with first.open(case.get("output", "haloapp.h5")) as file:  # as docs/output.md says
            words = [f"{key}={value}" for key, value in file["config"].attrs.items()]
            repeats.append({"words": words, "ranks": int(file["summary"].attrs["ranks"])})
    for first, again in zip(firsts, haloapp.run_many(repeats), strict=True):
        assert (again.checksum, again.json["config"]) == (first.checksum, first.json["config"])


def test_every_split_and_way_of_writing_gives_the_same_fields(haloapp):
    # MPI-IO takes neither a colon nor a long path: those go through rank 0.
    odd, long = haloapp.folder / "a:b", haloapp.folder / ("d" * 250)
    odd.mkdir()
    long.mkdir()
    cases = [
        {"ranks": None},
        {"ranks": 5, "precision": "single"},
        {"ranks": 7},
        {"ranks": 4, "process_grid": (2, 2, 1), "placement": "shuffle"},
        {"ranks": 4, "process_grid": (2, 1, 2), "output": odd / "x.h5"},
        {"ranks": 2, "output": long / "x.h5"},
    ]
    for case, result in zip(
        cases, haloapp.run_many(cases, steps=0, variables=2, **PROBLEM), strict=True
    ):
        name = case.get("output", "haloapp.h5")
        expected = reference.random_field((17, 13, 11), 2, 1, case.get("precision", "double"))
        assert result.fields(name).dtype == expected.dtype
        assert np.array_equal(result.fields(name), expected)
        with result.open(name) as file:
            assert file["machine/ranks"]["rank"].tolist() == list(range(case["ranks"] or 1))
            assert file["timings/step"].shape == (case["ranks"] or 1, 0)


@pytest.mark.parametrize("ranks", [1, 2])
def test_ranks_may_need_different_numbers_of_transfers(haloapp, ranks):
    # A little over two transfers, which end in the middle of a row.
    settings = PROBLEM | {"grid": (255, 257, 129), "steps": 0, "verify": False}
    result = haloapp(ranks=ranks, **settings)
    assert reference.checksum(result.fields()) == int(result.checksum, 16)


def test_short_steps_on_a_gpu_share_a_sample(haloapp, target):
    # An event after every step would slow these by a tenth.
    run = {"grid": 4, "loopback": True, "transport": "mpi", "analyze": False} | target.options()
    shared = {9: 1, 105: 10, 1500: 128}
    cases = [{"steps": steps} for steps in shared]
    if target.name != "cpu":  # whole batches of 16, and still ten samples
        shared[170] = 16
        cases.append({"steps": 170, "transport": "ipc"})
    for (steps, each), result in zip(shared.items(), haloapp.run_many(cases, **run), strict=True):
        with result.open() as file:
            samples = file["timings/step"]
            assert samples.attrs["steps_per_sample"] == (1 if target.name == "cpu" else each)
            assert samples.shape == (1, math.ceil(steps / samples.attrs["steps_per_sample"]))
            assert samples[0].min() > 0


def test_timings_only_leave_no_index_of_lost_fields(haloapp):
    haloapp(ranks=None, steps=1, **PROBLEM)
    with haloapp(ranks=2, steps=1, write_fields=False, **PROBLEM).open() as file:
        assert "fields" not in file
        assert file["timings/step"].shape == (2, 1)
    assert sorted(contents(haloapp.folder)) == ["haloapp.h5", "haloapp.h5.kept1"]


def write_hdf5(path, **attributes):
    with h5py.File(path, "w") as file:
        file.attrs.update(attributes)


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("haloapp.h5", lambda path: path.write_text("notes"), "not a haloapp output"),
        ("haloapp.h5", lambda path: path.write_bytes(b"PK\3\4\0\0"), "not a haloapp output"),
        ("haloapp.h5", write_hdf5, "not a haloapp output"),
        ("haloapp.h5", lambda path: write_hdf5(path, format="halolab"), "not a haloapp output"),
        ("haloapp.h5", lambda p: write_hdf5(p, format="haloapp", format_version=2), "version 2"),
        ("haloapp.h5", os.mkdir, "a folder"),
        ("haloapp.h5", os.mkfifo, "a special file"),
        ("haloapp.xmf", lambda path: path.write_text("<Xdmf/>"), "not written by haloapp"),
        (snapshot(4), lambda path: path.write_text("notes"), "not a haloapp output"),
    ],
)
def test_other_files_are_never_replaced(haloapp, name, make, words):
    make(haloapp.folder / name)
    before = contents(haloapp.folder)
    result = haloapp(ranks=1, status=2, snapshot_every=4, **ENDLESS)
    assert name in result.stderr
    assert result.stderr.count(words) == 1
    assert contents(haloapp.folder) == before


def test_bad_output_paths_are_found_before_the_first_step(haloapp):
    names = ["missing/x.h5", "x" * 300 + ".h5", "x.xmf"]
    words = ["No such file", "too long", "XDMF"]
    results = haloapp.run_many([{"output": name} for name in names], ranks=2, status=2, **ENDLESS)
    for result, word in zip(results, words, strict=True):
        assert result.stderr.count(word) == 1
        assert contents(result.folder) == {}


def test_a_read_only_folder_is_found_before_the_first_step(tmp_path):
    (tmp_path / "disk").mkdir()
    run = command(1, steps=10**9, output="disk/x.h5")
    result = in_own_mounts(f"mount -t tmpfs -o ro none disk && {run}", tmp_path)
    assert result.status == 2
    assert "Read-only file system" in result.stderr


def test_the_initial_file_is_not_replaced_under_any_name(haloapp):
    haloapp(ranks=1, steps=0, **PROBLEM)
    (haloapp.folder / "link.h5").symlink_to("haloapp.h5")
    before = contents(haloapp.folder)
    result = haloapp(ranks=2, status=2, initial="link.h5:/fields/u0", **QUICK)
    assert "initial file" in result.stderr
    assert contents(haloapp.folder) == before


def test_a_rerun_keeps_links_modes_and_readers(haloapp):
    (haloapp.folder / "scratch").mkdir()
    link, target = haloapp.folder / "haloapp.h5", haloapp.folder / "scratch/real.h5"
    link.symlink_to("scratch/real.h5")
    first = haloapp(ranks=1, steps=0, **PROBLEM).fields()
    target.chmod(0o640)
    with h5py.File(target, "r+") as reader:  # the mode that takes HDF5's exclusive lock
        second = haloapp(ranks=2, steps=3, **PROBLEM)
        assert np.array_equal(reader["fields/u0"], first[0])
    assert reference.checksum(second.fields()) == int(second.checksum, 16)
    assert "is open for writing in another program; it is kept as" in second.stderr
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640


def test_a_full_disk_keeps_the_earlier_output(tmp_path):
    # Room for the output and two snapshots of 2 MiB, but not for a third.
    (tmp_path / "disk").mkdir()
    first = command(1, grid=64, steps=0, output="disk/x.h5")
    second = command(2, grid=64, steps=9, snapshot_every=1, output="disk/x.h5")
    result = in_own_mounts(
        f"mount -t tmpfs -o size=7m none disk && {first} && cp disk/x.h5 before.h5 && {second}; "
        "status=$?; cp -r disk after; exit $status",
        tmp_path,
    )
    assert result.status == 1
    assert result.stderr.count("No space left") == 1
    after = contents(tmp_path / "after")
    assert sorted(after) == [snapshot(1, "x"), snapshot(2, "x"), "x.h5", "x.xmf"]
    assert after["x.h5"] == (tmp_path / "before.h5").read_bytes()


@pytest.mark.parametrize(
    ("ranks", "least_bytes", "message"),
    [
        (2, 1, r"rank 0 on \S+: H5F\w+ failed: Input/output error"),
        (1, 30000, r"rank 0 on \S+: H5Dwrite failed: Input/output error"),
        (4, 30000, r"H5Dwrite (failed|reported no error)"),
    ],
)
def test_a_failed_write_keeps_the_earlier_output(
    haloapp, tmp_path_factory, ranks, least_bytes, message
):
    haloapp(ranks=1, steps=0, **PROBLEM)
    before = contents(haloapp.folder)
    env = preloaded("failing_disk.c", tmp_path_factory) | {"FAILING_DISK_BYTES": least_bytes}
    split = (2, 2, 1) if ranks == 4 else None
    settings = PROBLEM | {"grid": (256, 256, 4), "process_grid": split, "steps": 1}
    result = haloapp(ranks=ranks, status=1, env=env, **settings)
    assert re.search(message, result.stderr), result
    assert "HDF5-DIAG" not in result.stderr
    after = contents(haloapp.folder)
    assert {name: after[name] for name in before} == before


def test_two_jobs_with_one_name_both_keep_every_file(haloapp):
    with ExitStack() as stack:
        settings = [PROBLEM | {"grid": size, "steps": 12, "snapshot_every": 1} for size in (20, 24)]
        jobs = [stack.enter_context(haloapp.start(ranks=2, **each)) for each in settings]
        last = [job.wait() for job in jobs][-1]
    found = []
    for path in haloapp.folder.glob("*.h5*"):
        with last.open(path.name) as file:
            assert reference.checksum(last.fields(path.name)) == file.attrs["field_checksum"]
            found.append((len(file["x"]), file.attrs["step"]))
    assert sorted(found) == [(size, step) for size in (20, 24) for step in [*range(1, 13), 12]]
    size = last.fields().shape[1]
    index = (haloapp.folder / "haloapp.xmf").read_text()
    assert f'Dimensions="{size} {size} {size}"' in index
    assert {last.fields(name).shape[1] for name in re.findall(r">\./(.*):", index)} == {size}
    assert temporaries(haloapp.folder) == []


def test_temporary_files_are_cleared_only_once_their_job_is_dead(haloapp):
    def freeze_while_writing():
        if not (pids := job.rank_pids()):
            return []
        os.kill(pids[0], signal.SIGSTOP)
        os.waitid(os.P_PID, pids[0], os.WSTOPPED)
        if names := [name for name in temporaries(haloapp.folder) if name.endswith(".tmp")]:
            return names
        return os.kill(pids[0], signal.SIGCONT)

    alone = {"OMPI_MCA_ess_singleton_isolated": 1}
    with haloapp.start(ranks=None, env=alone, snapshot_every=1, output="a.h5", **ENDLESS) as job:
        live = wait_for(freeze_while_writing, job)
        haloapp(ranks=1, steps=0, **PROBLEM)
        assert set(live) <= set(temporaries(haloapp.folder))

    # Another host's lock may be held without this host seeing it: those must be old too.
    recent, old = (f"haloapp-0123456789abcdef_{word}" for word in ("recent", "oldone"))
    for name in (f"{recent}.lock", f"{recent}.tmp", f"{old}.lock", f"{old}.tmp"):
        (haloapp.folder / name).touch()
    os.utime(haloapp.folder / f"{old}.tmp", (0, 0))
    haloapp(ranks=1, steps=0, **PROBLEM)
    assert temporaries(haloapp.folder) == [f"{recent}.lock", f"{recent}.tmp"]


@pytest.mark.slow
def test_a_field_over_2_gib_is_written_both_ways_and_read(haloapp):
    planes = 258  # of 8 MiB
    settings = PROBLEM | {"grid": (1024, 1024, planes), "steps": 0, "verify": False, "timeout": 900}
    positions = np.arange((planes - 1) * 2**20, planes * 2**20, dtype=np.uint64)
    states = reference.splitmix64(np.array([1], np.uint64)) + positions
    last_plane = (reference.splitmix64(states) >> np.uint64(11)) / 2**52 - 1
    try:
        collective = haloapp(ranks=2, process_grid=(2, 1, 1), output="first.h5", **settings)
        alone = haloapp(ranks=1, restart="first.h5", **settings)
        assert "restarting" in alone.stderr
        assert collective.checksum == alone.checksum
        for name in ("first.h5", "haloapp.h5"):
            with alone.open(name) as file:
                assert file["fields/u0"].nbytes > 2**31
                assert np.array_equal(file["fields/u0"][-1].ravel(), last_plane)
    finally:
        for path in haloapp.folder.glob("*.h5"):
            path.unlink()
