"""The installed examples, built and run by the commands in their first comments."""

import itertools
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import harness
import reference
from bindings import needs
from building import CLEAN, make
from harness import BUILD, MPIRUN, ROOT, run_command

RANKS = (1, 8)
pkg_config = needs.command("pkg-config")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    # What is under test, whatever settings it was built with.
    built = ("haloapp", "halolab", "libhalo.a", "libhalo.so", "halo.pc")
    as_built = [f"--assume-old={harness.program(name)}" for name in built]
    make(ROOT, "install", f"BUILD={BUILD}", "CUDA=no", *as_built, f"PREFIX={prefix}")
    return prefix


@pytest.fixture(scope="module")
def last_line():
    # Each step adds three bits to the values. Up to 16 steps none is rounded off, so the order of
    # the additions does not matter.
    z, y, x = np.ogrid[:36, :40, :48]
    u = reference.advance((x * (y + 3 * z) % 17)[np.newaxis], 16, "star7", "periodic", 1 / 8)
    weights = 2 * np.arange(u.size, dtype=np.uint64) + 1
    return f"checksum {int((reference.bits(u).ravel() * weights).sum()):016x}"


class Example:
    """A copy of an installed example. The indented lines of its first comment are its commands."""

    def __init__(self, name, prefix, folder):
        source = Path(shutil.copy(prefix / "share/haloapp/examples" / name, folder))
        lines = source.read_text().splitlines()
        comment = "\n".join(itertools.takewhile(re.compile(r"//|!|# ").match, lines))
        commands = "\n".join(re.findall(r"^\S+ {4,}(.*)", comment, re.M))
        *self.build, self.launch = re.split(r" && |\n", commands)
        self.folder = folder
        self.env = {
            "PREFIX": prefix,
            "PKG_CONFIG_PATH": prefix / "lib/pkgconfig",
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HALO_LIBRARY": None,
        }

    def shell(self, command):
        return run_command(["bash", "-ec", command], self.folder, env=self.env)

    def compile(self):
        self.shell("\n".join(self.build))
        return self

    def last_line(self, ranks, *words):
        before, after = self.launch.split("mpirun -np 8")
        program = after.partition(" [")[0]  # without its optional arguments
        command = f"{before}{shlex.join(MPIRUN)} -np {ranks}{program} {shlex.join(words)}"
        return self.shell(command).stdout.splitlines()[-1]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param("heat.c", marks=[pkg_config, needs.command("mpicc")]),
        pytest.param("heat.f90", marks=[pkg_config, needs.command("mpifort")]),
        pytest.param("heat.py", marks=needs.package("mpi4py")),
    ],
)
def test_host_example(prefix, tmp_path, last_line, name):
    example = Example(name, prefix, tmp_path).compile()
    assert [example.last_line(ranks) for ranks in RANKS] == [last_line] * len(RANKS)


@pkg_config
@needs.command("mpicc")
def test_fdtd_matches_its_closed_form_but_not_without_its_shared_points(prefix, tmp_path):
    example = Example("fdtd.c", prefix, tmp_path).compile()
    assert all("matches the closed form" in example.last_line(ranks) for ranks in (1, 12))
    source = tmp_path / "fdtd.c"
    source.write_text(source.read_text().replace("CHECK(halo_exchange(e, NULL));", ""))
    with pytest.raises(AssertionError, match="E differs from the closed form"):
        example.compile().last_line(2)


def cmake(prefix, folder, languages, *lines):
    head = ["cmake_minimum_required(VERSION 3.18)", f"project(user LANGUAGES {languages})"]
    (folder / "CMakeLists.txt").write_text("\n".join([*head, *lines]))
    env = {"CMAKE_PREFIX_PATH": prefix, "CUDAARCHS": "90"} | CLEAN
    run_command(["cmake", "-S", ".", "-B", "."], folder, env=env)
    run_command(["cmake", "--build", "."], folder, env=env)


def last_line_of(folder, name):
    return run_command([*MPIRUN, "-np", 2, folder / name], folder).stdout.splitlines()[-1]


@needs.command("cmake")
@pytest.mark.parametrize(
    ("languages", "names"),
    [
        pytest.param("Fortran", ["heat.f90"], marks=needs.command("mpifort")),
        pytest.param("C CXX", ["heat.c", "user.cpp"], marks=needs.command("mpicxx")),
        pytest.param("CUDA", ["heat.cu"], marks=[needs.command("nvcc"), pytest.mark.slow]),
        pytest.param(
            "C CXX Fortran",
            ["heat.c", "heat.f90"],
            marks=[needs.command("mpifort"), pytest.mark.slow],
        ),
    ],
)
def test_cmake_finds_the_library(prefix, tmp_path, last_line, languages, names):
    shutil.copytree(prefix / "share/haloapp/examples", tmp_path, dirs_exist_ok=True)
    (tmp_path / "user.cpp").write_text("#include <halo.h>\nint main() { return *halo_error(); }")
    lines = ["find_package(halo 2 REQUIRED)", "find_package(halo REQUIRED)"]
    for name in names:
        lines.append(f"add_executable({name}.out {name})")
        lines.append(f"target_link_libraries({name}.out halo::halo)")
    cmake(prefix, tmp_path, languages, *lines)
    for name in {"heat.c", "heat.f90"} & set(names):
        assert last_line_of(tmp_path, f"{name}.out") == last_line
    assert all(b"libhalo.so.1" in (tmp_path / f"{name}.out").read_bytes() for name in names)


@pkg_config
@needs.command("cmake")
def test_cmake_links_through_pkg_config_beside_other_linker_options(prefix, tmp_path, last_line):
    cmake(
        prefix,
        tmp_path,
        "C",
        "find_package(MPI REQUIRED)",
        "find_package(PkgConfig REQUIRED)",
        "pkg_check_modules(HALO REQUIRED IMPORTED_TARGET halo)",
        f"add_executable(heat {prefix}/share/haloapp/examples/heat.c)",
        "target_link_options(heat PRIVATE -Xlinker --no-undefined)",
        "target_link_libraries(heat PkgConfig::HALO MPI::MPI_C)",
    )
    assert last_line_of(tmp_path, "heat") == last_line


@needs.package("mpi4py")
@pytest.mark.parametrize(
    ("variable", "folder"),
    [("PATH", "bin"), pytest.param("PKG_CONFIG_PATH", "lib/pkgconfig", marks=pkg_config)],
)
def test_the_python_package_alone_finds_the_installed_library(prefix, tmp_path, variable, folder):
    shutil.copytree(ROOT / "scripts/halotools", tmp_path / "a/b/c/halotools")
    env = {"PYTHONPATH": tmp_path / "a/b/c", "HALO_LIBRARY": None}
    env[variable] = f"{prefix / folder}:{os.environ.get(variable, '')}"
    code = "from halotools.halo import c; print(c.library()._name)"
    found = run_command([sys.executable, "-c", code], tmp_path, env=env).stdout.strip()
    assert Path(found).samefile(prefix / "lib/libhalo.so")


@pkg_config
@needs.command("mpicc")
def test_static_library(prefix, tmp_path, last_line):
    example = Example("heat.c", prefix, tmp_path)
    flags = example.shell("pkg-config --cflags --libs --static halo").stdout.strip()
    example.shell(f"mpicc heat.c {flags.replace('-lhalo', '-l:libhalo.a')}")
    assert b"libhalo.so" not in (tmp_path / "a.out").read_bytes()
    assert example.last_line(3) == last_line


@pkg_config
@needs.command("mpicc")
def test_the_manuals_first_program(prefix, tmp_path):
    example = Example("heat.c", prefix, tmp_path)
    manual = (ROOT / "docs/library.md").read_text()
    (tmp_path / "heat.c").write_text(re.search(r"```c\n(.*?)```", manual, re.S)[1])
    # It prints nothing unless a call fails, or its ghosts are wrong.
    assert not example.compile().shell(f"{shlex.join(MPIRUN)} -np 3 ./a.out").stderr


@pkg_config
@needs.command("mpicc")
def test_the_manuals_recipes(prefix, tmp_path):
    example = Example("heat.c", prefix, tmp_path)
    manual = (ROOT / "docs/library.md").read_text()
    head = manual[manual.index("#include <halo.h>") : manual.index("static double *u")]
    section = re.search(r"\n## Recipes(.*?)\n## ", manual, re.S)[1]
    recipes = re.findall(r"```c\n(.*?)```", section, re.S)
    assert len(recipes) == 4
    (tmp_path / "heat.c").write_text(
        f"""{head}
        enum {{ nx = 200, ny = 200, y0 = 0 }};
        static double u[ny + 4][nx + 5], v[ny + 5][nx + 4], charge[ny + 5][nx + 5];
        int main(void) {{
            Halo *halo; HaloSet *set; int x0;
            MPI_Init(NULL, NULL); MPI_Comm_rank(MPI_COMM_WORLD, &x0); x0 *= nx;
            v[3][2] = 5; charge[2][2] = 1; charge[2][nx + 2] = 2; charge[1][2] = 4;
            {"".join(recipes)}
            printf("%g %g %g\\n", v[1][2], charge[2][nx + 2], charge[3][2]);
            return MPI_Finalize();
        }}"""
    )
    assert example.compile().last_line(2) == "-5 3 4"


@pkg_config
@needs.command("nvcc")
@needs.command("mpicxx")
def test_cuda_example_links(prefix, tmp_path, haloapp):
    with haloapp(backend="cpu", **harness.TINY).open() as file:
        if file["machine"].attrs["cuda_build"] == "none":
            pytest.skip("built without CUDA")
    Example("heat.cu", prefix, tmp_path).compile()
    assert b"libhalo.so" in (tmp_path / "a.out").read_bytes()


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "words"),
    [
        pytest.param("heat.cu", [], marks=[pkg_config, needs.command("nvcc")], id="cuda"),
        pytest.param(
            "heat.py", ["--gpu"], marks=[needs.package("mpi4py"), needs.package("cupy")], id="cupy"
        ),
    ],
)
def test_gpu_example(prefix, tmp_path, last_line, name, words):
    example = Example(name, prefix, tmp_path).compile()
    assert example.last_line(3, *words) == last_line
    for transport, ranks in itertools.product(harness.transports("cuda"), RANKS):
        if transport not in harness.NEED_OWN_GPU or ranks == 1:
            assert example.last_line(ranks, *words, transport) == last_line, (transport, ranks)
