"""Carries a fitted model to rank counts that were not run, and draws it."""

from dataclasses import dataclass

from matplotlib.figure import Figure

from halotools import style
from halotools.reader import Pattern
from halotools.study.axes import log_y, ranks_axis
from halotools.study.fits import Fit
from halotools.study.geometry import Triple, rank_load
from halotools.study.measurement import SIZE_KEYS, Measurement
from halotools.study.model import Model, Network
from halotools.study.panels import legend_below
from halotools.study.splits import Splitter
from halotools.units import time_unit


@dataclass(frozen=True)
class Machine:
    network: Network
    ranks_per_node: int
    max_ranks: int
    splitter: Splitter
    fuses: dict[int, Pattern]  # each to draw, with what its step sends

    def rank_counts(self) -> list[int]:
        powers = {2**n for n in range(self.max_ranks.bit_length())}
        return sorted(powers | {self.max_ranks})


@dataclass(frozen=True)
class Variant:
    schedule: str
    fuse: int

    def __str__(self) -> str:
        return f"{self.schedule}, fuse={self.fuse}"


@dataclass(frozen=True)
class Estimate:
    ranks: int
    grid: Triple
    process_grid: Triple
    seconds_per_step: float
    compute_seconds: float
    efficiency: float  # against one rank with the same fuse
    message_bytes: int
    reduction_seconds: float | None


Line = list[Estimate]


def _line(fit: Fit, machine: Machine, scaling: str, size: Triple, variant: Variant) -> Line:
    model, config, pattern = fit.model, fit.runs[0].config, machine.fuses[variant.fuse]
    deepened = config["halo_depth"] > pattern.stencil_radius * config["fuse"]
    depth = max(pattern.stencil_radius * variant.fuse, config["halo_depth"] if deepened else 0)
    config = config | {"fuse": variant.fuse, "halo_depth": depth, "loopback": "off"}
    alone = model.compute_seconds(rank_load(config, pattern, size, (1, 1, 1)), variant.fuse)
    splits = machine.splitter.process_grids(config, SIZE_KEYS[scaling], size, machine.rank_counts())
    estimates, weak = [], scaling == "weak"
    for ranks, parts in sorted(splits.items()):
        grid = tuple(n * p for n, p in zip(size, parts, strict=True)) if weak else size
        load = rank_load(config, pattern, grid, parts)
        network = machine.network if ranks > machine.ranks_per_node else Network()
        overlap = variant.schedule == "overlap"
        seconds = model.step_seconds(load, variant.fuse, overlap, [network])
        reduce = model.reduction_seconds(load, network) if load.reductions else None
        compute = model.compute_seconds(load, variant.fuse)
        efficiency = alone / seconds / (1 if weak else ranks)
        estimates.append(
            Estimate(ranks, grid, parts, seconds, compute, efficiency, load.bytes, reduce)
        )
    return estimates


def project(fit: Fit, machine: Machine, scaling: str, size: Triple) -> dict[Variant, Line]:
    """`size` is per rank in a weak study. Leaves out boxes thinner than their halo."""
    variants = (Variant(how, fuse) for fuse in machine.fuses for how in ("serial", "overlap"))
    return {v: line for v in variants if (line := _line(fit, machine, scaling, size, v))}


def projection_figure(
    scaling: str, lines: dict[Variant, Line], measured: list[Measurement], note: str
) -> Figure:
    """Lines without markers are the model; only measurements get markers."""
    figure = style.new_figure(10.5, 3.9)
    time, efficiency = figure.subplots(1, 2)
    unit, scale = time_unit(max(e.seconds_per_step for line in lines.values() for e in line))
    fuses = sorted({variant.fuse for variant in lines})
    handles, labels = [], []
    for variant, line in lines.items():
        colour = style.COLOURS[fuses.index(variant.fuse)]
        dashes = "--" if variant.schedule == "overlap" else ":"
        width = 2.8 if variant.fuse == fuses[0] else 1.4  # so that equal lines both show
        ranks = [estimate.ranks for estimate in line]
        seconds = [scale * estimate.seconds_per_step for estimate in line]
        handles += time.plot(ranks, seconds, dashes, color=colour, linewidth=width)
        shares = [100 * estimate.efficiency for estimate in line]
        efficiency.plot(ranks, shares, dashes, color=colour, linewidth=width)
        labels.append(f"model: {variant}")
    if measured:
        seconds = [scale * run.figure("seconds_per_step") for run in measured]
        handles += time.plot([run.ranks for run in measured], seconds, "ko", markersize=4)
        labels.append("measured")
    for axes in (time, efficiency):
        counts = {estimate.ranks for line in lines.values() for estimate in line}
        ranks_axis(axes, counts, 6)
        axes.text(
            0.5, 0.5, "MODEL", transform=axes.transAxes, ha="center", va="center",
            fontsize=44, color="#ececec", zorder=0,
        )  # fmt: skip
    if scaling == "strong":
        log_y(time)
    else:
        time.set_ylim(0, 1.1 * time.get_ylim()[1])
    efficiency.set_ylim(0, 108)
    time.set_title(f"Modelled {scaling} scaling: time per step ({unit})")
    efficiency.set_title("Modelled efficiency against 1 rank with the same fuse (%)")
    legend_below(figure, handles, labels, f"A model, not a measurement: {note}")
    return figure


def agreement_figure(model: Model, runs: dict[str, list[Measurement]], tolerance: float) -> Figure:
    figure = style.new_figure(10.5, 3.4)
    axes = figure.subplots()
    unit, scale = time_unit(max(r.figure("seconds_per_step") for x in runs.values() for r in x))
    axes.axhspan(-100 * tolerance, 100 * tolerance, color="#eef3f7", zorder=0)
    axes.axhline(0, color=style.GREY, linewidth=1)
    handles = []
    for some, marker in zip(runs.values(), "oD", strict=False):
        seconds = [scale * run.figure("seconds_per_step") for run in some]
        handles += axes.plot(
            seconds, [100 * model.error(run) for run in some], marker, markersize=5
        )
    style.log_axis(axes, "x")
    axes.set_xlabel(f"measured time per step ({unit})")
    axes.set_title(f"Model less measurement (%); the band is ±{tolerance:.0%}")
    legend_below(figure, handles, list(runs), "")
    return figure
