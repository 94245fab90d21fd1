# The reference of keys, which is generated from the core's table.

.PHONY: keys lint-keys

$(BUILD)/keys.md: FORCE
	mkdir -p $(@D)
	$(CARGO) run -q -p trimtab-keys > $@

keys: $(BUILD)/keys.md
	cp $< docs/reference/keys.md

lint-keys: $(BUILD)/keys.md
	diff -u docs/reference/keys.md $< || { echo 'The reference of keys is out of date: run `make keys`.'; exit 1; }
