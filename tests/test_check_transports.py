"""scripts/check-transports tells a right machine from a wrong one."""

import pytest

import harness

SCRIPT = harness.ROOT / "scripts/check-transports"


def check(folder, program, status):
    return harness.run_command([SCRIPT, *program, "steps=8", "backend=cpu"], folder, status=status)


def stand_in(folder, script):
    (folder / "haloapp").write_text(script)
    return ["sh", folder / "haloapp"]


@pytest.mark.slow
def test_the_cpu_agrees_with_itself_and_lists_what_it_refuses(tmp_path):
    result = check(tmp_path, [harness.program("haloapp")], 0)
    assert "12 runs agree with the CPU, 0 do not" in result.stdout
    assert result.stdout.count("same (hosts 1, GPUs 0; messages: 0 direct, 6 by MPI)") == 6
    assert result.stdout.count("not run: haloapp: ") == 30


def test_another_checksum_or_a_failed_run_fails_the_check(tmp_path):
    script = """case "$*" in
        *=staged*) echo '{"checksum": "0bad"}' ;;
        *=nccl*) echo 'haloapp: verification failed' >&2; exit 3 ;;
        *) echo '{"checksum": "600d"}' ;;
    esac"""
    result = check(tmp_path, stand_in(tmp_path, script), 1)
    assert "WRONG: checksum 0bad, not 600d" in result.stdout
    assert "FAILED with status 3: haloapp: verification failed" in result.stdout
    assert "27 runs agree with the CPU, 15 do not" in result.stdout


def test_keys_for_the_gpu_reach_every_run_but_the_reference(tmp_path):
    program = stand_in(tmp_path, """echo "$*" >>calls; echo '{"checksum": "600d"}'""")
    keys = ["reserve_sms=12", "schedule=resident", "backend=cuda"]
    harness.run_command([SCRIPT, *program, *keys, "seed=5"], tmp_path)
    calls = [set(line.split()) for line in (tmp_path / "calls").read_text().splitlines()]
    assert all("seed=5" in call for call in calls)
    for call in calls:
        assert call & set(keys) == (set() if "backend=cpu" in call else set(keys))
