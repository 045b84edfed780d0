"""halostudy slurm: the scripts, submission to a mock, and (slow) a real Slurm and ReFrame."""

import shlex
import shutil

import pytest

import harness
from halotools.errors import UserError
from halotools.study.cli import main
from halotools.study.folder import Study
from halotools.study.slurm import directive, expand_hosts
from private_slurm import private_slurm, why_no_slurm
from study_tools import (
    AWKWARD,
    HALOSTUDY,
    TINY,
    halostudy,
    on_path,
    read_csv,
    real_haloapp,
    script,
)


def slurm(folder, *words, **options):
    return halostudy(folder, "slurm", "--haloapp", harness.program("haloapp"), *words, **options)


def directives(path):
    return [line[8:] for line in path.read_text().splitlines() if line.startswith("#SBATCH ")]


def test_a_job_for_each_point(tmp_path):
    (tmp_path / "modules.sh").write_text("module load mpi\n")
    slurm(
        tmp_path,
        *("grid=64", "--no-check", "--ranks", "2", "10", "--gpus-per-node", "h100:4"),
        *("--account", "a b", "--partition", "gpu", "--time", "1:00:00", "--nodelist", "n[09-12]"),
        *("--exclusive", "--sbatch", "mem=0", "--cpus-per-rank", "8"),
        *("--preamble", "module purge", "--preamble", "modules.sh"),
    )
    small, large = sorted((tmp_path / "study/slurm").iterdir())
    assert set(directives(small)) > {"--nodes=1", "--ntasks-per-node=2", "--nodelist=n09"}
    assert set(directives(large)) > {
        *("--nodes=3", "--ntasks=10", "--ntasks-per-node=4", "--gpus-per-node=h100:4"),
        *('--account="a b"', "--partition=gpu", "--time=1:00:00", "--nodelist=n09,n10,n11"),
        *("--exclusive", "--mem=0", "--cpus-per-task=8"),
    }
    assert "module purge\nmodule load mpi\n" in large.read_text()


@pytest.mark.parametrize(("from_sbatch", "for_srun"), [(None, "unset"), (8, "8")])
def test_srun_gets_a_cpu_count_only_if_the_job_has_one(tmp_path, from_sbatch, for_srun):
    script(tmp_path / "mock/srun", 'echo "${SRUN_CPUS_PER_TASK-unset}" > cpus')
    slurm(tmp_path, "--no-check", "--ranks", "1", "--ranks-per-node", "1", "--repeats", "1")
    (job,) = (tmp_path / "study/slurm").iterdir()
    env = {"SLURM_CPUS_PER_TASK": from_sbatch, "SRUN_CPUS_PER_TASK": None}
    harness.run_command(["bash", job], "/", env=env | on_path(tmp_path / "mock"), status=None)
    assert (tmp_path / "cpus").read_text().strip() == for_srun


def test_the_ranks_get_the_environment_whatever_sbatch_exports(tmp_path):
    script(tmp_path / "mock/srun", 'echo "$SLURM_EXPORT_ENV" > exported')
    slurm(tmp_path, "--no-check", "--ranks", "1", "--ranks-per-node", "1", "--repeats", "1")
    (job,) = (tmp_path / "study/slurm").iterdir()
    env = {"SLURM_EXPORT_ENV": "NONE"} | on_path(tmp_path / "mock")
    harness.run_command(["bash", job], "/", env=env, status=None)
    assert (tmp_path / "exported").read_text().strip() == "ALL"


def written(folder, *words):
    """The status of a call that submits nothing."""
    haloapp = str(harness.program("haloapp"))
    return main(["slurm", "--no-check", "--haloapp", haloapp, "-o", str(folder), *words])


@pytest.mark.parametrize(
    ("words", "backend"),
    [
        ("--gpus-per-node h100:4", "cuda"),
        ("--gpus-per-node 4 backend=auto", "cuda"),
        ("--gpus-per-node 4 backend=cpu", "cpu"),
        ("--sbatch gres=gpu:4", "cuda"),
        ("--sbatch gpus-per-task=1", "cuda"),
        ("--launcher 'srun -G 4'", "cuda"),
        ("--sbatch gres=gpu:0", None),
        ("--partition gpu", None),
    ],
)
def test_asking_for_gpus_implies_cuda(tmp_path, words, backend):
    for _ in range(2):  # the same call also resumes
        assert written(tmp_path, "grid=8", "--ranks-per-node=4", *shlex.split(words)) == 0
        assert Study.load(tmp_path).settings.get("backend") == backend


def test_a_config_file_that_asks_for_cpus_keeps_them(tmp_path):
    (tmp_path / "a.cfg").write_text("backend = cpu\n")
    assert written(tmp_path / "s", str(tmp_path / "a.cfg"), "--gpus-per-node=4") == 0
    assert "backend" not in Study.load(tmp_path / "s").settings


def test_a_study_on_gpus_stays_on_them(tmp_path):
    assert written(tmp_path, "grid=8", "--ranks-per-node=4") == 0
    assert written(tmp_path, "grid=8", "--gpus-per-node=4") == 0
    assert written(tmp_path, "grid=8", "--repeats=4") == 0
    assert "backend=cuda" in Study.load(tmp_path).words({})


@pytest.mark.parametrize(
    "words",
    [
        "--repeats 100000000",
        "--nodelist n[1-999999]x[1-999999]",
        "--nodelist a[1-60000],b[1-60000]",
        "--nodes 999999999",
        pytest.param(" ".join(f"--vary k{n} 1 2 3 4 5 6 7 8 9" for n in range(12)), id="vary"),
    ],
)
def test_a_study_beyond_a_limit_is_refused_with_that_limit(tmp_path, capsys, words):
    assert written(tmp_path, "--gpus-per-node=4", *words.split()) == 2
    assert "the limit is 10" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_node_lists():
    assert expand_hosts("r[1-2]n[8,10],fat") == ["r1n8", "r1n10", "r2n8", "r2n10", "fat"]
    for text in ("n[1-", "n[a]", "n;x", "n[5-1]", "n{}"):
        with pytest.raises(UserError, match="--nodelist"):
            expand_hosts(text)


@pytest.mark.parametrize("option", ["--account=a\ntouch x", "--account=", "--a b", "--qos=a\rb"])
def test_a_directive_cannot_leave_its_line(option):
    with pytest.raises(UserError, match="#SBATCH"):
        directive(option)


def test_a_script_runs_its_points_whatever_the_folder_is_called(tmp_path):
    folder = tmp_path / AWKWARD
    words = ["grid=12", *TINY, "-o", folder, "--ranks-per-node", "2", "--repeats", "1"]
    words += [*real_haloapp(), "--one-allocation", "--ranks", "1", "2", "13"]
    assert "no job for all/13" in halostudy(tmp_path, "slurm", *words, status=1).stderr
    (job,) = (folder / "slurm").iterdir()
    assert "--ntasks=2" in directives(job)
    harness.run_command(["bash", job], "/")
    statuses = [launch.record().status for launch in Study.load(folder).launches()]
    assert statuses == ["failed", "ok", "ok"]
    assert not list(tmp_path.rglob("pwned"))


def test_submission(tmp_path):
    sbatch = """[[ $* == *ranks000002* ]] && { echo 'no such size' >&2; exit 1; }
    echo "$*" >> calls; echo "$(wc -l < calls);cluster" """
    script(tmp_path / "mock/sbatch", sbatch)
    script(tmp_path / "mock/squeue", "echo 1")
    words = ["--no-check", "--nodes", "1", "2", "4", "--ranks-per-node", "1", "--submit"]
    result = slurm(tmp_path, *words, env=on_path(tmp_path / "mock"), status=1)
    assert "no such size" in result.stderr
    largest, smallest = (tmp_path / "calls").read_text().splitlines()
    assert "ranks000004" in largest
    assert "--dependency" not in largest
    assert "--dependency=afterany:1" in smallest  # for the transport that the largest chooses
    again = slurm(tmp_path, *words, env=on_path(tmp_path / "mock"), status=1)
    assert "still queued as job 1" in again.stdout
    assert (tmp_path / "calls").read_text().count("ranks000004") == 1


@pytest.mark.slow
def test_real_slurm(tmp_path):
    if reason := why_no_slurm():
        pytest.skip(reason)
    common = [*HALOSTUDY, "slurm", "--haloapp", harness.program("haloapp"), *TINY, "--submit"]
    common += ["--partition", "test", "--time", "5", "--nodelist", "localhost", "--account", "a b"]
    points = [*common, "grid=16", "-o", AWKWARD, "--ranks", "1", "2", "--gpus-per-node", "2"]
    points += ["--repeats", "2", "--preamble", 'echo "$SLURM_JOB_ACCOUNT on $SLURM_GPUS_PER_NODE"']
    together = [*common, "grid_per_rank=8", "--ranks", "1", "2", "4", "--ranks-per-node", "4"]
    together += ["--repeats", "1", "--one-allocation", "--vary", "fuse", "1", "2"]
    with private_slurm() as cluster:
        assert cluster.run(points, tmp_path).stdout.count("submitted as job") == 2
        assert cluster.run(together, tmp_path).stdout.count("submitted as job") == 1
        cluster.wait_for_jobs()
        assert "No run is left" in cluster.run(points, tmp_path).stdout
    logs = list((tmp_path / AWKWARD / "slurm").glob("*.out"))
    assert [log.read_text().count("a b on 2") for log in logs] == [1, 1]
    halostudy(tmp_path, "report", "study", AWKWARD)
    runs = read_csv(tmp_path / "study/report-runs.csv")
    assert [run["ranks"] for run in runs] == [*"124124", *"1122"]
    assert {run["verification"] for run in runs} == {"passed"}
    assert not list(tmp_path.rglob("pwned"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("floors", "complaint"),
    [
        ("min_gcells_per_rank=0", ""),
        ("min_gcells=1e-6 min_link_gbs=1e-6", ""),
        ("min_gcells_per_rank=1e9", "failed to meet reference"),
        ("min_gcells=1e9", "GCell/s is below 1e+09"),
        ("min_link_gbs=1e9", "link GB/s is below 1e+09"),
        ("min_gcells=1 halostudy=false", "halostudy judged no host"),
        ("haloapp={folder}/stopped 'settings=grid=32 steps=1e9'", "stopped early by SIGUSR1"),
        ("'settings=grid=32 analyze=off'", "without analyze=on"),
        ("haloapp={folder}/slow-link num_tasks=4", "slow pairs: ['rank 0 on"),
        ("time_limit=8s num_tasks=8 'settings=grid=16 link_latency_us=3e4 steps=1'", "of 28 pairs"),
        ("haloapp={folder}/fails-last", "exit statuses [1]"),
    ],
)
def test_reframe_check(tmp_path, floors, complaint):
    if not shutil.which("reframe"):
        pytest.skip("no reframe: pip install reframe-hpc")
    haloapp = f'{harness.program("haloapp")} "$@"'
    script(tmp_path / "fails-last", f"{haloapp}; sleep 1; exit 1")
    script(tmp_path / "stopped", f"timeout --preserve-status -s USR1 8 {haloapp}")
    late = 'HALOAPP_FAULT="slow_link=20000 rank=1 source=0"'
    script(tmp_path / "slow-link", f'{late} {harness.program("haloapp-faulty")} "$@"')
    files = harness.ROOT / "scripts/reframe"
    command = ["reframe", "-C", files / "one_host.py", "-c", files / "haloapp_check.py", "--run"]
    for setting in (
        f"haloapp={harness.program('haloapp')}",
        "backend=cpu",
        "settings=grid_per_rank=32 steps=20",
        *shlex.split(floors.format(folder=tmp_path)),
        "forbidden_findings=none",  # a loaded machine has slow ranks
    ):
        command += ["-S", setting]
    status = int(bool(complaint))
    result = harness.run_command(command, tmp_path, env={"HOME": tmp_path}, status=status)
    assert "/4 test case(s) from 4 check(s)" in result.stdout
    links = "P: slowest_link" if "min_link_gbs" in floors else "none judged"
    assert complaint or links in result.stdout
    assert (complaint or "P: gcells_per_rank") in result.stdout
