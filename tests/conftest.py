"""Fixtures and marks that every test file shares."""

import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU, and is skipped without one")
    config.addinivalue_line("markers", "slow: runs only when a -m expression names `slow`")


def pytest_collection_modifyitems(config, items):
    if "slow" not in config.getoption("markexpr"):
        slow = [item for item in items if item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and harness.why_no_gpu():
        pytest.skip(harness.why_no_gpu())


@pytest.fixture
def haloapp(tmp_path):
    """haloapp(ranks=2, grid=(8, 6, 4), ...) runs a job in tmp_path and returns its Result."""
    return harness.Runner(tmp_path)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return request.param
