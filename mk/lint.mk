# The linters. Each C file is a target of its own, so that -j spreads clang-tidy over the cores.

STAND_IN := scripts/halotools/lesson/stand_in
files_under = $(sort $(shell find $(wildcard $1) -type f -not -path '*/build/*'))
C_FILES = $(filter %.c %.h %.cu %.cuh,$(call files_under,src kernels tests bench mk examples $(STAND_IN)))
TIDY = $(addprefix tidy/,$(filter %.c,$(C_FILES)))
SHELL_FILES = $(shell grep -lIE '^.(!/.*| shellcheck shell=.*)sh$$' \
                $(call files_under,.ci mk scripts bench) | grep -v '[.]py$$')

.PHONY: lint lint-format lint-tidy lint-python lint-shell format

lint: lint-format lint-python lint-shell lint-tidy ## run clang-format, clang-tidy, ruff, mypy and shellcheck

lint-format:
	$(Q)clang-format --dry-run --Werror $(C_FILES)

# The analyser's default of 225,000 states a function would double the time.
ANALYSER := -Xclang -analyzer-config -Xclang max-nodes=50000

lint-tidy: $(TIDY)
# The stand-in's headers come last, and give the lesson a cuda_runtime.h on any machine.
tidy/%: $(EQUATION_FILES) FORCE
	$(call say,TIDY,$*)
	$(Q)clang-tidy --quiet $* -- $(WARNINGS) -D_GNU_SOURCE $(INCLUDES) -Itests -std=c11 -fopenmp \
	  -fno-caret-diagnostics $(ANALYSER) $(FOUND_CFLAGS) $(CMOCKA_CFLAGS) \
	  $(patsubst -I%,-isystem %,$(MPI_INCLUDES)) -idirafter $(STAND_IN) \
	  -idirafter /usr/include/hypre

lint-python:
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy scripts/halotools scripts/on-hosts $(wildcard bench/*.py examples/*.py)

lint-shell:
	shellcheck --external-sources $(SHELL_FILES)

format: ## reformat the C, CUDA and Python sources
	$(Q)clang-format -i $(C_FILES)
	$(PYTHON) -m ruff format
