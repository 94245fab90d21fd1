# The `auto` rule against a tuned HPA, on generated traffic. See docs/evidence/results.md.

.PHONY: bench-loss bench-slo bench-services bench-chokes bench-releases bench-objective

bench-loss: python $(VENV)/has-bench
	$(VENV)/bin/python benches/loss/referee.py > $(BUILD)/loss.md
	tee benches/loss/table.md < $(BUILD)/loss.md

# The `slo` rule against rivals tuned with hindsight. TRACES is a folder of traces. See docs/evidence/results.md.
bench-slo: python $(VENV)/has-bench
	$(VENV)/bin/python benches/latency/referee.py $(TRACES)

# The same rule through the faults of real services, against stock autoscalers.
bench-services: python $(VENV)/has-bench
	$(VENV)/bin/python benches/services/referee.py $(TRACES) --seed $(or $(SEED),0)

# The same rule beside a database that too many replicas choke, in 300 variations.
bench-chokes: python $(VENV)/has-bench
	$(VENV)/bin/python benches/services/chokes.py $(TRACES)

# The same rule with only requests in flight, through 300 releases that make requests dearer.
bench-releases: python $(VENV)/has-bench
	$(VENV)/bin/python benches/services/releases.py $(TRACES)

# The same rule over real processes, for twenty minutes. TRACE is a file.
bench-objective: daemon python-test
	OBJECTIVE_TRACE='$(TRACE)' OBJECTIVE_SECONDS=1200 $(VENV)/bin/python -m pytest -q -rP tests/daemon/test_objective.py
