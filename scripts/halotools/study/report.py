"""halostudy report: the page, from the headline down to the machine and the configs."""

import shlex
from argparse import Namespace
from collections import Counter
from pathlib import Path

import numpy as np

from halotools.errors import STATUS_TOO_SLOW, STATUS_WRONG_RESULT, UserError
from halotools.facts import dates, machine_rows, tuning_names
from halotools.groups import group_by
from halotools.page import Page, beside, page_path
from halotools.reader import PHASES, setting_text
from halotools.study import figures, host_sections
from halotools.study.cautions import cautions, checksums, rank_counts
from halotools.study.curves import Collection, Curve, Point, collect
from halotools.study.floors import PASS, Floors, HostRates, host_rates
from halotools.study.headline import verdict
from halotools.study.masking import masked_launcher
from halotools.study.outliers import suspects
from halotools.study.process import log_tail
from halotools.study.tables import write_csv, write_run_tables
from halotools.text import listing, printable
from halotools.units import (
    NOT_MEASURED,
    format_exposed,
    format_hidden,
    format_joules,
    format_number,
    format_percent,
    format_residual,
    format_seconds,
    plural,
)

MOST_LOGS = 15
LOG_BYTES = 3000
POINT_COLUMNS = (
    "ranks", "nodes", "split", "runs", "step", "spread", "GCell/s",
    "speed\N{NON-BREAKING HYPHEN}up", "efficiency", "compute", "exposed", "hidden",
)  # fmt: skip


def _point_row(curve: Curve, point: Point) -> list[str]:
    seconds = point.spread("seconds_per_step")
    cells = [
        f"{point.ranks:,}{'*' * (point is curve.baseline)}",
        format_number(point.median("hosts")),
        "\N{MULTIPLICATION SIGN}".join(map(str, point.runs[0].config["process_grid"])),
        str(len(point.runs)),
        format_seconds(seconds.median),
        seconds.range_text if len(point.runs) > 1 else NOT_MEASURED,
        format_number(point.median("gcells_per_s")),
        format_number(curve.speedup(point).median),
        format_percent(curve.efficiency(point).median),
        format_seconds(point.median("compute_seconds")),
        format_exposed(point.median("exposed_seconds"), point.median("exposed_uncertainty")),
        format_hidden(point.median("hidden"), point.median("hidden_uncertainty")),
    ]
    return [text.replace(" ", "\N{NO-BREAK SPACE}") for text in cells]


def _add_by_ranks(page: Page, curve: Curve, columns: dict[str, list[str]]) -> None:
    """A row for each point. Leaves out the columns that none of them measured."""
    kept = {name: texts for name, texts in columns.items() if set(texts) != {NOT_MEASURED}}
    if kept:
        ranks = [f"{point.ranks:,}" for point in curve.points]
        page.table(["ranks", *kept], zip(ranks, *kept.values(), strict=True))


def _solver_columns(points: list[Point]) -> dict[str, list[str]]:
    return {
        "reductions alone, a step": [format_seconds(p.median("reduction_seconds")) for p in points],
        "iterations": [format_number(p.median("iterations")) for p in points],
        "residual": [format_residual(p.median("residual")) for p in points],
        "time to solution": [format_seconds(p.median("solve_seconds")) for p in points],
    }


def _phase_columns(points: list[Point]) -> dict[str, list[str]]:
    def both(point: Point, name: str) -> str:
        mean, most = point.phase(name, np.mean), point.phase(name, np.max)
        return f"{format_seconds(mean)} ({format_seconds(most)})" if most > 0 else NOT_MEASURED

    return {label: [both(point, name) for point in points] for name, label in PHASES.items()}


def _add_scaling(page: Page, scaling: str, curves: list[Curve], least: float) -> None:
    page.heading(f"{scaling.capitalize()} scaling")
    page.figure(
        scaling,
        figures.scaling_figure(curves, least),
        "Medians over repeats, with bars from the fastest to the slowest. Efficiency is cells per "
        "second and rank, over the same at the baseline (* in the tables).",
    )
    for curve in curves:
        transport = listing(run.config["transport"] for run in curve.runs if run.sends)
        problem = f"{curve.runs[0].config['equation']} on {curve.size}"
        page.heading(f"{curve.label}: {problem}{f', transport {transport}' * bool(transport)}", 3)
        page.table(POINT_COLUMNS, (_point_row(curve, point) for point in curve.points))
        _add_by_ranks(page, curve, _solver_columns(curve.points))
    analysed = [curve for curve in curves if any(run.phases for run in curve.runs)]
    if not analysed:
        page.paragraph("The runs had analyze=off, so there is no exposed time and no phase.")
        return
    page.heading("Where the time goes", 3)
    page.figure(
        f"{scaling}-exposed",
        figures.exposed_figure(analysed),
        "The step less its computing alone: what communication still costs after overlap. "
        "Below zero is noise.",
    )
    page.figure(
        f"{scaling}-phases",
        figures.phases_figure(analysed),
        "Each phase's mean over ranks. Phases overlap, so they do not add up to the step.",
    )
    for curve in analysed:
        with page.folded(f"Phases of {curve.label}: mean over ranks (slowest rank)"):
            _add_by_ranks(page, curve, _phase_columns(curve.points))


def _tail_and_energy_columns(points: list[Point]) -> dict[str, list[str]]:
    return {
        "median step": [format_seconds(p.median("step_p50_seconds")) for p in points],
        "99th percentile": [format_seconds(p.median("step_p99_seconds")) for p in points],
        "longest in any run": [format_seconds(p.spread("step_max_seconds").high) for p in points],
        "energy a step": [format_joules(p.median("joules_per_step")) for p in points],
        "a cell update": [format_joules(p.median("cell_joules")) for p in points],
        "to solution": [format_joules(p.median("solution_joules")) for p in points],
    }


def _add_tails_and_energy(page: Page, scaling: str, curves: list[Curve]) -> None:
    if not (figure := figures.tails_and_energy_figure(curves)):
        return
    metered = any(point.median("cell_joules") > 0 for curve in curves for point in curve.points)
    page.heading(f"Step-time tails{' and energy' * metered}", 3)
    energy = (
        "Energy is the GPUs' alone, and to solution it covers a run's timed steps or a whole solve."
        if metered
        else "No run measured energy."
    )
    page.figure(f"{scaling}-tails", figure, f"Over all ranks' steps. {energy}")
    for curve in curves:
        if len(curves) > 1:
            page.paragraph(f"{curve.label}:")
        _add_by_ranks(page, curve, _tail_and_energy_columns(curve.points))


def _add_findings(page: Page, curves: list[Curve]) -> None:
    page.heading("Findings")
    found = [(curve, run, f) for curve in curves for run in curve.runs for f in run.findings]
    if not found:
        page.paragraph("No run reported one.")
    for code, some in group_by(found, lambda entry: entry[2].code).items():
        where = (
            f"{label} at {rank_counts(run for _, run, _ in entries)}"
            for label, entries in group_by(some, lambda entry: entry[0].label).items()
        )
        _, run, finding = max(some, key=lambda entry: entry[1].ranks)
        hosts = Counter(host for _, _, each in some for host in set(each.hosts))
        named = f" Hosts named: {listing(host for host, _ in hosts.most_common())}." * bool(hosts)
        page.heading(code, 3)
        page.paragraph(f"In {plural(len(some), 'run')}: {'; '.join(where)}.{named}")
        page.paragraph(f"At {rank_counts([run])}: {finding.text}")


def _add_failures(page: Page, collection: Collection) -> None:
    page.heading("Failed runs")
    page.table(["run", "why"], ([str(x), record.reason] for x, record in collection.failed))
    for launch, _ in collection.failed[:MOST_LOGS]:
        if log := collection.masked(log_tail(launch.file(".log")))[-LOG_BYTES:]:
            with page.folded(f"End of the log: {launch}"):
                page.preformatted(log)


def _add_configs(page: Page, collection: Collection) -> None:
    page.heading("Configuration")
    for study in collection.studies:
        page.paragraph(f"{study.folder.name}: the command, less the varied keys and the output, is")
        words = study.words({}, Path("input.cfg"))
        launcher = masked_launcher(study.launcher, tuning_names(collection.runs))
        page.preformatted(f"{launcher} {shlex.join([study.haloapp, *words])}")
    for curve in collection.curves:
        runs = [run for point in curve.points for run in point.runs]
        with page.folded(f"Every key of {curve.label}, as the runs resolved it"):
            page.table(
                ["key", "value"],
                (
                    [key, " | ".join(dict.fromkeys(setting_text(r.config.get(key)) for r in runs))]
                    for key in runs[0].config
                    if key != "output"
                ),
            )


def _tiles(collection: Collection) -> list[tuple[str, str]]:
    runs = collection.runs
    counts = sorted({run.ranks for run in runs})
    fastest = max(
        (point for curve in collection.curves for point in curve.points),
        key=lambda point: point.median("gcells_per_s"),
    )
    shared = all(curve.on_one_gpu for curve in collection.curves)
    verified = sum(run.summary.get("verification") == "passed" for run in runs)
    return [
        ("ranks", " to ".join(dict.fromkeys(f"{n:,}" for n in (counts[0], counts[-1])))),
        (
            "one GPU, shared by all ranks" if shared else "ran on",
            listing((run.seats["gpu_name"][0] or "CPU" for run in runs), 2),
        ),
        (
            f"fastest point, at {rank_counts(fastest.runs)}",
            format_number(fastest.median("gcells_per_s"), "GCell/s"),
        ),
        ("runs verified", f"{verified} of {len(runs) + len(collection.failed)}"),
    ]


def _status(collection: Collection, hosts: list[HostRates], floors: Floors) -> int:
    """A dead host is in no finished run, so an incomplete study does not pass a floor either."""
    if collection.status == STATUS_WRONG_RESULT or any(checksums(collection.runs)):
        return STATUS_WRONG_RESULT
    if floors == Floors():
        return 0
    return STATUS_TOO_SLOW if any(host.verdict != PASS for host in hosts) else collection.status


def report(args: Namespace, quiet: bool = False) -> int:
    """Writes the page and its tables, and prints the headline and the warnings."""
    if args.efficiency > 100:
        raise UserError(f"--efficiency {args.efficiency:g}: give a percentage up to 100")
    sources = [Path(word) for word in args.words or ["study"]]
    collection = collect(sources)
    if args.baseline:
        collection.set_baseline(args.baseline)
    runs, least = collection.runs, args.efficiency / 100
    floors = Floors(args.min_gcells, args.min_link_gbs)
    named, hosts, warnings = suspects(runs), host_rates(collection, floors), cautions(collection)
    verdicts = [verdict(curve, least) for curve in collection.curves]
    verdicts += [*host_sections.headlines(named, hosts), f"Measured: {dates(runs)}."]

    page, path = Page(args.title, args.system), page_path("report", sources[0], args.output)
    page.tiles(_tiles(collection) + host_sections.tiles(hosts))
    page.bullets(verdicts)
    for text in warnings:
        page.warning(text)
    for scaling, curves in group_by(collection.curves, lambda curve: curve.scaling).items():
        _add_scaling(page, scaling, curves, least)
        _add_tails_and_energy(page, scaling, curves)
    host_sections.add_rates(page, hosts, floors)
    host_sections.add_outliers(page, runs, named)
    _add_findings(page, collection.curves)
    if collection.failed:
        _add_failures(page, collection)
    page.heading("Machine")
    page.table(["what", "value"], machine_rows(runs))
    _add_configs(page, collection)
    page.write(path, args.format)
    write_csv(beside(path, "-hosts.csv"), map(vars, hosts))
    write_run_tables(path, collection)
    lines = [*verdicts, *(f"Warning. {text}" for text in warnings)]
    lines.append(f"Wrote {path}, with CSV tables and figures beside it.")
    if not quiet:
        print(*map(printable, lines), sep="\n")
    return _status(collection, hosts, floors)
