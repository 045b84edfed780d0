"""reserve_sms: granted or refused, and never a change to the field."""

import pytest

import harness
from same import LONG_RUN, QUICK, Target, assert_same, cpu_checksum, on_gpus


@on_gpus()
def test_the_field_is_the_same_and_the_grant_is_reported(haloapp, target):
    cases = [route | {"loopback": True} for route in target.routes(1)]
    cases.append({"ranks": 2, "transport": "ipc", "fuse": 2, "analyze": True})
    for result in assert_same(haloapp, cases, reserve_sms=5, steps=40, **target.options()):
        assert result.json["config"]["reserve_sms"] == 5
        assert 5 <= result.json["reserved_sms"] <= 8, result


@on_gpus()
def test_the_report_names_the_grant(haloapp, target):
    report = haloapp(grid=16, reserve_sms=8, json=False, **QUICK, **target.options()).stdout
    assert "leaves 8 multiprocessors free" in report


@on_gpus()
def test_more_than_the_gpu_has_is_refused(haloapp, target):
    result = haloapp(ranks=2, grid=16, reserve_sms=1000, status=2, **target.options())
    assert result.stderr.count("reserve_sms: ") == 1
    assert "multiprocessors" in result.stderr


@on_gpus()
def test_the_library_gets_the_right_ghosts_and_times_its_baseline_on_the_whole_gpu(haloapp, target):
    cases = [
        {"binary": "tests/library/random_cases", "words": ("device", "ipc", 0, 4, 8)},
        {"binary": "tests/library/gpu_limits", "words": ["reserve"]},
    ]
    ghosts, _ = haloapp.run_many(cases, json=False, fault=target.options()["fault"])
    assert ghosts.stdout.endswith("seed 3\n")


@pytest.mark.parametrize("backend", ["cpu", "auto"])
def test_the_cpu_refuses(haloapp, backend):
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    result = haloapp(grid=16, backend=backend, reserve_sms=4, env=no_gpu, status=2)
    assert "reserve_sms: only a GPU" in result.stderr


def test_by_default_nothing_is_reserved(haloapp):
    assert haloapp(grid=8, **QUICK, **Target("emulated").options()).json["reserved_sms"] == 0


@pytest.mark.gpu
def test_ten_thousand_steps_have_the_cpus_checksum(haloapp):
    expected = cpu_checksum(haloapp, LONG_RUN)
    routes = [{"transport": harness.transports("cuda")[0]}, {"transport": "ipc", "graph": True}]
    common = LONG_RUN | {"backend": "cuda", "loopback": True, "reserve_sms": 12}
    for result in haloapp.run_many(routes, **common):
        assert result.checksum == expected, result
