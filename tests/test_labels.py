"""A volume means what its labels say: it is read in their order, or refused with the cause."""

import itertools

import h5py
import numpy as np
import pytest

from output_files import ALONE, QUICK, netcdf_libraries
from test_volumes import KELVIN, SHAPE, check_refusals, run_all

xr, netCDF4 = netcdf_libraries()

ORDERS = ["".join(order) for order in itertools.permutations("zyx")]
CUBE = KELVIN[:, :4, :4]
WAVE = {"equation": "wave", "speed": "a.nc:/vp"}


def stored(order, values=KELVIN):
    """The [z, y, x] values in that order, in which a 1 is a further axis of length 1."""
    values = values.transpose(["zyx".index(axis) for axis in order if axis != "1"])
    return np.expand_dims(values, [i for i, axis in enumerate(order) if axis == "1"])


def named(order, names=None, values=KELVIN, marks=None, variable="t", **options):
    """By xarray. `marks` are the attributes of the dimensions that have coordinates."""

    def write(path):
        data = xr.Dataset(
            {variable: (names.split() if names else list(order), stored(order, values))}
        )
        for name, attributes in (marks or {}).items():
            data.coords[name] = (name, np.arange(data.sizes[name]), attributes)
        data.to_netcdf(path, **options)

    return write


def labelled(order, labels=(), scales=(), values=KELVIN, **storage):
    """By h5py. Each of `scales` is the path of one, and the name that it is given."""

    def write(path):
        with h5py.File(path, "w") as file:
            dataset = file.create_dataset("t", data=stored(order, values), **storage)
            for dimension, label in zip(dataset.dims, labels, strict=False):
                dimension.label = label
            for i, (where, name) in enumerate(scales):
                file[where] = np.arange(dataset.shape[i])
                file[where].make_scale(name)
                dataset.dims[i].attach_scale(file[where])

    return write


def listed(order, labels):
    def write(path):
        with h5py.File(path, "w") as file:
            file.create_dataset("t", data=stored(order)).attrs["DIMENSION_LABELS"] = labels

    return write


def test_axes_are_put_in_order(haloapp):
    cf = {"a": {"axis": "X"}, "b": {"axis": "Z"}, "c": {"axis": "Y"}}
    writers = [
        *(named(order) for order in ORDERS),
        named("xyz", "LON Lat Depth", engine="h5netcdf"),
        named("yxz", "latitude longitude lev", format="NETCDF4_CLASSIC"),
        named("xzy", "lon_0 height lat_0", unlimited_dims=["lon_0"]),
        named("xzy", "a b c", marks=cf),
        named("xzy", "a b c", marks=cf, engine="h5netcdf"),
        named("yzx", "a b c", marks={"a": {"units": "degrees_north"}, "b": {"positive": "up"}}),
        named("xyz", "a b level", marks={"a": {"standard_name": "projection_x_coordinate"}}),
        named("yxz", "a b c", marks={"a": {"units": "degree_N"}, "b": {"units": "degreesE"}}),
        *(named("xyz", names) for names in ("nlon nlat nlev", "xc yc z_t", "dim_x y1 depths")),
        named("1zyx", "valid_time k j i"),
        named("xyz", "x y other"),
        named("zyx", "i j k"),
        named("zyx", "i lat k"),
        named("1xy1z", "time x y member z"),
        named("xyz1", "x y z time"),
        named("1yxz", "height y x depth"),
        labelled("xyz", ["x", "y", "z"], chunks=(4, 2, 3), compression="gzip"),
        labelled("yxz", ["Y (km)", "", "Z (km)"]),
        labelled("xzy", scales=[("grid/x", ""), ("grid/z", ""), ("grid/y", "")]),
        labelled("zxy", scales=[("a", "depth"), ("b", "x"), ("c", "y")]),
        labelled("z1yx"),
        listed("xyz", np.array([b"lon", b"lat", b"z"])),
    ]
    for result in run_all(haloapp, writers):
        assert np.array_equal(result.fields()[0], KELVIN), result


def test_a_single_record_may_stand_for_the_missing_axis(haloapp):
    flat = KELVIN[:1]
    writers = [named("zyx", "time lat lon", flat), named("xyz", "lon lat time", flat)]
    for result in run_all(haloapp, writers):
        assert np.array_equal(result.fields()[0], flat), result


@pytest.mark.parametrize("engine", ["netcdf4", "h5netcdf"])
@pytest.mark.parametrize("name", ["depth", "lon"])
def test_a_variable_in_a_group_may_be_named_like_any_of_its_dimensions(haloapp, name, engine):
    write = named("zxy", "depth lon lat", variable=name, group="sea", engine=engine)
    (result,) = run_all(haloapp, [write], initial=f"a.nc:/sea/{name}")
    assert np.array_equal(result.fields()[0], KELVIN)


@pytest.mark.parametrize(
    ("order", "chunks", "split", "precision"),
    [
        ("xyz", None, (3, 1, 1), "f8"),
        ("y1zx", (2, 1, 3, 4), (1, 2, 2), "f4"),
        ("xzy", (6, 1, 2), (2, 1, 1), "f8"),
    ],
)
def test_any_split_and_chunks(haloapp, order, chunks, split, precision):
    write = labelled(order, order, chunks=chunks)
    settings = {"ranks": int(np.prod(split)), "process_grid": split}
    settings["precision"] = "single" if precision == "f4" else "double"
    (result,) = run_all(haloapp, [write], **settings)
    assert np.array_equal(result.fields()[0], KELVIN.astype(precision))


def copied_alone(path):
    named("xyz")(path.with_name("b.nc"))
    with h5py.File(path.with_name("b.nc")) as source, h5py.File(path, "w") as file:
        source.copy("t", file)


def test_what_would_be_a_guess_is_refused(haloapp):
    hole = KELVIN.copy()
    hole[1, 2, 3] = hole[0, 0, 4] = np.nan
    record = "a time axis must have one record"
    cases = [
        (f"axes (time, lat, lon); {record}", named("zyx", "time lat lon")),
        (record, named("xyz", "x y a", marks={"a": {"axis": "T"}})),
        (record, named("zyx", "a y x", marks={"a": {"units": "days since 2000-01-01"}})),
        (record, labelled("zyx", ["t", "y", "x"])),
        ("two of them are x", named("zyx", "z lon x")),
        ("two of them are z", labelled("zyx", ["depth", "height", "width"])),
        ("axis x that is labelled both as x and as y", named("xyz", marks={"x": {"axis": "Y"}})),
        ("labelled both as z and as x", labelled("zyx", "z", [("x", "")])),
        ("name the other two axes", named("xyz", "x a b")),
        ("name the other two axes", labelled("yxz", ["", "", "depth"])),
        ("must have three axes", named("z1yx", "member depth lat lon")),
        ("lost the dimension scales", copied_alone),
        ("DIMENSION_LABELS for 4 axes", listed("xyz", ["time", "x", "y", "z"])),
        ("cannot be read as text", listed("xyz", [1, 2, 3])),
        ("NaN at [3, 2, 1]", named("xyz", values=hole)),
    ]
    check_refusals(haloapp, cases)
    words = "whose axes are (x, y, z), has the shape [nz, ny, nx] = [4, 5, 6]"
    check_refusals(haloapp, [(words, named("xyz"))], grid=SHAPE)


X = 350 + 0.01 * np.arange(4)


def both(initial, speed, order="zyx", names=("z y x", "z y x")):
    """`initial` in a.nc and `speed` in b.nc, with those coordinates."""

    def write(path):
        first, second = (text.split() for text in names)
        xr.Dataset({"t": (first, CUBE)}, initial).to_netcdf(path)
        xr.Dataset({"vp": (second, stored(order, CUBE))}, speed).to_netcdf(path.with_name("b.nc"))

    return write


def test_initial_and_speed_may_describe_one_grid_in_two_ways(haloapp):
    writers = [
        both({}, {}),
        both({"x": X}, {}),
        both({"z": list("abcd")}, {"z": list("abcd")}),
        both({"x": X}, {"lon": X.astype("f4")}, "xyz", ("z y x", "lon lat depth")),
        both({"x": X.astype("f4").astype("f8")}, {"x": X}),
        both({"y": 5e6 + 3.3 * np.arange(4)}, {"y": np.float32(5e6 + 3.3 * np.arange(4))}),
        both({"y": X[::-1]}, {"y": X[::-1]}, "yzx", ("z y x", "y z x")),
        both({"depth": X}, {"height": -X}, names=("depth y x", "height y x")),
        both({"x": X}, {"x": ("x", np.arange(4), {"scale_factor": 0.01, "add_offset": 350.0})}),
    ]
    results = run_all(haloapp, writers, equation="wave", speed="b.nc:/vp", steps=3)
    assert len({result.checksum for result in results}) == 1


def test_initial_and_speed_on_different_grids_are_refused(haloapp):
    uneven = X + np.array([0, 0, 0.003, 0])
    up, down = ({"z": ("z", X, {"positive": way})} for way in ("up", "down"))
    cases = [
        ("along x: x[0] is 350.005, but x[0] is 350;", both({"x": X}, {"x": X + 0.005})),
        ("along y: y[2]", both({"y": X}, {"y": uneven})),
        ("run in opposite directions", both({"y": X}, {"y": X[::-1]})),
        ("along z: depth[0]", both({"z": X}, {"depth": 1e3 * X}, "xyz", ("z y x", "x y depth"))),
        ("run in opposite directions", both(up, down)),
        ("axes are (k, j, i) and (i, j, k)", both({}, {}, names=("i j k", "k j i"))),
    ]
    check_refusals(haloapp, cases, equation="wave", speed="b.nc:/vp")


def test_an_output_goes_with_the_speed_that_made_it(haloapp):
    named("xyz", variable="vp", marks={"x": {}, "z": {}})(haloapp.folder / "a.nc")
    settings = QUICK | ALONE | WAVE
    first = haloapp(steps=2, output="first.h5", **settings)
    second = haloapp(steps=0, initial="first.h5:/fields/u0", **settings)
    assert second.checksum == first.checksum


@pytest.mark.parametrize(("order", "shown"), [("zyx", True), ("xyz", False)])
def test_viewers_get_no_transposed_step_0(haloapp, order, shown):
    (result,) = run_all(haloapp, [named(order, values=CUBE)], steps=2, snapshot_every=1)
    assert ("a.nc" in (result.folder / "haloapp.xmf").read_text()) == shown


@pytest.mark.parametrize(("key", "values"), [("initial", CUBE), ("speed", CUBE), ("speed", KELVIN)])
def test_a_run_that_ignored_the_labels_is_not_continued(haloapp, key, values):
    settings = QUICK | ALONE | {"equation": "wave", key: "a.nc:/t", "restart": "auto"}
    labelled("xyz", values=values)(haloapp.folder / "a.nc")
    haloapp(steps=2, **settings)
    labelled("xyz", "xyz", values=values)(haloapp.folder / "a.nc")
    message = haloapp(steps=4, status=2, **settings).stderr
    assert "is of another problem" in message and "read by its axes (x, y, z)" in message
