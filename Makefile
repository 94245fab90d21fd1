# `make demo` and `make test` need Rust 1.95, Python 3.10 or later and a C compiler, and no root.

CARGO ?= cargo
PYTHON ?= python3
BUILD := build
# Where .ci/install puts what is not a system package.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/trimtab
M4 := $(BUILD)/m4

.DEFAULT_GOAL := lib
.DELETE_ON_ERROR:
.PHONY: demo test test-rust test-python freeze clean FORCE

include make/lib.mk make/python.mk
include $(filter-out make/lib.mk make/python.mk,$(wildcard make/*.mk))

demo: python daemon
	PATH='$(abspath $(VENV))/bin':"$$PATH" python examples/daemon/demo.py $(DAEMON) $(BUILD)/demo

test: test-rust test-python test-daemon

test-rust:
	$(CARGO) test -p trimtab --features alloc,shadow
	$(CARGO) test -p trimtab-config

# These also build and run the C programs, against the library as it ships.
test-python: lib python-test
	$(VENV)/bin/python -m pytest -q -n auto

freeze: python-test daemon
	PYTHONPATH=tests $(VENV)/bin/python tests/frozen/freeze.py
	PYTHONPATH=tests $(VENV)/bin/python tests/frozen/freeze_results.py
	PYTHONPATH=tests $(VENV)/bin/python tests/frozen/freeze_daemon.py
	$(ISOLATED) $(VENV)/bin/python -m pytest -q tests/frozen/freeze_autoscaler.py

clean:
	rm -rf $(BUILD) target python/trimtab/*.so
