# `make test PYTHON=python3.11 VENV=.venv311` tests another Python.
VENV ?= .venv
BIN := $(VENV)/bin

# The newest supported Python that runs: JAX is faster from 3.12 on.
PYTHON ?= $(shell for p in python3.13 python3.12 python3.11 python3; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)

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
	$(or $(PYTHON),$(error t2017 needs Python 3.11 or later. Name one: make PYTHON=/path/to/python)) -m venv $(VENV)
