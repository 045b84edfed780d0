"""The one end-to-end check: however a problem is run, its field is the same.

"The same" is bit for bit that of one CPU rank with `schedule=serial`, which in turn is within
rounding of the NumPy reference.
"""

from dataclasses import dataclass

import h5py
import numpy as np
import pytest

import harness
import reference

# Diffusion forgets, so the default is a few steps on random data.
PROBLEM = {
    "grid": (17, 13, 11),
    "stencil": "star7",
    "precision": "double",
    "variables": 1,
    "boundary": "periodic",
    "alpha": 0.1,
    "initial": "random",
    "seed": 1,
    "steps": 5,
}
# The keys that make another problem. A case need not have those that PROBLEM lacks.
PROBLEM_KEYS = (*PROBLEM, "equation", "courant", "speed", "shift", "tolerance", "solver")
WAVE = {"equation": "wave", "speed": "layers"}
CG = {"equation": "poisson", "solver": "cg"}
PIPELINED = CG | {"solver": "pipelined"}
CHOICES = (
    "backend", "transport", "exchange", "schedule", "priority", "launch_first", "graph", "fuse",
)  # fmt: skip
QUICK = {"warmup": 0, "analyze": False}
# Barely diffuses, so one stale halo stays in the checksum. No split cuts this grid evenly.
LONG_RUN = PROBLEM | QUICK | {"grid": (37, 29, 21), "alpha": 1e-4, "steps": 10_000}
LONG_RUN["output"] = "none"


@dataclass(frozen=True)
class Target:
    """Where a test runs: `cpu`, `cuda`, or the `emulated` GPU of haloapp-faulty."""

    name: str

    def options(self, fault=None):
        if self.name == "cpu":
            return {"backend": "cpu", "fault": fault}
        gpu = {"backend": "cuda", "shell": True, "fault": fault}  # no timing chooses the form
        if self.name == "emulated":
            gpu |= {"cuda_aware": True, "fault": f"emulate_gpu {fault or ''}"}
        return gpu

    def routes(self, ranks):
        """Every transport that works on this many ranks, with and without a graph."""
        if self.name == "emulated":
            names = ("mpi", "staged", *harness.DIRECT)
        else:
            left_out = harness.NEED_OWN_GPU if ranks > 1 else ()
            names = [name for name in harness.transports(self.name) if name not in left_out]
        return [
            {"ranks": ranks, "transport": name, "graph": graph}
            for name in names
            for graph in ((False, True) if name in harness.DIRECT else (False,))
        ]

    def route(self, ranks, number):
        """One of those, so that a list of cases can take turns."""
        routes = self.routes(ranks)
        return routes[number % len(routes)]


def on_gpus(*cuda_marks):
    """Narrows `target` to the emulated GPU and the real one."""
    cuda = pytest.param(Target("cuda"), marks=[pytest.mark.gpu, *cuda_marks])
    return pytest.mark.parametrize("target", [Target("emulated"), cuda], ids=["emulated", "cuda"])


def need_transport(name):
    if name not in harness.transports("cuda"):
        pytest.skip(f"transport={name} is not installed")


def cpu_checksum(haloapp, problem):
    """On one thread, since a team only slows down a small grid."""
    return haloapp(backend="cpu", env={"OMP_NUM_THREADS": 1}, **problem).checksum


def read_dataset(name):
    path, dataset = name.rsplit(":", 1)
    with h5py.File(path) as file:
        return file[dataset][...]


def initial_field(haloapp, problem):
    if problem["initial"] == "random":
        return reference.random_field(
            *(problem[key] for key in ("grid", "variables", "seed", "precision"))
        )
    if ":" in problem["initial"]:
        values = read_dataset(problem["initial"])
        return values.astype(reference.DTYPE[problem["precision"]])[np.newaxis]
    unmoved = {key: problem[key] for key in PROBLEM} | {"steps": 0}
    return haloapp.run_many([unmoved], backend="cpu", **QUICK)[0].fields()


def courant_numbers(problem):
    kind = problem.get("speed", "uniform")
    built_in = {"uniform": np.ones(1), "layers": reference.layers(problem["grid"])}
    speed = built_in[kind] if kind in built_in else read_dataset(kind).astype(np.float64)
    return problem.get("courant", 0.4) * speed / speed.max()


def assert_solves(problem, f, result):
    """A solve's iterates are too sensitive to compare for long, but its residual is not."""
    u, summary, shift = result.fields(), result.json, problem.get("shift", 1e-3)
    operator = problem["stencil"], problem["boundary"], shift
    epsilon = np.finfo(u.dtype).eps
    rounding = 4 * epsilon * (1 + (shift + 20) * np.linalg.norm(u) / np.linalg.norm(f))
    assert abs(summary["residual"] - reference.residual(u, f, *operator)) <= rounding, result
    assert summary["converged"] == (summary["residual"] <= summary["config"]["tolerance"]), result
    if summary["step"] <= 9 and summary["residual"] > 1e-2 and u.size > 200:
        expected = reference.conjugate_gradients(f, summary["step"], *operator)
        assert np.abs(u - expected).max() <= 1e3 * epsilon * np.abs(expected).max(), result


def assert_near_reference(haloapp, problem, result):
    start, fields = initial_field(haloapp, problem), result.fields()
    assert fields.dtype == reference.DTYPE[problem["precision"]]
    assert fields.shape == (problem["variables"], *reversed(reference.triple(problem["grid"])))
    assert int(result.checksum, 16) == reference.checksum(fields), result
    if problem.get("equation") == "poisson":
        assert_solves(problem, start, result)
        return
    steps, operator = problem["steps"], (problem["stencil"], problem["boundary"])
    rounding = 4 * steps * np.finfo(fields.dtype).eps * np.abs(start).max()
    if problem.get("equation") == "wave":
        expected = reference.wave(start, steps, *operator, courant_numbers(problem))
        rounding *= steps  # an error in u is also one in its velocity
    else:
        expected = reference.advance(start, steps, *operator, problem["alpha"])
    assert np.abs(fields - expected).max() <= rounding, result


def assert_honoured(case, result):
    for key in CHOICES:
        if case.get(key, "auto") != "auto":
            used = {key: result.json["config"][key]}
            assert harness.arguments(used) == harness.arguments({key: case[key]}), result
    assert result.json["ranks"] == (case.get("ranks") or 1), result
    assert result.json["step"] == case["steps"] or case.get("equation") == "poisson", result
    assert result.json["verification"] == "passed", result


def assert_same(haloapp, cases, **common):
    """Runs all the cases, which may be of several problems, and returns their results."""
    cases = [PROBLEM | QUICK | common | case for case in cases]
    keys = [tuple((key, case[key]) for key in PROBLEM_KEYS if key in case) for case in cases]
    problems = {key: dict(key) for key in keys}
    plain = QUICK | {"backend": "cpu", "schedule": "serial"}
    results = haloapp.run_many(cases + [problem | plain for problem in problems.values()])
    results, baselines = results[: len(cases)], results[len(cases) :]
    baseline_of = dict(zip(problems, baselines, strict=True))

    for key, problem in problems.items():
        assert_near_reference(haloapp, problem, baseline_of[key])
    for key, case, result in zip(keys, cases, results, strict=True):
        assert_honoured(case, result)
        expected = baseline_of[key]
        wrong = np.argwhere(reference.bits(result.fields()) != reference.bits(expected.fields()))
        assert not len(wrong), f"{len(wrong)} cells differ, from [v z y x] = {wrong[0]}\n{result}"
        for figure in ("checksum", "step", "residual"):
            assert result.json[figure] == expected.json[figure], result
    return results
