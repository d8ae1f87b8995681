PYTHON ?= python3
BIN := .venv/bin
# The PyTorch release that the tests are run against.
TORCH := torch==2.13.0
BENCH := .venv-bench/bin/python -m benchmarks
RETENTION_LOGS := gran-turismo eve music short-video shop cds groceries course travel-qa mobile-game workplace
logs = $(if $(DATA),$(patsubst %,$(DATA)/%.csv.gz,$(1)))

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
	$(BENCH).speed.apps $(DATA)
	$(BENCH).speed.phone $(DATA)
	$(BENCH).speed.retention $(call logs,gran-turismo music)
	$(BENCH).speed.scan
	$(BENCH).speed.spark
	$(BENCH).speed.commands
	$(BENCH).accuracy.outlook $(call logs,$(RETENTION_LOGS))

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
	.venv-bench/bin/pip install --quiet $(TORCH) --editable ".[wsdm,spark]" --requirement benchmarks/requirements.txt
	touch $@
