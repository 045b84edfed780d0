"""Compiles a student's file against the stand-in runtime, and finds the lines of its addresses."""

import functools
import os
import re
import shlex
import subprocess
from pathlib import Path

from halotools.errors import UserError
from halotools.lesson.findings import FatalError, Finding

STAND_IN = Path(__file__).parent / "stand_in"
HEADERS = ("mpi.h", "cuda_runtime.h", "nvtx3/nvToolsExt.h")
COMPILE_SECONDS = 60
# A name of our own, so that neither the student's name for it nor a header beside it interferes.
COPY, OBJECT = "submission.c", "submission.o"
# The sanitizers' own libraries are not linked: stand_in/host.c has the hooks.
FOLLOWED = ["-O0", "-gdwarf-4", "-fsanitize=thread", "-fsanitize-coverage=trace-pc"]
FOLLOWED += ["-fno-builtin", "-U_FORTIFY_SOURCE"]  # so that memcpy stays a call of memcpy
# Compilers differ on these, and the verdict should not.
STRICTNESS = [
    "-Werror=implicit-function-declaration",
    "-Werror=implicit-int",
    "-Werror=int-conversion",
    "-Wno-incompatible-pointer-types",  # cudaMalloc(&u, ...), as one writes it in C++
]
# The program's calls of these go to stand_in/host.c.
REDIRECTED = {
    **{name: f"__tsan_{name}" for name in ("memcpy", "memmove", "memset")},
    **{name: f"stand_in_{name}" for name in ("malloc", "calloc", "realloc", "free", "exit")},
}
REPLACED = {
    **dict.fromkeys(("sleep", "usleep", "nanosleep"), "stand_in_sleep"),
    **dict.fromkeys(("pthread_create", "thrd_create", "fork"), "stand_in_spawn"),
}
UNKNOWN_NAME = re.compile(
    r"(?:undefined reference"
    r"|error: (?!.*'(?:struct|enum)' keyword)"  # a known type, spelt as in C++
    r"(?=.*(?:implicit declaration|undeclared|unknown type|No such file|not found)))"
    r".*?\b((?:cuda|cu[A-Z]|MPIX?_|nccl|nvtx|nvshmem)[\w.]*)"
)


def _compiler(arguments: list[str | Path], folder: Path) -> subprocess.CompletedProcess[str]:
    command = shlex.split(os.environ.get("CC") or "cc")
    try:
        return subprocess.run(
            [*command, "-std=gnu11", "-fno-pie", "-I", STAND_IN, *arguments],
            cwd=folder,
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=COMPILE_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise UserError(f"there is no C compiler '{command[0]}'; install gcc, or set CC") from None
    except subprocess.TimeoutExpired:
        text = f"The compiler did not end within {COMPILE_SECONDS} s."
        raise FatalError(
            Finding("compile_error", text, "Look at what the file includes.")
        ) from None


def build_stand_in(folder: Path) -> list[Path]:
    """Returns the objects that every program is linked with."""
    done = _compiler(["-c", *sorted(STAND_IN.glob("*.c"))], folder)
    if done.returncode:
        raise UserError(f"the C compiler cannot build the stand-in runtime: {done.stderr}")
    return sorted(folder.glob("*.o"))


def _header_with(name: str) -> str | None:
    word = re.compile(rf"\b{re.escape(name)}\b")
    return next((each for each in HEADERS if word.search((STAND_IN / each).read_text())), None)


def _compile_error(path: Path, output: str) -> FatalError:
    lines = tuple(sorted({int(n) for n in re.findall(rf"{COPY}:(\d+):\d+:.* error", output)}))
    shown = "\n".join(output.replace(COPY, path.name).splitlines()[:20])
    hint = "Mend the first error first. The file is C, so kernels are launched through lesson.h."
    unknown = UNKNOWN_NAME.search(output)
    if unknown and (header := _header_with(unknown[1])):
        hint = f"Add #include <{header}>."
    elif unknown:
        text = f"halolesson does not know {unknown[1]}.\n{shown}"
        hint = f"If it is spelt right, it is not supported. The headers in {STAND_IN} list what is."
        return FatalError(Finding("unsupported", text, hint, lines))
    return FatalError(Finding("compile_error", f"It does not compile.\n{shown}", hint, lines))


def _build(path: Path, arguments: list[str | Path], folder: Path) -> None:
    if (done := _compiler(arguments, folder)).returncode:
        raise _compile_error(path, done.stderr)


def _binutil(*command: str | Path) -> str:
    try:
        return subprocess.run(command, capture_output=True, errors="replace", check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(f"{command[0]}, from binutils, did not work: {error}") from None


def _read_source(path: Path) -> str:
    hint = "Give a C source file, saved as UTF-8."
    try:
        text = path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise FatalError(Finding("unreadable", f"{error.strerror}.", hint)) from error
    if "\0" in text:
        raise FatalError(Finding("unreadable", "It is UTF-16, or not text at all.", hint))
    return text


class Program:
    def __init__(self, path: Path, folder: Path, stand_in: list[Path]) -> None:
        source = _read_source(path)
        self.lines = source.split("\n")
        self.executable = folder / "program"
        self.line = functools.cache(self._line)
        (folder / COPY).write_text(source, "utf-8")
        flags = [*FOLLOWED, *STRICTNESS, "-idirafter", str(path.absolute().parent)]
        _build(path, [*flags, "-c", COPY, "-o", OBJECT], folder)
        # A student's `send` or `allocate` must not replace the one that the stand-in calls.
        renames = [f"--redefine-sym={old}={new}" for old, new in REDIRECTED.items()]
        _binutil("objcopy", "--keep-global-symbol=main", *renames, folder / OBJECT)
        replaced = [f"-Wl,--defsym={old}={new}" for old, new in REPLACED.items()]
        _build(path, ["-no-pie", OBJECT, *stand_in, *replaced, "-lm", "-o", "program"], folder)

    def _line(self, site: int) -> int:
        """The line that a call returning to `site` is on, or 0 if that is in another file."""
        place = _binutil("addr2line", "-s", "-e", self.executable, hex(max(site - 1, 0)))
        found = re.match(rf"{COPY}:(\d+)", place)
        return int(found[1]) if found else 0

    def lines_of(self, *sites: int) -> tuple[int, ...]:
        return tuple(dict.fromkeys(line for site in sites if (line := self.line(site))))

    def at(self, site: int) -> str:
        return f"line {self.line(site)}" if self.line(site) else "a header"
