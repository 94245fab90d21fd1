# The same answers on five architectures and through three languages. See docs/evidence/assurance.md.

RUNNERS := $(BUILD)/runners
CROSS_RUNNERS := $(addprefix $(RUNNERS)/,aarch64-unknown-linux-gnu thumbv7em-none-eabihf riscv32imac-unknown-none-elf \
    wasm32-unknown-unknown)
RUNNER_CROSS_OUT := $(or $(CARGO_TARGET_DIR),target)/cross

.PHONY: test-portable

$(RUNNERS)/aarch64-unknown-linux-gnu: RUNNER_FLAGS := -C linker=aarch64-linux-gnu-gcc
$(RUNNERS)/thumbv7em-none-eabihf: RUNNER_FLAGS := -C link-arg=-Ttests/portable/runner/cortex-m4.ld
$(RUNNERS)/wasm32-unknown-unknown: RUNNER_SUFFIX := .wasm

$(CROSS_RUNNERS): $(RUNNERS)/%: FORCE
	tools/xcargo rustc -p trimtab-runner --profile c --target $* --target-dir $(RUNNER_CROSS_OUT) -- $(RUNNER_FLAGS)
	install -D $(RUNNER_CROSS_OUT)/$*/c/trimtab-runner$(RUNNER_SUFFIX) $@

$(RUNNERS)/native: FORCE
	$(CARGO) build -p trimtab-runner --profile c
	install -D $(CARGO_OUT)/trimtab-runner $@

# Needs what .ci/install installs.
test-portable: $(RUNNERS)/native $(CROSS_RUNNERS) lib python-test
	$(VENV)/bin/python -m pytest -q -rP tests/portable
