"""What a study's page shows of its curves, over ranks and over box sizes."""

from collections.abc import Sequence

import numpy as np

from halotools.page import Page
from halotools.reader import PHASES
from halotools.study import figures, sizes
from halotools.study.curves import Curve, Point
from halotools.study.panels import add_panels
from halotools.study.sizes import Sweep
from halotools.text import listing
from halotools.units import (
    IN_NOISE,
    NOT_MEASURED,
    NOTABLE_UNCERTAINTY,
    format_exposed,
    format_hidden,
    format_joules,
    format_number,
    format_percent,
    format_residual,
    format_seconds,
)

BARS = "Medians over repeats, with bars from the fastest to the slowest."

Columns = dict[str, list[str]]


def _add_table(page: Page, first: Columns, columns: Columns) -> None:
    """A row for each point. Leaves out the columns that none of them measured."""
    if kept := {name: texts for name, texts in columns.items() if set(texts) != {NOT_MEASURED}}:
        page.table([*first, *kept], zip(*first.values(), *kept.values(), strict=True))


def _unbroken(columns: Columns) -> Columns:
    """Keeps a figure on one line with its unit."""
    return {
        name: [
            text if text == IN_NOISE else text.replace(" ", "\N{NO-BREAK SPACE}") for text in texts
        ]
        for name, texts in columns.items()
    }


def _part(point: Point, key: str) -> str:
    seconds = point.median(key)
    disturbed = seconds > (1 + NOTABLE_UNCERTAINTY) * point.median("seconds_per_step")
    return IN_NOISE if disturbed else format_seconds(seconds)


def _step_columns(points: list[Point], judged: Columns) -> Columns:
    """`judged` says how good each step is, and stands between its time and its parts."""
    steps = [point.spread("seconds_per_step") for point in points]
    return _unbroken(
        {
            "runs": [str(len(p.runs)) for p in points],
            "step": [format_seconds(step.median) for step in steps],
            "spread": [s.range_text if s.low < s.high else NOT_MEASURED for s in steps],
            "GCell/s": [format_number(p.median("gcells_per_s")) for p in points],
            **judged,
            "compute": [_part(p, "compute_seconds") for p in points],
            "exposed": [
                format_exposed(p.median("exposed_seconds"), p.median("exposed_uncertainty"))
                for p in points
            ],
            "hidden": [format_hidden(p.hidden, p.median("hidden_uncertainty")) for p in points],
        }
    )


def _solver_columns(points: list[Point]) -> Columns:
    return {
        "reductions alone, a step": [_part(p, "reduction_seconds") for p in points],
        "iterations": [format_number(p.median("iterations")) for p in points],
        "residual": [format_residual(p.median("residual")) for p in points],
        "time to solution": [format_seconds(p.median("solve_seconds")) for p in points],
    }


def _phase_columns(points: list[Point]) -> Columns:
    def both(point: Point, name: str) -> str:
        mean, most = point.phase(name, np.mean), point.phase(name, np.max)
        return f"{format_seconds(mean)} ({format_seconds(most)})" if most > 0 else NOT_MEASURED

    return {label: [both(point, name) for point in points] for name, label in PHASES.items()}


def _tail_and_energy_columns(points: list[Point]) -> Columns:
    return {
        "median step": [format_seconds(p.median("step_p50_seconds")) for p in points],
        "99th percentile": [format_seconds(p.median("step_p99_seconds")) for p in points],
        "longest in any run": [format_seconds(p.spread("step_max_seconds").high) for p in points],
        "energy a step": [format_joules(p.median("joules_per_step")) for p in points],
        "a cell update": [format_joules(p.median("cell_joules")) for p in points],
        "to solution": [format_joules(p.median("solution_joules")) for p in points],
    }


def _add_heading(page: Page, label: str, points: Sequence[Point], size: str) -> None:
    runs = [run for point in points for run in point.runs]
    transport = listing(run.config["transport"] for run in runs if run.sends)
    problem = runs[0].config["equation"] + f" on {size}" * bool(size)
    page.heading(f"{label}: {problem}{f', transport {transport}' * bool(transport)}", 3)


def add_sizes(page: Page, sweeps: list[Sweep]) -> None:
    page.heading("Box sizes")
    caption = f"{BARS} A box is drawn as the cube with as many cells."
    add_panels(page, "sizes", list(figures.size_panels(sweeps).values()), caption)
    for sweep in sweeps:
        points, boxes = sweep.points, {"box": list(map(sizes.box, sweep.points))}
        judged = {
            "compute share": list(map(sizes.share_text, points)),
            "bound": [sweep.bound(point) or NOT_MEASURED for point in points],
        }
        _add_heading(page, sweep.label, points, "")
        _add_table(page, boxes, _step_columns(points, judged))
        _add_table(page, boxes, _solver_columns(points))
        with page.folded("Tails, energy, and phases: mean over ranks (slowest rank)"):
            _add_table(page, boxes, _tail_and_energy_columns(points))
            _add_table(page, boxes, _phase_columns(points))


def _ranks(curve: Curve) -> Columns:
    return {"ranks": [f"{point.ranks:,}" for point in curve.points]}


def _jobs(curve: Curve) -> Columns:
    splits = (point.runs[0].config["process_grid"] for point in curve.points)
    return {
        "ranks": [f"{p.ranks:,}{'*' * (p is curve.baseline)}" for p in curve.points],
        "nodes": [format_number(p.median("hosts")) for p in curve.points],
        "split": ["\N{MULTIPLICATION SIGN}".join(map(str, split)) for split in splits],
    }


def _add_parts(page: Page, scaling: str, curves: list[Curve]) -> None:
    analysed = [curve for curve in curves if any(run.phases for run in curve.runs)]
    if not analysed:
        page.paragraph("The runs had analyze=off, so there is no exposed time and no phase.")
        return
    page.heading("Where the time goes", 3)
    caption = (
        "The step less its computing alone: what communication still costs after overlap. "
        "Below zero is noise."
    )
    add_panels(page, f"{scaling}-exposed", figures.exposed_panels(analysed), caption)
    caption = "Each phase's mean over ranks. Phases overlap, so they do not add up to the step."
    add_panels(page, f"{scaling}-phases", figures.phase_panels(analysed), caption, same_y=True)
    for curve in analysed:
        with page.folded(f"Phases of {curve.label}: mean over ranks (slowest rank)"):
            _add_table(page, _ranks(curve), _phase_columns(curve.points))


def _add_tails_and_energy(page: Page, scaling: str, curves: list[Curve]) -> None:
    if not (panels := figures.tails_and_energy_panels(curves)):
        return
    metered = any(point.median("cell_joules") > 0 for curve in curves for point in curve.points)
    page.heading(f"Step-time tails{' and energy' * metered}", 3)
    energy = (
        "Energy is the GPUs' alone, and to solution it covers a run's timed steps or a whole solve."
        if metered
        else "No run measured energy."
    )
    add_panels(page, f"{scaling}-tails", panels, f"Over all ranks' steps. {energy}")
    for curve in curves:
        if len(curves) > 1:
            page.paragraph(f"{curve.label}:")
        _add_table(page, _ranks(curve), _tail_and_energy_columns(curve.points))


def add_scaling(page: Page, scaling: str, curves: list[Curve], least: float) -> None:
    page.heading(f"{scaling.capitalize()} scaling")
    caption = (
        f"{BARS} Efficiency is cells per second and rank, over the same at the baseline "
        "(* in the tables)."
    )
    add_panels(page, scaling, list(figures.scaling_panels(curves, least).values()), caption)
    for curve in curves:
        points = curve.points
        judged = {
            "speed\N{NON-BREAKING HYPHEN}up": [
                format_number(curve.speedup(p).median) for p in points
            ],
            "efficiency": [format_percent(curve.efficiency(p).median) for p in points],
        }
        _add_heading(page, curve.label, points, curve.size)
        _add_table(page, _jobs(curve), _step_columns(points, judged))
        _add_table(page, _ranks(curve), _solver_columns(points))
    _add_parts(page, scaling, curves)
    _add_tails_and_energy(page, scaling, curves)
