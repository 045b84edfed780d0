"""The terminal report and --json."""

import math
import re

import pytest

import harness

SMALL = {"grid": 24, "steps": 4, "warmup": 1, "env": {"OMP_NUM_THREADS": "1"}}


def report(result):
    """The report on one line, after checking that it suits a terminal and a batch log."""
    lines = result.stdout.splitlines()
    assert len(lines) <= 50, result
    assert all(len(line) <= 100 and line.isascii() and line.isprintable() for line in lines), result
    assert not re.search(r"\b(nan|inf|null)\b", result.stdout), result
    return " ".join(result.stdout.split())


def test_a_full_report(haloapp, backend):
    result = haloapp(
        ranks=2,
        json=False,
        backend=backend,
        process_grid=(1, 1, 2),
        transport="staged",
        link_latency_us=2000,
        **SMALL,
    )
    text = report(result)
    with result.open() as file:
        summary = dict(file["summary"].attrs)
    for words in [
        "star7 in double precision on 24x24x24 cells",
        "as 1x1x2 boxes of 24x24x12 cells",
        "lanes emulate CUDA streams" if backend == "cpu" else "CUDA on",
        "transport=staged: 4 messages through MPI",
        "EMULATED link",
        "of copy bandwidth",
        "Overlap exposed:",
        f"verification passed; checksum {summary['checksum']}",
        "ok: closed form",
        "Output haloapp.h5",
    ]:
        assert words in text, result
    rate = float(re.search(r"(\S+) GCell/s", text)[1])
    assert rate == pytest.approx(summary["gcells_per_s"], rel=0.006)
    assert ("cannot tell" in text) == (summary["hidden_uncertainty"] > 0.3)

    bars = dict(re.findall(r"^(\w+) .*\|(.{42})\|$", result.stdout, re.MULTILINE))
    assert list(bars) == ["boundary", "copy_out", "message_wait", "copy_in", "unpack", "bulk"]
    assert all(bar.strip() for bar in bars.values())
    assert bars["boundary"].index("#") <= bars["message_wait"].index("-")
    assert bars["message_wait"].index("-") <= bars["copy_in"].rindex("#")


def test_the_report_says_what_kind_of_run_it_was(haloapp):
    cases = [
        ({"steps": 0}, "no step was timed", "GCell/s"),
        ({"analyze": False, "output": "none"}, "Output none", "Overlap"),
        ({"fuse": 2, "stencil": "star13"}, "2 steps per exchange", "GB/s effective"),
        ({"work": 3}, "work=3 repeats the computing", "of copy bandwidth"),
        ({"ranks": 2}, "chosen by trial: mpi", "EMULATED"),
        ({"ranks": 2, "schedule": "serial"}, "Schedule serial", "hidden:"),
        ({"verify": False}, "verification skipped", "ok:"),
        ({"write_fields": False}, "timings only", "NO GPU"),
    ]
    runs = haloapp.run_many([case for case, _, _ in cases], json=False, backend="cpu", **SMALL)
    for run, (_, present, absent) in zip(runs, cases, strict=True):
        assert present in report(run), run
        assert absent not in report(run), run


def test_falling_back_to_the_cpu_is_said_aloud(haloapp):
    settings = SMALL | {"env": {"CUDA_VISIBLE_DEVICES": ""}}
    assert "NO GPU was used: " in report(haloapp(json=False, analyze=False, **settings))


def test_direct_messages_and_the_graph_are_reported(haloapp):
    settings = {"backend": "cuda", "transport": "ipc", "loopback": True, "fault": "emulate_gpu"}
    text = report(haloapp(json=False, **settings, **SMALL))
    assert "6 messages (6 direct, 0 through MPI)" in text
    assert "replayed as a CUDA graph" in text


def test_a_wrong_result_is_reported_as_one(haloapp):
    settings = {"backend": "cpu", "transport": "mpi", "fault": "stale_from=1", "loopback": True}
    text = report(haloapp(json=False, status=3, **settings, **SMALL))
    assert "verification FAILED" in text
    assert "Output not written" in text


def test_a_restart_is_reported(haloapp):
    haloapp(backend="cpu", analyze=False, **SMALL)
    text = report(haloapp(json=False, backend="cpu", restart="auto", **SMALL | {"steps": 10}))
    assert "went on from step 4" in text
    assert "over 6 steps" in text


def test_json_the_file_and_the_manual_agree(haloapp):
    result = haloapp(ranks=2, backend="cpu", **SMALL)
    nested = {"phases", "findings", "checks", "config", "levels"}
    scalars = {key: value for key, value in result.json.items() if key not in nested}
    with result.open() as file:
        stored = dict(file["summary"].attrs)
    assert set(stored) == set(scalars)
    scalars |= {"output_seconds": None, "output_gbs": None}  # a file cannot hold its own time
    for key, value in scalars.items():
        assert math.isnan(stored[key]) if value is None else stored[key] == value, key

    manual = (harness.ROOT / "docs" / "analysis.md").read_text()
    sources = "".join(path.read_text() for path in harness.ROOT.glob("src/analysis/findings*.c"))
    codes = re.findall(r"^void find_(\w+)\(Draft", sources, re.MULTILINE)
    assert codes
    assert [name for name in [*result.json, *codes] if f"`{name}`" not in manual] == []
