# `make test PYTHON=python3.11 VENV=.venv311` tests another Python.
VENV ?= .venv
BIN := $(VENV)/bin

# The newest supported Python that runs, pyenv's included: JAX is faster from 3.12 on.
PYTHON ?= $(shell for v in 3.13 3.12 3.11 3; do for choice in "" PYENV_VERSION=$$v; do \
	env $$choice python$$v -c 'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' \
	2>/dev/null && exit; done; done)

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
