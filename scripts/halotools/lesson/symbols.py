"""What a compiled file calls, and whether halolesson can follow that."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from halotools.lesson.findings import FatalError, Finding

# The C library's functions that start nothing, and that are not given the lesson's buffers.
HARMLESS = re.compile(
    r"(__isoc\d+_)?(v?(f|s|sn)?printf|sscanf|strto(u?ll?|[df])|ato(i|ll?|f))"
    r"|f?put[sc]|putchar|fflush|fopen|fclose|setv?buf|perror|std(out|err)|__errno_location"
    r"|str(n?cmp|n?cpy|n?cat|len|r?chr|str|error)|getenv|gethostname|getpid|sysconf|getpagesize"
    r"|abort|__assert_fail|atexit|sched_yield|l{0,2}abs"
    r"|(a?(sin|cos|tan)h?|atan2|exp(2|m1)?|log(2|10|1p)?|pow|sqrt|cbrt|hypot|floor|ceil|trunc"
    r"|l{0,2}(round|rint)|fabs|fmax|fmin|fmod|fma|copysign)[fl]?"
    # What compilers add.
    r"|__(asan|ubsan|stack_chk|start|stop)_\w+|__[a-z]+[sdtx][fic]\d?|_GLOBAL_OFFSET_TABLE_"
)
THREADS = re.compile(r"GOMP_|omp_|__kmpc_|pthread_|thrd_|__tsan_atomic|v?fork$|clone$")
# A call that moves data. Any other that never ran can only be a wait too many, or tidying up.
WORK = re.compile(r"launch_|cudaMem(cpy|set)|MPI_(\w*([sS]end|[rR]ecv)|Start)")
POLL = re.compile(r"cuda\w+Query|MPI_Test")
COMPARES_FLOATS = "an instruction"  # in place of a symbol
# Macros that a real build sets otherwise, so that it would compile other lines.
CONDITION = re.compile(
    r"\s*#\s*(?:el)?if.*?\b(OPEN_MPI|MPICH|(?:OMPI|MPICH|MPIX?|CUDART|__SANITIZE)_\w+"
    r"|CUDA_VERSION|__OPTIMIZE__|__STRICT_ANSI__)\b"
)
SUPPORTED_HINT = "If it is spelt right, it is not supported. docs/halolesson.md lists what is."


@dataclass(frozen=True)
class Reference:
    function: str
    line: int  # 0 in a header
    symbol: str


def references(listing: str, source: str) -> list[Reference]:
    """From `objdump -drl` of an object that has a section for each function."""
    found, function, line = [], "", 0
    for text in listing.splitlines():
        if header := re.fullmatch(r"\w+ <(.+)>:", text):
            function = header[1]
        elif place := re.match(r"(\S.*):(\d+)( \(.*\))?$", text):
            line = int(place[2]) if place[1].endswith(source) else 0
        elif symbol := re.search(r"\sR_\w+\s+(?:\.text\.)?([\w.]+)", text):
            found.append(Reference(function, line, symbol[1]))
        elif re.search(r"\t(v?u?comis|fu?comi|fcmp)", text):
            found.append(Reference(function, line, COMPARES_FLOATS))
    return found


def refuse_conditions(lines: list[str]) -> None:
    for number, line in enumerate(lines, 1):
        if found := CONDITION.match(line):
            text = f"Line {number} asks about {found[1]}, which differs in a real build."
            raise FatalError(Finding("unsupported", text, "Keep one version.", (number,)))


def refuse_unknown(symbols: Collection[str], uses: list[Reference]) -> None:
    """`symbols` are those that the file needs and the stand-in lacks."""
    unknown = sorted(name for name in symbols if not HARMLESS.fullmatch(name))
    threads = [name for name in unknown if THREADS.match(name)]
    lines = tuple(sorted({use.line for use in uses if use.symbol in unknown} - {0}))
    if threads:
        text = f"The program uses threads or processes ({threads[0]}). halolesson follows none."
        hint = "One host thread for each rank is enough."
        raise FatalError(Finding("unsupported", text, hint, lines))
    if unknown:
        text = f"halolesson does not know {', '.join(unknown)}."
        raise FatalError(Finding("unsupported", text, SUPPORTED_HINT, lines))


def refuse_unseen_limits(uses: list[Reference]) -> None:
    """polling.py must see every comparison, and clang shows it none of floating-point numbers."""
    if any(re.fullmatch("__sanitizer_cov_trace_cmp[fd]", use.symbol) for use in uses):
        return
    blind = {use.function for use in uses if use.symbol == COMPARES_FLOATS}
    if lines := tuple(use.line for use in uses if use.function in blind and POLL.match(use.symbol)):
        text = (
            "With this compiler, halolesson cannot tell whether a loop on this query may give up."
        )
        raise FatalError(Finding("unsupported", text, "Check it with CC=gcc.", lines))


def work_within_reach(uses: list[Reference]) -> set[tuple[int, str]]:
    """The line and name of each call that moves data, in the functions that main can get to."""
    reached = {"main"}
    while more := {use.symbol for use in uses if use.function in reached} - reached:
        reached |= more
    return {
        (use.line, use.symbol)
        for use in uses
        if use.function in reached and use.line and WORK.match(use.symbol)
        if use.symbol not in {each.function for each in uses}
    }
