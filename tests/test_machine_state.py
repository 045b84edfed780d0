"""What a run records of its hosts, GPUs and settings. tests/fake_nvml.c explains FAKE_NVML."""

import os
import re
import subprocess

import numpy as np
import pytest

import harness

QUICK = {"grid": 8, "steps": 4, "warmup": 0, "analyze": False, "transport": "staged"}
LONG = QUICK | {"steps": 80, "link_latency_us": 50_000, "loopback": True}  # 4 s
CODES = {"gpu_throttled", "pcie_degraded", "far_from_gpu"}
SENSORS = ("gpu_clock_mhz", "gpu_max_clock_mhz", "gpu_memory_clock_mhz", "gpu_celsius")


def emulated(readings="", fault="", **env):
    env |= {"LD_PRELOAD": harness.program("tests/fake_nvml.so"), "FAKE_NVML": readings}
    return {"backend": "cuda", "fault": f"emulate_gpu {fault}", "env": env}


def table(result, name="ranks"):
    with result.open() as file:
        rows = file["machine"][name][...]
    return {
        column: [value.decode() if isinstance(value, bytes) else value for value in rows[column]]
        for column in rows.dtype.names
    }


def blamed(result):
    return {f["code"]: f["ranks"] for f in result.json["findings"] if f["code"] in CODES}


def make_up_host(folder, gpu_nodes):
    """Every CPU is on node 0, and node 1 is another socket."""
    files = {"online": "0-1", "has_cpu": "0-1", "node0/cpulist": "0-8190", "node1/cpulist": "8191"}
    files |= {"node0/distance": "10 21", "node1/distance": "21 10"}
    files = {f"devices/system/node/{name}": text for name, text in files.items()}
    (folder / "sys/bus/pci/devices").mkdir(parents=True)
    for gpu, node in enumerate(gpu_nodes):
        port = f"devices/pci/port{gpu}"
        files |= {f"{port}/max_link_width": "16", f"{port}/max_link_speed": "32.0 GT/s PCIe"}
        files[f"{port}/gpu/numa_node"] = node
        (folder / f"sys/bus/pci/devices/0000:a{gpu}:00.0").symlink_to(folder / "sys" / port / "gpu")
    for name, text in files.items():
        (folder / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "sys" / name).write_text(f"{text}\n")


def test_only_the_faulty_gpu_is_blamed(haloapp):
    make_up_host(haloapp.folder, gpu_nodes=(0, 1, -1))
    readings = "gpu=1 clock=1200 reasons=0x24 celsius=90 width=4"
    result = haloapp(ranks=3, **QUICK, **emulated(readings, "made_up_root"))
    assert blamed(result) == {code: [1] for code in CODES}
    assert result.json["joules_per_step"] is None
    expected = {
        "numa_nodes": ["0"] * 3,
        "gpu_pci": ["0000:a0:00.0", "0000:a1:00.0", "0000:a2:00.0"],
        "gpu_numa_node": [0, 1, -1],
        "pcie_generation": [5] * 3,
        "pcie_width": [16, 4, 16],
        "pcie_max_generation": [5] * 3,
        "pcie_max_width": [16] * 3,
        "gpu_clock_mhz": [1965, 1200, 1965],
        "gpu_max_clock_mhz": [1980] * 3,
        "gpu_memory_clock_mhz": [2619] * 3,
        "gpu_celsius": [61, 90, 61],
        "gpu_power_limit_watts": [700] * 3,
        "gpu_throttle": ["", "power_cap,thermal", ""],
    }
    ranks = table(result)
    assert {column: ranks[column] for column in expected} == expected


def test_a_sleeping_gpu_is_not_blamed(haloapp):
    make_up_host(haloapp.folder, gpu_nodes=(0,))
    asleep = emulated("state=8 generation=1 clock=345 reasons=0x1", "made_up_root")
    result = haloapp(**QUICK, **asleep)
    assert (blamed(result), table(result)["gpu_throttle"]) == ({}, [""])


def test_a_run_goes_on_without_readings(haloapp):
    unsupported = "clock=-1 max_clock=-1 memory_clock=-1 celsius=-1 width=-1 state=-1 watts=-1"
    cases = [emulated(words) for words in ("driver=0", "known=0", unsupported)]
    for result in haloapp.run_many([*cases, emulated(HALOAPP_NVML="off")], **QUICK):
        ranks = table(result)
        assert np.isnan([ranks[column] for column in (*SENSORS, "gpu_joules")]).all()
        assert (ranks["pcie_width"], blamed(result)) == ([0], {})


def test_an_unknown_nvml_switch_is_bad_input(haloapp):
    result = haloapp(env={"HALOAPP_NVML": "no"}, status=2, **QUICK)
    assert result.messages == ["haloapp: HALOAPP_NVML=no is not on or off"]


def watts(summary):
    return summary["joules_per_step"] / summary["seconds_per_step"]


@pytest.mark.slow
def test_energy_counts_each_gpu_once(haloapp):
    cases = [emulated("gpu=1 watts=200"), emulated(fault="old_driver")]
    cases += [emulated("gpu=1 mig=1"), emulated("gpu=1 watts=-1")]
    apart, sharing, *partial = haloapp.run_many(cases, ranks=2, **LONG)
    assert watts(apart.json) == pytest.approx(700, rel=0.05)
    assert watts(sharing.json) == pytest.approx(500, rel=0.05)
    assert table(sharing)["gpu_joules"] == [pytest.approx(80 * sharing.json["joules_per_step"])] * 2
    assert [result.json["joules_per_step"] for result in partial] == [None, None]


def test_a_long_loop_reports_its_energy(haloapp):
    result = haloapp(ranks=2, json=False, **LONG, **emulated(fault="old_driver"))
    with result.open() as file:
        summary = dict(file["summary"].attrs)
    assert watts(summary) == pytest.approx(500, rel=0.05)
    assert table(result)["gpu_readings"][1] > 1
    shown = re.search(
        r"Energy +(\S+) J a step, (\S+) nJ a cell update, \d+ W on 1 GPU", result.stdout
    )
    joules = summary["joules_per_step"]
    assert list(map(float, shown.groups())) == pytest.approx([joules, 1e9 * joules / 8**3], 0.006)


@pytest.mark.slow
def test_energy_adds_up_between_snapshots_that_are_far_enough_apart(haloapp):
    cases = [{"snapshot_every": 80}, {"snapshot_every": 10}]
    rare, frequent = haloapp.run_many(cases, **LONG | {"steps": 160}, **emulated())
    assert watts(rare.json) == pytest.approx(500, rel=0.05)
    assert frequent.json["joules_per_step"] is None


@pytest.mark.slow
def test_one_slow_driver_makes_every_rank_read_less_often(haloapp):
    result = haloapp(ranks=2, **LONG, **emulated("gpu=1 delay_us=5000"))
    seconds = LONG["steps"] * result.json["seconds_per_step"]
    assert all(0.005 * (count - 1) <= 0.002 * seconds for count in table(result)["gpu_readings"])


def test_settings_are_the_tuning_variables_and_no_others(haloapp):
    env = {"NCCL_ALGO": os.fsdecode(b"a\xff\n\xc2\xb5"), "NCCL_PROTO": "µ" * 500, "NCCL_NET": ""}
    env |= {"NCCL_COMM_ID": "secret", "OMPI_MCA_token": "secret", "UCX_IB_SL": None}
    program = [harness.program("haloapp"), *harness.arguments(QUICK), "backend=cpu"]
    own = ["UCX_IB_SL=1", "NCCL_IB_SL=0", "UCX_IB_SL=1", "UCX_IB_SL=2"]
    command = [word for value in own for word in (":", "-np", 1, "env", value, *program)]
    first, second = (
        table(
            harness.run_command([*harness.MPIRUN, *command[1:]], haloapp.folder, env=env),
            "settings",
        )
        for _ in range(2)
    )
    assert first == second
    rows = set(zip(first["name"], first["value"], first["rank"], strict=True))
    assert rows >= {("NCCL_ALGO", r"a\xFF\x0Aµ", -1), ("NCCL_NET", "", -1)}
    assert ("NCCL_PROTO", "µ" * 124 + "...", -1) in rows
    assert {row for row in rows if row[2] >= 0} == {
        ("UCX_IB_SL", "1", 0),
        ("NCCL_IB_SL", "0", 1),
        ("UCX_IB_SL", "2", 3),
    }
    assert "secret" not in first["value"]


def test_a_cpu_run_describes_its_host(haloapp):
    result = haloapp(backend="cpu", **QUICK)
    ranks = table(result)
    assert ranks["kernel"] == [os.uname().release]
    with open("/proc/cpuinfo") as cpuinfo:
        assert f": {ranks['cpu_model'][0]}\n" in cpuinfo.read()
    assert (ranks["gpu_pci"], ranks["gpu_numa_node"]) == ([""], [-1])
    assert result.json["joules_per_step"] is None


@pytest.mark.gpu
def test_real_nvml_agrees_with_nvidia_smi(haloapp):
    result = haloapp(backend="cuda", **LONG)
    rank = {column: values[0] for column, values in table(result).items()}
    print(rank)
    query = "--query-gpu=pci.bus_id,clocks.max.sm,enforced.power.limit"
    command = ["nvidia-smi", "-i", rank["gpu_uuid"], query, "--format=csv,noheader,nounits"]
    pci, max_clock, limit = subprocess.check_output(command, text=True).split(",")
    assert rank["gpu_pci"].zfill(len(pci)) == pci.lower()
    assert rank["gpu_max_clock_mhz"] == float(max_clock)
    assert rank["gpu_power_limit_watts"] == pytest.approx(float(limit))
    assert all(rank[column] > 0 for column in (*SENSORS, "pcie_generation", "pcie_width"))
    assert 0.02 < watts(result.json) / float(limit) < 1.1
