"""The top of a study's page: a few sentences and one figure, for a reader who is no engineer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from halotools.errors import STATUS_WRONG_RESULT
from halotools.groups import group_by
from halotools.page import Page
from halotools.study import figures, headline, sizes
from halotools.study.cautions import checksums, disturbed
from halotools.study.curves import Collection, Curve
from halotools.study.floors import FAIL, PASS, HostRates
from halotools.study.outliers import Suspect
from halotools.study.panels import Panel, together
from halotools.study.sizes import Sweep
from halotools.text import listing
from halotools.units import format_number, format_percent, format_seconds, plural

FIGURE_INCHES = 7.0
MOST_SWEEPS = 4
EVEN_MARGIN = 0.1  # two causes within this of half the loss count as equal
BOUND_WORDS = {
    sizes.LATENCY: "the delay of each message (latency)",
    sizes.BANDWIDTH: "moving the data (bandwidth)",
    sizes.LAUNCHES: "starting small pieces of work (launches)",
    sizes.REDUCTIONS: "sums over all processes (reductions)",
    sizes.EXCHANGE: "exchanging data",
}


@dataclass(frozen=True)
class Opening:
    alarms: list[str]  # what undermines all that follows
    sentences: list[str]
    panel: Panel
    caption: str

    def add_to(self, page: Page) -> None:
        for text in self.alarms:
            page.warning(text)
        page.lead(" ".join(self.sentences))
        page.figure("verdict", together([self.panel], FIGURE_INCHES), self.caption)


def _processes(count: int) -> str:
    return f"{count:,} process{'es' * (count > 1)}"


def _alarms(collection: Collection) -> Iterator[str]:
    runs = collection.runs
    if busy := disturbed(runs):
        yield (
            f"Other work was using the machine during {busy:,} of {plural(len(runs), 'run')}, so "
            "the times below may be too long and uneven. Measure again when it is idle."
        )
    if collection.status == STATUS_WRONG_RESULT or any(checksums(runs)):
        yield "At least one run computed a wrong result. Find out why before trusting any speed."


def _cause(curve: Curve) -> str:
    if not curve.baseline or headline.share_of_ideal(curve) >= headline.NEARLY_IDEAL:
        return ""
    _, computing = headline.loss(curve, curve.baseline, curve.points[-1])
    if math.isnan(computing):
        return ""
    if abs(computing - 0.5) < EVEN_MARGIN:
        return " Communication and slower computing share the loss about equally."
    what = "slower computing" if computing > 0.5 else "communication between the processes"
    return f" Most of the loss is {what}."


def _growth(curve: Curve, least: float) -> str:
    base, last, share = curve.baseline, curve.points[-1], headline.share_of_ideal(curve)
    if not base or base is last:
        step = format_seconds(last.median("seconds_per_step"))
        return f"a step takes {step} on {_processes(last.ranks)}, and nothing shows how it scales."
    if share > headline.BEYOND_IDEAL and base.noisy:
        return f"the runs on {_processes(base.ranks)} vary too much to say how well it scales."
    rough = " (a rough figure: repeated runs differ widely)" * (base.noisy or last.noisy)
    if curve.on_one_gpu:
        return (
            f"one GPU split among {_processes(last.ranks)} keeps {format_percent(share)} of its "
            f"speed with {base.ranks:,}{rough}.{_cause(curve)}"
        )
    job = "the same job" if curve.scaling == "strong" else "a job that grows with them"
    text = (
        f"{_processes(last.ranks)} work {format_number(curve.speedup(last).median)} times as fast "
        f"as {base.ranks:,} on {job}, which is {format_percent(share)} of the ideal{rough}"
    )
    if share > headline.BEYOND_IDEAL:
        text += "; caches or a disturbed smallest job can cause that"
    if (bend := headline.bend(curve, base, least)) and bend[0] is not base:
        text += f"; up to {_processes(bend[0].ranks)} reach {100 * least:g}% of it"
    return f"{text}.{_cause(curve)}"


def _speed(curve: Curve, among_solvers: bool) -> tuple[int, float, float]:
    """At its largest job. A solver with slower iterations may need far fewer."""
    last = curve.points[-1]
    solved = math.prod(last.runs[0].grid) / last.median("solve_seconds")
    counts = among_solvers and not math.isnan(solved)
    return last.ranks, solved if counts else 0, last.median("gcells_per_s")


def _scaling(curves: list[Curve], least: float, named: bool) -> str:
    """Of several curves, the one that is fastest at the largest job."""
    among_solvers = all(curve.points[-1].runs[0].solves for curve in curves)
    best = max(curves, key=lambda curve: _speed(curve, among_solvers))
    text = _growth(best, least)
    if len(curves) > 1:
        return f"With {best.label}, the fastest of {len(curves):,} cases, {text}"
    return f"With {best.label}, {text}" if named else text[0].upper() + text[1:]


def _need(sweep: Sweep) -> str:
    if not sweep.measured:
        return f"this study cannot say how many: {sizes.why_no_answer(sweep)}"
    doubt = " (an uncertain answer)" * bool(sizes.doubts(sweep))
    if sweep.short is None:
        return f"even {sizes.box(sweep.enough[0])} cells each, the fewest tried, are enough{doubt}"
    if sweep.enough:
        text, where = f"each needs {sizes.box(sweep.enough[0])} cells{doubt}", "with fewer, "
    else:
        text = f"even {sizes.box(sweep.short)} cells each, the most tried, are too few{doubt}"
        where = ""
    bound = next((BOUND_WORDS[bound] for bound in sweep.bounds), "")
    return text + f"; {where}the time goes to {bound}" * bool(bound)


def _largest_jobs(sweeps: list[Sweep]) -> list[Sweep]:
    by_curve = group_by(sweeps, lambda sweep: sweep.curve).values()
    return [max(own, key=lambda sweep: (len(sweep.points) > 1, sweep.ranks)) for own in by_curve]


def _sizes(sweeps: list[Sweep]) -> Iterator[str]:
    yield (
        f"A process needs enough cells of the grid to spend {sizes.ENOUGH:.0%} of its time "
        "computing."
    )
    for sweep in sweeps[:MOST_SWEEPS]:
        case = f" with {sweep.curve}" * (len(sweeps) > 1)
        caveat = ", but nothing was communicated" * bool(sweep.measured and not sweep.sends)
        yield f"On {_processes(sweep.ranks)}{case}, {_need(sweep)}{caveat}."
    if len(sweeps) > MOST_SWEEPS:
        yield f"The details have {plural(len(sweeps) - MOST_SWEEPS, 'more case')}."


def _hosts(named: list[Suspect], hosts: list[HostRates]) -> Iterator[str]:
    if failed := [host.host for host in hosts if host.verdict == FAIL]:
        yield f"Some computers are slower than required: {listing(failed, 3)}."
    elif {host.verdict for host in hosts} == {PASS}:
        yield "Every computer is as fast as required."
    # One run in many is the details' business: that may be chance.
    usually = (s.host for s in named if 2 * s.runs > s.judged_runs and s.host not in failed)
    if slow := listing(usually, 3):
        yield f"Some computers are slower than the rest, and worth a check: {slow}."


def _limits(collection: Collection) -> Iterator[str]:
    runs = collection.runs
    unreal = {
        "processes shared a processor": any(run.contended for run in runs),
        "the network was emulated": any(run.summary.get("emulated") for run in runs),
    }
    if why := " and ".join(text for text, holds in unreal.items() if holds):
        yield f"Since {why}, this does not show how a real cluster scales."
    if collection.failed or collection.waiting or collection.left_out:
        yield "Some runs failed or are missing, so the study is incomplete."


def _figure(curves: list[Curve], sweeps: list[Sweep], least: float) -> tuple[Panel, str]:
    rank = "A rank is one process."
    if sweeps:
        panel = next(iter(figures.size_panels(sweeps).values()))
        return panel, f"Higher is better. {rank} Its cells are counted as if they formed a cube."
    panels = figures.scaling_panels(curves, least)
    if not any(curve.baseline and len(curve.points) > 1 for curve in curves):
        return panels["time"], f"Lower is better. {rank}"
    panel = panels["speedup" if all(curve.on_one_gpu for curve in curves) else "efficiency"]
    return panel, f"Higher is better: at 100%, no time is lost by using more ranks. {rank}"


def opening(
    collection: Collection,
    sweeps: list[Sweep],
    named: list[Suspect],
    hosts: list[HostRates],
    least_efficiency: float,
) -> Opening:
    sweeps = _largest_jobs(sweeps)
    kinds = list(
        group_by((c for c in collection.curves if not c.family), lambda c: c.scaling).values()
    )
    sentences = list(_sizes(sweeps)) if sweeps else []
    sentences += [
        _scaling(curves, least_efficiency, len(collection.curves) > 1) for curves in kinds
    ]
    sentences += [*_hosts(named, hosts), *_limits(collection)]
    figure = _figure(kinds[0] if kinds else [], sweeps, least_efficiency)
    return Opening(list(_alarms(collection)), sentences, *figure)
