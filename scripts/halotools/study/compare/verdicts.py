"""Holds a new study against its baseline, point by point."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from halotools.errors import STATUS_BAD_INPUT, STATUS_FAILURE, STATUS_TOO_SLOW, STATUS_WRONG_RESULT
from halotools.groups import group_by, grouped
from halotools.study import cautions
from halotools.study.compare import causes, noise
from halotools.study.compare.differences import Difference, differences
from halotools.study.compare.noise import Change
from halotools.study.compare.pairs import Entry, Side, pair_up
from halotools.text import listing
from halotools.units import format_change, format_seconds, plural

WRONG, SLOWER, INCONCLUSIVE, SAME, FASTER = "wrong", "slower", "inconclusive", "same", "faster"
FAILED, MISSING, NEW, NOT_COMPARABLE = "failed", "missing", "new", "not comparable"
NOT_NEW = "not new"
PASSED = (SAME, FASTER)
# Each verdict that fails a comparison, with its status and its headline. The gravest comes first.
FAULTS = {
    WRONG: (STATUS_WRONG_RESULT, "The answers differ"),
    NOT_NEW: (STATUS_BAD_INPUT, "Runs of the baseline were given as new"),
    SLOWER: (STATUS_TOO_SLOW, "Regression"),
    FAILED: (STATUS_FAILURE, "Runs failed"),
    **dict.fromkeys(
        (MISSING, NOT_COMPARABLE, INCONCLUSIVE),
        (STATUS_FAILURE, "No pass: not every point could be judged"),
    ),
}
GRAVEST_FIRST = (*FAULTS, NEW, *PASSED)
UNSEEN = 1.5  # a pass must rule out this much slowing, beyond the threshold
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

    old: Entry
    new: Entry
    verdict: str = ""
    reason: str = ""
    changes: list[Change] = field(default_factory=list)  # the one that decided comes first
    noise: float = math.nan  # of that one, as a ratio
    causes: dict[str, float] = field(default_factory=dict)  # each with the seconds that it adds
    hosts: dict[str, str] = field(default_factory=dict)  # each with its evidence


def _shortfall(old: Entry, new: Entry, loose: bool) -> tuple[str, str]:
    """The verdict and the reason, unless each of the new runs was made, and to its end."""
    # A time limit cuts nothing short where it ended the baseline's runs too.
    planned = old.absent or any(run.summary.get("stopped_by") == "time_limit" for run in old.runs)
    failures = new.failed + [
        f"stopped early by {cause}"
        for run in new.runs
        if (cause := run.summary.get("stopped_by")) and not (planned and cause == "time_limit")
    ]
    if failures:
        return FAILED, f"{plural(len(failures), 'new run')} failed: {listing(failures, 3, '; ')}"
    if new.lost:
        return MISSING, f"the new {listing(new.lost)} was not made, is gone or cannot be used"
    made = len({run.identity for run in new.runs})
    if made < (due := max(len(new.runs), len(old.runs) if loose else 0)):
        return MISSING, f"it has {plural(made, 'distinct new run')}, not {due}"
    return "", ""


def _obstacle(old: Entry, new: Entry) -> tuple[str, str]:
    """The verdict and the reason, if the times cannot be compared."""
    if not new.runs:
        return MISSING, "the new study has no such point"
    if old.absent:
        return NEW, "the baseline has no such point"
    if not old.runs:
        return NOT_COMPARABLE, "the baseline has no usable run of it"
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


def _named(outcome: Outcome) -> str:
    return listing(f"{host} ({why})" for host, why in outcome.hosts.items())


def _why_slower(outcome: Outcome) -> str:
    texts = [
        f"{CAUSE_WORDS[cause]} {format_seconds(seconds)} a step"
        for cause, seconds in outcome.causes.items()
    ]
    sides = outcome.old, outcome.new
    if any(math.isnan(causes.part_seconds(side.runs)[causes.COMPUTE]) for side in sides):
        texts.append("with analyze=off, the runs do not say which part")
    elif not texts:
        texts.append("no part that was timed alone explains it")
    hosts = outcome.new.hosts
    if len(outcome.hosts) == len(hosts) > 1:
        texts.append(f"on all {len(hosts):,} hosts")
    elif outcome.hosts:
        texts.append(f"on {_named(outcome)}")
    elif len(hosts) > 1:
        few = noise.few_repeats(outcome.old.runs, outcome.new.runs)
        texts.append("no host stands out" + ", but so few runs can hide one" * few)
    return "; ".join(texts)


def _judge(outcome: Outcome, threshold: float, chance: float) -> None:
    def verdict(change: Change) -> str:
        beyond = max(1 + threshold, change.noise(chance))
        if change.ratio > 1 + threshold:
            return SLOWER if change.ratio > beyond else INCONCLUSIVE
        return FASTER if change.ratio < 1 / beyond else SAME

    old, new = outcome.old, outcome.new
    # A faster mean outweighs a slower quiet step, unless the baseline was disturbed.
    if verdict(outcome.changes[0]) != FASTER or any(run.found("other_work") for run in old.runs):
        outcome.changes.sort(key=lambda c: {SLOWER: 0, INCONCLUSIVE: 1}.get(verdict(c), 2))
    change = outcome.changes[0]
    outcome.verdict, outcome.noise = verdict(change), change.noise(chance)
    text = f"the {change.figure} takes {change.ratio - 1:.1%} longer"
    unseen = min(each.ratio * each.noise(chance) for each in outcome.changes)
    if outcome.verdict in PASSED and unseen > UNSEEN * (1 + threshold):
        outcome.verdict = INCONCLUSIVE
        outcome.reason = f"the noise could hide {format_change(unseen)}; add repeats or steps"
    elif outcome.verdict == INCONCLUSIVE and change.disturbance > 1 + threshold:
        outcome.reason = f"{text}, but other work may account for that; run again on idle hosts"
    elif outcome.verdict == INCONCLUSIVE:
        outcome.reason = f"{text}, but the noise is {outcome.noise - 1:.1%}; add repeats or steps"
    elif outcome.verdict == SLOWER:
        outcome.causes = causes.causes(old.runs, new.runs, outcome.changes)
        outcome.hosts = causes.slow_hosts(old.runs, new.runs, outcome.causes, threshold)
        outcome.reason = f"{text}; {_why_slower(outcome)}"
        return
    outcome.hosts = causes.slow_hosts(old.runs, new.runs, None, threshold)
    if outcome.hosts:
        outcome.reason = f"{outcome.reason or 'the step is not slower'}; check {_named(outcome)}"


class Comparison:
    def __init__(self, baseline: Side, new: Side, threshold: float) -> None:
        """`threshold` is a share of the baseline's time."""
        self.baseline, self.new, self.threshold = baseline, new, threshold
        self._answers = group_by(baseline.collection.runs, lambda run: run.question)
        self._identities = {run.identity for run in baseline.collection.runs}
        pairs = sorted(pair_up(baseline, new), key=lambda pair: (pair[1].curve, pair[1].ranks))
        self.outcomes = [Outcome(*pair, *_obstacle(*pair)) for pair in pairs]
        self.compared = [outcome for outcome in self.outcomes if not outcome.verdict]
        changes = noise.pooled([noise.changes(o.old.runs, o.new.runs) for o in self.compared])
        chance = noise.chance_per_figure(changes)
        for outcome, own in zip(self.compared, changes, strict=True):
            outcome.changes = own
            _judge(outcome, threshold, chance)
        for outcome in self.outcomes:
            for verdict, reason in self._faults(outcome.old, outcome.new):
                if reason and GRAVEST_FIRST.index(verdict) <= GRAVEST_FIRST.index(outcome.verdict):
                    outcome.verdict, outcome.reason = verdict, reason

    def _faults(self, old: Entry, new: Entry) -> Iterator[tuple[str, str]]:
        """What no time can make up for. Each verdict applies only if it has a reason."""
        if new.absent:
            return
        yield WRONG, self._wrong_answer(new)
        if copies := [run.path.name for run in new.runs if run.identity in self._identities]:
            yield NOT_NEW, f"the baseline has {listing(copies)} too; measure into a new folder"
        yield _shortfall(old, new, self.new.loose)
        checked = all(run.answer_checked or run.question in self._answers for run in new.runs)
        if not checked and not old.absent:
            yield INCONCLUSIVE, "nothing checked the answer, and the baseline ended at another step"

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

    def having(self, *verdicts: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.verdict in verdicts]

    @property
    def _conclusion(self) -> tuple[int, str]:
        fault = next((verdict for verdict in FAULTS if self.having(verdict)), None)
        lacking = self.new.collection.status
        if not self.compared and not lacking and fault not in (WRONG, NOT_NEW, FAILED):
            return STATUS_BAD_INPUT, "Nothing is comparable"
        if fault:
            return FAULTS[fault]
        return (
            (lacking, "No pass: some new files cannot be used") if lacking else (0, "No regression")
        )

    def status(self, strict: bool) -> int:
        return self._conclusion[0] or (STATUS_FAILURE if strict and self.having(NEW) else 0)

    @property
    def headline(self) -> str:
        counts = (f"{len(some)} {v}" for v in GRAVEST_FIRST if (some := self.having(v)))
        return (
            f"{self._conclusion[1]}. Of {plural(len(self.outcomes), 'point')}: "
            f"{', '.join(counts) or 'none ran'}. The threshold is {100 * self.threshold:g}%."
        )

    @cached_property
    def differences(self) -> list[Difference]:
        return differences([(o.old, o.new) for o in self.outcomes if o.old.runs and o.new.runs])

    def _doubts(self, outcome: Outcome) -> Iterator[str]:
        old, new = outcome.old, outcome.new
        if any(run.question not in self._answers for run in new.runs):
            yield "The answers were not compared, since the runs ended at other steps"
        if outcome.changes[0].tests[0].assumed:
            yield (
                f"With fewer than {noise.ENOUGH_REPEATS} runs a side, the noise is taken from the "
                f"steps within a run and an assumed {noise.ASSUMED_SCATTER:.1%} between runs"
            )
        if any(run.found("other_work") for run in old.runs + new.runs):
            yield "Other work took the cores or the GPU, which can mimic or hide a regression"
        if old.failed or old.wrong or old.lost:
            yield "Some of the baseline's repeats failed or are lost, and are left out"

    @cached_property
    def warnings(self) -> list[str]:
        doubts = grouped((text, o.new.name) for o in self.compared for text in self._doubts(o))
        found = [
            f"{text}: {'every point' if len(names) == len(self.outcomes) else '; '.join(names)}."
            for text, names in doubts.items()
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
