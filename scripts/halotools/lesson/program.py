"""Compiles a student's file against the stand-in runtime, and finds the lines of its addresses."""

import functools
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from halotools.errors import UserError
from halotools.lesson import symbols
from halotools.lesson.findings import FatalError, Finding
from halotools.lesson.trials import ACCESSES, BOUNDS

STAND_IN = Path(__file__).parent / "stand_in"
HEADERS = ("mpi.h", "cuda_runtime.h", "nvtx3/nvToolsExt.h")
COMPILE_SECONDS = 60
# A name of our own, so that neither the student's name for it nor a header beside it interferes.
COPY, OBJECT = "submission.c", "submission.o"
# ThreadSanitizer's own library is not linked: stand_in/host.c has its hooks, and the others.
FOLLOWED = ["-O0", "-gdwarf-4", "-fsanitize-coverage=trace-pc,trace-cmp", "-finstrument-functions"]
FOLLOWED += ["-fno-sanitize-recover=all", "-ffunction-sections"]
FOLLOWED += ["-fno-builtin", "-U_FORTIFY_SOURCE"]  # so that memcpy stays a call of memcpy
FOLLOWED += ["-fopenmp"]  # as `make lesson` does, or its directives would go unseen
FOLLOWED += ["-DSTAND_IN_CHECKS_TYPES"]  # see stand_in/mpi.h
LIBRARIES = ["-no-pie", "-fsanitize=address,undefined", "-lm"]
# Not every compiler takes these. A variable that was never set differs between the two builds.
WANTED = {
    "-ftrivial-auto-var-init=pattern": (BOUNDS,),
    "-ftrivial-auto-var-init=zero": (ACCESSES,),
    "-fsanitize-coverage=no-prune": (BOUNDS, ACCESSES),
    "-Wno-error=sometimes-uninitialized": (BOUNDS, ACCESSES),
}
# Compilers differ on these, and the verdict should not.
STRICTNESS = [
    "-Werror=implicit-function-declaration",
    "-Werror=implicit-int",
    "-Werror=int-conversion",
    "-Werror=uninitialized",
    "-Wno-incompatible-pointer-types",  # cudaMalloc(&u, ...), as one writes it in C++
]
UNKNOWN_NAME = re.compile(
    r"(?:undefined reference"
    r"|error: (?!.*'(?:struct|enum)' keyword)"  # a known type, spelt as in C++
    r"(?=.*(?:implicit declaration|undeclared|unknown type|No such file|not found)))"
    r".*?\b((?:cuda|cu[A-Z]|MPIX?_|nccl|nvtx|nvshmem|omp[_.])[\w.]*)"
)
UNKNOWN_MEMBER = re.compile(r"error: (?=.*cudaDeviceProp).*no member named '(\w+)'")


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


def _binutil(*command: str | Path) -> str:
    try:
        return subprocess.run(
            command,
            env=os.environ | {"LC_ALL": "C"},
            capture_output=True,
            errors="replace",
            check=True,
        ).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise UserError(f"{command[0]}, from binutils, did not work: {error}") from None


def _symbols(which: str, *objects: Path) -> set[str]:
    listing = _binutil("nm", "--portability", "--extern-only", which, *objects)
    return set(re.findall(r"(?m)^(\S+) [A-Z]\b", listing))


@dataclass(frozen=True)
class StandIn:
    """What every program is compiled and linked with."""

    objects: list[Path]
    symbols: set[str]
    options: list[str]  # those of WANTED that the compiler takes


def build_stand_in(folder: Path) -> StandIn:
    if sys.platform != "linux":
        raise UserError("a check needs Linux; open lab.ipynb in Colab, or use WSL or a container")
    for source in STAND_IN.glob("*.c"):
        # host.c's hooks run at each turn of the program's loops, and use none of its memory.
        option = "-O1" if source.name == "host.c" else "-fsanitize=address"
        if (done := _compiler([option, "-c", source], folder)).returncode:
            raise UserError(f"the C compiler cannot build the stand-in runtime: {done.stderr}")
    (folder / "empty.c").write_text("int main(void) { return 0; }\n")
    if _compiler(["empty.c", *LIBRARIES], folder).returncode:
        raise UserError(
            "the C compiler lacks its sanitizers; install libasan and libubsan for gcc, "
            "or compiler-rt for clang"
        )
    objects = sorted(folder.glob("*.o"))
    taken = [each for each in WANTED if not _compiler([each, "-S", "empty.c"], folder).returncode]
    return StandIn(objects, _symbols("--defined-only", *objects), taken)


def _header_with(name: str) -> str | None:
    word = re.compile(rf"\b{re.escape(name)}\b")
    return next((each for each in HEADERS if word.search((STAND_IN / each).read_text())), None)


def _compile_error(path: Path, output: str) -> FatalError:
    lines = tuple(sorted({int(n) for n in re.findall(rf"{COPY}:(\d+):\d+:.* error", output)}))
    shown = "\n".join(output.replace(COPY, path.name).splitlines()[:20])
    hint = "Mend the first error first. The file is C, so kernels are launched through lesson.h."
    unknown = UNKNOWN_NAME.search(output) or UNKNOWN_MEMBER.search(output)
    if unknown and (header := _header_with(unknown[1])):
        hint = f"Add #include <{header}>."
    elif unknown:
        text = f"halolesson does not know {unknown[1]}.\n{shown}"
        return FatalError(Finding("unsupported", text, symbols.SUPPORTED_HINT, lines))
    return FatalError(Finding("compile_error", f"It does not compile.\n{shown}", hint, lines))


def _build(path: Path, arguments: list[str | Path], folder: Path) -> None:
    if (done := _compiler(arguments, folder)).returncode:
        raise _compile_error(path, done.stderr)


def read_source(path: Path) -> list[str]:
    hint = "Give a C source file, saved as UTF-8."
    try:
        text = path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise FatalError(Finding("unreadable", f"{error.strerror}.", hint)) from error
    if "\0" in text:
        raise FatalError(Finding("unreadable", "It is UTF-16, or not text at all.", hint))
    return text.split("\n")


class Program:
    def __init__(
        self, path: Path, lines: list[str], folder: Path, stand_in: StandIn, sanitizer: str
    ) -> None:
        self.lines = lines
        self.executable = folder / sanitizer
        self.line = functools.cache(self._line)
        (folder / COPY).write_text("\n".join(lines), "utf-8")
        flags = [*FOLLOWED, *STRICTNESS, f"-fsanitize={sanitizer},undefined"]
        flags += [each for each in stand_in.options if sanitizer in WANTED[each]]
        flags += ["-idirafter", str(path.absolute().parent)]
        _build(path, [*flags, "-c", COPY, "-o", OBJECT], folder)
        uses = symbols.references(_binutil("objdump", "-drl", folder / OBJECT), COPY)
        self.work = symbols.work_within_reach(uses)
        needed = _symbols("--undefined-only", folder / OBJECT) - stand_in.symbols
        # Some compilers turn a call of memcpy into one of __tsan_memcpy.
        own = {name: f"stand_in_{name.removeprefix('__tsan_')}" for name in needed}
        own = {old: new for old, new in own.items() if new in stand_in.symbols}
        symbols.refuse_unknown(needed - own.keys(), uses)
        symbols.refuse_unseen_limits(uses)
        # A student's `send` or `allocate` must not replace the one that the stand-in calls.
        renames = [f"--redefine-sym={old}={new}" for old, new in own.items()]
        _binutil("objcopy", "--keep-global-symbol=main", *renames, folder / OBJECT)
        _build(path, [OBJECT, *stand_in.objects, *LIBRARIES, "-o", self.executable], folder)

    def _line(self, site: int) -> int:
        """The line that a call returning to `site` is on, or 0 if that is in another file."""
        place = _binutil("addr2line", "-s", "-e", self.executable, hex(max(site - 1, 0)))
        found = re.match(rf"{COPY}:(\d+)", place)
        return int(found[1]) if found else 0

    def lines_of(self, *sites: int) -> tuple[int, ...]:
        return tuple(dict.fromkeys(line for site in sites if (line := self.line(site))))

    def at(self, site: int) -> str:
        return f"line {self.line(site)}" if self.line(site) else "a header"
