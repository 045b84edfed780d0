"""Uses halotools.halo with NumPy or CuPy, whichever is named, and prints each check that passed."""

import contextlib
import gc
import importlib
import sys
import tempfile
import weakref

import numpy as np
import pytest
from mpi4py import MPI

from bindings.expected import UNWRITTEN, field, padded
from halotools.halo import BadArgumentError, Field, Halo, WrongGhostsError, shift

WORLD = MPI.COMM_WORLD
LAST = WORLD.size - 1
GRID = (7, 10, 13)
ON_GPU = sys.argv[1] == "cupy"
xp = importlib.import_module(sys.argv[1])


def create(grid=GRID, depth=1, comm=WORLD, **options):
    return Halo(comm, grid, depth, **({"memory": "device" if ON_GPU else "host"} | options))


def to_host(array):
    return array.get() if ON_GPU else array


def filled(halo, whole, array=None):
    array = xp.empty(halo.shape, whole.dtype) if array is None else array
    array[...] = UNWRITTEN
    array[halo.inner] = xp.asarray(whole[halo.owned])
    return array


def assert_holds(halo, array, whole, depth=1, boundary="periodic", corners=False):
    expected = padded(whole, halo.owned, depth, boundary, corners)
    np.testing.assert_array_equal(to_host(array), expected, strict=True)


def assert_exchanges(grid=GRID, depth=1, boundary="periodic", corners=False, **options):
    whole = field(grid)
    with create(grid, depth, boundary=boundary, corners=corners, **options) as halo:
        u = filled(halo, whole)
        halo.bind(u).exchange()
    assert_holds(halo, u, whole, depth, boundary, corners)
    return halo


def check_walls_and_corners():
    assert_exchanges(depth=(1, 2, 3), boundary=("dirichlet", "periodic", "neumann"), corners=True)
    assert_exchanges(depth=(2, 0, 1), boundary=("periodic", "neumann", "open"))
    assert_exchanges(boundary="dirichlet", transport="staged", loopback=True)


def check_flat_grids():
    assert_exchanges((1, 10, 13), (0, 1, 2), corners=True)
    assert_exchanges((10, 13), (2, 1), ("neumann", "periodic"), corners=True)
    assert_exchanges((29,), 2)


def check_own_boxes_and_process_grids():
    cuts = [0, *range(10 - LAST, 11)]
    rows = slice(*cuts[LAST - WORLD.rank :][:2])
    assert assert_exchanges(box=np.s_[:, rows, :]).owned == np.s_[0:7, rows, 0:13]
    assert assert_exchanges(process_grid=(WORLD.size, 0, 0)).owned[1:] == np.s_[0:10, 0:13]


def check_sub_communicators():
    half = WORLD.Split(WORLD.rank % 2, -WORLD.rank)
    grid = (6 + WORLD.rank % 2, 8, 9)
    halo = create(grid, comm=half)
    half.Free()
    with halo:
        u = filled(halo, field(grid))
        halo.bind(u).exchange()
    assert_holds(halo, u, field(grid))


def check_views_in_one_set():
    for dtype in (np.float32, np.float64):
        with create(corners=True) as halo:
            nz, ny, nx = halo.shape
            arrays = [
                xp.empty(halo.shape, dtype, order="F"),
                xp.empty((nz + 3, ny + 1, nx + 5), dtype)[2:-1, 1:, :nx],
                xp.empty((nz, ny, nx, 3), dtype)[..., 1],
                xp.empty((ny, 2 * nx, nz), dtype).transpose(2, 0, 1)[::-1, :, ::-2],
            ]
            wholes = [field(GRID, dtype) * factor for factor in (1, 2, 3, 4)]
            halo.bind(*map(filled, [halo] * 4, wholes, arrays)).exchange()
        for array, whole in zip(arrays, wholes, strict=True):
            assert_holds(halo, array, whole, corners=True)


def check_subclasses_that_are_only_their_values():
    with create(memory="host") as halo, tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, np.float64, "w+", shape=halo.shape)
        bare = np.empty(halo.shape).view(type("Bare", (np.ndarray,), {}))
        mapped[...] = bare[...] = to_host(filled(halo, field(GRID)))
        halo.bind(mapped, bare).exchange()
    for array in (mapped, bare):
        assert_holds(halo, xp.asarray(np.asarray(array)), field(GRID))


class Exported:
    """Shows nothing of an array but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Older(Exported):
    """From before DLPack had versions."""

    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


class Immutable(Older):
    def __getitem__(self, _):
        return self

    def __setitem__(self, *_):
        raise TypeError("immutable")


def check_dlpack():
    for wrap, dtype in ((Exported, np.complex64), (Exported, np.int16), (Older, np.float16)):
        with create(boundary="dirichlet") as halo:
            nz, ny, nx = halo.shape
            u = xp.zeros((nx, ny + 1, nz), dtype).transpose()[:, 1:]
            u[halo.inner] = xp.asarray(field(GRID, dtype)[halo.owned])
            halo.bind(wrap(u)).exchange()
        expected = padded(field(GRID), halo.owned, 1, "dirichlet", False)
        np.testing.assert_array_equal(to_host(u), np.where(expected == UNWRITTEN, 0, expected))


def check_several_axes_of_components():
    with create() as halo:
        u = xp.zeros((*halo.shape, 70, 2), order="F")
        u[...] = filled(halo, field(GRID))[..., None, None]
        halo.bind(u).exchange()
        with pytest.raises(BadArgumentError, match="layout differs by rank"):
            halo.bind(u.copy("C") if WORLD.rank == LAST else u)
        with pytest.raises(BadArgumentError, match="too many gaps"):
            halo.bind(xp.zeros((*halo.shape, 70, 3))[..., :2])
    assert_holds(halo, u[..., 69, 1], field(GRID))


def check_rebind():
    with create() as halo:
        old, new = (filled(halo, sign * field(GRID)) for sign in (1, -1))
        bound, first = halo.bind(old), weakref.ref(old)
        for others in ([], [new, new], [new[1:]], [new.astype("f4")], [new.copy("F")], [None]):
            with pytest.raises(BadArgumentError):
                bound.rebind(*others)
        assert bound.arrays[0] is old
        del old
        bound.rebind(new)
        gc.collect()
        assert first() is None
        bound.exchange()
    assert_holds(halo, new, -field(GRID))


def check_sums_of_halves_round_as_numpy_does():
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    others = [np.random.default_rng(WORLD.rank).permutation(every), -every, np.roll(every, 1)]
    owned, ghosts = np.tile(every, len(others)), np.concatenate(others)
    with create((1,), comm=MPI.COMM_SELF) as halo:
        u = xp.asarray(np.stack([ghosts, owned, ghosts]))
        halo.bind(u, width=[(1, 0)]).accumulate()
    with np.errstate(all="ignore"):
        expected, found = owned + ghosts, to_host(u)[1]
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()


def check_begin_and_end():
    with create() as halo:
        u = filled(halo, field(GRID))
        bound = halo.bind(u)
        with bound.exchanging():
            bound.progress()
            with pytest.raises(BadArgumentError, match="has begun"):
                bound.exchange()
        assert_holds(halo, u, field(GRID))
        with pytest.raises(KeyError), bound.exchanging():
            raise KeyError
        with pytest.raises(BadArgumentError, match="halo_begin first"):
            bound.end()


def check_step_and_measure():
    whole, depth = field(GRID), (1, 0, 2)
    result = np.roll(whole, 1, 0) - 3 * np.roll(whole, -2, 2)
    # The slow link makes sure of a finding.
    with create(depth=depth, transport="staged", shell=(0, 1, 3), link_latency_us=3000) as halo:
        old, new, count = filled(halo, whole), filled(halo, whole), filled(halo, whole)
        halo.bind(old).exchange()
        bound, unbound = halo.bind(new, count), filled(halo, 0 * whole)

        def kernel(cells):
            new[cells] = old[shift(cells, (-1, 0, 0))] - 3 * old[shift(cells, (0, 0, 2))]
            unbound[cells] += 1
            count[cells] += unbound[cells]

        bound.step(kernel)
        assert_holds(halo, new, result, depth)
        filled(halo, whole, new)
        times = bound.measure(kernel)
        assert_holds(halo, new, result, depth)
        assert_holds(halo, count, whole + 3, depth)
    assert times.transport == "staged"
    assert min(times.step_seconds, times.compute_seconds, times.exchange_seconds) > 0
    assert times.findings and all(" " not in code and text for code, text in times.findings.items())
    assert len(set(WORLD.allgather(repr(times)))) == 1


def check_wrong_ghosts():
    with create() as halo:
        u = filled(halo, field(GRID))
        bound = halo.bind(u)
        bound.exchange()
        bound.check()
        if WORLD.rank == LAST:
            u[0, 1, 1:3] += 1
        with pytest.raises(WrongGhostsError, match="differ from their owners") as caught:
            bound.check()
        assert caught.value.count == 2


def check_exceptions_in_kernels():
    def fail(cells):
        calls.append(cells)
        if WORLD.rank == LAST:
            raise KeyboardInterrupt

    with create() as halo:
        bound = halo.bind(filled(halo, field(GRID)))
        for call in (bound.step, bound.measure):
            calls = []
            here = WORLD.rank == LAST
            with pytest.raises(KeyboardInterrupt) if here else contextlib.nullcontext():
                call(fail)
            assert len(calls) == 1 or not here
        with pytest.raises(BadArgumentError, match="must not call"):
            bound.step(lambda _: halo.close())
        bound.check()


def check_a_bad_array_on_one_rank():
    with create() as halo:
        good = xp.zeros(halo.shape)
        as_strided = importlib.import_module(f"{xp.__name__}.lib.stride_tricks").as_strided
        cases = [
            ("shape", [good[1:]]),
            ("shape", [good.ravel()]),
            ("shape", [good[:0, :0, :0]]),
            ("type differs", [good.astype(np.int64)]),
            ("components differs", [xp.zeros((*halo.shape, 2))]),
            ("no values", [xp.zeros((*halo.shape, 0))]),
            ("give `stagger`", [xp.zeros(halo.staggered_shape((0, 1, 0)))]),
            ("give `stagger`", [Field(good, stagger=(0, 1, 0))]),
            ("stagger has 2 values", [Field(good, stagger=(0, 0))]),
            ("width differs", [Field(good, width=(1, 1, (0, 1)))]),
            ("width -1 is not", [Field(good, width=-1)]),
            ("or 2 for the sides", [Field(good, width=(1, 1, (1, 1, 1)))]),
            ("wall 'periodic' is not one of", [Field(good, wall="periodic")]),
            ("value_bytes differs", [good.astype(np.float32)]),
            ("count", []),
            ("count differs", [good, good.copy()]),
            ("list", [to_host(good).tolist()]),
            ("NoneType", [None]),
            ("strides", [as_strided(good, halo.shape, (0, 0, 0))]),
            ("strides", [as_strided(good, halo.shape, (8, 8, 8))]),
        ]
        if ON_GPU:
            cases += [("memory is 'device'", [good.get()])]
        else:
            on_device = type("OnDevice", (), {"__cuda_array_interface__": good.__array_interface__})
            with_unit = good.view(type("WithUnit", (np.ndarray,), {}))
            with_unit.unit = "km"
            cases += [
                ("memory is 'host'", [on_device()]),
                ("object", [good.astype(object)]),
                ("read-only", [Exported(as_strided(good, writeable=False))]),
                ("read-only", [Immutable(good)]),
                ("MaskedArray holds more", [np.ma.masked_equal(good, 0)]),
                ("MaskedArray holds more", [np.ma.masked_array(good)]),
                ("WithUnit holds more", [with_unit]),
                ("read-only", [as_strided(good, writeable=False)]),
                ("f8", [good.astype(good.dtype.newbyteorder())]),
                ("strides", [np.zeros(halo.shape, "f8, f4")["f0"]]),
            ]
        for cause, arrays in cases:
            with pytest.raises(BadArgumentError, match=cause):
                halo.bind(*(arrays if WORLD.rank == LAST else [good]))
        halo.bind(filled(halo, field(GRID), good)).exchange()
    assert_holds(halo, good, field(GRID))
    if ON_GPU:
        with (
            create(memory="host") as halo,
            pytest.raises(BadArgumentError, match="memory is 'host'"),
        ):
            halo.bind(good if WORLD.rank == LAST else good.get())


def check_a_bad_option_on_one_rank():
    for cause, option in [
        ("grid along z is 0", {"grid": (0, 10, 13)}),
        ("grid is 8", {"grid": 8}),
        ("depth has 2 values", {"depth": (1, 1)}),
        ("too large", {"depth": 2**32 + 1}),
        ("float", {"depth": 1.5}),
        ("neumann", {"boundary": "mirror"}),
        ("host, device", {"memory": "gpu"}),
        ("without a step", {"box": np.s_[::2, :, :]}),
        ("shell along x is -1", {"shell": (0, 0, -1)}),
        ("'pigeon' is not one of", {"transport": "pigeon"}),
        ("cuda_aware differs", {"cuda_aware": False}),
        ("loopback differs", {"loopback": True}),
        ("link_latency_us is -1", {"link_latency_us": -1}),
        ("link_bandwidth_gbs is -1", {"link_bandwidth_gbs": -1}),
        ("peer_timeout is -1", {"peer_timeout": -1}),
        ("exchange differs", {"exchange": "axes"}),
    ]:
        with pytest.raises(BadArgumentError, match=cause):
            create(**(option if WORLD.rank == LAST else {}))


def check_lifetimes():
    with create() as halo:
        arrays = [xp.zeros(halo.shape), xp.zeros(halo.shape)]
        first, second = map(weakref.ref, arrays)
        bound = halo.bind(arrays[0])
        halo.bind(arrays[1])
        del arrays
        gc.collect()
        assert first() is not None
        bound.unbind()
        assert first() is None and second() is not None
        late = halo.bind(xp.zeros(halo.shape))
    assert second() is None
    halo.close()
    late.unbind()
    for call in (bound.exchange, late.exchange, halo.bind):
        with pytest.raises(BadArgumentError):
            call()


def check_an_exception_leaves_the_handle_open():
    with contextlib.suppress(KeyError), create() as halo:
        bound = halo.bind(filled(halo, field(GRID)))
        raise KeyError
    bound.exchange()
    assert_holds(halo, bound.arrays[0], field(GRID))
    halo.close()


def check_streams():
    def kernel(cells):
        seen.add(xp.cuda.get_current_stream().ptr)
        new[cells] = old[cells]

    own = xp.cuda.Stream(non_blocking=True).use()
    for stream, whole in ((None, field(GRID)), (own, -field(GRID))):
        with create(split=True) as halo:
            seen, old, new = set(), filled(halo, whole), filled(halo, 0 * whole)
            halo.bind(new).step(kernel, stream)
            assert seen and not seen & {0, own.ptr}
            assert xp.cuda.get_current_stream().ptr == own.ptr
            assert_holds(halo, new, whole)
    xp.cuda.Stream.null.use()


for name, check in list(globals().items()):
    if name.startswith("check_") and (ON_GPU or check is not check_streams):
        check()
        WORLD.Barrier()
        if WORLD.rank == 0:
            print("passed", name, flush=True)
assert ON_GPU or "cupy" not in sys.modules
