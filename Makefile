PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs pictures

demo: .venv/installed
	$(BIN)/movestate demo

test: .venv/developed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/developed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/developed
	$(BIN)/mkdocs build

# Replaces each picture in docs/ with the one that its page's code saves.
pictures: .venv/developed
	MOVESTATE_UPDATE_PICTURES=1 $(BIN)/pytest tests/test_docs.py -k examples_run

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	HATCH_BUILD_NO_HOOKS=1 $(BIN)/pip install --quiet --editable .
	touch $@

.venv/developed: .venv/installed
	HATCH_BUILD_NO_HOOKS=1 $(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
