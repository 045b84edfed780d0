"""libhalo, through the C programs in tests/library. test_ordering.py covers its waits."""

import re

import pytest

import harness


def seeds(number, count):
    """Each job has seeds of its own, and HALOAPP_SEEDS moves them all."""
    first = 1000 * harness.SEEDS[0] + 100 * number
    return first, first + count * len(harness.SEEDS)


def test_random_grids_splits_and_layouts_get_the_right_ghosts(haloapp, target):
    memory = "host" if target.name == "cpu" else "device"
    jobs = dict.fromkeys(
        (ranks, route["transport"]) for ranks in (1, 4, 6) for route in target.routes(ranks)
    )
    cases = [
        {"ranks": ranks, "words": (memory, transport, *seeds(number, 2 if ranks > 1 else 8))}
        for number, (ranks, transport) in enumerate(jobs)
    ]
    fault = {"cpu": None, "emulated": "emulate_gpu scramble=1", "cuda": None}[target.name]
    results = haloapp.run_many(cases, binary="tests/library/random_cases", json=False, fault=fault)
    for case, result in zip(cases, results, strict=True):
        assert result.stdout.split()[-1] == str(case["words"][-1] - 1), result


def test_it_refuses_leaks_nothing_and_keeps_out_of_the_way(haloapp):
    result = haloapp(
        ranks=3, binary="tests/library/manners", json=False, env={"CUDA_VISIBLE_DEVICES": ""}
    )
    assert not result.stdout + result.stderr


def symbols(name, *flags):
    lines = harness.run_command(["nm", *flags, harness.program(name)], harness.ROOT).stdout
    return set(re.findall(r" [A-Za-z] (\w+)", lines))


@pytest.mark.parametrize(("name", "flag"), [("libhalo.a", "-g"), ("libhalo.so", "-D")])
def test_it_exports_what_its_header_declares_and_nothing_else(name, flag):
    header = (harness.ROOT / "src/halo.h").read_text()
    declared = set(re.findall(r"^\w.*\b(halo_\w+)\(", header, re.MULTILINE))
    assert "halo_create" in declared
    assert symbols(name, flag, "--defined-only") == declared


def test_it_cannot_print_exit_or_start_mpi_and_needs_no_hdf5_or_openmp():
    needed = symbols("libhalo.a", "--undefined-only")
    assert "MPI_Start" in needed
    banned = (
        r"_*(v?f?printf|f?puts|f?putc|putchar|f?write|perror|exit|abort|raise|kill|sig\w+)(_chk)?"
        r"|std(out|err)|MPI_(Init|Init_thread|Finalize|Abort)|ompi_mpi_comm_world|(H5|GOMP|omp_)\w+"
    )
    assert not [name for name in needed if re.fullmatch(banned, name)]
