# The lesson's programs for a GPU. Without one, `halolesson check` compiles them itself.
.PHONY: lesson

LESSON := $(BUILD)/examples/lesson
# A lecturer may withhold the solution.
LESSON_SOLVED := $(if $(wildcard examples/lesson/solution.c),solution no_priority)
LESSON_PROGRAMS := $(addprefix $(LESSON)/,task $(LESSON_SOLVED)) $(BUILD)/bench/lesson_parts

lesson: $(if $(NVCC),$(LESSON_PROGRAMS)) ## build the programs of examples/lesson for a GPU
	$(if $(NVCC),,$(error make lesson needs CUDA; without it, use scripts/halolesson check))

$(LESSON)/no_priority.c: examples/lesson/solution.c
	@mkdir -p $(@D)
	$(Q)sed 's/cudaStreamNonBlocking, highest/cudaStreamNonBlocking, lowest/' $< >$@

$(LESSON)/no_priority.o: $(LESSON)/no_priority.c $(BUILD)/c.settings
	$(call say,CC,$<)
	$(Q)$(MPICC) $(ALL_CFLAGS) $(OWN_CFLAGS) -c $< -o $@

$(LESSON_PROGRAMS:=.o): OWN_CFLAGS = -Iexamples/lesson -idirafter $(CUDA_INCLUDE)
$(LESSON_PROGRAMS:=.o) $(LESSON)/kernels.o: $(wildcard examples/lesson/*.h)
$(LESSON_PROGRAMS): %: %.o $(LESSON)/kernels.o
	$(link)

bench test-programs: $(if $(NVCC),lesson)
