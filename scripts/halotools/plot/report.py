"""One page for one run."""

import math

import numpy as np
from numpy.typing import NDArray

from halotools.facts import machine_rows
from halotools.groups import grouped
from halotools.page import Page
from halotools.plot import charts, describe
from halotools.plot.field import MIDDLE_PLANES, draw_field
from halotools.plot.timeline import Choice, draw_timeline
from halotools.reader import PHASES, Run, setting_text
from halotools.text import printable
from halotools.units import (
    NOT_MEASURED,
    format_bytes,
    format_joules,
    format_number,
    format_percent,
    format_residual,
    format_seconds,
    plural,
)

SLOWEST_LINKS = 8


def _rank_name(run: Run, rank: int) -> str:
    return f"{rank} ({run.seats['host'][rank]})"


def _add_overview(page: Page, run: Run) -> None:
    summary, config = run.summary, run.config
    page.paragraph(
        f"{describe.equation(run)} with {config.get('stencil')} "
        f"in {config.get('precision')} precision on "
        f"{' x '.join(map(str, config['grid']))} cells, to step {summary['step']:,}. "
        f"{plural(run.ranks, 'rank')} on "
        f"{plural(len(run.hosts), 'host')}, {describe.hardware(run)}; "
        f"{describe.settings(run, ('transport', 'schedule', 'priority', 'fuse', 'work'))}."
    )
    if solution := describe.solution(run):
        (page.paragraph if summary["converged"] else page.warning)(solution)
    for note in describe.caveats(run):
        page.warning(note)
    reductions = summary.get("reduction_seconds")
    exposed = "exchange" if reductions is None else "exchange and reductions"
    overlap = "overlap" if reductions is None else "overlap of the exchange"
    tiles = [
        ("a step", format_seconds(summary.get("seconds_per_step"))),
        ("compute alone", format_seconds(summary.get("compute_seconds"))),
        ("exchange alone", format_seconds(summary.get("exchange_seconds"))),
        ("reductions alone", format_seconds(reductions)),
        (f"{exposed} still exposed, a step", describe.exposed_text(run)),
        (f"{overlap} achieved (hidden)", describe.hidden_text(run)),
        ("99% of steps are within", format_seconds(summary.get("step_p99_seconds"))),
        ("the longest step", format_seconds(summary.get("step_max_seconds"))),
        ("network GB/s", format_number(summary.get("network_gbs") or None)),
        ("GCell/s", format_number(summary.get("gcells_per_s"))),
        ("GPU energy a step", format_joules(summary.get("joules_per_step"))),
    ]
    effective, copy = summary.get("effective_bandwidth_gbs"), summary.get("copy_bandwidth_gbs")
    # With fuse or work, a step does not move each cell exactly once.
    if effective and copy and config.get("fuse", 1) == config.get("work", 1) == 1:
        tiles.append(("of copy bandwidth", format_percent(effective / copy)))
    tiles.append(("relative residual", format_residual(summary.get("residual"))))
    verdict = str(summary.get("verification"))
    halos_only = verdict == "passed" and not run.answer_checked
    tiles.append(("verification", "halos only" if halos_only else verdict))
    page.tiles(tile for tile in tiles if tile[1] != NOT_MEASURED)
    if summary.get("seconds_per_step") and summary.get("compute_seconds"):
        page.figure(
            "parts",
            charts.draw_parts(run),
            "Each part is timed without the others. Overlap can bring the step below their sum.",
        )


def _add_findings(page: Page, run: Run) -> None:
    page.heading("Findings")
    if not run.findings:
        page.paragraph(
            "None." if run.summary.get("compute_seconds") else "None: the run had no analysis."
        )
        return
    page.bullets(f"{finding.text} [{finding.code}]" for finding in run.findings)
    named = [
        (finding.code, host, describe.ranges(ranks))
        for finding in run.findings
        if len(finding.ranks) < run.ranks
        for host, ranks in grouped(zip(finding.hosts, finding.ranks, strict=True)).items()
    ]
    if named:
        with page.folded("The hosts and ranks that the findings name"):
            page.table(("finding", "host", "ranks"), named)


def _add_timeline(page: Page, run: Run) -> None:
    if len(run.trace["rank"]) == 0:
        return
    page.heading("Timeline")
    caption = (
        "Steps from the analysis pass. Hatching is time beyond what the kernel takes alone; it is "
        "drawn first, though it may be spread through the span."
    )
    if run.config.get("backend") == "cpu":
        caption += " On the CPU backend the lanes emulate streams."
    page.figure("timeline", draw_timeline([run], Choice()), caption)


def _add_phases(page: Page, run: Run) -> None:
    rows = []
    for name, seconds in run.phases.items():
        present = seconds[seconds > 0]  # the ranks that have this phase
        if present.size == 0:
            continue
        spread = map(float, (present.min(), present.mean(), present.max()))
        slowest = _rank_name(run, int(np.nanargmax(seconds)))
        rows.append((PHASES[name], *map(format_seconds, spread), slowest))
    if rows:
        page.heading("Phases")
        page.paragraph("Each rank's median time per step. Phases overlap, so they do not add up.")
        page.table(("phase", "min", "mean", "max", "slowest rank"), rows)


def _add_levels(page: Page, run: Run) -> None:
    if (levels := run.levels) is None:
        return
    page.heading("Levels")
    if levels["compute_seconds"][0] > 0:
        caption = "Multigrid's levels, each timed alone. Time above the dashes is latency."
        page.figure("levels", charts.draw_levels(levels), caption)
    columns = {
        "level": list(levels["level"]),
        "largest box": [" x ".join(map(str, box)) for box in levels["box"]],
        "each rank has": ["all of it" if whole else "a share" for whole in levels["whole"]],
        "messages": list(levels["messages"]),
        "sent": list(map(format_bytes, levels["message_bytes"])),
        "gathered": list(map(format_bytes, levels["gathered_bytes"])),
        "compute": list(map(format_seconds, levels["compute_seconds"])),
        "exchange": list(map(format_seconds, levels["exchange_seconds"])),
    }
    page.table(list(columns), zip(*columns.values(), strict=True))


def _add_times(page: Page, run: Run) -> None:
    if run.step_seconds.size:
        page.heading("Steps")
        caption = "The timed loop."
        if run.steps_per_sample > 1:
            caption += f" Each point is the mean of {run.steps_per_sample:,} steps."
        page.figure("steps", charts.draw_steps(run), caption)
    if run.ranks > 1 and (figure := charts.draw_ranks(run)):
        page.heading("Ranks")
        page.figure(
            "ranks",
            figure,
            "Each rank uncoupled from its neighbours. The dashes are the median, and ranks that "
            "slow_ranks names are red.",
        )


def _coverage(run: Run, timed: NDArray[np.intp]) -> str:
    """Of the pairs of hosts or, on one host, of ranks."""
    whose = "hosts" if len(run.hosts) > 1 else "ranks"
    names = run.seats["host" if whose == "hosts" else "rank"]
    ends = zip(*(names[run.links[end][timed]] for end in ("source", "destination")), strict=True)
    seen = len({frozenset(pair) for pair in ends if pair[0] != pair[1]})
    pairs = math.comb(len(set(names)), 2)
    if seen == pairs:
        return ""
    return (
        f"Only neighbours were timed: {seen:,} of the {pairs:,} pairs of {whose}, or "
        f"{format_number(100 * seen / pairs)}%. haloapp --links times them all."
    )


def _add_links(page: Page, run: Run) -> None:
    links = run.links
    timed = np.flatnonzero(links["seconds"] > 0)
    if timed.size == 0:
        return
    slowest = timed[np.argsort(-links["seconds"][timed], kind="stable")[:SLOWEST_LINKS]]
    page.heading("Links")
    page.paragraph(
        f"Each message timed alone, slowest first: {len(slowest)} of {timed.size:,}. "
        f"The median takes {format_seconds(float(np.median(links['seconds'][timed])))}."
    )
    if coverage := _coverage(run, timed):
        page.paragraph(coverage)
    sizes, seconds = links["bytes"][slowest], links["seconds"][slowest]
    columns = {
        "from rank": [_rank_name(run, rank) for rank in links["source"][slowest]],
        "to rank": [_rank_name(run, rank) for rank in links["destination"][slowest]],
        "path": list(links["path"][slowest]),
        "size": list(map(format_bytes, sizes)),
        "time": list(map(format_seconds, seconds)),
        "GB/s": list(map(format_number, sizes / seconds / 1e9)),
    }
    if "latency_seconds" in links:
        columns["latency"] = list(map(format_seconds, links["latency_seconds"][slowest]))
    if "bandwidth_gbs" in links:
        columns["GB/s beyond it"] = list(map(format_number, links["bandwidth_gbs"][slowest]))
    page.table(list(columns), zip(*columns.values(), strict=True))


def _add_field(page: Page, run: Run) -> None:
    if run.variables:
        page.heading("Field")
        figure = draw_field([run], run.variables[0], MIDDLE_PLANES)
        page.figure("field", figure, "The middle plane along each axis.")


def _add_checks(page: Page, run: Run) -> None:
    checks = run.checks
    if len(checks["text"]):
        page.heading("Verification")
        page.bullets(
            f"{'FAILED' if not passed else 'passed' if counted else 'not counted'}: {text}"
            for passed, counted, text in zip(
                checks["passed"], checks["counted"], checks["text"], strict=True
            )
        )


def _add_reference(page: Page, run: Run) -> None:
    page.heading("Reference")
    with page.folded("Settings, as a config file"):
        page.preformatted("\n".join(f"{k} = {setting_text(v)}" for k, v in run.config.items()))
    with page.folded("Summary"):
        rows = ((k, NOT_MEASURED if v is None else setting_text(v)) for k, v in run.summary.items())
        page.table(("key", "value"), rows)
    with page.folded("Machine"):
        page.table(("key", "value"), machine_rows([run]))
        seats = run.seats
        hosts = grouped(zip(seats["host"], seats["rank"].tolist(), strict=True))
        page.table(
            ("host", "ranks", "threads", "GPUs"),
            (
                (
                    host,
                    describe.ranges(ranks),
                    seats["threads"][ranks].sum(),
                    len(set(seats["gpu_uuid"][ranks]) - {""}),
                )
                for host, ranks in hosts.items()
            ),
        )


def run_page(run: Run) -> Page:
    page = Page(f"haloapp: {printable(run.path.name)}")
    _add_overview(page, run)
    _add_findings(page, run)
    _add_timeline(page, run)
    _add_phases(page, run)
    _add_levels(page, run)
    _add_times(page, run)
    _add_links(page, run)
    _add_field(page, run)
    _add_checks(page, run)
    _add_reference(page, run)
    return page
