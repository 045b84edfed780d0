"""A program written against a release of halotools keeps working."""

import importlib
import inspect
from argparse import Namespace
from dataclasses import replace

import pytest
from matplotlib.figure import Figure

import harness
from halotools.hdf5 import ResultFile
from halotools.study import geometry, outliers, predict
from halotools.study.curves import collect
from halotools.study.document import Document
from halotools.study.figures import ranks_figure
from halotools.study.measurement import read_measurement
from halotools.study.model import Model, Network
from halotools.study.projection import Machine, Variant, project
from halotools.study.tables import write_tables
from released_names import members
from study_tools import read_csv
from synthetic_study import write_point

DATA = harness.ROOT / "tests/data"
STAR7 = {"stencil": "star7", "fuse": 1, "boundary": "periodic"}
STAR7 |= {"variables": 1, "precision": "double"}


def try_calls(thing, parameters):
    """Raises TypeError unless it takes them all by position or by name, or only the required."""
    signature = inspect.signature(thing)
    names = [word.strip("*=") for word in parameters]
    positional = [word.strip("=") for word in parameters if not word.startswith("*")]
    given = signature.bind(*positional, **{name: name for name in names[len(positional) :]})
    if any(name != value for name, value in given.arguments.items()):
        raise TypeError(f"the order is now {signature}")
    signature.bind(**dict.fromkeys(names))
    signature.bind(**{word.strip("*"): None for word in parameters if not word.endswith("=")})


def try_entry(module, entry):
    path, called, parameters = entry.removesuffix(")").partition("(")
    name, _, member = path.partition(".")
    thing = getattr(importlib.import_module(f"halotools.{module}"), name)
    if member and (called or member not in members(thing)):
        thing = getattr(thing, member)
    if called:
        try_calls(thing, parameters.split(",") if parameters else [])


def test_every_released_name_takes_its_released_arguments():
    lines = [line for path in DATA.glob("released-*.txt") for line in path.read_text().splitlines()]
    assert lines
    broken = []
    for line in lines:
        try:
            try_entry(*line.split())
        except (ImportError, AttributeError, TypeError) as error:
            broken.append(f"{line}: {error}")
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize("depth", [{}, {"halo_depth": 0}, {"halo_depth": 1}])
def test_a_halo_is_as_deep_as_the_stencil_needs(depth):
    config = STAR7 | {"stencil": "star13"} | depth
    assert geometry.rank_load(config, (20, 20, 20), (2, 2, 2)) == geometry.Load(1000, 6, 9600)
    assert geometry.halo_depth(config | {"fuse": 3}) == 6


def test_splits():
    assert geometry.most_cubic_split(60) == (3, 4, 5)
    assert geometry.cheapest_split(STAR7, (512, 8, 8), 4) == (4, 1, 1)
    assert geometry.cheapest_split(STAR7 | {"fuse": 4}, (16, 16, 16), 64) == (4, 4, 4)
    assert geometry.cheapest_split(STAR7 | {"fuse": 4}, (16, 16, 16), 128) is None


def test_a_step_with_a_wire_time():
    model, load = Model({1: (0, 1.0)}, (1.0, 0), unhidden=0.5), geometry.Load(10, 2, 0)
    assert model.step_seconds(load, 1, False, 5) == 17
    assert model.step_seconds(load, 2, overlap=True, wire=30) == 16


@pytest.mark.parametrize(
    ("scaling", "fuse", "depth", "cells", "sent"),
    [("weak", 1, 3, 512, 3072), ("weak", 4, 3, 512, 4096), ("strong", 2, 1, 256, 2048)],
)
def test_a_projection_needs_no_splitter(scaling, fuse, depth, cells, sent):
    model, machine = Model({1: (0, 1.0)}, (0, 0)), Machine(Network(100), 1, 2)
    config, variant = STAR7 | {"halo_depth": depth}, Variant("serial", fuse)
    _, two = project(model, config, machine, scaling, (8, 8, 8), variant)
    assert (two.process_grid, two.message_bytes) == ((1, 1, 2), sent)
    assert two.seconds_per_step == cells + 100 / fuse


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """Four hosts: node2 computes 1.5 times slower, and node3 sends 4 times slower."""
    path = tmp_path_factory.mktemp("faulty") / "a.h5"
    return collect([write_point(path, 16, grid=64, slow=9, slow_link_host="node3")])


def test_standings_rank_every_host_and_the_tables_keep_the_slow(faulty, tmp_path):
    hosts, links = outliers.host_standings(faulty.runs), outliers.link_standings(faulty.runs)
    assert [host.ratio for host in hosts] == pytest.approx([1.5, 1, 1, 1], rel=0.05)
    assert [links[0].ratio, links[-1].ratio] == pytest.approx([4, 1], rel=0.15)
    write_tables(tmp_path / "t", faulty, hosts, links)
    slow = {(row["kind"], row["host"]) for row in read_csv(tmp_path / "t-slow.csv")}
    assert slow == {("host", "node2"), ("link", "node3")}


def test_standings_name_nobody_for_one_bad_run_or_for_sharing(faulty, tmp_path):
    (bad,) = faulty.runs
    good = read_measurement(write_point(tmp_path / "b.h5", 16, grid=64))
    runs = [good, bad, replace(bad, summary=bad.summary | {"ranks_per_gpu": 4})]
    assert outliers.host_standings(runs)[0].ratio < outliers.SLOW_HOST
    assert outliers.link_standings(runs)[0].ratio < outliers.SLOW_LINK


def test_the_figure_of_one_run_marks_its_slow_rank(faulty):
    every, slow = ranks_figure(run=faulty.runs[0]).axes[0].lines
    assert (len(every.get_xdata()), list(slow.get_xdata())) == (16, [9])


def test_a_document_saves_a_figure_before_the_page(tmp_path):
    Document("", "page", tmp_path, None, "svg").saved_figure("empty", Figure((1, 1)), "")
    assert [path.name for path in tmp_path.iterdir()] == ["page-empty.svg"]


def test_predict_takes_the_released_flags(faulty, tmp_path, monkeypatch):
    monkeypatch.setattr(predict, "_splitter", lambda _: predict.Splitter())
    monkeypatch.setattr("halotools.page.figure_bytes", lambda *_: b"")  # drawing takes seconds
    flags = Namespace(output=tmp_path, format="png", max_ranks=2, ranks_per_node=None)
    flags.latency_us = flags.bandwidth_gbs = None
    assert predict.predict([faulty.runs[0].path], [], {"fuse": "1"}, flags) == 0
    assert {row["ranks"] for row in read_csv(tmp_path / "predict-model.csv")} == {"1", "2"}


def test_a_part_of_a_file_may_be_given_by_keyword():
    with ResultFile(DATA / "format1.h5") as file:
        ranks = file.attributes(name="/summary")["ranks"]
        assert list(file.table(name="/machine/ranks")["rank"]) == list(range(ranks))
