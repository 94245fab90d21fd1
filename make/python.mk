# A virtual environment in build/venv, with this checkout installed in it.

VENV := $(BUILD)/venv
EXTENSION_SOURCES := Cargo.lock $(shell find config/src core/src python/src -name '*.rs') config/Cargo.toml core/Cargo.toml python/Cargo.toml

.PHONY: python python-test python-lint

python: $(VENV)/has-trimtab
python-test: python $(VENV)/has-test
python-lint: python-test $(VENV)/has-lint

$(VENV)/has-pip:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install -q 'pip>=25.1'
	touch $@

$(VENV)/has-trimtab: $(VENV)/has-pip pyproject.toml $(EXTENSION_SOURCES)
	$(VENV)/bin/python -m pip install -q -e .
	touch $@

$(VENV)/has-test $(VENV)/has-lint: $(VENV)/has-%: $(VENV)/has-pip pyproject.toml
	$(VENV)/bin/python -m pip install -q --group $*
	touch $@

# Installs as users do, from outside the checkout: once from the folder and once from its latest commit.
.PHONY: test-install
test-install:
	set -eu; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; cd "$$away"; $(PYTHON) -m venv venv; \
	for source in '$(CURDIR)' 'git+file://$(CURDIR)'; do \
	    venv/bin/pip uninstall -qy trimtab; venv/bin/pip install -q "$$source"; \
	    venv/bin/trimtab simulate '$(CURDIR)/examples/policies/queue.yaml' scenario:steady --capacity 10; \
	done

.PHONY: bench-readers
bench-readers: python
	$(VENV)/bin/python benches/readers.py
