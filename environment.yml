# A CUDA-aware MPI, parallel HDF5 and the CUDA compiler, with no need for root. Only the NVIDIA
# driver comes from the system. `scripts/setup` creates this in .env; by hand:
#   conda env create -f environment.yml && conda activate haloapp && make
#   . scripts/cuda-aware.sh    # without this, Open MPI is not CUDA-aware
name: haloapp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - make
  - gcc
  - gxx
  - openmpi=5
  - ucx
  - hdf5=*=mpi_openmpi*
  # conda picks the newest major release that the driver supports.
  - cuda-version>=12
  - cuda-nvcc
  - cuda-cudart-static
  - cuda-nvtx-dev
  - nccl
  # haloplot and halostudy
  - python>=3.10
  - h5py
  - matplotlib-base
  - numpy
  # the tests
  - cmocka
  - gfortran
  - ipykernel
  - mpi4py
  - nbclient
  - h5netcdf
  - netcdf4
  - pkg-config
  - pytest
  - scipy
  - xarray
variables:
  # conda's compilers would lower this to -O2.
  CFLAGS: "-O3"
