"""A graph of what must precede what, and the races that it leaves possible.

Its edges are guarantees, such as the order within a stream. What happened to run first plays no
part, so one run speaks for every timing. haloapp's ordering test and halolesson both build one.
"""

import functools
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

WORD = 4  # bytes to a bit of a mask

Label = TypeVar("Label")
Edge = tuple[int, str]  # an earlier node, and why it is earlier


@dataclass
class Access:
    """Some words of one allocation, in use from one node until another."""

    begin: int
    end: int
    writes: bool
    allocation: Hashable
    mask: int


@functools.cache
def mask_of(offset: int, size: int, repeats: tuple[int, ...] = ()) -> int:
    """`size` bytes, repeated by each (count, stride) in turn."""
    mask = (1 << -(-size // WORD)) - 1
    for count, stride in zip(repeats[::2], repeats[1::2], strict=True):
        assert stride % WORD == 0 or count == 1, "a stride that is not whole words"
        offset += min((count - 1) * stride, 0)
        made = 1
        while made < count:  # by doubling, since a large field's mask has megabytes
            more = min(made, count - made)
            mask |= mask << more * abs(stride) // WORD
            made += more
    assert offset >= 0, "an access before the start of its allocation"
    return mask << offset // WORD


class Graph(Generic[Label]):
    """Nodes are numbers, in the order in which they were added."""

    def __init__(self) -> None:
        self.labels: list[Label] = []
        self.edges: list[list[Edge]] = []
        self.order: list[int] = []
        self.accesses: list[Access] = []

    def add(self, label: Label, *edges: tuple[int | None, str]) -> int:
        self.order.append(len(self.labels))
        self.labels.append(label)
        self.edges.append([(earlier, why) for earlier, why in edges if earlier is not None])
        return self.order[-1]

    @functools.cached_property
    def conflicts(self) -> list[tuple[Access, Access]]:
        """Each access with the last write of its words, and a write with the reads since."""
        position = {node: index for index, node in enumerate(self.order)}
        live: dict[Hashable, list[tuple[Access, int]]] = defaultdict(list)
        found = []
        for access in sorted(self.accesses, key=lambda access: position[access.begin]):
            kept = []
            for earlier, mask in live[access.allocation]:
                shared = mask & access.mask if access.writes or earlier.writes else 0
                if shared and earlier.begin != access.begin:
                    found.append((earlier, access))
                rest = mask ^ shared if access.writes else mask
                if rest:
                    kept.append((earlier, rest))
            live[access.allocation] = [*kept, (access, access.mask)]
        return found

    def precedes(self, dropped: str | None = None) -> "Precedence":
        """A function of two nodes, as if edges of the kind `dropped` were not there."""
        return Precedence(self.edges, self.order, dropped)

    def unordered(self, dropped: str | None = None) -> list[tuple[Access, Access]]:
        """The races: conflicting accesses of which neither has to come first."""
        precedes = self.precedes(dropped)
        return [(one, other) for one, other in self.conflicts if not precedes(one.end, other.begin)]

    def path(self, first: int, last: int) -> list[Edge]:
        """A shortest chain from `first` to `last`: each later node, and why it follows."""
        following: dict[int, Edge] = {}
        queue = deque([last])
        while first not in following:
            node = queue.popleft()
            for earlier, why in self.edges[node]:
                if earlier not in following:
                    following[earlier] = node, why
                    queue.append(earlier)
        chain = [following[first]]
        while chain[-1][0] != last:
            chain.append(following[chain[-1][0]])
        return chain


class Precedence:
    """Says whether one node must precede another. It keeps up with a graph that grows."""

    def __init__(self, edges: list[list[Edge]], order: list[int], dropped: str | None) -> None:
        self._edges, self._order, self._dropped = edges, order, dropped
        self._before: dict[int, int] = {}  # a bit for each earlier node

    def __call__(self, first: int, second: int) -> bool:
        for node in self._order[len(self._before) :]:
            before = 0
            for earlier, why in self._edges[node]:
                if why != self._dropped:
                    before |= self._before[earlier] | 1 << earlier
            self._before[node] = before
        return bool(self._before[second] >> first & 1)

    def ties(
        self, bulk: int, not_after: Iterable[int], not_before: Iterable[int]
    ) -> list[tuple[int, int]]:
        """Where a bulk kernel and the nodes of its exchange cannot overlap, either way round."""
        pairs = [(bulk, node) for node in not_after] + [(node, bulk) for node in not_before]
        return [pair for pair in pairs if self(*pair)]
