# Fuzzing with libFuzzer on stable Rust. It needs a C++ compiler. docs/evidence/assurance.md says what is checked.

FUZZ := $(BUILD)/fuzz
FUZZ_TARGETS := policy snapshot log calls scrape
FUZZ_SECONDS ?= 600
FUZZ_HOST = $(shell rustc --print host-tuple)
FUZZ_COVERAGE := level=4 inline-8bit-counters pc-table trace-compares
FUZZ_OPTIONS := -max_len=32768 -timeout=20 -print_final_stats=1 -artifact_prefix=$(FUZZ)/

.PHONY: fuzz $(FUZZ_TARGETS:%=fuzz-%) test-fuzz

# Naming the target keeps the coverage flags away from build scripts.
$(FUZZ)/fuzz: FORCE
	RUSTFLAGS='--cfg fuzzing -Cpasses=sancov-module $(FUZZ_COVERAGE:%=-Cllvm-args=-sanitizer-coverage-%)' \
	    $(CARGO) build --release --manifest-path tests/fuzz/Cargo.toml --target $(FUZZ_HOST) --target-dir target/fuzz
	install -D target/fuzz/$(FUZZ_HOST)/release/fuzz $@

$(FUZZ)/seeds: python
	rm -rf $@
	PYTHONPATH=tests $(VENV)/bin/python tests/fuzz/seeds.py $@
	install -D tests/fuzz/exposition.txt $@/scrape/0

# What these learn stays in build/fuzz/corpus for the next run.
fuzz: $(FUZZ_TARGETS:%=fuzz-%)
$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: $(FUZZ)/fuzz $(FUZZ)/seeds
	mkdir -p $(FUZZ)/corpus/$*
	TRIMTAB_FUZZ=$* $< $(FUZZ_OPTIONS) -max_total_time=$(FUZZ_SECONDS) -entropic_scale_per_exec_time=1 \
	    $(FUZZ)/corpus/$* $(FUZZ)/seeds/$*

# A fixed number of runs from a fixed seed.
test-fuzz: $(FUZZ)/fuzz $(FUZZ)/seeds
	set -e; for target in $(FUZZ_TARGETS); do \
	    TRIMTAB_FUZZ=$$target $< $(FUZZ_OPTIONS) -verbosity=0 -seed=1 -runs=10000 -reload=0 $(FUZZ)/seeds/$$target; \
	done
