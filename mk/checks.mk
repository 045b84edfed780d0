# Tests and benchmarks.
.PHONY: test test-unit test-gpu test-slow test-kills test-programs sanitize fuzz matrix bench \
        test-oldest tune-kernels sanitize-build

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
CMOCKA_LIBS := $(shell pkg-config --libs cmocka 2>/dev/null)
CMOCKA_CFLAGS := $(shell pkg-config --cflags cmocka 2>/dev/null)
pytest = HALOAPP_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest

$(BUILD)/tests/%.o: OWN_CFLAGS = -Itests $(CMOCKA_CFLAGS)
$(UNIT_TESTS): %: %.o $(BUILD)/libcore.a
	$(call link,$(CMOCKA_LIBS))

# haloapp itself, with the calls that tests/faults/wraps lists diverted through test code.
WRAP := -Wl,@tests/faults/wraps -lrt -pthread
FAULTS := $(call objects,$(wildcard tests/faults/*.c))
$(BUILD)/haloapp-faulty: $(BUILD)/src/haloapp.o $(FAULTS) $(BUILD)/libcore.a tests/faults/wraps
	$(call link,$(WRAP))

# halolab with a simulated GPU.
$(BUILD)/tests/halolab_fake: $(call objects,src/halolab.c $(wildcard src/lab/*.c) \
                               tests/fake_lab_gpu.c) $(BUILD)/libcore.a
	$(link)

# A made-up cluster's GPUs and cores, and more bad pairs than --links lists.
MADE_UP := $(addprefix $(BUILD)/tests/,machine_fake pairs_fake)
$(MADE_UP): $(BUILD)/tests/%_fake: $(BUILD)/tests/fake_%.o $(BUILD)/libcore.a
	$(link)

# NVML for the emulated GPUs. Like the real one, it has no header here.
$(BUILD)/tests/fake_nvml.o: OWN_CFLAGS = -Wno-missing-prototypes
$(BUILD)/tests/fake_nvml.so: $(BUILD)/tests/fake_nvml.o
	$(call say,LINK,$@)
	$(Q)$(MPICC) -shared $(CFLAGS) $(LDFLAGS) -Wl,-soname,libnvidia-ml.so.1 $< -lm -o $@

# The library's calls, on the same diverted devices.
LIBRARY_TESTS := $(addprefix $(BUILD)/tests/library/,random_cases ordered_calls gpu_limits)
$(LIBRARY_TESTS): %: %.o $(FAULTS) $(BUILD)/libcore.a tests/faults/wraps
	$(call link,$(WRAP))

COUNTED := calloc realloc posix_memalign free MPI_Comm_dup MPI_Comm_split MPI_Comm_split_type \
           MPI_Comm_free MPI_Start
$(BUILD)/tests/library/manners: $(BUILD)/tests/library/manners.o $(BUILD)/libhalo.a
	$(call link,$(COUNTED:%=-Xlinker --wrap=%))

test-programs: all $(LIBRARY_TESTS) $(MADE_UP) $(BUILD)/tests/fake_nvml.so \
  $(addprefix $(BUILD)/,haloapp-faulty tests/halolab_fake tests/library/manners)

# Without cmocka, a target that has other tests runs those, and ends by saying what it left out.
C_TESTS := $(if $(strip $(CMOCKA_LIBS)),test-unit)
NO_CMOCKA := $(words $(UNIT_TESTS)) C test programs, because pkg-config finds no cmocka
say_skipped = $(if $(C_TESTS),,@echo 'SKIPPED: $(NO_CMOCKA)')

test: $(C_TESTS) test-programs ## run the C tests, then the end-to-end tests
	$(pytest) $(PYTEST_ARGS)
	$(say_skipped)

test-unit: $(if $(C_TESTS),$(UNIT_TESTS)) ## run the C tests alone
	$(if $(C_TESTS),,$(error cannot build the $(NO_CMOCKA); scripts/setup test installs it))
	@status=0; for test in $^; do echo $$test; $$test || status=1; done; exit $$status

test-gpu: test-programs ## run the tests that need a GPU
	$(pytest) -m 'gpu and not slow' $(PYTEST_ARGS)

test-slow: test-programs ## run the tests that take long or need more software
	$(pytest) -m slow $(PYTEST_ARGS)

test-kills: test-programs ## kill a job at 100 random moments, restarting it each time
	HALOAPP_KILLS=100 $(pytest) -s tests/test_kill.py $(PYTEST_ARGS)

test-oldest: test-programs ## test the Python tools on the oldest versions that they declare
	HALOAPP_BUILD=$(abspath $(BUILD)) mk/oldest $(PYTEST_ARGS)

# The MPI libraries leak by design, so the end-to-end run leaves leaks to the C tests.
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED = BUILD=$(BUILD)/sanitize CUDA=no CFLAGS='$(SANITIZE) -g1 -DHALOAPP_PORTABLE'
sanitize-build:
	$(MAKE) $(SANITIZED) all $(if $(C_TESTS),$(UNIT_TESTS:$(BUILD)/%=$(BUILD)/sanitize/%))

sanitize: ## run the C tests and a few jobs under ASan and UBSan
	$(MAKE) $(SANITIZED) all $(C_TESTS)
	ASAN_OPTIONS=detect_leaks=0 HALOAPP_BUILD=$(abspath $(BUILD))/sanitize \
	  $(PYTHON) -m pytest tests/test_smoke.py $(PYTEST_ARGS)
	$(say_skipped)

FUZZ_SECONDS ?= 600
FUZZED := $(wildcard src/config/*.c src/grid/*.c src/physics/*.c) src/halo/plan.c src/halo/axis.c \
          src/halo/tiles.c src/util/error.c src/util/text.c
fuzz: $(EQUATION_FILES) ## fuzz the config parser for FUZZ_SECONDS; needs clang with libFuzzer
	@mkdir -p $(BUILD)/fuzz/corpus
	clang -std=c11 -D_GNU_SOURCE $(INCLUDES) -g $(SANITIZE) -fsanitize=fuzzer \
	  tests/fuzz/fuzz_config.c $(FUZZED) -lm -o $(BUILD)/fuzz/config
	$(BUILD)/fuzz/config -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/fuzz/ \
	  $(BUILD)/fuzz/corpus tests/fuzz/corpus

matrix: ## build and test against several MPI and HDF5 releases from conda-forge
	PYTHON=$(PYTHON) mk/matrix $(STACKS)

# CUDA programs that call the library, on the MPI that it was built with.
CALLERS := $(BUILD)/examples/heat $(BUILD)/bench/arrays
$(CALLERS:=.o): OWN_NVCCFLAGS = -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX \
  $(MPI_INCLUDES)
$(CALLERS:=.o): $(BUILD)/%.o: %.cu src/halo.h $(BUILD)/cuda.settings
	$(compile_cuda)
$(CALLERS): %: %.o $(BUILD)/libhalo.a
	$(link)

bench: all $(if $(NVCC),$(CALLERS)) ## measure this machine; BENCH passes arguments
	HALOAPP_BUILD=$(abspath $(BUILD)) $(PYTHON) bench/bench.py $(BENCH)

$(BUILD)/bench/tune_kernels: $(BUILD)/bench/tune_kernels.o $(BUILD)/libcore.a
	$(link)

TUNE ?= 512
tune-kernels: $(if $(NVCC),$(BUILD)/bench/tune_kernels) ## search for this GPU's best kernel shapes
	$(if $(NVCC),$< $(TUNE) >$(BUILD)/tuned.part,$(error tune-kernels needs CUDA))
	$(Q)mv $(BUILD)/tuned.part $(BUILD)/tuned.h
	@echo 'Copy $(BUILD)/tuned.h to where it can stay, and build with KERNEL_TABLE=THAT_FILE.'
