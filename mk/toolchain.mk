# Finds MPI, HDF5 and CUDA, and puts the flags together.

quote = '$(subst ','\'',$1)'

# Runs the script $1 with the settings named in $2. It answers with assignments, or with an $(error).
define newline


endef
find = $(eval $(subst |,$(newline),$(shell $(foreach v,$2,$v=$(call quote,$($v))) mk/$1 | tr '\n' '|')))

ifeq ($(filter $(CUDA),auto yes no),)
$(error CUDA=$(CUDA): use auto, yes or no)
endif

ifneq ($(filter-out clean dist help uninstall matrix,$(or $(MAKECMDGOALS),all)),)
$(call find,find-mpi-hdf5,MPICC HDF5_DIR HDF5_ROOT HDF5_CFLAGS HDF5_LIBS CPPFLAGS LDFLAGS LDLIBS)
$(call find,find-cuda,CUDA CUDA_HOME CUDA_ARCH NCCL NCCL_HOME NVSHMEM NVSHMEM_HOME PYTHON)
endif

# For nvcc and clang-tidy. Cray's cc has no -show.
MPI_INCLUDES = $(filter -I%,$(shell $(MPICC) -show 2>/dev/null)) $(CRAY_MPICH_DIR:%=-I%/include)

VERSION := $(shell sed -n 's/.*HALOAPP_VERSION "\(.*\)"/\1/p' src/util/version.h)

# `git archive` writes the commit into mk/commit, so a tarball knows it too.
COMMIT := $(or $(if $(wildcard .git),$(shell git describe --always --dirty --abbrev=12 \
            --exclude='*' 2>/dev/null),$(shell grep -o '^[0-9a-f]\{12\}' mk/commit)),unknown)

# The field is the same to the bit on every backend only while each operation is rounded as written.
INEXACT := $(filter -Ofast -ffast-math -funsafe-math-optimizations -fassociative-math \
             -freciprocal-math -ffinite-math-only -fno-signed-zeros -ffp-contract=fast \
             -ffp-contract=on -ffp-model=fast -mdaz-ftz -mfpmath=387 %use_fast_math %ftz=true \
             %fmad=true %prec-div=false,$(MPICC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(NVCCFLAGS))
ifneq ($(INEXACT),)
$(error $(sort $(INEXACT)) would change the rounding, and results would no longer agree bit for bit; leave it out)
endif

# The user's flags come after the defaults, which they may override, and before the fixed ones.
# There is no -march: kernels/cpu chooses its SIMD at run time.
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
            -Werror=implicit-function-declaration
# A bare name would find the built-in table first. make's abspath cannot take spaces.
TABLE_PATH = $(if $(filter /%,$(firstword $(KERNEL_TABLE))),,$(CURDIR)/)$(KERNEL_TABLE)
INCLUDES := -Isrc -Ikernels -I$(BUILD)/include
ALL_CFLAGS = -O3 -g -fPIC -fno-semantic-interposition $(WARNINGS) -D_GNU_SOURCE $(INCLUDES) $(FOUND_CFLAGS) $(CPPFLAGS) $(CFLAGS) \
             -std=c11 -fopenmp -fno-fast-math -ffp-contract=off
ALL_NVCCFLAGS = -O3 -lineinfo $(INCLUDES) $(CUDA_FLAGS) -DHALOAPP_CUDA_ARCHS='"$(CUDA_CODE)"' \
                -DKERNEL_TABLE=$(call quote,"$(TABLE_PATH)") \
                -Xcompiler=-Wall,-fPIC $(NVCCFLAGS) -std=c++17 --fmad=false --ftz=false \
                -Xcompiler=-fno-fast-math,-ffp-contract=off
ALL_LDFLAGS = -fopenmp $(CFLAGS) $(LDFLAGS)
ALL_LIBS = $(FOUND_LIBS) $(CUDA_LIBS) $(LDLIBS) -ldl -lm
