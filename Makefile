PYTHON ?= python3
WORKERS ?= 2

# DVC runs each stage with the `python` on PATH.
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: example test lint pins

example: .venv/.example
	@git rev-parse --git-dir >/dev/null 2>&1 || $(BIN)/dvc config --local core.no_scm true
	$(BIN)/dvc repro

test: lint
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Record the versions that .venv/ holds now. A local tag such as +cpu names one machine's build.
pins: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.example: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[train,serve]'
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/.example
