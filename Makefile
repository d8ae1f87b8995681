PYTHON ?= python3
BIN := .venv/bin
# The PyTorch release that the tests are run against.
TORCH := torch==2.13.0

.PHONY: demo test quick lint

demo: .venv/core
	$(BIN)/habitcast demo

test: lint
	$(BIN)/pytest

quick: lint
	$(BIN)/pytest -m "not external"

lint: .venv/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/full: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet $(TORCH) --editable ".[train,wsdm,spark,dev]"
	touch $@ .venv/core
