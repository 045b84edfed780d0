"""Calls a rank's buffers and streams what the student's source calls them."""

import re

from halotools.lesson.job import Rank
from halotools.lesson.record import Allocation, Stream

NAME = r"(\w(?:[\w.\[\]]|->)*)"


class Names:
    def __init__(self, rank: Rank) -> None:
        self.program = rank.program
        self.made: list[Allocation | Stream] = [*rank.record.allocations, *rank.gpu.every_stream]

    def origin(self, thing: Allocation | Stream) -> int:
        """The site that made it; or, if that is in a helper with several callers, the caller."""
        shared = any(o.site == thing.site and o.caller != thing.caller for o in self.made)
        return thing.caller if shared else thing.site

    def variable(self, thing: Allocation | Stream) -> str | None:
        """x in `create(&x, ...)` or in `x = create(...)`."""
        line = self.program.line(self.origin(thing))
        text = self.program.lines[line - 1] if 0 < line <= len(self.program.lines) else ""
        found = re.search(rf"\([^,]*&\s*{NAME}", text) or re.search(rf"{NAME}\s*=", text)
        return found[1] if found else None

    def stream(self, stream: Stream) -> str:
        if stream.built_in:
            return stream.built_in
        return f"stream {self.variable(stream) or 'of ' + self.program.at(self.origin(stream))}"

    def buffer(self, memory: Allocation | None) -> str:
        if not memory:
            return "a variable or an array"
        return self.variable(memory) or f"the buffer from {self.program.at(self.origin(memory))}"
