"""What "passed" means: no wrong answer gets it, and no healthy run is denied it."""

import random
import re

import h5py
import numpy as np
import pytest

import harness
import reference
from output_files import ALONE
from reference import DTYPE, RADIUS
from same import QUICK, WAVE, Target

WALLS = ("periodic", "dirichlet", "neumann")
CONFIGS = sorted(path.stem for path in (harness.ROOT / "input").glob("*.cfg"))
# A V-cycle has messages that change nothing, so test_multigrid.py plants its own faults.
ONE_LEVEL = [name for name in CONFIGS if name != "multigrid"]
# The lessons' heavy kernel and slow link change no bit.
SMALL = QUICK | {"grid": 32, "transport": "staged", "work": 1, "link_latency_us": 0}
SMALL |= {"loopback": True, "output": "none", **ALONE}


def config(name):
    return [harness.ROOT / f"input/{name}.cfg"]


def failures(result):
    return [check["text"] for check in result.json["checks"] if not check["passed"]]


def share_of_tolerance(result):
    """Of each check that has one, by its name."""
    pattern = re.compile(r"(.+?):.* (\S+), within (\S+)$")
    found = filter(None, (pattern.match(check["text"]) for check in result.json["checks"]))
    return {m[1]: float(m[2]) / float(m[3]) for m in found}


def made_up_volume(rng, grid):
    """Those whose cells round alike are the hardest."""
    z, y, x = np.indices(grid[::-1])
    noise = np.random.default_rng(rng.getrandbits(32)).standard_normal(x.shape)
    kinds = [
        noise,
        300 + 1e-3 * noise,
        np.full(x.shape, rng.uniform(1, 2)),
        rng.uniform(1, 2) * (-1.0) ** (x + y + z),
        np.sin(np.pi * z / 2 + 1) + rng.choice([0, 3]),
        1.0 * (x + y + z == 0),
        np.exp(-((x - 3.3) ** 2 + (y - 4) ** 2 + z**2) / rng.uniform(5, 200)),
        1 + x / 64 + y / 1024 + z / 32768 + rng.choice([0, 0.01]) * np.sin(x),
        np.cos(x / 5) + 1e-7 * noise,
        np.where(x < grid[0] / 2, 1.1, 0.3 + noise * (y == 0)),
    ]
    return rng.choice(kinds) * 10 ** rng.uniform(-6, 6)


def healthy_case(seed, folder):
    rng = random.Random(seed)
    equation = ("diffusion", "wave", "poisson")[seed % 3]
    stencil = rng.choice(list(RADIUS))
    grid = tuple(rng.randint(RADIUS[stencil], rng.choice([8, 40])) for _ in range(3))
    case = {
        "equation": equation,
        "stencil": stencil,
        "grid": grid,
        "precision": rng.choice([*DTYPE, "single"]),
        "boundary": rng.choice([*WALLS, *[tuple(rng.choices(WALLS, k=3))] * 2]),
        "initial": rng.choice(["modes", "gaussian", "random", "file"]),
        "seed": seed,
        "steps": int(10 ** rng.uniform(0, 4)),
    }
    with h5py.File(folder / f"{seed}.h5", "w") as file:
        file["u"] = made_up_volume(rng, grid)
        file["speed"] = np.random.default_rng(seed).uniform(1, rng.choice([2, 1000]), grid[::-1])
    if case["initial"] == "file":
        case["initial"] = f"{folder}/{seed}.h5:/u"
    limit = reference.courant_limit(stencil)
    share = rng.choice([0.9999, rng.uniform(0.3, 1), rng.uniform(0.3, 1), 10 ** rng.uniform(-7, 0)])
    if equation == "diffusion":
        return case | {"alpha": share * limit**2 / 2, "variables": rng.choice([1, 1, 3])}
    if equation == "wave":
        speed = rng.choice(["uniform", "uniform", "layers", f"{folder}/{seed}.h5:/speed"])
        return case | {"courant": share**0.5 * limit, "speed": speed}
    # Rounding allows no residual below about epsilon times the condition number.
    shift = 10 ** rng.uniform(-3, 1)
    tolerance = min(
        0.1, 10 ** rng.uniform(1, 4) * np.finfo(DTYPE[case["precision"]]).eps * 20 / shift
    )
    case |= {"solver": rng.choice(["cg", "pipelined"]), "shift": shift}
    case["tolerance"] = max(
        tolerance, 10 * np.finfo(DTYPE[case["precision"]]).eps * (1 + 20 / shift)
    )
    return case | {"steps": rng.choice([None, case["steps"]])}


def check_healthy_runs(haloapp, backend, seeds):
    cases = [healthy_case(seed, haloapp.folder) for seed in seeds]
    results = haloapp.run_many(cases, backend=backend, output="none", **QUICK, **ALONE)
    worst = {}
    for case, result in zip(cases, results, strict=True):
        assert result.json["converged"] or case["steps"], result
        for name, share in share_of_tolerance(result).items():
            assert share < 0.5, result
            worst[name] = max(worst.get(name, 0), round(share, 3))
    checked = sum(result.json["answer_checked"] for result in results)
    print(f"{len(results)} runs, {checked} answers checked; most of each tolerance: {worst}")


def test_healthy_runs_stay_well_within_every_tolerance(haloapp, backend):
    check_healthy_runs(haloapp, backend, range(6 * harness.SEEDS.start, 6 * harness.SEEDS.stop))


@pytest.mark.slow
def test_five_hundred_healthy_runs(haloapp):
    check_healthy_runs(haloapp, "cpu", range(1000, 1500))


@pytest.mark.slow
def test_each_config_passes_after_twenty_thousand_steps(haloapp, backend):
    cases = [{"words": config(name)} for name in CONFIGS]
    for result in haloapp.run_many(cases, backend=backend, steps=20_000, **SMALL):
        assert result.json["step"] == 20_000 or result.json["converged"], result
        assert max(share_of_tolerance(result).values()) < 0.5, result


def check_zeroed_messages(haloapp, backend, problems, repeats):
    """Each at a random step of the timed loop; the trials take the first three exchanges."""
    rng = random.Random(repeats)
    healthy = haloapp.run_many(problems, backend=backend, **SMALL)
    assert all(result.json["answer_checked"] for result in healthy)
    cases = [
        problem | Target(backend).options(f"zero_at={rng.randint(20, result.json['step'])} rank=0")
        for problem, result in zip(problems, healthy, strict=True)
        for _ in range(repeats)
    ]
    for result in haloapp.run_many(cases, status=3, **SMALL):
        assert result.json["step"] > 0 and failures(result), result


OTHER_PROBLEMS = [
    *({"initial": kind, "precision": name} for kind in ("gaussian", "random") for name in DTYPE),
    {"initial": "random", "precision": "single", "boundary": "neumann", "ranks": 2},
    *(
        {"equation": "wave", "initial": kind, "precision": "single"}
        for kind in ("modes", "gaussian")
    ),
    {"equation": "poisson", "precision": "single", "shift": 0.1},
]


def test_one_zeroed_message_is_status_3(haloapp, backend):
    with h5py.File(haloapp.folder / "own.h5", "w") as file:
        file["u"] = np.random.default_rng(1).standard_normal((32, 32, 32))
    own = {"initial": f"{haloapp.folder}/own.h5:/u", "precision": "single", "steps": 200}
    configs = [{"words": config(name), "ranks": 2} for name in ONE_LEVEL]
    check_zeroed_messages(haloapp, backend, [*configs, *OTHER_PROBLEMS, own, own | WAVE], 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_LEVEL)
def test_one_zeroed_message_is_status_3_twenty_times_in_twenty(haloapp, name):
    problem = {"words": config(name), "ranks": 2, "transport": "mpi"}
    check_zeroed_messages(haloapp, "cpu", [problem], 20)


def test_the_headline_says_if_only_the_halos_were_checked(haloapp):
    cases = [{"boundary": "dirichlet"}, {"boundary": "neumann"}]
    common = {"backend": "cpu", "grid": 12, "initial": "random", **QUICK, **ALONE}
    halos, answer = haloapp.run_many(cases, json=False, **common)
    assert "only the halos were checked" in halos.stdout and "passed" not in halos.stdout
    assert "verification passed" in answer.stdout
    with halos.open() as first, answer.open() as second:
        assert [file["summary"].attrs["answer_checked"] for file in (first, second)] == [0, 1]


def test_a_build_with_the_wrong_operator_is_status_3(haloapp):
    cases = [
        {"fault": "uniform_speed", "equation": "wave", "speed": "layers", "initial": "random"},
        {"fault": "uniform_speed", "equation": "wave", "speed": "layers", "precision": "single"},
        {"fault": "wrong_stencil", "stencil": "star13", "initial": "random"},
        {"fault": "wrong_stencil", "stencil": "box27", "equation": "wave", "speed": "layers"},
        {"fault": "wrong_stencil", "stencil": "box27", "equation": "poisson"},
    ]
    for result in haloapp.run_many(cases, backend="cpu", grid=16, status=3, **QUICK, **ALONE):
        assert failures(result)[0].startswith("the operator"), result


def test_a_wave_at_its_limit_is_refused_and_its_growth_is_status_3(haloapp):
    wave = {"equation": "wave", "stencil": "star13", "grid": 8, "initial": "random"}
    wave |= {"backend": "cpu", "precision": "single", **QUICK, **ALONE}
    cases = [{"courant": 0.5, "precision": "double"}, {"courant": 0.5}, {"courant": 0.49999999}]
    for result in haloapp.run_many(cases, status=2, **wave):
        assert "at the stability limit of star13, 0.5; use at most 0.4999" in result.stderr
    assert haloapp(courant=0.4999, steps=100_000, output="none", **wave).json["answer_checked"]
    grown = haloapp(courant=0.5, steps=100_000, fault="any_config", status=3, **wave)
    assert "has grown" in failures(grown)[0]
    assert not list(grown.folder.glob("*.h5"))
