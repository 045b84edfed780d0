"""Checks one file: compiles it, runs it, and gathers the findings and the modelled timeline."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from halotools.lesson import clock, job
from halotools.lesson.findings import FatalError, Finding
from halotools.lesson.judge import Judge
from halotools.lesson.names import Names
from halotools.lesson.program import Program, read_source
from halotools.lesson.record import Stream

# In a 3 x 2 x 1 grid, a rank's two neighbours along an axis differ, are one rank, or are itself.
# The run on one rank gives the timeline, since the durations were recorded so.
RANKS = (6, 1)


@dataclass
class Result:
    path: Path
    source: list[str] = field(default_factory=list)
    compiles: bool = False
    findings: list[Finding] = field(default_factory=list)
    spans: list[clock.Span] = field(default_factory=list)
    streams: dict[Stream, str] = field(default_factory=dict)  # their names

    @property
    def status(self) -> int:
        return int(bool(self.findings)) if self.compiles else 2

    @property
    def seconds_per_step(self) -> float | None:
        return clock.seconds_per_step(self.spans)

    def add(self, finding: Finding) -> None:
        """Ranks and steps repeat a fault, and the first of them says all."""
        if all((f.code, {*f.lines}) != (finding.code, {*finding.lines}) for f in self.findings):
            self.findings.append(finding)


def _run(result: Result, program: Program, durations: clock.Durations) -> None:
    for count in RANKS:
        ranks = job.run(program, count)
        for rank in ranks:
            for finding in Judge(program, rank).findings():
                result.add(finding)
    if not result.findings:
        result.findings += Judge(program, ranks[0]).exposed_copies()
    result.spans = clock.replay(ranks[0].record, durations)
    names = Names(program, ranks[0])
    result.streams = {each: names.stream(each) for each in ranks[0].gpu.every_stream}


def check(path: Path, stand_in: list[Path], durations: clock.Durations) -> Result:
    result = Result(path)
    with tempfile.TemporaryDirectory(prefix="halolesson-") as folder:
        try:
            program = Program(path, read_source(path), Path(folder), stand_in)
            result.compiles, result.source = True, program.lines
            _run(result, program, durations)
        except FatalError as error:
            result.add(error.finding)
    # One rank's wrong answer makes the others return 1, and stray messages blur what a step is.
    if any(finding.code == "wrong_answer" for finding in result.findings):
        result.findings = [f for f in result.findings if f.code not in ("exit", "no_overlap")]
    return result
