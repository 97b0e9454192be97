PYTHON ?= python3
BIN := .venv/bin

.PHONY: study test test-lowest lint benchmarks

study: .venv/installed
	$(BIN)/facepgm compare --out results/compare

test: .venv/installed-test
	$(BIN)/pytest -q -n auto

# The tests on the lowest versions that pyproject.toml allows.
test-lowest: .venv/installed-lowest
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install -q --python .venv/lowest --resolution lowest-direct -e ".[test,dask]"
	.venv/lowest/bin/pytest -q -n auto

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/installed-benchmarks
	$(BIN)/python benchmarks/em.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
