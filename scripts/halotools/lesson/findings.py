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

    code = "bad_call"

    def __init__(self, text: str, hint: str = "Check its arguments.", there: int = 0) -> None:
        """{there} in the text becomes the line of that site."""
        super().__init__(text)
        self.hint, self.there = hint, there


class UnsupportedError(BadCallError):
    """The call under way may be right, but halolesson cannot tell."""

    code = "unsupported"


class BlockedError(Exception):
    """The call under way cannot return yet, and is tried again later. The text says why."""
