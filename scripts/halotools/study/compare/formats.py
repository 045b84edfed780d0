"""A comparison as tables of text, as JSON and as JUnit XML."""

import json
import math
from dataclasses import asdict, dataclass
from xml.etree import ElementTree

from halotools.study.compare import noise, verdicts
from halotools.study.compare.causes import part_seconds
from halotools.study.compare.pairs import Entry, Side
from halotools.study.compare.verdicts import Comparison, Outcome
from halotools.study.curves import Spread
from halotools.text import aligned, listing, printable
from halotools.units import NOT_MEASURED, format_change, format_seconds

POINT_COLUMNS = (
    "point", "runs", "figure", "baseline", "new", "change", "noise", "verdict", "cause",
)  # fmt: skip
DIFFERENCE_COLUMNS = ("what differs", "baseline", "new", "where")
JUNIT_CLASS = "halostudy.compare"
JUNIT_TAGS = {
    **dict.fromkeys(verdicts.FAULTS, "error"),
    **dict.fromkeys((verdicts.WRONG, verdicts.SLOWER), "failure"),
    **dict.fromkeys(verdicts.PASSED, ""),
    verdicts.NEW: "skipped",
}
MOST_DIFFERENCES = 30  # in a table; the JSON holds all


@dataclass(frozen=True)
class Result:
    status: int
    text: str
    json: str
    junit: bytes
    why_refused: str = ""  # with the status of bad input


def _time(spread: Spread) -> str:
    return format_seconds(spread.median) + f" ({spread.range_text})" * (spread.low < spread.high)


def point_row(outcome: Outcome) -> list[str]:
    runs = f"{len(outcome.old.runs)}, {len(outcome.new.runs)}"
    times = [NOT_MEASURED] * 5
    if outcome.changes:
        change = outcome.changes[0]
        times = [change.figure, _time(change.before), _time(change.after)]
        times += [format_change(change.ratio), f"{outcome.noise - 1:.1%}"]
    return [outcome.new.name, runs, *times, outcome.verdict, ", ".join(outcome.causes)]


def table_notes(comparison: Comparison) -> list[str]:
    quiet = any(outcome.changes[0].figure == noise.QUIET for outcome in comparison.compared)
    return ["The quiet step is a run's time per step at its fastest, without stalls."] * quiet


def difference_rows(comparison: Comparison) -> list[list[str]]:
    rows = [
        [each.name, each.baseline, each.new, listing(each.hosts, 5) or "; ".join(each.points)]
        for each in comparison.differences
    ]
    if len(rows) > MOST_DIFFERENCES:
        rows[MOST_DIFFERENCES:] = [[f"{len(rows) - MOST_DIFFERENCES} more in the JSON", "", "", ""]]
    return rows


def reasons(comparison: Comparison) -> list[str]:
    return [
        f"{outcome.new.name}: {verdict}: {outcome.reason}."
        for verdict in verdicts.GRAVEST_FIRST
        for outcome in comparison.having(verdict)
        if outcome.reason
    ]


def as_text(comparison: Comparison) -> str:
    changed = [
        f"  {name}: {was} -> {now}" + f" ({where})" * bool(where) if was or now else f"  {name}"
        for name, was, now, where in difference_rows(comparison)
    ]
    paragraphs = [
        [f"Baseline: {comparison.baseline}", f"New: {comparison.new}"],
        aligned([POINT_COLUMNS, *map(point_row, comparison.outcomes)]),
        table_notes(comparison),
        reasons(comparison),
        ["What differs:", *changed] if changed else [],
        [f"Warning. {text}" for text in comparison.warnings],
        [comparison.headline],
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs if lines)


def _measured(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _entry_json(entry: Entry) -> dict[str, object] | None:
    if not entry.runs:
        return None
    seconds = Spread.of(run.figure("seconds_per_step") for run in entry.runs)
    return {
        "runs": len(entry.runs),
        "measured": max(run.created for run in entry.runs) or None,
        "seconds_per_step": seconds.median,
        "seconds_per_step_min": seconds.low,
        "seconds_per_step_max": seconds.high,
        **{f"{part}_seconds": _measured(s) for part, s in part_seconds(entry.runs).items()},
    }


def _point_json(outcome: Outcome) -> dict[str, object]:
    change = next(iter(outcome.changes), None)
    return {
        "name": outcome.new.name,
        "varied": outcome.new.varied,
        "ranks": outcome.new.ranks,
        "verdict": outcome.verdict,
        "reason": outcome.reason,
        "figure": change.figure if change else None,
        "change": change.ratio - 1 if change else None,
        "noise": _measured(outcome.noise - 1),
        "causes": list(outcome.causes),
        "hosts": outcome.hosts,
        "baseline": _entry_json(outcome.old),
        "new": _entry_json(outcome.new),
    }


def _side_json(side: Side) -> dict[str, object]:
    return {"source": str(side.source), "measured": side.measured or None}


def _comparison_json(comparison: Comparison) -> dict[str, object]:
    return {
        "new": _side_json(comparison.new),
        "headline": comparison.headline,
        "points": list(map(_point_json, comparison.outcomes)),
    }


def as_json(comparisons: list[Comparison], status: int) -> str:
    *earlier, last = comparisons
    whole = {
        "status": status,
        "threshold": last.threshold,
        "baseline": _side_json(last.baseline),
        **_comparison_json(last),
        "differences": list(map(asdict, last.differences)),
        "warnings": last.warnings,
        "earlier": list(map(_comparison_json, earlier)),
    }
    return json.dumps(whole, indent=1, allow_nan=False) + "\n"


def as_junit(comparison: Comparison, name: str, status: int) -> bytes:
    """A test case for each point, and one for the status, so that a dashboard agrees with it."""
    cases = [(o.new.name, JUNIT_TAGS[o.verdict], o.verdict, o.reason) for o in comparison.outcomes]
    if status and not comparison.having(*verdicts.FAULTS):
        cases.append(("the comparison", "error", f"status {status}", comparison.headline))
    return junit(name, comparison.new.measured, cases, as_text(comparison))


def junit(name: str, measured: str, cases: list[tuple[str, str, str, str]], text: str) -> bytes:
    """A case is its name, its tag or none for a pass, and the two parts of its message."""
    root, tags = ElementTree.Element("testsuites"), [tag for _, tag, _, _ in cases]
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=printable(name),
        tests=str(len(cases)),
        failures=str(tags.count("failure")),
        errors=str(tags.count("error")),
        skipped=str(tags.count("skipped")),
    )
    if measured:
        suite.set("timestamp", printable(measured.removesuffix("Z")))
    for point, tag, kind, reason in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=JUNIT_CLASS)
        case.set("name", printable(point))
        if tag:
            ElementTree.SubElement(case, tag, message=printable(f"{kind}: {reason}"))
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(printable, text.split("\n")))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
