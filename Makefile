# `make quickstart PYTHON=python3.15 VENV=.venv315` takes another Python.
VENV ?= .venv
BIN := $(VENV)/bin

# tfds needs array-record and dm-tree, which have no builds for Python 3.15 yet.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)

.PHONY: quickstart test test-slow test-peers lint

quickstart: $(VENV)/.has-base
	$(BIN)/t2017 quickstart

test: $(VENV)/.has-dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-slow: $(VENV)/.has-dev
	$(BIN)/pytest -n 2 --dist loadfile -m slow

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# PyTorch and Transformers get an environment of their own, which the benchmarks use too.
test-peers:
	$(MAKE) VENV=$(VENV)-peers $(VENV)-peers/.has-peers
	$(VENV)-peers/bin/pytest -raP --show-capture=stdout tests/peers

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(filter-out [base],[$*])'
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("t2017 needs Python 3.14. Name it: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv $(VENV)
