"""Jobs over real TCP, on hosts that are network namespaces. No test asserts a speed."""

import functools
import re
import subprocess

import pytest

import harness
from study_tools import HALOSTUDY, read_csv
from test_links import LATE, pairs_in
from test_vendors import make_plugin, make_up_slingshot

ON_HOSTS = harness.ROOT / "scripts" / "on-hosts"
PLAIN = {"backend": "cpu", "transport": "mpi"}


@functools.cache
def why_no_hosts():
    trial = subprocess.run(
        [ON_HOSTS, "2", "--", "-np", "2", "true"],
        capture_output=True,
        text=True,
        env=harness.environment(),
        timeout=harness.TIMEOUT,
        check=False,
    )
    return trial.stderr.strip()[-200:] if trial.returncode else None


@pytest.fixture
def on_hosts(tmp_path):
    if why_no_hosts() is not None:
        pytest.skip(f"no network namespaces: {why_no_hosts()}")

    def run(network, ranks, *words, status=0, mapping="slot", fault=None, **settings):
        job = [
            "-np",
            ranks,
            "--map-by",
            mapping,
            harness.program("haloapp-faulty" if fault else "haloapp"),
            *words,
            *harness.arguments(PLAIN | settings),
        ]
        command = [ON_HOSTS, *network.split(), "--", *job, "--json"]
        return harness.run_command(command, tmp_path, env={"HALOAPP_FAULT": fault}, status=status)

    return run


def blamed(result, codes=("slow_links", "slow_ranks")):
    found = result.json["findings"]
    return {host for finding in found if finding["code"] in codes for host in finding["hosts"]}


def test_output_written_on_some_hosts_restarts_on_others(on_hosts, haloapp):
    problem = {"grid": (12, 16, 20), "analyze": False}
    first = on_hosts("2 slots=2", 4, steps=7, **problem).json
    assert (first["hosts"], first["ranks"]) == (2, 4)
    second = on_hosts("3", 3, steps=12, restart="auto", **problem).json
    assert (second["hosts"], second["first_step"]) == (3, 7)
    assert second["checksum"] == haloapp(steps=12, output="none", **PLAIN, **problem).checksum


@pytest.mark.parametrize("mapping", ["slot", "node"])
def test_neighbours_share_a_host_however_the_launcher_numbers_the_ranks(on_hosts, mapping):
    problem = {"grid": 16, "process_grid": (1, 1, 4), "analyze": False}
    summary = on_hosts("2 slots=2", 4, mapping=mapping, **problem).json
    assert summary["network_bytes"] == 2 * 16 * 16 * 8


def test_delay_shows_as_latency_and_nobody_is_blamed(on_hosts):
    run = on_hosts("3 delay=2", 3, grid=24, steps=10)
    assert blamed(run) == set()
    with run.open() as file:
        links = file["timings/links"][...]
    assert len(links) == 6 and (links["latency_seconds"] >= 0.004).all()


@pytest.mark.parametrize(("hosts", "slow"), [(3, 2), pytest.param(4, 1, marks=pytest.mark.slow)])
def test_a_throttled_host_is_the_only_one_named(on_hosts, hosts, slow):
    run = on_hosts(f"{hosts} throttle={slow}:4mbit", hosts, grid=64, steps=2, warmup=0)
    assert blamed(run) == {f"node{slow}"}
    (finding,) = [f for f in run.json["findings"] if f["code"] == "slow_links"]
    assert f"cabling of node{slow};" in finding["text"]


def assert_named(result, pairs):
    """On busy cores, an excess of a few milliseconds may stay in doubt."""
    slow, in_doubt = pairs_in(result), pairs_in(result, "unconfirmed_pairs")
    assert all(pair in pairs for pair in slow), result
    assert all(pair in slow + in_doubt for pair in pairs), result
    assert sum(pair not in pairs for pair in in_doubt) < 4, result  # a far host has four
    assert result.status == (4 if slow else 1 if in_doubt else 0), result


@pytest.mark.parametrize(
    ("network", "pairs"),
    [
        ("pair=2:5:13mbit", [[1, 4]]),
        ("far=3:2", []),
        pytest.param("far=5:20", [], marks=pytest.mark.slow),
    ],
)
def test_links_suspects_a_slow_pair_and_no_further_switch(on_hosts, network, pairs):
    result = on_hosts(f"5 rate=40mbit {network}", 5, "--links", grid=64, status=None)
    assert_named(result, pairs)
    assert (result.json["slow_hosts"], result.json["pairs_timed"]) == ([], 10)


def test_links_suspects_a_slow_host_though_a_first_timing_is_disturbed(on_hosts):
    """While it lasts, the delay makes one of the host's pairs look far away, and not slow."""
    fault = "slow_link=4000 rank=3 source=0 recovers_after=20"
    result = on_hosts(
        "5 rate=40mbit throttle=1:20mbit", 5, "--links", grid=64, fault=fault, status=None
    )
    assert_named(result, [[0, other] for other in range(1, 5)])
    assert result.json["slow_hosts"] == ["node1"] * (len(pairs_in(result)) > 2)


@pytest.mark.slow
@pytest.mark.usefixtures("on_hosts")
def test_links_clears_a_disturbed_pair_that_shares_an_uplink(tmp_path):
    """The later sweeps crowd the uplink, so they cannot show that the disturbance has ended."""
    script = """for end in uplink far-uplink; do
        tc qdisc add dev $end root tbf rate 40mbit burst 4kb latency 1s || exit
    done
    mpirun -x HALOAPP_FAULT -np 6 "$0" --links --json backend=cpu grid_per_rank=128"""
    network = ["6", "rate=40mbit", "far=4:2"]
    command = [ON_HOSTS, *network, "--", "sh", "-c", script, harness.program("haloapp-faulty")]
    fault = "slow_link=200000 least_bytes=64 rank=4 source=1 recovers_after=16"
    assert_named(harness.run_command(command, tmp_path, env={"HALOAPP_FAULT": fault}), [])


def test_links_holds_a_pair_on_a_host_against_the_other_hosts(on_hosts):
    result = on_hosts("3 slots=2", 5, "--links", grid=32, fault=f"{LATE} rank=3 source=2", status=4)
    assert (pairs_in(result), result.json["pairs"]) == ([[2, 3]], 3 + 2)


def test_links_confirms_a_host_that_no_busy_core_explains(on_hosts):
    result = on_hosts("3", 3, "--links", grid=32, fault=f"{LATE} rank=1", status=4)
    assert sorted(pair["hosts"] for pair in result.json["slow_pairs"]) == [
        ["node1", "node2"],
        ["node2", "node3"],
    ]
    assert result.json["slow_hosts"] == ["node2"]


def test_nccl_is_refused_on_slingshot_without_its_plugin(on_hosts, tmp_path):
    make_up_slingshot(tmp_path)
    settings = harness.TINY | {"transport": "nccl", "backend": "cuda", "output": "none"}
    job = ["-np", 2, harness.program("haloapp-faulty"), *harness.arguments(settings)]
    env = {"HALOAPP_FAULT": "emulate_gpu made_up_root", "LD_LIBRARY_PATH": tmp_path}
    command = [ON_HOSTS, 2, "--", *job]
    assert "aws-ofi-nccl" in harness.run_command(command, tmp_path, env=env, status=2).stderr
    make_plugin(tmp_path, "libnccl-net.so")
    harness.run_command(command, tmp_path, env=env)


def test_a_cut_cable_is_named(on_hosts):
    # mpirun waits for its lost daemon, so the cable comes back after the verdict.
    run = on_hosts("3 cut=3:5:7", 3, status=1, grid=24, steps=10**9, analyze=False, peer_timeout=3)
    assert "from rank 2, on node3, which has" in run.stderr


def test_the_rank_that_ends_the_job_is_not_named_afterwards(on_hosts):
    endless = {"grid": 24, "steps": 10**9, "analyze": False, "peer_timeout": 2}
    lines = on_hosts("4 delay=5 cut=2:6:5", 4, status=1, **endless).stderr.splitlines()
    assert {
        node for line in lines if "peer_timeout" in line for node in re.findall(r"node\d", line)
    } == {"node2"}


@pytest.mark.slow
def test_a_cable_that_comes_back_leaves_a_stall(on_hosts):
    run = on_hosts("3 cut=2:5:4", 3, grid=24, steps=10**9, analyze=False, time_limit=14)
    assert blamed(run, ["stall"]) == {"node2"}


@pytest.mark.slow
def test_a_study_across_hosts_names_the_throttled_one(on_hosts, tmp_path):
    study = [*HALOSTUDY, "run", "-o", "study", "--ranks", 2, 3, 4, "--repeats", 1]
    study += ["--haloapp", harness.program("haloapp"), "--launcher", "mpirun -np {ranks}"]
    settings = harness.arguments(PLAIN | {"grid": 48, "steps": 2, "warmup": 0})
    harness.run_command([ON_HOSTS, 4, "throttle=3:4mbit", "--", *study, *settings], tmp_path)
    runs = read_csv(tmp_path / "study/report-runs.csv")
    assert sorted(int(run["hosts"]) for run in runs) == [2, 3, 4]
    assert {row["blamed"] for row in read_csv(tmp_path / "study/report-slow.csv")} == {"node3"}


@pytest.mark.slow
@pytest.mark.usefixtures("on_hosts")
def test_a_setting_that_differs_has_a_row_for_each_host(tmp_path):
    program = [harness.program("haloapp"), *harness.arguments(PLAIN | harness.TINY)]
    job = ["-np", 3, "env", "UCX_IB_SL=1", *program, ":", "-np", 1, *program]
    result = harness.run_command([ON_HOSTS, 2, "--", "--map-by", "node", *job], tmp_path)
    with result.open() as file:
        hosts, rows = file["machine/ranks"]["host"][:3].tolist(), file["machine/settings"][...]
    assert len(set(hosts)) == 2
    assert rows["rank"][rows["name"] == b"UCX_IB_SL"].tolist() == sorted({*map(hosts.index, hosts)})
