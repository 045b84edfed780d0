# shellcheck shell=sh
# Source this to make conda-forge's Open MPI CUDA-aware and fast. These settings cannot go in
# environment.yml, because activation turns the names of its variables to upper case.

# That build ships with its CUDA support switched off.
export OMPI_MCA_opal_cuda_support=true

# Without InfiniBand, Open MPI would pass over UCX for ob1, which is far slower on device buffers.
export OMPI_MCA_pml=ucx OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any
