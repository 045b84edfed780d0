"""A few jobs that cross most of the host code. `make sanitize` runs them under ASan and UBSan."""

import pytest

PROBLEM = {"backend": "cpu", "grid": (19, 17, 18), "initial": "random", "steps": 7}


@pytest.mark.parametrize(
    ("problem", "how"),
    [
        ({"stencil": "star7"}, {"ranks": 2, "fuse": 3, "link_latency_us": 20}),
        ({"stencil": "box27", "boundary": "dirichlet"}, {"ranks": 4, "transport": "staged"}),
        ({"stencil": "star25", "precision": "single", "variables": 2, "alpha": 0.05}, {"ranks": 2}),
    ],
)
def test_a_job_and_its_restart_end_as_one_rank_does(haloapp, problem, how):
    problem = PROBLEM | problem
    expected = haloapp(**problem, schedule="serial", output="none").checksum
    report = haloapp(**(problem | {"steps": 4}), **how, snapshot_every=2, json=False).stdout
    # Between Dirichlet walls, nothing is known of a random field's answer.
    assert ("only the halos" if "boundary" in problem else "verification passed") in report
    assert "equal their owners at step 4" in report and "FAILED" not in report
    assert haloapp(**problem, ranks=3, restart="auto").checksum == expected


def test_the_commands_that_run_nothing(haloapp):
    assert "stencil" in haloapp("--help", ranks=None, json=False).stdout
    assert "star7" in haloapp("--check", "--ranks", "12", ranks=None, json=False).stdout
    assert "stencil" in haloapp("stensil=star7", ranks=2, status=2).stderr
