"""Fixtures and marks that every test file shares."""

import pytest

pytest.register_assert_rewrite("harness", "same")

import harness  # noqa: E402
from same import Target  # noqa: E402


def pytest_collection_modifyitems(config, items):
    # `-m gpu` replaces the default `-m "not slow"`, and should stay quick all the same.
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


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not rendered, which is most of a page's time."""
    monkeypatch.setattr("halotools.page.figure_bytes", lambda *_: b"")


@pytest.fixture
def roughly_drawn(monkeypatch):
    """Figures are rendered, but with no layout, which halves their time."""
    monkeypatch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture(params=["cpu", "emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def target(request):
    """As `backend`, plus the emulated GPU: for what goes through a transport."""
    return Target(request.param)


@pytest.fixture
def shared_gpus(haloapp):
    """For up to 8 ranks whose kernels must not take turns."""
    seats = haloapp(ranks=8, backend="cuda", output="none", **harness.TINY).json
    if seats["ranks_per_gpu"] > 1 and not seats["mps"]:
        pytest.skip("ranks share a GPU; run this under scripts/with-mps")
