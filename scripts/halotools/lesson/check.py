"""Checks one file: compiles it, runs it, and gathers the findings and the modelled timeline."""

import dataclasses
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from halotools.lesson import clock, job, symbols
from halotools.lesson.findings import FatalError, Finding
from halotools.lesson.judge import WITHIN_PERCENT, Judge, job_findings
from halotools.lesson.names import Names
from halotools.lesson.program import Program, StandIn, read_source
from halotools.lesson.record import Stream
from halotools.lesson.trials import ACCESSES, BOUNDS, FIRST, FURTHER, TIMED, Trial

# The verdict on a file that has only such findings.
NOT_JUDGED = {
    "compile_error": "not compiled",
    "unreadable": "not compiled",
    "unsupported": "not judged",
}


@dataclass
class Result:
    path: Path
    source: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    timeline: clock.Timeline = field(default_factory=clock.Timeline)
    streams: dict[Stream, str] = field(default_factory=dict)  # their names

    @property
    def verdict(self) -> str:
        verdicts = {NOT_JUDGED.get(finding.code, "failed") for finding in self.findings}
        return "failed" if "failed" in verdicts else min(verdicts, default="passed")

    @property
    def status(self) -> int:
        return {"passed": 0, "failed": 1}.get(self.verdict, 2)

    @property
    def seconds_per_step(self) -> float | None:
        return self.timeline.seconds_per_step

    def add(self, finding: Finding) -> None:
        """Ranks and steps repeat a fault, and the first of them says all."""
        if all((f.code, {*f.lines}) != (finding.code, {*finding.lines}) for f in self.findings):
            self.findings.append(finding)


class Examination:
    def __init__(self, result: Result, programs: dict[str, Program], within_percent: float) -> None:
        self.result, self.programs, self.within_percent = result, programs, within_percent
        self.untried = programs[BOUNDS].work & programs[ACCESSES].work
        self.untimed: list[Finding] = []

    def run(self, trial: Trial) -> job.Rank | None:
        """Returns the first rank, unless the program could not get to its end."""
        program, ranks = self.programs[trial.sanitizer], []
        try:
            ranks = job.run(program, trial)
            findings = list(job_findings(ranks))
            if not findings and not self.result.findings:
                for judge in map(Judge, ranks):
                    findings = findings or list(judge.exposed_work(self.within_percent))
                    self.untimed = self.untimed or list(judge.untimed_work())
        except FatalError as error:
            findings = [error.finding]
        for finding in findings:
            where = f" This shows in {trial.describe()}." * (trial in FURTHER)
            self.result.add(dataclasses.replace(finding, text=finding.text + where))
        calls = {call for rank in ranks for call in rank.calls if symbols.WORK.match(call[1])}
        self.untried -= {(program.line(site), name) for site, name in calls}
        return ranks[0] if ranks else None

    def unjudged(self) -> Iterator[Finding]:
        yield from self.untimed
        if self.result.seconds_per_step is None:
            text = "halolesson finds no steps in which the pack and the bulk kernel read one field."
            yield Finding("unsupported", text, "Launch both in every step, as task.c does.")
        for line, name in sorted(self.untried):
            text = f"None of halolesson's runs reached {name} at line {line}, so it is not judged."
            yield Finding("unsupported", text, "Remove the branch that it is in.", (line,))

    def complete(self, durations: clock.Durations) -> None:
        result = self.result
        if not (self.run(FIRST) and (alone := self.run(TIMED))):
            return
        result.timeline = clock.replay(alone.record, durations)
        names = Names(alone)
        result.streams = {each: names.stream(each) for each in alone.gpu.every_stream}
        for trial in FURTHER:
            if not result.findings:
                self.run(trial)
        if not result.findings:
            for finding in self.unjudged():
                result.add(finding)


def check(
    path: Path,
    stand_in: StandIn,
    durations: clock.Durations,
    within_percent: float = WITHIN_PERCENT,
) -> Result:
    result = Result(path)
    with tempfile.TemporaryDirectory(prefix="halolesson-") as folder:
        try:
            result.source = read_source(path)
            symbols.refuse_conditions(result.source)
            programs = {
                sanitizer: Program(path, result.source, Path(folder), stand_in, sanitizer)
                for sanitizer in (ACCESSES, BOUNDS)
            }
            Examination(result, programs, within_percent).complete(durations)
        except FatalError as error:
            result.add(error.finding)
    # One rank's wrong answer makes the others return 1, and stray messages blur what a step is.
    if any(finding.code == "wrong_answer" for finding in result.findings):
        result.findings = [f for f in result.findings if f.code not in ("exit", "no_overlap")]
    return result
