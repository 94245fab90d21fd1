# The `auto` rule against a tuned HPA, on generated traffic. See docs/evidence/auto.md.

.PHONY: bench-loss bench-slo

bench-loss: python $(VENV)/has-bench
	$(VENV)/bin/python benches/loss/referee.py > $(BUILD)/loss.md
	tee benches/loss/table.md < $(BUILD)/loss.md

# The `slo` rule against rivals tuned with hindsight. TRACES is a folder of traces. See docs/evidence/slo.md.
bench-slo: python $(VENV)/has-bench
	$(VENV)/bin/python benches/latency/referee.py $(TRACES)
