"""The library's arrays by global index, from NumPy alone. Axes are in the arrays' own order."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Line:
    """One array along one axis, on one rank. Each member has an entry for every local point."""

    source: np.ndarray  # the global point that it is, or copies
    sign: np.ndarray  # 0 where nothing fills it
    ghost: np.ndarray
    points: int  # of the whole grid


def line(cells, owned, depth, stagger, width, walls):
    periodic = walls[0] == "periodic"
    points = cells + (0 if periodic else stagger)
    end = points if owned.stop == cells else owned.stop
    indices = np.arange(owned.start - depth, owned.stop + stagger + depth)
    source, sign = indices.copy(), np.ones_like(indices)
    sign[(indices < owned.start - width[0]) | (indices >= owned.stop + stagger + width[1])] = 0
    if periodic:
        source %= cells
    while (source < 0).any() or (source >= points).any():
        for wall, beyond, place in ((walls[0], source < 0, 0), (walls[1], source >= points, cells)):
            # A cell's centre lies half a step above its index, and a face on it.
            centre = 0 if stagger else 0.5
            source[beyond] = 2 * place - (source[beyond] + centre) - centre
            sign[beyond] *= {"dirichlet": -1, "neumann": 1, "open": 0}[wall]
    return Line(source, sign, (indices < owned.start) | (indices >= end), points)


class Model:
    def __init__(self, lines, corners):
        self.whole_shape = tuple(each.points for each in lines)
        self.source = np.ix_(*(each.source for each in lines))
        outside = sum(np.ix_(*(each.ghost.astype(int) for each in lines)))
        self.sign = np.prod(np.broadcast_arrays(*np.ix_(*(each.sign for each in lines))), axis=0)
        self.owned = outside == 0
        self.filled = (outside > 0) & (self.sign != 0) & ((outside == 1) | corners)

    def exchanged(self, local, whole):
        """`local`, with the ghosts that `whole` gives it."""
        result, copies = local.copy(), whole[self.source]
        if (negated := self.filled & (self.sign < 0)).any():
            copies[negated] = -copies[negated]
        result[self.filled] = copies[self.filled]
        return result

    def deposit(self, local):
        """What this rank's ghosts add to the whole array."""
        whole = np.zeros(self.whole_shape + local.shape[self.sign.ndim :], local.dtype)
        where = tuple(np.broadcast_to(axis, self.sign.shape)[self.filled] for axis in self.source)
        terms = local[self.filled]
        negated = self.sign[self.filled] < 0
        terms[negated] = -terms[negated]
        np.add.at(whole, where, terms)
        return whole
