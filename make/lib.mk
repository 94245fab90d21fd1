# The C libraries, in build/lib, and their header. Neither is made unless it has no panic path and no allocator.

# Goes up when a program that was linked against the release before would no longer work.
ABI_VERSION := 2
LIB := $(BUILD)/lib
CARGO_OUT := $(or $(CARGO_TARGET_DIR),target)/c

.PHONY: lib header

lib: $(LIB)/libtrimtab.a $(LIB)/libtrimtab.so

# Cargo knows whether anything changed, and leaves its files alone if not.
$(CARGO_OUT)/libtrimtab_c.a: FORCE
	$(CARGO) rustc -p trimtab-c --profile c --features panic-proof -- \
	    -C link-arg=-Wl,-z,defs,-soname,libtrimtab.so.$(ABI_VERSION) -C link-arg=-lc

$(LIB)/libtrimtab.a: $(CARGO_OUT)/libtrimtab_c.a tools/seal tools/prove
	mkdir -p $(@D)
	tools/seal $< $@
	tools/prove $@

$(LIB)/libtrimtab.so: $(CARGO_OUT)/libtrimtab_c.a
	mkdir -p $(@D)
	install -m 755 $(CARGO_OUT)/libtrimtab_c.so $@.$(ABI_VERSION)
	ln -sf libtrimtab.so.$(ABI_VERSION) $@

$(BUILD)/trimtab.h: FORCE
	mkdir -p $(@D)
	$(CARGO) run -q -p trimtab-header > $@

header: $(BUILD)/trimtab.h
	cp $< include/trimtab.h
