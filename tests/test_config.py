"""Settings, --help, --check and the memory guard, as a user meets them."""

import os
import re
import shutil

import pytest

import harness

QUICK = {"steps": 1, "warmup": 0, "analyze": False, "output": "none"}


def check(haloapp, *words, **options):
    return haloapp("--check", *words, **({"ranks": None} | options))


def test_help_and_the_manual_give_every_key_with_its_default(haloapp):
    text = haloapp("--help", ranks=None, json=False).stdout
    in_help = dict(re.findall(r"^  (\w+) = (\S+)", text, re.MULTILINE))
    manual = (harness.ROOT / "docs/configuration.md").read_text()
    keys = manual[manual.index("## Keys") : manual.index("### Refused")]
    in_manual = dict(re.findall(r"^\| `(\w+)` \| `?([^`| ]*)`? ?\|", keys, re.MULTILINE))
    assert in_help | {"grid_per_rank": ""} == in_manual

    defaults = check(haloapp).json["config"]
    del in_help["grid_per_rank"]
    assert set(defaults) == set(in_help)
    assert check(haloapp, **in_help).json["config"] == defaults


WINDOWS_FILE = (
    "[Problem]\r\nGRID\u00a0=\u00a012x10x8\r\nAlpha:\t0,05 ; smaller\r\nSteps = 1e1\r\n\r\n"
    '[Run]\r\nWrite-Fields = "No"\r\ninitial = Random\r\n'
)


def test_a_windows_file_runs_like_the_plain_one(haloapp, tmp_path):
    (tmp_path / "windows.cfg").write_bytes(WINDOWS_FILE.encode("utf-16"))
    plain = {"grid": (12, 10, 8), "alpha": 0.05, "steps": 10, "write_fields": False}
    expected, got = haloapp.run_many(
        [plain | {"initial": "random"}, {"words": [tmp_path / "windows.cfg"]}],
        backend="cpu",
        analyze=False,
    )
    assert (got.checksum, got.json["config"]) == (expected.checksum, expected.json["config"])


def test_a_locale_with_a_decimal_comma_changes_nothing(haloapp, tmp_path):
    build = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if not shutil.which("localedef") or harness.run_command(build, tmp_path, status=None).status:
        pytest.skip("no de_DE locale can be built")
    german = {"LOCPATH": tmp_path, "LC_ALL": "de_DE"}
    assert harness.run_command(["locale", "decimal_point"], tmp_path, env=german).stdout == ",\n"
    assert check(haloapp, alpha="0.025", env=german).json["config"]["alpha"] == 0.025


def test_the_command_line_overrides_the_file(haloapp, tmp_path):
    (tmp_path / "n=2.cfg").write_text("grid = 64\nalpha = 0.15\nstencil = star25\n")
    config = check(haloapp, "alpha=0.1", "n=2.cfg", "--ranks", 2, grid_per_rank=8).json["config"]
    assert (config["grid"], config["alpha"], config["stencil"]) == ([8, 8, 16], 0.1, "star25")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("grid = 8\n\nstpes = 3\n", "run.cfg:3: unknown key 'stpes'; did you mean 'steps'?"),
        (
            "stencil = star25\ngrid = 10,16,16\nprocess_grid = 4,1,1\n",
            "run.cfg:3: process_grid: the halo is deeper than a rank's box",
        ),
        ("grid = 100000\n", "run.cfg:1: grid: the problem needs"),
    ],
)
def test_bad_input_is_one_message_and_status_2_on_every_rank(tmp_path, text, expected):
    (tmp_path / "run.cfg").write_text(text)
    rank = ["sh", "-c", '"$0" run.cfg; echo "status $?"', harness.program("haloapp")]
    result = harness.run_command([*harness.MPIRUN, "-np", 4, *rank], tmp_path)
    assert result.stdout.splitlines() == ["status 2"] * 4
    (message,) = result.messages
    assert expected in message
    assert os.listdir(tmp_path) == ["run.cfg"]


def test_json_stays_valid_whatever_a_path_holds(haloapp):
    name = os.fsdecode(b'a"\\\t\xe9 \xc3\xa9.h5')
    assert check(haloapp, output=name).json["config"]["output"] == 'a"\\\t\ufffd \u00e9.h5'


def test_check_prints_a_config_that_reads_back_and_writes_nothing(haloapp, tmp_path):
    settings = {"grid": (17, 13, 11), "output": "my run #1.h5", "alpha": 1 / 30, "fuse": 2}
    printed = check(haloapp, "--ranks", 6, json=False, **settings).stdout
    assert not os.listdir(tmp_path)
    (tmp_path / "again.cfg").write_text(printed)
    expected = check(haloapp, ranks=6, **settings).json
    assert check(haloapp, "again.cfg", "--ranks=6").json == expected
    assert expected["config"]["alpha"] == 1 / 30


def test_check_warns_of_an_output_that_a_run_would_refuse(haloapp, tmp_path):
    (tmp_path / "notes.h5").write_text("notes")
    cases = {"missing/x.h5": "No such file", "notes.h5": "not a haloapp output"}
    outputs = [{"output": tmp_path / name} for name in [*cases, "new.h5"]]
    *refused, fine = haloapp.run_many(outputs, words=["--check"], ranks=2)
    for result, words in zip(refused, cases.values(), strict=True):
        (message,) = result.messages
        assert "would be refused" in message
        assert words in message
    assert fine.messages == []
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["notes.h5"]


def test_check_sizes_a_machine_that_is_not_here(haloapp):
    settings = {"grid_per_rank": (512, 256, 128), "stencil": "box27", "variables": 2}
    got = check(haloapp, "--ranks", 100_000, backend="cuda", snapshot_every=30, **settings).json
    cells = 512 * 256 * 128
    assert got["config"]["process_grid"] == [40, 50, 50]
    assert got["face_bytes"] == [256 * 128 * 16, 512 * 128 * 16, 512 * 256 * 16]
    assert (got["messages"], got["edge_bytes"], got["corner_bytes"]) == (26, 512 * 16, 16)
    assert got["message_bytes"] == (514 * 258 * 130 - cells) * 16
    assert 2 * cells * 16 < got["memory_bytes"] < 1.15 * 2 * cells * 16
    assert (got["field_bytes"], got["snapshots"]) == (100_000 * cells * 16, 3)


def test_check_foretells_the_run(haloapp, backend):
    cases = [
        {"ranks": 3, "boundary": "neumann", "process_grid": (3, 1, 1)},
        {"ranks": 4, "fuse": 2, "variables": 3, "precision": "single", "placement": "shuffle"},
    ]
    common = QUICK | {"grid": (37, 29, 23), "backend": backend, "transport": "staged"}
    runs = haloapp.run_many(cases, **common)
    checks = haloapp.run_many(cases, words=["--check"], **common)
    for run, foretold in zip(runs, checks, strict=True):
        assert foretold.json["message_bytes"] == run.json["message_bytes"]
        assert foretold.json["config"]["process_grid"] == run.json["config"]["process_grid"]
        # Buffers are aligned, which adds a little to each.
        assert foretold.json["memory_bytes"] == pytest.approx(run.json["memory_bytes"], rel=0.03)


def stated_need(result):
    (message,) = result.messages
    number, unit = re.search(r"needs ([\d.]+) (\w)iB", message).groups()
    return float(number) * 1024 ** ("KMGTPE".index(unit) + 1)


def test_ranks_that_share_memory_add_up(haloapp, backend):
    cases = [{"ranks": 1}, {"ranks": 3}]
    one_gpu = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}
    one, three = haloapp.run_many(
        cases, grid_per_rank=20_000, backend=backend, status=2, env=one_gpu
    )
    assert stated_need(one) == pytest.approx(16 * 20_000**3, rel=0.02)
    assert stated_need(three) == pytest.approx(3 * stated_need(one), rel=0.02)
    assert f"{'GPU' if backend == 'cuda' else 'host'} memory for 3 ranks" in three.stderr
    assert re.search(r"is free .*; grid_per_rank=(\d+),\1,\1 would fit", three.stderr)


def test_under_a_memory_cap_limits_are_refused_and_the_offered_grid_runs(tmp_path):
    if b"__asan_init" in harness.program("haloapp").read_bytes():
        pytest.skip("AddressSanitizer cannot start under a cap")

    def capped(*words, status=2):
        rank = ["sh", "-c", 'ulimit -d 240000 && exec "$@"', "sh", harness.program("haloapp")]
        settings = harness.arguments(QUICK | {"backend": "cpu", "output": "capped.h5"})
        command = [*harness.MPIRUN, "-np", 1, *rank, *settings, *words]
        return harness.run_command(command, tmp_path, status=status, env={"OMP_NUM_THREADS": 2})

    for word, expected in [
        ("/dev/zero", "limit of 1 MiB"),
        ("grid=10000001,1,1", "10,000,000"),
        ("grid=1e7", "overflow"),
        ("grid=1e7,1e7,100", "PiB"),
    ]:
        assert expected in capped(word).stderr
    refusal = capped("grid=800,400,400").stderr
    assert "(ulimit)" in refusal
    offer = re.search(r"(grid=(\d+),(\d+),\3) would fit", refusal)
    assert int(offer[3]) == int(offer[2]) // 2 > 32
    assert capped(offer[1], "--json", status=0).json["verification"] == "passed"
    (tmp_path / "capped.h5").unlink()
