"""What NVSHMEM, NCCL, CUDA and other MPIs ask of their callers, against stand-ins for them."""

import pytest

import harness
from ordering import read_record
from same import QUICK, Target, assert_same
from test_machine_state import emulated, table

EMULATED = Target("emulated")
SHORT = QUICK | {"grid": 12, "steps": 2, "output": "none"}


def make_up_slingshot(folder):
    (folder / "sys/devices/pci/card").mkdir(parents=True)
    (folder / "sys/class/cxi/cxi0").mkdir(parents=True)
    (folder / "sys/class/cxi/cxi0/device").symlink_to(folder / "sys/devices/pci/card")


def make_plugin(folder, name):
    harness.run_command(["cc", "-shared", "-x", "c", "/dev/null", "-o", name], folder)


def nvshmem_settings(haloapp, fault, **env):
    env = {"LD_LIBRARY_PATH": haloapp.folder} | env
    options = EMULATED.options(f"record made_up_root {fault}")
    lines = haloapp(ranks=2, transport="nvshmem", env=env, **SHORT, **options).stderr.splitlines()
    found = dict(line.split("=", 1) for line in lines if line.startswith("NVSHMEM_"))
    return tuple(found.get(f"NVSHMEM_{name}") for name in ("REMOTE_TRANSPORT", "DISABLE_CUDA_VMM"))


def test_nvshmem_gets_a_network_that_it_has_wherever_it_needs_one(haloapp):
    if harness.run_command(["readelf", "-d", harness.program("haloapp")], ".").stdout.count(
        "nvshmem"
    ):
        pytest.skip("this build would find NVSHMEM's own plugins")
    make_plugin(haloapp.folder, "nvshmem_transport_ucx.so.3")
    assert nvshmem_settings(haloapp, "") == ("none", None)
    assert nvshmem_settings(haloapp, "no_peer_access rank=1") == ("ucx", None)
    make_up_slingshot(haloapp.folder)
    assert nvshmem_settings(haloapp, "hidden_peers") == ("libfabric", "1")
    own = {"NVSHMEM_REMOTE_TRANSPORT": "ibrc"}
    assert nvshmem_settings(haloapp, "hidden_peers", **own) == ("ibrc", None)


def test_puts_across_a_network_return_early_and_one_quiet_follows(haloapp):
    """The emulator ends the job if they do not."""
    case = {"ranks": 2, "transport": "nvshmem", "stencil": "box27"}
    assert_same(haloapp, [case], **EMULATED.options("no_peer_access"))


@pytest.mark.parametrize(
    ("fault", "waits"), [("", True), ("driver_12_4", False), ("no_flush", False)]
)
def test_a_stream_waits_on_nvshmems_heap_only_where_it_can(haloapp, fault, waits):
    options = EMULATED.options(f"record no_peer_atomics {fault}")
    haloapp(loopback=True, transport="nvshmem", **SHORT, **options)
    lines = read_record(haloapp.folder)
    assert any(line.get("stream_waits") for line in lines) == waits


def test_ipc_tries_a_hidden_gpu_and_gives_up_only_the_links_that_fail(haloapp):
    cases = [EMULATED.options(f"hidden_peers {more}") for more in ("", "refuse_open rank=0")]
    results = assert_same(haloapp, cases, ranks=3, transport="ipc")
    assert [(r.json["direct_messages"], r.json["mpi_messages"]) for r in results] == [
        (6, 0),
        (2, 4),
    ]


def test_mvapich_says_by_its_variable_whether_it_is_cuda_aware(haloapp):
    cases = [{"env": {"MV2_USE_CUDA": value}} for value in (1, 0, None)]
    results = haloapp.run_many(cases, backend="cuda", fault="emulate_gpu mvapich", **SHORT)
    assert [result.json["config"]["cuda_aware"] for result in results] == ["on", "off", "off"]


def test_a_mig_instance_has_its_gpus_sensors(haloapp):
    assert table(haloapp(**QUICK, grid=12, **emulated("mig=1 celsius=61")))["gpu_celsius"] == [61]
