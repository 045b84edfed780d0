"""A result in words, for a terminal or a notebook."""

import textwrap
from collections.abc import Iterator

from halotools.lesson.check import Result
from halotools.text import printable
from halotools.units import format_seconds, plural

MOST_SHOWN = 6  # findings; --json has all
WIDTH = 100


def _paragraph(text: str, first: str, rest: str) -> str:
    """Lines after the first are a compiler's, and keep their shape."""
    sentence, *others = (printable(line) for line in text.split("\n"))
    wrapped = textwrap.wrap(
        sentence,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=False,
    )
    return "\n".join([*wrapped, *(rest + line for line in others)])


def _parts(result: Result) -> Iterator[str]:
    why = plural(len(result.findings), "finding") if result.findings else ""
    verdict = f"{result.verdict}: {why or 'right, free of races and overlapped'}"
    yield printable(f"{result.path}: {verdict}")
    for finding in result.findings[:MOST_SHOWN]:
        yield _paragraph(f"{finding.code}: {finding.text}", "  ", "    ")
        for line in finding.lines:
            for text in result.source[line - 1 : line]:
                yield f"    {line:4} | {printable(text.strip().expandtabs(1))}"
        yield _paragraph(f"Hint: {finding.hint}", "    ", "    ")
    if len(result.findings) > MOST_SHOWN:
        yield f"  and {len(result.findings) - MOST_SHOWN} more, which --json lists"
    if result.seconds_per_step:
        yield f"  On the simulated clock, a step takes {format_seconds(result.seconds_per_step)}."
    if exposed := result.timeline.exposed_seconds():
        parts = ", ".join(f"{name} {format_seconds(each)}" for name, each in exposed.items())
        yield _paragraph(f"Not hidden: {parts}.", "  ", "    ")


def report(result: Result) -> str:
    return "\n".join(_parts(result))
