"""haloapp for a site's own repository, in Spack 1.0 or later. Spack has never run this file."""

from pathlib import Path

from spack.package import conflicts, depends_on, variant, version
from spack_repo.builtin.build_systems.cuda import CudaPackage
from spack_repo.builtin.build_systems.makefile import MakefilePackage

OLDEST_GPU = 70


class Haloapp(MakefilePackage, CudaPackage):
    """An MPI and CUDA halo-exchange mini-app that measures overlap and scaling."""

    # There is no public download. `make dist` writes this file; a site adds its sha256 below.
    url = f"file://{Path.cwd()}/haloapp-1.0.0.tar.gz"
    manual_download = True

    version("1.0.0")

    variant("nccl", default=False, when="+cuda", description="Build transport=nccl")
    variant("nvshmem", default=False, when="+cuda", description="Build transport=nvshmem")
    variant("tools", default=True, description="Bring the Python that haloplot and halostudy need")

    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+cuda")
    depends_on("gmake@4:", type="build")
    depends_on("mpi")
    depends_on("hdf5@1.10:")
    depends_on("cuda@11.7:", when="+cuda")
    depends_on("nccl", when="+nccl")
    depends_on("nvshmem@3", when="+nvshmem")
    depends_on("python@3.10:", type="run", when="+tools")
    depends_on("py-h5py@3.6:", type="run", when="+tools")
    depends_on("py-matplotlib@3.6:", type="run", when="+tools")
    depends_on("py-numpy@1.21.2:", type="run", when="+tools")

    conflicts("platform=darwin", msg="haloapp needs Linux")
    conflicts("platform=windows", msg="haloapp needs Linux")
    conflicts("cuda_arch=none", when="+cuda", msg="name the GPUs, as in cuda_arch=90")
    for arch in CudaPackage.cuda_arch_values:
        if int(arch.rstrip("af")) < OLDEST_GPU:
            conflicts(f"cuda_arch={arch}", when="+cuda", msg="the kernels need sm_70 or later")
        else:
            depends_on(f"nccl cuda_arch={arch}", when=f"+nccl cuda_arch={arch}")
            depends_on(f"nvshmem cuda_arch={arch}", when=f"+nvshmem cuda_arch={arch}")

    @property
    def build_targets(self) -> "list[str]":
        """Every choice is spelled out, so that make takes nothing from the host instead."""
        spec = self.spec
        settings = {"PREFIX": self.prefix, "MPICC": spec["mpi"].mpicc}
        settings["HDF5_DIR"] = spec["hdf5"].prefix
        for name in ("cuda", "nccl", "nvshmem"):
            wanted = spec.satisfies(f"+{name}")
            settings[name.upper()] = "yes" if wanted else "no"
            if wanted:
                settings[f"{name.upper()}_HOME"] = spec[name].prefix
        if spec.satisfies("+cuda"):
            settings["CUDA_ARCH"] = ",".join(spec.variants["cuda_arch"].value)
        return [f"{name}={value}" for name, value in settings.items()]

    @property
    def install_targets(self) -> "list[str]":
        """With other settings than the build's, make would build again."""
        return ["install", *self.build_targets]
