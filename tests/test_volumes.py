"""Volumes as xarray, netCDF4 and h5py write them: xarray's values, or a refusal with its cause."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from output_files import ALONE, QUICK, contents, netcdf_libraries

xr, netCDF4 = netcdf_libraries()

SHAPE, AXES = (4, 5, 6), ("z", "y", "x")
KELVIN = np.random.default_rng(1).uniform(250, 310, SHAPE)
COUNTS = np.random.default_rng(2).integers(1, 120, SHAPE)
F4 = np.float32

# xarray remarks on unusual attributes, which are the point here.
pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")


def with_cells(values, value, dtype):
    """`value` at [1, 2, 3], and at later cells that other ranks and earlier chunks hold."""
    values = values.astype(dtype)
    values[1, 2, 3] = values[1, 3, 0] = values[3, 0, 0] = value
    return values


def by_h5py(values, storage=None, **attributes):
    def write(path):
        with h5py.File(path, "w") as file:
            file.create_dataset("t", data=values, **storage or {}).attrs.update(attributes)

    return write


def by_xarray(values, engine="netcdf4", **encoding):
    def write(path):
        axes = ("time", *AXES)[-values.ndim :]
        data = xr.Dataset({"t": (axes, values)})
        data.to_netcdf(path, engine=engine, encoding={"t": encoding}, unlimited_dims=axes[:-3])

    return write


def by_netcdf4(values, dtype, where=..., storage=None, kind="NETCDF4", **attributes):
    def write(path):
        with netCDF4.Dataset(path, "w", format=kind) as file:
            for axis, size in zip(AXES, SHAPE, strict=True):
                file.createDimension(axis, size)
            variable = file.createVariable("t", dtype, AXES, **storage or {})
            variable.setncatts(attributes)
            variable[where] = values[where]

    return write


def run_all(haloapp, writers, **settings):
    """Writes each volume as a.nc in a folder of its own, and starts a run from it."""
    folders = [haloapp.folder / str(number) for number in range(len(writers))]
    for folder, write in zip(folders, writers, strict=True):
        folder.mkdir(exist_ok=True)
        write(folder / "a.nc")
    settings = QUICK | ALONE | {"initial": "a.nc:/t", "steps": 0} | settings
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda folder: haloapp(folder=folder, **settings), folders))


def check_refusals(haloapp, cases, **settings):
    results = run_all(haloapp, [write for _, write in cases], status=2, **settings)
    for (words, _), result in zip(cases, results, strict=True):
        assert result.stderr.count(words) == 1, result
        assert "haloapp.h5" not in contents(result.folder)


PACKED = {"scale_factor": 0.01, "add_offset": 273.15}
PACKED_F4 = {name: F4(value) for name, value in PACKED.items()}
READABLE = [
    by_h5py(np.full(SHAPE, 1000, "i2"), **PACKED),
    by_xarray(KELVIN),
    by_xarray(KELVIN[None], dtype="i2", _FillValue=-9999, zlib=True, **PACKED),
    by_xarray(KELVIN[None], "h5netcdf", dtype="i2", _FillValue=-1, zlib=True, **PACKED_F4),
    by_xarray(KELVIN, dtype="i4", _FillValue=-9999, **PACKED_F4),
    by_xarray(KELVIN, dtype="f4", **PACKED),
    by_xarray(KELVIN, dtype="f8", **PACKED_F4),
    by_xarray(KELVIN, dtype="i1", _Unsigned="true", _FillValue=-1, scale_factor=F4(1.3)),
    by_netcdf4(KELVIN, "i2", storage={"zlib": True, "chunksizes": (3, 2, 4)}, **PACKED_F4),
    by_netcdf4(KELVIN, "u2", kind="NETCDF4", scale_factor=0.01, valid_range=np.uint16([1, 40000])),
    by_netcdf4(KELVIN, "f4", kind="NETCDF4_CLASSIC", missing_value=F4([-1, np.nan])),
    by_h5py(COUNTS.astype("i4"), scale_factor=F4([0.1])),
    by_h5py(COUNTS.astype(">i2"), add_offset=F4(0.1)),
    by_h5py(COUNTS.astype("i2"), scale_factor=F4(0.1), add_offset=0.1),
    by_h5py(COUNTS.astype("i2"), scale_factor=3, add_offset=0),
    by_h5py(KELVIN, _FillValue=-1.0, **PACKED_F4),
    by_h5py(KELVIN.astype("f4"), **PACKED),
    by_h5py(-COUNTS.astype("i2"), _Unsigned="true", valid_max=np.int16(-1)),
    by_h5py((COUNTS + 100).astype("u1"), _Unsigned="false"),
    by_h5py(KELVIN[None, None], {"chunks": (1, 1, 3, 2, 4), "compression": "gzip"}),
    # None of these stands for missing data.
    by_h5py(with_cells(COUNTS, 65535, "u2")),
    by_h5py(with_cells(COUNTS, 255, "u1")),
    by_xarray(with_cells(COUNTS, 255, "u1")),
    by_xarray(with_cells(COUNTS, -127, "i1")),
    by_h5py(COUNTS.astype("i2"), scale_factor=np.int16(1)),
    by_xarray(with_cells(COUNTS, -32767, "i2"), _FillValue=-32768),
    by_h5py(with_cells(COUNTS, 0, "f4"), {"fillvalue": 0}),
    by_h5py(COUNTS.astype("i2"), valid_range=F4([200, 300]), **PACKED),
    by_h5py(
        (COUNTS - 20000).astype("i2"),
        scale_factor=F4(0.01),
        add_offset=F4(477.66),
        valid_range=F4([150, 350]),
    ),
    by_h5py(
        (COUNTS + 1000).astype("i2"),
        _Unsigned="true",
        scale_factor=0.01,
        add_offset=-5.0,
        valid_range=[-2.0, 35.0],
    ),
    by_h5py((COUNTS + 14000).astype("u2"), scale_factor=0.02, valid_range=[7500.0, 65535.0]),
    by_h5py(with_cells(COUNTS, 200.1, "f4"), valid_max=200.1),
]


@pytest.mark.parametrize(("precision", "dtype"), [("double", "f8"), ("single", "f4")])
def test_values_are_xarrays_to_the_bit(haloapp, precision, dtype):
    results = run_all(haloapp, READABLE, precision=precision)
    for result in results:
        with xr.open_dataset(result.folder / "a.nc", engine="netcdf4") as data:
            expected = data["t"].to_numpy().reshape(SHAPE).astype(dtype)
        assert np.array_equal(result.fields()[0], expected), result
    assert results[0].fields() == pytest.approx(283.15)


def scalings():
    """Every stored type, with every type of scale and offset, and with each kind of mark."""
    types = [None, "i2", "i8", "f2", "f4", "f8"]
    for stored, scale, offset, fill in itertools.product(
        ["u1", "i2", "i4", "i8", "f2", "f4", "f8"], types, types, [None, 0, np.nan]
    ):
        numbers = {"scale_factor": (scale, 301.7), "add_offset": (offset, 7.3)}
        if fill is not None:
            numbers["_FillValue"] = (stored if fill == 0 else "f4", fill)
        attributes = {k: np.array(v).astype(kind) for k, (kind, v) in numbers.items() if kind}
        yield by_h5py((COUNTS * 1.37).astype(stored), **attributes)


@pytest.mark.parametrize("every", [13, pytest.param(1, marks=pytest.mark.slow)])
def test_any_scaling_is_xarrays_or_is_refused(haloapp, every):
    results = run_all(haloapp, list(scalings())[::every], status=None)
    for result in results:
        with xr.open_dataset(result.folder / "a.nc", engine="h5netcdf", phony_dims="sort") as data:
            variable = data["t"]
            scaled = variable.encoding.keys() & {"scale_factor", "add_offset"}
            if scaled and variable.dtype not in ("f4", "f8"):
                assert result.status == 2, result
                assert f"unpacked by xarray in {variable.dtype}," in result.stderr, result
            else:
                assert result.status == 0, result
                assert np.array_equal(result.fields()[0], variable.to_numpy()), result
    assert {result.status for result in results} == {0, 2}


@pytest.mark.parametrize("name", ["/x", "/ocean/x"])
def test_a_variable_may_be_named_like_a_dimension(haloapp, name):
    data = xr.Dataset({"x": (AXES, KELVIN)})
    data.to_netcdf(haloapp.folder / "a.nc", group=name.rpartition("/")[0] or None)
    settings = QUICK | ALONE | {"initial": f"a.nc:{name}"}
    assert np.array_equal(haloapp(steps=0, **settings).fields()[0], KELVIN)
    haloapp(steps=2, snapshot_every=1, **settings)
    assert f"a.nc:{name[:-1]}_nc4_non_coord_x<" in (haloapp.folder / "haloapp.xmf").read_text()


def test_a_missing_cell_is_refused_and_named(haloapp):
    holes = with_cells(KELVIN, np.nan, "f8")
    masked = np.ma.masked_array(KELVIN, np.isnan(holes))
    default = "netCDF's default fill value"
    cases = [
        ("NaN", by_xarray(holes)),
        ("_FillValue (-9999)", by_xarray(holes[None], dtype="i2", _FillValue=-9999, **PACKED)),
        ("missing_value (-5)", by_xarray(holes, "h5netcdf", missing_value=-5.0, _FillValue=None)),
        ("_FillValue (255)", by_xarray(holes / 2, dtype="i1", _Unsigned="true", _FillValue=-1)),
        (f"{default} (9.96920997e+36)", by_netcdf4(masked, "f4")),
        (f"{default} (-32767)", by_netcdf4(masked, "i2", **PACKED)),
        (f"{default} (65535)", by_netcdf4(masked, "u2")),
        (
            "32767, outside valid_range (valid_min 0, valid_max 30000),",
            by_h5py(with_cells(COUNTS, 32767, "i2"), valid_range=[0, 3e4], scale_factor=0.01),
        ),
        (f"{default} (-9.22337204e+18)", by_netcdf4(masked, "i8")),
        (f"{default} (-2.14748365e+09)", by_h5py(with_cells(COUNTS, -(2**31) + 1, "i4"))),
        (f"{default} (9.96920997e+36)", by_xarray(with_cells(KELVIN, 9.969209968386869e36, "f8"))),
        ("missing_value (-2)", by_h5py(with_cells(COUNTS, -2, "i1"), missing_value=[-1, -2])),
        (
            "missing_value (-999.900024)",
            by_h5py(with_cells(KELVIN, -999.9, "f4"), missing_value=-999.9),
        ),
        ("missing_value (1e+20)", by_h5py(with_cells(KELVIN, 1e20, "f8"), missing_value=F4(1e20))),
        ("HDF5 fill value (-1)", by_h5py(with_cells(KELVIN, -1, "f8"), {"fillvalue": -1})),
        ("HDF5 fill value (255)", by_h5py(with_cells(COUNTS, 255, "u1"), {"fillvalue": 255})),
        (
            "HDF5 fill value (-1)",
            by_h5py(with_cells(KELVIN, -1, "f8"), {"fillvalue": -1}, _FillValue=np.nan),
        ),
        (f"{default} (65535)", by_netcdf4(masked, "u2", storage={"fill_value": False})),
        ("_FillValue (-1000)", by_h5py(with_cells(KELVIN, -999.9, "f2"), _FillValue=-999.9)),
        ("valid_min 0, valid_max inf),", by_h5py(with_cells(KELVIN, -1, "f8"), valid_min=0)),
        ("valid_max 120),", by_h5py(with_cells(COUNTS, 280, "i2"), valid_range=[0, 120], **PACKED)),
    ]
    check_refusals(haloapp, [(f"{words} at [1, 2, 3]", write) for words, write in cases])


@pytest.mark.parametrize("split", [(1, 1, 1), (3, 1, 1), (1, 2, 2)])
def test_the_first_missing_cell_is_the_same_on_any_split(haloapp, split):
    values = with_cells(COUNTS, -1, "i2")
    writers = [by_h5py(values, {"chunks": chunks}, _FillValue=-1) for chunks in (None, (4, 5, 1))]
    cases = [("_FillValue (-1) at [1, 2, 3]", write) for write in writers]
    check_refusals(haloapp, cases, ranks=int(np.prod(split)), process_grid=split)


def test_what_cannot_be_understood_is_refused(haloapp):
    cases = [
        ("scale_factor that is not one number", by_h5py(COUNTS, scale_factor="0.1")),
        ("add_offset that is not one number", by_h5py(COUNTS, add_offset=[1, 2])),
        ("add_offset that is not finite", by_h5py(COUNTS, add_offset=np.nan)),
        ("missing_value that is not 64 numbers", by_h5py(COUNTS, missing_value=-np.arange(65))),
        ("in int64, which may truncate", by_h5py(KELVIN.astype("f4"), scale_factor=2)),
        ("in int16, which may", by_h5py(COUNTS.astype("i2"), scale_factor=np.int16(300))),
        ("its values as float32", by_h5py(KELVIN.astype("f2"), _FillValue=np.nan, **PACKED)),
        ("store it as int64", by_h5py(COUNTS.astype("u8"), _Unsigned="false")),
        ("_Unsigned that is neither", by_h5py(COUNTS, _Unsigned="yes")),
        ("the shape [2, 4, 5, 6]", by_xarray(np.stack([KELVIN, KELVIN]))),
        ("the shape [0, 4, 5, 6]", by_h5py(np.zeros((0, *SHAPE)))),
    ]
    for kind in ("CLASSIC", "64BIT_OFFSET", "64BIT_DATA"):
        cases.append(("nccopy -k nc4 a.nc", by_netcdf4(KELVIN, "f4", kind=f"NETCDF3_{kind}")))
    check_refusals(haloapp, cases)


def written_in_part(where, **storage):
    def write(path):
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("t", SHAPE, "f8", **storage)
            if where:
                dataset[where] = KELVIN[where]

    return write


def virtual(source, parts=(np.s_[:2], np.s_[2:]), file="b.h5", name="t", dtype="f8", **attributes):
    """Maps `parts` from the same cells of b.h5, which `source` writes. None maps all of it."""

    def write(path):
        if source:
            source(path.with_name("b.h5"))
        layout = h5py.VirtualLayout(SHAPE, dtype)
        cells = h5py.VirtualSource(file, name, SHAPE)
        for part in parts:
            layout[part or ...] = cells[part] if part else cells
        with h5py.File(path, "w") as top:
            top.create_virtual_dataset("t", layout).attrs.update(attributes)

    return write


def linked(source, name="t"):
    def write(path):
        if source:
            source(path.with_name("b.h5"))
        with h5py.File(path, "w") as file:
            file["other"] = h5py.ExternalLink("b.h5", "/")
            file["t"] = h5py.SoftLink(f"/other/{name}")

    return write


def external(size):
    """In two raw files, of which the second has `size` bytes, or none at all."""

    def write(path):
        raw = KELVIN.tobytes()
        path.with_name("1.raw").write_bytes(raw[:160])
        if size:
            path.with_name("2.raw").write_bytes((bytes(8) + raw[160:])[:size])
        with h5py.File(path, "w") as file:
            files = [("1.raw", 0, 160), ("2.raw", 8, h5py.h5f.UNLIMITED)]
            file.create_dataset("t", SHAPE, "f8", external=files)

    return write


def test_cells_may_be_kept_elsewhere(haloapp):
    whole = by_h5py(KELVIN, {"compression": "lzf"})
    writers = [
        virtual(whole),
        virtual(whole, [None], file="/moved/away/b.h5"),
        virtual(whole, [np.s_[:, :, ::2], np.s_[:, :, 1::2], np.s_[:1]]),
        virtual(whole, [np.s_[[0, 1, 3]], np.s_[2]]),
        virtual(by_h5py(KELVIN / 2, scale_factor=2.0), scale_factor=2.0),
        linked(whole),
        external(808),
    ]
    for result in run_all(haloapp, writers, ranks=2):
        assert np.array_equal(result.fields()[0], KELVIN), result


def test_a_virtual_dataset_has_its_own_precision(haloapp):
    (result,) = run_all(haloapp, [virtual(by_h5py(KELVIN), dtype="f4")])
    assert np.array_equal(result.fields()[0], KELVIN.astype("f4"))


def test_a_source_is_found_from_another_folder(haloapp):
    (haloapp.folder / "data").mkdir()
    virtual(by_h5py(KELVIN))(haloapp.folder / "data/a.h5")
    result = haloapp(initial="data/a.h5:/t", steps=0, **QUICK | ALONE)
    assert np.array_equal(result.fields()[0], KELVIN)


def test_data_that_is_not_there_never_becomes_a_number(haloapp):
    whole, chunks = by_h5py(KELVIN), {"chunks": (2, 5, 4)}
    unlimited, unfilled = np.s_[0 : h5py.h5s.UNLIMITED], {"fill_value": False}
    cases = [
        ("never written at [0, 0, 0]", written_in_part(None)),
        ("never written at [0, 0, 0]", written_in_part(None, **chunks)),
        ("never written at [2, 0, 0]", written_in_part(np.s_[:2], **chunks)),
        ("never written at [0, 0, 4]", written_in_part(np.s_[..., :4], compression=1, **chunks)),
        ("fill value (9.96920997e+36) at [3, 0, 0]", by_netcdf4(KELVIN, "f8", np.s_[:3])),
        ("never written at [0, 0, 0]", by_netcdf4(KELVIN, "u1", np.s_[:0], unfilled)),
        (
            "never written at [2, 0, 0]",
            by_netcdf4(KELVIN, "f8", np.s_[:2], unfilled | {"chunksizes": (1, 5, 6)}),
        ),
        ("source b.h5:t is in a file that is missing", virtual(None)),
        ("source b.h5:t is in a file that is missing", virtual(lambda path: path.write_text("?"))),
        ("source b.h5:u is not in that file", virtual(whole, name="u")),
        ("maps no source to [1, 0, 0]", virtual(whole, [np.s_[:1], np.s_[2:]])),
        ("maps no source to [0, 0, 1]", virtual(whole, [np.s_[:, :, ::2]])),
        ("maps no source to [0, 0, 0]", virtual(whole, [])),
        ("b.h5:t ends before [3, 4, 5]", virtual(by_h5py(KELVIN[:3]))),
        ("b.h5:t has another shape", virtual(by_h5py(KELVIN[:3]), [None])),
        ("b.h5:t was never written at [2, 0, 0]", virtual(written_in_part(np.s_[:2], **chunks))),
        ("b.h5:t is packed in another way", virtual(by_h5py(COUNTS, **PACKED))),
        ("(-1) at [1, 2, 3]", virtual(by_h5py(with_cells(KELVIN, -1, "f8"), _FillValue=-1))),
        (
            "(-999.900024) at [1, 2, 3]",
            virtual(by_h5py(with_cells(KELVIN, -999.9, "f8"), _FillValue=-999.9), dtype="f4"),
        ),
        ("loses values as int32", virtual(by_h5py(with_cells(KELVIN, np.nan, "f8")), dtype="i4")),
        ("loses values as uint64", virtual(by_h5py(COUNTS, _FillValue=-1), dtype="u8")),
        ("unlimited mapping", virtual(whole, [unlimited])),
        ("form a circle", virtual(None, file=".")),
        ("external link to b.h5:/", linked(None)),
        ("external link to b.h5:/", linked(whole, "u")),
        ("2.raw, which cannot be read", external(0)),
        ("2.raw, which is too short: it has 807 of 808 bytes", external(807)),
    ]
    check_refusals(haloapp, cases)


def short_of_records(longer):
    """`z` is unlimited, and another variable has one more record along it than `t`."""

    def write(path):
        with netCDF4.Dataset(path, "w") as file:
            for axis, size in zip(AXES, (None, *SHAPE[1:]), strict=True):
                file.createDimension(axis, size)
            file.createVariable(longer, "f8", ("z",))[:4] = np.arange(4)
            file.createVariable("t", "f8", AXES)[:3] = KELVIN[:3]

    return write


def test_a_variable_shorter_than_its_dimension_is_refused(haloapp):
    words = "never written beyond 3 of the 4 records"
    check_refusals(haloapp, [(words, short_of_records(longer)) for longer in ("z", "other")])


@pytest.mark.parametrize("through", [linked, virtual])
def test_an_output_never_replaces_what_the_volume_is_read_from(haloapp, through):
    haloapp(grid=SHAPE[::-1], steps=3, output="b.h5", **QUICK | ALONE)
    through(None, name="fields/u0")(haloapp.folder / "a.h5")
    before = contents(haloapp.folder)
    run = haloapp(initial="a.h5:/t", steps=5, output="b.h5", status=2, **QUICK | ALONE)
    assert "b.h5 is this run's initial file" in run.stderr
    assert contents(haloapp.folder) == before
