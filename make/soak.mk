# Ten simulated years of every example policy. docs/evidence/assurance.md says what is checked.

SOAKED := $(patsubst examples/policies/%.yaml,$(BUILD)/soak/%.bin,$(wildcard examples/policies/*.yaml))

.PHONY: test-soak

$(BUILD)/soak/%.bin: examples/policies/%.yaml python
	@mkdir -p $(@D)
	$(VENV)/bin/python -m trimtab export $< -o $@

test-soak: $(SOAKED)
	CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS=true $(CARGO) run --release -p trimtab-soak --target-dir target/soak -- $^
