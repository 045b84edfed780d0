"""Random equations, problems, splits and schedules, with the lanes in scrambled legal orders.

haloapp fills both time levels with NaN before it loads a field, so a ghost that is read before it
is written spoils the result. HALOAPP_SEEDS=FIRST:END runs other seeds.
"""

import math
import random

import numpy as np
import pytest

from harness import SEEDS
from reference import DTYPE, RADIUS, courant_limit
from same import Target, assert_same

PROBLEMS_PER_SEED = 4


def draw_problem(draw, target):
    """One problem, run two ways."""
    stencil = draw.choice(["star7", *RADIUS])
    ways = [draw_way(draw, target, RADIUS[stencil]) for _ in range(2)]
    least = [
        max(way["process_grid"][axis] * way["halo_depth"] for way in ways) for axis in range(3)
    ]
    problem = {
        "grid": tuple(cells + draw.choice([0, 1, draw.randrange(30)]) for cells in least),
        "stencil": stencil,
        "precision": draw.choice(list(DTYPE)),
        "variables": draw.choice([1, 1, 2, 3]),
        "boundary": tuple(draw.choices(["periodic", "dirichlet", "neumann"], (2, 1, 1), k=3)),
        "seed": draw.randrange(1000),
        "alpha": draw.choice([0.1, 0.01]),
        "steps": draw.choice([draw.randint(1, 9), draw.randint(10, 70)]),
    }
    return [problem | way for way in draw_equation(draw, stencil, ways, problem["precision"])]


def draw_equation(draw, stencil, ways, precision):
    """The ways, with the equation's keys and without what it rules out."""
    equation = draw.choice(["diffusion", "diffusion", "wave", "poisson"])
    keys = {"equation": equation}
    if equation == "wave":
        courant = draw.choice([0.01, 0.4, 0.999 * courant_limit(stencil)])
        keys |= {"alpha": 0.1, "work": 1, "courant": courant}
        keys["speed"] = draw.choice(["uniform", "layers", "layers"])
    if equation == "poisson":
        keys |= {"alpha": 0.1, "variables": 1, "fuse": 1, "graph": False}
        shift = draw.choice([1e-6 if precision == "double" else 0.1, 1e-3, 1, 100])
        reachable = 10 * float(np.finfo(DTYPE[precision]).eps) * (1 + 20 / shift)
        keys |= {"shift": shift, "tolerance": max(reachable, draw.choice([1e-4, 1e-12]))}
        keys["solver"] = draw.choice(["cg", "pipelined"])
    for way in ways:
        reduces = equation != "poisson" and not way["graph"] and draw.random() < 0.3
        yield way | keys | {"reduce_every": reduces * way["fuse"] * draw.randint(1, 3)}


def draw_way(draw, target, radius):
    process_grid = draw.sample(draw.choice([(1, 1, 1), (2, 1, 1), (3, 1, 1), (2, 2, 1)]), 3)
    fuse = draw.choice([1, 1, 2, 3, 4])
    fault = f"scramble={draw.randint(1, 10**6)} step_by_step={int(draw.random() < 0.3)}"
    return {
        **draw.choice(target.routes(math.prod(process_grid))),
        **target.options(fault),
        "process_grid": tuple(process_grid),
        "fuse": fuse,
        "halo_depth": min(16, fuse * radius + draw.choice([0, 0, 1, 3])),
        "loopback": draw.random() < 0.5,
        "schedule": draw.choice(["overlap", "overlap", "overlap", "serial"]),
        "launch_first": draw.choice(["boundary", "bulk"]),
        "priority": draw.choice(["high", "equal", "inverted"]),
        "placement": draw.choice(["block", "shuffle"]),
        "work": draw.choice([1, 1, 2]),
        "warmup": draw.randrange(3),
        "exchange": draw.choice(["direct", "axes"]),
    }


def check_seed(haloapp, name, seed):
    draw = random.Random(f"{name} {seed}")
    problems = [draw_problem(draw, Target(name)) for _ in range(PROBLEMS_PER_SEED)]
    assert_same(haloapp, [case for cases in problems for case in cases])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["cpu", "emulated"])
def test_any_run_gives_the_reference_field(haloapp, name, seed):
    check_seed(haloapp, name, seed)


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_any_gpu_run_gives_the_reference_field(haloapp, seed):
    check_seed(haloapp, "cuda", seed)
