# `make help` lists the targets, `make info` what was found. Settings go on the command line, in
# the environment or in config.mk; docs/building.md describes them.
-include config.mk

BUILD ?= build
# On a Cray, only cc links the layer that lets MPI take a GPU's memory.
MPICC ?= $(if $(CRAYPE_VERSION),cc,mpicc)
CUDA ?= auto
KERNEL_TABLE ?= kernels/cuda/sweeps/tuned_h100.h
PREFIX ?= /usr/local
PYTHON ?= $(firstword $(wildcard .venv/bin/python3) python3)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
.PHONY: all info help clean FORCE

include mk/toolchain.mk

objects = $(patsubst %,$(BUILD)/%.o,$(basename $1))
cuda_or_stand_in = $(if $(NVCC),$(wildcard $1),$2)

# Everything that the programs and the library share.
CORE := $(call objects,$(filter-out src/lab/%,$(wildcard src/*/*.c src/*/*/*.c kernels/cpu/*/*.c)) \
          $(call cuda_or_stand_in,kernels/cuda/*/*.cu,$(wildcard kernels/cuda/*/no_cuda.c)))
LAB := $(call objects,$(wildcard src/lab/*.c) \
         $(call cuda_or_stand_in,kernels/lab/*.cu,kernels/lab/no_cuda.c))
PROGRAMS := $(patsubst src/%.c,%,$(wildcard src/halo*.c))

all: $(PROGRAMS:%=$(BUILD)/%) ## build haloapp, halolab and libhalo (the default)

$(BUILD)/haloapp: $(BUILD)/src/haloapp.o $(BUILD)/libcore.a
	$(link)

$(BUILD)/halolab: $(BUILD)/src/halolab.o $(LAB) $(BUILD)/libcore.a
	$(link)

$(BUILD)/libcore.a: $(CORE)

# Other configurations stay in their own folders.
ifeq ($(BUILD),build)
all: $(PROGRAMS)
$(PROGRAMS): %: $(BUILD)/%
	$(Q)cp -f $< $@
endif

include mk/rules.mk mk/library.mk mk/checks.mk mk/lesson.mk mk/lint.mk mk/install.mk

info: ## show the compilers, libraries and flags that a build would use
	@printf '%-11s %s\n' commit '$(COMMIT)' folder $(call quote,$(BUILD)) \
	  MPI $(call quote,$(MPI_ABOUT)) compiler $(call quote,$(CC_ABOUT)) \
	  HDF5 $(call quote,$(HDF5_ABOUT)) CUDA $(call quote,$(CUDA_ABOUT)) \
	  $(if $(NVCC),'GPU code' '$(CUDA_CODE)' NCCL $(call quote,$(NCCL_ABOUT)) \
	    NVSHMEM $(call quote,$(NVSHMEM_ABOUT))) \
	  'C flags' $(call quote,$(strip $(ALL_CFLAGS))) \
	  $(if $(NVCC),'nvcc flags' $(call quote,$(strip $(ALL_NVCCFLAGS)))) \
	  'link flags' $(call quote,$(strip $(ALL_LDFLAGS) $(ALL_LIBS)))

help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1:/p' Makefile mk/*.mk | \
	  awk -F: '{ printf "  make %-13s %s\n", $$1, $$2 }'

# Only a folder that make has built in is removed, so a mistyped BUILD costs nothing.
clean: ## remove what was built in BUILD
	$(if $(wildcard $(BUILD)/*.settings),$(if $(wildcard $(BUILD)/Makefile),,rm -rf $(BUILD)))
	$(if $(filter build,$(BUILD)),rm -f $(PROGRAMS))
