"""halolesson on right, wrong and broken programs, and the lesson's programs on a GPU."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest

import harness
from building import copy_sources, make
from halotools.lesson import check, clock, program, trials
from halotools.lesson.cli import main
from lesson_cases import (
    AFTER_TODO,
    BULK,
    EQUAL,
    FILL,
    HOST_WAIT,
    LESSON,
    NO_STREAMS,
    RIGHT,
    SOLUTION,
    STEP,
    TASK,
    UNSUPPORTED,
    WRONG,
    edited,
)

DURATIONS = clock.Durations.read(clock.RECORDED)
MANUAL = (harness.ROOT / "docs/tutorial.md").read_text()
# The other programs are marked slow.
QUICK = {
    *("task", "equal", "device_wait"),
    *("default_stream", "bulk_too_late", "one_query", "pageable_copy_in"),
    *("receives_too_soon", "host_writes", "sends_first", "overrun", "device_pointer", "crash"),
    *("loop", "streams_before_the_device", "one_status", "fixed_buffers", "tenth_step"),
    *("if_it_has_ended", "sections", "dice", "bounded_poll"),
}
WAITS = [
    number
    for number, line in enumerate(SOLUTION.splitlines())
    if re.search(r"cuda\w+Synchronize|cudaStreamWaitEvent|cudaEventRecord|MPI_Wait", line)
]


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lesson")
    stand_in = program.build_stand_in(folder)

    def judge(source):
        path = folder / "a student's file.c"
        path.write_bytes(source.encode() if isinstance(source, str) else source)
        return check.check(path, stand_in, DURATIONS)

    return judge


def cases(names):
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in names]


def named_lines(result, finding):
    return "\n".join(result.source[line - 1] for line in finding.lines)


@pytest.mark.parametrize("name", cases(RIGHT))
def test_right_solutions_of_other_shapes_pass(judge, name):
    result = judge(RIGHT[name])
    assert (result.status, result.findings) == (0, [])
    assert result.seconds_per_step < 1.1 * DURATIONS.seconds["bulk"]


@pytest.mark.parametrize("name", cases(WRONG))
def test_each_fault_is_found_on_its_lines(judge, name):
    source, code, *texts = WRONG[name]
    result = judge(source)
    assert result.status == 1
    found = [named_lines(result, each) for each in result.findings if each.code == code]
    assert any(all(text in lines for text in texts) for lines in found), result.findings


@pytest.mark.parametrize("name", cases(UNSUPPORTED))
def test_what_cannot_be_judged_does_not_pass(judge, name):
    source, text = UNSUPPORTED[name]
    result = judge(source)
    assert (result.status, result.verdict) == (2, "not judged")
    assert text in named_lines(result, result.findings[0])


def test_a_wrong_answer_names_the_step_and_the_face(judge):
    spoilt = "static int n; if (++n == 3) send_host[2 * face_cells] = 0;"
    (finding,) = judge(edited((HOST_WAIT, HOST_WAIT + spoilt))).findings
    assert "Step 4 was the first to read wrong ghosts, at face 3 (high y)." in finding.text


@pytest.mark.parametrize(
    ("options", "status"),
    [([], 1), pytest.param(["--within", "25"], 0, marks=pytest.mark.slow)],
)
def test_a_lecturer_sees_what_is_exposed_and_sets_the_limit(tmp_path, capsys, options, status):
    (tmp_path / "a.c").write_text(NO_STREAMS)
    assert main(["check", "--json", "--no-picture", *options, str(tmp_path / "a.c")]) == status
    (file,) = json.loads(capsys.readouterr().out)["files"]
    parts = {"pack": "pack", "copy_out": "copy_out_pinned", "copy_in": "copy_in_pinned"}
    expected = {
        name: DURATIONS.seconds[key] for name, key in (parts | {"unpack": "unpack"}).items()
    }
    assert file["exposed_seconds"] == pytest.approx(expected)


@pytest.mark.parametrize("percent", ["-1", "nan"])
def test_a_bad_limit_is_refused(capsys, percent):
    assert main(["check", "--within", percent, str(LESSON / "task.c")]) == 2
    assert "--within takes a percentage" in capsys.readouterr().err


# pip installs scripts/ alone, and a clone may have no symbolic links, so these are copies.
@pytest.mark.parametrize("name", ["cells.h", "lesson.h"])
def test_the_checker_has_the_lessons_headers(name):
    assert not (program.STAND_IN / name).is_symlink()
    assert (program.STAND_IN / name).read_text() == (LESSON / name).read_text()


def test_the_checker_has_the_lessons_defaults():
    defaults = re.findall(r"argument\(argc, argv, \d, (\d+)", (LESSON / "lesson.h").read_text())
    assert [*map(int, defaults)] == [trials.DEFAULT_EDGE, trials.DEFAULT_STEPS, trials.DEFAULT_WORK]


def test_the_manual_lists_every_supported_call():
    page = (harness.ROOT / "docs/halolesson.md").read_text()
    rows = re.findall(r"(?m)^\| `((?:cuda|MPI_)\w*)` \| (.*) \|$", page)
    listed = {start + end for start, ends in rows for end in ends.split(", ")}
    headers = "".join((program.STAND_IN / name).read_text() for name in ("cuda_runtime.h", "mpi.h"))
    assert listed == set(re.findall(r"\b((?:cuda|MPI_)\w+)\(", headers))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_make_lesson_needs_no_solution(tmp_path):
    sources = copy_sources(tmp_path / "sources")
    (sources / "examples/lesson/solution.c").unlink()
    plan = make(sources, "--dry-run", "lesson", "CUDA=yes", "CUDA_ARCH=90").stdout
    assert "-o build/examples/lesson/task\n" in plan


@pytest.mark.parametrize("number", WAITS)
def test_every_wait_of_the_solution_is_needed(judge, number):
    lines = SOLUTION.splitlines()
    lines[number] = ""
    races = [f for f in judge("\n".join(lines)).findings if f.code in ("race", "buffer_reused")]
    assert races
    assert len(races[0].lines) == 2
    for race in races:
        assert re.fullmatch(r"u|next|(send|receive)_(host|device)", race.buffer)


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        (edited((BULK, "cudaGraph_t graph;")), "unsupported", "cudaGraph_t"),
        (edited((BULK, "MPI_Win_fence(0, 0);")), "unsupported", "MPI_Win_fence"),
        (edited((BULK, BULK[:-1])), "compile_error", "a student's file.c:16"),
        (edited(("#include <mpi.h>", "")), "compile_error", "Add #include <mpi.h>"),
        (edited((BULK, "memset(next, 0, 0);")), "compile_error", "function 'memset'"),
        ("", "compile_error", "main"),
        (SOLUTION.encode("utf-16"), "unreadable", "UTF-16"),
    ],
    ids=["graph", "window", "semicolon", "no_mpi_h", "no_string_h", "empty", "utf16"],
)
def test_what_does_not_compile_is_refused_with_its_cause(judge, source, code, words):
    result = judge(source)
    assert (result.status, [each.code for each in result.findings]) == (2, [code])
    assert words in result.findings[0].text + result.findings[0].hint


@pytest.mark.slow
@pytest.mark.parametrize("todo", AFTER_TODO)
def test_the_manual_says_what_each_todo_leads_to(judge, todo):
    codes = sorted({f"`{finding.code}`" for finding in judge(AFTER_TODO[todo]).findings})
    assert re.search(rf"(?m)^\| {todo} \|.*\| {', '.join(codes) or 'passed'} \|$", MANUAL), codes


@pytest.mark.parametrize("declaration", ["cudaDeviceProp p;", "cudaMemcpyKind k;"])
def test_a_type_spelt_as_in_cxx_is_not_blamed_on_a_header(judge, declaration):
    (finding,) = judge(edited((BULK, declaration))).findings
    assert finding.code == "compile_error"
    assert "The file is C" in finding.hint


def test_what_a_helper_makes_is_named_after_its_callers(judge):
    helpers = """
        static double *pinned(void) { void *p; cudaMallocHost(&p, faces_bytes); return p; }
        static void make(cudaStream_t *s) { cudaStreamCreate(s); }
    """
    callers = "send_host = pinned();\nreceive_host = pinned();\nmake(&bulk);\nmake(&halo);\n"
    source = edited((STEP, helpers + STEP), (FILL, callers + FILL), (HOST_WAIT, ""))
    race = judge(source).findings[0]
    assert race.buffer == "send_host"
    assert "stream halo" in race.hint


def test_a_file_from_windows_keeps_its_lines(judge):
    saved = b"\xef\xbb\xbf" + TASK.replace("\n", "\r\n").encode() + b"// M\xfcller\r\n"
    assert judge(saved).findings == judge(TASK).findings


def test_a_class_is_marked_at_once_and_the_manual_quotes_the_clock(tmp_path, capsys):
    sources = {"task": TASK, "no_priority": edited(EQUAL), "solution": SOLUTION}
    for name, source in sources.items():
        (tmp_path / f"{name}.c").write_text(source)
    paths = [str(tmp_path / f"{name}.c") for name in ("absent", *sources)]
    assert main(["check", "--json", "-o", str(tmp_path / "all.svg"), *paths]) == 2
    files = json.loads(capsys.readouterr().out)["files"]
    assert [file["status"] for file in files] == [2, 1, 1, 0]
    assert "A model, not a measurement" in (tmp_path / "all.svg").read_text()
    for name, file in zip(sources, files[1:], strict=True):
        model = 1e3 * file["modelled_seconds_per_step"]
        row = re.search(rf"\| `{name}.c` \| ([\d.]+) ms .*\| {model:.2f} ms \|", MANUAL)
        assert model == pytest.approx(float(row[1]), rel=0.2)


def test_bad_durations_are_refused(tmp_path, capsys):
    (tmp_path / "d.json").write_text('{"bulk": 1}')
    assert main(["check", "--durations", str(tmp_path / "d.json"), str(LESSON / "task.c")]) == 2
    assert "make bench BENCH=lesson" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("code", ["for (;;) {}", 'fopen("PIPE", "r");'])
def test_a_program_that_falls_silent_is_ended(judge, tmp_path, code):
    os.mkfifo(tmp_path / "pipe")
    (finding,) = judge(edited((BULK, code.replace("PIPE", str(tmp_path / "pipe"))))).findings
    assert finding.code == "endless_loop"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["solution", "polling", "one_query"])
def test_twenty_checks_under_load_agree(tmp_path, name):
    source = {"solution": SOLUTION, "polling": RIGHT["polling"]}.get(name) or WRONG[name][0]
    (tmp_path / "a.c").write_text(source)
    command = [sys.executable, harness.ROOT / "scripts/halolesson", "check", "a.c"]
    spin = [sys.executable, "-c", "while True: pass"]
    load = [subprocess.Popen(spin) for _ in range(harness.CORES)]
    seen, slowest = set(), 0
    try:
        for _ in range(20):
            start = time.monotonic()
            text = harness.run_command(command, tmp_path, status=int(name in WRONG)).stdout
            slowest = max(slowest, time.monotonic() - start)
            seen.add((text, hashlib.sha256((tmp_path / "a.timeline.png").read_bytes()).digest()))
    finally:
        for process in load:
            process.kill()
            process.wait()
    print(f"the slowest check of {name} took {slowest:.1f} s")
    assert len(seen) == 1


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["task", "solution"])
def test_the_programs_are_right_on_a_gpu(tmp_path, name):
    command = [*harness.MPIRUN, "-np", 3, harness.program(f"examples/lesson/{name}"), 37, 10, 2]
    assert "the answer is right" in harness.run_command(command, tmp_path).stdout
