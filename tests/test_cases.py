"""Inputs that have broken other halo codes. Files, VTK and GPU seating have their own tests."""

import itertools

import numpy as np
import pytest

from same import QUICK, Target, assert_same, on_gpus

# Too large or too long for every run on the CPU, but quick on a GPU.
HEAVY = pytest.mark.parametrize(
    "backend",
    [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=pytest.mark.gpu)],
)
HUGE = QUICK | {"steps": 2, "timeout": 900}


def needs_memory(gibibytes):
    with open("/proc/meminfo") as lines:
        available = next(int(line.split()[1]) for line in lines if "MemAvailable" in line)
    if available < gibibytes * 2**20:
        pytest.skip(f"needs {gibibytes} GiB of memory")


def split_along(axis, along, across):
    return tuple(along if other == axis else across for other in range(3))


def test_a_rank_that_is_its_own_neighbour(haloapp, target):
    results = assert_same(
        haloapp, target.routes(1), grid=(6, 5, 4), loopback=True, steps=19, **target.options()
    )
    assert all(r.json["direct_messages"] + r.json["mpi_messages"] == 6 for r in results)


def test_one_peer_on_both_sides(haloapp, target):
    cases = [
        route | {"process_grid": split_along(axis, 2, 1)}
        for route in target.routes(2)
        for axis in range(3)
        if not route["graph"]
    ]
    assert_same(haloapp, cases, **target.options())


def test_corners_with_every_mix_of_periodic_axes_and_walls(haloapp, backend):
    mixes = list(
        itertools.product(*(("periodic", wall) for wall in ("dirichlet", "neumann", "dirichlet")))
    )
    # The mixes differ in the plan, which the backends share, and eight GPU ranks start slowly.
    cases = [
        {"boundary": mix} | Target(backend).route(8, -number)
        for number, mix in enumerate(mixes if backend == "cpu" else (mixes[1], mixes[6]), 1)
    ]
    assert_same(haloapp, cases, backend=backend, stencil="box27", process_grid=(4, 2, 1))


@pytest.mark.parametrize("deep", [{"stencil": "star25"}, {"fuse": 3}, {"halo_depth": 3}], ids=str)
def test_a_halo_deeper_than_a_box_is_refused_once(haloapp, deep):
    result = haloapp(ranks=4, grid=(10, 16, 16), process_grid=(4, 1, 1), status=2, **deep)
    messages = [line for line in result.stderr.splitlines() if line.startswith("haloapp")]
    assert len(messages) == 1, result
    assert "halo" in messages[0].removeprefix("haloapp")
    assert not result.stdout
    assert not list(result.folder.iterdir())


def test_boxes_as_thin_as_the_halo(haloapp, backend):
    # Each split has two thicknesses: r and r + 1, 2r - 1 and 2r, or 2r and 2r + 1.
    splits = [("star25", 2, 9), ("star25", 3, 22), ("star19", 2, 13), ("box27", 3, 4)]
    cases = [
        {
            "stencil": stencil,
            "grid": split_along(axis, cells, 5),
            "process_grid": split_along(axis, ranks, 1),
            "boundary": "periodic" if axis == number % 3 else "dirichlet",
        }
        | Target(backend).route(ranks, number + axis)
        for number, (stencil, ranks, cells) in enumerate(splits)
        for axis in (range(3) if backend == "cpu" else [max(0, number - 1)])
    ]
    cases.append({"stencil": "star25", "grid": 4, "boundary": "neumann"})
    cases.append({"stencil": "box27", "grid": 1, "loopback": True})
    assert_same(haloapp, cases, backend=backend)


@on_gpus()
def test_ghosts_that_the_pack_and_the_bulk_kernel_store(haloapp, target):
    walls = {"boundary": ("dirichlet", "periodic", "neumann"), "variables": 2}
    thin = walls | {"grid": (3, 1, 2), "stencil": "box27"}
    fused = walls | {"grid": (9, 8, 7), "stencil": "box27"}  # five steps leave a single one
    cases = [
        thin,
        thin | {"ranks": 2, "process_grid": (2, 1, 1), "transport": "ipc"},
        fused | {"fuse": 2},
        fused | {"fuse": 4, "loopback": True, "transport": "ipc"},
        fused | {"halo_depth": 3, "loopback": True, "transport": "ipc"},
    ]
    assert_same(haloapp, cases, **target.options())


def test_uneven_splits_leave_no_gap(haloapp, backend):
    cases = [{"ranks": ranks} for ranks in ((3, 5, 7) if backend == "cpu" else (5,))]
    for result in assert_same(haloapp, cases, backend=backend, grid=(17, 13, 11)):
        owners = np.zeros((17, 13, 11), int)
        with result.open() as file:
            for row in file["machine/ranks"][...]:
                owners[tuple(map(slice, row["box_low"], row["box_high"]))] += 1
        assert np.all(owners == 1)


@HEAVY
def test_more_than_two_billion_cells(haloapp, backend):
    if backend == "cpu":
        needs_memory(19)
    result = haloapp(backend=backend, grid=1300, precision="single", write_fields=False, **HUGE)
    assert result.json["verification"] == "passed"
    assert result.json["closed_form_error"] < 1e-5


@HEAVY
def test_a_long_thin_grid_overflows_no_launch(haloapp, backend):
    cases = [
        {"grid": split_along(axis, 600_000, 4), "fuse": fuse}
        for axis in range(3)
        for fuse in (1, 2)
    ]
    results = haloapp.run_many(cases, backend=backend, output="none", **HUGE)
    assert all(result.json["verification"] == "passed" for result in results)
    assert [r.checksum for r in results[::2]] == [r.checksum for r in results[1::2]]


def test_a_late_pack_unpack_or_rank_changes_nothing(haloapp, target):
    mebibytes = 512 if target.name == "cuda" else 2
    faults = [f"delay_pack={mebibytes}", f"delay_unpack={mebibytes}", "slow_rank=20"]
    routes = [route for route in target.routes(2) if not route["graph"]]
    cases = [
        route | target.options(f"{fault} rank=1") | {"fuse": 1 + (i + j) % 2}
        for i, fault in enumerate(faults)
        for j, route in enumerate(routes)
        if target.name == "cpu" or route["transport"] == "ipc" or j % 3 == i
    ]
    assert_same(haloapp, cases, steps=8)


def test_sends_are_posted_before_a_long_bulk_kernel_ends(haloapp, backend):
    size = {"grid": 256, "work": 400} if backend == "cuda" else {"grid": 32, "work": 200}
    result = haloapp(
        ranks=2, backend=backend, transport="staged", steps=1, warmup=1, write_fields=False, **size
    )
    with result.open() as file:
        trace = file["timings/trace"][...]
    steps = set(zip(trace["rank"], trace["step"], strict=True))
    assert len(steps) >= 4
    for rank, step in steps:
        spans = trace[(trace["rank"] == rank) & (trace["step"] == step)]
        first_send = spans[spans["phase"] == b"message_wait"]["begin"].min()
        assert first_send < spans[spans["phase"] == b"bulk"]["end"].max(), spans


@pytest.mark.gpu
def test_a_first_launch_inside_an_exchange_does_not_hang(haloapp):
    cases = [
        {"env": {"CUDA_MODULE_LOADING": loading}, "fuse": fuse}
        for loading, fuse in (("LAZY", 1), ("LAZY", 3), ("EAGER", 1))
    ]
    results = haloapp.run_many(
        cases, ranks=2, backend="cuda", transport="ipc", grid=24, steps=8, verify=False, **QUICK
    )
    assert len({result.checksum for result in results}) == 1


@pytest.mark.slow
def test_a_message_over_two_gibibytes(haloapp, backend):
    if backend == "cpu":
        needs_memory(40)
    result = haloapp(
        backend=backend,
        grid=(515, 513, 16),
        boundary=("neumann", "neumann", "periodic"),
        halo_depth=16,
        variables=64,
        loopback=True,
        transport="staged" if backend == "cuda" else "mpi",
        output="none",
        **HUGE,
    )
    assert result.json["message_bytes"] > 2 * 2**31
    assert result.json["verification"] == "passed"


@pytest.mark.gpu
def test_an_mpi_that_is_not_cuda_aware_is_explained(haloapp):
    unaware = {"OMPI_MCA_accelerator": "null", "OMPI_MCA_pml": "ob1"}
    common = {"ranks": 2, "grid": 64, "backend": "cuda", "env": unaware} | QUICK
    chosen = haloapp(**common).json["config"]
    if chosen["cuda_aware"] == "on":
        pytest.skip("this MPI's CUDA support cannot be switched off")
    assert chosen["transport"] == "staged"
    assert "environment.yml" in haloapp(transport="mpi", status=2, **common).stderr
    crashed = haloapp(transport="mpi", cuda_aware=True, status=1, **common)
    assert "MPI crashed on a device buffer" in crashed.stderr
