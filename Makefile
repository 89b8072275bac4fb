PYTHON ?= python
OLDEST_PYTHON ?= python3.10
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
OLDEST_BIN := .venv-oldest/$(SCRIPTS)

.PHONY: quickstart demo test test-slow test-oldest stress

quickstart: .venv/.core
	$(BIN)/hier-hf predict hag-moe sample:reviews_raw.txt --table
	$(BIN)/hier-hf predict hag-moe sample:shop_reviews.csv --out runs/quickstart.csv --overwrite
	$(BIN)/hier-hf predict hag-moe sample:shop_reviews.csv --out runs/quickstart.html --by product --overwrite

demo: .venv/.all
	$(BIN)/hier-hf demo

test: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow and not stress"

test-slow: .venv/.all
	$(BIN)/pytest -n 2 --dist loadfile -m "slow and not stress"

# The conformance suite and the stored models on the oldest versions, then remote code saved by each and loaded by the other.
test-oldest: .venv/.all .venv-oldest/.all
	OTHER_PYTHON=$(abspath $(BIN)/python) $(OLDEST_BIN)/pytest tests/test_conformance.py tests/stored/test_promises.py tests/test_other_versions.py
	OTHER_PYTHON=$(abspath $(OLDEST_BIN)/python) $(BIN)/pytest tests/test_other_versions.py

stress: .venv/.all
	$(BIN)/pytest -m stress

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

# Every lower bound of pyproject.toml becomes the exact version.
.venv-oldest/.all: pyproject.toml
	$(OLDEST_PYTHON) -m venv .venv-oldest
	grep -oE '"[a-z0-9.-]+>=[0-9.]+' pyproject.toml | grep -vE 'setuptools|gradio' | sed 's/"//; s/>=/==/' > .venv-oldest/bounds.txt
	$(OLDEST_BIN)/pip install -c .venv-oldest/bounds.txt -e ".[lora,gnn,excel]" pytest hypothesis python-docx
	touch $@
