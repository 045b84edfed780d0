"""The equations' keys: what is refused, what --check foretells, and what --tune may vary."""

import re

import pytest

import reference
from output_files import ALONE
from same import CG, PIPELINED, QUICK, WAVE
from test_config import stated_need
from test_tune import tried

CHECK = ALONE | {"words": ["--check"]}
SENSELESS = [
    ("courant", {"courant": 0.3}),
    ("speed", {"speed": "layers"}),
    ("shift", WAVE | {"shift": 1}),
    ("tolerance", {"tolerance": 1e-3}),
    ("solver", WAVE | {"solver": "pipelined"}),
    ("alpha", WAVE | {"alpha": 0.01}),
    ("speed", CG | {"speed": "layers"}),
    ("reduce_every", CG | {"reduce_every": 5}),
    ("variables", CG | {"variables": 2}),
    ("fuse", CG | {"fuse": 2}),
    ("graph", CG | {"graph": True, "preconditioner": "multigrid"}),
    ("equation", CG | {"schedule": "resident"}),
    ("fuse", {"reduce_every": 3, "fuse": 2}),
    ("reduce_every", {"reduce_every": 2, "schedule": "resident"}),
]


def test_a_senseless_combination_is_one_line_that_names_the_key(haloapp):
    results = haloapp.run_many([case for _, case in SENSELESS], grid=8, status=2, **ALONE)
    for (key, _), result in zip(SENSELESS, results, strict=True):
        (line,) = result.stderr.splitlines()
        assert re.search(rf"\b{key}: ", line), result
        assert not list(result.folder.iterdir()), result


def test_the_courant_limit_is_that_of_the_stencils_spectrum(haloapp):
    limits = {stencil: reference.courant_limit(stencil) for stencil in reference.RADIUS}
    cases = [{"stencil": name, "courant": limit + 1e-9} for name, limit in limits.items()]
    results = haloapp.run_many(cases, equation="wave", status=2, **CHECK)
    for limit, result in zip(limits.values(), results, strict=True):
        stated, offered = re.search(r"([\d.]+); use at most ([\d.]+)", result.stderr).groups()
        assert float(stated) == pytest.approx(limit, abs=1e-8)
        assert limit - 1.01e-4 < float(offered) < limit


def test_check_prints_a_config_that_reads_back(haloapp):
    cases = [WAVE | {"reduce_every": 4}, PIPELINED | {"precision": "single"}]
    printed = haloapp.run_many(cases, json=False, **CHECK)
    for result in printed:
        (result.folder / "again.cfg").write_text(result.stdout)
    files = [{"words": ["--check", result.folder / "again.cfg"]} for result in printed]
    results = [result.json for result in haloapp.run_many(cases + files, **CHECK)]
    assert results[:2] == results[2:]
    assert [results[1]["config"][key] for key in ("initial", "tolerance")] == ["random", 1e-5]


# The arrays that each keeps, and the values of a cell that one step moves.
COSTS = [({"equation": "wave"}, 2, 3), (WAVE, 3, 4), (CG, 6, 10), (PIPELINED, 9, 15)]


def test_check_and_the_memory_guard_count_every_array(haloapp, backend):
    cases = [case | {"backend": backend} for case, _, _ in COSTS]
    small = QUICK | {"grid": (37, 29, 23), "steps": 2, "output": "none"}
    runs = haloapp.run_many(cases, **small, **ALONE)
    checks = haloapp.run_many(cases, **small, **CHECK)
    refusals = haloapp.run_many(cases, grid=20_000, status=2, **ALONE)
    for (_, arrays, moved), run, check, refusal in zip(COSTS, runs, checks, refusals, strict=True):
        assert check.json["memory_bytes"] == pytest.approx(run.json["memory_bytes"], rel=0.03)
        assert stated_need(refusal) == pytest.approx(arrays * 8 * 20_000**3, rel=0.02)
        assert run.json["bytes_per_cell"] == 8 * moved
        speed = run.json["gcells_per_s"] * 8 * moved
        assert run.json["effective_bandwidth_gbs"] == pytest.approx(speed)


def test_tune_keeps_the_answer_and_fuses_only_what_the_equation_allows(haloapp, backend):
    cases = [WAVE | {"reduce_every": 3}, PIPELINED]
    common = ALONE | QUICK | {"grid": 16, "initial": "random", "loopback": True}
    unhurried = {"env": ALONE["env"] | {"HALOAPP_TUNE_SECONDS": 1000}, "words": ["--tune"]}
    fixed = {"backend": backend, "transport": "staged", "exchange": "direct"}
    tuned = haloapp.run_many(cases, **common | unhurried | fixed)
    assert [tried(result, "fuse") for result in tuned] == [{"1", "3"}, {"1"}]
    assert not any(tried(result, "fuse", "failed") for result in tuned)
    plain = haloapp(backend="cpu", steps=tuned[0].json["check_steps"], **WAVE, **common)
    assert tried(tuned[0], "checksum") == {plain.checksum}
