"""Follows docs/extending.md on a copy of the sources."""

import re
import shlex

import numpy as np
import pytest

import harness
import reference
from building import copy_sources, make

PAGE = (harness.ROOT / "docs/extending.md").read_text()
UPDATE, ROW, LIMIT = re.findall(r"```c\n(.*?)```", PAGE, re.DOTALL)
COMMANDS = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines()

pytestmark = pytest.mark.slow  # each test builds haloapp


def insert_before(path, anchor, text):
    old = path.read_text()
    assert old.count(anchor) == 1
    path.write_text(old.replace(anchor, text + anchor))


def build(tree, backend, row=ROW, more=""):
    (tree / "src/physics/advection.h").write_text(UPDATE + more)
    insert_before(tree / "src/physics/equation.h", "    ROW(EQUATION_WAVE,", row)
    settings = ["CUDA=yes" if backend == "cuda" else "CUDA=no", "CFLAGS=-O0 -g0 -DHALOAPP_PORTABLE"]
    make(tree, f"-j{harness.CORES}", "build/haloapp", *settings, timeout=900)
    return tree / "build/haloapp"


def advect(u, steps, stencil, boundary):
    for _ in range(steps):
        padded = reference.with_ghosts(u, 1, boundary)
        west, south, below = (
            padded[:, 1:-1, 1:-1, :-2],
            padded[:, 1:-1, :-2, 1:-1],
            padded[:, :-2, 1:-1, 1:-1],
        )
        wind = 0.2 * (u - west) + 0.1 * (u - south) + 0.05 * (u - below)
        u = reference.advance(u, 1, stencil, boundary, alpha=0.05) - wind
    return u


def test_the_page(haloapp, backend, tmp_path):
    binary = build(copy_sources(tmp_path / "tree"), backend)
    assert COMMANDS[0] == "make"
    for command, advice in zip(COMMANDS[1:], ("", "not symmetric", "unstable"), strict=True):
        words = shlex.split(command, comments=True)
        status = int(command[-1]) if "# status" in command else 0
        ranks = int(words[2]) if words[0] == "mpirun" else 1
        keys = [word for word in words if "=" in word]
        result = haloapp(*keys, ranks=ranks, binary=binary, status=status, backend=backend)
        assert advice in result.stderr

    grid, walls = (19, 14, 12), ("dirichlet", "neumann", "dirichlet")
    common = {"equation": "advection", "grid": grid, "initial": "random", "alpha": 0.05, "steps": 9}
    common |= {"binary": binary, "backend": backend, "analyze": False}
    for stencil, boundary, fuse in [
        ("star7", walls, 1),
        ("box27", walls, 1),
        ("star7", "periodic", 3),
        ("star13", "periodic", 2),
    ]:
        result = haloapp(ranks=2, stencil=stencil, boundary=boundary, fuse=fuse, **common)
        expected = advect(reference.random_field(grid), 9, stencil, boundary)
        np.testing.assert_allclose(result.fields(), expected, rtol=0, atol=1e-14)


def test_the_limit(haloapp, tmp_path):
    row = ROW.replace('"alpha"', '"alpha", .limit = advection_limit')
    binary = build(copy_sources(tmp_path / "tree"), "cpu", row, LIMIT)
    common = {"equation": "advection", "grid": 12, "initial": "random", "binary": binary}
    assert "use at most 0.1083" in haloapp(alpha=0.15, status=2, **common).stderr
    assert haloapp(alpha=0.1083, steps=5000, **common).json["verification"] == "passed"
