"""What a study's page says of single hosts and links."""

import math

from halotools.groups import group_by
from halotools.page import Page
from halotools.study import figures
from halotools.study.floors import FAIL, NOT_JUDGED, PASS, Floors, HostRates
from halotools.study.measurement import Measurement
from halotools.study.outliers import Suspect, analysed_runs, found_slow_links
from halotools.study.panels import add_panels
from halotools.text import listing
from halotools.units import NOT_MEASURED, format_number, plural

MOST_ROWS = 15  # of slow hosts and slow links; the CSV files hold all
MOST_HOSTS = 32


def headlines(named: list[Suspect], hosts: list[HostRates]) -> list[str]:
    each = (f"{s.host} ({s.code} in {s.runs} of its {plural(s.judged_runs, 'run')})" for s in named)
    lines = [f"Found slow: {listing(each, 5)}."] if named else []
    by_verdict = group_by(hosts, lambda host: host.verdict)
    for verdict, words in ((FAIL, "Below a floor"), (NOT_JUDGED, "Not judged against a floor")):
        if some := by_verdict.get(verdict):
            lines.append(f"{words}: {listing((f'{h.host} ({h.reason})' for h in some), 5)}.")
    return lines + ["Every host that was measured passes the floors."] * (set(by_verdict) == {PASS})


def tiles(hosts: list[HostRates]) -> list[tuple[str, str]]:
    passed = sum(host.verdict == PASS for host in hosts)
    return [("hosts pass the floors", f"{passed:,} of {len(hosts):,}")] if hosts[0].verdict else []


def add_rates(page: Page, hosts: list[HostRates], floors: Floors) -> None:
    if all(math.isnan(host.gcells) for host in hosts):
        return
    page.heading("Hosts")
    more = f" These are the worst {MOST_HOSTS} of {len(hosts):,}; the CSV table has all."
    page.paragraph(
        "GCell/s is the host's slowest rank, computing alone, in its largest job. Link GB/s is its "
        "slowest link, latency included, unless the other end is blamed for that. Each is the "
        f"median over repeats, where that is lowest.{more * (len(hosts) > MOST_HOSTS)}"
    )
    rates = (("GCell/s", floors.gcells), ("link GB/s", floors.link_gbs))
    header = ["host", *(f"{name} (floor {floor:g})" if floor else name for name, floor in rates)]
    header += ["verdict", "why"] * bool(hosts[0].verdict)
    rows = (
        [h.host, format_number(h.gcells), format_number(h.link_gbs), h.verdict, h.reason]
        for h in hosts[:MOST_HOSTS]
    )
    failed = range(sum(host.verdict == FAIL for host in hosts))
    page.table(header, (row[: len(header)] for row in rows), failed)


def _times(ratio: float) -> str:
    return NOT_MEASURED if math.isnan(ratio) else f"{ratio:.2f}×"


def _add_slow(page: Page, what: str, header: list[str], rows: list[list[object]]) -> None:
    more = f"; the first {MOST_ROWS} follow" if len(rows) > MOST_ROWS else ""
    page.paragraph(f"{what}: {len(rows):,}{more}.")
    if rows:
        page.table(header, rows[:MOST_ROWS])


def add_outliers(page: Page, runs: list[Measurement], named: list[Suspect]) -> None:
    page.heading("Slow hosts and links")
    judged = analysed_runs(runs)
    if not judged:
        page.paragraph("Not judged: that takes analyze=on and several ranks.")
        return
    page.paragraph(
        "These are haloapp's own findings. It times each rank's compute without its neighbours, "
        "and each link alone, so the culprit is named and not the rank that waits for it. "
        "A ratio is the median over the runs that name the host or link."
    )
    largest = max(judged, key=lambda run: run.ranks)
    add_panels(
        page,
        "ranks",
        figures.rank_panels(largest, judged, named[:MOST_ROWS]),
        f"The blue dots are from {largest.path.name}. Red ones are ranks that any run found slow.",
    )
    _add_slow(
        page,
        "Hosts found slow",
        ["host", "finding", "over the usual time", "runs"],
        [[s.host, s.code, _times(s.ratio), f"{s.runs} of {s.judged_runs}"] for s in named],
    )
    if links := [link for link in found_slow_links(runs) if link.peer]:
        _add_slow(
            page,
            "Slow links, counted by the hosts at their ends",
            ["link", "blamed", "over the usual time", "runs"],
            [[f"{s.host} → {s.peer}", listing(s.blamed), _times(s.ratio), s.runs] for s in links],
        )
