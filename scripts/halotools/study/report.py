"""halostudy report: the page, from the headline down to the machine and the configs."""

import math
import shlex
from collections import Counter
from pathlib import Path

import numpy as np

from halotools.reader import PHASES, setting_text
from halotools.study import figures
from halotools.study.cautions import cautions, listing, rank_counts
from halotools.study.curves import Collection, Curve, Point, Spread, collect, group_by
from halotools.study.document import Document
from halotools.study.measurement import Measurement
from halotools.study.outliers import Suspect, judged_runs, link_standings, suspects
from halotools.study.process import log_tail
from halotools.study.tables import write_tables
from halotools.style import PHASE_LABELS
from halotools.units import (
    NOT_MEASURED,
    format_exposed,
    format_hidden,
    format_number,
    format_percent,
    format_residual,
    format_seconds,
    plural,
)

GOOD_EFFICIENCY = 0.8
NEARLY_IDEAL = 0.95  # no cause is sought above this
MOST_ROWS = 15  # of slow hosts, slow links and logs; the CSV files hold all
LOG_BYTES = 3000
POINT_COLUMNS = (
    "ranks", "hosts", "split", "runs", "step", "spread", "GCell/s",
    "speed\N{NON-BREAKING HYPHEN}up", "efficiency", "compute", "exposed", "hidden",
)  # fmt: skip


def _cause(curve: Curve, base: Point, last: Point) -> str:
    """Splits the time lost against ideal scaling into compute and exposed exchange."""
    ideal = base.ranks / last.ranks if curve.scaling == "strong" else 1.0
    if curve.on_one_gpu:
        ideal *= last.ranks / base.ranks
    lost, compute = (
        last.median(key) - ideal * base.median(key)
        for key in ("seconds_per_step", "compute_seconds")
    )
    if math.isnan(compute):
        return "With analyze=off, the runs do not say why."
    share = min(max(compute / lost, 0.0), 1.0)
    if any(run.contended for run in last.runs):
        why = "ranks share a processor"
    elif curve.scaling == "strong":
        why = "small boxes, shared memory bandwidth or a slow rank"
    else:
        why = "shared memory bandwidth or a slow rank"
    text = (
        f"Of the {format_seconds(lost)} lost per step, {format_percent(1 - share)} is exposed "
        f"{'communication' if curve.reduces else 'exchange'} and {format_percent(share)} slower "
        f"compute{f' ({why})' * (share >= 0.25)}."
    )
    if curve.reduces:
        text += f" The reductions alone take {format_seconds(last.median('reduction_seconds'))}."
    return text


def _solve_text(base: Point, last: Point) -> str:
    """A larger grid may take more iterations, which an efficiency per iteration does not show."""
    if math.isnan(last.solve_seconds):
        return ""
    text = (
        f" The solve takes {plural(round(last.iterations), 'iteration')} and "
        f"{format_seconds(last.solve_seconds)}"
    )
    if base.solve_seconds > 0 and base.iterations != last.iterations:
        text += (
            f", against {base.iterations:,.0f} and {format_seconds(base.solve_seconds)} at "
            f"{rank_counts(base.runs)}; efficiency is per iteration, and leaves that change out"
        )
    return f"{text}."


def verdict(curve: Curve) -> str:
    """Where the curve ends, where it bends, and why."""
    base, last = curve.baseline, curve.points[-1]
    kind = "" if curve.scaling in curve.label else f"{curve.scaling}, "
    text = (
        f"{curve.label} ({kind}{curve.size}): "
        f"{format_seconds(last.median('seconds_per_step'))} a step at {rank_counts(last.runs)}"
    )
    if base is None or base is last:
        return f"{text}.{_solve_text(last, last)}"
    if curve.on_one_gpu:  # the ideal is to lose nothing by splitting the work
        share = curve.speedup(last).median
        text += (
            f" on one shared GPU, which keeps {format_percent(share)} of its rate with "
            f"{rank_counts(base.runs)}."
        )
    else:
        share = curve.efficiency(last).median
        text += f", {format_percent(share)} efficient against {rank_counts(base.runs)}."
        later = [point for point in curve.points if point.ranks > base.ranks]
        if bend := next((p for p in later if curve.efficiency(p).median < GOOD_EFFICIENCY), None):
            text += f" It first falls below {GOOD_EFFICIENCY:.0%} at {rank_counts(bend.runs)}."
    if share < NEARLY_IDEAL:
        text += f" {_cause(curve, base, last)}"
    return text + _solve_text(base, last)


def _relative_range(spread: Spread) -> str:
    low, high = (100 * (end / spread.median - 1) for end in (spread.low, spread.high))
    return f"\N{MINUS SIGN}{abs(low):.0f}/+{high:.0f}%"


def _point_row(curve: Curve, point: Point) -> list[str]:
    seconds = point.spread("seconds_per_step")
    cells = [
        f"{point.ranks:,}{'*' * (point is curve.baseline)}",
        format_number(point.median("hosts")),
        "\N{MULTIPLICATION SIGN}".join(map(str, point.runs[0].config["process_grid"])),
        str(len(point.runs)),
        format_seconds(seconds.median),
        _relative_range(seconds) if len(point.runs) > 1 else NOT_MEASURED,
        format_number(point.median("gcells_per_s")),
        format_number(curve.speedup(point).median),
        format_percent(curve.efficiency(point).median),
        format_seconds(point.median("compute_seconds")),
        format_exposed(point.median("exposed_seconds"), point.median("exposed_uncertainty")),
        format_hidden(point.median("hidden"), point.median("hidden_uncertainty")),
    ]
    return [text.replace(" ", "\N{NO-BREAK SPACE}") for text in cells]


def _add_by_ranks(page: Document, curve: Curve, columns: dict[str, list[str]]) -> None:
    """A row for each point. Leaves out the columns that none of them measured."""
    kept = {name: texts for name, texts in columns.items() if set(texts) != {NOT_MEASURED}}
    if kept:
        ranks = [f"{point.ranks:,}" for point in curve.points]
        page.table(["ranks", *kept], zip(ranks, *kept.values(), strict=True))


def _solver_columns(points: list[Point]) -> dict[str, list[str]]:
    return {
        "reductions alone, a step": [format_seconds(p.median("reduction_seconds")) for p in points],
        "iterations": [format_number(p.iterations) for p in points],
        "residual": [format_residual(p.median("residual")) for p in points],
        "time to solution": [format_seconds(p.solve_seconds) for p in points],
    }


def _phase_columns(points: list[Point]) -> dict[str, list[str]]:
    def both(point: Point, name: str) -> str:
        mean, most = point.phase(name, np.mean), point.phase(name, np.max)
        return f"{format_seconds(mean)} ({format_seconds(most)})" if most > 0 else NOT_MEASURED

    return {PHASE_LABELS[name]: [both(point, name) for point in points] for name in PHASES}


def _add_scaling(page: Document, scaling: str, curves: list[Curve]) -> None:
    page.heading(f"{scaling.capitalize()} scaling")
    page.saved_figure(
        scaling,
        figures.scaling_figure(curves),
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
    page.saved_figure(
        f"{scaling}-exposed",
        figures.exposed_figure(analysed),
        "The step less its computing alone: what communication still costs after overlap. "
        "Below zero is noise.",
    )
    page.saved_figure(
        f"{scaling}-phases",
        figures.phases_figure(analysed),
        "Each phase's mean over ranks. Phases overlap, so they do not add up to the step.",
    )
    for curve in analysed:
        with page.folded(f"Phases of {curve.label}: mean over ranks (slowest rank)"):
            _add_by_ranks(page, curve, _phase_columns(curve.points))


def _times(ratio: float) -> str:
    return NOT_MEASURED if math.isnan(ratio) else f"{ratio:.2f}×"


def _add_slow(page: Document, what: str, header: list[str], rows: list[list[object]]) -> None:
    more = f"; the first {MOST_ROWS} follow" if len(rows) > MOST_ROWS else ""
    page.paragraph(f"{what}: {len(rows):,}{more}.")
    if rows:
        page.table(header, rows[:MOST_ROWS])


def _add_outliers(page: Document, runs: list[Measurement], named: list[Suspect]) -> None:
    page.heading("Slow hosts and links")
    judged = judged_runs(runs)
    if not judged:
        page.paragraph("Not judged: that takes analyze=on and several ranks.")
        return
    page.paragraph(
        "These are haloapp's own findings. It times each rank's compute without its neighbours, "
        "and each link alone, so the culprit is named and not the rank that waits for it. "
        "A ratio is the median over the runs that name the host or link."
    )
    largest = max(judged, key=lambda run: run.ranks)
    page.saved_figure(
        "ranks",
        figures.ranks_figure(largest, judged, named[:MOST_ROWS]),
        f"The blue dots are from {largest.path.name}. Red ones are ranks that any run found slow.",
    )
    _add_slow(
        page,
        "Hosts found slow",
        ["host", "finding", "over the usual time", "runs"],
        [[s.host, s.code, _times(s.ratio), f"{s.runs} of {s.judged_runs}"] for s in named],
    )
    if links := [link for link in link_standings(runs) if link.peer]:
        _add_slow(
            page,
            "Slow links, counted by the hosts at their ends",
            ["link", "blamed", "over the usual time", "runs"],
            [[f"{s.host} → {s.peer}", listing(s.blamed), _times(s.ratio), s.runs] for s in links],
        )


def _blame(named: list[Suspect]) -> list[str]:
    each = (f"{s.host} ({s.code} in {s.runs} of its {plural(s.judged_runs, 'run')})" for s in named)
    return [f"Found slow: {listing(each, 5)}."] if named else []


def _add_findings(page: Document, curves: list[Curve]) -> None:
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


def _add_failures(page: Document, collection: Collection) -> None:
    page.heading("Failed runs")
    page.table(["run", "why"], ([str(x), record.reason] for x, record in collection.failed))
    for launch, _ in collection.failed[:MOST_ROWS]:
        if log := log_tail(launch.file(".log"), LOG_BYTES):
            with page.folded(f"End of the log: {launch}"):
                page.preformatted(log)


def _add_machine(page: Document, runs: list[Measurement]) -> None:
    def seen(column: str) -> list[object]:
        return sorted({value for run in runs for value in run.seats[column].tolist() if value})

    created = sorted(run.machine["created"] for run in runs if run.machine.get("created"))
    drivers = (f"{int(str(v)) // 1000}.{int(str(v)) % 1000 // 10}" for v in seen("driver_version"))
    rows = {
        f"hosts ({len(seen('host')):,})": listing(seen("host")),
        "GPU": listing(seen("gpu_name")),
        "CUDA driver": listing(drivers),
        "threads per rank": listing(seen("threads")),
        **{
            key.replace("_", " "): listing(run.machine.get(key) for run in runs)
            for key in runs[0].machine
            if key != "created"
        },
        "measured": " to ".join(created[:1] + created[1:][-1:]),
    }
    page.heading("Machine")
    page.table(["what", "value"], (row for row in rows.items() if row[1]))


def _add_configs(page: Document, collection: Collection) -> None:
    page.heading("Configuration")
    for study in collection.studies:
        page.paragraph(f"{study.folder.name}: the command, less the varied keys and the output, is")
        words = study.words({}, Path("input.cfg"))
        page.preformatted(f"{study.launcher} {shlex.join([study.haloapp, *words])}")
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


def write_report(
    sources: list[Path],
    output: Path | None = None,
    baseline: int | None = None,
    picture_format: str = "png",
) -> str:
    """Returns the headline and the warnings, for a terminal."""
    collection = collect(sources)
    if baseline:
        collection.set_baseline(baseline)
    runs = collection.runs
    named, warnings = suspects(runs), cautions(collection)
    verdicts = [*map(verdict, collection.curves), *_blame(named)]

    page = Document("haloapp scaling study", "report", sources[0], output, picture_format)
    page.tiles(_tiles(collection))
    page.bullets(verdicts)
    for text in warnings:
        page.warning(text)
    for scaling, curves in group_by(collection.curves, lambda curve: curve.scaling).items():
        _add_scaling(page, scaling, curves)
    _add_outliers(page, runs, named)
    _add_findings(page, collection.curves)
    if collection.failed:
        _add_failures(page, collection)
    _add_machine(page, runs)
    _add_configs(page, collection)
    page.write(page.path)
    write_tables(page.stem, collection)
    lines = [*verdicts, *(f"Warning. {text}" for text in warnings)]
    return "\n".join([*lines, f"Wrote {page.path}, with CSV tables and figures beside it."])
