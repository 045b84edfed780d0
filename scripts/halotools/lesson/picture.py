"""Draws modelled timelines as haloplot draws measured ones."""

import numpy as np

from halotools.lesson.check import Result
from halotools.lesson.clock import Durations
from halotools.plot.timeline import Panel
from halotools.text import printable
from halotools.units import format_seconds

HOST = "host, in MPI"
DRAWN_STEPS = 2


def panel(result: Result, durations: Durations) -> Panel:
    work = [s for s in result.timeline.spans if s.operation.phase not in ("", "launch", "sleep")]
    last = max(span.operation.step for span in work)  # which also holds the check of the answer
    spans = [span for span in work if max(last - DRAWN_STEPS, 0) <= span.operation.step < last]
    names = list(result.streams.values())
    rows = {
        stream: name if names.count(name) == 1 else f"{name} {names[:place].count(name)}"
        for place, (stream, name) in enumerate(result.streams.items())
        if any(span.operation.stream is stream for span in spans)
    }
    table = {
        "rank": [0] * len(spans),
        "step": [span.operation.step for span in spans],
        "phase": [span.operation.phase for span in spans],
        "lane": [rows[s.operation.stream] if s.operation.stream else HOST for s in spans],
        "begin": [span.ready for span in spans],
        "end": [span.end for span in spans],
        "alone": [span.end - span.start for span in spans],
    }
    title = f"{result.path.name}: {format_seconds(result.seconds_per_step)} a step"
    if any(finding.code not in ("no_overlap", "pack_queued") for finding in result.findings):
        title += ", but the program is wrong"
    return Panel(
        printable(title),
        printable(f"A model, not a measurement. Its parts' durations: {durations.about}"),
        {name: np.array(column) for name, column in table.items()},
        [*rows.values(), HOST],
    )
