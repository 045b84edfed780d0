"""The Makefile: what it finds, what it refuses, and when it rebuilds."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from building import commit_all, copy_sources, make, stand_in
from harness import ROOT, run_command

VERSION_OBJECT, BOX_OBJECT = "build/src/util/version.o", "build/src/grid/box.o"


@pytest.fixture
def tree(tmp_path):
    return copy_sources(tmp_path / "tree")


@pytest.fixture
def toolkit(tmp_path):
    """Just enough of a CUDA toolkit to be found."""
    home = tmp_path / "the cuda"
    codes = r"sm_60\nsm_70\nsm_75\nsm_80\nsm_86\nsm_90\nsm_120\nsm_100\nsm_121\n"
    script = (
        f"case $1 in --list-gpu-code) printf '{codes}';; --version) echo , V${{NV:-13.0}};; esac"
    )
    stand_in(home / "bin", "nvcc", script)
    for name in ("lib/libcudart_static.a", "include/nccl.h"):
        (home / name).parent.mkdir()
        (home / name).touch()
    return home


def info(tree, *words, env=None):
    lines = make(tree, "info", *words, env=env).stdout.splitlines()
    return {line[:11].strip(): line[12:] for line in lines}


def compiled(tree, *words):
    output = make(tree, "CUDA=no", *words, VERSION_OBJECT, BOX_OBJECT).stdout
    return {line.split("/")[-1] for line in output.splitlines() if line.startswith("  CC")}


@pytest.mark.parametrize(
    ("gpus", "setting", "code"),
    [
        ("exit 9", "", "sm_70 sm_80 sm_90 sm_100 sm_120 sm_121 compute_121"),
        ("echo 9.0; echo 8.6; echo 9.0", "", "sm_86 sm_90 compute_90"),
        ("echo 13.0", "", "sm_121 compute_121"),
        ("echo 9.0", "sm_100,8.0", "sm_80 sm_100 compute_100"),
    ],
)
def test_gpu_code_follows_the_gpu_or_cuda_arch(tree, toolkit, tmp_path, gpus, setting, code):
    env = stand_in(tmp_path / "bin", "nvidia-smi", gpus)
    found = info(tree, f"CUDA_HOME={toolkit}", f"CUDA_ARCH={setting}", env=env)
    assert found["GPU code"] == code


@pytest.mark.parametrize(
    ("gpu", "version", "reason"),
    [("6.1", "12.4", "GPU is sm_61"), ("8.0", "11.5.119", "11.7 or later is needed")],
)
def test_too_old_a_gpu_or_toolkit_leaves_the_cpu(tree, toolkit, tmp_path, gpu, version, reason):
    env = stand_in(tmp_path / "bin", "nvidia-smi", f"echo {gpu}")
    env |= {"CUDA_HOME": toolkit, "NV": version}
    result = make(tree, "info", env=env)
    assert reason in result.stderr
    assert "GPU code" not in result.stdout
    assert reason in make(tree, "CUDA=yes", env=env, status=2).stderr


def test_nccl_is_optional_and_never_linked(tree, toolkit):
    found = info(tree, f"CUDA_HOME={toolkit}", "CUDA_ARCH=90")
    assert "-DHALOAPP_NCCL" in found["nvcc flags"]
    assert "libcudart_static.a" in found["link flags"]
    assert not {"-lnccl", "-lcuda"} & set(found["link flags"].split())
    assert "NCCL" not in info(tree, f"CUDA_HOME={toolkit}", "CUDA_ARCH=90", "NCCL=no")["nvcc flags"]


def test_pips_nvshmem_is_found(tree, toolkit, tmp_path):
    home = tmp_path / "site/nvidia/nvshmem"
    (home / "include").mkdir(parents=True)
    (home / "include/nvshmem_host.h").touch()
    words = (f"CUDA_HOME={toolkit}", "CUDA_ARCH=90", f"PYTHON={sys.executable}")
    env = {"PYTHONPATH": tmp_path / "site"}
    assert f"-I{home}/include" in info(tree, *words, env=env)["nvcc flags"]
    assert "HALOAPP_NVSHMEM" not in info(tree, *words, "NVSHMEM=no", env=env)["nvcc flags"]


def test_a_cray_builds_with_cc(tree, tmp_path):
    """Which knows no -show."""
    real = f'PATH={shlex.quote(os.environ["PATH"])} exec mpicc "$@"'
    env = stand_in(tmp_path / "bin", "cc", f'[ "$1" != -show ] && {real}')
    found = info(tree, "CUDA=no", env=env | {"CRAYPE_VERSION": "2.7.30", "MPICC": None})
    assert found["MPI"].endswith(str(tmp_path / "bin/cc"))


def test_the_prefix_of_debians_hdf5_is_usr(tree):
    """As Spack gives it for an external one."""
    if not Path("/usr/include/hdf5").is_dir():
        pytest.skip("no HDF5 from Debian")
    assert "pkg-config hdf5" in info(tree, "CUDA=no", "HDF5_DIR=/usr")["HDF5"]


def test_nvshmem_is_optional_and_never_linked(tree, toolkit, tmp_path):
    home = tmp_path / "nvshmem"
    for name in ("include/nvshmem_host.h", "lib/libnvshmem_host.so.3"):
        (home / name).parent.mkdir(parents=True)
        (home / name).touch()
    words = (f"CUDA_HOME={toolkit}", "CUDA_ARCH=90", f"NVSHMEM_HOME={home}")
    found = info(tree, *words)
    assert "-DHALOAPP_NVSHMEM" in found["nvcc flags"]
    assert f"{home}/lib" in found["link flags"]
    assert "-lnvshmem" not in found["link flags"]
    assert "HALOAPP_NVSHMEM" not in info(tree, *words, "NVSHMEM=no")["nvcc flags"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("CFLAGS=-O2 -ffast-math", "-ffast-math would change the rounding"),
        ("LDFLAGS=-Ofast", "-Ofast would change the rounding"),
        ("NVCCFLAGS=--use_fast_math", "--use_fast_math would change the rounding"),
        ("CUDA=maybe", "use auto, yes or no"),
        ("CUDA_ARCH=60", "cannot build for sm_60"),
        ("CUDA_HOME=/nowhere", "has no bin/nvcc"),
        ("HDF5_DIR=/nowhere", "has no include/hdf5.h"),
        ("MPICC=no-such-mpicc", "no MPI compiler 'no-such-mpicc'"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_built(tree, toolkit, setting, message):
    env = {"CUDA_HOME": toolkit, "CUDA_ARCH": 90, "HDF5_LIBS": None}
    assert message in make(tree, setting, env=env, status=2).stderr
    assert not (tree / "build").exists()


def test_config_mk_is_read_and_cannot_drop_the_fixed_flags(tree):
    (tree / "config.mk").write_text("CUDA = no\nCFLAGS = -O1 -std=gnu99\n")
    found = info(tree)
    assert found["CUDA"] == "none: CUDA=no"
    assert found["C flags"].endswith(
        "-std=gnu99 -std=c11 -fopenmp -fno-fast-math -ffp-contract=off"
    )


def test_changed_flags_and_headers_rebuild(tree):
    both = {"version.c", "box.c"}
    assert compiled(tree) == both
    assert compiled(tree) == set()
    assert compiled(tree, "CFLAGS=-O0") == both
    assert compiled(tree, "CFLAGS=-O0", "--assume-new=src/grid/box.h") == {"box.c"}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_kernel_table_decides_which_kernels_are_built(tree):
    if "GPU code" not in info(tree):
        pytest.skip("no nvcc")
    (tree / "tuned_h100.h").write_text("FUSED(float, STENCIL_STAR7, 2, 1, 7, 1, 2, 0, 32)\n")
    fused = "build/kernels/cuda/sweeps/fused.o"
    # sm_80 has no TMA, so this also compiles the ring's other way.
    make(
        tree, "KERNEL_TABLE=tuned_h100.h", "CUDA_ARCH=80", "NVCCFLAGS=--Werror=all-warnings", fused
    )
    symbols = run_command(["nm", "--demangle", fused], tree).stdout
    assert set(re.findall(r"FusedCode<(.*?)>", symbols)) == {"2, 1, 7, 1, 2, 0"}


def test_a_new_commit_rebuilds_the_version_alone(tree):
    commit_all(tree)
    compiled(tree)
    commit = commit_all(tree)
    assert compiled(tree) == {"version.c"}
    assert commit.encode() in (tree / VERSION_OBJECT).read_bytes()


def test_clean_removes_only_a_build_folder(tree):
    compiled(tree)
    make(tree, "clean", "BUILD=src")
    assert (tree / "src/grid/box.c").exists()
    make(tree, "clean")
    assert not (tree / "build").exists()


@pytest.fixture
def static_hdf5(tmp_path):
    """Just enough of an HDF5 to be found. It is static, and needs a library of its own."""
    prefix = tmp_path / "my hdf5, #1"
    (prefix / "include").mkdir(parents=True)
    (prefix / "lib").mkdir()
    version = (f"#define H5_VERS_{part} 7\n" for part in ("MAJOR", "MINOR", "RELEASE"))
    (prefix / "include/hdf5.h").write_text("".join(version) + "int H5open(void);\n")
    for name, code in {
        "hdf5": "int squeeze(void); int H5open(void) { return squeeze(); }",
        "squeeze": "int squeeze(void) { return 0; }",
    }.items():
        (tmp_path / f"{name}.c").write_text(code)
        run_command(["cc", "-c", f"{name}.c"], tmp_path)
        run_command(["ar", "rc", prefix / f"lib/lib{name}.a", f"{name}.o"], tmp_path)
    return prefix


ONLY_OURS = dict.fromkeys(["HDF5_DIR", "HDF5_LIBS", "HDF5_ROOT", "LDLIBS"]) | {"CUDA": "no"}


def test_a_static_hdf5_in_an_awkward_folder_links_with_ldlibs(tree, static_hdf5):
    refusal = make(tree, f"HDF5_DIR={static_hdf5}", env=ONLY_OURS, status=2).stderr
    assert "squeeze" in refusal
    assert "LDLIBS" in refusal
    rule = "--eval=probe: build/mk/probe.o; $(link)"
    settings = f"HDF5_DIR={static_hdf5}", "LDLIBS=-lsqueeze", "CPPFLAGS=-DPROBE_HDF5"
    make(tree, rule, "probe", *settings, env=ONLY_OURS)
    assert b"probe-hdf5=7.7.7 serial" in (tree / "probe").read_bytes()


def test_a_prefix_without_a_library_is_not_made_up_for_by_the_systems(tree, static_hdf5):
    (static_hdf5 / "lib/libhdf5.a").unlink()
    refusal = make(tree, f"HDF5_DIR={static_hdf5}", env=ONLY_OURS, status=2).stderr
    assert "has no libhdf5.so or libhdf5.a" in refusal


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("HDF5_ROOT=/nowhere", "HDF5_ROOT=/nowhere: it has no include/hdf5.h"),
        ("HDF5_CFLAGS=-I/nowhere", "HDF5_CFLAGS is not used without HDF5_LIBS"),
        ("LDLIBS=-lnowhere", "cannot find -lnowhere"),
    ],
)
def test_no_setting_is_passed_over_in_silence(tree, setting, message):
    assert message in make(tree, "info", setting, env=ONLY_OURS, status=None).stderr


def test_c_tests_that_cannot_be_built_do_not_pass(tree):
    (tree / "tests/unit").mkdir(parents=True)
    (tree / "tests/unit/test_one.c").touch()
    without = "CUDA=no", "CMOCKA_LIBS="
    assert "finds no cmocka" in make(tree, "test-unit", *without, status=2).stderr
    rest = make(tree, "test", *without, "--assume-old=test-programs", "PYTHON=true").stdout
    assert re.search(r"SKIPPED: 1 C test.*\n$", rest)


@pytest.mark.slow
def test_the_fuzzer_links_and_runs(tmp_path):
    if not shutil.which("clang"):
        pytest.skip("needs clang with libFuzzer")
    result = make(ROOT, "fuzz", "CUDA=no", f"BUILD={tmp_path}", "FUZZ_SECONDS=1")
    assert re.search(r"Done \d+ runs", result.stderr)
