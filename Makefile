PYTHON ?= python3
BIN := .venv/bin
# The PyTorch release that the tests are run against.
TORCH := torch==2.13.0

.PHONY: demo test quick lint programs docs jar bench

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

docs: .venv/full
	$(BIN)/python scripts/write_reference.py

jar:
	$(MAKE) -C java jar

# DATA is a folder of the real logs (docs/results.md). Without it, simulated logs stand in.
bench: .venv-bench/ready
	.venv-bench/bin/python benchmarks/apps_ratios.py $(DATA)
	.venv-bench/bin/python benchmarks/retention_ratios.py $(if $(DATA),$(DATA)/gran-turismo.csv.gz $(DATA)/music.csv.gz)
	.venv-bench/bin/python benchmarks/reading.py
	.venv-bench/bin/python benchmarks/commands.py

programs:
	scripts/install_programs.sh

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/full: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(TORCH) --editable ".[train,wsdm,sql,spark,dev]"
	touch $@ .venv/core

.venv-bench/ready: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --quiet $(TORCH) --editable ".[wsdm]" --requirement benchmarks/requirements.txt
	touch $@
