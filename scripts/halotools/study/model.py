"""A model of the time of a step, and its fit to measured runs.

With `fuse` steps to an exchange, and all times per exchange:

    compute  = fuse x (fixed + cells x per_cell)              the stencil and the vector passes
    handling = messages x per_message + bytes x per_byte      pack, copy and unpack
    wire     = rounds x latency + bytes / bandwidth
    reduce   = reductions x (start + hops x (per_hop + latency))
    sweep    = stencil + handling + wire                      serial
               max(stencil + unhidden x handling, handling + wire)
    total    = vectors + sweep + reduce                       blocking
               vectors + max(sweep, reduce)                   pipelined
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from halotools.errors import UserError
from halotools.groups import group_by, grouped
from halotools.reader import LINK_KEYS
from halotools.study.curves import median
from halotools.study.geometry import Load, rank_load
from halotools.study.measurement import Measurement

Pair = tuple[float, float]
LEAST_SPAN = 2  # largest over smallest exchange, for a fit to tell a latency from a bandwidth
LEAST_SHARE = 0.05  # a term below this share of the other is lost in noise


@dataclass(frozen=True)
class Network:
    """A rank's messages leave one after another, and each arrives a latency after it has left."""

    latency: float = 0.0  # seconds
    per_byte: float = 0.0  # seconds
    hop: float = 0.0  # seconds for each level of a reduction's tree

    @staticmethod
    def of(latency_us: float, bandwidth_gbs: float) -> "Network":
        """A bandwidth of 0 is no limit."""
        latency = latency_us * 1e-6
        return Network(latency, 1e-9 / bandwidth_gbs if bandwidth_gbs else 0.0, latency)

    def seconds(self, load: Load) -> float:
        return load.rounds * self.latency + self.per_byte * load.bytes if load.messages else 0.0

    def reduction_seconds(self, load: Load) -> float:
        return load.reductions * load.hops * self.hop


@dataclass(frozen=True)
class Model:
    compute: dict[int, Pair]  # by fuse: seconds a step, fixed and per cell
    handling: Pair  # seconds per message and per byte
    network: Network | None = None  # known only from runs on several hosts
    unhidden: float = 1.0  # the share of the handling that holds up the bulk kernel
    lumped: bool = False  # the runs across hosts gave only the sum of latency and transfer time
    reduction: Pair = (0.0, 0.0)  # seconds for one: to start it, and for each hop
    vectors: float = 0.0  # the vector passes' share of the compute, which hides nothing

    def compute_terms(self, fuse: int) -> Pair:
        """A `fuse` that was not measured takes the nearest one's rate."""
        return self.compute[min(self.compute, key=lambda known: abs(known - fuse))]

    def compute_seconds(self, load: Load, fuse: int) -> float:
        fixed, per_cell = self.compute_terms(fuse)
        return fixed + per_cell * load.cells

    def handling_seconds(self, load: Load) -> float:
        return self.handling[0] * load.messages + self.handling[1] * load.bytes

    def reduction_seconds(self, load: Load, *networks: Network) -> float:
        """Per step. A rank that sends nothing is alone, and has nobody to wait for."""
        start, per_hop = self.reduction if load.messages else (0.0, 0.0)
        own = load.reductions * (start + per_hop * load.hops)
        return own + sum(network.reduction_seconds(load) for network in networks)

    def step_seconds(self, load: Load, fuse: int, overlap: bool, networks: list[Network]) -> float:
        """Every message and every hop crosses each of `networks`."""
        compute, handling = self.compute_seconds(load, fuse), self.handling_seconds(load) / fuse
        vectors, stencil = self.vectors * compute, (1 - self.vectors) * compute
        exchange = handling + sum(network.seconds(load) for network in networks) / fuse
        reduce = self.reduction_seconds(load, *networks)
        if load.reductions_overlap and load.reductions_on_device:  # they share the exchange's lane
            exchange, reduce = exchange + reduce, 0.0
        sweep = max(stencil + self.unhidden * handling, exchange) if overlap else stencil + exchange
        return vectors + (max(sweep, reduce) if load.reductions_overlap else sweep + reduce)

    def run_seconds(self, run: Measurement) -> float:
        """The step of a run, from its settings alone."""
        networks = [_emulated(run)]
        if self.network and run.figure("hosts") > 1:
            networks.append(self.network)
        # Ranks that share a GPU still send side by side.
        networks = [replace(n, per_byte=n.per_byte / run.ranks_per_gpu) for n in networks]
        return self.step_seconds(device_load(run), run.config["fuse"], run.overlaps, networks)

    def error(self, run: Measurement) -> float:
        return self.run_seconds(run) / run.figure("seconds_per_step") - 1


def _own_load(run: Measurement) -> Load:
    return rank_load(run.config, run.pattern, run.grid, run.config["process_grid"])


def device_load(run: Measurement) -> Load:
    """A GPU that ranks share does the work of all of them."""
    load, sharers = _own_load(run), run.ranks_per_gpu
    cells, messages, sent = (sharers * n for n in (load.cells, load.messages, load.bytes))
    return replace(load, cells=cells, messages=messages, bytes=sent)


def _emulated(run: Measurement) -> Network:
    return Network.of(*(run.config.get(key, 0) for key in LINK_KEYS))


def _emulated_wire(run: Measurement) -> float:
    return _emulated(run).seconds(_own_load(run))


def fit_pair(rows: ArrayLike, seconds: ArrayLike, totals: ArrayLike) -> Pair:
    """The two terms, neither negative, that give `seconds` with the least error beside `totals`.

    Where the rows cannot tell the terms apart, the second takes all: it grows with the size.
    """
    weighted = np.asarray(rows, float) / np.asarray(totals, float)[:, None]
    target = np.asarray(seconds, float) / np.asarray(totals, float)
    norms = np.linalg.norm(weighted, axis=0)
    weighted = weighted / norms
    candidates = [[1], [0], [0, 1]] if np.linalg.cond(weighted) < 50 and len(target) > 1 else [[1]]
    best, least = np.zeros(2), float(target @ target)
    for used in candidates:
        terms = np.zeros(2)
        terms[used] = np.linalg.lstsq(weighted[:, used], target, rcond=None)[0]
        residual = float(np.sum((weighted @ terms - target) ** 2))
        if (terms >= 0).all() and residual < least:
            best, least = terms, residual
    return float(best[0] / norms[0]), float(best[1] / norms[1])


def _medians(runs: list[Measurement], seconds: list[float]) -> tuple[list[Load], list[float]]:
    """One time for each distinct load, so that a disturbed repeat does not pull the fit."""
    groups = grouped(zip(map(device_load, runs), seconds, strict=True))
    return list(groups), list(map(median, groups.values()))


def _fit_compute(runs: list[Measurement]) -> Pair:
    loads, seconds = _medians(runs, [run.figure("compute_seconds") for run in runs])
    return fit_pair([(1, load.cells) for load in loads], seconds, seconds)


def _exchange(run: Measurement) -> float:
    return float(run.figure("exchange_seconds") * run.config["fuse"])


def _fit_handling(runs: list[Measurement]) -> Pair:
    loads, seconds = _medians(runs, [_exchange(run) - _emulated_wire(run) for run in runs])
    totals = _medians(runs, [_exchange(run) for run in runs])[1]
    return fit_pair([(load.messages, load.bytes) for load in loads], seconds, totals)


def _unexplained_reduction(model: Model, run: Measurement) -> float:
    return run.figure("reduction_seconds") - model.reduction_seconds(_own_load(run), _emulated(run))


def _fit_reduction(model: Model, runs: list[Measurement]) -> Pair:
    if not (runs := [run for run in runs if run.figure("reduction_seconds") > 0]):
        return 0.0, 0.0
    if not runs[0].pattern.reductions_per_step:
        raise UserError(f"{runs[0].path} has reductions of a solver that the model does not know")
    loads, seconds = _medians(runs, [_unexplained_reduction(model, run) for run in runs])
    totals = _medians(runs, [run.figure("reduction_seconds") for run in runs])[1]
    rows = [(load.reductions, load.reductions * load.hops) for load in loads]
    return fit_pair(rows, seconds, totals)


def _fit_hop(model: Model, runs: list[Measurement]) -> float:
    """Apart from the exchange's latency, which may include a wait for the receiver."""
    each = (
        _unexplained_reduction(model, run) / (load.reductions * load.hops)
        for run in runs
        if (load := _own_load(run)).reductions
    )
    return float(np.fmax(0.0, median(each)))


def _vector_share(runs: list[Measurement]) -> float:
    def seconds(run: Measurement, phase: str) -> float:
        return float(np.mean(run.phases.get(phase, 0)))

    # In one piece, the boundary kernel is the whole stencil.
    times = ((seconds(r, "vectors"), seconds(r, "bulk") or seconds(r, "boundary")) for r in runs)
    shares = (vectors / (vectors + stencil) for vectors, stencil in times if stencil > 0)
    return float(np.fmax(0.0, median(shares)))


def _fit_network(model: Model, runs: list[Measurement]) -> Network:
    """What crossing between hosts adds to the exchange within one."""
    rest = [
        _exchange(run) - _emulated_wire(run) - model.handling_seconds(device_load(run))
        for run in runs
    ]
    rows = [(load.rounds, load.bytes) for load in map(_own_load, runs)]
    return Network(*fit_pair(rows, rest, [_exchange(run) for run in runs]), _fit_hop(model, runs))


def _separated(terms: Pair, sizes: list[float]) -> bool:
    """Each term must show in the run that favours it, or the other one may have taken its share."""
    (fixed, per_byte), least, most = terms, min(sizes), max(sizes)
    both_show = LEAST_SHARE * per_byte * least < fixed < per_byte * most / LEAST_SHARE
    return both_show and most >= LEAST_SPAN * least


def fit_model(runs: list[Measurement]) -> Model:
    """The runs must have been analysed, and be alike in all but size, split, fuse and link."""
    sending = [run for run in runs if run.sends and _exchange(run) > 0]
    if not sending:
        raise UserError("no run timed an exchange; add runs on several ranks, or with loopback=on")
    within = [run for run in sending if not run.figure("hosts") > 1]
    across = [run for run in sending if run.figure("hosts") > 1]
    by_fuse = group_by(runs, lambda run: int(run.config["fuse"]))
    model = Model(
        {fuse: _fit_compute(some) for fuse, some in sorted(by_fuse.items())},
        _fit_handling(within or across),
        vectors=_vector_share(runs),
    )
    model = replace(model, reduction=_fit_reduction(model, within or across))
    if within and across:
        network = _fit_network(model, across)
        sizes = [load.bytes / load.rounds for load in map(_own_load, across)]
        lumped = not _separated((network.latency, network.per_byte), sizes)
        model = replace(model, network=network, lumped=lumped)
    elif across:
        sizes = [load.bytes / load.messages for load in map(_own_load, across)]
        model = replace(model, lumped=not _separated(model.handling, sizes))
    # From 1 down, so that runs which say nothing about overlap leave the cautious value.
    trials = (replace(model, unhidden=percent / 100) for percent in range(100, -1, -2))
    return min(trials, key=lambda trial: round(math.fsum(abs(trial.error(r)) for r in sending), 9))
