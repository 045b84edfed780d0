"""Puts the report that a sanitizer leaves when it ends a rank into a student's words."""

import re
from collections.abc import Callable

from halotools.lesson.findings import Finding

REPORT = re.compile(r"(?m)(?<=: runtime error: )|AddressSanitizer:DEADLY|^=+\n==\d+==ERROR")
SIZE_HINT = "Check the count, and the size that it was declared or allocated with."
LIFE_HINT = "A buffer must last until every copy and message that uses it has ended."


def split(errors: str) -> tuple[str, str]:
    """A rank's standard error, as the last line of its own and the report, if there is one."""
    found = REPORT.search(errors)
    start = found.start() if found else len(errors)
    return errors[:start].strip().rpartition("\n")[2][:200], errors[start:]


def _victim(report: str) -> str:
    if found := re.search(r"\[(\d+), (\d+)\) '(\w+)[^<\n]*<==", report):
        return f"{found[3]}, which has {int(found[2]) - int(found[1])} bytes"
    if found := re.search(r"(?:right of|after) global variable '(\w+)'.* of size (\d+)", report):
        return f"{found[1]}, which has {found[2]} bytes"
    found = re.search(r"(\d+)-byte region", report)
    return f"a buffer of {found[1]} bytes" if found else "an array"


def innermost_line(report: str, line_of: Callable[[int], int]) -> int:
    """Of the student's file. A frame's address lies within its call, and a site just after."""
    frames = re.findall(r"(?m)^ +#\d+ (0x\w+)", report)[:20]
    return next((line for frame in frames if (line := line_of(int(frame, 16) + 1))), 0)


def explain(report: str, line: int, call: str, last_words: str) -> Finding:
    found = re.search(r"AddressSanitizer: ([\w-]+)", report)
    kind, lines = found[1] if found else "", (line,) * (line > 0)
    at = f"At line {line}" if line else "In a header"
    if kind == "stack-overflow":
        hint = "Look for endless recursion, or a local array that should be allocated."
        return Finding("crash", f"{at}, the stack runs out.", hint, lines)
    if "use-after" in kind:
        text = f"{at}, {call} uses memory that was freed, or an array whose block has ended."
        return Finding("bad_call", text, LIFE_HINT, lines)
    if "overlap" in kind:
        return Finding("bad_call", f"{at}, memcpy's two places overlap.", "Use memmove.", lines)
    if kind.endswith("flow"):
        return Finding(
            "bad_call", f"{at}, {call} goes outside {_victim(report)}.", SIZE_HINT, lines
        )
    if not kind:  # UndefinedBehaviorSanitizer's first line says it well
        what = re.sub(r"0x\w+", "...", report.splitlines()[0])  # addresses differ between runs
        text = f"{at}, C does not define what happens: {what}."
        return Finding("crash", text, "Check the indices and types on that line.", lines)
    hint = "Look for a pointer, an index or a number that is wrong there, or a failed assert."
    return Finding("crash", f"{at}, the program crashes.{last_words}", hint, lines)
