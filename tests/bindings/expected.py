"""What a rank's array should hold after an exchange, from NumPy alone."""

import numpy as np

UNWRITTEN = 0.5


def field(grid, dtype=np.float64):
    """Each cell holds its position, counted from 1."""
    return np.arange(1, 1 + np.prod(grid), dtype=dtype).reshape(grid)


def padded(whole, owned, depth, boundary, corners):
    """The slices `owned` of `whole`, with ghosts. Those that nothing fills hold UNWRITTEN."""
    depths, walls = (np.broadcast_to(value, whole.ndim).tolist() for value in (depth, boundary))
    for axis, (d, wall) in enumerate(zip(depths, walls, strict=True)):
        width = [(d, d) if other == axis else (0, 0) for other in range(whole.ndim)]
        whole = np.pad(whole, width, "wrap" if wall == "periodic" else "symmetric")
        along = np.moveaxis(whole, axis, 0)
        for ghosts in (along[:d], along[len(along) - d :]):
            ghosts[...] *= {"dirichlet": -1, "open": np.nan}.get(wall, 1)
    part = whole[tuple(slice(c.start, c.stop + 2 * d) for c, d in zip(owned, depths, strict=True))]
    indices = zip(np.indices(part.shape), part.shape, depths, strict=True)
    axes_outside = sum((index < d) | (index >= n - d) for index, n, d in indices)
    unwritten = np.isnan(part) | (axes_outside > (part.ndim if corners else 1))
    return np.where(unwritten, part.dtype.type(UNWRITTEN), part)
