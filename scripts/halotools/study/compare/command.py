"""halostudy compare: reads the studies, and writes the page and every other format."""

from argparse import Namespace

from halotools.errors import STATUS_BAD_INPUT, UserError
from halotools.files import write_file
from halotools.groups import grouped
from halotools.links import is_links
from halotools.page import Page, beside, page_path
from halotools.plot.describe import short_names
from halotools.study.compare import causes, charts, formats, verdicts
from halotools.study.compare.matrices import compare_links
from halotools.study.compare.pairs import Side, read_side
from halotools.study.compare.verdicts import Comparison
from halotools.study.folder import DEFINITION
from halotools.text import listing, printable
from halotools.units import NOT_MEASURED, format_change, format_seconds

MOST_HOSTS = 30  # the JSON holds all


def _add_points(page: Page, comparison: Comparison) -> None:
    page.heading("Points")
    if comparison.compared:
        page.figure(
            "changes",
            charts.changes_figure(comparison),
            "The median over the new repeats, with a line from the fastest to the slowest. A point "
            "is slower if it lies beyond both the threshold and its noise.",
        )
    rows = list(map(formats.point_row, comparison.outcomes))
    grave = comparison.having(*verdicts.FAULTS)
    page.table(formats.POINT_COLUMNS, rows, set(map(comparison.outcomes.index, grave)))
    for note in formats.table_notes(comparison):
        page.paragraph(note)


def _add_parts(page: Page, comparison: Comparison) -> None:
    rows = []
    for outcome in comparison.compared:
        before, after = causes.part_seconds(outcome.old.runs), causes.part_seconds(outcome.new.runs)
        cells = [
            f"{format_seconds(before[part])} → {format_seconds(after[part])}"
            if before[part] >= 0 or after[part] >= 0
            else NOT_MEASURED
            for part in causes.PARTS
        ]
        if set(cells) != {NOT_MEASURED}:
            rows.append([outcome.new.name, *cells])
    if rows:
        with page.folded("The parts of the step, each timed alone: baseline → new, best repeat"):
            page.table(["point", *causes.PARTS], rows)


def _add_hosts(page: Page, comparison: Comparison) -> None:
    found = ((outcome, *item) for outcome in comparison.outcomes for item in outcome.hosts.items())
    named = grouped((host, f"{outcome.new.name}: {why}") for outcome, host, why in found)
    if named:
        page.heading("Hosts that slowed")
        if len(named) > MOST_HOSTS:
            page.paragraph(f"The first {MOST_HOSTS} of {len(named):,}. The JSON has them all.")
        hosts = sorted(named, key=lambda host: -len(named[host]))[:MOST_HOSTS]
        page.table(["host", "evidence"], ([host, "; ".join(named[host])] for host in hosts))


def _add_differences(page: Page, comparison: Comparison) -> None:
    if any(outcome.old.runs and outcome.new.runs for outcome in comparison.outcomes):
        page.heading("Configs and machines")
        if rows := formats.difference_rows(comparison):
            page.table(formats.DIFFERENCE_COLUMNS, ([*row[:3], row[3] or "all"] for row in rows))
        else:
            page.paragraph("Nothing that the files record differs.")


def _day(side: Side) -> str:
    return side.measured.partition("T")[0].replace("-", "\N{NON-BREAKING HYPHEN}") or NOT_MEASURED


def _add_trend(page: Page, comparisons: list[Comparison]) -> None:
    baseline = comparisons[0].baseline
    names = short_names([side.source for side in (baseline, *(c.new for c in comparisons))])
    page.heading("Trend")
    if lines := charts.trend(comparisons):
        figure = charts.trend_figure(lines, names, comparisons[0].threshold)
        page.figure(
            "trend", figure, "Medians over repeats. A gap is a point that was not compared."
        )
    rows = [[names[0], _day(baseline), "The baseline.", ""]]
    seen: list[object] = []
    for name, each in zip(names[1:], comparisons, strict=True):
        fresh = (d.name for d in each.differences if d not in seen)
        rows.append([name, _day(each.new), each.headline, listing(fresh)])
        seen = list(each.differences)
    page.table(["study", "measured", "against the baseline", "newly different"], rows)


def _fill_page(page: Page, comparisons: list[Comparison]) -> None:
    last = comparisons[-1]
    page.paragraph(f"Baseline: {last.baseline}. New: {last.new}.")
    (page.warning if last.status(strict=True) else page.paragraph)(last.headline)
    worst = max((outcome.changes[0].ratio for outcome in last.compared), default=None)
    tiles = [
        ("points compared", f"{len(last.compared)} of {len(last.outcomes)}"),
        ("slower beyond threshold and noise", str(len(last.having(verdicts.SLOWER)))),
        ("with a wrong answer", str(len(last.having(verdicts.WRONG)))),
    ]
    page.tiles(tiles + ([("the worst change in time", format_change(worst))] if worst else []))
    page.bullets(formats.reasons(last))
    for text in last.warnings:
        page.warning(text)
    if len(comparisons) > 1:
        _add_trend(page, comparisons)
    _add_points(page, last)
    _add_parts(page, last)
    _add_hosts(page, last)
    _add_differences(page, last)


def _compare_studies(args: Namespace, page: Page) -> formats.Result:
    """The last study decides the status. Those between it and the baseline make the trend."""
    baseline = read_side(args.baseline)
    comparisons = [Comparison(baseline, read_side(new), args.threshold / 100) for new in args.new]
    last = comparisons[-1]
    status = last.status(args.strict)
    _fill_page(page, comparisons)
    return formats.Result(
        status,
        formats.as_text(last),
        formats.as_json(comparisons, status),
        formats.as_junit(last, page.title, status),
        formats.reasons(last)[0].rstrip(".") if status == STATUS_BAD_INPUT else "",
    )


def compare(args: Namespace) -> int:
    page, path = Page(args.title, args.system), page_path("compare", args.new[-1], args.output)
    json_path = beside(path, ".json")
    if json_path.name == DEFINITION and (json_path.parent / "runs").is_dir():
        raise UserError(f"{json_path} defines a study and would be replaced; give another --output")
    of_links = args.baseline.is_file() and is_links(args.baseline)
    result = (compare_links if of_links else _compare_studies)(args, page)
    print(result.json.rstrip() if args.json else "\n".join(map(printable, result.text.split("\n"))))
    page.write(path, args.format)
    write_file(json_path, result.json, b'\n "headline": ')
    write_file(beside(path, ".xml"), result.junit, formats.JUNIT_CLASS.encode())
    if not args.json:
        print(printable(f"Wrote {path}, with JSON, JUnit XML and figures beside it."))
    if result.why_refused:
        raise UserError(f"cannot compare: {result.why_refused}")
    return result.status
