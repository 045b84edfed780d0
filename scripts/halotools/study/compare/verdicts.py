"""Holds a new study against its baseline, point by point."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from halotools.errors import STATUS_BAD_INPUT, STATUS_FAILURE, STATUS_TOO_SLOW, STATUS_WRONG_RESULT
from halotools.study import cautions
from halotools.study.compare import causes, noise
from halotools.study.compare.differences import Difference, differences
from halotools.study.compare.noise import Change
from halotools.study.compare.pairs import Entry, Side, pair_up
from halotools.study.curves import group_by
from halotools.text import listing
from halotools.units import format_change, format_seconds, plural

WRONG, SLOWER, INCONCLUSIVE, SAME, FASTER = "wrong", "slower", "inconclusive", "same", "faster"
FAILED, MISSING, NEW, NOT_COMPARABLE = "failed", "missing", "new", "not comparable"
GRAVEST_FIRST = (WRONG, SLOWER, FAILED, MISSING, NOT_COMPARABLE, INCONCLUSIVE, NEW, SAME, FASTER)
PASSED = (SAME, FASTER)
CAUSE_WORDS = {
    causes.COMPUTE: "slower computing adds",
    causes.EXCHANGE: "a slower exchange adds",
    causes.REDUCTION: "slower reductions add",
    causes.OVERLAP: "no part is slower alone, but lost overlap adds",
    causes.STALLS: "no part is slower alone, but stalls add",
}


@dataclass(eq=False)
class Outcome:
    """Of one point."""

    entry: Entry  # the new side's, if it has one
    baseline: Entry | None
    new: Entry | None
    verdict: str = ""
    reason: str = ""
    changes: list[Change] = field(default_factory=list)  # the one that decided comes first
    noise: float = math.nan  # of that one, as a ratio
    causes: dict[str, float] = field(default_factory=dict)  # each with the seconds that it adds
    hosts: dict[str, str] = field(default_factory=dict)  # each with its evidence

    @property
    def sides(self) -> tuple[Entry, Entry] | None:
        """If both have a usable run."""
        old, new = self.baseline, self.new
        return (old, new) if old and new and old.runs and new.runs else None


def _absence(entry: Entry | None, side: str) -> str:
    if entry is None:
        return f"{side} has no such point"
    if entry.wrong:
        return f"{side} failed verification"
    if entry.lost and not entry.failed:
        return f"{side}'s {listing(entry.lost)} is gone or cannot be used"
    return f"{side} failed: {entry.failed[0]}" if entry.failed else f"{side} has not run it yet"


def _obstacle(old: Entry | None, new: Entry | None) -> tuple[str, str]:
    """The verdict and the reason, if the times cannot be compared."""
    if new is None or not new.runs:
        broke = new and new.failed and old and old.runs
        return FAILED if broke else MISSING, _absence(new, "the new study")
    if old is None or not old.runs:
        return NOT_COMPARABLE if old else NEW, _absence(old, "the baseline")
    problems = [
        [{"equation": run.config["equation"]} | run.problem for run in side.runs]
        for side in (old, new)
    ]
    texts = []
    for key in dict.fromkeys(key for side in problems for problem in side for key in problem):
        was, now = (listing(problem.get(key, "unset") for problem in side) for side in problems)
        if len({problem.get(key) for side in problems for problem in side}) > 1:
            texts.append(f"{key} was {was}, now {now}")
    return (NOT_COMPARABLE, f"another problem: {'; '.join(texts)}") if texts else ("", "")


def _why_slower(outcome: Outcome, old: Entry, new: Entry) -> str:
    texts = [
        f"{CAUSE_WORDS[cause]} {format_seconds(seconds)} a step"
        for cause, seconds in outcome.causes.items()
    ]
    if any(math.isnan(causes.part_seconds(side.runs)[causes.COMPUTE]) for side in (old, new)):
        texts.append("with analyze=off, the runs do not say which part")
    elif not texts:
        texts.append("no part that was timed alone explains it")
    hosts = new.hosts
    if len(outcome.hosts) == len(hosts) > 1:
        texts.append(f"on all {len(hosts):,} hosts")
    elif outcome.hosts:
        texts.append(f"on {listing(f'{host} ({why})' for host, why in outcome.hosts.items())}")
    elif len(hosts) > 1:
        texts.append("no host stands out")
    return "; ".join(texts)


def _judge(outcome: Outcome, old: Entry, new: Entry, threshold: float, chance: float) -> None:
    def verdict(change: Change) -> str:
        beyond = max(1 + threshold, change.noise(chance))
        if change.ratio > 1 + threshold:
            return SLOWER if change.ratio > beyond else INCONCLUSIVE
        return FASTER if change.ratio < 1 / beyond else SAME

    # A faster mean outweighs a slower quiet step, unless the baseline was disturbed.
    if verdict(outcome.changes[0]) != FASTER or any(run.found("other_work") for run in old.runs):
        outcome.changes.sort(key=lambda c: {SLOWER: 0, INCONCLUSIVE: 1}.get(verdict(c), 2))
    change = outcome.changes[0]
    outcome.verdict, outcome.noise = verdict(change), change.noise(chance)
    text = f"the {change.figure} takes {change.ratio - 1:.1%} longer"
    if outcome.verdict == INCONCLUSIVE and change.disturbance > 1 + threshold:
        outcome.reason = f"{text}, but other work may account for that; run again on idle hosts"
    elif outcome.verdict == INCONCLUSIVE:
        outcome.reason = f"{text}, but the noise is {outcome.noise - 1:.1%}; add repeats or steps"
    elif outcome.verdict == SLOWER:
        outcome.causes = causes.causes(old.runs, new.runs, outcome.changes)
        outcome.hosts = causes.slow_hosts(old.runs, new.runs, outcome.causes, threshold)
        outcome.reason = f"{text}; {_why_slower(outcome, old, new)}"


class Comparison:
    def __init__(self, baseline: Side, new: Side, threshold: float) -> None:
        """`threshold` is a share of the baseline's time."""
        self.baseline, self.new, self.threshold = baseline, new, threshold
        self._answers = group_by(baseline.collection.runs, lambda run: run.question)
        self.outcomes = [
            Outcome(entry, old, now, *_obstacle(old, now))
            for old, now in pair_up(baseline, new)
            if (entry := now or old)
        ]
        self.outcomes.sort(key=lambda outcome: (outcome.entry.curve, outcome.entry.ranks))
        timed = [(o, sides) for o in self.outcomes if (sides := o.sides) and not o.verdict]
        changes = noise.pooled([noise.changes(old.runs, now.runs) for _, (old, now) in timed])
        chance = noise.chance_per_figure(changes)
        for (outcome, sides), own in zip(timed, changes, strict=True):
            outcome.changes = own
            _judge(outcome, *sides, threshold, chance)
        for outcome in self.outcomes:
            if outcome.new and (fault := self._wrong_answer(outcome.new)):
                outcome.verdict, outcome.reason = WRONG, fault

    def _wrong_answer(self, entry: Entry) -> str:
        """A problem has one checksum on any rank count, so this needs no counterpart."""
        if entry.wrong:
            return f"{listing(entry.wrong)} failed verification"
        for question, runs in group_by(entry.runs, lambda run: run.question).items():
            was, now = (
                sorted({run.summary.get("checksum") or "none" for run in side})
                for side in (self._answers.get(question, []), runs)
            )
            if len({*was, *now}) > 1:
                return f"the checksum was {listing(was) or 'not known'}, now {listing(now)}"
        return ""

    @property
    def compared(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.changes]

    def having(self, *verdicts: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.verdict in verdicts]

    def status(self, strict: bool) -> int:
        if self.having(WRONG):
            return STATUS_WRONG_RESULT
        if self.having(SLOWER):
            return STATUS_TOO_SLOW
        if not self.compared:
            return STATUS_BAD_INPUT
        unjudged = self.having(*PASSED) != self.outcomes
        return STATUS_FAILURE if self.having(FAILED) or (strict and unjudged) else 0

    @property
    def headline(self) -> str:
        counts = (f"{len(some)} {v}" for v in GRAVEST_FIRST if (some := self.having(v)))
        words = {
            STATUS_WRONG_RESULT: "The answers differ",
            STATUS_TOO_SLOW: "Regression",
            STATUS_BAD_INPUT: "Nothing is comparable",
            STATUS_FAILURE: "Runs that worked in the baseline now fail"
            if self.having(FAILED)
            else "No regression found, but not every point could be judged",
            0: "No regression",
        }
        return (
            f"{words[self.status(strict=True)]}. Of {plural(len(self.outcomes), 'point')}: "
            f"{', '.join(counts) or 'none ran'}. The threshold is {100 * self.threshold:g}%."
        )

    @cached_property
    def differences(self) -> list[Difference]:
        return differences([sides for outcome in self.outcomes if (sides := outcome.sides)])

    def _doubts(self) -> dict[str, list[str]]:
        """The points that each applies to."""
        found: dict[str, list[str]] = {}
        for outcome, (old, new) in ((o, sides) for o in self.compared if (sides := o.sides)):
            unchecked = any(run.question not in self._answers for run in new.runs)
            doubts = {
                "The answers were not compared, since the runs ended at other steps": unchecked,
                f"With fewer than {noise.ENOUGH_REPEATS} runs a side, the noise is taken from the "
                f"steps within a run and an assumed {noise.ASSUMED_SCATTER:.1%} between runs": (
                    outcome.changes[0].tests[0].assumed
                ),
                "Other work took the cores or the GPU, which can mimic or hide a regression": (
                    any(run.found("other_work") for run in old.runs + new.runs)
                ),
                "Some repeats failed or are lost, and are left out": any(
                    side.failed or side.wrong or side.lost for side in (old, new)
                ),
            }
            for text in (text for text, holds in doubts.items() if holds):
                found.setdefault(text, []).append(outcome.entry.name)
        return found

    @cached_property
    def warnings(self) -> list[str]:
        found = [
            f"{text}: {'every point' if len(names) == len(self.outcomes) else '; '.join(names)}."
            for text, names in self._doubts().items()
        ]
        if blunt := [o for o in self.having(SAME) if o.noise > 1 + self.threshold]:
            found.append(
                f"At {plural(len(blunt), 'point')} that passed, the noise is above the threshold: "
                f"a change of up to {format_change(max(o.noise for o in blunt))} could go unseen."
            )
        for name, side in (("baseline", self.baseline), ("new study", self.new)):
            if side.collection.left_out:
                found.append(f"Left out of the {name}: {listing(side.collection.left_out, 5)}.")
        runs = self.baseline.collection.runs + self.new.collection.runs
        return [*found, *cautions.sharing(runs), *cautions.emulation(runs)]
