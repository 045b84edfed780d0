"""halostudy report: the page, from the headline down to the machine and the configs."""

import shlex
from argparse import Namespace
from collections import Counter
from pathlib import Path

from halotools.errors import STATUS_TOO_SLOW, STATUS_WRONG_RESULT, UserError
from halotools.facts import dates, machine_rows, tuning_names
from halotools.groups import group_by
from halotools.page import Page, beside, page_path
from halotools.reader import setting_text
from halotools.study import curve_sections, host_sections, sizes
from halotools.study.cautions import cautions, checksums, rank_counts
from halotools.study.curves import Collection, Curve, collect
from halotools.study.floors import PASS, Floors, HostRates, host_rates
from halotools.study.headline import verdict
from halotools.study.masking import masked_launcher
from halotools.study.opening import opening
from halotools.study.outliers import suspects
from halotools.study.process import log_tail
from halotools.study.tables import write_csv, write_run_tables, write_sizes
from halotools.text import listing, printable
from halotools.units import (
    format_number,
    plural,
)

MOST_LOGS = 15
LOG_BYTES = 3000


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
    curves, sweeps = [c for c in collection.curves if c.scales], sizes.sweeps(collection.curves)
    verdicts = [*map(sizes.answer, sweeps), *(verdict(c, least) for c in curves if not c.family)]
    by_size = [verdict(curve, least) for curve in curves if curve.family]
    verdicts += [*host_sections.headlines(named, hosts), f"Measured: {dates(runs)}."]

    page, path = Page(args.title, args.system), page_path("report", sources[0], args.output)
    lead = opening(collection, sweeps, named, hosts, least)
    lead.add_to(page)
    page.heading("In detail")
    page.tiles(_tiles(collection) + host_sections.tiles(hosts))
    page.bullets(verdicts)
    if by_size:
        with page.folded("How each size scales over ranks"):
            page.bullets(by_size)
    for text in warnings:
        page.warning(text)
    if sweeps:
        curve_sections.add_sizes(page, sweeps)
    for scaling, alike in group_by(curves, lambda curve: curve.scaling).items():
        curve_sections.add_scaling(page, scaling, alike, least)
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
    if sweeps:
        write_sizes(path, sweeps)
    lines = [*lead.alarms, " ".join(lead.sentences), "", *by_size, *verdicts]
    lines += [f"Warning. {text}" for text in warnings]
    lines.append(f"Wrote {path}, with CSV tables and figures beside it.")
    if not quiet:
        print(*map(printable, lines), sep="\n")
    return _status(collection, hosts, floors)
