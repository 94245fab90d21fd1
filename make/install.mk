# The C and C++ package. See docs/guide/packaging.md.

PREFIX ?= /usr/local
# LIBDIR, INCLUDEDIR and DESTDIR reach the script by themselves, from the command line or the environment.
install: export PREFIX := $(PREFIX)

.PHONY: install test-package

# Under sudo there is often no Cargo, and then what `make` has built is installed.
install: $(if $(and $(wildcard $(LIB)/libtrimtab.so),$(shell command -v $(CARGO) >/dev/null || echo absent)),,lib)
	packaging/install $(LIB) libtrimtab.so.$(ABI_VERSION)

# Needs a C++ compiler, CMake and pkg-config. It tries the Rust crate as it would be published, too.
test-package: lib python-test
	$(VENV)/bin/python -m pytest -q tests/package
