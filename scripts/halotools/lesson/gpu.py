"""What CUDA guarantees about streams, events and copies. Each `on_WHAT` answers stand_in/cuda.c.

The rules are those of the runtime's manual, under "API synchronization behavior" and "Stream
synchronization behavior".
"""

import itertools
from dataclasses import dataclass

from halotools.lesson.findings import BadCallError, UnsupportedError
from halotools.lesson.polling import Polls
from halotools.lesson.record import (
    DEFAULT_STREAM,
    EVENT,
    HOST_ORDER,
    HOST_WAITS,
    MAY_WAIT,
    STREAM_ORDER,
    Allocation,
    Memory,
    Operation,
    Record,
    Stream,
)

# By cudaMemcpyKind: whether the source and the destination are on the device.
DIRECTIONS = {0: (False, False), 1: (False, True), 2: (True, False), 3: (True, True)}
COPY_PHASES = {(False, True): "copy_in", (True, False): "copy_out"}
SWAPPED = "Write cudaEventRecord(event, stream), but cudaStreamWaitEvent(stream, event, 0)."
ALLOCATORS = {
    Memory.PAGEABLE: "malloc",
    Memory.PINNED: "cudaMallocHost",
    Memory.DEVICE: "cudaMalloc",
}


@dataclass
class Event:
    timed: bool
    site: int
    device: int
    node: int | None = None  # the latest record; a wait before the first one waits for nothing


@dataclass(frozen=True)
class Work:
    """The nodes that a query asks about."""

    record: Record
    nodes: tuple[int, ...]

    def lateness(self) -> int:
        """How many steps' bulk kernels must end first."""
        precedes = self.record.guaranteed
        for count, step in reversed(list(enumerate(self.record.steps, 1))):
            bulk = step.bulk
            if bulk is not None and any(bulk == n or precedes(bulk, n) for n in self.nodes):
                return count
        return 0

    def describe(self) -> str:
        return "the GPU"


class Gpu:
    def __init__(self, record: Record, polls: Polls) -> None:
        self.record, self.polls = record, polls
        self.default = Stream(built_in="the default stream")
        per_thread = Stream(built_in="cudaStreamPerThread")
        self.streams = {0: self.default, 1: self.default, 2: per_thread}
        self.every_stream = [self.default, per_thread]  # destroyed ones finish their work
        self.events: dict[int, Event] = {}
        self.handles = itertools.count(0x1000)
        self.device = 0  # the current one
        self.used: int | None = None  # the one that has the rank's work

    def on_gpus(self) -> int:
        return self.record.trial.gpus

    def on_device(self) -> int:
        return self.device

    def on_check_device(self, device: int) -> None:
        if not 0 <= device < self.on_gpus():
            raise BadCallError(
                f"names GPU {device}, on a host that has {self.on_gpus()}",
                "A host can have more ranks than GPUs. cudaGetDeviceCount says how many it has.",
            )

    def on_set_device(self, device: int) -> None:
        self.on_check_device(device)
        self.device = device

    def require_here(self, what: str, thing: Stream | Event | Allocation) -> None:
        if thing.device not in (None, self.device):
            raise BadCallError(
                f"runs on GPU {self.device}, but {what} from {{there}} is on GPU {thing.device}",
                "Call cudaSetDevice once, before you create streams, events or device buffers.",
                thing.site,
            )

    def require_one_gpu(self) -> None:
        if self.used not in (None, self.device):
            raise UnsupportedError(
                f"is on GPU {self.device}, but the rank's earlier work is on GPU {self.used}",
                "halolesson follows one GPU for each rank. Call cudaSetDevice once, at the start.",
            )

    def stream(self, handle: int) -> Stream:
        if handle in self.events:
            raise BadCallError("is given an event in place of a stream", SWAPPED)
        if handle not in self.streams:
            raise BadCallError("is given a stream that does not exist", "Create it first.")
        return self.streams[handle]

    def event(self, handle: int) -> Event:
        if handle and handle in self.streams:
            raise BadCallError("is given a stream in place of an event", SWAPPED)
        if handle not in self.events:
            raise BadCallError("is given an event that does not exist", "Create it first.")
        return self.events[handle]

    def joined_to(self, stream: Stream) -> list[Stream]:
        """The default stream and the blocking streams wait for each other's earlier work."""
        if stream is self.default:
            return [other for other in self.every_stream[1:] if other.blocking]
        return [self.default] if stream.blocking else []

    def queue(
        self,
        stream: Stream,
        *edges: tuple[int | None, str],
        phase: str = "",
        size: int = 0,
        pageable: bool = False,
    ) -> int:
        record = self.record
        self.require_here("the stream", stream)
        self.require_one_gpu()
        self.used = self.device
        issued = record.on_host(phase="launch")
        step = len(record.steps) - 1
        stream.last = record.graph.add(
            Operation(record.call, record.site, step, stream, issued, phase, size, pageable),
            (stream.last, STREAM_ORDER),
            *edges,
            *((other.last, DEFAULT_STREAM) for other in self.joined_to(stream)),
            (issued, HOST_ORDER),
        )
        return stream.last

    def work_of(self, handle: int) -> list[int | None]:
        self.require_one_gpu()
        stream = self.stream(handle)
        others = self.joined_to(stream) if stream is self.default else []
        return [each.last for each in (stream, *others)]

    def wait(self, nodes: list[int | None], why: str = HOST_WAITS) -> None:
        self.record.on_host(*((node, why) for node in nodes))

    def pending(self, nodes: list[int | None]) -> tuple[int, ...]:
        """Those that the host does not know to have ended."""
        host, precedes = self.record.host, self.record.guaranteed
        return tuple(n for n in nodes if n is not None and not (host and precedes(n, host)))

    def query(self, nodes: list[int | None]) -> bool:
        if pending := self.pending(nodes):
            if not self.polls.ended([Work(self.record, pending)]):
                return False
            self.wait(nodes)
        return True

    def on_synchronize_device(self) -> None:
        self.require_one_gpu()
        self.wait([stream.last for stream in self.every_stream])

    def on_reset_device(self) -> None:
        self.on_synchronize_device()
        self.streams = {n: each for n, each in self.streams.items() if each.device != self.device}
        self.events = {n: each for n, each in self.events.items() if each.device != self.device}
        for each in self.record.allocations:
            each.freed |= each.memory != Memory.PAGEABLE and each.device == self.device

    def on_synchronize_stream(self, handle: int) -> None:
        self.wait(self.work_of(handle))

    def on_query_stream(self, handle: int) -> bool:
        return self.query(self.work_of(handle))

    def on_create_stream(self, non_blocking: int, priority: int) -> int:
        handle = self.record.acquire(next(self.handles))
        origin = self.record.site, self.record.caller, self.device
        self.streams[handle] = Stream(not non_blocking, priority, *origin)
        self.every_stream.append(self.streams[handle])
        return handle

    def on_priority(self, handle: int) -> int:
        return self.stream(handle).priority

    def on_destroy_stream(self, handle: int) -> None:
        if self.stream(handle).built_in:
            raise BadCallError("is given the default stream", "Was this stream ever created?")
        del self.streams[handle]
        self.record.release(handle)

    def on_create_event(self, timed: int) -> int:
        handle = self.record.acquire(next(self.handles))
        self.events[handle] = Event(bool(timed), self.record.site, self.device)
        return handle

    def on_destroy_event(self, handle: int) -> None:
        self.event(handle)
        del self.events[handle]
        self.record.release(handle)

    def on_record_event(self, handle: int, stream: int) -> None:
        self.require_here("the event", self.event(handle))
        self.event(handle).node = self.queue(self.stream(stream))

    def on_wait_event(self, stream: int, handle: int) -> None:
        self.queue(self.stream(stream), (self.event(handle).node, EVENT))

    def on_synchronize_event(self, handle: int) -> None:
        self.wait([self.event(handle).node])

    def on_query_event(self, handle: int) -> bool:
        return self.query([self.event(handle).node])

    def on_time_events(self, start: int, end: int) -> bool:
        events = [self.event(start), self.event(end)]
        if not all(event.timed and event.node for event in events):
            raise BadCallError("needs two recorded events, made without cudaEventDisableTiming")
        return self.query([event.node for event in events])

    def may_wait_for_device(self) -> None:
        self.wait([stream.last for stream in self.every_stream], MAY_WAIT)

    def on_allocate(self, memory: int, address: int, size: int) -> None:
        most = self.record.most_bytes
        if not 0 <= size <= most - sum(each.size for each in self.record.allocations):
            raise UnsupportedError(
                f"brings all that the rank has allocated above halolesson's {most >> 20} MiB",
                "Take every size from `box`, and allocate outside the loop.",
            )
        self.record.acquire(address)
        origin = self.record.site, self.record.caller, self.device
        self.record.allocations.append(Allocation(Memory(memory), address, size, *origin))
        if memory != Memory.PAGEABLE:
            self.may_wait_for_device()

    def on_combine_writes(self, address: int) -> None:
        if allocation := self.record.allocation_at(address):
            allocation.write_combined = True

    def on_memory_at(self, address: int) -> int:
        return self.record.memory_at(address)

    def on_size_of(self, address: int) -> int:
        allocation = self.record.allocation_at(address)
        return allocation.size if allocation else 0

    def on_free(self, memory: int, address: int) -> None:
        allocation = self.record.allocation_at(address)
        if not address:
            return
        if not allocation or (allocation.memory, allocation.address) != (memory, address):
            raise BadCallError(
                f"is given a pointer that {ALLOCATORS[Memory(memory)]} did not return"
            )
        self.record.check(address, 0)
        if memory == Memory.PAGEABLE:
            self.record.use(address, allocation.size, True, self.record.on_host())
        else:
            self.may_wait_for_device()
        allocation.freed = True
        self.record.release(address)

    def on_pin(self, address: int, size: int) -> None:
        self.record.check(address, size)
        if self.record.memory_at(address) != Memory.PAGEABLE or any(
            address <= start < address + size for start in self.record.registered
        ):
            raise BadCallError("is given memory that is already pinned, or on the GPU")
        self.record.registered[address] = size
        self.may_wait_for_device()

    def on_unpin(self, address: int) -> None:
        if self.record.registered.pop(address, None) is None:
            raise BadCallError("is given a pointer that cudaHostRegister did not pin")
        self.may_wait_for_device()

    def on_copy(
        self, to: int, source: int, size: int, kind: int, handle: int, is_async: int
    ) -> None:
        record, stream = self.record, self.stream(handle)
        record.check_for_gpu(source, size)
        record.check_for_gpu(to, size)
        if abs(to - source) < size:
            raise BadCallError("copies between places that overlap")
        memories = record.memory_at(source), record.memory_at(to)
        direction = memories[0] == Memory.DEVICE, memories[1] == Memory.DEVICE
        if DIRECTIONS.get(kind, direction) != direction:
            names = ["device" if on_device else "host" for on_device in direction]
            raise BadCallError(
                f"copies from {names[0]} to {names[1]} memory, but its kind says otherwise",
                "The destination is the first argument, and the source the second. An offset "
                "must keep each inside its buffer.",
            )
        pageable = Memory.PAGEABLE in memories
        # From pageable memory, cudaMemcpy returns once it has read the source. The device may not
        # have the data yet.
        staged = not is_async and pageable and direction[1]
        if staged:
            self.on_synchronize_stream(handle)
        reader = record.host
        phase = COPY_PHASES.get(direction, "other" if direction[0] else "host_copy")
        node = self.queue(stream, phase=phase, size=size, pageable=pageable)
        reader = reader if staged and reader else node
        record.use(source, size, False, reader)
        record.use(to, size, True, node)
        if not any(direction) or not (is_async or staged or all(direction)):
            self.wait([node])
        elif pageable:
            self.wait([node], MAY_WAIT)

    def on_set(self, to: int, size: int, handle: int, is_async: int) -> None:
        memory = self.record.memory_at(to)
        if memory == Memory.PAGEABLE:
            raise BadCallError("is given memory that the GPU cannot reach", "Use memset.")
        node = self.queue(self.stream(handle), phase="other", size=size)
        self.record.use(to, size, True, node)
        if memory == Memory.PINNED and not is_async:
            self.wait([node])
