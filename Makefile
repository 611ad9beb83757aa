PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint release-check

demo: .venv/.plain
	mkdir -p build/demo
	$(BIN)/python examples/make_runs.py build/demo
	$(BIN)/surrogate-hub fit build/demo/runs.csv -y deflection_mm -y frequency_Hz \
		--test build/demo/test.csv --save build/demo/model.npz
	$(BIN)/surrogate-hub predict build/demo/model.npz build/demo/new_designs.csv

# One BLAS thread for each worker, since the libraries' own threads would spin against each other.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

release-check: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --verbose -m "" tests/test_installation.py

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

# PyTorch goes first and pinned, since an open range would fetch a GPU build of several gigabytes.
.venv/.dev: .venv/.plain
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[all]' --group dev
	touch $@
