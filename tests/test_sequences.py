"""Random sequences of runs, stops, kills, tunes, restarts and edits never lose a result."""

import random
import re

import h5py
import pytest

import harness
import reference
from output_files import ALONE, PROBLEM, contents, preloaded, temporaries

NAMES = ["run", "run.h5", "run.hdf5", "run.files", "run.files.h5", "run_a0.1", "run_a0.05"]
PROBLEMS = [
    {},
    {"seed": 2},
    {"grid": 6, "variables": 2, "precision": "single"},
    {"alpha": None, "equation": "wave", "variables": 2},
    {"alpha": None, "equation": "poisson"},
    {"alpha": None, "equation": "poisson", "solver": "pipelined", "precision": "single"},
]
OPTIONS = [
    {},
    {"snapshot_every": 2},
    {"snapshot_every": 3},
    {"write_fields": False},
    {"time_limit": 1e-6},
]


def is_hdf5(data):
    return data.startswith(b"\x89HDF")


def field_in(path):
    """(problem, step, checksum), or None unless the file holds the field that haloapp wrote."""
    with h5py.File(path) as file:
        if "fields" not in file:
            return None
        values = harness.Result([], path.parent, 0, "", "").fields(path.name)
        checksum = reference.checksum(values)
        intact = checksum == file.attrs["field_checksum"]
        return (file.attrs["problem"], int(file.attrs["step"]), checksum) if intact else None


def edit(rng, path):
    if not is_hdf5(path.read_bytes()):
        path.write_text(path.read_text() + "\n")
        return
    with h5py.File(path, "r+") as file:
        file[rng.choice(["/", "summary", "timings/step"])].attrs["note"] = rng.random()


def random_command(rng, names, problems, files):
    settings = PROBLEM | rng.choice(problems) | {"output": rng.choice(names)}
    if rng.random() < 0.2:
        configs = [name for name in files if name.endswith(".cfg")]
        if configs and rng.random() < 0.5:
            return ["--tune", rng.choice(configs)], {}
        return ["--tune"], settings
    sources = [name for name, data in sorted(files.items()) if is_hdf5(data)] or ["auto"]
    restart = rng.choice(["none", "none", "auto", "auto", rng.choice(sources)])
    steps = rng.choice([0, 2, 4, 6, 9])
    return [], settings | {"steps": steps, "restart": restart} | rng.choice(OPTIONS)


def check_index(folder, name):
    text = (folder / name).read_text()
    shown = re.findall(r'<Time Value="(\d+)".*?>\./([^:]+):', text, re.DOTALL)
    fields = [field_in(folder / file) for _, file in shown]
    assert [step for _, step, _ in fields] == [int(step) for step, _ in shown]
    assert len({problem for problem, _, _ in fields}) == 1


@pytest.mark.parametrize("seed", harness.SEEDS)
def test_every_field_stays_on_disk_or_is_superseded(haloapp, tmp_path_factory, seed):
    rng, folder = random.Random(seed), haloapp.folder
    names, problems = rng.sample(NAMES, 2), rng.sample(PROBLEMS, 2)
    env = ALONE["env"] | {"HALOAPP_TUNE_SECONDS": 1e-6}
    env |= preloaded("naming_faults.c", tmp_path_factory)
    written, edited = set(), set()
    for _ in range(25):
        before = contents(folder)
        targets = sorted(before.keys() - temporaries(folder))
        if targets and rng.random() < 0.2:
            path = folder / rng.choice(targets)
            edit(rng, path)
            before = contents(folder)
            edited = (edited & set(before.values())) | {path.read_bytes()}
        words, settings = random_command(rng, names, problems, before)
        die_at = rng.choice([0] * 12 + [1, 2, 3])
        options = {"ranks": None, "status": None} | settings
        result = haloapp(*words, env=env | {"NAMING_DIE_AT": die_at}, **options)

        after = contents(folder)
        outputs = {name for name in after.keys() - temporaries(folder) if is_hdf5(after[name])}
        held = {field_in(folder / name) for name in outputs} - {None}
        written |= held
        for problem, step, _ in written - held:
            assert any(p == problem and s > step for p, s, _ in held), result
        assert edited <= set(after.values()), result
        if result.status == 2:
            assert settings.get("restart", "none") != "none", result
            assert after == before, result
        if result.status in (2, -9):
            continue
        assert result.status == 0, result
        kept = [name for name in after.keys() - before.keys() if ".kept" in name]
        assert sorted(re.findall(r"it is kept as (.*)", result.stderr)) == sorted(kept), result
        for name in after:
            if name.endswith(".xmf") and after[name] != before.get(name):
                check_index(folder, name)
        if rng.random() < 0.3:
            again = haloapp(*words, env=env, **options)
            assert contents(folder).keys() <= after.keys(), again
    assert written
