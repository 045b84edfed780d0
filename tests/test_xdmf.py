"""The XDMF file: as XML, and through VTK's readers (pip install vtk)."""

import os
import shutil
import signal
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

from output_files import ALONE, ENDLESS, PROBLEM, snapshot, wait_for

ODD = "a&b <c> 'é'"


def series(path):
    grids = ElementTree.parse(path).iterfind(".//Grid[@GridType='Uniform']")
    return [(int(g.find("Time").get("Value")), g.find("Attribute/DataItem").text) for g in grids]


def test_the_series_holds_only_this_problem_up_to_this_step(haloapp):
    settings = PROBLEM | {"ranks": 1, "output": f"{ODD}.h5"}
    haloapp(steps=9, snapshot_every=3, seed=2, **settings)
    haloapp(steps=12, snapshot_every=4, **settings)
    haloapp(steps=10, snapshot_every=5, restart=snapshot(4, ODD), **settings)
    files = {step: snapshot(step, ODD) for step in (4, 5, 8)} | {10: f"{ODD}.h5"}
    assert series(haloapp.folder / f"{ODD}.xmf") == [
        (step, f"./{name}:/fields/u0") for step, name in files.items()
    ]


def test_a_snapshot_deleted_during_the_run_leaves_the_series(haloapp):
    with haloapp.start(ranks=1, snapshot_every=500, **ENDLESS) as job:
        wait_for((haloapp.folder / snapshot(1500)).exists, job)
        (haloapp.folder / snapshot(500)).unlink()
        os.kill(job.rank_pids()[0], signal.SIGUSR1)
        job.wait()
    assert series(haloapp.folder / "haloapp.xmf")[0][0] == 1000


VOLUME = np.arange(60, dtype="f4").reshape(5, 4, 3)
FROM_VOLUME = (
    PROBLEM | ALONE | {"grid": None, "initial": "a.h5:/t", "steps": 2, "snapshot_every": 2}
)


def write_volume(folder, values=VOLUME, compression="gzip", **attributes):
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("t", data=values, compression=compression).attrs.update(attributes)


@pytest.mark.parametrize(
    ("volume", "settings", "shown"),
    [
        ({}, {}, True),
        ({}, {"snapshot_every": 0}, False),
        ({}, {"variables": 2}, False),
        ({"scale_factor": 2.0}, {}, False),
        ({"values": VOLUME[None]}, {}, False),
        ({"compression": "lzf"}, {}, False),
    ],
)
def test_the_series_starts_with_a_volume_that_viewers_can_read(haloapp, volume, settings, shown):
    write_volume(haloapp.folder, **volume)
    haloapp(**FROM_VOLUME | settings)
    first = [(0, "./a.h5:/t")] if shown else []
    assert series(haloapp.folder / "haloapp.xmf") == [*first, (2, "./haloapp.h5:/fields/u0")]


def test_a_run_of_no_steps_can_start_the_series(haloapp):
    haloapp(steps=0, output=snapshot(0), **PROBLEM | ALONE)
    haloapp(steps=4, snapshot_every=2, **PROBLEM | ALONE)
    assert [step for step, _ in series(haloapp.folder / "haloapp.xmf")] == [0, 2, 4]


@pytest.mark.slow
@pytest.mark.parametrize("folder", [".", "results"])
def test_vtk_reads_the_volume_as_step_0(haloapp, folder):
    readers = pytest.importorskip("vtkmodules.vtkIOXdmf2")
    from vtkmodules.util.numpy_support import vtk_to_numpy

    write_volume(haloapp.folder)
    (haloapp.folder / folder).mkdir(exist_ok=True)
    result = haloapp(output=f"{folder}/x.h5", **FROM_VOLUME)
    reader = readers.vtkXdmfReader()
    reader.SetFileName(str(haloapp.folder / folder / "x.xmf"))
    for step, field in ((0, VOLUME), (2, result.fields(f"{folder}/x.h5"))):
        reader.UpdateTimeStep(step)
        values = reader.GetOutputDataObject(0).GetCellData().GetArray("u0")
        assert np.array_equal(vtk_to_numpy(values), field.ravel())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stem", "precision", "every"),
    [("haloapp", "double", 2), (ODD, "single", 2), ("12:30", "double", 0)],
)
@pytest.mark.parametrize("version", [2, 3])  # PyPI's VTK lacks 3; conda-forge's vtk-base has it
def test_vtk_reads_each_value_in_its_place(haloapp, stem, precision, every, version):
    if version == 3 and ":" in stem:
        pytest.skip("the Xdmf3 reader cannot take a colon in a file name")
    readers = pytest.importorskip(f"vtkmodules.vtkIOXdmf{version}")
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
    from vtkmodules.vtkFiltersCore import vtkCellCenters

    (haloapp.folder / "first").mkdir()
    settings = PROBLEM | {"grid": (3, 4, 5), "alpha": 0.1, "variables": 2, "precision": precision}
    result = haloapp(ranks=2, steps=5, snapshot_every=every, output=f"first/{stem}.h5", **settings)
    moved = shutil.move(haloapp.folder / "first", haloapp.folder / "moved")
    files = {step: snapshot(step, stem) for step in (2, 4) if every} | {5: f"{stem}.h5"}

    reader = readers.vtkXdmf3Reader() if version == 3 else readers.vtkXdmfReader()
    reader.SetFileName(f"{moved}/{stem}.xmf")
    reader.UpdateInformation()
    times = reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS())
    assert times == tuple(files)
    for step, name in files.items():
        reader.UpdateTimeStep(step)
        grid = reader.GetOutputDataObject(0)
        if grid.IsA("vtkMultiBlockDataSet"):
            grid = grid.GetBlock(0)
        assert grid.GetBounds() == (0, 3, 0, 4, 0, 5)
        centres = vtkCellCenters()
        centres.SetInputData(grid)
        centres.Update()
        x, y, z = vtk_to_numpy(centres.GetOutput().GetPoints().GetData()).astype(int).T
        for variable, field in enumerate(result.fields(f"moved/{name}")):
            values = vtk_to_numpy(grid.GetCellData().GetArray(f"u{variable}"))
            assert np.array_equal(values, field[z, y, x])


@pytest.mark.slow
def test_vtk_reads_a_grid_too_long_to_list_its_planes(haloapp):
    readers = pytest.importorskip("vtkmodules.vtkIOXdmf2")
    from vtkmodules.util.numpy_support import vtk_to_numpy

    result = haloapp(steps=0, **PROBLEM | {"grid": (2, 1_500_000, 1)})
    reader = readers.vtkXdmfReader()
    reader.SetFileName(str(haloapp.folder / "haloapp.xmf"))
    reader.Update()
    grid = reader.GetOutputDataObject(0)
    assert grid.GetBounds() == (0, 2, 0, 1_500_000, 0, 1)
    assert np.array_equal(vtk_to_numpy(grid.GetCellData().GetArray("u0")), result.fields().ravel())
