"""The problem in plain NumPy, from its definition. Arrays are [variable, z, y, x]."""

import functools
import itertools
from math import factorial

import numpy as np

RADIUS = {"star7": 1, "star13": 2, "star19": 3, "star25": 4, "box27": 1}
DTYPE = {"double": np.float64, "single": np.float32}


def triple(value):
    return tuple(value) if isinstance(value, (tuple, list)) else (value,) * 3


@functools.cache
def weights(stencil):
    """L, as a weight for each offset."""
    if stencil == "box27":
        offsets = itertools.product((-1, 0, 1), repeat=3)
        return {offset: (-128, 14, 3, 1)[np.count_nonzero(offset)] / 30 for offset in offsets}
    r, table = RADIUS[stencil], {}
    for k, axis, sign in itertools.product(range(1, r + 1), range(3), (-1, 1)):
        offset = tuple(sign * k * (axis == other) for other in range(3))
        # The central second difference of order 2r.
        table[offset] = (
            -2 * (-1) ** k * factorial(r) ** 2 / (k**2 * factorial(r - k) * factorial(r + k))
        )
    return table | {(0, 0, 0): -sum(table.values())}


def with_ghosts(u, depth, boundary):
    for axis, kind in zip((3, 2, 1), triple(boundary), strict=True):
        size = u.shape[axis]
        low, high = u.take(range(depth), axis), u.take(range(size - depth, size), axis)
        if kind == "periodic":
            parts = high, u, low
        else:
            sign = {"neumann": 1, "dirichlet": -1}[kind]
            parts = sign * np.flip(low, axis), u, sign * np.flip(high, axis)
        u = np.concatenate(parts, axis)
    return u


def laplacian(u, stencil, boundary):
    r, (_, nz, ny, nx) = RADIUS[stencil], u.shape
    padded, total = with_ghosts(u, r, boundary), np.zeros_like(u)
    for offset, weight in weights(stencil).items():
        z, y, x = (r + step for step in offset)
        total += weight * padded[:, z : z + nz, y : y + ny, x : x + nx]
    return total


def advance(u, steps, stencil="star7", boundary="periodic", alpha=0.1):
    """Diffusion. This and the other equations are always in double precision."""
    u = u.astype(np.float64)
    for _ in range(steps):
        u = u + alpha * laplacian(u, stencil, boundary)
    return u


def layers(grid):
    """`speed=layers`: four equal slabs along z."""
    nx, ny, nz = triple(grid)
    slab = 4 * np.arange(nz) // nz
    return np.broadcast_to((1500.0 + 1000 * slab)[:, None, None], (nz, ny, nx))


def wave(u, steps, stencil, boundary, c):
    """`c` is each cell's Courant number."""
    u = previous = u.astype(np.float64)
    for _ in range(steps):
        u, previous = 2 * u - previous + c**2 * laplacian(u, stencil, boundary), u
    return u


def courant_limit(stencil):
    """From L's eigenvalues at the corners of the spectrum, where the largest one lies."""
    corners = itertools.product((1, -1), repeat=3)
    table = weights(stencil).items()
    lowest = min(sum(w * np.prod(np.power(c, np.abs(at))) for at, w in table) for c in corners)
    return 2 / np.sqrt(-lowest)


def conjugate_gradients(f, steps, stencil, boundary, shift):
    """The textbook iteration, from u = 0."""
    r = p = f.astype(np.float64)
    u = np.zeros_like(r)
    for _ in range(steps):
        product, rr = shift * p - laplacian(p, stencil, boundary), np.vdot(r, r)
        alpha = rr / np.vdot(p, product)
        u, r = u + alpha * p, r - alpha * product
        p = r + np.vdot(r, r) / rr * p
    return u


def residual(u, f, stencil, boundary, shift):
    u, f = u.astype(np.float64), f.astype(np.float64)
    return np.linalg.norm(f - shift * u + laplacian(u, stencil, boundary)) / np.linalg.norm(f)


def splitmix64(state):
    state = state + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return state ^ state >> np.uint64(31)


def random_field(grid, variables=1, seed=1, precision="double"):
    """`initial=random`. Stored results depend on this definition, and on the checksum's."""
    shape = (variables, *reversed(triple(grid)))
    state = splitmix64(np.array([seed], np.uint64)) + np.arange(np.prod(shape), dtype=np.uint64)
    values = (splitmix64(state) >> np.uint64(11)) / 2.0**52 - 1
    return values.reshape(shape).astype(DTYPE[precision])


def bits(u):
    return u.view(f"u{u.itemsize}")


def checksum(u):
    positions = np.arange(u.size, dtype=np.uint64)
    return int(splitmix64(splitmix64(positions) ^ bits(u).ravel().astype(np.uint64)).sum())
