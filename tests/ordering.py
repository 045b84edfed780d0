"""Turns the records of a run (HALOAPP_FAULT=record) into a graph of what must precede what.

Its edges are the only guarantees that there are: order within a lane or a host, a host queuing
work, events, messages, ipc's flags and barriers.
"""

import graphlib
import json
from collections import defaultdict
from dataclasses import dataclass, field

from halotools import ordering
from halotools.ordering import WORD, Access, mask_of

BULK_LANE, CALLER_LANE, LANES = 0, 4, 5
PARTS = ("reads", "writes", "sets", "awaits", "sends", "receives")


def read_record(folder, rank=0):
    return list(map(json.loads, (folder / f"record.{rank}.jsonl").read_text().splitlines()))


@dataclass
class Exchange:
    """The nodes of one rank that were queued after one exchange's end, up to the next."""

    bulk: list = field(default_factory=list)
    sends: list = field(default_factory=list)
    arrivals: list = field(default_factory=list)
    end: int = -1  # the unpack or, where every message landed, their arrival


class Graph(ordering.Graph):
    def __init__(self, folder, ranks):
        super().__init__()
        self.handovers = set()  # the kinds of wait that involve the stream of a library's caller
        self.mpi_buffers = set()  # the kinds of memory that MPI was given
        self.landings = []  # the packs that store into a neighbour's ghosts
        self.ways_made = set()  # the arrivals that such a pack waits for
        # The n-th giver and the n-th taker on a channel meet.
        self.givers, self.takers = defaultdict(list), defaultdict(list)
        records = [read_record(folder, rank) for rank in range(ranks)]
        self.shared = {}
        self.ranks = [Rank(self, rank) for rank in range(ranks)]
        for rank, lines in zip(self.ranks, records, strict=True):
            rank.find_shared(lines)
        for rank, lines in zip(self.ranks, records, strict=True):
            rank.read(lines)
        self.match_channels()
        # Some nodes now have an edge from a newer one. A cycle is a deadlock.
        earlier = {node: [first for first, _ in edges] for node, edges in enumerate(self.edges)}
        self.order = list(graphlib.TopologicalSorter(earlier).static_order())

    def match_channels(self):
        for channel in {*self.givers, *self.takers}:
            givers, takers = self.givers[channel], self.takers[channel]
            assert len(givers) == len(takers), f"unmatched on {channel}"
            for (giver, sent), (taker, expected) in zip(givers, takers, strict=True):
                assert sent == expected, f"{self.labels[giver]} meets {self.labels[taker]}"
                why = "free ghosts" if taker in self.ways_made else channel[0]
                self.edges[taker].append((giver, why))

    def races(self, dropped=None):
        return [
            f"{self.labels[first.end]} / {self.labels[second.begin]}"
            for first, second in self.unordered(dropped)
        ]

    def lost_overlaps(self, steps=slice(None)):
        precedes = self.precedes()
        return [
            f"{self.labels[first]} < {self.labels[second]}"
            for rank in self.ranks
            for step in rank.steps()[steps]
            for bulk in step.bulk
            for first, second in precedes.ties(bulk, (*step.sends, step.end), step.arrivals)
        ]

    def kinds_of_wait(self):
        return {why for edges in self.edges for _, why in edges} - {"order", "barrier"}


class Rank:
    """Reads one rank's record. Each `on_WHAT` takes a line, with the parts that follow it."""

    def __init__(self, graph, rank):
        self.graph, self.rank = graph, rank
        self.host = None
        self.lanes, self.events, self.event_lanes, self.started = {}, {}, {}, {}
        self.callers_sweeps = []
        self.mappings = []  # (address, allocation), the latest last
        self.exchanges = [Exchange()]
        self.line_number = 0
        self.replays = False
        self.reducing = False  # between a reduction's first kernel and its last

    def steps(self):
        return [exchange for exchange in self.exchanges[:-1] if exchange.bulk]

    def find_shared(self, lines):
        latest = {}
        for number, line in enumerate(lines, 1):
            if line["what"] == "allocate_device":
                latest[line["address"]] = (self.rank, number, line["what"], line["bytes"])
            elif line["what"] == "share":
                self.graph.shared[line["handle"]] = latest[line["address"]]

    def read(self, lines):
        entries = []
        for number, line in enumerate(lines, 1):
            if line["what"] in PARTS:
                entries[-1][2].append(line)
            else:
                entries.append((number, line, []))
        for self.line_number, line, parts in entries:
            getattr(self, "on_" + line["what"])(line, parts)
            if line.get("ends_exchange"):
                self.exchanges[-1].end = self.lanes[line["lane"]]
                self.exchanges.append(Exchange())

    def name(self, line):
        lane = f" on lane {line['lane']}" if "lane" in line else ""
        return f"{line['what']}{lane} (record.{self.rank}.jsonl:{self.line_number})"

    def on_host(self, line, *edges):
        self.host = self.graph.add(self.name(line), (self.host, "order"), *edges)
        return self.host

    def on_lane(self, line, *edges):
        previous = self.lanes.get(line["lane"])
        node = self.graph.add(self.name(line), (self.host, "order"), (previous, "order"), *edges)
        self.lanes[line["lane"]] = node
        return node

    def locate(self, address):
        for start, allocation in reversed(self.mappings):
            if start <= address < start + allocation[-1]:
                return allocation, address - start
        return None, 0  # the host's own memory

    def use(self, parts, begin, end, writes):
        masks = defaultdict(int)
        for part in parts:
            allocation, offset = self.locate(part["address"])
            if allocation:
                masks[allocation] |= mask_of(offset, part["bytes"], tuple(part.get("repeats", ())))
        for allocation, mask in masks.items():
            assert WORD * mask.bit_length() <= allocation[-1], (
                f"{self.graph.labels[begin]} overruns"
            )
            self.graph.accesses.append(Access(begin, end, writes, allocation, mask))

    def on_allocate_device(self, line, _):
        allocation = (self.rank, self.line_number, line["what"], line["bytes"])
        self.mappings.append((line["address"], allocation))

    on_allocate_pinned = on_allocate_device

    def on_share(self, line, parts):
        pass

    def on_open(self, line, _):
        self.mappings.append((line["address"], self.graph.shared[line["handle"]]))

    def on_move(self, line, parts):
        node = self.on_lane(line)
        self.use(only(parts, "reads"), node, node, False)
        self.use(only(parts, "writes"), node, node, True)
        return node

    on_copy = on_vectors = on_move

    def on_combine(self, line, parts):
        node = self.on_move(line, parts)
        pinned = any(
            self.locate(part["address"])[0][2] == "allocate_pinned"
            for part in only(parts, "writes")
        )
        self.reducing = not (line["decides"] or pinned)
        return node

    def on_sweep(self, line, parts):
        node = self.on_move(line, parts)
        if line["lane"] == BULK_LANE:
            self.exchanges[-1].bulk.append(node)
        elif line["lane"] == CALLER_LANE:
            self.callers_sweeps.append(node)

    def on_land(self, line, parts):
        self.graph.ways_made.update(self.exchanges[-1].arrivals[-1:])
        self.graph.landings.append(self.on_move(line, parts))
        self.exchanges[-1].sends.append(self.graph.landings[-1])

    def on_host_reads(self, line, _):
        node = self.on_host(line)
        self.use([line], node, node, line["what"] == "host_writes")

    on_host_writes = on_host_reads

    def on_launch(self, line, parts):
        self.replays = True
        # A graph's branches follow nothing but its own start, on the bulk lane.
        self.lanes = {lane: node for lane, node in self.lanes.items() if lane < LANES}

    def on_record(self, line, _):
        self.events[line["event"]] = self.on_lane(line)
        self.event_lanes[line["event"]] = line["lane"]

    def on_wait(self, line, _):
        why = f"lane {line['lane']} waits at {line['site']:#x}"
        self.on_lane(line, (self.events.get(line["event"]), why))
        if CALLER_LANE in (line["lane"], self.event_lanes.get(line["event"])):
            self.graph.handovers.add(why)

    def on_reached(self, line, _):
        self.on_host(line, (self.events.get(line["address"]), "host waits"))

    def on_event_free(self, line, _):
        self.events.pop(line["address"], None)

    def on_barrier(self, line, _):
        enter, leave = self.on_host(line), self.on_host(line)
        for other in range(len(self.graph.ranks)):
            self.graph.givers["barrier", self.rank, other].append((enter, None))
            self.graph.takers["barrier", other, self.rank].append((leave, None))

    def on_notify(self, line, _):
        channel = "notice", self.rank, line["peer"], line["tag"]
        self.graph.givers[channel].append((self.on_host(line), None))

    def on_notified(self, line, _):
        channel = "notice", line["peer"], self.rank, line["tag"]
        self.graph.takers[channel].append((self.on_host(line), None))

    def begin_and_end(self, line):
        begin, end = self.on_lane(line), self.on_lane(line)
        if not self.reducing:
            self.exchanges[-1].sends.append(begin)
            self.exchanges[-1].arrivals.append(end)
        return begin, end

    def on_handshake(self, line, parts):
        # Clearing a flag is a write, so setting it again too soon shows as a race.
        begin, end = self.begin_and_end(line)
        for what, node, ends in (
            ("sets", begin, self.graph.givers),
            ("awaits", end, self.graph.takers),
        ):
            self.use(only(parts, what), node, node, True)
            for flag in only(parts, what):
                ends["flag", self.locate(flag["address"])].append((node, None))

    def on_nccl(self, line, parts):
        begin, end = self.begin_and_end(line)
        self.use(only(parts, "sends"), begin, end, False)
        self.use(only(parts, "receives"), begin, end, True)
        for call in only(parts, "sends"):
            self.graph.givers["nccl", self.rank, call["peer"]].append((begin, call["bytes"]))
        for call in only(parts, "receives"):
            self.graph.takers["nccl", call["peer"], self.rank].append((end, call["bytes"]))

    def on_mpi_receive(self, line, _):
        self.started[line["address"]] = self.on_host(line)
        self.graph.mpi_buffers.add(self.locate(line["address"])[0][2])

    def on_mpi_send(self, line, parts):
        self.on_mpi_receive(line, parts)
        self.exchanges[-1].sends.append(self.host)
        channel = ("mpi", self.rank, line["peer"], line["tag"])
        self.graph.givers[channel].append((self.host, line["bytes"]))

    def on_mpi_sent(self, line, _):
        self.use([line], self.started.pop(line["address"]), self.on_host(line), False)

    def on_mpi_received(self, line, _):
        self.use([line], self.started.pop(line["address"]), self.on_host(line), True)
        self.exchanges[-1].arrivals.append(self.host)
        channel = ("mpi", line["peer"], self.rank, line["tag"])
        self.graph.takers[channel].append((self.host, line["bytes"]))


def only(parts, what):
    return [part for part in parts if part["what"] == what]
