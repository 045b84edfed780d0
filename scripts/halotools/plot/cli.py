"""haloplot's command line."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path

import h5py
from matplotlib.figure import Figure

from halotools import __version__
from halotools.errors import UserError, run_command
from halotools.files import write_file
from halotools.hdf5 import ResultFile
from halotools.links import Links, is_links
from halotools.plot.compare import compare
from halotools.plot.field import (
    MIDDLE_PLANES,
    MOST_PANELS,
    MOST_TILES,
    Plane,
    draw_contact_sheet,
    draw_field,
)
from halotools.plot.lab import DRAWINGS, draw_lab, lab_page
from halotools.plot.links import draw_links, links_page
from halotools.plot.report import run_page
from halotools.plot.timeline import MOST_RUNS, Choice, chrome_trace, draw_timeline
from halotools.reader import Run
from halotools.style import PICTURE_FORMATS, save_figure
from halotools.text import printable
from halotools.units import amount


def _ranges(text: str) -> list[range]:
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]+)(?:-([0-9]+))?\s*", part)
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0))
    if not all(ranges):
        raise argparse.ArgumentTypeError(f"'{text}' is not a list such as 0,2,4-7")
    return ranges


def _plane(text: str) -> Plane:
    match = re.fullmatch(r"([xyz])(?:=([0-9]+))?", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a plane such as z=10, or z for the middle"
        )
    return match[1], int(match[2]) if match[2] else None


def _announce(path: Path) -> None:
    print(f"wrote {printable(str(path))}")


def _beside(path: Path, ending: str) -> Path:
    """Drops only .h5, and only if no other output has the shorter name: no two may share a page."""
    stem = path.with_suffix("") if path.suffix == ".h5" else path
    taken = os.access(stem, os.R_OK) and h5py.is_hdf5(stem)
    return Path(f"{path if taken else stem}{ending}")


def _spread(count: int, most: int) -> list[int]:
    """Which of the files fit in a picture: the first, the last, and others at even intervals."""
    if count <= most:
        return list(range(count))
    print(f"drawing {most} of the {count:,} files, at even intervals")
    return [place * (count - 1) // max(most - 1, 1) for place in range(most)]


def _save(figure: Figure, arguments: argparse.Namespace, default_ending: str) -> int:
    path = arguments.output or _beside(arguments.files[0], default_ending)
    save_figure(figure, path)
    _announce(path)
    return 0


def _is_from_lab(path: Path) -> bool:
    with ResultFile(path) as file:
        return file.format == "halolab"


def _report(arguments: argparse.Namespace) -> int:
    if arguments.output and len(arguments.files) > 1:
        raise UserError("each file gets a page of its own, so --output goes with one file only")
    for path in arguments.files:
        if is_links(path):
            page = links_page(Links(path))
        else:
            page = lab_page(ResultFile(path)) if _is_from_lab(path) else run_page(Run(path))
        output = arguments.output or _beside(path, ".html")
        page.write(output, arguments.format)
        _announce(output)
    return 0


def _timeline(arguments: argparse.Namespace) -> int:
    files, titles = arguments.files, [printable(title) for title in arguments.title]
    if len(files) == 1 and _is_from_lab(files[0]):
        return _save(draw_lab(ResultFile(files[0])), arguments, ".png")
    if titles and len(titles) != len(files):
        raise UserError(f"give --title once for each of the {len(files)} files, or not at all")
    choice = Choice(arguments.ranks, arguments.steps)
    if arguments.output and arguments.output.suffix.lower() == ".json":
        trace = chrome_trace([Run(path) for path in files], choice, titles)
        write_file(arguments.output, trace, b'"held_up_us"')
        _announce(arguments.output)
        return 0
    drawn = _spread(len(files), MOST_RUNS)
    runs, titles = [Run(files[i]) for i in drawn], titles and [titles[i] for i in drawn]
    return _save(draw_timeline(runs, choice, titles), arguments, ".timeline.png")


def _field(arguments: argparse.Namespace) -> int:
    files, planes = arguments.files, arguments.plane or []
    variable = f"u{arguments.variable.removeprefix('u')}"
    if len(planes) > MOST_TILES:
        raise UserError(f"a picture holds {MOST_TILES} planes, not {len(planes)}")
    runs = [Run(files[i]) for i in _spread(len(files), MOST_TILES // max(len(planes), 1))]
    if max(len(runs), len(planes)) <= MOST_PANELS:
        figure = draw_field(runs, variable, planes or MIDDLE_PLANES)
    else:
        figure = draw_contact_sheet(runs, variable, planes)
    return _save(figure, arguments, ".field.png")


def _compare(arguments: argparse.Namespace) -> int:
    return compare(Run(arguments.files[0]), Run(arguments.files[1]), arguments.tolerance)


def _lab(arguments: argparse.Namespace) -> int:
    figure = draw_lab(ResultFile(arguments.files[0], "halolab"), arguments.experiment)
    return _save(figure, arguments, ".png")


def _links(arguments: argparse.Namespace) -> int:
    if not (figure := draw_links(Links(arguments.files[0]))):
        raise UserError(f"{arguments.files[0]} has no timed pair")
    return _save(figure, arguments, ".png")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="haloplot",
        description="Pictures and pages from the output files of haloapp and halolab.",
    )
    parser.add_argument("--version", action="version", version=f"haloplot {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, files: int | str, output: str = "") -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose)
        command.add_argument("files", nargs=files, type=Path, metavar="FILE")
        if output:
            command.add_argument("-o", "--output", type=Path, metavar="OUT", help=output)
        return command

    report = add("report", "one HTML page for each file", "+", "the page (STEM.html)")
    report.set_defaults(run=_report)
    report.add_argument(
        "--format", choices=PICTURE_FORMATS, help="also save the figures, beside the page"
    )

    timeline = add(
        "timeline",
        "lanes per rank; several runs on one scale",
        "+",
        ".png, .svg, .pdf, or .json for Perfetto (STEM.timeline.png)",
    )
    timeline.set_defaults(run=_timeline)
    timeline.add_argument(
        "--ranks",
        type=_ranges,
        metavar="LIST",
        help="such as 0,4-7 (four telling ones; all in .json)",
    )
    timeline.add_argument(
        "--steps",
        type=_ranges,
        metavar="LIST",
        help="traced steps, from 0 (the middle two; all in .json)",
    )
    timeline.add_argument(
        "--title",
        action="append",
        default=[],
        help="once for each file (its name, and the settings that differ)",
    )

    field = add(
        "field",
        "slices through the field; a contact sheet of many",
        "+",
        ".png, .svg or .pdf (STEM.field.png)",
    )
    field.set_defaults(run=_field)
    field.add_argument(
        "--plane",
        type=_plane,
        action="append",
        help="such as z=10; may be repeated (the middle of each axis)",
    )
    field.add_argument("--variable", default="u0", help="u0, u1, ... (u0)")

    difference = add("compare", "settings, speed and fields; status 3 if the fields differ", 2)
    difference.set_defaults(run=_compare)
    difference.add_argument(
        "--tolerance",
        type=amount,
        help="the largest absolute difference to accept (none: bit for bit)",
    )

    links = add("links", "the heat map of haloapp --links", 1, ".png, .svg or .pdf (STEM.png)")
    links.set_defaults(run=_links)

    lab = add("lab", "halolab's results as a picture", 1, ".png, .svg or .pdf (STEM.png)")
    lab.set_defaults(run=_lab)
    lab.add_argument("--experiment", choices=list(DRAWINGS), help="only this one")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    return run_command("haloplot", lambda: arguments.run(arguments))
