# The `auto` rule against a tuned HPA, on generated traffic. See docs/evidence/auto.md.

.PHONY: bench-loss

bench-loss: python $(VENV)/has-bench
	$(VENV)/bin/python benches/loss/referee.py > $(BUILD)/loss.md
	tee benches/loss/table.md < $(BUILD)/loss.md
