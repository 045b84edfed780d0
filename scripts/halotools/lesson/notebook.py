"""What the cells of examples/lesson/lab.ipynb call, with the magic `%%halolesson FILE.c`."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from halotools.errors import UserError, run_command
from halotools.files import write_file
from halotools.lesson import picture
from halotools.lesson.check import check
from halotools.lesson.clock import RECORDED, Durations
from halotools.lesson.program import build_stand_in
from halotools.lesson.report import report
from halotools.plot.timeline import Choice, draw_panels, draw_timeline
from halotools.reader import Run
from halotools.style import figure_bytes

# It stands for the magic's own line, so that the file's line numbers are the cell's.
FIRST_LINE = "// Saved from a cell of lab.ipynb.\n"
GPU_SECONDS = 120


@dataclass
class Picture:
    png: bytes = field(repr=False)

    def _repr_png_(self) -> bytes:
        return self.png


def _save_and_check(name: str, source: str, pictures: list[Picture]) -> int:
    path = Path(name)
    if path.suffix != ".c":
        raise UserError("the cell's first line should name a C file, as in `%%halolesson mine.c`")
    write_file(path, FIRST_LINE + source, FIRST_LINE.encode())
    durations = Durations.read(RECORDED)
    with tempfile.TemporaryDirectory(prefix="halolesson-") as folder:
        result = check(path, build_stand_in(Path(folder)), durations)
    print(report(result))
    if result.seconds_per_step:
        figure = draw_panels([picture.panel(result, durations)])
        pictures.append(Picture(figure_bytes(figure, "png")))
    return result.status


def halolesson(line: str, cell: str) -> Picture | None:
    """Saves the cell as the file that its first line names, checks it and draws its step."""
    pictures: list[Picture] = []
    run_command("halolesson", lambda: _save_and_check(line.strip(), cell, pictures))
    return pictures[0] if pictures else None


def recorded_timelines(paths: list[Path]) -> Picture:
    return Picture(figure_bytes(draw_timeline([Run(path) for path in paths], Choice()), "png"))


def _output_of(*command: str | Path) -> tuple[bool, str]:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=GPU_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return done.returncode == 0, done.stdout


def run_on_gpu(name: str, lesson: Path) -> None:
    """Builds the file with the kernels in `lesson`, and runs it on one rank."""
    missing = [tool for tool in ("nvcc", "mpicxx") if not shutil.which(tool)]
    found, gpus = _output_of("nvidia-smi", "-L")
    if not (found and gpus.startswith("GPU ")):
        missing.append("GPU")
    if missing:
        print(f"{name} was not run: this machine has no {' and no '.join(missing)}.")
        return
    with tempfile.TemporaryDirectory(prefix="halolesson-") as folder:
        program, sources = Path(folder) / "program", (Path(name).absolute(), lesson / "kernels.cu")
        nvcc = ("nvcc", "-ccbin", "mpicxx", "-O2", "-arch=native", "-I", lesson)
        built, output = _output_of(*nvcc, *sources, "-o", program)
        print(_output_of(program)[1] if built else output)


def load_ipython_extension(shell: Any) -> None:
    shell.register_magic_function(halolesson, "cell")
