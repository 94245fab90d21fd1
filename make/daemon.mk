# trimtabd. It has a workspace of its own. See docs/guide/daemon.md.

DAEMON := $(BUILD)/bin/trimtabd
DAEMON_OUT := $(abspath $(or $(CARGO_TARGET_DIR),target))/daemon
DAEMON_MANIFEST := --manifest-path daemon/Cargo.toml
DAEMON_CRATE := $(DAEMON_MANIFEST) --target-dir $(DAEMON_OUT) --all-features
STATIC_DAEMONS := $(BUILD)/static/x86_64/trimtabd $(BUILD)/static/aarch64/trimtabd

.PHONY: daemon daemon-static test-daemon test-daemon-tools test-daemon-static test-recipes test-upgrade lint-daemon \
    bench-daemon bench-front-door

daemon: $(DAEMON)
daemon-static: $(STATIC_DAEMONS)

$(DAEMON): FORCE
	$(CARGO) build --release $(DAEMON_CRATE)
	mkdir -p $(@D)
	install -C $(DAEMON_OUT)/release/trimtabd $@

# Only the program itself is compiled for static linking, so the machine's own architecture reuses every dependency.
# The other architecture's is for gateways, and leaves Kubernetes out.
$(STATIC_DAEMONS): $(BUILD)/static/%/trimtabd: FORCE
	mkdir -p $(@D)
	set -e; if [ $* = "$$(uname -m)" ]; then \
	    $(CARGO) rustc --release $(DAEMON_CRATE) --bin trimtabd -- -C target-feature=+crt-static; \
	    install $(DAEMON_OUT)/release/trimtabd $@; \
	else \
	    XCARGO_STD=std tools/xcargo rustc --release $(DAEMON_MANIFEST) --bin trimtabd --target-dir $(DAEMON_OUT)/cross \
	        --target $*-unknown-linux-gnu -- -C target-feature=+crt-static -C linker=$*-linux-gnu-gcc; \
	    install $(DAEMON_OUT)/cross/$*-unknown-linux-gnu/release/trimtabd $@; \
	fi

# Both write the same file of Cargo's.
$(BUILD)/static/$(shell uname -m)/trimtabd: | $(DAEMON)

lint-daemon:
	$(CARGO) fmt --all --manifest-path daemon/Cargo.toml --check
	$(CARGO) clippy $(DAEMON_CRATE) --all-targets -- -D warnings
	$(CARGO) clippy $(DAEMON_MANIFEST) --target-dir $(DAEMON_OUT) -- -D warnings

# The tests mostly wait, so several run at once.
test-daemon: daemon python-test
	$(CARGO) test $(DAEMON_CRATE)
	$(VENV)/bin/python -m pytest -q -n 4 -m 'not tools' tests/daemon

# These need what .ci/install installs.
test-daemon-tools: daemon nginx python-test $(VENV)/has-exporters
	$(VENV)/bin/python -m pytest -q -n 4 --dist worksteal -m tools tests/daemon

test-daemon-static: daemon-static python-test
	$(VENV)/bin/python -m pytest -q tests/daemon/static.py

# 0.2.0, from history. It reuses what the daemon's own tests have compiled, and overwrites no program.
RELEASE_COMMIT := 58c9e4b8ed98e2f49d64166b97791e847a2fd9de
$(BUILD)/0.2.0/trimtabd:
	@git cat-file -e $(RELEASE_COMMIT) || { echo "0.2.0 is built from git's history: run git fetch --unshallow."; exit 1; }
	mkdir -p $(@D)
	git archive $(RELEASE_COMMIT) Cargo.toml config core daemon deploy ffi-c python tools | tar -x -C $(@D)
	CARGO_BUILD_BUILD_DIR=$(DAEMON_OUT) CARGO_PROFILE_DEV_DEBUG=false $(CARGO) build --locked \
	    --manifest-path $(@D)/daemon/Cargo.toml --target-dir $(@D)/target
	install $(@D)/target/debug/trimtabd $@

test-upgrade: $(BUILD)/0.2.0/trimtabd daemon python-test
	$(VENV)/bin/python -m pytest -q -n 3 tests/daemon/upgrades.py

$(VENV)/has-exporters $(VENV)/has-recipes: $(VENV)/has-%: $(VENV)/has-pip pyproject.toml
	$(VENV)/bin/python -m pip install -q --group $*
	touch $@

test-recipes: daemon python-test $(VENV)/has-recipes
	$(VENV)/bin/python -m pytest -q -n 3 -rs tests/daemon/recipes.py

bench-daemon: daemon python
	PYTHONPATH=tests $(VENV)/bin/python benches/trimtabd.py

bench-front-door: daemon python
	PYTHONPATH=tests $(VENV)/bin/python benches/front_door.py
