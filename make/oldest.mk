# The oldest Rust and Python that the manifests allow, which .ci/install installs.

OLDEST := $(BUILD)/oldest
OLDEST_RUST := CARGO_TARGET_DIR=$(CURDIR)/target/oldest tools/oldest-rust
OLDEST_PYTHON := $(shell sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)

.PHONY: test-oldest-rust test-oldest-daemon test-oldest-python

# The library's proof that it cannot panic rests on the optimiser, so it is built and not only checked.
test-oldest-rust:
	$(OLDEST_RUST) Cargo.toml cargo check --locked --workspace --features trimtab/shadow,trimtab/defmt
	$(OLDEST_RUST) Cargo.toml $(MAKE) lib BUILD=$(OLDEST)

test-oldest-daemon:
	$(OLDEST_RUST) daemon/Cargo.toml cargo check --locked --manifest-path daemon/Cargo.toml --all-features

# The package is built as a user with both of the oldest would build it.
test-oldest-python: lib
	PATH="$(CACHE)/python-$(OLDEST_PYTHON)/bin:$$PATH" python$(OLDEST_PYTHON) -m venv $(OLDEST)/venv
	$(OLDEST)/venv/bin/pip install -q 'pip>=25.1'
	$(OLDEST_RUST) Cargo.toml $(OLDEST)/venv/bin/pip install -q --group test .
	$(OLDEST)/venv/bin/python -m pytest -q -n auto tests/python tests/test_manual.py tests/frozen/test_frozen.py
