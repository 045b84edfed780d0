"""Memory and work grow with the cells, and memory not at all with the steps."""

import sys
import time

import pytest

import harness
from same import QUICK

pytestmark = pytest.mark.slow

MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss * 1024, usage.ru_utime + usage.ru_stime)
"""


def cost(folder, ranks=1, **settings):
    """The peak bytes of the largest process, and the processor seconds of all."""
    job = [*harness.MPIRUN, "-np", ranks, harness.program("haloapp"), "--quiet"]
    command = [sys.executable, "-c", MEASURE, *job, *harness.arguments(QUICK | settings)]
    result = harness.run_command(command, folder, env={"OMP_NUM_THREADS": 1}, timeout=600)
    return tuple(map(float, result.stdout.split()))


def test_ten_times_the_steps_take_no_more_memory(tmp_path, backend):
    route = {"transport": "staged", "loopback": True, "backend": backend, "grid": 8}
    few, many = (cost(tmp_path, steps=steps, **route)[0] for steps in (20_000, 200_000))
    assert many - few < 2**21


def test_ten_times_the_cells_take_ten_times_the_memory_and_work(tmp_path):
    cells = 256 * 256 * 48
    (idle, _), (small, small_seconds), (large, large_seconds) = (
        cost(tmp_path, grid=grid, steps=20, backend="cpu")
        for grid in (8, (256, 256, 48), (256, 256, 480))
    )
    assert large - small == pytest.approx(9 * cells * 2 * 8, rel=0.15)
    assert large - idle < 11 * (small - idle)
    # Wide enough for a loaded machine; anything quadratic would be a hundred times.
    assert large_seconds < 30 * small_seconds


def test_ten_times_the_snapshots_take_ten_times_the_disk_and_time(tmp_path):
    seconds, disk = [], []
    for steps in (500, 5000):
        (folder := tmp_path / str(steps)).mkdir()
        start = time.monotonic()
        cost(folder, grid=4, steps=steps, snapshot_every=1, backend="cpu")
        seconds.append(time.monotonic() - start)
        assert (folder / "haloapp.xmf").read_text().count("<Time ") == steps
        disk.append(sum(path.stat().st_size for path in folder.iterdir()))
    assert disk[1] == pytest.approx(10 * disk[0], rel=0.01)
    assert seconds[1] < 12 * seconds[0]


def test_no_rank_holds_the_global_field(tmp_path):
    idle, loaded = (
        cost(tmp_path, ranks=8, grid=grid, steps=1, backend="cpu")[0] for grid in (8, 384)
    )
    assert loaded - idle < 0.6 * 8 * 384**3
