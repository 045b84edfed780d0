"""halostudy compare for two outputs of haloapp --links: each pair against its own baseline."""

import json
import math
from argparse import Namespace
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from halotools.errors import STATUS_FAILURE, STATUS_TOO_SLOW, STATUS_WRONG_RESULT, UserError
from halotools.links import BETWEEN, Links, Matrix, Reals
from halotools.page import Page
from halotools.plot.links import MOST_LISTED, draw_panels, faults, pair_names
from halotools.study.compare import formats
from halotools.study.compare.causes import MAD_TO_SIGMA
from halotools.study.compare.links import LEAST_PARTNERS, LEAST_RATIO
from halotools.study.compare.noise import FALSE_ALARMS
from halotools.text import listing
from halotools.units import format_change, plural

# haloapp timed a pair again only if it was so much slower than its like, so less may be chance.
LEAST_PAIR_RATIO, LEAST_SECONDS = 1.5, 10e-6
HEADLINES = {
    STATUS_WRONG_RESULT: "Messages arrived changed",
    STATUS_TOO_SLOW: "Slow links",
    STATUS_FAILURE: "No pass: not every pair could be judged",
    0: "No regression",
}


@dataclass(frozen=True)
class Change:
    """Of one matrix, laid out as the new one."""

    matrix: Matrix
    ratios: Reals  # of the times; NaN unless both files have the pair
    median: float
    shifted: bool  # most pairs, by the threshold
    all_fell: bool  # and by more than one run may differ from the next
    members: NDArray[np.bool_]  # by row: those that fell with most of their partners
    pairs: NDArray[np.bool_]  # that fell, beyond those


def _as_in(new: Matrix, old: Matrix) -> Reals:
    """The baseline's times, found by the hosts' names."""
    where = {old.member(row): row for row in range(len(old.hosts))}
    rows = np.array([where.get(new.member(row), -1) for row in range(len(new.hosts))])
    places = np.arange(new.seconds.shape[1])
    columns = rows if new.group == BETWEEN else np.where(places < old.seconds.shape[1], places, -1)
    seconds: Reals = old.seconds[np.ix_(rows, columns)]
    seconds[rows < 0] = seconds[:, columns < 0] = np.nan
    return seconds


def _change(old: Matrix, new: Matrix, threshold: float) -> Change | None:
    before = _as_in(new, old)
    ratios = new.seconds / before
    logs = np.log(ratios[new.once & np.isfinite(ratios)])
    if not logs.size:
        return None
    # One bad host of a few touches most pairs, so the norm and the scatter are the faster pairs'.
    fast, norm, middle = map(float, np.quantile(logs, [0.125, 0.25, 0.5], method="lower"))
    scatter = min(MAD_TO_SIGMA * float(np.median(abs(logs - middle))), (norm - fast) / 0.476)
    noise = -NormalDist().inv_cdf(FALSE_ALARMS / logs.size) * scatter
    usual, matters = max(math.exp(norm), 1), new.seconds - before > LEAST_SECONDS
    slower = matters & (ratios > LEAST_RATIO * usual)
    count = slower.sum(axis=1)
    members = (count >= LEAST_PARTNERS) & (4 * count > 3 * np.isfinite(ratios).sum(axis=1))
    pairs = matters & (ratios > max(LEAST_PAIR_RATIO, math.exp(noise)) * usual)
    shifted = norm > max(math.log1p(threshold), noise / math.sqrt(logs.size))
    # All pairs of a run drift together, and their scatter does not show by how much.
    all_fell = shifted and norm > math.log(LEAST_RATIO)
    all_fell &= bool(2 * np.count_nonzero(matters & new.once) > logs.size)
    pairs &= ~new.touching(members)
    return Change(new, ratios, math.exp(middle), shifted, all_fell, members, pairs)


def _falls(change: Change) -> list[str]:
    matrix = change.matrix
    members = (
        f"{matrix.member(row)} ({format_change(float(np.nanmedian(change.ratios[row])))})"
        for row in np.flatnonzero(change.members).tolist()
    )
    found = {
        "Most pairs take longer than in the baseline": change.all_fell
        * f"{format_change(change.median)} {matrix.title.lower()}",
        "Takes longer than in the baseline with most partners": listing(members, MOST_LISTED),
        "Takes longer than in the baseline": pair_names(matrix, change.pairs),
    }
    return [f"{what}: {names}." for what, names in found.items() if names]


def compare_links(args: Namespace, page: Page) -> formats.Result:
    if len(args.new) > 1:
        raise UserError("give one output of --links after its baseline; they show no trend")
    old, new = Links(args.baseline), Links(args.new[0])
    if (old.message_bytes, old.setting) != (new.message_bytes, new.setting):
        raise UserError(f"cannot compare: the baseline has {old.setting}; the other {new.setting}")
    if (old.created, old.totals) == (new.created, new.totals):
        raise UserError(f"cannot compare: {new.path} is the baseline's own run, or a copy of it")
    baseline = {matrix.group: matrix for matrix in old.matrices}
    both = [(baseline[each.group], each) for each in new.matrices if each.group in baseline]
    changes = list(filter(None, (_change(*pair, args.threshold / 100) for pair in both)))
    if not changes:
        raise UserError("cannot compare: the two have timed no pair in common")

    totals, falls = new.totals["summary"], [text for each in changes for text in _falls(each)]
    compared = sum(int(np.isfinite(each.ratios).sum()) // 2 for each in changes)
    missing = old.totals["summary"]["pairs_timed"] - compared
    unseen = totals["pairs_timed"] - compared
    untimed = totals["pairs"] - totals["pairs_timed"]
    unsure = missing or untimed or totals["pairs_unconfirmed"] or (args.strict and unseen)
    found = {
        STATUS_WRONG_RESULT: totals["pairs_wrong"],
        STATUS_TOO_SLOW: falls or totals["pairs_slow"],
        STATUS_FAILURE: unsure,
    }
    status = next((status for status, holds in found.items() if holds), 0)
    headline = f"{HEADLINES[status]}. {plural(compared, 'pair')} compared."
    reasons = [*faults(new), *falls]
    reasons += [
        f"Most pairs changed by {format_change(each.median)} {each.matrix.title.lower()}, which "
        "one run of each cannot tell from chance."
        for each in changes
        if each.shifted and not each.all_fell
    ]
    reasons += [f"Timed only in the baseline: {plural(missing, 'pair')}."] * bool(missing)
    reasons += [f"Timed in neither: {plural(untimed, 'pair')}."] * bool(untimed and not missing)
    reasons += [f"Not in the baseline: {plural(unseen, 'pair')}."] * bool(unseen)
    sides = {"baseline": old, "new": new}
    lines = [f"{name.capitalize()}: {s.path}, measured {s.created}." for name, s in sides.items()]

    page.paragraph(" ".join(lines))
    (page.warning if status else page.paragraph)(headline)
    page.bullets(reasons)
    panels = [
        (c.matrix, np.reciprocal(c.ratios), c.pairs | c.matrix.touching(c.members)) for c in changes
    ]
    if figure := draw_panels(panels, "rate over the baseline's"):
        page.figure("links", figure, "Red has fallen, and grey is not in both files.")
    summary = {
        "status": status,
        "threshold": args.threshold / 100,
        **{name: {"source": str(s.path), "measured": s.created} for name, s in sides.items()},
        "headline": headline,
        "reasons": reasons,
        "pairs_compared": compared,
        "hosts": sorted(
            {c.matrix.hosts[row] for c in changes for row in np.flatnonzero(c.members)}
        ),
        "change": {change.matrix.group: change.median - 1 for change in changes},
    }
    text = "\n".join([*lines, *reasons, headline])
    tag = "error" if status == STATUS_FAILURE else "failure" * bool(status)
    case = ("links", tag, headline, " ".join(reasons))
    junit = formats.junit(page.title, new.created, [case], text)
    return formats.Result(status, text, json.dumps(summary, indent=1) + "\n", junit)
