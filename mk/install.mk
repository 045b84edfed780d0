# Installation and the source tarball.
.PHONY: install uninstall dist

TOOLS := haloplot halostudy halolesson
SCRIPTS := with-mps check-transports
bin := $(call quote,$(DESTDIR)$(PREFIX)/bin)
headers := $(call quote,$(DESTDIR)$(PREFIX)/include)
lib := $(call quote,$(DESTDIR)$(PREFIX)/lib)
share := $(call quote,$(DESTDIR)$(PREFIX)/share/haloapp)
doc := $(call quote,$(DESTDIR)$(PREFIX)/share/doc/haloapp)

# Copies the files $2 from the folder $1 into the folder $3, readable by all whatever the umask.
copy = tar -C $1 -chf - --hard-dereference --exclude=__pycache__ --exclude='*.timeline.png' --mode=u+w,go-w,a+rX $2 | tar -C $3 -xpf - --no-same-owner

install: private SHELL := bash
install: private .SHELLFLAGS := -o pipefail -c

# The tools find their package beside the file that their link points to.
install: $(PROGRAMS:%=$(BUILD)/%) $(LIBRARIES) ## install under PREFIX (/usr/local), staged in DESTDIR
	install -d $(bin) $(headers) $(lib)/pkgconfig $(lib)/cmake/halo $(share) $(doc)
	install -m 755 $(PROGRAMS:%=$(BUILD)/%) $(bin)
	install -m 644 src/halo.h $(BUILD)/halo.f90 $(headers)
	install -m 644 $(BUILD)/libhalo.a $(lib)
	install -m 755 $(BUILD)/libhalo.so $(lib)/$(SONAME)
	ln -sf $(SONAME) $(lib)/libhalo.so
	install -m 644 $(BUILD)/halo.pc $(lib)/pkgconfig
	install -m 644 mk/cmake/* $(lib)/cmake/halo
	install -m 755 $(SCRIPTS:%=scripts/%) $(bin)
	install -m 755 $(TOOLS:%=scripts/%) $(share)
	$(call copy,scripts,halotools reframe,$(share))
	$(call copy,.,input.cfg input examples,$(share))
	$(call copy,.,README.md docs,$(doc))
	ln -sf ../../haloapp/examples $(doc)/
	for tool in $(TOOLS); do ln -sf ../share/haloapp/$$tool $(bin)/$$tool || exit; done

uninstall: ## remove what `make install` put there
	rm -f $(foreach name,$(PROGRAMS) $(TOOLS) $(SCRIPTS),$(bin)/$(name))
	rm -f $(addprefix $(headers)/,halo.h halo.f90)
	rm -f $(addprefix $(lib)/,libhalo.a libhalo.so $(SONAME) pkgconfig/halo.pc)
	rm -rf $(lib)/cmake/halo $(share) $(doc)

dist: ## pack the last commit as haloapp-VERSION.tar.gz
	@test -e .git || { echo 'make dist needs a git checkout' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'note: uncommitted changes are not in the tarball' >&2
	git archive --prefix=haloapp-$(VERSION)/ -o haloapp-$(VERSION).tar.gz HEAD
