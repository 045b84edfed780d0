"""The configs that stand for production codes run, and communicate as their comments say."""

import pytest

import harness


@pytest.mark.parametrize(
    ("name", "fields", "depth", "reduces"),
    [
        ("seismic", 1, 4, False),
        ("mhd", 8, 3, True),
        ("weather", 5, 2, True),
        ("pressure", 1, 1, True),
        ("multigrid", 1, 1, True),
    ],
)
def test_a_proxy_config_on_a_small_grid(haloapp, backend, name, fields, depth, reduces):
    result = haloapp(harness.ROOT / f"input/{name}.cfg", ranks=2, grid=16, backend=backend).json
    config = result["config"]
    assert result["verification"] == "passed" and result["converged"] in (None, True)
    assert (config["variables"], config["halo_depth"]) == (fields, depth)
    assert (result["reduction_seconds"] is not None) == reduces


def test_the_weather_grid_keeps_its_columns_whole(haloapp):
    plan = haloapp(harness.ROOT / "input/weather.cfg", "--check", "--ranks", "512").json
    assert plan["largest_box"][2] == plan["config"]["grid"][2]
