"""A star7 step in double precision, as a user of another tool would write it.

    python3 bench/peers.py torch jax     on the GPU, 512^3, periodic
    python3 bench/peers.py devito        on the CPU, 384^3, with a fixed halo and autotuned blocks
    python3 bench/peers.py cupy-cg       on the GPU, 512^3: CuPy's cg for equation=poisson

Each result is checked against NumPy on a small grid first. Install the tools yourself.
"""

import argparse
import importlib
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.1
SHIFT = 1e-3
STEPS = 48
Field = NDArray[np.float64]
# Takes the field and a number of steps; returns the new field and the seconds that the steps took.
Peer = Callable[[Field, int], tuple[Field, float]]


def periodic_step(roll: Callable[..., Any]) -> Callable[[Any], Any]:
    def step(u: Any) -> Any:
        around = sum(roll(u, shift, axis) for axis in range(3) for shift in (1, -1))
        return u + ALPHA * (around - 6 * u)

    return step


def timed(
    step: Callable[[Any], Any], u: Any, steps: int, wait: Callable[[Any], Any]
) -> tuple[Any, float]:
    wait(step(step(u)))  # compiles
    start = time.perf_counter()
    for _ in range(steps):
        u = step(u)
    wait(u)
    return u, time.perf_counter() - start


def with_torch(field: Field, steps: int) -> tuple[Field, float]:
    torch = importlib.import_module("torch")
    step = torch.compile(periodic_step(torch.roll), dynamic=False)
    u, seconds = timed(
        step, torch.from_numpy(field).cuda(), steps, lambda _: torch.cuda.synchronize()
    )
    return u.cpu().numpy(), seconds


def with_jax(field: Field, steps: int) -> tuple[Field, float]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    step = jax.jit(periodic_step(jax.numpy.roll))
    u, seconds = timed(step, jax.device_put(field), steps, jax.block_until_ready)
    return np.asarray(u), seconds


def solve_with_cupy(f: Field, iterations: int) -> tuple[Field, float]:
    """The operator is one kernel with no matrix, so it moves the least memory."""
    cupy = importlib.import_module("cupy")
    linalg = importlib.import_module("cupyx.scipy.sparse.linalg")
    kernel = cupy.ElementwiseKernel(
        "raw float64 u, int32 n, float64 shift",
        "float64 product",
        """
        double around = 0;
        for (int k = i, axis = 0, step = 1; axis < 3; axis++, step *= n) {
            const int at = k / step % n;
            around += u[k + (at ? -1 : n - 1) * step] + u[k + (at < n - 1 ? 1 : -at) * step];
        }
        product = (shift + 6) * u[i] - around;
        """,
    )
    operator = linalg.LinearOperator(
        (f.size, f.size), lambda u: kernel(u, len(f), SHIFT, size=f.size), dtype=np.float64
    )
    rhs = cupy.asarray(f.ravel())
    # It stops at 1e-5, which a large grid is far from after so few iterations.
    u, seconds = timed(
        lambda _: linalg.cg(operator, rhs, maxiter=iterations)[0],
        rhs,
        1,
        lambda _: cupy.cuda.Device().synchronize(),
    )
    return u.get().reshape(f.shape), seconds


def first_iteration(f: Field) -> Field:
    product = SHIFT * f - (periodic_step(np.roll)(f) - f) / ALPHA
    return np.asarray(f * np.vdot(f, f) / np.vdot(f, product))


def with_devito(field: Field, steps: int) -> tuple[Field, float]:
    os.environ.setdefault("DEVITO_LANGUAGE", "openmp")
    os.environ.setdefault("DEVITO_LOGGING", "WARNING")
    devito = importlib.import_module("devito")
    grid = devito.Grid(field.shape, extent=tuple(n - 1 for n in field.shape), dtype=np.float64)
    u = devito.TimeFunction(name="u", grid=grid, space_order=2)
    update = devito.Eq(u.forward, u + ALPHA * u.laplace)
    operator = devito.Operator([update], subs=grid.spacing_map)
    u.data[0] = field
    operator.apply(time_M=1)  # compiles, and touches the memory
    # The autotuner times block shapes on u itself. The timed run gets the best as plain arguments.
    tuned = operator.arguments(time_M=steps - 1, autotune=("aggressive", "destructive"))
    blocks = {name: size for name, size in tuned.items() if "_blk" in name}
    u.data[0] = field
    start = time.perf_counter()
    operator.apply(time_M=steps - 1, **blocks)
    seconds = time.perf_counter() - start
    return np.array(u.data[steps % 2]), seconds


PEERS: dict[str, tuple[Peer, int]] = {
    "torch": (with_torch, 512),
    "jax": (with_jax, 512),
    "cupy-cg": (solve_with_cupy, 512),
    "devito": (with_devito, 384),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("peers", nargs="+", choices=list(PEERS))
    random = np.random.default_rng(1)
    for name in parser.parse_args().peers:
        peer, edge = PEERS[name]
        small, inside = random.random((12, 12, 12)), np.s_[1:-1, 1:-1, 1:-1]
        step = first_iteration if name.endswith("-cg") else periodic_step(np.roll)
        np.testing.assert_allclose(peer(small, 1)[0][inside], step(small)[inside])
        seconds = peer(random.random((edge,) * 3), STEPS)[1]
        version = importlib.import_module(name.removesuffix("-cg")).__version__
        print(
            f"{name} {version}, {edge}^3: {STEPS * edge**3 / seconds / 1e9:.4g} GCell/s", flush=True
        )


if __name__ == "__main__":
    main()
