"""What one rank did: its operations as a graph of guarantees, and the memory that each used."""

import enum
import functools
from dataclasses import dataclass, field
from typing import NamedTuple

from halotools.lesson.findings import BadCallError, UnsupportedError
from halotools.lesson.trials import Trial
from halotools.ordering import WORD, Access, Graph, mask_of

FREE_STEPS = 2  # need not overlap, so that a program may warm up as it likes
PAGE = 4096
BLOCK = 64 << 20  # the most bytes that one mask covers, since long masks are slow
ALL_WORDS = -1  # as a mask

# Why one node follows another.
HOST_ORDER, STREAM_ORDER, DEFAULT_STREAM = "host order", "stream order", "default stream"
EVENT, HOST_WAITS = "event", "host waits"
# CUDA may hold the host up here, but does not promise to. That ruins overlap and prevents no race.
MAY_WAIT = "may wait"


class Memory(enum.IntEnum):
    PAGEABLE = 0
    PINNED = 1
    DEVICE = 2


@dataclass(eq=False)
class Allocation:
    memory: Memory
    address: int
    size: int
    site: int
    caller: int
    device: int
    freed: bool = False
    write_combined: bool = False


class Block(NamedTuple):
    """What an access's mask is of."""

    allocation: Allocation | None
    start: int


@dataclass(eq=False)
class Stream:
    blocking: bool = True
    priority: int = 0
    site: int = 0
    caller: int = 0
    device: int | None = None  # none for a built-in one, which every GPU has
    last: int | None = None
    built_in: str = ""  # the name of one that the program did not create


@dataclass(frozen=True)
class Operation:
    """A node of the graph. It runs on its stream, or else on the host."""

    call: str
    site: int
    step: int
    stream: Stream | None = None
    issued: int = -1  # the host's node that queued it
    phase: str = ""  # as on a timeline; none for the nodes that only wait or mark a place
    size: int = 0  # bytes to or from host memory, or moved by a copy; microseconds of sleep
    pageable: bool = False

    @property
    def needs_sms(self) -> bool:
        return self.phase in ("bulk", "boundary", "unpack", "other")

    @property
    def uses_the_cpu(self) -> bool:
        return not self.stream or self.phase == "host_copy"


@dataclass
class Step:
    """The nodes of a step's bulk kernel and of its exchange."""

    field_read: int  # its address
    bulk: int | None = None
    pack: int | None = None
    sends: list[int] = field(default_factory=list)
    sent: list[int] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)


@functools.lru_cache(1024)
def _masks(offset: int, size: int, words: int, block: int) -> dict[int, int]:
    """By each block's start, its part of the mask `words`, which begins at `offset`."""
    masks = {}
    for start in range(offset - offset % block, offset + size, block):
        low, high = max(offset, start), min(offset + size, start + block)
        part = words >> (low - offset) // WORD & mask_of(0, high - low)
        masks[start] = part << (low - start) // WORD
    return masks


class Record:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.most_bytes = (32 << 20) + 8 * trial.field_bytes
        self.graph: Graph[Operation] = Graph()
        self.guaranteed = self.graph.precedes(MAY_WAIT)
        self.call, self.site = "", 0  # the call under way
        self.caller = 0  # the site that called the function with that call in it
        self.decisions = 0  # as in stand_in/checker.h
        self.host: int | None = None
        self.allocations: list[Allocation] = []
        self.registered: dict[int, int] = {}  # cudaHostRegister's addresses and sizes
        self.steps: list[Step] = []
        self.held: dict[int, Operation] = {}  # by handle or address: what made each, until it goes

    def acquire(self, handle: int) -> int:
        self.held[handle] = Operation(self.call, self.site, len(self.steps) - 1)
        return handle

    def release(self, handle: int) -> None:
        self.held.pop(handle, None)

    def on_host(
        self, *edges: tuple[int | None, str], phase: str = "", size: int = 0, pageable: bool = False
    ) -> int:
        step = len(self.steps) - 1
        operation = Operation(self.call, self.site, step, None, -1, phase, size, pageable)
        self.host = self.graph.add(operation, (self.host, HOST_ORDER), *edges)
        return self.host

    def allocation_at(self, address: int) -> Allocation | None:
        return next((a for a in self.allocations if 0 <= address - a.address <= a.size), None)

    def memory_at(self, address: int) -> Memory:
        if any(0 <= address - start < size for start, size in self.registered.items()):
            return Memory.PINNED
        allocation = self.allocation_at(address)
        return allocation.memory if allocation else Memory.PAGEABLE

    def check(self, address: int, size: int) -> None:
        allocation = self.allocation_at(address)
        if size and address < PAGE:
            raise BadCallError("uses a null pointer", "Allocate the buffer first.")
        if allocation and allocation.freed:
            raise BadCallError("uses memory that was freed", "Free it after its last use.")
        room = allocation.address + allocation.size - address if allocation else self.most_bytes
        if not 0 <= size <= room:
            raise BadCallError(
                f"uses {size} bytes, where the buffer has {room} left",
                "CUDA counts bytes. MPI, and adding to a pointer, count elements.",
            )

    def check_for_gpu(self, address: int, size: int) -> None:
        self.check(address, size)
        if any(0 < start + pinned - address < size for start, pinned in self.registered.items()):
            raise BadCallError("uses memory that is only partly pinned", "Pin all of it at once.")

    def use(
        self, address: int, size: int, writes: bool, node: int, words: int = ALL_WORDS
    ) -> list[Access]:
        self.check(address, size)
        if not size:
            return []
        if allocation := self.allocation_at(address):
            if allocation.write_combined and not writes and self.graph.labels[node].uses_the_cpu:
                raise UnsupportedError(
                    "reads write-combined memory from {there}, which a CPU does very slowly",
                    "Use cudaHostAllocWriteCombined only for a buffer that the host never reads.",
                    allocation.site,
                )
            masks = _masks(address - allocation.address, size, words, BLOCK)
        else:  # a variable or an array, whose extent is not known: each page stands for itself
            masks = _masks(address, size, words, PAGE)
        accesses = [Access(node, node, writes, Block(allocation, n), m) for n, m in masks.items()]
        self.graph.accesses += accesses
        return accesses
