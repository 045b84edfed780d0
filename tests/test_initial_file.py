"""initial=FILE:/DATASET, with volumes as h5py writes them."""

import h5py
import numpy as np
import pytest

import reference
from output_files import QUICK, contents, on

SHAPE = (9, 10, 23)
VALUES = np.random.default_rng(1).integers(0, 100, SHAPE)
# Long runs, short repeats and noise: every kind of item that compression makes.
VALUES[:3] = 7


@pytest.fixture
def volumes(tmp_path):
    with h5py.File(tmp_path / "my volumes.h5", "w") as file:
        yield file


def where(dataset):
    dataset.file.flush()
    return f"{dataset.file.filename}:{dataset.name}"


def test_any_type_and_storage(haloapp, volumes):
    kinds = [
        {"dtype": "u1"},
        {"dtype": "?"},
        {"dtype": ">i8", "chunks": (2, 3, 5)},
        {"dtype": "<f2", "compression": "gzip", "shuffle": True, "fletcher32": True},
        {"dtype": ">f4", "compression": "lzf", "chunks": (4, 10, 23)},
        {"dtype": "<f8", "compression": "lzf", "shuffle": True},
    ]
    values = [(VALUES / 3).astype(kind["dtype"]) for kind in kinds]
    cases = [
        {
            "initial": where(volumes.create_dataset(f"a b/{i}", data=data, **kind)),
            "ranks": i % 3 + 1,
        }
        for i, (data, kind) in enumerate(zip(values, kinds, strict=True))
    ]
    for data, result in zip(values, haloapp.run_many(cases, steps=0, **QUICK), strict=True):
        assert np.array_equal(result.fields()[0], data.astype(float))


def test_variables_start_distinct_and_advance(haloapp, volumes, backend):
    initial = where(volumes.create_dataset("u", data=VALUES))
    settings = QUICK | on(backend) | {"grid_per_rank": (23, 5, 9), "precision": "single"}
    result = haloapp(ranks=2, initial=initial, variables=3, steps=3, **settings)
    expected = reference.advance(np.stack([VALUES / n for n in (1, 2, 3)]), 3)
    assert np.allclose(result.fields(), expected, rtol=1e-5)
    assert result.json["verification"] == "passed"


def test_bad_volumes_are_refused_by_name(haloapp, volumes):
    def dataset(name, data):
        return where(volumes.create_dataset(name, data=data))

    def with_last(value):
        data = VALUES.astype(float)
        data[8, 9, 22] = value
        return data

    good = dataset("group/good", VALUES)
    text, short = haloapp.folder / "text.h5", haloapp.folder / "short.h5"
    text.write_text("notes")
    short.write_bytes((haloapp.folder / "my volumes.h5").read_bytes()[:3000])
    volumes.create_dataset("packed", SHAPE, "f8", compression=32015, allow_unknown_filter=True)
    cases = {
        "rank 2": {"initial": dataset("flat", VALUES[0])},
        "empty": {"initial": dataset("nothing", VALUES[:0])},
        "integers or real": {"initial": dataset("complex", VALUES * 1j)},
        "NaN at [8, 9, 22]": {"initial": dataset("nan", with_last(np.nan))},
        "infinity at [8, 9, 22]": {"initial": dataset("inf", with_last(-np.inf))},
        "too much for": {"initial": dataset("huge", with_last(1e300)), "precision": "single"},
        "filter 32015": {"initial": where(volumes["packed"])},
        "[9, 10, 23], but grid=9,10,23": {"initial": good, "grid": SHAPE},
        "leave grid_per_rank unset": {"initial": good, "grid_per_rank": 4},
        "makes 3 of these boxes": {"initial": good, "grid_per_rank": (23, 10, 3)},
        "/flat, /group/good, /huge": {"initial": good + "s"},
        "no dataset /group;": {"initial": good.removesuffix("/good")},
        "No such file": {"initial": "absent.h5:/u"},
        "text.h5 is not a whole HDF5 file": {"initial": f"{text}:/u"},
        "short.h5 is not a whole HDF5 file": {"initial": f"{short}:/group/good"},
    }
    for words, result in zip(
        cases, haloapp.run_many(cases.values(), ranks=2, status=2, **QUICK), strict=True
    ):
        assert result.stderr.count(words) == 1, result
        assert contents(result.folder) == {}


def test_a_restart_knows_the_initial_file_by_its_values(haloapp, volumes):
    first, copy = (where(volumes.create_dataset(name, data=VALUES)) for name in ("first", "copy"))
    other = where(volumes.create_dataset("other", data=VALUES + 1))
    whole = haloapp(ranks=1, initial=first, steps=6, snapshot_every=4, **QUICK)
    restart = haloapp.folder / "haloapp.000000004.h5"
    same, different = haloapp.run_many(
        [{"initial": copy}, {"initial": other, "status": 2}],
        ranks=2,
        steps=6,
        restart=restart,
        **QUICK,
    )
    assert (same.json["first_step"], same.checksum) == (4, whole.checksum)
    assert "another problem: it has initial_checksum=" in different.stderr
