"""What halolesson says about a program."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    code: str
    text: str
    hint: str
    lines: tuple[int, ...] = ()
    buffer: str | None = None


class FatalError(Exception):
    """A finding after which the program cannot go on."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.text)
        self.finding = finding


class BadCallError(Exception):
    """The call under way is wrong. The text continues a sentence that begins with the call."""

    def __init__(self, text: str, hint: str = "") -> None:
        super().__init__(text)
        self.hint = hint


class BlockedError(Exception):
    """The call under way cannot return yet, and is tried again later. The text says why."""
