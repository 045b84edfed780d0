"""scripts/with-mps and scripts/setup, with stand-ins for the driver's tools, conda and make."""

import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from building import CLEAN, copy_sources, stand_in
from harness import ROOT, Job, run_command

WITH_MPS = ROOT / "scripts/with-mps"
MPS_CONTROL = "nvidia-cuda-mps-control"


@pytest.fixture
def mps(tmp_path):
    script = 'echo "${1:-$(cat)} $CUDA_MPS_PIPE_DIRECTORY ${CUDA_VISIBLE_DEVICES:-all}" >>calls'
    return stand_in(tmp_path / "bin", MPS_CONTROL, script)


def calls(folder):
    return [line.split() for line in (folder / "calls").read_text().splitlines()]


@pytest.mark.parametrize("status", [0, 3])
def test_with_mps_wraps_the_command_in_a_private_daemon(tmp_path, mps, status):
    command = [WITH_MPS, "sh", "-c", f"{MPS_CONTROL} client; exit {status}"]
    run_command(command, tmp_path, env=mps | {"CUDA_VISIBLE_DEVICES": "2"}, status=status)
    pipe = calls(tmp_path)[0][1]
    assert calls(tmp_path) == [["-d", pipe, "2"], ["client", pipe, "all"], ["quit", pipe, "all"]]
    assert not Path(pipe).parent.exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGUSR1])
def test_with_mps_passes_on_a_signal_and_waits(tmp_path, mps, stop):
    client = (
        f"trap 'sleep 0.2; {MPS_CONTROL} client; exit 7' TERM USR1; "
        "touch ready; while :; do sleep 0.05; done"
    )
    with Job([WITH_MPS, "sh", "-c", client], tmp_path, mps) as job:
        while not (tmp_path / "ready").exists() and job.process.poll() is None:
            time.sleep(0.05)
        job.process.send_signal(stop)
        job.wait(status=7)
    assert [call[0] for call in calls(tmp_path)] == ["-d", "client", "quit"]


def test_with_mps_runs_nothing_without_its_daemon(tmp_path):
    env = stand_in(tmp_path / "bin", MPS_CONTROL, "echo no device >&2; exit 1")
    result = run_command([WITH_MPS, "touch", "ran"], tmp_path, env=env, status=1)
    assert "did not start: no device" in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def setup(tmp_path):
    """Runs the set-up on a machine with a GPU and conda, where every tool only logs its call."""
    tree, tools = copy_sources(tmp_path / "a tree"), tmp_path / "bin"
    for name in ("apt-get", "sudo", "python3", "gcc", "g++", "pkg-config"):
        stand_in(tools, name, f'echo {name} "$@" >>calls')
    info = '[ "$3" != info ] || echo "${INFO-GPU code sm_90}"'
    stand_in(tools, "make", f'echo make "$@" "$PYTEST_ARGS" "cuda=$CUDA" >>calls; {info}')
    mpirun = 'echo mpirun "$@" "aware=$OMPI_MCA_opal_cuda_support" >>calls'
    stand_in(tools, "mpirun", f'{mpirun}; echo "pipe=$CUDA_MPS_PIPE_DIRECTORY" >&2')
    stand_in(tools, "micromamba", "echo conda >>calls; mkdir -p .env/conda-meta; exit ${FAIL:-0}")
    stand_in(tools, MPS_CONTROL, '[ "$1" ] || cat; echo no device; exit ${MPS_STATUS:-0}')
    path = stand_in(tools, "nvidia-smi", 'echo "${GPUS-GPU 0: a card}"')
    unset = CLEAN | dict.fromkeys(
        ["MPICC", "OMPI_MCA_opal_cuda_support", "SUDO_UID", "PYTEST_ARGS"]
    )
    unset |= {"CUDA_VISIBLE_DEVICES": None, "CUDA_MPS_PIPE_DIRECTORY": str(tmp_path)}

    def run(*words, status=0, **env):
        (tree / "calls").write_text("")
        command = [tree / "scripts/setup", *words]
        run.said = run_command(command, tmp_path, env=unset | path | env, status=status).stderr
        return (tree / "calls").read_text().splitlines()

    return run


def test_setup_takes_conda_on_a_gpu_machine_and_creates_it_once(setup):
    first, second = setup("run"), setup("run", "steps=3")
    assert first[0] == "conda"
    assert first[-1] == "mpirun -np 8 ./haloapp input.cfg aware=true"
    assert "conda" not in second
    assert second[-1] == "mpirun -np 8 ./haloapp input.cfg steps=3 aware=true"


@pytest.mark.parametrize("machine", [{"GPUS": ""}, {"MPICC": "cc"}, {"FAIL": "1"}])
def test_setup_otherwise_takes_the_system_and_installs_nothing_that_is_there(setup, machine):
    log = setup("run", **machine)
    assert log[-1] == "mpirun -np 8 ./haloapp input.cfg aware="
    assert not [call for call in log if "apt-get" in call]


@pytest.mark.parametrize(
    ("command", "machine", "cuda"),
    [
        ("run", {"GPUS": ""}, "no"),
        ("test", {"GPUS": ""}, "no"),
        ("build", {"GPUS": ""}, ""),
        ("run", {"GPUS": "", "CUDA_ARCH": "90"}, ""),
        ("run", {}, ""),
    ],
)
def test_setup_builds_only_what_the_machine_can_use_unless_asked(setup, command, machine, cuda):
    builds = [call for call in setup(command, **machine) if call.startswith("make -j")]
    assert {call.split("cuda=")[1] for call in builds} == {cuda}


def test_setup_runs_one_test_at_a_time_on_a_gpu(setup):
    assert "-n 2" in setup("test", GPUS="")[-1]
    assert "-n 2" not in setup("test")[-1]


EIGHT_GPUS = "\n".join(f"GPU {index}: a card" for index in range(8))


@pytest.mark.parametrize(
    ("words", "machine", "under_mps"),
    [
        ([], {}, True),
        ([], {"GPUS": ""}, False),
        ([], {"GPUS": EIGHT_GPUS}, False),
        ([], {"GPUS": EIGHT_GPUS, "CUDA_VISIBLE_DEVICES": "2,3"}, True),
        ([], {"CUDA_VISIBLE_DEVICES": ""}, False),
        (["backend=cpu"], {}, False),
        ([], {"INFO": "CUDA no"}, False),
    ],
)
def test_setup_uses_mps_where_ranks_outnumber_gpus(setup, words, machine, under_mps):
    assert setup("run", *words, **machine)[-1].startswith("mpirun -np 8")
    assert ("pipe=/tmp/haloapp-mps." in setup.said) == under_mps
    assert "without MPS" not in setup.said


def test_setup_joins_an_mps_daemon_that_is_running(setup, tmp_path):
    (tmp_path / "control").touch()
    setup("run")
    assert f"pipe={tmp_path}\n" in setup.said


@pytest.mark.parametrize("cause", ["was not found", "did not start: no device"])
def test_setup_says_why_it_runs_without_mps(setup, tmp_path, cause):
    if cause == "was not found":
        if shutil.which(MPS_CONTROL):
            pytest.skip("MPS is installed")
        (tmp_path / "bin" / MPS_CONTROL).unlink()
    assert setup("run", MPS_STATUS="1")[-1].startswith("mpirun -np 8")
    assert "running without MPS" in setup.said
    assert cause in setup.said


def test_setup_does_not_replace_a_stack_that_was_asked_for(setup):
    assert setup("--conda", "run", status=1, FAIL="1") == ["conda"]


def test_setup_env_gives_the_shell_the_checkouts_python(tmp_path):
    tree = copy_sources(tmp_path / "a tree")
    stand_in(tree / ".venv/bin", "python3", f'exec "{sys.executable}" "$@"')
    env = stand_in(tmp_path / "bin", "python3", "exit 1") | {"PYTHONPATH": None}
    code = "import h5py, halotools; print(halotools.__file__)"
    shell = f'eval "$("$0" --system env)" && python3 -c "{code}"'
    found = run_command(["sh", "-c", shell, tree / "scripts/setup"], tmp_path, env=env).stdout
    assert Path(found.strip()).is_relative_to(tree)
