"""The tools neither show a user's secrets nor replace a user's files."""

from dataclasses import replace
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from halotools.plot import cli as haloplot
from halotools.study.cli import main
from halotools.study.folder import Record
from halotools.study.masking import launcher_secrets, masked_launcher, masked_output
from halotools.style import save_figure
from study_tools import script
from synthetic_study import describe_hosts, write_point, write_study

KNOWN = {"UCX_TLS", "OMPI_MCA_btl"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "launcher",
    [
        "mpirun -x MY_TOKEN=hush",
        "mpirun -x 'a=one hush'",
        "mpirun -x UCX_TLS hush",
        "mpirun -x UCX_KEY=hush==",
        "mpirun --mca some_key hush",
        "mpiexec -genv A hush=too",
        "mpiexec -env A --hush",
        "srun --export=ALL,UCX_TLS=rc,A=hush",
        "wrap -H X-Api-Key:hush --host me:hush@h --password -hush-hush mpirun",
        "A=hush mpirun",
        "sh -c 'A=hush mpirun'",
        "wrap --password hush== -phush hush https://me:hush@host",
    ],
)
def test_a_launcher_keeps_its_secrets(launcher):
    assert "hush" not in masked_launcher(launcher, KNOWN)
    assert "hush" not in masked_output(f"+ {launcher}", launcher_secrets(launcher, KNOWN), KNOWN)


def test_a_variable_that_is_passed_on_by_name_is_secret(monkeypatch):
    monkeypatch.setenv("MINE", "hush")
    assert masked_output("bad login hush", launcher_secrets("mpirun -x MINE")) == "bad login ***"


@pytest.mark.parametrize(
    "launcher",
    [
        "mpirun -H a:4,b.c:4 -np 8",
        "mpirun -np {ranks} -x UCX_TLS=rc -x HOME --mca btl tcp --map-by ppr:4:node:PE=8",
        "srun -N{nodes} --ntasks={ranks} --cpu-bind=cores --kill-on-bad-exit",
        "env mpiexec -ppn 4 -bind-to core:8 -genv UCX_TLS rc",
    ],
)
def test_tuning_and_placement_are_shown(launcher):
    assert masked_launcher(launcher, KNOWN) == launcher


@pytest.mark.usefixtures("undrawn")
def test_no_page_or_table_holds_a_secret(tmp_path, capsys):
    for name in ("old", "new"):
        study = write_study(tmp_path / name, [1, 2], repeats=2, grid=8, edit=describe_hosts)
        study.launcher = f"mpirun -x OMP_NUM_THREADS=1 -x MY_TOKEN=hush{name}"
        study.save()
        crashed, *others = study.launches()
        for launch, more in zip(others, ("", "", " --key hush2"), strict=True):
            launch.save(replace(launch.record(), launcher=study.launcher + more))
    script(tmp_path / "new/slurm/job.sbatch", "export site='hush3'")
    crashed.save(Record("failed", "status 1: no hush4 here", 1, 1.0, [], "mpirun -x a=hush4"))
    log = "hushnew hush3 hush4 INHERITED=hush5 ftp://me:hush6@host failed at grid=8\n"
    crashed.file(".log").write_text(log)
    assert main(["report", "new", "-o", "out"]) == 0
    assert main(["compare", "old", "new", "-o", "out"]) == 1
    shown = {path.name: path.read_text() for path in Path("out").iterdir()}
    for name, text in (shown | {"terminal": capsys.readouterr().out}).items():
        assert "hush" not in text, name
    assert "failed at grid=8" in shown["report.html"]
    for name in ("report.html", "compare.html", "compare.json", "compare.xml"):
        assert "OMP_NUM_THREADS=1 -x MY_TOKEN=***" in shown[name]


def test_a_secret_of_the_environment_stays_out_of_the_study(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MY_TOKEN", "hush")
    launcher = script(tmp_path / "launch", 'echo "$MY_TOKEN was refused"; exit 1')
    words = ["--haloapp", "true", "--launcher", f"{launcher} {{ranks}}"]
    assert main(["run", *words, "--no-check", "--ranks", "1", "--repeats", "1"]) == 1
    assert "*** was refused" in capsys.readouterr().err
    assert not [path for path in tmp_path.rglob("*.*") if "hush" in path.read_text()]


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize(
    ("program", "words"),
    [
        (main, "report old.h5"),
        (main, "compare old.h5 new.h5"),
        (haloplot.main, "timeline old.h5 -o trace.json"),
        (main, "slurm --no-check --ranks 1 --gpus-per-node 1 --haloapp true"),
    ],
    ids=["report", "compare", "trace", "slurm"],
)
def test_only_the_tools_own_files_are_replaced(tmp_path, program, words):
    def written():
        return {p for p in tmp_path.rglob("*.*") if p.suffix != ".h5" and p.name != "study.json"}

    for name in ("old.h5", "new.h5"):
        write_point(tmp_path / name, 2, grid=8)
    assert program(words.split()) == 0
    outputs = written()
    assert program(words.split()) == 0
    assert outputs == written() != set()
    for path in outputs:
        path.write_text("mine")
    assert program(words.split()) == 0
    assert all(Path(f"{path}.kept1").read_text() == "mine" for path in outputs)


@pytest.mark.parametrize("picture_format", ["png", "svg", "pdf"])
def test_a_picture_replaces_only_one_of_the_tools(picture_format):
    path = Path(f"a.{picture_format}")
    path.write_text("mine")
    for _ in range(2):
        save_figure(Figure((1, 1)), path)
    assert [kept.read_text() for kept in Path().glob("*.kept*")] == ["mine"]
