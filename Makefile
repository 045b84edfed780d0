BUILD ?= build
MPICC ?= mpicc
CUDA ?= no
HDF5_CFLAGS ?= $(shell pkg-config --cflags hdf5-openmpi)
HDF5_LIBS ?= $(shell pkg-config --libs hdf5-openmpi)
CFLAGS ?= -O3 -g
ALL_CFLAGS = -std=c11 -D_GNU_SOURCE -ffp-contract=off -fopenmp -Wall -Wextra -Isrc -Ikernels \
             $(HDF5_CFLAGS) $(CFLAGS)

SOURCES = src/haloapp.c src/job.c $(wildcard src/base/*.c src/exchange/*.c src/io/*.c src/run/*.c) \
          $(wildcard kernels/cpu/*.c) kernels/no_cuda.c
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o)

haloapp: $(OBJECTS)
	$(MPICC) -fopenmp $^ $(HDF5_LIBS) -lm -o $@

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(MPICC) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

-include $(OBJECTS:.o=.d)
