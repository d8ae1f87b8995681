PYTHON ?= python3
BIN := .venv/bin
# The PyTorch release that the tests are run against.
TORCH := torch==2.13.0

.PHONY: demo test quick lint programs bench

demo: .venv/core
	$(BIN)/habitcast demo

test: programs lint
	$(BIN)/pytest

quick: lint
	$(BIN)/pytest -m "not external"

lint: .venv/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# DATA is a folder of the real logs (docs/results.md). Without it, simulated logs stand in.
bench: .venv-bench/ready
	.venv-bench/bin/python benchmarks/apps_ratios.py $(DATA)
	.venv-bench/bin/python benchmarks/retention_ratios.py $(if $(DATA),$(DATA)/gran-turismo.csv.gz $(DATA)/music.csv.gz)
	.venv-bench/bin/python benchmarks/reading.py
	.venv-bench/bin/python benchmarks/commands.py

# What the tests marked `external` start. Checked first, so that a missing one is named before the long install.
programs:
	@missing=; \
	command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null \
		|| missing="$$missing chromium"; \
	command -v node >/dev/null && command -v npm >/dev/null || missing="$$missing nodejs npm"; \
	java --version 2>/dev/null | grep -Eq '^[a-z]+ (1[7-9]|[2-9][0-9])' || missing="$$missing default-jre-headless"; \
	if [ -n "$$missing" ]; then \
		echo "The tests need Chromium, Node and Java 17 or later on PATH. Missing, by their Debian names:$$missing"; \
		echo "Install them, or run 'make quick', which leaves out the tests that need them."; \
		exit 1; \
	fi

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/full: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(TORCH) --editable ".[train,wsdm,spark,dev]"
	touch $@ .venv/core

.venv-bench/ready: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet $(TORCH) --editable ".[wsdm]" --requirement benchmarks/requirements.txt
	touch $@
