"""What MPI guarantees. Each `on_WHAT` answers stand_in/mpi_messages.c or mpi_ranks.c.

MPI holds a buffer from a transfer's start until the program has learnt of its end. Any send may
wait for its receive, so here each does. Messages between two ranks do not overtake each other.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from halotools.lesson.findings import BadCallError, BlockedError, UnsupportedError
from halotools.lesson.polling import Polls
from halotools.lesson.record import Memory, Record
from halotools.lesson.trials import CELL_BYTES
from halotools.ordering import Access

ANY, PROC_NULL, UNDEFINED, NOT_YET = -1, -2, -32766, -1
REQUEST_NULL = 8
MOST_TAG = 32767  # that every MPI takes
BARRIERS = ("MPI_Barrier", "MPI_Allreduce")  # a rank may leave the others before all have come
Terms = tuple[str, int, int, int, int]  # a collective's name, size, datatype, operation and root


@dataclass(eq=False)
class Transfer:
    """One send or one receive."""

    rank: int
    sends: bool
    peer: int
    tag: int
    context: int
    datatype: int
    size: int
    pageable: bool
    data: bytes
    start: int
    step: int  # of the latest pack when it started
    barriers: int  # how many had ended when it started
    accesses: list[Access]
    partner: "Transfer | None" = None

    @property
    def can_end(self) -> bool:
        return self.partner is not None or self.peer == PROC_NULL

    def accepts(self, send: "Transfer") -> bool:
        return (
            (self.rank, self.context) == (send.peer, send.context)
            and self.peer in (send.rank, ANY)
            and self.tag in (send.tag, ANY)
        )

    def describe(self) -> str:
        peer = "any rank" if self.peer == ANY else f"rank {self.peer}"
        tag = "any tag" if self.tag == ANY else f"tag {self.tag}"
        return f"{peer} to {'receive' if self.sends else 'send'} a message with {tag}"


@dataclass(frozen=True)
class Transfers:
    """Those that a call needs all of."""

    transfers: tuple[Transfer, ...]

    def lateness(self) -> int | None:
        return -1 if all(transfer.can_end for transfer in self.transfers) else None

    def describe(self) -> str:
        return min(self.transfers, key=lambda transfer: transfer.can_end).describe()


@dataclass
class Network:
    """What all ranks share."""

    ranks: int
    unmatched: list[Transfer] = field(default_factory=list)
    # By context and count: each rank's call, with what all must agree on, and its data.
    collectives: dict[tuple[int, int], dict[int, tuple[Terms, bytes]]] = field(default_factory=dict)

    def post(self, new: Transfer) -> None:
        for old in self.unmatched:
            send, receive = (new, old) if new.sends else (old, new)
            if old.sends != new.sends and receive.accepts(send):
                if send.size > receive.size:
                    raise BadCallError(
                        f"makes a message of {send.size} bytes meet a receive of {receive.size}",
                        "Give both ends the same count and type.",
                    )
                if send.size and send.datatype != receive.datatype:
                    raise BadCallError(
                        "makes a message meet a receive of another datatype",
                        "Give both ends the same count and type.",
                    )
                self.unmatched.remove(old)
                old.partner, new.partner = new, old
                return
        self.unmatched.append(new)


class Mpi:
    """One rank's end of the network."""

    def __init__(self, record: Record, polls: Polls, network: Network, rank: int) -> None:
        self.record, self.polls, self.network, self.rank = record, polls, network, rank
        # A message shorter than a row is no part of the exchange.
        self.least_halo_bytes = record.trial.edge * CELL_BYTES
        self.active: dict[int, Transfer] = {}
        self.collectives: Counter[int] = Counter()  # how many have ended in each context
        self.barriers = 0
        self.halo_ends: list[tuple[Transfer, int]] = []
        self.finalized = False

    def on_rank(self) -> int:
        return self.rank

    def on_size(self) -> int:
        return self.network.ranks

    def on_ranks_per_host(self) -> int:
        return self.record.trial.ranks_per_host

    def on_finalize(self) -> None:
        self.finalized = True
        end = self.record.on_host()
        for transfer in self.active.values():
            for access in transfer.accesses:
                access.end = end
        # Only now: a neighbour's message can arrive before its step has begun here.
        steps = self.record.steps
        for send, node in self.halo_ends:
            if 0 <= send.step < len(steps):
                steps[send.step].arrivals.append(node)

    def open_to_the_next_step(self) -> Iterator[Transfer]:
        """The receives that another rank's later face could have met, had that rank been ahead."""
        faces = [send for send, _ in self.halo_ends]
        for send in faces:
            receive = send.partner
            if receive and receive.peer == ANY:
                rivals = (s for s in faces if s.rank != send.rank and s.step == send.step + 1)
                if any(receive.accepts(s) and s.barriers <= receive.barriers for s in rivals):
                    yield receive

    def on_use(self, address: int, size: int, writes: int) -> None:
        self.record.use(address, size, bool(writes), self.record.on_host())

    def on_one_host(self) -> None:
        raise UnsupportedError(
            "uses a communicator from MPI_Comm_split_type, which holds only one host's ranks",
            "Send the faces through a communicator of all ranks.",
        )

    def on_collective(
        self, context: int, size: int, datatype: int, operation: int, root: int, *, data: bytes
    ) -> tuple[int, bytes]:
        arrived = self.network.collectives.setdefault((context, self.collectives[context]), {})
        terms = self.record.call, len(data), datatype, operation, root
        arrived[self.rank] = terms, data
        first = self.rank - self.rank % size
        members = range(first, first + size)
        for rank in members:
            if rank not in arrived or arrived[rank][0] != terms:
                raise BlockedError(f"rank {rank} to make the same call, with the same arguments")
        self.collectives[context] += 1
        self.barriers += self.record.call in BARRIERS and size == self.network.ranks
        return 0, b"".join(arrived[rank][1] for rank in members)

    def on_create_request(self, request: int, address: int, size: int) -> None:
        self.record.check(address, size)
        self.record.acquire(request)

    def on_check_requests(self, *, data: bytes) -> None:
        requests = [each for each in memoryview(data).cast("q") if each != REQUEST_NULL]
        if len(set(requests)) < len(requests) or any(r not in self.record.held for r in requests):
            raise BadCallError(
                "is given a request that no call has set, that has ended, or that it has twice",
                "Count the requests again. One that is not used must be MPI_REQUEST_NULL.",
            )

    def on_start(
        self,
        request: int,
        address: int,
        size: int,
        sends: int,
        peer: int,
        tag: int,
        context: int,
        datatype: int,
        *,
        data: bytes,
    ) -> None:
        record, wild = self.record, () if sends else (ANY,)
        if peer not in (*range(self.network.ranks), PROC_NULL, *wild):
            raise BadCallError(f"names rank {peer}, in a job of {self.network.ranks}")
        if not 0 <= tag <= MOST_TAG and tag not in wild:
            raise BadCallError(f"has the tag {tag}, but MPI promises only 0 to {MOST_TAG}")
        start = record.on_host()
        steps = record.steps
        step = next((n for n in reversed(range(len(steps))) if steps[n].pack is not None), -1)
        pageable = record.memory_at(address) == Memory.PAGEABLE
        accesses = record.use(address, size, not sends, start)
        envelope = self.rank, bool(sends), peer, tag, context, datatype
        moment = start, step, self.barriers
        self.active[request] = transfer = Transfer(
            *envelope, size, pageable, data, *moment, accesses
        )
        if peer != PROC_NULL:
            self.network.post(transfer)
        if sends and size >= self.least_halo_bytes and step >= 0:
            record.steps[step].sends.append(start)

    def ended(self, choices: list[Transfers], wait: int) -> Transfers | None:
        if not wait:
            return self.polls.ended(choices)
        for choice in self.polls.in_turn(choices):
            if choice.lateness() is not None:
                return choice
        raise BlockedError(choices[0].describe())

    def under_way(self, data: bytes) -> dict[int, Transfer]:
        requests = enumerate(memoryview(data).cast("q"))
        return {index: self.active[each] for index, each in requests if each in self.active}

    def on_all_ended(self, wait: int, *, data: bytes) -> bool:
        transfers = tuple(self.under_way(data).values())
        return not transfers or self.ended([Transfers(transfers)], wait) is not None

    def on_any_ended(self, wait: int, *, data: bytes) -> int:
        choices = {Transfers((each,)): index for index, each in self.under_way(data).items()}
        if not choices:
            return UNDEFINED
        ended = self.ended(list(choices), wait)
        return choices[ended] if ended else NOT_YET

    def on_one_more(self, *, data: bytes) -> bool:
        return self.record.trial.lucky and any(t.can_end for t in self.under_way(data).values())

    def on_finish(self, request: int, persistent: int) -> tuple[int, bytes]:
        record, transfer = self.record, self.active.pop(request)
        if not persistent:
            record.release(request)
        send = None if transfer.sends else transfer.partner
        if send:
            end = record.on_host(phase="message_wait", size=send.size, pageable=send.pageable)
        else:
            end = record.on_host()
        for access in transfer.accesses:
            access.end = end
        if not send:
            if transfer.step >= 0 and transfer.start in record.steps[transfer.step].sends:
                record.steps[transfer.step].sent.append(end)
            return 0, struct.pack("qq", PROC_NULL, ANY)
        if send.size >= self.least_halo_bytes:
            self.halo_ends.append((send, end))
            self.polls.progressed()
        return send.size, struct.pack("qq", send.rank, send.tag) + send.data
