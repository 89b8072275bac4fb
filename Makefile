PYTHON ?= python
BIN := .venv/bin

.PHONY: quickstart test

quickstart: .venv/.core
	test -f runs/quickstart/metrics.json || $(BIN)/hier-hf train hag-moe/sample --out runs/quickstart --resume
	$(BIN)/hier-hf predict runs/quickstart sample:reviews_raw.txt

test: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# torch goes in first, at the version that the project is tested with.
.venv/.torch: constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt torch
	touch $@

.venv/.core: .venv/.torch pyproject.toml
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/.all: .venv/.torch pyproject.toml
	$(BIN)/pip install -c constraints.txt -e ".[all]"
	touch $@
