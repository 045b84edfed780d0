"""Memory grows with the cells and not with the steps, and the disk with the snapshots."""

import sys

import pytest

import harness
from same import QUICK

pytestmark = pytest.mark.slow

MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def peak_bytes(folder, ranks=1, **settings):
    """Of the largest process."""
    job = [*harness.MPIRUN, "-np", ranks, harness.program("haloapp"), "--quiet"]
    command = [sys.executable, "-c", MEASURE, *job, *harness.arguments(QUICK | settings)]
    result = harness.run_command(command, folder, env={"OMP_NUM_THREADS": 1}, timeout=600)
    return int(result.stdout)


def test_ten_times_the_steps_take_no_more_memory(tmp_path, backend):
    route = {"transport": "staged", "loopback": True, "backend": backend, "grid": 8}
    few, many = (peak_bytes(tmp_path, steps=steps, **route) for steps in (20_000, 200_000))
    assert many - few < 2**21


def test_ten_times_the_cells_take_ten_times_the_memory(tmp_path):
    cells = 256 * 256 * 48
    idle, small, large = (
        peak_bytes(tmp_path, grid=grid, steps=20, backend="cpu")
        for grid in (8, (256, 256, 48), (256, 256, 480))
    )
    assert large - small == pytest.approx(9 * cells * 2 * 8, rel=0.15)
    assert large - idle < 11 * (small - idle)


def test_ten_times_the_snapshots_take_ten_times_the_disk(tmp_path):
    disk = []
    for steps in (500, 5000):
        (folder := tmp_path / str(steps)).mkdir()
        peak_bytes(folder, grid=4, steps=steps, snapshot_every=1, backend="cpu")
        assert (folder / "haloapp.xmf").read_text().count("<Time ") == steps
        disk.append(sum(path.stat().st_size for path in folder.iterdir()))
    assert disk[1] == pytest.approx(10 * disk[0], rel=0.01)


def test_no_rank_holds_the_global_field(tmp_path):
    idle, loaded = (
        peak_bytes(tmp_path, ranks=8, grid=grid, steps=1, backend="cpu") for grid in (8, 384)
    )
    assert loaded - idle < 0.6 * 8 * 384**3
