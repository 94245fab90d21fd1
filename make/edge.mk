# The library for Cortex-M4 and aarch64 Linux, and the example firmware. See docs/guide/edge.md.

M4_TARGET ?= thumbv7em-none-eabihf
M4_FEATURES ?= full
CROSS_DIR := $(abspath $(or $(CARGO_TARGET_DIR),target))/cross
M4_FLOAT = $(if $(filter %hf,$(M4_TARGET)),-mfloat-abi=hard -mfpu=fpv4-sp-d16,-mfloat-abi=soft)
M4_CC = arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb $(M4_FLOAT) -std=c11 -Os -Wall -Wextra -Iinclude --specs=rdimon.specs \
    -Wl,--gc-sections,--section-start=.vectors=0,-u,vectors,-z,noexecstack

.PHONY: lib-m4 lib-aarch64 firmware test-edge

lib-m4: $(M4)/libtrimtab.a

# Without features, a library holds the pipeline and the `hpa` rule. Cargo writes each to the same file, in turn.
$(M4)/libtrimtab.a: override M4_FEATURES := $(M4_FEATURES)
$(M4)/libtrimtab-hpa.a: override M4_FEATURES :=
$(M4)/libtrimtab-terse.a: override M4_FEATURES := terse forecast meter stored vertical \
    $(addprefix trimtab/,auto aws concurrency native peers schedule step)
$(M4)/libtrimtab-hpa-terse.a: override M4_FEATURES := terse
$(M4)/libtrimtab-hpa.a: | $(M4)/libtrimtab.a
$(M4)/libtrimtab-terse.a: | $(M4)/libtrimtab-hpa.a
$(M4)/libtrimtab-hpa-terse.a: | $(M4)/libtrimtab-terse.a
$(addprefix $(M4)/libtrimtab,.a -hpa.a -terse.a -hpa-terse.a): FORCE
	mkdir -p $(@D)
	tools/xcargo rustc -p trimtab-c --crate-type staticlib --profile small --target $(M4_TARGET) \
	    --target-dir $(CROSS_DIR) --no-default-features --features 'panic-proof $(M4_FEATURES)'
	CROSS=arm-none-eabi- tools/seal $(CROSS_DIR)/$(M4_TARGET)/small/libtrimtab_c.a $@
	CROSS=arm-none-eabi- tools/prove $@

lib-aarch64:
	mkdir -p $(BUILD)/aarch64
	tools/xcargo rustc -p trimtab-c --crate-type staticlib --profile c --target aarch64-unknown-linux-gnu \
	    --target-dir $(CROSS_DIR) --features panic-proof
	CROSS=aarch64-linux-gnu- tools/seal $(CROSS_DIR)/aarch64-unknown-linux-gnu/c/libtrimtab_c.a $(BUILD)/aarch64/libtrimtab.a

firmware: $(M4)/gateway.elf $(M4)/minimal.elf

$(M4)/gateway.elf: FORCE
	mkdir -p $(@D)
	cd examples/firmware/rust && $(CURDIR)/tools/xcargo build --locked --release --target $(M4_TARGET) \
	    --target-dir $(CROSS_DIR)
	cp $(CROSS_DIR)/$(M4_TARGET)/release/gateway $@

$(M4)/minimal.elf: examples/firmware/c/main.c examples/firmware/c/startup.c $(M4)/libtrimtab-hpa.a
	$(M4_CC) $^ -o $@

# Needs what .ci/install installs.
test-edge: lib lib-aarch64 firmware python-test
	$(VENV)/bin/python -m pytest -q tests/edge
