# libhalo: the objects that halo.h's calls need, as one object that shows no other symbol.

LIBRARY_CALLS := $(call objects,$(wildcard src/api/*.c))
LIBRARIES := $(BUILD)/libhalo.a $(BUILD)/libhalo.so $(BUILD)/halo.pc $(BUILD)/halo.f90
# Raised only if a release cannot run the programs that were linked against the last one.
SONAME := libhalo.so.1
LIBRARY_LIBS = $(CUDA_LIBS) -ldl -lm -pthread
OBJCOPY ?= objcopy

# The library packs on the calling thread, so it brings no OpenMP runtime into the caller's program.
$(BUILD)/team_alone.o: kernels/cpu/runtime/team.c kernels/cpu/runtime/team.h $(BUILD)/c.settings
	$(call say,CC,$<)
	$(Q)$(MPICC) $(filter-out -fopenmp,$(ALL_CFLAGS)) -Wno-unknown-pragmas -c $< -o $@

# Without group allocation, C++ functions that the caller's program also has would be discarded.
# C++'s "unique" symbols can be made local only by way of weak ones.
$(BUILD)/halo.o: $(LIBRARY_CALLS) $(BUILD)/team_alone.o $(BUILD)/libcore.a
	$(call say,LINK,$@)
	$(Q)$(LD) -r --force-group-allocation $^ -o $@
	$(Q)$(OBJCOPY) --wildcard --weaken-symbol='_Z*' $@
	$(Q)$(OBJCOPY) --wildcard --keep-global-symbol='halo_*' $@

$(BUILD)/libhalo.a: $(BUILD)/halo.o

$(BUILD)/libhalo.so: $(BUILD)/halo.o $(BUILD)/link.settings
	$(call say,LINK,$@)
	$(Q)echo '{ global: halo_*; local: *; };' >$(BUILD)/halo.map
	$(Q)$(MPICC) -shared $(CFLAGS) $(LDFLAGS) -Wl,-soname,$(SONAME),--version-script=$(BUILD)/halo.map \
	  $< $(LIBRARY_LIBS) -o $@
	$(Q)ln -sf libhalo.so $(BUILD)/$(SONAME)

# Its paths are relative to the file itself, so an installed tree can be moved. nvcc has no -Wl, and
# CMake drops a repeated -Xlinker, so the run path is given as -R, which compilers accept by itself.
$(BUILD)/halo.pc: mk/library.mk $(BUILD)/link.settings src/util/version.h
	$(Q)printf '%s\n' 'prefix=$${pcfiledir}/../..' 'libdir=$${prefix}/lib' 'includedir=$${prefix}/include' '' \
	  'Name: halo' 'Description: An overlapped halo exchange for MPI and CUDA; compile with mpicc' \
	  'Version: $(VERSION)' 'Cflags: -I$${includedir}' 'Libs: -L$${libdir} -Xlinker -R$${libdir} -lhalo' \
	  $(call quote,Libs.private: $(strip $(LIBRARY_LIBS))) >$@

$(BUILD)/halo.f90: mk/expand-fortran.awk src/halo.f90.in
	@mkdir -p $(@D)
	$(Q)awk -f $^ >$@

all: $(LIBRARIES)
