"""Which hosts halostudy compare names for their links, on made-up runs."""

import copy

import numpy as np
import pytest

from halotools.study.compare.links import fallen_hosts
from halotools.study.compare.pairs import read_side
from halotools.study.compare.verdicts import Comparison
from halotools.study.measurement import Measurement
from synthetic_study import report_slow_links, write_point

RING = [(n, (n + 1) % 6) for n in range(6)]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """runs(slow) has links of 1 ms between pairs of hosts, times slow(source, destination)."""
    pattern = Measurement(write_point(tmp_path_factory.mktemp("links") / "a.h5", 8, grid=512))
    random = np.random.default_rng(1)

    def make(slow=lambda *_: 1, pairs=RING, repeats=3, scatter=0.02):
        made = [copy.copy(pattern) for _ in range(repeats)]
        for run in made:
            run.link_seconds = {
                (f"n{a}", f"n{b}"): 1e-3 * slow(a, b) * random.lognormal(0, scatter)
                for pair in pairs
                for a, b in (pair, pair[::-1])
            }
        return made

    return make


def cables(rest=1, **ratios):
    return lambda *ends: max(ratios.get(f"n{end}", rest) for end in ends)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(
    ("slow", "named"),
    [
        (cables(), {}),
        (cables(n3=2), {"n3": 2}),
        (cables(n0=5), {"n0": 5}),
        (cables(n3=1.2), {}),
        (cables(2), {}),
        (cables(2, n3=6), {"n3": 6}),
        (lambda a, b: 3 if {a, b} == {2, 3} else 1, {}),  # one link
        (lambda a, b: 3 if (a < 3) != (b < 3) else 1, {}),  # the way between two switches
    ],
)
def test_a_host_is_told_from_its_partners(runs, repeats, slow, named):
    fallen = fallen_hosts(runs(repeats=repeats), runs(slow, repeats=repeats))
    assert {host: fall.ratio for host, fall in fallen.items()} == pytest.approx(named, rel=0.08)


def test_a_healthy_host_between_two_faulty_ones_is_not_named(runs):
    assert set(fallen_hosts(runs(), runs(cables(n1=2, n3=2)))) == {"n1", "n3"}


def test_a_host_is_held_against_its_own_baseline(runs):
    assert set(fallen_hosts(runs(cables(n1=4)), runs(cables(n1=4, n4=2)))) == {"n4"}


def test_a_new_host_is_held_against_the_baselines_slowest_link(runs):
    spare = [(0, 1), (1, 9), (9, 3), *RING[3:]]
    assert set(fallen_hosts(runs(), runs(cables(n9=2), spare))) == {"n9"}
    assert not fallen_hosts(runs(cables(n5=2)), runs(cables(n5=2, n9=2), spare))


def test_one_partner_is_too_few(runs):
    assert not fallen_hosts(runs(pairs=RING[:3]), runs(cables(n0=3), RING[:3]))


@pytest.mark.parametrize(("repeats", "named"), [(1, set()), (3, {"n2"})])
def test_a_fault_in_one_direction_needs_repeats(runs, repeats, named):
    sending = runs(lambda source, _: 2 if source == 2 else 1, repeats=repeats)
    assert set(fallen_hosts(runs(repeats=repeats), sending)) == named


def test_noisy_links_name_nobody(runs):
    assert not any(fallen_hosts(runs(scatter=0.3), runs(scatter=0.3)) for _ in range(40))


def test_links_that_take_no_time_worth_a_name(runs):
    assert not fallen_hosts(runs(cables(1e-3)), runs(cables(1e-3, n3=3e-3)))


def test_other_messages_are_not_compared(runs):
    after = runs(cables(n3=2))
    after[0].summary = after[0].summary | {"message_bytes": 8}
    assert not fallen_hosts(runs(), after)


@pytest.mark.parametrize(("delay", "verdict"), [(1.9, "slower"), (1, "same")])
def test_the_comparison_names_the_host_and_clears_its_partner(tmp_path, delay, verdict):
    def halve(file):
        links, hosts = file["timings/links"][()], file["machine/ranks"]["host"]
        ends = np.array([hosts[links[end]] == b"node2" for end in ("source", "destination")])
        links["seconds"][ends[0] != ends[1]] *= 2
        file["timings/links"][...] = links
        report_slow_links(file, links[:1], [8, 12], 2)  # a tie between node2 and node3

    old = read_side(write_point(tmp_path / "old.h5", 16, grid=1024))
    new = read_side(write_point(tmp_path / "new.h5", 16, grid=1024, delay=delay, edit=halve))
    (outcome,) = Comparison(old, new, 0.05).outcomes
    assert (outcome.verdict, list(outcome.hosts)) == (verdict, ["node2"])
    assert "node2 (its links take 2.0 times as long" in outcome.reason


@pytest.mark.parametrize("repeats", [1, 3])
def test_few_runs_do_not_clear_the_hosts(tmp_path, repeats):
    for name, delay in (("old", 1), ("new", 2)):
        for run in range(repeats):
            path = tmp_path / name / f"{run}.h5"
            write_point(path, 8, grid=512, delay=delay * (1 + run / 1000))
    (outcome,) = Comparison(read_side(tmp_path / "old"), read_side(tmp_path / "new"), 0.05).compared
    assert "no host stands out" in outcome.reason
    assert ("so few runs can hide one" in outcome.reason) == (repeats == 1)
