"""A study as CSV files, in seconds and at full precision."""

import csv
import io
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from halotools.files import write_file
from halotools.page import beside
from halotools.reader import PHASES, setting_text
from halotools.study.curves import Collection, Curve, Point
from halotools.study.folder import setting_words
from halotools.study.outliers import found_slow_hosts, found_slow_links
from halotools.study.sizes import COMPUTE_SHARE, Sweep, cells

Row = dict[str, object]

POINT_FIGURES = (
    "gcells_per_s",
    "compute_seconds",
    "exchange_seconds",
    "serial_seconds",
    "exposed_seconds",
    "hidden",
    "message_bytes",
)
SOLVER_FIGURES = ("reduction_seconds", "residual", "converged", "iterations", "solve_seconds")
ENERGIES = ("joules_per_step", "solution_joules")
TAILS = ("step_p50_seconds", "step_p99_seconds", "step_max_seconds")
MARK_COLUMNS = 5  # the first of a header, by which an earlier table is known


def cell(value: object) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, (int, float)):
        return str(int(value)) if isinstance(value, bool) else setting_text(value)
    text = setting_text(value).replace("\0", "")
    formula = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula else text


def write_csv(path: Path, rows: Iterable[Row], columns: Iterable[str] = ()) -> None:
    rows = list(rows)
    header = list(dict.fromkeys([*columns, *(column for row in rows for column in row)]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(cell, header))
    writer.writerows([cell(row.get(column)) for column in header] for row in rows)
    write_file(path, text.getvalue(), ",".join(header[:MARK_COLUMNS]).encode())


def _point_row(curve: Curve, point: Point) -> Row:
    row: Row = {
        "curve": curve.label,
        "scaling": curve.scaling,
        "ranks": point.ranks,
        "hosts": point.median("hosts"),
        "grid": point.runs[0].grid,
        "process_grid": point.runs[0].config["process_grid"],
        "transport": point.runs[0].config["transport"],
        "repeats": len(point.runs),
        "baseline_ranks": curve.baseline.ranks if curve.baseline else None,
    }
    spreads = {
        "seconds_per_step": point.spread("seconds_per_step"),
        "speedup": curve.speedup(point),
        "efficiency": curve.efficiency(point),
    }
    for name, spread in spreads.items():
        row |= {name: spread.median, f"{name}_min": spread.low, f"{name}_max": spread.high}
    row |= {key: point.median(key) for key in POINT_FIGURES} | {"hidden": point.hidden}
    row |= {f"phase_{name}_seconds": point.phase(name, np.mean) for name in PHASES}
    row["ranks_per_gpu"] = max(run.figure("ranks_per_gpu") for run in point.runs)
    for flag in ("shares_cores", "emulated"):
        row[flag] = any(run.summary.get(flag) for run in point.runs)
    row |= {key: point.median(key) for key in (*SOLVER_FIGURES, *TAILS, *ENERGIES)}
    return row | {"measured": max(run.created for run in point.runs)}


def _run_rows(collection: Collection) -> Iterable[Row]:
    for curve in collection.curves:
        for run in (run for point in curve.points for run in point.runs):
            yield {
                "curve": curve.label,
                "file": str(run.path),
                "status": "ok",
                **run.summary,
                "findings": " ".join(finding.code for finding in run.findings),
                **{f"config_{key}": value for key, value in run.config.items()},
                "measured": run.created,
            }
    for launch, record in collection.failed:
        yield {
            "curve": " ".join(setting_words(launch.varied)) or launch.curve_folder.parents[1].name,
            "file": str(launch.file(".log")),
            "status": record.status,
            "reason": record.reason,
            "ranks": launch.ranks,
        }


def write_sizes(page: Path, sweeps: list[Sweep]) -> None:
    """STEM-sizes.csv"""
    rows: list[Row] = [
        {
            "curve": sweep.curve,
            "ranks": sweep.ranks,
            "cells_per_rank": cells(point),
            "seconds_per_step": point.median("seconds_per_step"),
            COMPUTE_SHARE: point.median(COMPUTE_SHARE),
            "grid": point.runs[0].grid,
            "bound": sweep.bound(point),
        }
        for sweep in sweeps
        for point in sweep.points
    ]
    write_csv(beside(page, "-sizes.csv"), rows)


def write_run_tables(page: Path, collection: Collection) -> None:
    """STEM-points.csv, STEM-runs.csv and STEM-slow.csv."""
    points = (_point_row(curve, point) for curve in collection.curves for point in curve.points)
    write_csv(beside(page, "-points.csv"), points)
    first = ("curve", "ranks", "status", "reason", "file")
    write_csv(beside(page, "-runs.csv"), _run_rows(collection), first)
    slow: list[Row] = [
        {"kind": kind, **vars(standing)}
        for kind, found in (("host", found_slow_hosts), ("link", found_slow_links))
        for standing in found(collection.runs)
    ]
    write_csv(beside(page, "-slow.csv"), slow, ("kind", "host", "peer", "ratio", "runs", "blamed"))
