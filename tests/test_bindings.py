"""The Fortran module and halotools.halo, used by the programs in tests/bindings/."""

import ctypes
import re
import sys

import numpy as np
import pytest

from bindings import needs
from bindings.expected import field, padded
from halotools.halo import c
from harness import BUILD, MPIRUN, ROOT, SEEDS, program, run_command, transports

PROGRAMS = ROOT / "tests/bindings"
MODULE = BUILD / "halo.f90"
HEADER = re.sub(r"//.*", "", (ROOT / "src/halo.h").read_text())
STRUCTS = {
    name: re.findall(r"(\w+)(?:\[\d\])*[,;]", body)
    for body, name in re.findall(r"typedef struct \{(.*?)\} (\w+);", HEADER, re.S)
}
CALLS = set(re.findall(r"\b(halo_\w+)\(", HEADER)) - {"halo_create"}
CONSTANTS = set(re.findall(r"\bHALO_\w+", HEADER)) - {"HALO_H"}
GRID, RANKS = (7, 10, 13), 4

needs_fortran = needs.command("mpifort")


def assert_in_c(folder, claims, declarations=""):
    asserts = "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    (folder / "claims.c").write_text(f"#include <halo.h>\n{declarations}\n{asserts}")
    run_command(["mpicc", "-fsyntax-only", f"-I{ROOT / 'src'}", "claims.c"], folder)


def place(struct, member):
    return f"offsetof({struct}, {member})", f"sizeof((({struct} *)0)->{member})"


# ---- Python


def python_environment(**changes):
    paths = f"{ROOT / 'scripts'}:{ROOT / 'tests'}"
    return {"PYTHONPATH": paths, "HALO_LIBRARY": program("libhalo.so")} | changes


@needs.package("mpi4py")
@pytest.mark.parametrize(
    "arrays", ["numpy", pytest.param("cupy", marks=[pytest.mark.gpu, needs.package("cupy")])]
)
def test_python_binding(tmp_path, arrays):
    script = PROGRAMS / "use_python.py"
    result = run_python(tmp_path, RANKS, script, arrays)
    checks = set(re.findall(r"^def (check_\w+)", script.read_text(), re.M))
    left_out = checks - set(re.findall(r"passed (\w+)", result.stdout))
    assert left_out == ({"check_streams"} if arrays == "numpy" else set())


def run_python(folder, ranks, script, *words):
    command = [*MPIRUN, "-np", ranks, sys.executable, "-m", "mpi4py", PROGRAMS / script, *words]
    return run_command(command, folder, env=python_environment())


@needs.package("mpi4py")
@pytest.mark.parametrize(
    ("memory", "ranks", "count"),
    [
        ("host", 2, 30),
        ("host", 12, 4),
        pytest.param("device", 6, 4, marks=[pytest.mark.gpu, needs.package("cupy")]),
    ],
)
def test_random_sets_of_arrays_match_the_model(tmp_path, memory, ranks, count):
    routes = {"mpi", "staged", "ipc"} & set(transports("cpu" if memory == "host" else "cuda"))
    seeds = (count * SEEDS.start, count * SEEDS.stop)
    result = run_python(
        tmp_path, ranks, "random_arrays.py", memory, ",".join(sorted(routes)), *seeds
    )
    assert result.stdout.split()[-2:] == ["passed", str(count * len(SEEDS))]


@needs.package("mpi4py")
@needs.package("torch")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_pytorch(tmp_path, device):
    assert run_python(tmp_path, 2, "use_torch.py", device).stdout.split() == ["passed"]


@needs.package("mpi4py")
@needs.command("mpicc")
def test_python_says_when_the_library_has_another_mpi(tmp_path):
    stand_in = [f"int {name}(void) {{ return 1; }}" for name in CALLS] + [
        "int MPI_Initialized(int *started) { return *started = 0; }",
        'int MPI_Get_library_version(char *s) { __builtin_strcpy(s, "Other 9\\n"); return 0; }',
    ]
    (tmp_path / "other.c").write_text("\n".join(stand_in))
    run_command(["mpicc", "-shared", "-fPIC", "other.c", "-o", "other.so"], tmp_path)
    code = "from mpi4py import MPI; from halotools.halo import Halo; Halo(MPI.COMM_SELF, (8,), 1)"
    env = python_environment(HALO_LIBRARY=tmp_path / "other.so")
    result = run_command(
        [*MPIRUN, "-np", 1, sys.executable, "-c", code], tmp_path, env=env, status=1
    )
    assert re.search(r"two MPIs differ: mpi4py uses \w.*, but libhalo uses Other 9;", result.stderr)


@needs.package("mpi4py")
def test_python_says_how_to_name_a_missing_library(tmp_path):
    code = "from mpi4py import MPI; from halotools.halo import Halo; Halo(MPI.COMM_SELF, (8,), 1)"
    env = python_environment(HALO_LIBRARY=tmp_path / "absent.so")
    result = run_command(
        [*MPIRUN, "-np", 1, sys.executable, "-c", code], tmp_path, env=env, status=1
    )
    assert re.search(r"HaloError: cannot load libhalo .*absent.so.*HALO_LIBRARY", result.stderr)


def test_the_tools_import_neither_mpi4py_nor_cupy(tmp_path):
    code = (
        "import sys, halotools.halo, halotools.plot.cli, halotools.study.cli; print(*sys.modules)"
    )
    result = run_command([sys.executable, "-c", code], tmp_path, env=python_environment())
    assert {"halotools.halo", "mpi4py", "cupy", "torch"} & set(result.stdout.split()) == {
        "halotools.halo"
    }


@needs.command("mpicc")
def test_python_declarations_match_the_header(tmp_path):
    assert set(c.CALLS) == CALLS
    claims = [f"HALO_NONE == {c.NONE}"]
    for struct, members in STRUCTS.items():
        mirror = getattr(c, struct.removeprefix("Halo"))
        claims.append(f"sizeof({struct}) == {ctypes.sizeof(mirror)}")
        for member in members:
            (offset, size), found = place(struct, member), getattr(mirror, member)
            claims += [f"{offset} == {found.offset}", f"{size} == {found.size}"]
    for words in (c.BOUNDARIES, c.MEMORIES, c.TYPES):
        claims += [f"HALO_{word.upper()} == {number}" for number, word in enumerate(words)]
    for word, value in (("AUTO", None), ("YES", True), ("NO", False)):
        claims.append(f"HALO_{word} == {c.CHOICES.index(value)}")
    assert_in_c(tmp_path, claims)


# ---- Fortran


@needs.command("gfortran")
@needs.command("mpicc")
def test_fortran_declarations_match_the_header(tmp_path):
    source = MODULE.read_text()
    assert set(re.findall(r"name='(halo_\w+)'", source)) == CALLS
    values = dict(re.findall(r"(HALO_\w+) = (-?\d)", source))
    claims = [f"{name} == {values[name]}" for name in CONSTANTS]

    in_c = run_command(["gfortran", "-fsyntax-only", "-fc-prototypes", MODULE], tmp_path).stdout
    mirrors = {"HaloBox": "halo_box", "HaloOptions": "c_options"}
    mirrors |= {"HaloArray": "halo_array", "HaloTimes": "c_times"}
    for struct, members in STRUCTS.items():
        claims.append(f"sizeof({struct}) == sizeof({mirrors[struct]})")
        for member in members:
            claims += map("{} == {}".format, place(struct, member), place(mirrors[struct], member))
    types = [
        re.search(rf"typedef struct {name} .*?\}} \w+;", in_c, re.S) for name in mirrors.values()
    ]
    assert_in_c(tmp_path, claims, "\n".join(found[0] for found in types))


def compile_fortran(folder, *words, flags=(), **options):
    strict = ["-std=f2018", "-Wall", "-Wextra", "-Werror"]
    run_command(["mpifort", "-O2", *flags, *strict, "-c", MODULE], folder)
    library = [program("libhalo.so"), f"-Wl,-rpath,{BUILD}"]
    return run_command(["mpifort", "-O2", *flags, *words, "halo.o", *library], folder, **options)


@pytest.fixture(scope="module")
def fortran(tmp_path_factory):
    """The folder in which use_fortran.f90 has run."""
    folder = tmp_path_factory.mktemp("fortran")
    compile_fortran(folder, "-fcheck=bounds", PROGRAMS / "use_fortran.f90")
    run_command([*MPIRUN, "-np", RANKS, "./a.out"], folder)
    return folder


@needs_fortran
@pytest.mark.parametrize("flags", [[], ["-fdefault-integer-8"]], ids=["plain", "integer-8"])
def test_fortran_types_ranks_and_layouts(tmp_path, flags):
    compile_fortran(tmp_path, "-fcheck=bounds", PROGRAMS / "fortran_kinds.f90", flags=flags)
    assert run_command([*MPIRUN, "-np", 2, "./a.out"], tmp_path).stdout.split() == ["passed"] * 2


def said(folder):
    """What every rank said, which must be the same."""
    (text,) = {(folder / f"said.{rank}").read_text() for rank in range(RANKS)}
    return dict(line.split(" ", 1) for line in text.splitlines())


PLAIN = (1, "periodic", False)
ARRAYS = {  # the whole field, then the depth, boundary and corners
    "walls": (field(GRID), (1, 2, 3), ("dirichlet", "open", "neumann"), True),
    "flat": (field((1, 10, 13)), (0, 2, 1), "periodic", False),
    "strided": (field(GRID), *PLAIN),
    "interleaved": (field(GRID), *PLAIN),
    "packed": (field(GRID), *PLAIN),
    "component": (field(GRID), *PLAIN),
    "padded": (field(GRID), *PLAIN),
    "level": (field(GRID), *PLAIN),
    "stepped": (2 * np.roll(field(GRID), 1, 2), *PLAIN),
    "measured": (3 * np.roll(field(GRID), 1, 2), *PLAIN),
}


@needs_fortran
@pytest.mark.parametrize("name", ARRAYS)
def test_fortran_arrays(fortran, name):
    whole, *options = ARRAYS[name]
    for rank in range(RANKS):
        data = (fortran / f"{name}.{rank}").read_bytes()
        low, high = np.frombuffer(data, np.int64, 6).reshape(2, 3)
        owned = tuple(map(slice, low[::-1], high[::-1]))
        if name == "flat":
            assert owned[1] == (slice(0, 3) if rank < 2 else slice(3, 10))
        expected = padded(whole, owned, *options).ravel()
        np.testing.assert_array_equal(np.frombuffer(data, offset=48), expected, strict=True)


@needs_fortran
def test_fortran_times_and_checks(fortran):
    lines = said(fortran)
    assert min(map(float, lines["seconds"].split())) > 0
    assert lines["used"] == "staged."
    assert re.fullmatch(r"\S+: .+", lines["finding"])
    assert lines["check"].startswith("3 halo_check: 2 of ")
    assert lines["wrong"] == "2"


@needs_fortran
def test_fortran_errors_reach_every_rank(fortran):
    lines = said(fortran)
    causes = {"short": "rank 1 is .* cells", "empty": "rank 1 is NULL", "null": "rank 1 is NULL"}
    causes |= {"unbound": "set is NULL", "freed": "handle is NULL", "transport": "'pigeon'"}
    causes |= dict.fromkeys(["associated", "listed", "energy", "gaps"], "needs halo_section")
    options = "process_grid shell memory cuda_aware loopback link_latency_us link_bandwidth_gbs"
    causes |= {name: f": {name}" for name in [*options.split(), "peer_timeout", "exchange"]}
    for name, cause in causes.items():
        assert re.match(f"2 halo_.*{cause}", lines[name]), name


@needs_fortran
def test_fortran_does_not_compile_what_could_bind_a_copy(tmp_path):
    accepted = """use halo
        type cell; real :: density, energy; end type
        type(halo_handle) :: handle
        type(halo_set) :: set
        type(cell), target :: cells(3, 3, 3)
        real, target :: u(3, 3, 3)
        real :: no_target(3, 3, 3)
        print *, halo_bind(handle, u, set), halo_bind(handle, [halo_array(u)], set)""".splitlines()
    arrays = ["no_target", "u + 1", "(u)", "u([1, 3, 2], :, :)"]
    forms = ["{}", "[halo_array({})]", "[halo_section({})]"]
    refused = [f"print *, halo_bind(handle, {f.format(a)}, set)" for a in arrays for f in forms]
    refused.append("print *, halo_bind(handle, [halo_section(cells%energy)], set)")
    (tmp_path / "copy.f90").write_text("\n".join([*accepted, *refused, "end"]))
    result = compile_fortran(tmp_path, "copy.f90", status=1)
    lines = {int(line) for line in re.findall(r"copy.f90:(\d+)", result.stderr)}
    assert lines == {len(accepted) + 1 + i for i in range(len(refused))}
