"""Text for terminals, XML and figures, which may come from a user or a machine."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Without control characters and undecodable bytes, which XML and fonts cannot hold."""
    return "".join(character if character.isprintable() else "?" for character in text)


def listing(items: Iterable[object], most: int = 8, separator: str = ", ") -> str:
    texts = list(dict.fromkeys(map(str, items)))
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + more


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table's lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [printable("   ".join(map(str.ljust, row, widths))).rstrip() for row in rows]
