"""How many bytes move between a run and its files, and in what pieces."""

import os
import re
import sys

import pytest

import harness
import reference
from output_files import PROBLEM

MIB = 2**20

# A process's count includes the children that it has waited for.
COUNT_READS = """
import subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(open("/proc/self/io").read())
"""


def bytes_read(folder, ranks, **settings):
    if not os.path.exists("/proc/self/io"):
        pytest.skip("this system does not count a process's reads")
    job = [*harness.MPIRUN, "-np", ranks, harness.program("haloapp"), "--quiet"]
    command = [sys.executable, "-c", COUNT_READS, *job, *harness.arguments(PROBLEM | settings)]
    return int(re.search(r"rchar: (\d+)", harness.run_command(command, folder).stdout)[1])


def needs_parallel_hdf5(haloapp):
    if "(parallel)" not in haloapp("--version", ranks=None, json=False).stdout:
        pytest.skip("HDF5 is serial")


def test_a_restart_reads_each_byte_once(haloapp):
    settings = {"grid": 128, "steps": 0, "process_grid": (8, 1, 1), "output": "none"}
    field = haloapp(**PROBLEM | {"grid": 128, "steps": 0}).fields().nbytes
    fresh = bytes_read(haloapp.folder, 8, **settings)
    ratio = (bytes_read(haloapp.folder, 8, restart="haloapp.h5", **settings) - fresh) / field
    print(f"\na restart on 8,1,1 reads {ratio:.3f} times the field")
    assert 0.9 < ratio < 1.2


def test_read_back_costs_one_reading_of_the_field(haloapp):
    needs_parallel_hdf5(haloapp)
    on, off = (  # under two names, since a run also reads the file that it replaces
        bytes_read(haloapp.folder, 2, grid=128, steps=0, read_back=choice, output=f"{choice}.h5")
        for choice in (True, False)
    )
    assert on - off == pytest.approx(8 * 128**3, rel=0.1)


@pytest.mark.parametrize("split", [(4, 1, 1), (1, 1, 3)])
def test_mpi_io_creates_the_file_and_gets_large_aligned_pieces(haloapp, split):
    needs_parallel_hdf5(haloapp)
    source, library = harness.ROOT / "tests/mpi_io_log.c", haloapp.folder / "log.so"
    mpicc = os.environ.get("MPICC") or "mpicc"
    harness.run_command([mpicc, "-shared", "-fPIC", source, "-o", library], haloapp.folder)
    settings = PROBLEM | {"grid": (131, 127, 137), "steps": 0, "process_grid": split}
    result = haloapp(ranks=max(split), env={"LD_PRELOAD": library}, **settings)
    assert reference.checksum(result.fields()) == int(result.checksum, 16)
    assert len(set(re.findall(r"created (\S+\.tmp)", result.stderr))) == 1

    with result.open() as file:
        start, size = file["fields/u0"].id.get_offset(), file["fields/u0"].nbytes
    writes = [tuple(map(int, w)) for w in re.findall(r"wrote (\d+) (\d+) (\d+)", result.stderr)]
    writes = [write for write in writes if start <= write[0] < start + size]
    assert len(writes) == max(split)
    assert sum(count for _, _, count in writes) == size
    assert [(first % MIB, span) for first, span, _ in writes] == [(0, w[2]) for w in writes]
