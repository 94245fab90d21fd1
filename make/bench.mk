# Counts and sizes, against their targets or against benches/figures.json. See docs/evidence/performance.md.

BENCH := $(BUILD)/bench
ON_M4 := benches/m4.c examples/firmware/c/startup.c

.PHONY: bench bench-guard bench-record

bench: $(VENV)/has-bench
bench bench-guard bench-record: $(M4)/libtrimtab-hpa-terse.a
bench bench-guard bench-record: python $(addprefix $(BENCH)/,step meter auto slo step.elf step-hpa.elf any.elf)
	$(VENV)/bin/python benches/figures.py $(patsubst bench-%,--%,$(filter-out bench,$@))

$(BENCH)/%: benches/%.c include/trimtab.h $(LIB)/libtrimtab.a
	mkdir -p $(@D)
	$(CC) -std=c11 -O2 -Iinclude $< $(LIB)/libtrimtab.a -o $@

$(BENCH)/step.elf $(BENCH)/any.elf: $(BENCH)/%.elf: benches/%.c $(M4)/libtrimtab.a
$(BENCH)/step-hpa.elf: benches/step.c $(M4)/libtrimtab-hpa.a
$(BENCH)/step.elf $(BENCH)/any.elf $(BENCH)/step-hpa.elf: $(ON_M4)
	mkdir -p $(@D)
	$(M4_CC) $(filter %.c,$^) $(filter %.a,$^) -ffunction-sections -Wl,--wrap=trimtab_step,--wrap=trimtab_init_stored -o $@
