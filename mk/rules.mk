# How to compile and link, and when to do it again. V=1 shows the commands.

Q := $(if $(filter 1,$(V)),,@)
say = $(if $(Q),@printf '  %-5s %s\n' $1 $2)

define link
$(call say,LINK,$@)
$(Q)$(MPICC) $(ALL_LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $1 $(ALL_LIBS) -o $@
endef

define compile_cuda
$(call say,NVCC,$<)
@mkdir -p $(@D)
$(Q)$(NVCC) $(ALL_NVCCFLAGS) $(OWN_NVCCFLAGS) -MMD -MP -c $< -o $@
endef

# An #include for each row of the table of equations, which the preprocessor cannot write itself.
EQUATION_FILES := $(BUILD)/include/equation_files.h
$(EQUATION_FILES): src/physics/equation.h
	@mkdir -p $(@D)
	$(Q)sed -nE 's|^ *ROW\(\w+, *(\w+),.*|#include "physics/\1.h"|p' $< >$@

$(BUILD)/%.o: %.c $(BUILD)/c.settings | $(EQUATION_FILES)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(MPICC) $(ALL_CFLAGS) $(OWN_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/%.o: %.cu $(BUILD)/cuda.settings | $(EQUATION_FILES)
	$(compile_cuda)

# q, not r: objects from different folders may share a name.
$(BUILD)/%.a: $(BUILD)/link.settings
	@rm -f $@
	$(Q)$(AR) qc $@ $(filter %.o,$^)

$(BUILD)/src/util/version.o: OWN_CFLAGS = -DHALOAPP_COMMIT='"$(COMMIT)"'
$(BUILD)/src/util/version.o: $(BUILD)/commit.settings

# A settings file is rewritten only when its text changes, which rebuilds what depends on it.
c_settings = $(MPI_ABOUT) $(CC_ABOUT) $(HDF5_ABOUT) $(ALL_CFLAGS)
cuda_settings = $(CUDA_ABOUT) $(ALL_NVCCFLAGS)
link_settings = $(ALL_LDFLAGS) $(ALL_LIBS) $(CORE) $(LAB)
commit_settings = $(COMMIT)

# Listed by name, or make would delete them. With .SECONDARY, `make -j` would rebuild everything.
$(patsubst %,$(BUILD)/%.settings,c cuda link commit): $(BUILD)/%.settings: FORCE
	@mkdir -p $(@D)
	@text=$(call quote,$($*_settings)); \
	  [ "$$text" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$text" >$@

-include $(wildcard $(foreach top,src kernels tests bench,$(addprefix $(BUILD)/$(top)/,*.d */*.d */*/*.d)))
