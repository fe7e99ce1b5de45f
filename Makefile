PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo check test test-faults lint install schemas pins

demo: install
	@exec $(BIN)/streamapp demo

check: lint
	$(BIN)/pytest --numprocesses auto --dist loadfile -m 'not (kafka or faults or slow)'

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-faults: install
	$(BIN)/pytest -m faults

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt --editable .
	$(BIN)/python -c 'import streamapp.pipeline, streamapp.compiled as c; c.load_kernels()'
	@touch $@

schemas:
	$(BIN)/streamapp schemas --domain beijing --out schemas
	$(BIN)/streamapp schemas --domain dublin --out schemas
	$(BIN)/python -m streamapp.dashboard.api > schemas/openapi.json

pins:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make pins" --quiet --output-file requirements-dev.txt
