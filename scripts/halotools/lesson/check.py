"""Checks one file: compiles it, runs it, and gathers the findings and the modelled timeline."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from halotools.lesson import clock, job
from halotools.lesson.findings import FatalError, Finding
from halotools.lesson.judge import Judge
from halotools.lesson.names import Names
from halotools.lesson.program import Program
from halotools.lesson.record import Stream

# In a 3 x 2 x 1 grid, a rank's two neighbours along an axis differ, are one rank, or are itself.
FEW_RANKS = 6
# Only in 3 x 3 x 3 do all six neighbours differ. It takes longer, so it comes last.
MANY_RANKS = 27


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


def _judge(result: Result, program: Program, count: int) -> job.Rank:
    """Runs the program on `count` ranks, and returns the first."""
    ranks = job.run(program, count)
    for rank in ranks:
        for finding in Judge(rank).findings():
            result.add(finding)
    return ranks[0]


def _run(result: Result, program: Program, durations: clock.Durations) -> None:
    _judge(result, program, FEW_RANKS)
    alone = _judge(result, program, 1)  # as the durations were recorded
    if not result.findings:
        result.findings += Judge(alone).exposed_copies()
    if not result.findings:
        _judge(result, program, MANY_RANKS)
    result.spans = clock.replay(alone.record, durations)
    names = Names(alone)
    result.streams = {each: names.stream(each) for each in alone.gpu.every_stream}


def check(path: Path, stand_in: list[Path], durations: clock.Durations) -> Result:
    result = Result(path)
    with tempfile.TemporaryDirectory(prefix="halolesson-") as folder:
        try:
            program = Program(path, Path(folder), stand_in)
            result.compiles, result.source = True, program.lines
            _run(result, program, durations)
        except FatalError as error:
            result.add(error.finding)
    # One rank's wrong answer makes the others return 1, and stray messages blur what a step is.
    if any(finding.code == "wrong_answer" for finding in result.findings):
        result.findings = [f for f in result.findings if f.code not in ("exit", "no_overlap")]
    return result
