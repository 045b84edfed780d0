"""A run's trace as lanes per rank, or as Chrome trace JSON."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from halotools import style
from halotools.errors import UserError
from halotools.groups import differing
from halotools.hdf5 import Table
from halotools.plot import describe
from halotools.reader import PHASES, Run
from halotools.text import printable
from halotools.units import format_seconds, time_unit

LANE_LABELS = {
    "bulk": "bulk",
    "boundary": "boundary",
    "copy_out": "copy out",
    "mpi": "MPI",
    "copy_in": "copy in",
    "reduction": "reduction",
}
LONG_KERNELS = ("bulk", "vectors")
DEFAULT_RANKS = 4
DEFAULT_STEPS = 2
MOST_RANKS = 64  # in one picture
MOST_RUNS = 12
JITTER = 0.1  # a kernel within this share of its time alone was not held up
TYPICAL = 0.05  # drawn steps within this share of the mean step need no time of their own
OVERLAP_KEYS = ("priority", "launch_first")  # which a serial schedule ignores
NARROWEST = 0.004  # of the axis: a shorter span is widened, so that it can be seen
RANK_GAP = 0.8  # in lanes
HELD_UP: dict[str, Any] = {"facecolor": "white", "hatch": "////", "linewidth": 0.6}


@dataclass(frozen=True)
class Choice:
    """Which ranks and traced steps to show; None leaves it to the command."""

    ranks: Sequence[range] | None = None
    steps: Sequence[range] | None = None


@dataclass(frozen=True)
class Panel:
    """One timeline of a picture."""

    title: str
    subtitle: str
    spans: Table
    lanes: Sequence[str]
    rank_labels: Mapping[int, str] = field(default_factory=dict)


def _rows(spans: Table, keep: Any) -> Table:
    return {name: column[keep] for name, column in spans.items()}


def _select(run: Run, what: str, present: list[int], wanted: Sequence[range]) -> list[int]:
    for part in wanted:
        if sum(number in part for number in present) < part.stop - part.start:
            raise UserError(f"{run.path} has a trace of {what} {describe.ranges(present)} only")
    return [number for number in present if any(number in part for part in wanted)]


def _telling_ranks(run: Run, ranks: list[int]) -> list[int]:
    """The first and the slowest, then those that findings single out."""
    compute = np.nan_to_num(run.rank_timings["compute_seconds"])
    named = [
        rank
        for finding in sorted(run.findings, key=lambda f: len(f.ranks))
        for rank in finding.ranks
    ]
    traced = set(ranks)
    ordered = dict.fromkeys([ranks[0], int(np.argmax(compute)), *named, *ranks])
    return sorted([rank for rank in ordered if rank in traced][:DEFAULT_RANKS])


def _telling_steps(trace: Table, steps: list[int]) -> list[int]:
    """The middle ones, clear of the pipeline's filling and draining, unless others show more."""
    middle = max(len(steps) - DEFAULT_STEPS + 1, 0) // 2
    firsts = sorted(range(max(len(steps) - DEFAULT_STEPS, 0) + 1), key=lambda n: abs(n - middle))
    return max(
        (steps[first : first + DEFAULT_STEPS] for first in firsts),
        key=lambda some: len(set(trace["phase"][np.isin(trace["step"], some)])),
    )


def _not_held_up(spans: Table) -> Any:
    """The part of each span that none of its rank's other work accounts for.

    A kernel can also be slow because the machine is busy, which is not the schedule's doing.
    """
    begin, end = spans["begin"], spans["end"]
    # A short kernel takes no more than its time alone from another, however long it waited.
    most = np.where(np.isin(spans["phase"], LONG_KERNELS), np.inf, spans["alone"])
    on_device = ~np.isin(spans["phase"], ("message_wait", "reduction"))
    rest = end - begin
    order = np.argsort(spans["rank"], kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(spans["rank"][order])) + 1):
        shared = np.minimum.outer(end[own], end[own]) - np.maximum.outer(begin[own], begin[own])
        np.fill_diagonal(shared, 0)
        rest[own] -= np.fmin(shared.clip(0), most[own])[:, on_device[own]].sum(axis=1)
    return rest


def chosen_spans(run: Run, choice: Choice, *, everything: bool = False) -> Table:
    trace = run.trace
    if len(trace["rank"]) == 0:
        why = "run haloapp with analyze=on and steps > 0"
        if run.config.get("preconditioner") == "multigrid":
            why = "multigrid records none, but haloplot report shows its levels"
        raise UserError(f"{run.path} holds no trace; {why}")
    ranks, steps = np.unique(trace["rank"]).tolist(), np.unique(trace["step"]).tolist()
    if choice.ranks:
        ranks = _select(run, "ranks", ranks, choice.ranks)
    elif not everything:
        ranks = _telling_ranks(run, ranks)
    if choice.steps:
        steps = _select(run, "steps", steps, choice.steps)
    elif not everything:
        steps = _telling_steps(trace, steps)
    spans = _rows(trace, np.isin(trace["rank"], ranks))
    if run.ranks_per_gpu <= 1:
        spans = spans | {"alone": np.maximum(spans["alone"], _not_held_up(spans))}
    return _rows(spans, np.isin(spans["step"], steps))


def held_up(spans: Table) -> Any:
    """The part of each span beyond the kernel's time alone; 0 where that is not known."""
    excess = spans["end"] - spans["begin"] - spans["alone"]
    return np.where((spans["alone"] > 0) & (excess > JITTER * spans["alone"]), excess, 0.0)


def _lanes(spans: Table) -> list[str]:
    present = set(spans["lane"])
    return [lane for lane in LANE_LABELS if lane in present] + sorted(present - set(LANE_LABELS))


def _draw_lane(axes: Axes, row: float, spans: Table, narrowest: float) -> None:
    band = (row - 0.38, 0.76)
    for phase in dict.fromkeys(spans["phase"]):
        own = _rows(spans, spans["phase"] == phase)
        colour = style.PHASE_COLOURS.get(phase, style.GREY)
        begin, held = own["begin"], held_up(own)
        waits = list(zip(begin[held > 0], held[held > 0], strict=True))
        axes.broken_barh(waits, band, edgecolor=colour, zorder=2, **HELD_UP)
        runs = list(
            zip(begin + held, np.maximum(own["end"] - begin - held, narrowest), strict=True)
        )
        # A seam parts one long kernel from the next, and short spans lie on top of it.
        seam, layer = ("white", 3) if phase in LONG_KERNELS else ("none", 4)
        axes.broken_barh(runs, band, facecolor=colour, edgecolor=seam, linewidth=0.7, zorder=layer)


def _step_starts(spans: Table) -> dict[int, float]:
    # A neighbour that is ahead can deliver a step's messages before that step has begun here.
    own = _rows(spans, (spans["phase"] == "bulk") | (spans["phase"] == "boundary"))
    return {step: own["begin"][own["step"] == step].min() for step in np.unique(own["step"])}


def _mark_steps(axes: Axes, top: float, bottom: float, spans: Table) -> None:
    starts = list(_step_starts(spans).values())
    axes.vlines(starts, top, bottom, "#555555", "dotted", linewidth=0.9, zorder=1)
    axes.plot(starts, [top] * len(starts), "v", color="#222222", markersize=4, clip_on=False)


def _in_units(spans: Table, scale: float) -> Table:
    """Times in the axis's unit, from the first span on."""
    zero = spans["begin"].min()
    moments = {edge: scale * (spans[edge] - zero) for edge in ("begin", "end")}
    return spans | moments | {"alone": scale * spans["alone"]}


def _draw_panel(axes: Axes, panel: Panel, spans: Table, narrowest: float) -> None:
    lanes = panel.lanes
    rows, labels = [], []
    for place, rank in enumerate(np.unique(spans["rank"]).tolist()):
        top, own = place * (len(lanes) + RANK_GAP), _rows(spans, spans["rank"] == rank)
        band = (top - 0.6, top + len(lanes) - 0.4)
        axes.axhspan(*band, color="#f4f4f4", zorder=0, linewidth=0)
        _mark_steps(axes, *band, own)
        for row, lane in enumerate(lanes):
            _draw_lane(axes, top + row, _rows(own, own["lane"] == lane), narrowest)
            rows.append(top + row)
            labels.append(LANE_LABELS.get(lane, lane))
        if rank in panel.rank_labels:
            axes.annotate(
                panel.rank_labels[rank],
                (1.01, top + (len(lanes) - 1) / 2),
                xycoords=("axes fraction", "data"),
                va="center",
                fontsize=9,
            )
    axes.set_yticks(rows, labels, fontsize=9)
    axes.set_ylim(rows[-1] + 0.7, -0.7)
    axes.tick_params(axis="y", length=0)
    axes.grid(visible=False, axis="y")
    axes.spines["left"].set_visible(False)
    axes.set_title(panel.title, fontweight="bold", fontsize=10, pad=18)
    axes.annotate(panel.subtitle, (0, 1), (0, 4), "axes fraction", "offset points", fontsize=9)


def _titles(runs: Sequence[Run]) -> list[str]:
    # Not the keys that only come with another equation.
    keys = [key for key in differing(run.config for run in runs) if key != "output"]
    names = describe.short_names([run.path for run in runs])
    titles = []
    for run, name in zip(runs, names, strict=True):
        ignored = OVERLAP_KEYS if run.config.get("schedule") == "serial" else ()
        settings = describe.settings(run, [key for key in keys if key not in ignored])
        label = f"{name}  {settings}" if settings else name
        titles.append(textwrap.shorten(printable(label), 100, placeholder=" ..."))
    return titles


def _legend(figure: Figure, tables: Sequence[Table]) -> None:
    present = {phase for spans in tables for phase in spans["phase"]}
    handles = [
        Patch(color=style.PHASE_COLOURS[phase], label=PHASES[phase])
        for phase in dict.fromkeys((*LONG_KERNELS, *PHASES))
        if phase in present
    ]
    if any(held_up(spans).any() for spans in tables):
        handles.append(Patch(edgecolor=style.GREY, label="held up", **HELD_UP))
    labels = [str(handle.get_label()) for handle in handles]
    style.legend_below(figure, handles, labels, columns=7 if len(labels) <= 7 else 5)


def draw_panels(panels: Sequence[Panel], step: str = "step") -> Figure:
    """One above the other, on one time scale."""
    tables = [panel.spans for panel in panels]
    ranks = [len(np.unique(spans["rank"])) for spans in tables]
    if sum(ranks) > MOST_RANKS:
        raise UserError(
            f"a picture holds {MOST_RANKS} ranks, not {sum(ranks)}; choose some with --ranks, "
            "or write a .json file"
        )
    longest = max(spans["end"].max() - spans["begin"].min() for spans in tables)
    unit, scale = time_unit(longest)
    heights = [
        0.21 * count * (len(panel.lanes) + RANK_GAP)
        for count, panel in zip(ranks, panels, strict=True)
    ]
    figure = style.new_figure(10, sum(heights) + 0.55 * len(panels) + 0.8)
    column = figure.subplots(len(panels), squeeze=False, sharex=True, height_ratios=heights)[:, 0]
    for axes, panel in zip(column, panels, strict=True):
        _draw_panel(axes, panel, _in_units(panel.spans, scale), NARROWEST * scale * longest)
    column[-1].set_xlim(-0.005 * scale * longest, 1.01 * scale * longest or 1)
    column[-1].set_xlabel(f"time ({unit}); a triangle marks the start of each {step}")
    _legend(figure, tables)
    return figure


def _drawn_pace(run: Run, spans: Table) -> str:
    """The headline has the mean of the timed steps, and the traced ones can differ from it."""
    starts = _step_starts(_rows(run.trace, run.trace["rank"] == spans["rank"].min()))
    drawn = [starts[n + 1] - starts[n] for n in set(spans["step"]) if {n, n + 1} <= starts.keys()]
    mean = run.summary.get("seconds_per_step")
    if not drawn or not mean:
        return ""
    seconds = float(np.mean(drawn)) / max(run.config.get("fuse", 1), 1)
    differs = abs(seconds / mean - 1) > TYPICAL
    return f"; the steps drawn took {format_seconds(seconds)} each" if differs else ""


def _panel(run: Run, choice: Choice, title: str) -> Panel:
    spans = chosen_spans(run, choice)
    subtitle = printable(
        f"{describe.headline(run)}{_drawn_pace(run, spans)}; {describe.hardware(run)}"
    )
    labels = {
        rank: f"rank {rank}\n{printable(run.seats['host'][rank].split('.')[0][:24])}"
        for rank in np.unique(spans["rank"]).tolist()
        if run.ranks > 1
    }
    return Panel(title, subtitle, spans, _lanes(spans), labels)


def draw_timeline(runs: Sequence[Run], choice: Choice, titles: Sequence[str] = ()) -> Figure:
    named = zip(runs, titles or _titles(runs), strict=True)
    fused = any(run.config.get("fuse", 1) > 1 for run in runs)
    panels = [_panel(run, choice, title) for run, title in named]
    return draw_panels(panels, "fused step" if fused else "step")


def _chrome_events(run: Run, spans: Table, first_process: int, title: str) -> list[dict[str, Any]]:
    lanes = _lanes(spans)
    events: list[dict[str, Any]] = []
    for rank in np.unique(spans["rank"]).tolist():
        names = [("process_name", 0, f"{title}: rank {rank} on {run.seats['host'][rank]}")]
        names += [
            ("thread_name", row, LANE_LABELS.get(lane, lane)) for row, lane in enumerate(lanes, 1)
        ]
        events += [
            {
                "ph": "M",
                "name": kind,
                "pid": first_process + rank,
                "tid": row,
                "args": {"name": name},
            }
            for kind, row, name in names
        ]
    columns = (spans[name].tolist() for name in ("rank", "step", "phase", "lane", "begin", "end"))
    for rank, step, phase, lane, begin, end, held in zip(
        *columns, held_up(spans).tolist(), strict=True
    ):
        events.append(
            {
                "ph": "X",
                "name": phase,
                "pid": first_process + rank,
                "tid": lanes.index(lane) + 1,
                "ts": round(1e6 * begin, 3),
                "dur": round(round(1e6 * end, 3) - round(1e6 * begin, 3), 3),
                "args": {"step": step, "held_up_us": round(1e6 * held, 3)},
            }
        )
    return events


def chrome_trace(runs: Sequence[Run], choice: Choice, titles: Sequence[str] = ()) -> str:
    """For ui.perfetto.dev: a process per rank and a thread per lane."""
    events, first_process = [], 1
    for run, title in zip(runs, titles or _titles(runs), strict=True):
        label = f"{title} (emulated link)" if run.summary.get("emulated") else title
        events += _chrome_events(
            run, chosen_spans(run, choice, everything=True), first_process, label
        )
        first_process += run.ranks
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"})
