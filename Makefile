PYTHON ?= python3
BIN := .venv/bin
FAST := build/fast-venv
# One BLAS thread for each worker, since the libraries' own threads would spin against each other.
SERIAL_BLAS := OMP_NUM_THREADS=1
WORKERS := --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-fast lint release-check

demo: .venv/.plain
	mkdir -p build/demo
	$(BIN)/python examples/make_runs.py build/demo
	$(BIN)/surrogate-hub fit build/demo/runs.csv -y deflection_mm -y frequency_Hz \
		--test build/demo/test.csv --save build/demo/model.npz
	$(BIN)/surrogate-hub predict build/demo/model.npz build/demo/new_designs.csv

test: .venv/.dev
	$(SERIAL_BLAS) $(BIN)/pytest $(WORKERS)

test-fast: $(FAST)/.ready
	$(SERIAL_BLAS) $(FAST)/bin/pytest --fast $(WORKERS)

release-check: .venv/.dev
	$(SERIAL_BLAS) $(BIN)/pytest --verbose -m "" tests/test_installation.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

.venv/.plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# An environment of its own, which stays plain after `make test` has installed the extras.
$(FAST)/.ready: pyproject.toml
	$(PYTHON) -m venv $(FAST)
	$(FAST)/bin/pip install --quiet --upgrade pip
	$(FAST)/bin/pip install --quiet --editable . --group test
	touch $@

# PyTorch goes first and pinned, since an open range would fetch a GPU build of several gigabytes.
.venv/.dev: .venv/.plain
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[all]' --group dev
	touch $@
