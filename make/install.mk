# The C and C++ package, and the daemon. See docs/guide/c.md.

PREFIX ?= /usr/local
# LIBDIR, INCLUDEDIR and DESTDIR reach the script by themselves, from the command line or the environment.
install-lib install-daemon: export PREFIX := $(PREFIX)

.PHONY: install install-lib install-daemon test-package

install: install-lib install-daemon

# Under sudo there is often no Cargo, and then what `make` has built is installed.
NO_CARGO := $(shell command -v $(CARGO) >/dev/null || echo absent)

install-lib: $(if $(and $(wildcard $(LIB)/libtrimtab.so),$(NO_CARGO)),,lib)
	packaging/install lib $(LIB) libtrimtab.so.$(ABI_VERSION)

install-daemon: $(if $(NO_CARGO),,daemon)
	$(if $(and $(NO_CARGO),$(if $(wildcard $(BUILD)/bin/trimtabd),,unbuilt)), \
	    @echo 'trimtabd is left out: run `make daemon` first.',packaging/install daemon $(BUILD)/bin/trimtabd)

# Needs a C++ compiler, CMake and pkg-config. It tries the Rust crate as it would be published, too.
test-package: lib python-test
	$(VENV)/bin/python -m pytest -q tests/package
