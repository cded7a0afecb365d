PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
# More than the cores, as many tests wait for a server.
PARALLEL := --numprocesses $(shell expr $$(nproc) + 2) --maxprocesses 6 --dist worksteal

.PHONY: demo install test test-lowest lint openapi

demo: install
	$(BIN)/foldin demo $(ARGS)

install: $(VENV)/.installed

test: $(VENV)/.installed-test
	$(BIN)/pytest $(PARALLEL) $(ARGS)

# The lowest versions that pyproject.toml allows, in an environment of their own.
test-lowest: $(VENV)/.installed-test
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip compile --quiet --python $(BIN)/python --resolution lowest-direct --extra dask --no-deps --no-strip-extras \
		pyproject.toml > $(VENV)/lowest/versions.txt
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --compile-bytecode \
		--requirement $(VENV)/lowest/versions.txt --editable '.[test]'
	$(VENV)/lowest/bin/pytest $(PARALLEL) $(ARGS)

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: install
	$(BIN)/python -c 'import json; from foldin.api.openapi import openapi_document as d; print(json.dumps(d(), indent=1))' > docs/openapi.json

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test]' --no-compile
	-$(BIN)/python -m compileall -qq -j0 -x '/tests?/' core service migrations $(VENV)/lib
	touch $@ $(VENV)/.installed
