"""The reference itself, against what is known without it."""

import numpy as np
import pytest

import reference


@pytest.mark.parametrize("stencil", reference.RADIUS)
def test_stencil_is_the_exact_laplacian_up_to_its_order(stencil):
    for power in range(2 * reference.RADIUS[stencil] + 2):
        for axis in range(3):
            table = reference.weights(stencil).items()
            at_one = sum(weight * (1 + offset[axis]) ** power for offset, weight in table)
            assert at_one == pytest.approx(power * (power - 1), abs=1e-9)


def test_ghosts_wrap_mirror_or_negate():
    u = np.arange(1, 4) * np.ones((1, 2, 2, 1))
    for kind, row in {
        "periodic": [2, 3, 1, 2, 3, 1, 2],
        "neumann": [2, 1, 1, 2, 3, 3, 2],
        "dirichlet": [-2, -1, 1, 2, 3, -3, -2],
    }.items():
        assert list(reference.with_ghosts(u, 2, (kind, "periodic", "neumann"))[0, 0, 0]) == row


def test_generator_is_splitmix64():
    assert reference.splitmix64(np.zeros(1, np.uint64))[0] == 0xE220A8397B1DCDAF
