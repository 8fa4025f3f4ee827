PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint requirements.lock
NEWEST := build/newest

.PHONY: run test lint install lock test-newest

run: .venv/installed
	$(BIN)/spms app $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: .venv/installed

# One lock for every platform and Python. ARGS=--upgrade moves all of it to the newest versions.
lock: | $(BIN)/python
	$(BIN)/python -m pip install uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --fork-strategy fewest \
		--no-python-downloads --no-annotate --custom-compile-command 'make lock' \
		--quiet --output-file requirements.lock $(ARGS)

# The models on Python 3.13, without the lock: what `pip install .` gives a user today.
test-newest: | $(NEWEST)/bin/python
	$(NEWEST)/bin/python -m pip install --editable . pytest pytest-xdist
	$(NEWEST)/bin/python -m pip install --upgrade scikit-learn xgboost
	$(NEWEST)/bin/python -m pytest --numprocesses 2 --dist loadfile tests/models tests/test_estimator.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt requirements.lock pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: requirements.txt requirements.lock pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

# conda-forge has a torch without CUDA's gigabytes.
$(NEWEST)/bin/python:
	@command -v micromamba >/dev/null || { echo 'This needs micromamba on the PATH; see docs/install.md.' >&2; exit 1; }
	micromamba create --yes --quiet --prefix '$(CURDIR)/$(NEWEST)' --override-channels --channel conda-forge \
		python=3.13 pip pytorch-cpu
