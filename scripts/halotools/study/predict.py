"""halostudy predict: the model's page and tables."""

import contextlib
import math
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from halotools.errors import STATUS_FAILURE, UserError
from halotools.facts import dates
from halotools.page import Page, beside, page_path
from halotools.reader import Pattern
from halotools.study.arguments import split_words
from halotools.study.curves import Collection, collect, size_text
from halotools.study.fits import Fit, fit_groups, select_runs
from halotools.study.folder import Settings
from halotools.study.geometry import Triple
from halotools.study.measurement import SIZE_KEYS
from halotools.study.model import Network, device_load
from halotools.study.projection import (
    Line,
    Machine,
    Variant,
    agreement_figure,
    project,
    projection_figure,
)
from halotools.study.splits import Splitter
from halotools.study.tables import Row, write_csv
from halotools.text import listing
from halotools.units import NOT_MEASURED, format_number, format_percent, format_seconds, plural

TOLERANCE = 0.15  # of the median error on runs left out of the fit
MAX_FUSE = 4
FITTED_TERMS = 5


def _triple(key: str, text: str) -> Triple:
    sides = re.split(r"\s*[,x\s]\s*", text.strip().lower())
    if len(sides) not in (1, 3) or not all(re.fullmatch(r"[1-9][0-9]{0,7}", n) for n in sides):
        raise UserError(f"{key}={text}: give one whole number, or three as x,y,z")
    return tuple(map(int, sides * (3 // len(sides))))


def _fuses(fit: Fit, settings: Settings, splitter: Splitter) -> dict[int, Pattern]:
    """Each fuse to draw, with what its step sends."""
    seen = {run.config["fuse"]: run.pattern for run in fit.runs}

    def with_unfused(fuse: int) -> dict[int, Pattern]:
        return {n: seen.get(n) or splitter.pattern(fit.runs[0], n) for n in (1, fuse)}

    if "fuse" in settings:
        if settings["fuse"] not in map(str, range(1, MAX_FUSE + 1)):
            raise UserError(f"fuse={settings['fuse']}: give 1 to {MAX_FUSE}")
        try:
            return with_unfused(int(settings["fuse"]))
        except UserError as error:
            raise UserError(f"cannot model fuse={settings['fuse']}: {error}") from error
    measured = max(fit.model.compute)
    for fuse in range(measured if measured > 1 else MAX_FUSE, 1, -1):
        with contextlib.suppress(UserError):  # the equation or its reductions rule it out
            return with_unfused(fuse)
    return with_unfused(1)


def _machine(fit: Fit, args: Namespace, settings: Settings, splitter: Splitter) -> Machine:
    network = fit.model.network or Network()
    given = Network.of(args.latency_us or 0, args.bandwidth_gbs or 0)
    if args.latency_us is not None:
        network = replace(network, latency=given.latency, hop=given.hop)
    if args.bandwidth_gbs is not None:
        network = replace(network, per_byte=given.per_byte)
    seen = max(math.ceil(run.seats["local_ranks"].max() / run.ranks_per_gpu) for run in fit.runs)
    fuses = _fuses(fit, settings, splitter)
    return Machine(network, args.ranks_per_node or seen, args.max_ranks, splitter, fuses)


def _overlap_limits(fit: Fit) -> Iterator[str]:
    if not any(run.sends and run.overlaps for run in fit.runs):
        yield (
            "No fitted run overlapped its exchange, so the overlap lines assume that no handling "
            "is hidden. Add runs with schedule=overlap and shell=on."
        )
    if any(run.found("messages_late") for run in fit.runs):
        yield (
            "Fitted runs reported messages_late, but the overlap lines assume that messages travel "
            "during the bulk kernel. If they do not on your network either, read the serial lines."
        )


def _limits(fit: Fit, args: Namespace, fuses: Iterable[int]) -> Iterator[str]:
    sending = [run for run in fit.runs if run.sends]
    options = {"--latency-us": args.latency_us, "--bandwidth-gbs": args.bandwidth_gbs}
    missing = [option for option, value in options.items() if value is None]
    if all(run.figure("hosts") > 1 for run in sending):
        yield (
            "No run exchanged within one host, so the handling terms include the measured network, "
            "and a network given as options adds to it."
        )
    elif fit.model.network is None and missing:
        yield (
            "No run crossed a network, so what was not given of it costs nothing here. "
            f"Give {' and '.join(missing)}."
        )
    if fit.model.lumped and (missing or fit.model.network is None):
        yield (
            "These runs cannot separate the network's latency from its bandwidth, so the model "
            "holds only for messages of the measured size. Add runs across hosts with larger and "
            "smaller grids."
        )
    yield from _overlap_limits(fit)
    if any(run.ranks_per_gpu > 1 for run in fit.runs):
        yield (
            "Ranks shared a GPU in the fitted runs. The fit takes that GPU to do the work of all "
            "its ranks; the projection gives each rank its own."
        )
    if unmeasured := [fuse for fuse in fuses if fuse not in fit.model.compute]:
        yield (
            f"fuse={listing(unmeasured)} was not measured: it gets its messages, but the kernel "
            "speed of the nearest measured value. Add --vary fuse to the study."
        )
    cells = [device_load(run).cells for run in fit.runs]
    if max(cells) < 2 * min(cells):
        yield (
            "All fitted runs have about one size per rank, so fixed costs are poorly known and "
            "strong scaling will look too good. Add a strong study."
        )
    if sending[0].pattern.reductions_per_step and len({device_load(r).hops for r in sending}) == 1:
        yield (
            "All fitted reductions have one number of hops, so their growth with log2 of the ranks "
            "is assumed, not fitted. Add runs on more ranks."
        )
    if fit.runs[0].solves:
        yield "A step is one iteration. A larger grid may need more of them, which is not modelled."
    if len(fit.runs) <= FITTED_TERMS:
        yield f"With only {plural(len(fit.runs), 'run')} to fit, a small error says little."
    if fit.median_error(fit.runs) > TOLERANCE:
        yield "The model fits these runs poorly: do not rely on it."


def _sizes(collection: Collection, fit: Fit, settings: Settings) -> dict[str, Triple]:
    """As given; else as in the largest measured curve of that kind, or the largest run."""
    largest = max(fit.runs, key=lambda run: (math.prod(run.cells_per_rank), run.ranks))
    like = {"weak": largest, "strong": max(fit.runs, key=lambda run: math.prod(run.grid))}
    for curve in sorted(collection.curves, key=lambda curve: math.prod(curve.runs[0].grid)):
        if len(curve.points) > 1 and any(run in fit.runs for run in curve.runs):
            like[curve.scaling] = curve.runs[0]
    sizes = {
        "weak": tuple(map(math.ceil, like["weak"].cells_per_rank)),
        "strong": like["strong"].grid,
    }
    for scaling, key in SIZE_KEYS.items():
        if key in settings:
            sizes[scaling] = _triple(key, settings[key])
    return sizes


def _bandwidth(per_byte: float) -> str:
    return format_number(1e-9 / per_byte, "GB/s") if per_byte else "no limit"


def _terms(fit: Fit, machine: Machine, args: Namespace) -> list[tuple[str, str, str]]:
    model, network = fit.model, machine.network
    across = "not separated" if model.lumped else "fitted"
    handling, wire = ("fitted", across) if model.network else (across, "unknown")

    def origin(option: float | None) -> str:
        return wire if option is None else "given"

    compute = [
        (
            f"compute, fuse={fuse}",
            f"{format_seconds(fixed)} a step + cells at "
            + (format_number(1e-9 / per_cell, "GCell/s") if per_cell else "no cost"),
            "fitted",
        )
        for fuse, (fixed, per_cell) in model.compute.items()
    ]
    reductions = [
        ("vector passes' share of compute", format_percent(model.vectors), "measured"),
        (
            "one reduction",
            "{} + {} a hop, of log2(ranks)".format(*map(format_seconds, model.reduction)),
            "fitted",
        ),
        (
            "network latency per hop",
            format_seconds(network.hop),
            "given" if args.latency_us is not None else "fitted" if model.network else "unknown",
        ),
    ]
    return [
        *compute,
        ("handling per message", format_seconds(model.handling[0]), handling),
        ("handling bandwidth", _bandwidth(model.handling[1]), handling),
        ("handling that overlap cannot hide", format_percent(model.unhidden), "fitted"),
        ("network latency", format_seconds(network.latency), origin(args.latency_us)),
        ("network bandwidth per rank", _bandwidth(network.per_byte), origin(args.bandwidth_gbs)),
        *(reductions if fit.runs[0].pattern.reductions_per_step else []),
    ]


def _agreement(fit: Fit) -> list[str]:
    lines = [f"Median error on the {len(fit.runs)} fitted runs: {fit.median_error(fit.runs):.1%}."]
    if fit.held_out:
        error = fit.median_error(fit.held_out)
        worst = max(abs(fit.model.error(run)) for run in fit.held_out)
        lines.append(
            f"Median error on the {len(fit.held_out)} runs left out of the fit: {error:.1%} "
            f"(worst {worst:.0%}), {'NOT ' * (error > TOLERANCE)}within {TOLERANCE:.0%}."
        )
    return lines


def _estimate_table(lines: dict[Variant, Line]) -> list[list[str]]:
    texts = [
        {
            e.ranks: f"{format_seconds(e.seconds_per_step)} ({format_percent(e.efficiency)})"
            for e in line
        }
        for line in lines.values()
    ]
    counts = sorted({ranks for text in texts for ranks in text})
    shown = [n for n in counts if n == counts[-1] or (n.bit_length() - 1) % 3 == 0]
    return [[f"{n:,}", *(text.get(n, NOT_MEASURED) for text in texts)] for n in shown]


def _add_projection(
    page: Page, name: str, fit: Fit, machine: Machine, scaling: str, size: Triple
) -> list[Row]:
    config, lines = fit.runs[0].config, project(fit, machine, scaling, size)
    if not lines:
        raise UserError(f"{SIZE_KEYS[scaling]} is thinner than the halo, or too large for haloapp")
    measured = [
        run
        for run in fit.runs
        if run.size(scaling) == size
        and not (run.contended or run.summary.get("emulated") or run.config.get("loopback") == "on")
    ]
    cells = size_text(scaling, size)
    network = f"{format_seconds(machine.network.latency)}, {_bandwidth(machine.network.per_byte)}"
    note = f"{cells}; network {network}"
    if guessed := [fuse for fuse in machine.fuses if fuse not in fit.model.compute]:
        note += f"; kernel speed not measured for fuse={listing(guessed)}"
    page.heading(f"Modelled {scaling} scaling, {cells}", 3)
    page.figure(
        f"{name}{scaling}",
        projection_figure(scaling, lines, measured, note),
        f"A rank to a {'GPU' if config['backend'] == 'cuda' else 'share of the cores'}, "
        f"{machine.ranks_per_node} to a node; beyond one node, every message takes the network. "
        "A line ends where boxes get thinner than the halo. Memory size is not checked.",
    )
    page.table(["ranks", *map(str, lines)], _estimate_table(lines))
    first: Row = {"source": "model", "label": fit.label, "scaling": scaling}
    return [first | vars(variant) | vars(each) for variant, line in lines.items() for each in line]


def _comparison_rows(fit: Fit) -> list[Row]:
    keys = ("grid", "schedule", "fuse", "link_latency_us", "link_bandwidth_gbs")
    return [
        {
            "label": fit.label,
            "file": str(run.path),
            "fitted": run in fit.runs,
            "ranks": run.ranks,
            **{key: run.config.get(key) for key in keys},
            "measured_seconds": run.figure("seconds_per_step"),
            "model_seconds": fit.model.run_seconds(run),
            "error": fit.model.error(run),
        }
        for run in fit.runs + fit.held_out
    ]


def _add_fit(page: Page, name: str, fit: Fit, terms: list[tuple[str, str, str]]) -> None:
    page.heading("The fit", 3)
    page.table(["term", "value", "from"], terms)
    page.paragraph(" ".join([f"Measured: {dates(fit.runs + fit.held_out)}.", *_agreement(fit)]))
    runs = {"fitted runs": fit.runs} | ({"left out": fit.held_out} if fit.held_out else {})
    page.figure(
        f"{name}agreement",
        agreement_figure(fit.model, runs, TOLERANCE),
        "Each run's step as the model gives it from the run's settings, against the measured one.",
    )


def predict(args: Namespace) -> int:
    (sources, settings), (validate, later_settings) = map(split_words, (args.words, args.validate))
    sources, settings = sources or [Path("study")], settings | later_settings
    collection = collect(sources)
    held_out = {run.identity: run for run in collect(validate).runs} if validate else {}
    runs = {run.identity: run for run in collection.runs if run.figure("compute_seconds") > 0}
    if not runs:
        raise UserError("the runs had analyze=off, and the model needs their analysis")
    if any(run.config.get("preconditioner") == "multigrid" for run in runs.values()):
        raise UserError("the model does not know multigrid's levels; give it runs without them")
    fitted = select_runs([run for key, run in runs.items() if key not in held_out], settings)
    if not fitted:
        raise UserError("--validate names every run, which leaves none to fit")
    fits = fit_groups(fitted, select_runs(list(held_out.values()), settings) if held_out else [])

    splitter = Splitter.find(args.haloapp)
    # Each may be refused, so this comes before any output.
    machines = [_machine(fit, args, settings, splitter) for fit in fits]

    page, path = Page("haloapp scaling model"), page_path("predict", sources[0], args.output)
    page.warning(
        "This is a model, not a measurement. It knows only nearest neighbours and a tree for "
        "reductions: congestion, the network's topology, noise and slow nodes, which all grow "
        "with a machine, are left out."
    )
    estimates: list[Row] = []
    for number, (fit, machine) in enumerate(zip(fits, machines, strict=True), 1):
        name = f"{number}-" if len(fits) > 1 else ""
        config, gpu = fit.runs[0].config, fit.runs[0].seats["gpu_name"][0]
        title = f"{config['equation']}, {config['stencil']}, {config['precision']}"
        title += f", on {gpu or 'the CPU'}"
        title += f": {fit.label}" if fit.label else ""
        notes = [*fit.notes, *_limits(fit, args, machine.fuses)]
        if splitter.caveat:
            notes.append(
                f"{splitter.caveat}, so the projection keeps each box near a cube. haloapp may "
                "split otherwise; name it with --haloapp."
            )
        page.heading(title)
        for note in notes:
            page.warning(note)
        for scaling, size in _sizes(collection, fit, settings).items():
            estimates += _add_projection(page, name, fit, machine, scaling, size)
        terms = _terms(fit, machine, args)
        _add_fit(page, name, fit, terms)
        print(f"Model of {title}")
        for term, value, origin in terms:
            print(f"  {term}: {value} ({origin})")
        print(*_agreement(fit), *(f"Warning. {note}" for note in notes), sep="\n")
    page.write(path, args.format)
    write_csv(beside(path, "-model.csv"), estimates)
    write_csv(beside(path, "-runs.csv"), (row for fit in fits for row in _comparison_rows(fit)))
    print(f"Wrote {path}, with CSV tables and figures beside it.")
    return STATUS_FAILURE if any(fit.median_error(fit.held_out) > TOLERANCE for fit in fits) else 0
