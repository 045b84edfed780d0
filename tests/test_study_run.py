"""halostudy run, on the real haloapp."""

import json
import shutil
import signal
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import harness
from halotools.study.cautions import cautions
from halotools.study.cli import main
from halotools.study.curves import collect, gather
from halotools.study.folder import Study, folder_name
from halotools.study.process import complaint, launcher_words
from study_tools import AWKWARD, HALOSTUDY, TINY, halostudy, read_csv, real_haloapp, script
from synthetic_study import write_point, write_study

ONCE = ["--repeats", "1", "--no-report"]


@pytest.fixture
def printed(tmp_path, monkeypatch, capsys, undrawn):
    """Runs halostudy in this process, which saves loading Matplotlib and drawing."""
    monkeypatch.chdir(tmp_path)
    for name, value in harness.environment(harness.QUICK_EXIT).items():
        monkeypatch.setenv(name, value)

    def call(*words, status=0):
        assert main(list(map(str, words))) == status, capsys.readouterr()
        return capsys.readouterr().out

    return call


def outputs(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.h5")}


def config(launch, key):
    with h5py.File(launch.file(".h5")) as file:
        value = file["config"].attrs[key]
    return value if isinstance(value, str) else value.tolist()


@pytest.mark.parametrize(("loopback", "latency"), [("", 0), ("loopback = on", 50)])
def test_one_rank_stays_on_the_curve_of_an_emulated_link(tmp_path, printed, loopback, latency):
    (tmp_path / "my.cfg").write_text(f"grid = 8\nlink_latency_us = 50\n{loopback}\n")
    printed("run", "my.cfg", *TINY, *real_haloapp(), "--ranks", 1, 2, "--repeats", 1, "--no-report")
    collection = collect([tmp_path / "study"])
    (curve,) = collection.curves
    assert [p.runs[0].config["link_latency_us"] for p in curve.points] == [latency, 50]
    assert not any("link_latency_us is" in text for text in cautions(collection))


@pytest.mark.parametrize(
    "words", [["link_latency_us=5", "--ranks", 1], ["link_latency_us=x", "--ranks", 1, 2]]
)
def test_a_link_that_no_point_can_emulate_is_bad_input(tmp_path, printed, words):
    printed("run", "grid=8", *TINY, *real_haloapp(), *words, status=2)
    assert not (tmp_path / "study").exists()


def test_weak_study_reports_and_resumes(tmp_path):
    folder = tmp_path / AWKWARD
    (tmp_path / "my.cfg").write_text("grid = 8 6 4\nstencil = box27\n")
    words = ["run", "--weak", "-o", folder, *real_haloapp(), "--repeats", "1", *TINY[:3]]
    words += ["--vary", "transport", "mpi", "staged", "--ranks", "1", "2", "my.cfg"]
    result = halostudy(tmp_path, *words)
    assert "4/4" in result.stderr
    points = read_csv(folder / "report-points.csv")
    assert [(p["curve"], p["scaling"], p["ranks"], p["transport"]) for p in points] == [
        (f"transport={name}", "weak", ranks, name) for name in ("mpi", "staged") for ranks in "12"
    ]
    assert points[0]["grid"] == "8,6,4"
    assert all(float(point["phase_bulk_seconds"]) > 0 for point in points)
    first = outputs(folder)
    for path in first:
        with h5py.File(path) as file:
            assert "fields" not in file
            assert file["config"].attrs["stencil"] == "box27"

    assert "0 made, 0 failed, 4 finished" in halostudy(tmp_path, *words, "--no-report").stdout
    (tmp_path / "my.cfg").unlink()
    halostudy(tmp_path, "run", "-o", folder, "--ranks", "3", "--no-report")
    assert len(outputs(folder)) == 6
    assert first.items() < outputs(folder).items()
    other = halostudy(tmp_path, "run", "-o", folder, "grid_per_rank=9", status=2)
    assert "grid_per_rank was 8,6,4, now 9" in other.stderr
    assert not list(tmp_path.rglob("pwned"))


def test_a_study_resumes_after_its_checkout_was_moved(tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    shutil.copytree(harness.ROOT / "scripts", before / "scripts")
    (before / "haloapp").symlink_to(harness.program("haloapp"))
    command = [sys.executable, "scripts/halostudy", "run", "-o", "st"]
    first = ["grid=8", *TINY, *ONCE, *real_haloapp()[2:], "--ranks", "1"]
    harness.run_command([*command, *first], before)
    before.rename(after)
    command += ["--no-report", "--repeats"]
    assert "1 made, 0 failed, 1 finished" in harness.run_command([*command, "2"], after).stdout
    (after / "haloapp").rename(after / "renamed")
    assert "--haloapp" in harness.run_command([*command, "3"], after, status=2).stderr
    command += ["3", "--haloapp", "renamed"]
    assert "1 made, 0 failed, 2 finished" in harness.run_command(command, after).stdout


def test_a_study_of_version_1_resumes(tmp_path, printed):
    """Its files are spelled out here, so that they do not change with the code."""
    definition = {
        "study_version": 1,
        "settings": {"grid": "12,10,8", "variables": "2", "initial": "random", "steps": "20"},
        "vary": {},
        "ranks": [2],
        "repeats": 1,
        "haloapp": "/gone/haloapp",
        "directory": "/gone",
        "launcher": "mpirun -np {ranks}",
        "ranks_per_node": None,
        "timeout": 600.0,
        "config": False,
    }
    record = {"status": "ok", "reason": "", "exit_status": 0, "wall_seconds": 0.9}
    record |= {"command": ["mpirun", "-np", "2", "/gone/haloapp"], "launcher": "mpirun -np {ranks}"}
    runs = tmp_path / "study/runs/all"
    runs.mkdir(parents=True)
    (tmp_path / "study/study.json").write_text(json.dumps(definition))
    (runs / "ranks000002-repeat1.json").write_text(json.dumps(record))
    (runs / "transport").write_text("staged\n")
    shutil.copy(harness.ROOT / "tests/data/format1.h5", runs / "ranks000002-repeat1.h5")
    assert "1 made, 0 failed, 1 finished" in printed("run", "--repeats", "2", *real_haloapp())
    old, new = read_csv(tmp_path / "study/report-runs.csv")
    assert old["checksum"] == new["checksum"] != ""


def test_a_study_of_other_equations_reports_and_resumes(tmp_path, printed):
    words = ["run", "grid=8", "steps=500", "backend=cpu", "analyze=off", "--repeats", "1"]
    words += ["--vary", "equation", "wave", "poisson", *real_haloapp()]
    printed(*words, "--ranks", "1", "--no-report")
    text = printed("run", "--ranks", "2")
    assert "2 made, 0 failed, 2 finished" in text
    assert "Checksums differ" not in text
    wave, _, one, two = read_csv(tmp_path / "study/report-points.csv")
    assert wave["iterations"] == wave["solve_seconds"] == ""
    assert 0 < int(one["iterations"]) == int(two["iterations"]) < 500
    assert f"The solve takes {two['iterations']} iterations" in text


def test_one_transport_along_a_curve(tmp_path):
    # As if auto chose staged on 3 ranks, and would choose mpi on 2.
    chooser = '[[ $* == *"-np 3"* && $* != *transport=* ]] && exec "$@" transport=staged; exec "$@"'
    flags = real_haloapp([script(tmp_path / "choose", chooser)])
    halostudy(tmp_path, "run", "grid=12", *TINY, *ONCE, *flags, "--ranks", "1,2,3")
    launches = Study.load(tmp_path / "study").launches()
    assert [config(launch, "transport") for launch in launches] == ["staged"] * 3
    assert [config(launch, "grid") for launch in launches] == [[12] * 3] * 3


def test_failures_are_recorded_and_tried_again(tmp_path, printed):
    trouble = """[[ -e mended ]] || case $* in
      *"-np 3"*) echo 'node <down>' >&2; exit 7 ;;
      *"-np 2"*) exec "${@: -8}" ;;
    esac; exec "$@" """
    flags = real_haloapp([script(tmp_path / "trouble", trouble)])
    words = ["run", "grid=12", *TINY, "--repeats", "1", *flags, "--ranks", "1", "2", "3"]
    printed(*words, status=1)
    rows = {row["ranks"]: row for row in read_csv(tmp_path / "study/report-runs.csv")}
    assert [rows[ranks]["status"] for ranks in "123"] == ["ok", "failed", "failed"]
    assert "another MPI library" in rows["2"]["reason"]
    assert rows["3"]["reason"] == "status 7: node <down>"
    assert "node &lt;down&gt;" in (tmp_path / "study/report.html").read_text()
    (tmp_path / "mended").touch()
    assert "2 made, 0 failed, 1 finished" in printed(*words)
    rows = [row for row in read_csv(tmp_path / "study/report-runs.csv") if row["ranks"] == "3"]
    assert [row["status"] for row in rows] == ["ok", "failed"]
    assert "node <down>" in Path(rows[1]["file"]).read_text()


def faked(tmp_path, body, *words):
    """The status of a study of one run, whose launcher is this script."""
    launcher = f"{script(tmp_path / 'launch', body)} {{ranks}}"
    words = ["--launcher", launcher, "--haloapp", "true", "--no-check", "--ranks", "1", *words]
    return main(["run", *ONCE, *words, "-o", str(tmp_path / "study")])


def test_every_earlier_attempt_is_kept_and_counted(tmp_path):
    assert faked(tmp_path, "echo first; exit 7") == 1
    assert faked(tmp_path, "echo second; kill -KILL $$") == 1
    script(tmp_path / "launch", "echo third; kill -KILL $PPID")  # its own halostudy
    halostudy(tmp_path, "run", "--no-check", status=-signal.SIGKILL)
    assert faked(tmp_path, "echo fourth; exit 1") == 1
    failed = gather([tmp_path / "study"]).failed
    logs = [launch.file(".log").read_text().split()[0] for launch, _ in failed]
    assert logs == ["first", "second", "third", "fourth"]
    assert [record.exit_status for _, record in failed] == [7, -9, None, 1]


def test_answers_that_differ_are_status_3(tmp_path):
    launch, _ = write_study(tmp_path / "study", [1], repeats=2, grid=8).launches()
    assert faked(tmp_path, "exit 1") == 0
    write_point(launch.file(".h5"), 1, grid=8, summary={"checksum": "other"})
    assert faked(tmp_path, "exit 1") == 3


@pytest.mark.parametrize(
    ("key", "shape", "more"),
    [
        ("speed", (4, 4, 6), "--repeats 2"),
        ("speed", (4, 4, 6), "--repeats 2 --no-check"),
        ("speed", (4, 4, 4), "--repeats 2"),
        ("initial", (4, 4, 4), "--vary schedule serial"),
    ],
)
def test_a_study_does_not_resume_on_another_volume(tmp_path, capsys, key, shape, more):
    def run(values, flags):
        with h5py.File(tmp_path / "v.h5", "w") as file:
            file["v"] = values
        return main(["run", *words, *flags.split()])

    alone = script(tmp_path / "alone", 'exec "${@:2}"')
    words = ["equation=wave", f"{key}={tmp_path}/v.h5:/v", *TINY, *ONCE, "--ranks", "1"]
    words += ["--haloapp", str(harness.program("haloapp")), "--launcher", f"{alone} {{ranks}}"]
    words += ["-o", str(tmp_path / "study"), "--vary", "schedule", "overlap"]
    first = np.linspace(0.5, 1, 64).reshape(4, 4, 4)
    assert run(first, "") == 0
    assert run(np.ones(shape), more) == 2
    assert "holds runs of another problem" in capsys.readouterr().err
    assert len(gather([tmp_path / "study"]).runs) == 1
    assert run(first, more) == 0
    assert gather([tmp_path / "study"]).status == 0


def hanging_study(tmp_path, *flags):
    hang = script(tmp_path / "hang", "sleep 600 & echo $! > pid.tmp; mv pid.tmp pid; wait")
    return ["run", "--no-check", *ONCE, *real_haloapp([hang]), "--ranks", "1", *flags]


def wait_for(condition):
    deadline = time.monotonic() + harness.TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_for_end_of_sleeper(tmp_path):
    sleeper = int((tmp_path / "pid").read_text())
    wait_for(lambda: sleeper not in (pid for pid, *_ in harness.live_processes()))


def test_time_out_ends_the_whole_launch(tmp_path):
    halostudy(tmp_path, *hanging_study(tmp_path, "--timeout", "2"), status=1)
    (record,) = (tmp_path / "study/runs").rglob("*.json")
    assert json.loads(record.read_text())["status"] == "timeout"
    wait_for_end_of_sleeper(tmp_path)


def test_a_run_in_progress_is_left_alone_and_ends_with_halostudy(tmp_path):
    with harness.Job([*HALOSTUDY, *hanging_study(tmp_path)], tmp_path) as job:
        wait_for((tmp_path / "pid").exists)
        assert "left to another" in halostudy(tmp_path, "run", "--no-check").stderr
        job.process.send_signal(signal.SIGTERM)
        job.wait(130)
        wait_for_end_of_sleeper(tmp_path)
    assert not list((tmp_path / "study/runs").rglob("*.json"))


def test_failed_verification_is_status_3_and_stays_on_record(tmp_path):
    wrong = script(tmp_path / "wrong", "exit 3")
    halostudy(tmp_path, "run", "--no-check", *ONCE, *real_haloapp([wrong]), status=3)
    script(wrong, "exit 0")
    assert "0 made, 0 failed" in halostudy(tmp_path, "run", "--no-check", status=3).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["stencl=star7", "--ranks", "1"], "stencil"),
        (["--ranks", "0"], "--ranks"),
        (["--ranks", "two"], "--ranks"),
        (["--repeats", "0"], "--repeats"),
        (["--timeout", "nan"], "--timeout"),
        (["--nodes", "2"], "--ranks-per-node"),
        (["--vary", "fuse"], "--vary fuse"),
        (["fuse=1", "--vary", "FUSE", "2"], "both set and varied"),
        (["fuse=1", "fuse=2"], "given twice"),
        (["output=x.h5"], "--output"),
        (["--weak", "grid=8"], "grid_per_rank"),
        (["--strong", "grid-per-rank=8"], "grid="),
        (["absent.cfg"], "absent.cfg"),
        (["--launcher", "env"], "{ranks}"),
        (["--launcher", "'mpirun"], "quotation"),
        (["--launcher", "./absent {ranks}"], "cannot find"),
        (["--launcher", "srun -N {nodes}"], "--ranks-per-node"),
        (["--haloapp", "absent"], "cannot run absent"),
        (["--only", "all/1"], "existing study"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    for name, value in harness.MPI_DEFAULTS.items():
        monkeypatch.setenv(name, harness.environment().get(name, value))
    assert main(["run", *map(str, real_haloapp()), *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_launcher_templates():
    template = "srun -N{nodes} --ntasks-per-node={ranks_per_node} --comment='{a} b'"
    assert launcher_words(template, 10, 4) == [
        *("srun", "-n", "10", "-N3", "--ntasks-per-node=4", "--comment={a} b")
    ]
    assert launcher_words("run {ranks} {ranks_per_node}", 2, 4) == ["run", "2", "2"]


def test_curve_folders_stay_inside_and_apart():
    values = ["../x", "__/x", "a b", "a,b", "A", "a", "x" * 300, "x" * 301]
    names = {folder_name({"initial": value}).lower() for value in values}
    assert len(names) == len(values)
    assert all("/" not in name and len(name) < 100 for name in names)


def test_complaint_passes_over_progress():
    log = "haloapp: step 5 of 9 (56%)\n-----\nsrun: error: node3: Killed\n"
    assert complaint(log) == "srun: error: node3: Killed"
