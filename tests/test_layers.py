"""The layout of docs/design.md: includes and calls only point down, and never go round."""

import graphlib
import re

import harness

ROWS = [
    "src/haloapp src/halolab src/app/ src/lab/ kernels/lab/",
    "src/solve/",
    "src/report/ src/io/",
    "src/config/",
    "src/api/",
    "src/physics/ src/analysis/ kernels/cpu/sweeps/ kernels/cuda/sweeps/",
    "src/halo.h src/halo/",
    "src/device/ kernels/cpu/runtime/ kernels/cuda/runtime/",
    "src/grid/",
    "src/util/",
]
SOURCES = {
    str(path.relative_to(harness.ROOT)): path.read_text()
    for top in ("src", "kernels")
    for path in (harness.ROOT / top).rglob("*")
    if path.suffix in (".c", ".h", ".cu", ".cuh")
}


def row(name):
    (number,) = [i for i, starts in enumerate(ROWS) if name.startswith(tuple(starts.split()))]
    return number


def under(*folders):
    return {name: text for name, text in SOURCES.items() if name.startswith(folders)}


def assert_points_down(uses):
    """`uses` maps each file to those that it needs."""
    assert sum(map(len, uses.values())) > len(uses)
    assert not [(user, used) for user in uses for used in uses[user] if row(used) < row(user)]
    graphlib.TopologicalSorter(uses).prepare()  # names the files of any circle


def test_includes():
    def find(name):
        (path,) = {f"src/{name}", f"kernels/{name}"} & set(SOURCES)
        return path

    includes = re.compile(r'^#include "(.*)"', re.MULTILINE)
    assert_points_down({name: set(map(find, includes.findall(SOURCES[name]))) for name in SOURCES})


def test_calls():
    objects = {
        str(path): name
        for name in SOURCES
        if name.endswith((".c", ".cu"))
        and (path := (harness.BUILD / name).with_suffix(".o")).exists()
    }
    table = harness.run_command(["nm", "-gAP", *objects], harness.ROOT).stdout
    entries = [(objects[path], *rest) for path, *rest in re.findall(r"(.*): (\S+) (\S)", table)]
    home = {symbol: name for name, symbol, kind in entries if kind in "TDRB"}
    owners = {
        symbol: {name.removesuffix(".h") + ".c"}
        for name in SOURCES
        if name.endswith(".h")
        for symbol in re.findall(r"^\w.*?(\w+)\(", SOURCES[name], re.MULTILINE)
    }
    uses = {name: set() for name in objects.values()}
    for name, symbol, kind in entries:
        if kind == "U" and symbol in home:
            uses[name].add(home[symbol])
            # To call what X.h declares is to use X.c, wherever the function lies.
            uses[name] |= owners.get(symbol, set()) & set(uses) - {name}
    assert_points_down(uses)


def mentions(sources, pattern):
    return [name for name, text in sources.items() if re.search(pattern, text)]


def test_the_engine_knows_neither_the_app_nor_the_equation():
    engine = under(*" ".join(ROWS[6:]).split(), "src/analysis/", "src/api/")
    assert not mentions(engine, r'\bConfig\b|\bMPI_COMM_WORLD|"(physics|c\w+/sweeps)/')


def test_cuda_stays_in_the_kernels_and_mpi_out_of_them():
    assert not mentions(under("src/"), r"#include <(cuda|nccl|nvshmem)")
    assert not mentions(under("kernels/"), r'#include (<mpi|"util/comm.h")')


def test_only_the_tables_tell_transports_and_stencils_apart():
    names = r"(TRANSPORT_(MPI|STAGED|IPC|NCCL|NVSHMEM)|STENCIL_(STAR|BOX)\d+)\b"
    assert not mentions(SOURCES, rf"([=!]= *|case ){names}|{names} *[=!]=")


def test_only_the_numerics_tell_the_kinds_of_stepping_apart():
    names = r"FIRST_ORDER|SECOND_ORDER|ITERATIVE|METHOD_|EQUATION_(WAVE|POISSON)|_stepping\("
    names += r"|\bCg|\bcg_|(->|\.)cg\b"
    numerics = under("src/physics/", "src/solve/", "kernels/")
    assert mentions(numerics, names) and set(mentions(SOURCES, names)) <= set(numerics)
