"""equation=wave: the right field however it is run, and the speed model."""

import itertools

import h5py
import numpy as np
import pytest

import reference
from output_files import ALONE
from reference import DTYPE, RADIUS
from same import PROBLEM, QUICK, WAVE, assert_near_reference, assert_same

WALLS = ("periodic", "dirichlet", "neumann")
SHAPE = tuple(reversed(PROBLEM["grid"]))


def volume(folder, values, name="speed.h5"):
    with h5py.File(folder / name, "w") as file:
        file["vp"] = values
    return f"{folder / name}:/vp"


def rough_speeds():
    return np.random.default_rng(1).uniform(300, 6000, SHAPE).astype("f4")


def every_kind(folder):
    """Each stencil in each precision. Walls, speeds and variables take turns."""
    speeds = ("uniform", "layers", volume(folder, rough_speeds()))
    return [
        WAVE
        | {"stencil": stencil, "precision": precision, "speed": speeds[n % 3]}
        | {"boundary": tuple(WALLS[(n // 3 + axis) % 3] for axis in range(3))}
        | {"variables": 1 + n % 4 // 3, "steps": 7 + n // 2 % 2}
        for n, (stencil, precision) in enumerate(itertools.product(RADIUS, DTYPE))
    ]


def test_every_stencil_precision_wall_and_speed_agrees_with_numpy(haloapp, backend):
    problems = [PROBLEM | case for case in every_kind(haloapp.folder)]
    results = haloapp.run_many(problems, backend=backend, **QUICK, **ALONE)
    for problem, result in zip(problems, results, strict=True):
        assert_near_reference(haloapp, problem, result)


@pytest.mark.slow
def test_every_kind_gives_the_same_bits_split_and_fused(haloapp, target):
    ways = [{"fuse": 1}, {"fuse": 2, "exchange": "axes", "loopback": True}]
    cases = [
        case | way | target.route(2, n)
        for n, (case, way) in enumerate(itertools.product(every_kind(haloapp.folder), ways))
    ]
    assert_same(haloapp, cases, **target.options())


def test_transports_schedules_and_fuse_give_the_same_bits(haloapp, target):
    ways = [
        {"fuse": 3, "exchange": "axes"},
        {"schedule": "serial", "fuse": 2},
        {"launch_first": "bulk"},
    ]
    cases = [target.route(1, n) | ways[n % 3] for n in range(max(3, len(target.routes(1))))]
    speed = volume(haloapp.folder, rough_speeds())
    problem = WAVE | {"stencil": "box27", "speed": speed, "variables": 2, "steps": 50}
    problem["boundary"] = ("periodic", "periodic", "dirichlet")
    assert_same(haloapp, cases, loopback=True, **problem, **target.options())


@pytest.mark.gpu
def test_resident_gives_the_same_bits(haloapp):
    assert_same(haloapp, every_kind(haloapp.folder), backend="cuda", schedule="resident")


def test_modes_follow_the_closed_form_and_keep_their_energy(haloapp, backend):
    problem = PROBLEM | {"equation": "wave", "initial": "modes", "boundary": WALLS, "steps": 200}
    result = haloapp(backend=backend, **problem, **QUICK, **ALONE)
    assert_near_reference(haloapp, problem, result)
    assert result.json["closed_form_error"] <= result.json["closed_form_tolerance"] < 1e-9
    with result.open() as file:
        counted = {row["text"][:6]: row["counted"] for row in file["summary/checks"][...]}
    assert counted[b"closed"] and counted[b"energy"]


def test_a_field_that_underflows_does_not_fail_the_energy_check(haloapp, backend):
    noise = reference.random_field(PROBLEM["grid"])[0]
    tiny = {"double": 1e-152, "single": 1e-43}
    cases = [
        {"precision": name, "initial": volume(haloapp.folder, size * noise, name)}
        for name, size in tiny.items()
    ]
    for result in haloapp.run_many(cases, backend=backend, steps=100, **WAVE, **QUICK, **ALONE):
        assert result.json["verification"] == "passed"


def test_a_speed_has_any_unit_and_gives_the_grid(haloapp):
    layers = reference.layers(PROBLEM["grid"])
    cases = [
        {"speed": "layers"},
        {"speed": volume(haloapp.folder, layers / 1024), "grid": None},
        {"speed": "uniform"},
        {"speed": volume(haloapp.folder, np.full(SHAPE, 340, "i2"), "air.h5")},
    ]
    results = haloapp.run_many(cases, backend="cpu", equation="wave", **PROBLEM, **QUICK, **ALONE)
    built_in, scaled, uniform, constant = (result.checksum for result in results)
    assert built_in == scaled != uniform == constant


def test_a_bad_speed_is_refused_with_its_cell(haloapp):
    cases = {}
    for n, value in enumerate([0, -1500, np.nan, np.inf]):
        speeds = rough_speeds()
        speeds[10, 2, 3] = value
        cases[n, "at [10, 2, 3]; every cell must have a positive, finite value"] = speeds
    cases[4, "leave grid unset"] = rough_speeds().T
    files = [{"speed": volume(haloapp.folder, cases[key], f"{key[0]}.h5")} for key in cases]
    files[0] |= {"ranks": 2, "process_grid": (1, 1, 2)}  # rank 0 has no bad cell
    common = PROBLEM | QUICK | ALONE | {"equation": "wave", "backend": "cpu", "status": 2}
    for (_, words), result in zip(cases, haloapp.run_many(files, **common), strict=True):
        (message,) = result.messages
        assert "speed" in message and words in message, result
        assert not list(result.folder.iterdir()), result


def test_work_repeats_the_step_and_changes_no_bit(haloapp, target):
    cases = [
        target.route(2, 3) | {"work": 3, "variables": 2},
        target.route(2, 0) | {"work": 2, "fuse": 2, "reduce_every": 2, "stencil": "star13"},
        {"work": 2, "stencil": "star25", "grid": (70, 21, 17), "boundary": "dirichlet"},
    ]
    heavy, *_ = assert_same(haloapp, cases, **WAVE, steps=6, **target.options())
    (light,) = assert_same(haloapp, [cases[0] | {"work": 1}], **WAVE, steps=6, **target.options())
    assert heavy.json["memory_bytes"] > light.json["memory_bytes"]
